//! Gates that no turn can make pass, and steps that would wait for a person.

use ralph_ipc::DaemonKind;
use serde_json::json;

use crate::support::*;

#[test]
fn a_gate_whose_program_is_missing_stops_the_run_before_any_turn() {
    let p = Project::new();
    p.stories(1)
        .gate("cd . && checker --all")
        .agent("work; claim");
    p.run(&[])
        .exits(ERROR)
        .says(&["`checker` is not on the PATH"]);
    assert!(p.turns().is_empty());

    p.write_program(p.bin().join("checker"), "#!/bin/sh\n")
        .ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn a_gate_that_never_ends_stops_the_run_before_any_turn() {
    let p = Project::new();
    p.stories(1)
        .set(
            "gates",
            json!([{"command": "sleep 999", "timeout": "100ms"}]),
        )
        .agent("work; claim");
    p.run(&[])
        .exits(ERROR)
        .says(&["timed out", "raise its `timeout`"]);
    assert!(p.turns().is_empty());
}

#[test]
fn a_gate_that_is_red_only_in_worktrees_stops_the_run_before_any_turn() {
    let p = Project::new();
    p.write(".gitignore", ".env\n")
        .write(".env", "PORT=1\n")
        .gate("cat .env");
    p.stories(2).set("parallel", 2).agent("work; claim");
    p.run(&[])
        .exits(ERROR)
        .says(&["passes in the checkout", "`copy`", ".env"]);
    assert!(p.turns().is_empty());

    p.set("setup", "touch .env").ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn the_gates_are_tried_in_a_worktree_again_after_a_crash() {
    let p = Project::new();
    p.write(".gitignore", ".env\n")
        .write(".env", "PORT=1\n")
        .stories(2)
        .set("parallel", 2)
        .agent("work; claim");
    p.gate(r#"cat .env || { test -e "$SCRATCH/tried" && exit 1; echo once > "$SCRATCH/tried"; sleep 999; }"#);
    p.start().await_note("tried");
    p.crash(&[DaemonKind::Executor]);
    p.await_state("failed");
    assert!(p.turns().is_empty());
}

#[test]
fn a_task_goes_on_while_a_red_gate_changes_and_gives_up_once_it_does_not() {
    let p = Project::new();
    p.write("broken", "3 failed in 1.2s\n")
        .set("limits.attempts", 2);
    p.agent(r#"echo "$((RALPH_ATTEMPT < 3 ? 2 : 3)) failed in 0.${PID}s" > broken; claim"#);
    p.run(&["Write the notes"])
        .exits(BLOCKED)
        .says(&["just as it did before the first turn"]);
    assert_eq!(p.turns().len(), 4);
}

#[test]
fn gates_get_ci_and_no_step_opens_an_editor() {
    let mut p = Project::new();
    p.env.insert("GIT_EDITOR".to_owned(), "false".into());
    p.stories(1)
        .gate(r#"test "$CI" = true"#)
        .set("limits.attempts", 1);
    p.agent("work; git add -A; git commit -qm draft; git commit -q --amend && git rebase -qi HEAD~ && claim");
    p.run(&[]).exits(DONE);
}

#[test]
fn a_dependency_that_one_story_adds_is_installed_for_the_gates_of_another() {
    let p = Project::new();
    p.write(".gitignore", "installed\n")
        .write("installed", "")
        .write("deps.lock", "");
    p.set("setup", "cp deps.lock installed")
        .gate("cmp deps.lock installed")
        .set("parallel", 2);
    p.stories(2).set("limits.attempts", 1).agent(
        "work; if on S1; then echo left-pad | tee deps.lock > installed
         else await_file \"$PROJECT/S1.txt\"; fi; claim",
    );
    p.run(&[]).exits(DONE);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
}

#[test]
fn orders_are_carried_out_while_a_worktree_is_being_set_up() {
    let p = Project::new();
    p.stories(3).set("parallel", 2).agent("work; claim");
    // The first worktree is made before any story begins.
    let setup = r#"mkdir "$SCRATCH/first" || { echo begun > "$SCRATCH/setup"; sleep 999; }"#;
    p.set("setup", setup).start().await_note("setup");
    p.ok(&["rollback", "--attempt", "--story", "S2"]);
    p.ok(&["drop", "S2"]);
    p.crash(&[DaemonKind::Executor]);
    until("the run to go on", || {
        !p.events("run.interrupted").is_empty()
    });
    p.ok(&["stop"]);
    p.assert_no_worktrees();
}
