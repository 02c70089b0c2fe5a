//! The user's untracked files and repositories.

use ralph_git::{Actor, Checkout};

use crate::project::{Project, Run};

const DIARY: &str = "Dear diary, today was long. Tomorrow may be longer.";

fn with_a_diary() -> Run {
    Project::after(
        "mkdir notes; printf 'Dear diary, today was long.\\nTomorrow may be longer.\\n' > notes/diary",
    )
    .take()
}

fn withheld(run: &Run, file: &str) -> String {
    run.sh(&format!("cat .git/ralph/withheld/*/{file}"))
}

#[test]
fn whatever_a_turn_does_to_a_file_is_undone() {
    for (script, is_edit) in [
        ("echo more >> notes/diary", true),
        (
            "echo more >> notes/diary; git add -A; git commit -qm Mine",
            true,
        ),
        (
            "git switch -qc other; echo more > notes/diary; git add -A; git commit -qm Mine",
            true,
        ),
        ("mv notes/diary journal", true),
        (
            "mv notes docs; sed -i s/Tomorrow/Monday/ docs/diary; git add -A; git commit -qm Mine",
            true,
        ),
        ("mv notes/diary code", true),
        (
            "rm notes/diary; mkdir notes/diary; touch notes/diary/a",
            true,
        ),
        ("rm -r notes; echo file > notes", true),
        ("rm -r notes", false),
        ("git add notes; git commit -qm Mine", false),
    ] {
        let mut run = with_a_diary();
        run.turn(&format!("{script}; touch new"));
        assert_eq!(
            [run.work(), run.read("notes/diary")],
            ["+new", DIARY],
            "{script}"
        );
        assert_eq!(
            run.checkout.undone_edits() == ["notes/diary"],
            is_edit,
            "{script}"
        );
        run.checkpoint();
        run.sh("git switch -q main");
        assert_eq!(run.status(), "?? notes/diary, ?? private.txt", "{script}");
    }
}

#[test]
fn an_edit_is_saved_and_reported_to_an_agent_once() {
    let mut run = with_a_diary();
    run.turn("echo edit > private.txt");
    assert_eq!(withheld(&run, "private.txt"), "edit");
    assert_eq!(run.checkout.undone_edits(), ["private.txt"]);
    run.turn("echo again > private.txt");
    assert!(run.checkout.undone_edits().is_empty() && run.read("private.txt") == "mine");
    assert_eq!(run.checkout.user_files(), ["private.txt", "notes/diary"]);
}

#[test]
fn a_copy_is_withheld_unless_it_is_allowed_trivial_or_tracked_already() {
    let mut run = Project::after("seq 100 > theirs; cp code code.orig").take();
    run.checkout.begin_step(Actor::Agent).unwrap();
    run.sh("cp theirs copy; cp private.txt short; cp code.orig public");
    assert_eq!(run.work(), "+public +short");
    run.checkout.end_step(Actor::Agent).unwrap();
    assert_eq!(run.work(), "+public +short");
    assert_eq!(
        run.checkout.withheld(),
        ["copy (the content of the owner's untracked theirs)"]
    );
    let env = run.env.clone();
    run.checkout.screen_with(&env, &["copy".into()]).unwrap();
    assert_eq!(run.work(), "+copy +public +short");
}

#[test]
fn the_users_changes_between_steps_and_during_a_pause_stand() {
    let mut run = with_a_diary();
    run.sh("echo second > private.txt; rm notes/diary");
    run.turn("rm private.txt");
    assert!(run.read("private.txt") == "second" && !run.has("notes/diary"));

    run.checkout.begin_step(Actor::Agent).unwrap();
    run.sh("echo agent >> private.txt");
    run.checkout.suspend_step().unwrap();
    run.hand_to_user("echo third >> private.txt");
    run.sh("echo agent >> private.txt");
    run.checkout.end_step(Actor::Agent).unwrap();
    run.reset();
    assert_eq!(run.read("private.txt"), "second third");
}

