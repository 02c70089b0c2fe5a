//! `ralph finish`: a done run's work comes to its base, and only if the gates pass there.

mod conflicts;
mod crashes;
mod for_pull_request;
mod green_base;
mod obstacles;
mod queued;

use crate::support::*;

const MERGE: &[&str] = &["finish", "--merge"];

/// Runs two stories to their end, and switches back to `main`. Each writes its own file, and the first also changes
/// `shared.txt`. `finishing` is what the agent does in a finishing run.
fn done(p: &Project, finishing: &str) {
    let agent = format!(
        "if [ -n \"$RALPH_STORY\" ]; then work; on S1 && echo work > shared.txt; echo 'Asked @ada, fixes #7'; claim
        else {finishing}; fi"
    );
    p.stories(2).write("shared.txt", "start\n").agent(&agent);
    p.run(&[]).exits(DONE);
    p.git(&["switch", "-q", "main"]);
}

fn main_tip(p: &Project) -> String {
    p.git(&["rev-parse", "main"])
}

fn subjects(p: &Project, branch: &str) -> Vec<String> {
    let log = p.git(&["log", "--reverse", "--format=%s", branch]);
    log.lines().map(str::to_owned).collect()
}

fn assert_nothing_is_left(p: &Project) {
    p.assert_no_worktrees();
    assert_eq!(p.git(&["branch", "--list", "ralph-finish/*"]), "");
}

#[test]
fn a_clean_replay_takes_no_turn_and_leaves_the_notes_behind() {
    let p = Project::new();
    done(&p, "give_up 'no turn is due'");
    let (run, branch) = (p.run_id(), p.git(&["rev-parse", "ralph/work"]));
    p.git(&["config", "user.name", "Someone Else"]);
    p.write("theirs.txt", "theirs\n").commit("Their work");
    p.ok(MERGE)
        .says(&["ralph/work is merged into main", "the gates pass"]);

    assert_eq!(p.all_calls().len(), 2);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_eq!(p.marked(), ["S1", "S2"]);
    assert!(p.has("theirs.txt") && p.has("S2.txt") && !p.ever_committed("progress.txt"));
    let authors = |branch| p.git(&["log", "-2", "--format=%an %ae %aI %s", branch]);
    assert_eq!(authors("main"), authors("ralph/work"));
    assert_has(&p.git(&["log", "-1"]), &["@\u{200b}ada", "#\u{200b}7"]);
    assert_eq!(p.uncommitted(), [""; 0]);
    assert_eq!(p.git(&["rev-parse", "ralph/work"]), branch);
    assert_nothing_is_left(&p);
    let finish = &p.newest()["finish"];
    assert_eq!([&finish["run"], &finish["commit"]], [&run, &main_tip(&p)]);

    p.ok(&["report"]).says(&["Ready to merge", "ralph finish"]);
    p.ok(&["stories"]).says(&["S2"]);
    p.ok(&["diff", "--stat"]).says(&["S1.txt"]);
    let merged = main_tip(&p);
    p.ok(MERGE).says(&["nothing to do"]);
    p.ok(&["run"]).says(&["was merged into main"]);
    assert_eq!((main_tip(&p), p.branch()), (merged, "main".to_owned()));
}

#[test]
fn archived_notes_stay_off_the_base() {
    let p = Project::new();
    p.write(".last-branch", "ralph/old\n")
        .write("progress.txt", "old notes\n");
    done(&p, "claim");
    let changed = |branch| p.git(&["diff", "--name-only", "main@{1}", branch]);
    p.ok(MERGE);
    assert_has(&changed("ralph/work"), &["archive/", ".last-branch"]);
    assert_eq!(changed("main"), "S1.txt\nS2.txt\nprd.json\nshared.txt");
}

#[test]
fn a_tasks_change_to_a_file_that_is_taken_for_notes_is_pointed_out() {
    let p = Project::new();
    p.write("progress.txt", "data\n")
        .agent("echo other > progress.txt; work; claim");
    p.run(&["Do the work"]).exits(DONE);
    p.ok(MERGE).says(&["changes to progress.txt are left out"]);
    assert_eq!(p.git(&["show", "main:progress.txt"]), "data");
}

