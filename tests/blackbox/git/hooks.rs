//! Git hooks run as they would for the user, and the gates check what the hooks leave.

use serde_json::json;

use crate::support::*;

#[test]
fn a_hooks_refusal_is_feedback() {
    let p = Project::new();
    p.hook(
        "pre-commit",
        "if grep -q TODO S1.txt; then echo 'no loose ends, please'; exit 1; fi",
    );
    p.stories(1)
        .agent("if first_time; then echo TODO; else echo tidy; fi > S1.txt; claim");
    p.run(&[]).exits(DONE);
    assert_has(&p.turn(2).prompt, &["no loose ends, please"]);
    assert_eq!(p.checkpoints(), ["S1"]);
    assert_eq!(
        p.read("progress.txt").matches("S1.txt").count(),
        1,
        "a refused commit leaves no entry"
    );
}

#[test]
fn a_hook_that_refuses_the_work_leaves_no_marker_behind() {
    let p = Project::new();
    p.hook("pre-commit", "test ! -e S1.txt")
        .stories(1)
        .set("limits.attempts", 1)
        .agent("work; claim");
    p.run(&[]).exits(BLOCKED).says(&["the commit was refused"]);
    assert!(p.marked().is_empty() && p.uncommitted().is_empty() && p.is_saved("S1.txt"));
}

#[test]
fn what_a_formatting_hook_makes_goes_through_the_gates() {
    let p = Project::new();
    p.hook("pre-commit", "sed -i s/messy/neat/ S1.txt; git add S1.txt");
    p.gate(r#"cat S1.txt >> "$SCRATCH/checked"; true"#)
        .stories(1)
        .agent("echo messy > S1.txt; claim");
    p.run(&[]).exits(DONE);
    assert_eq!(p.noted("checked").unwrap(), "messy\nneat");
    assert_eq!(p.git(&["show", "HEAD:S1.txt"]), "neat");
    assert_eq!(p.turns().len(), 1);
    assert_eq!(p.checkpoints().len(), 1);
    assert_eq!(p.uncommitted().len(), 0);
}

#[test]
fn a_hook_cannot_slip_a_breakage_into_a_checkpoint() {
    let p = Project::new();
    p.hook("pre-commit", "touch broken; git add broken");
    p.stories(1).set("limits.attempts", 1).agent("work; claim");
    p.run(&[]).exits(BLOCKED);
    assert!(p.checkpoints().is_empty() && !p.ever_committed("broken"));
}

#[test]
fn hooks_that_stamp_every_commit_do_not_hold_the_run_up() {
    let p = Project::new();
    p.hook(
        "pre-commit",
        "echo $PID > build-number; git add build-number",
    );
    p.hook("commit-msg", r#"echo "Change-Id: I$PID" >> "$1""#);
    p.write("build-number", "0").stories(2).agent("work; claim");
    p.run(&[]).exits(DONE);
    assert_eq!(p.turns(), ["S1", "S2"]);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_has(&p.git(&["show", "HEAD"]), &["Change-Id", "build-number"]);
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn stop_ends_a_hook_that_hangs_and_resume_commits_without_another_turn() {
    let p = Project::new();
    p.hook("pre-commit", "if first_time; then hang; fi")
        .stories(1)
        .agent("work; claim")
        .start();
    let hook = p.await_note("hanging").parse().unwrap();
    p.ok(&["stop"]);
    assert!(!is_alive(hook) && p.marked().is_empty());

    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns().len(), 1);
    assert_eq!(p.checkpoints().len(), 1);
}

#[test]
fn a_lifecycle_hook_has_its_own_folder_and_variables() {
    let p = Project::new();
    let check = json!({"command": ["./check"], "cwd": "my tools", "env": {"LANG": "$own"}, "on_error": "block"});
    let lost = json!({"name": "lost", "command": ["true"], "cwd": "missing"});
    p.write_program(
        "my tools/check",
        "#!/bin/sh\necho \"${PWD##*/} $LANG\" > \"$SCRATCH/seen\"\n",
    );
    p.set(
        "hooks",
        json!({"enabled": true, "events": {"pre.loop.start": [lost, check]}}),
    );
    p.agent("work; claim")
        .run(&["Do the work"])
        .exits(DONE)
        .says(&["lost", "at pre.loop.start"]);
    assert_eq!(p.await_note("seen"), "my tools $own");
}