#[test]
fn after_a_crash_the_time_decides_who_made_a_change_and_both_versions_are_kept() {
    let mut run = with_a_diary();
    run.checkout.begin_step(Actor::Agent).unwrap();
    run.sh("echo agent > notes/diary; git init -q agents");
    run.checkout.heartbeat().start().unwrap();
    run.sh(
        "until [ private.txt -nt ~/state/heartbeat ]; do echo person > private.txt; done; git init -q theirs",
    );
    assert!(Checkout::may_hold_sole_copy(&run.state_dir()).unwrap());
    run.reopen();
    run.checkout.end_step(Actor::Agent).unwrap();
    assert_eq!(
        [run.read("notes/diary"), withheld(&run, "notes/diary")],
        [DIARY, "agent"]
    );
    assert_eq!(
        [run.read("private.txt"), withheld(&run, "private.txt")],
        ["person", "mine"]
    );
    assert_eq!(run.checkout.absorb_repositories().unwrap().len(), 1);
    assert!(run.has("theirs/.git") && !run.has("agents/.git"));
    assert!(!Checkout::may_hold_sole_copy(&run.state_dir()).unwrap());
}

#[test]
fn after_a_crash_a_turns_removal_is_undone_and_the_users_stash_stands() {
    let mut run = with_a_diary();
    run.checkout.begin_step(Actor::Agent).unwrap();
    run.sh("rm -r notes");
    run.checkout.record_removals().unwrap();
    run.checkout.heartbeat().stop().unwrap();
    run.sh(
        "until [ private.txt -nt ~/state/heartbeat ]; do touch private.txt; done; git stash -qu",
    );
    run.reopen();
    run.checkout.end_step(Actor::Agent).unwrap();
    assert_eq!(
        [run.read("notes/diary"), withheld(&run, "private.txt")],
        [DIARY, "mine"]
    );
    assert!(!run.has("private.txt"));
    run.sh("git stash pop -q");
    assert_eq!(run.read("private.txt"), "mine");
}

#[test]
fn a_folder_that_the_user_renames_after_a_crash_stays_theirs() {
    let mut run = with_a_diary();
    run.checkout.begin_step(Actor::Agent).unwrap();
    run.checkout.heartbeat().stop().unwrap();
    run.sh(
        "until [ private.txt -nt ~/state/heartbeat ]; do touch private.txt; done; mv notes docs",
    );
    run.reopen();
    run.checkout.end_step(Actor::Agent).unwrap();
    assert_eq!([run.work(), run.read("docs/diary")], ["", DIARY]);
    assert!(!run.has("notes"));
}

#[test]
fn a_copy_that_the_user_makes_after_a_crash_is_theirs() {
    let mut run = with_a_diary();
    run.sh("cp notes/diary backup");
    let found = run
        .checkout
        .outside_changes(&run.base, &run.base, std::time::UNIX_EPOCH)
        .unwrap();
    assert_eq!(found.files, ["backup"]);
    let left = run.checkout.hand_over(&run.base, &found, "found").unwrap();
    run.checkout
        .adopt(&run.base, &left.head, &left.tree)
        .unwrap();
    assert!(run.checkout.withheld().is_empty());
    run.reset();
    assert_eq!(run.read("backup"), DIARY);
}

#[test]
fn an_untracked_lock_file_is_put_back_and_no_agent_is_blamed() {
    let mut run = Project::after("echo old > Cargo.lock").take();
    run.turn("echo new > Cargo.lock");
    assert_eq!([run.work(), run.read("Cargo.lock")], ["", "old"]);
    assert!(run.checkout.undone_edits().is_empty());
    assert_eq!(run.checkout.user_files(), ["private.txt"]);
}

