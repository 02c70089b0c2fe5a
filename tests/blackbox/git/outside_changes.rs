//! Changes that no turn made are treated as the user's, after a crash and while a run is live.

use std::time::{Duration, SystemTime};

use crate::support::*;

/// Starts a run, and returns once `S1` is done and the turn of `S2` has written its file and
/// lingers.
fn in_mid_turn() -> Project {
    let p = Project::new();
    p.write("app.txt", "v1\n")
        .stories(2)
        .agent("work; on S2 && linger; claim")
        .start_lingering();
    p
}

/// Kills everything, and returns once the turn cannot have written any more.
fn power_cut(p: &Project) {
    p.end_everything();
    let cut = SystemTime::now();
    until("the last heartbeat to run out", || {
        cut.elapsed().unwrap() > Duration::from_millis(2_100)
    });
    p.note("released");
}

fn story_patches(p: &Project) -> String {
    p.git(&["log", "--grep=^Ralph-Story:", "--patch", "ralph/work"])
}

#[test]
fn edits_after_a_crash_pause_the_run_and_are_kept_apart_from_the_story() {
    let p = in_mid_turn();
    power_cut(&p);
    let head = p.head();
    p.write("app.txt", "my edit\n")
        .write("idea.txt", "my idea\n")
        .set("limits.attempts", 7);
    let config = p.read("ralph.yml");

    p.ok(&["resume"])
        .says(&["paused", "app.txt, idea.txt, ralph.yml", "`ralph resume`"]);
    assert_eq!(p.run_state(), "paused");
    assert_eq!(p.head(), head);
    assert!(p.is_saved("idea.txt"));

    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.git(&["show", "HEAD^:app.txt"]), "my edit");
    assert_eq!(p.read("ralph.yml"), config);
    assert_lacks(&story_patches(&p), &["my edit", "my idea"]);
    assert!(p.has("idea.txt") && !p.ever_committed("idea.txt") && p.ever_committed("S2.txt"));
}

#[test]
fn a_switch_under_a_live_run_pauses_it_and_a_stop_leaves_the_person_there() {
    let p = in_mid_turn();
    p.git(&["switch", "--quiet", "main"]);
    p.write("app.txt", "hotfix\n")
        .git(&["commit", "--quiet", "--message=Hotfix", "app.txt"]);
    let hotfix = p.head();
    p.await_state("paused");
    p.note("released");
    assert_has(&p.run_reason(), &["switched to the branch main", "S2.txt"]);
    p.ok(&["stop"]);
    assert_eq!(p.branch(), "main");
    assert_eq!(p.uncommitted(), ["?? S2.txt"]);

    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.git(&["rev-parse", "main"]), hotfix);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
}

#[test]
fn a_commit_under_a_live_run_is_built_on_without_the_agents_mark() {
    let p = in_mid_turn();
    p.story(2, "passes", true)
        .write("app.txt", "hotfix\n")
        .git(&["commit", "--quiet", "-am", "Hotfix"]);
    let hotfix = p.head();
    p.finish().exits(DONE);
    assert_eq!(p.git(&["rev-parse", "HEAD^"]), hotfix);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
}

#[test]
fn lanes_land_around_a_persons_commits_and_edits() {
    let p = Project::new();
    p.write("app.txt", "v1\n")
        .stories(2)
        .set("parallel", 2)
        .agent("work; linger; claim")
        .start_lingering();
    let theirs = p.write("poem.txt", "Roses").commit("Write a poem");
    p.write("app.txt", "my edit\n")
        .write("idea.txt", "my idea\n");
    p.finish().exits(DONE);
    assert!(p.is_on_branch(&theirs) && p.checkpoints().len() == 2);
    assert_eq!(p.read("app.txt"), "my edit\n");
    assert_eq!(p.read("idea.txt"), "my idea\n");
    assert_lacks(&story_patches(&p), &["my edit", "my idea"]);
}

#[test]
fn a_commit_on_top_of_an_agents_is_shown_before_it_is_built_on() {
    let p = Project::new();
    p.unconfined();
    p.stories(1).agent(
        "first_time && touch draft && git add draft && git commit -qm Draft; linger; work; claim",
    );
    p.start_lingering();
    p.end_everything();
    let theirs = p
        .note("released")
        .write("poem.txt", "Roses")
        .commit("Write a poem");
    p.ok(&["resume"])
        .says(&["paused", "on top of an agent's unchecked commits"]);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.git(&["rev-parse", "HEAD^"]), theirs);
}

#[test]
fn a_new_run_takes_up_the_files_that_a_stopped_one_left() {
    let p = Project::new();
    p.write("app.txt", "v1\n").stories(1);
    p.agent("first_time && echo v2 | tee app.txt helper.txt && linger; work; claim")
        .start_lingering();
    p.ok(&["stop"]);
    let start = p.head();
    p.ralph(&["run", "--allow-dirty"])
        .exits(DONE)
        .says(&["unfinished work in app.txt, helper.txt"]);
    assert_eq!(p.git(&["rev-parse", "HEAD^"]), start);
    assert_eq!(p.git(&["show", "HEAD:helper.txt"]), "v2");
}

#[test]
fn another_state_folder_is_kept_out_until_the_run_has_ended() {
    let p = in_mid_turn();
    let run_elsewhere = |args: &[&str]| {
        p.spawn(
            p.ralph_command(args)
                .env("RALPH_HOME", p.root().join("other")),
        )
        .wait()
    };
    p.end_everything();
    run_elsewhere(&["run"])
        .exits(ERROR)
        .says(&[p.state.to_str().unwrap(), "ralph stop"]);

    p.ok(&["stop"]);
    p.note("released");
    run_elsewhere(&["run"]).exits(DONE);
    run_elsewhere(&["shutdown"]).exits(DONE);
    assert_eq!(p.git(&["show", "HEAD:S2.txt"]).lines().count(), 2);
}

#[test]
fn a_checkpoint_that_a_crash_left_unrecorded_stays_the_storys_work() {
    let p = Project::new();
    p.unconfined();
    p.write("app.txt", "v1\n")
        .stories(1)
        .agent("echo built > S1.txt; claim");
    p.hook(
        "post-commit",
        r#"[ "$RALPH_STEP" != commit ] || noted released || hang"#,
    )
    .start();
    p.await_note("hanging");
    power_cut(&p);
    p.git(&["switch", "--quiet", "--create", "topic"]);
    p.ralph(&["resume"]);
    p.await_state("paused");
    // The index is behind the checkpoint, so this leaves the story's file untracked.
    p.write("app.txt", "mine\n")
        .git(&["commit", "--quiet", "--all", "--message=Mine"]);
    p.git(&["switch", "--quiet", "ralph/work"]);

    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.git(&["show", "ralph/work:S1.txt"]), "built");
}
