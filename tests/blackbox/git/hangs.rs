//! A filter or hook that hangs holds up no order, outlives no daemon, and costs no story.

use ralph_ipc::DaemonKind;

use crate::support::*;

/// The agent adds a file whose clean filter hangs until `note("fixed")`.
fn with_hung_filter() -> Project {
    let p = Project::new();
    let filter = r#"[ -e "$SCRATCH/fixed" ] || { . prelude; sleep 600 & note filter $(pid_of $!); wait; }; cat"#;
    p.git(&["config", "filter.vault.clean", filter]);
    p.write(".gitattributes", "*.bin filter=vault\n")
        .set("limits.attempts", 1);
    p.stories(1).agent("work; echo x > a.bin; claim");
    p
}

fn filter(p: &Project) -> u32 {
    p.await_note("filter").parse().unwrap()
}

#[track_caller]
fn assert_goes_on_once_fixed(p: &Project) {
    p.note("fixed").ok(&["resume"]);
    p.finish().exits(DONE);
    assert!(p.ever_committed("a.bin"));
    assert_eq!(p.turns(), ["S1"]);
}

#[test]
fn stop_takes_effect_names_the_hang_and_leaves_no_lock() {
    let p = with_hung_filter();
    let first = filter(p.start());
    p.ok(&["stop"]).says(&[
        "stopped the run",
        "made no progress",
        "sleep",
        "RALPH_GIT_STALL",
    ]);
    assert!(!is_alive(first) && !is_alive(filter(&p)));
    let locks = p
        .command("find")
        .arg(p.root())
        .args(["-name", "*index*.lock"])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&locks.stdout), "");
    assert_goes_on_once_fixed(&p);
}

#[test]
fn a_hung_filter_ends_the_run_as_a_setup_fault() {
    let mut p = with_hung_filter();
    p.env.insert("RALPH_GIT_STALL".into(), "3s".into());
    p.start().await_state("failed");
    assert_has(&p.run_reason(), &["no progress for 3 s", ".gitattributes"]);
    assert_goes_on_once_fixed(&p);
}

#[test]
fn a_hung_filter_dies_with_the_daemons() {
    let p = with_hung_filter();
    let filter = filter(p.start());
    p.crash(&DaemonKind::BOTH);
    until("the filter to be ended", || !is_alive(filter));
    assert_goes_on_once_fixed(&p);
}

#[test]
fn pause_ends_a_commit_hook_and_the_commit_is_made_on_resuming() {
    let p = Project::new();
    p.stories(1)
        .set("limits.attempts", 1)
        .agent("work; echo x > a.bin; claim")
        .commit("Start");
    p.hook(
        "pre-commit",
        r#"[ -e "$SCRATCH/fixed" ] || { note filter $PID; exec sleep 600; }"#,
    );
    let hook = filter(p.start());
    p.ok(&["pause"]);
    assert!(!is_alive(hook) && p.marked().is_empty());
    assert_goes_on_once_fixed(&p);
}