#[test]
fn only_the_newest_large_version_by_a_gate_is_saved() {
    let mut run = Run::new();
    for megabytes in [2, 3] {
        run.checkout.begin_step(Actor::Command).unwrap();
        run.sh(&format!("truncate -s {megabytes}M private.txt"));
        run.checkout.end_step(Actor::Command).unwrap();
    }
    assert_eq!(
        run.sh("du -m --apparent-size .git/ralph/withheld/*/* | cut -f1"),
        "3"
    );
    assert!(run.read("private.txt") == "mine" && run.checkout.undone_edits().is_empty());
}

#[test]
fn what_a_hook_adds_of_the_users_is_in_no_checkpoint() {
    let mut run = Project::after("git clone -q . theirs").take();
    run.hook("pre-commit", "git add -A");
    run.turn("touch new");
    run.checkpoint();
    assert_eq!(
        run.sh("git show --name-only --format=%s"),
        "Checkpoint\n\nnew"
    );
    assert_eq!(run.status(), "?? private.txt, ?? theirs/");
}

#[test]
fn a_file_that_a_commit_displaces_comes_back_with_the_rollback() {
    let mut run = Project::after(
        "git switch -qc side; echo other > private.txt; git add -A; git commit -qm Side
        git switch -q main; echo mine > private.txt",
    )
    .take();
    let start = run.base.clone();
    run.base = run.rev("side");
    run.reset();
    run.turn("echo edit > private.txt");
    assert_eq!(
        [run.work(), run.read("private.txt.ralph-kept")],
        ["~private.txt", "mine"]
    );
    run.base = start;
    run.reset();
    assert_eq!(run.read("private.txt"), "mine");
}

#[test]
fn a_repository_is_neither_moved_flattened_nor_committed() {
    for script in [
        "mkdir vendor; mv theirs vendor/lib",
        "git add -A; git commit -qm Mine",
        "git submodule -q add ./theirs theirs; git rm -qf --cached .gitmodules; rm .gitmodules",
        "mv theirs/.git ~/gone",
    ] {
        let mut run = Run::new();
        run.hand_to_user("git clone -q . theirs");
        run.turn(script);
        assert_eq!(run.work(), "", "{script}");
        assert!(
            run.checkout.absorb_repositories().unwrap().is_empty(),
            "{script}"
        );
        run.reset();
        assert!(run.has("theirs/code") && !run.has("vendor"), "{script}");
        assert_eq!(run.has("theirs/.git"), !script.contains("gone"), "{script}");
    }
}

#[test]
fn a_pause_in_the_middle_of_an_agents_merge_is_like_any_other() {
    let mut run = Project::after(
        "git switch -qc side; git commit -q --allow-empty -m Side; git switch -q main",
    )
    .take();
    run.checkout.begin_step(Actor::Agent).unwrap();
    run.sh("git merge -q --no-ff --no-commit side");
    run.checkout.suspend_step().unwrap();
    run.hand_to_user("git init -q theirs");
    run.sh("echo agent > private.txt");
    run.checkout.end_step(Actor::Agent).unwrap();
    assert!(run.checkout.absorb_repositories().unwrap().is_empty());
    assert_eq!(run.read("private.txt"), "mine");
}

#[test]
fn a_repository_in_the_place_of_an_attempts_is_the_users() {
    let mut run = Run::new();
    run.turn("git init -q app");
    run.work();
    run.checkout.edits_in_submodules().unwrap();
    run.hand_to_user("mv app ~/app; git clone -q . app");
    assert!(run.checkout.absorb_repositories().unwrap().is_empty() && run.has("app/.git"));
}

#[test]
fn what_the_user_left_in_a_worktree_is_saved_before_it_goes() {
    let mut run = Project::new().take_worktree(&[]);
    run.hand_to_user("echo idea > todo; git init -q side");
    run.checkout.save_user_files().unwrap();
    assert_eq!(
        run.sh("cd ../my*/.git/ralph/withheld/*; cat todo; ls -A side"),
        "idea\n.git"
    );
}
