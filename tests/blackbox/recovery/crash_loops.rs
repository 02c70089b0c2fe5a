//! A step that keeps crashing the executor reaches a limit. Other runs and restarts do not count
//! towards it.

use ralph_ipc::DaemonKind;

use crate::support::*;

/// Kills the executor, which is the script's grandparent: the parent is a step's shim or a filter's
/// git.
const CRASH: &str = "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 600";

#[test]
fn the_run_that_crashes_the_executor_ends_and_another_goes_on() {
    let p = Project::new();
    p.unconfined();
    let mut other = Project::new();
    other
        .env
        .insert("RALPH_HOME".into(), p.state.clone().into());
    other
        .stories(1)
        .set("limits.attempts", 1)
        .agent("linger; work; claim")
        .start_lingering();
    p.stories(1)
        .set("limits.attempts", 1)
        .agent(&format!("noted fixed || {{ {CRASH}; }}; work; claim"))
        .start();
    until("the suspects to take turns", || {
        p.events("run.crashed").len() >= 3
    });
    other.finish().exits(DONE);

    p.await_state("limit");
    assert_has(&p.run_reason(), &["crashed 8 times", "ralph logs"]);
    assert!(p.turns().len() <= 8);
    p.note("fixed").ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn restarts_of_everything_are_no_crashes() {
    let p = Project::new();
    p.stories(1)
        .set("limits.attempts", 1)
        .agent("linger; work; claim")
        .start();
    for turn in 1..=9 {
        p.turn(turn);
        p.crash(&DaemonKind::BOTH);
        p.ok(&["resume"]);
    }
    p.finish().exits(DONE);
    assert_eq!(p.events("run.crashed"), []);
}

#[test]
fn a_filter_that_crashes_the_cleanup_too_meets_the_limit() {
    let p = Project::new();
    p.unconfined();
    p.git(&["config", "filter.vault.clean", CRASH]);
    p.write(".gitattributes", "*.bin filter=vault\n")
        .stories(1)
        .agent("echo x > a.bin; claim");
    p.start().await_state("limit");
    assert!(p.has("a.bin"));
}
