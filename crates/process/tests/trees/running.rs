//! Starting programs, and what they read and print.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_process::{Exit, Finish, ProcessTree, Program, SpawnError, sample};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::fixture::{Fixture, SCATTER, until};

trials![
    pipes_carry_input_and_output,
    closing_a_pipe_is_seen_while_the_program_runs,
    arguments_arrive_as_they_are,
    the_program_inherits_only_what_it_is_given,
    programs_are_found_by_their_own_path_and_folder,
    failures_to_start_are_explained,
    run_logs_both_streams_and_gives_no_input,
    run_caps_a_flood,
    run_does_not_wait_for_a_pipe_that_an_outsider_holds,
    a_sample_counts_processes_that_have_ended,
    the_kernel_would_kill_a_tree_before_its_shim_or_daemon,
];

fn tool(argv: impl IntoIterator<Item = impl Into<OsString>>, dir: impl AsRef<Path>) -> Program {
    Program::exec(argv, dir, Policy::tool(Duration::MAX), &Env::default())
}

async fn text(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    pipe.unwrap().read_to_end(&mut bytes).await.unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

async fn output(fixture: &Fixture, program: Program) -> Result<String, SpawnError> {
    let mut tree = ProcessTree::spawn(&fixture.owner, &program, &fixture.job_control).await?;
    let output = text(tree.stdout.take()).await;
    tree.end().await;
    Ok(output)
}

fn write_executable(fixture: &Fixture, name: &str, content: &str) {
    let path = fixture.home().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

async fn pipes_carry_input_and_output(fixture: &Fixture) {
    let program = tool(["sh", "-c", "cat; echo err >&2; exit 3"], fixture.home());
    let mut tree = ProcessTree::spawn(&fixture.owner, &program, &fixture.job_control)
        .await
        .unwrap();
    tree.stdin.take().unwrap().write_all(b"out").await.unwrap();
    assert_eq!(text(tree.stdout.take()).await, "out");
    assert_eq!(text(tree.stderr.take()).await, "err\n");
    assert_eq!(tree.exited().await, Exit::Code(3));
    assert_eq!(tree.end().await.to_string(), "exited with 3");
}

async fn closing_a_pipe_is_seen_while_the_program_runs(fixture: &Fixture) {
    let mut tree = fixture.spawn("exec sleep 600 <&- >&- 2>&-").await;
    assert_eq!(text(tree.stdout.take()).await, "");
    assert!(
        tree.stdin
            .take()
            .unwrap()
            .write_all(&vec![0; 1 << 20])
            .await
            .is_err()
    );
    assert_eq!(tree.end().await.to_string(), "was killed by SIGTERM");
}

async fn arguments_arrive_as_they_are(fixture: &Fixture) {
    let argv = [&b"printf"[..], b"[%s]", b"", b"$(a) 'b'\n", b"\xff"].map(OsStr::from_bytes);
    assert_eq!(
        output(fixture, tool(argv, fixture.home())).await.unwrap(),
        "[][$(a) 'b'\n][\u{fffd}]"
    );
}

async fn the_program_inherits_only_what_it_is_given(fixture: &Fixture) {
    let given = Env::from_iter([("A", "1"), ("B", "1")]);
    let policy = Policy::tool(Duration::MAX).set("A", "2").withhold(["B"]);
    let exec = |argv: &[&str]| {
        output(
            fixture,
            Program::exec(argv, fixture.home(), policy.clone(), &given),
        )
    };
    let env = exec(&["env"]).await.unwrap();
    assert_eq!(
        Vec::from_iter(env.lines().filter(|line| !line.starts_with("RALPH_TREE_"))),
        ["A=2"]
    );

    assert!(
        !exec(&["find", "/proc/self/fd/", "-printf", "%l\n"])
            .await
            .unwrap()
            .contains("socket:")
    );
    let status = exec(&["cat", "/proc/self/status"]).await.unwrap();
    for field in ["SigBlk:\t", "SigIgn:\t"] {
        let mask = status
            .lines()
            .find_map(|line| line.strip_prefix(field))
            .unwrap();
        // The C library keeps the signals above 31 to itself.
        assert_eq!(
            u64::from_str_radix(mask, 16).unwrap() & 0x7fff_ffff,
            0,
            "{field}"
        );
    }
}

async fn programs_are_found_by_their_own_path_and_folder(fixture: &Fixture) {
    write_executable(fixture, "bin/tool", "#!/bin/sh\npwd -P");
    fs::write(fixture.home().join("tool"), "not executable").unwrap();
    let here = format!("{}\n", fixture.home().canonicalize().unwrap().display());
    for (name, path) in [("tool", "/nowhere::bin"), ("./bin/tool", "")] {
        let mut program = tool([name], fixture.home());
        program.policy = program.policy.set("PATH", path);
        assert_eq!(output(fixture, program).await.unwrap(), here);
    }
    let mut program = tool(["sh"], fixture.home());
    program.policy = program.policy.set("PATH", "bin");
    assert!(
        matches!(output(fixture, program).await, Err(SpawnError::NotFound { program }) if program == "sh")
    );
}

async fn failures_to_start_are_explained(fixture: &Fixture) {
    write_executable(fixture, "orphan", "#!/no/such/interpreter");
    write_executable(fixture, "bare", "echo hello");
    let long = "x".repeat(8 << 20);
    let cases: [(&[&str], &str, &str); 6] = [
        (&["./orphan"], "", "interpreter"),
        (&["./bare"], "", "needs a `#!` line"),
        (&["true", &long], "", "on stdin"),
        (&["true", "a\0b"], "", "cannot start `true`"),
        (&["true"], "gone", "no folder"),
        (&[], "", "not found"),
    ];
    for (argv, dir, expected) in cases {
        let error = output(fixture, tool(argv, fixture.home().join(dir)))
            .await
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

async fn run_logs_both_streams_and_gives_no_input(fixture: &Fixture) {
    let ran = fixture
        .run(
            "echo a; echo b >&2; readlink /proc/self/fd/0; exit 1",
            Duration::MAX,
        )
        .await;
    assert_eq!(
        ran,
        (Finish::Exited(Exit::Code(1)), "a\nb\n/dev/null\n".into())
    );
}

async fn run_caps_a_flood(fixture: &Fixture) {
    let (finish, log) = fixture
        .run(
            "echo first; yes | head -c 100000000; echo last",
            Duration::MAX,
        )
        .await;
    assert_eq!(finish, Finish::Exited(Exit::Code(0)));
    assert!(log.starts_with("first\n") && log.ends_with("y\nlast\n") && log.len() < 5 << 20);
}

async fn run_does_not_wait_for_a_pipe_that_an_outsider_holds(fixture: &Fixture) {
    let script = "echo $$ > pid; until [ -e held ]; do sleep 0.01; done; echo done";
    let hold = async {
        let pipe = format!("/proc/{}/fd/2", fixture.number("pid").await);
        let held = fs::File::options().write(true).open(pipe).unwrap();
        fs::write(fixture.home().join("held"), "").unwrap();
        held
    };
    let (ran, _held) = tokio::join!(fixture.run(script, Duration::MAX), hold);
    assert_eq!(ran, (Finish::Exited(Exit::Code(0)), "done\n".into()));
}

async fn a_sample_counts_processes_that_have_ended(fixture: &Fixture) {
    let burn = "(ulimit -t 1; while :; do :; done)";
    let tree = fixture
        .spawn(&format!("{burn}; echo $$ > pid; exec sleep 600"))
        .await;
    let pid = fixture.number("pid").await;
    let shim = fixture.job_control.shim().unwrap();
    until(|| sample(shim).unwrap().processes[0].name == "sleep").await;
    let seen = sample(shim).unwrap();
    assert_eq!(
        Vec::from_iter(seen.processes.iter().map(|process| process.pid)),
        [pid]
    );
    assert!(
        seen.cpu > Duration::from_millis(500) && seen.rss_bytes > 0,
        "{seen:?}"
    );
    assert_eq!(sample(pid), None);
    tree.end().await;
    assert_eq!(sample(shim), None);
    assert_eq!(fixture.job_control.shim(), None);
}

async fn the_kernel_would_kill_a_tree_before_its_shim_or_daemon(fixture: &Fixture) {
    let score = |pid: u32| -> i32 {
        fs::read_to_string(format!("/proc/{pid}/oom_score_adj"))
            .unwrap()
            .trim()
            .parse()
            .unwrap()
    };
    let own = score(std::process::id());
    let tree = fixture.spawn(&format!("{SCATTER} wait")).await;
    assert_eq!(score(fixture.number("ready").await), own);
    let scores: Vec<_> = fixture.pids().into_iter().map(score).collect();
    assert_eq!(scores, [(own.max(0) + 500).min(1000); 5]);
    tree.end().await;
}
