//! Stories side by side, and runs in a worktree of their own.

use ralph_ipc::DaemonKind;
use serde_json::json;

use crate::support::*;

fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}

#[test]
fn worktrees_are_set_up_once_reused_and_removed() {
    let p = Project::new();
    p.stories(5)
        .story(5, "dependsOn", json!(["S1", "S4"]))
        .set("parallel", 2);
    p.write(".gitignore", "deps\n")
        .set("setup", r#"touch deps; echo "$PWD" >> "$SCRATCH/setups""#);
    p.agent("[ -e deps ] || exit 1; meet 2; if on S5; then cat S1.txt S4.txt || exit 1; fi; work; claim");
    p.run(&[]).exits(DONE);

    assert_eq!(sorted(p.checkpoints()), ["S1", "S2", "S3", "S4", "S5"]);
    assert_eq!(p.turns().len(), 5);
    assert_eq!(p.marked().len(), 5);
    // A story in the train keeps its worktree, and the next gets another.
    assert!((2..=4).contains(&p.noted("setups").unwrap().lines().count()));
    assert_eq!(p.uncommitted(), [""; 0]);
    p.assert_no_worktrees();
}

#[test]
fn worktrees_and_their_reviewers_get_the_ignored_files_and_hooks() {
    let p = Project::new();
    p.stories(2)
        .set("parallel", 2)
        .set("review", true)
        .set("copy", json!([".env"]));
    p.write(".gitignore", ".env\n*.key\n")
        .write(".worktreeinclude", "*.key\n");
    p.write(".env", "PORT=1\n")
        .write("dev.key", "k\n")
        .set("setup", "test -s .env -a -s dev.key");
    p.write(".hooks/_/.gitignore", "*\n")
        .git(&["config", "core.hooksPath", ".hooks/_"]);
    p.write_program(
        p.dir.join(".hooks/_/pre-commit"),
        "#!/bin/sh\necho \"$0\" >> \"$SCRATCH/hooked\"\n",
    );
    p.agent(
        r#"test -s .env -a -s dev.key || exit 1
        if [ "$RALPH_STEP" = review ]; then echo '{"verdict": "pass"}'; else sed -i /env/d .gitignore; work; claim; fi"#,
    );
    p.run(&[]).exits(DONE);

    assert_eq!(
        p.noted("hooked").unwrap().lines().collect::<Vec<_>>(),
        [".hooks/_/pre-commit"; 2]
    );
    assert!(!p.ever_committed(".env") && !p.ever_committed("dev.key"));
}

#[test]
fn what_each_lane_learns_and_adds_is_kept() {
    let p = Project::new();
    p.stories(2)
        .set("parallel", 2)
        .write("progress.txt", "## Codebase Patterns\n- old\n\n---\n");
    p.agent(
        r#"meet 2; sed -i "s/^- old$/&\n- from $RALPH_STORY/" progress.txt
        case $RALPH_STORY in S?) sed -i "s/\"userStories\": \[/&{\"id\": \"X$RALPH_STORY\", \"title\": \"After $RALPH_STORY\"},/" prd.json ;; esac
        work; claim"#,
    );
    p.run(&[]).exits(DONE);

    assert_has(
        &p.read("progress.txt"),
        &["- old", "- from S1", "- from S2"],
    );
    assert_eq!(sorted(p.checkpoints()), ["S1", "S2", "XS1", "XS2"]);
}

#[test]
fn a_conflict_goes_back_to_an_agent_on_the_new_tip_and_costs_no_attempt() {
    let p = Project::new();
    p.stories(3)
        .set("parallel", 3)
        .set("limits.attempts", 1)
        .set("limits.turns", 1)
        .write("list", "");
    p.agent("meet 3; echo $RALPH_STORY >> list; claim")
        .run(&[])
        .exits(DONE);

    assert_eq!(
        sorted(p.read("list").lines().map(str::to_owned).collect()),
        ["S1", "S2", "S3"]
    );
    assert_has(&p.turn(4).prompt, &["list", "refs/ralph/"]);
}

