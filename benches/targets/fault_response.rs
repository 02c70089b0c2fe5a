//! How soon a fault is dealt with.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;

use crate::Size;
use crate::support::{Project, is_alive, signal};
use crate::table::{Row, millis};

const STALL: Duration = Duration::from_secs(2);

pub fn stall(size: Size) -> Vec<Row> {
    let tries = size.of(5);
    let worst = worst_of(tries, || end_a_stall(&Project::new(), STALL));
    vec![Row {
        measure: format!(
            "From the stall threshold, through a vote, to a dead process tree; worst of {tries}"
        ),
        result: millis(worst),
        target: "1 s",
        is_met: worst <= Duration::from_secs(1),
    }]
}

/// Runs an agent that goes silent, and returns how long after the threshold `stall` its processes have gone.
pub fn end_a_stall(p: &Project, stall: Duration) -> Duration {
    p.stories(1)
        .set("committee.stall", format!("{}s", stall.as_secs()));
    p.agent(
            "first_time || hang; setsid sleep 1000 & note tree \"$PID $(pid_of $!)\"; echo last words; wait",
        )
        .start();
    let tree = p.await_note("tree");
    let tree = Vec::from_iter(
        tree.split(' ')
            .map(|pid| pid.parse::<u32>().expect("a process id")),
    );
    let quiet_since = p
        .scratch("tree")
        .metadata()
        .and_then(|note| note.modified())
        .expect("a date");
    // Polling takes CPU time from what is measured.
    std::thread::sleep((stall * 9 / 10).saturating_sub(quiet_since.elapsed().unwrap_or_default()));
    await_precisely(|| !tree.iter().copied().any(is_alive));
    let late = (quiet_since + stall)
        .elapsed()
        .expect("no kill before the threshold");
    assert_eq!(p.await_applied("kill").outcome, "passed");
    late
}

pub fn crash(size: Size) -> Vec<Row> {
    let tries = size.of(5);
    let worst = worst_of(tries, || {
        let p = Project::new();
        p.stories(1)
            .agent("work; first_time || note again; hang")
            .start()
            .await_note("hanging");
        let executor = p.daemon(DaemonKind::Executor);
        let began = Instant::now();
        signal(executor, Signal::SIGKILL);
        await_precisely(|| p.noted("again").is_some());
        began.elapsed()
    });
    vec![Row {
        measure: format!(
            "From `kill -9` of the executor to the agent running again; worst of {tries}"
        ),
        result: millis(worst),
        target: "2 s",
        is_met: worst <= Duration::from_secs(2),
    }]
}

pub fn worst_of(tries: usize, measure: impl Fn() -> Duration) -> Duration {
    (0..tries).map(|_| measure()).max().unwrap_or_default()
}

/// Polls every 2 ms. The tests' own waits back off, which would make a measured time imprecise.
#[track_caller]
pub fn await_precisely(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while !holds() {
        assert!(
            Instant::now() < deadline,
            "it did not happen within a minute"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}
