//! What a rollback, a drop and their undoing leave on the branch.

use serde_json::json;

use crate::support::*;

/// Fails if there is a file `needs-X` and no file `X.txt`.
const NEEDS: &str =
    r#"for need in needs-*; do [ ! -e "$need" ] || cat "${need#needs-}.txt" || exit 1; done"#;

/// Gives an order, and returns the arguments of the command that it prints to undo it.
#[track_caller]
fn undo_of(p: &Project, order: &[&str]) -> Vec<String> {
    let output = p.ok(order).stdout;
    let (_, command) = output.split_once("To undo: ralph ").expect("a command");
    command.split_whitespace().map(str::to_owned).collect()
}

fn args(command: &[String]) -> Vec<&str> {
    command.iter().map(String::as_str).collect()
}

/// Returns the refs, files and run state, which a refused order must leave unchanged.
fn snapshot(p: &Project) -> [String; 4] {
    [
        p.git(&["for-each-ref"]),
        p.git(&["status", "--porcelain", "--branch"]),
        p.git(&["diff"]),
        p.run_state(),
    ]
}

#[test]
fn a_rollback_keeps_a_persons_commits_and_edits_and_a_newer_runs_work() {
    let p = Project::new();
    p.write("readme", "old")
        .stories(2)
        .agent("work; claim")
        .run(&[])
        .exits(DONE);
    let older = p.run_id();
    p.write("amended", "mine").git(&["add", "amended"]);
    p.git(&["commit", "--quiet", "--amend", "--no-edit"]);
    p.stories(3)
        .story(1, "passes", true)
        .story(2, "passes", true)
        .write("poem", "Roses")
        .commit("Write a poem");
    p.ralph(&["run"]).exits(DONE);
    let tip = p.write("readme", "new").write("scribble", "mine").head();

    let undo = undo_of(&p, &["rollback", "--run", &older, "--to", "S1"]);
    assert!(p.is_on_branch(&tip) && p.has("S3.txt") && !p.has("S2.txt"));
    assert_eq!(
        ["amended", "poem", "readme", "scribble"].map(|file| p.read(file)),
        ["mine", "Roses", "new", "mine"]
    );
    assert_eq!(p.marked(), ["S1", "S3"]);
    assert_eq!(p.uncommitted(), ["?? scribble"]);

    p.write("later", "mine").commit("Go on");
    p.ok(&args(&undo));
    assert!(
        p.has("S2.txt") && p.has("later") && p.marked().len() == 3 && p.uncommitted().is_empty()
    );
    p.ralph(&["wait", "--run", &older]).exits(DONE);
    p.ralph(&args(&undo)).exits(ERROR).says(&["undone already"]);
}

#[test]
fn a_rollback_that_would_conflict_or_fail_the_gates_changes_nothing() {
    let p = Project::new();
    p.gate(NEEDS)
        .stories(2)
        .agent("work; claim")
        .run(&[])
        .exits(DONE);
    p.write("S2.txt", "improved by hand");
    let before = snapshot(&p);
    p.ralph(&["rollback", "--to", "S1"])
        .exits(ERROR)
        .says(&["S2.txt"]);
    assert_eq!(snapshot(&p), before);

    p.git(&["checkout", "--", "S2.txt"]);
    p.write("needs-S2", "").commit("Build on S2");
    let before = snapshot(&p);
    p.ralph(&["rollback", "--to", "S1"]).exits(ERROR).says(&[
        "gate `check`",
        "S2.txt",
        "nothing was changed",
    ]);
    assert_eq!(snapshot(&p), before);
}

#[test]
fn a_drop_meets_the_gates_beside_the_turn_and_leaves_it_its_files() {
    let p = Project::new();
    p.gate(NEEDS).stories(3).agent(
        "on S2 && touch needs-S1; on S3 && first_time && touch half; on S3 && linger; work; claim",
    );
    let agent = p.start_lingering();
    let before = snapshot(&p);
    p.ralph(&["drop", "S1"])
        .exits(ERROR)
        .says(&["gate `check`", "drop what needs it first"]);
    assert!(is_alive(agent.pid) && snapshot(&p) == before);

    let undo = undo_of(&p, &["drop", "S2"]);
    assert!(p.has("half") && !p.has("S2.txt") && !p.ever_committed("half"));
    p.finish().exits(BLOCKED);
    p.ok(&args(&undo));
    assert!(
        p.has("S2.txt") && p.has("S3.txt") && p.marked().len() == 3 && p.uncommitted().is_empty()
    );
    assert_eq!(p.turns(), ["S1", "S2", "S3", "S3"]);
    p.ralph(&["wait"]).exits(DONE);
}