#[test]
fn a_story_is_done_only_if_it_is_green_on_the_merged_tree() {
    let p = Project::new();
    p.stories(2)
        .set("parallel", 2)
        .set("limits.attempts", 1)
        .gate("[ ! -e S1.txt ] || [ ! -e S2.txt ]");
    p.agent("meet 2; work; claim").run(&[]).exits(BLOCKED);

    let [winner] = &p.checkpoints()[..] else {
        panic!("{:?}", p.checkpoints())
    };
    let loser = if winner == "S1" { "S2.txt" } else { "S1.txt" };
    assert!(!p.ever_committed(loser) && p.is_saved(loser));
    p.assert_no_worktrees();
}

#[test]
fn a_vote_kills_the_stalled_agent_and_not_its_neighbour() {
    let p = Project::new();
    p.stories(2)
        .set("parallel", 2)
        .set("committee.stall", "2s")
        .set("limits.attempts", 9);
    p.agent("if on S1; then linger; elif first_time; then hang; fi; work; claim");
    let busy = p.start_lingering();
    p.await_applied("kill");
    until("S2 to be done", || p.checkpoints() == ["S2"]);
    let was_restarted = p
        .votes()
        .iter()
        .any(|vote| vote.action == "restart" && vote.applied);
    assert!(is_alive(busy.pid) || was_restarted);
    p.finish().exits(DONE);
}

#[test]
fn an_override_must_say_which_attempt_and_touches_only_that_one() {
    let p = Project::new();
    p.stories(2).set("parallel", 2);
    p.agent("if first_time $RALPH_STORY; then touch early-$RALPH_STORY; fi; meet 2; linger; work; claim");
    p.start_lingering();
    p.ralph(&["rollback", "--attempt"])
        .exits(ERROR)
        .says(&["--story"]);
    p.ok(&["rollback", "--attempt", "--story", "S2"]);
    p.finish().exits(DONE);

    assert!(p.has("early-S1") && !p.has("early-S2") && p.is_saved("early-S2"));
    assert_eq!(sorted(p.turns()), ["S1", "S2", "S2"]);
}

#[test]
fn work_in_worktrees_outlives_a_crash_a_stop_and_a_persons_commit() {
    let p = Project::new();
    p.stories(2).set("parallel", 2);
    p.agent("if first_time $RALPH_STORY; then touch early-$RALPH_STORY; fi; meet 2; linger; work; claim");
    p.start_lingering();
    p.crash(&[DaemonKind::Executor]);
    p.turn(4);
    p.ok(&["stop"]);
    p.assert_no_worktrees();

    let mine = p.write("mine", "").commit("A person's commit");
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert!(p.has("early-S1") && p.has("early-S2") && p.has("mine") && p.is_on_branch(&mine));
    assert_eq!(sorted(p.checkpoints()), ["S1", "S2"]);
    p.assert_no_worktrees();
}

#[test]
fn a_failing_setup_ends_the_run_with_its_output_and_a_remedy() {
    let p = Project::new();
    p.stories(2)
        .set("parallel", 2)
        .set("setup", "echo no registry; false")
        .agent("work; claim");
    p.run(&[])
        .exits(ERROR)
        .says(&["`setup`", "no registry", "resume"]);
    assert_eq!(p.turns(), [""; 0]);
    p.assert_no_worktrees();

    p.set("setup", "true").ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn a_run_in_a_worktree_does_not_touch_the_checkout() {
    let p = Project::new();
    p.stories(2)
        .agent("work; claim")
        .write("draft", "one\n")
        .commit("Start");
    p.write("draft", "two\n").ok(&["run", "--worktree"]);

    assert_eq!(p.branch(), "main");
    assert_eq!(p.uncommitted(), [" M draft"]);
    assert!(!p.has("S1.txt"));
    assert_has(
        &p.git(&["ls-tree", "--name-only", "ralph/work"]),
        &["S1.txt", "S2.txt"],
    );
    assert_eq!(p.git(&["show", "ralph/work:draft"]), "one");
    p.assert_no_worktrees();
}