#[test]
fn a_merge_of_the_base_keeps_its_resolution_and_brings_back_nothing() {
    let p = Project::new();
    done(&p, "give_up 'no turn is due'");
    p.write("shared.txt", "theirs\n").commit("Their work");
    p.write("regretted.txt", "").commit("Their mistake");
    p.git(&["switch", "-q", "ralph/work"]);
    p.git(&["merge", "-q", "--no-commit", "-Xours", "main"]);
    p.write("shared.txt", "by hand\n").commit("Merge main");
    p.write("later.txt", "").commit("Later work");
    p.git(&["switch", "-q", "main"]);
    p.git(&["revert", "--no-edit", "HEAD"]);
    p.ok(MERGE);
    assert_eq!(p.read("shared.txt"), "by hand\n");
    assert!(p.has("S2.txt") && !p.has("regretted.txt"));
    assert_eq!(subjects(&p, "main").last().unwrap(), "Later work");
    assert_has(
        &p.git(&["log", "-1", "main^"]),
        &["Ralph-Story: S1", "Ralph-Story: S2"],
    );
    p.ok(MERGE).says(&["nothing to do"]);
}

#[test]
fn a_merge_of_the_target_brings_along_none_of_the_runs_own_base() {
    let p = Project::new();
    p.agent("work; claim").commit("Start");
    p.git(&["switch", "-qc", "feature"]);
    p.write("feature.txt", "").run(&["Do the work"]).exits(DONE);
    p.git(&["switch", "-q", "main"]);
    p.write("theirs.txt", "").commit("Their work");
    p.git(&["switch", "-q", "-"]);
    p.git(&["merge", "-q", "--no-edit", "main"]);
    let main = main_tip(&p);
    p.ok(&["finish", "--merge", "--base", "main"]);
    assert_eq!(p.git(&["diff", "--name-only", &main, "main"]), "work.txt");
}

#[test]
fn commits_that_need_no_change_are_kept_and_no_gates_is_said() {
    let p = Project::new();
    p.set("gates", serde_json::json!([]))
        .set("finish", "none")
        .agent("work; claim");
    p.run(&["Do the work"]).exits(DONE);
    p.ralph(&["finish"]).exits(USAGE).says(&["--merge", "--pr"]);
    p.set("finish", "merge")
        .ok(&["finish"])
        .says(&["nothing was checked"]);
    assert_eq!(main_tip(&p), p.head());
    assert_eq!(p.branch(), "ralph/do-the-work");
}

#[test]
fn the_base_is_the_branch_that_the_run_began_on_unless_another_is_named() {
    let p = Project::new();
    p.agent("work; claim");
    let main = p.commit("Start");
    p.git(&["switch", "-qc", "feature"]);
    p.write("feature.txt", "feature\n")
        .run(&["Do the work"])
        .exits(DONE);
    p.ok(MERGE);
    assert_eq!(
        (main_tip(&p), p.git(&["rev-parse", "feature"])),
        (main.clone(), p.head())
    );

    p.ok(&["finish", "--merge", "--base", "main"])
        .says(&["built on 1 commit that main lacks", "left out"]);
    assert_eq!(p.git(&["diff", "--name-only", &main, "main"]), "work.txt");
    p.ralph(&["finish", "--merge", "--base", "nowhere"])
        .exits(ERROR)
        .says(&["no local branch `nowhere`"]);
}

#[test]
fn work_that_the_base_has_already_is_dropped() {
    let p = Project::new();
    p.agent("echo same > same.txt; claim")
        .run(&["Do the work"])
        .exits(DONE);
    p.write("mine.txt", "mine\n").commit("Add mine, closes #3");
    p.git(&["switch", "-q", "main"]);
    p.write("same.txt", "same\n").commit("Their work");
    p.ok(MERGE);
    assert_eq!(
        subjects(&p, "main")[1..],
        ["Their work", "Add mine, closes #3"]
    );
}

#[test]
fn replayed_commits_are_signed_if_the_project_signs() {
    let p = Project::new();
    done(&p, "claim");
    assert!(p.link_tool("ssh-keygen"));
    let key = p.root().join("key");
    let made = p
        .command("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-N", "", "-f"])
        .arg(&key)
        .status();
    assert!(made.unwrap().success());
    p.git(&["config", "gpg.format", "ssh"]);
    p.git(&["config", "user.signingKey", key.to_str().unwrap()]);
    p.git(&["config", "commit.gpgSign", "true"]);
    p.ok(MERGE);
    for commit in ["main", "main^"] {
        assert_has(
            &p.git(&["cat-file", "commit", commit]),
            &["gpgsig", "Ralph-Story"],
        );
    }
}

#[test]
fn only_a_person_finishes_and_only_a_run_that_is_done() {
    let p = Project::with_one_attempt(1);
    p.agent("ralph finish --merge > \"$SCRATCH/said\" 2>&1; give_up 'no key'");
    p.run(&[]).exits(BLOCKED);
    assert_has(&p.noted("said").unwrap(), &["may not finish"]);
    p.ralph(MERGE)
        .exits(ERROR)
        .says(&["is blocked", "only a run that is done"]);
}
