use std::fs;
use std::path::{Path, PathBuf};

use ralph_model::policy::{Deadline, Policy};

use super::*;
use crate::{JobControl, blocking, is_alive};

const GENEROUS: Deadline = Deadline {
    stall: Duration::from_mins(5),
    total: Duration::from_hours(1),
};
/// Notes the id of a child that ignores TERM, and waits for it.
const HANG: &str = "(trap '' TERM; exec sleep 600) & echo $! > new; mv new child; wait";

fn program(script: &str, dir: &Path, deadline: Deadline) -> Program {
    let mut policy = Policy::tool(deadline.total);
    policy.deadline = deadline;
    Program::shell(script, dir, policy, &crate::current_env())
}

fn sh(script: &str, dir: &Path, deadline: Deadline) -> Result<Output, CaptureError> {
    capture(&program(script, dir, deadline), &[], usize::MAX)
}

fn folder() -> (tempfile::TempDir, PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().to_owned();
    (dir, path)
}

async fn child_in(dir: &Path) -> u32 {
    loop {
        match fs::read_to_string(dir.join("child")) {
            Ok(pid) => return pid.trim().parse().unwrap(),
            Err(_) => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    }
}

#[test]
fn input_and_output_larger_than_a_pipe_pass_whole() {
    let input: Vec<u8> = (0..5_000_000u32).map(|n| n as u8).collect();
    let output = capture(
        &program("cat", Path::new("/"), GENEROUS),
        &input,
        usize::MAX,
    )
    .unwrap();
    assert!(output.status.success() && output.stdout == input);
    assert_eq!(
        capture(&program("yes", Path::new("/"), GENEROUS), &[], 4)
            .unwrap()
            .stdout,
        b"y\ny\n"
    );
}

#[tokio::test]
async fn a_child_that_keeps_the_pipes_open_is_ended_with_the_program() {
    let (_kept, dir) = folder();
    let output = sh(
        "sleep 600 & echo $! > child; echo out; echo err >&2; exit 3",
        &dir,
        GENEROUS,
    )
    .unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_eq!(&*output.stdout, &b"out\n"[..]);
    assert_eq!(&*output.stderr, &b"err\n"[..]);
    assert!(!is_alive(child_in(&dir).await));
}

#[tokio::test]
async fn a_stalled_program_is_ended_and_says_what_it_waited_for() {
    let (_kept, dir) = folder();
    let error = sh(
        HANG,
        &dir,
        Deadline {
            stall: Duration::from_secs(2),
            ..GENEROUS
        },
    )
    .unwrap_err();
    assert_eq!(
        error.to_string(),
        "made no progress for 2 s, waiting for sleep"
    );
    assert!(!is_alive(child_in(&dir).await));
}

#[test]
fn a_slow_download_outlasts_the_stall_limit_but_not_the_total() {
    let (_kept, dir) = folder();
    let deadline = Deadline {
        stall: Duration::from_secs(2),
        total: Duration::from_secs(4),
    };
    let error = sh(
        "while :; do head -c 4096 /dev/zero >> file; sleep 0.1; done",
        &dir,
        deadline,
    )
    .unwrap_err();
    assert!(
        error.to_string().starts_with("did not finish in 4 s"),
        "{error}"
    );
}

#[tokio::test]
async fn cancelling_ends_the_program_and_lets_no_other_start() {
    let (_kept, dir) = folder();
    let job_control = JobControl::default();
    let place = dir.clone();
    let job = job_control.scope(blocking(move || {
        [HANG, "touch later"].map(|script| sh(script, &place, GENEROUS))
    }));
    let (results, child) = tokio::join!(job, async {
        let child = child_in(&dir).await;
        job_control.cancel();
        child
    });
    assert!(results.iter().all(|result| matches!(
        result,
        Err(CaptureError::Interruption(Interruption::Cancelled))
    )));
    assert!(!is_alive(child) && !dir.join("later").exists());
}

#[tokio::test]
async fn cleaning_up_works_in_a_cancelled_job() {
    let job_control = JobControl::default();
    job_control.cancel();
    let cleanup = job_control
        .scope(blocking(|| sh("sleep 1.5", Path::new("/"), GENEROUS)))
        .await;
    assert!(cleanup.unwrap().status.success());
    assert_eq!(
        GENEROUS.hurried(),
        Deadline {
            stall: Duration::from_secs(5),
            total: Duration::from_mins(1)
        }
    );
}

#[tokio::test]
async fn dropping_the_job_ends_the_program() {
    let (_kept, dir) = folder();
    let (ended, end) = tokio::sync::oneshot::channel();
    let place = dir.clone();
    let child = tokio::select! {
        _ = blocking(move || ended.send(sh(HANG, &place, GENEROUS))) => panic!("it was to hang"),
        child = child_in(&dir) => child,
    };
    assert!(end.await.unwrap().is_err() && !is_alive(child));
}