#[test]
fn gates_that_need_ignored_files_judge_a_drop_in_the_checkout() {
    let p = Project::new();
    p.write(".gitignore", "deps\n")
        .write("deps", "")
        .gate(&format!("cat deps || exit 1; {NEEDS}"));
    p.stories(2)
        .agent("on S2 && touch needs-S1; work; claim")
        .run(&[])
        .exits(DONE);
    let before = snapshot(&p);
    p.ralph(&["drop", "S1"])
        .exits(ERROR)
        .says(&["gate `check`", "S1.txt"]);
    assert_eq!(snapshot(&p), before);
    p.ok(&["drop", "S2"]);
    assert!(p.has("S1.txt") && !p.has("S2.txt") && p.has("deps"));
}

#[test]
fn undone_work_comes_back_without_touching_later_stories() {
    for order in [&["rollback", "--attempt"][..], &["rollback", "--to", "S1"]] {
        let p = Project::new();
        p.stories(3)
            .agent("work; if on S2 && first_time; then echo draft > half; linger; fi; claim");
        p.start_lingering();
        let undo = undo_of(&p, order);
        p.finish().exits(DONE);
        let tip = p.head();
        let redone = p.read("S2.txt");
        assert!(!p.has("half"));

        p.ok(&args(&undo)).says(&["half", "left S2.txt"]);
        assert_eq!(p.head(), tip);
        assert_eq!(p.read("S2.txt"), redone);
        assert_eq!(p.uncommitted(), ["?? half"]);
    }
}

#[test]
fn undone_work_goes_back_to_its_own_worktree() {
    let p = Project::new();
    p.set("parallel", 2)
        .stories(1)
        .agent("first_time && touch half; linger; work; claim")
        .start_lingering();
    let undo = undo_of(&p, &["rollback", "--attempt"]);
    p.lingering();
    p.ok(&args(&undo));
    assert!(!p.has("half"));
    p.finish().exits(DONE);
    assert!(p.ever_committed("half"));
}

#[test]
fn a_rollback_is_not_undone_over_stories_that_were_done_again() {
    let p = Project::new();
    p.stories(2).agent("work; claim").run(&[]).exits(DONE);
    let undo = undo_of(&p, &["rollback", "--to", "S1"]);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    let before = snapshot(&p);
    p.ralph(&args(&undo)).exits(ERROR).says(&["done S2 again"]);
    assert_eq!(snapshot(&p), before);
}

#[test]
fn undoing_a_drop_reopens_that_alone_and_resumes_nothing() {
    let p = Project::new();
    p.stories(3)
        .story(3, "acceptanceCriteria", json!(["easy", "hard"]));
    let agent = p.agent("linger; work; claim").start_lingering();
    let story = undo_of(&p, &["drop", "S2"]);
    p.ok(&["pause"]);
    p.ok(&args(&story)).says(&["reopened S2"]);
    assert!(is_alive(agent.pid) && p.run_state() == "paused");

    let criterion = undo_of(&p, &["drop", "S3", "--criterion", "hard"]);
    p.ok(&args(&criterion));
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(
        p.json("prd.json")["userStories"][2]["acceptanceCriteria"],
        json!(["easy", "hard"])
    );
}

#[test]
fn a_stop_does_not_wait_for_the_gates_of_an_order() {
    let p = Project::new();
    p.gate(r#"[ ! -e "$SCRATCH/slow" ] || { touch "$SCRATCH/gating"; sleep 1000; }"#);
    p.stories(2)
        .agent("on S2 && linger; work; claim")
        .start_lingering();
    let drop = p.note("slow").spawn(&mut p.ralph_command(&["drop", "S1"]));
    p.await_note("gating");
    p.ok(&["stop"]);
    drop.wait().exits(ERROR).says(&["cut its check short"]);
    assert!(p.has("S1.txt"));
}

#[test]
fn a_run_in_a_worktree_is_done_again_and_leaves_none_once_a_rollback_is_undone() {
    let p = Project::new();
    p.stories(2)
        .agent("work; claim")
        .run(&["--worktree"])
        .exits(DONE);
    let tip = p.git(&["rev-parse", "ralph/work"]);
    p.ok(&args(&undo_of(&p, &["rollback", "--to", "S1"])));
    assert_eq!(p.git(&["rev-parse", "ralph/work"]), tip);
    assert_eq!(p.run_state(), "done");
    p.assert_no_worktrees();
}
