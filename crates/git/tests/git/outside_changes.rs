//! Telling the user's changes from a turn's.

use std::time::SystemTime;

use ralph_git::{Error, RefState};

use crate::project::{BRANCH, Project, Run};

const COMMIT: &str = "git commit -q --allow-empty -m";

/// With a checkpoint, in a repository that `setup` has prepared.
fn underway(setup: &str) -> Run {
    let mut run = Project::after(setup).take();
    run.turn("echo 1 > first");
    run.checkpoint();
    run
}

/// Plays scripts that begin with who runs them, and names the verdict on the refs.
fn verdict(setup: &str, scripts: &[&str]) -> &'static str {
    let mut run = underway(setup);
    for script in scripts {
        match script.split_once(": ").unwrap() {
            ("agent", script) => run.agent(&script.replace("COMMIT", &format!("{COMMIT} Agent"))),
            (_, script) => run.sh(&script.replace("COMMIT", &format!("{COMMIT} Person"))),
        };
    }
    let refs = run.checkout.ref_state(&run.base).unwrap();
    assert_eq!(
        run.checkout.require_own_refs(&run.base).is_ok(),
        refs == RefState::Own
    );
    match refs {
        RefState::Own => "own",
        RefState::Extended(commit) => {
            assert_eq!(
                run.sh(&format!("git log -1 --format=%s {commit}")),
                "Person"
            );
            "extended"
        }
        RefState::Moved(_) => "moved",
    }
}

pub fn refs_are_told_apart(setup: &str) {
    let cases: [(&[&str], _); 14] = [
        (&["agent: COMMIT; git switch -q main"], "own"),
        (&["agent: git reset -q --hard main"], "own"),
        (
            &["agent: COMMIT; git reflog expire --expire=all --all"],
            "own",
        ),
        (
            &[
                "agent: COMMIT",
                "user: echo x > code; git stash -q; git tag ralph/work",
            ],
            "own",
        ),
        (
            &["user: git switch -q main; COMMIT; git switch -q ralph/work"],
            "own",
        ),
        (&["user: COMMIT"], "extended"),
        (&["user: COMMIT", "agent: COMMIT"], "extended"),
        (
            &["user: COMMIT", "agent: git reset -q --hard HEAD^"],
            "extended",
        ),
        (&["agent: COMMIT", "user: COMMIT"], "moved"),
        (&["user: COMMIT --amend"], "moved"),
        (&["user: git switch -q --detach"], "moved"),
        (
            &[
                "user: git switch -qc mine; git reset -q --hard",
                "agent: COMMIT",
            ],
            "moved",
        ),
        (&["agent: git switch -q main", "user: COMMIT"], "moved"),
        (&["user: git checkout -q --orphan anew"], "moved"),
    ];
    for (scripts, expected) in cases {
        assert_eq!(verdict(setup, scripts), expected, "{scripts:?}");
    }
}

#[test]
fn the_reflog_tells_who_moved_the_refs_even_where_it_is_turned_off() {
    refs_are_told_apart("git config core.logAllRefUpdates false; rm -r .git/logs");
}

#[test]
fn only_the_project_sees_the_turns_address_and_checkpoints_keep_the_users() {
    let mut project = Project::new();
    project.sh(r#"mv "$PWD" "../it's [a] \"b\" *""#);
    project.root = project.root.with_file_name(r#"it's [a] "b" *"#);
    let mut run = project.take();
    let last = "git log -1 --format='%ae %ce'";
    assert!(
        run.agent(&format!("{COMMIT} Mine; {last}"))
            .ends_with("@turn.ralph.invalid")
    );
    let elsewhere = run.agent(&format!(
        "git init -q ../other; cd ../other; {COMMIT} Mine; {last}"
    ));
    run.turn("touch new");
    run.checkpoint();
    assert_eq!(
        [elsewhere, run.sh(last)],
        ["ada@example.com ada@example.com"; 2]
    );

    run.env.set("GIT_COMMITTER_EMAIL", "ci@example.com");
    assert!(
        run.agent(&format!("{COMMIT} Mine; {last}"))
            .ends_with("@turn.ralph.invalid")
    );
}

#[test]
fn of_another_branchs_moves_only_the_turns_are_undone() {
    for setup in [
        ":",
        "git config core.logAllRefUpdates false; rm -r .git/logs",
    ] {
        let mut run = underway(setup);
        run.sh(&format!(
            "git switch -q main; {COMMIT} Hotfix; git switch -q {BRANCH}"
        ));
        run.turn(&format!("git switch -q main; {COMMIT} Agent"));
        assert_eq!(
            run.sh("git log --format=%s main"),
            "Hotfix\nStart",
            "{setup}"
        );
        run.sh(&format!(
            "git switch -q main; {COMMIT} Later; git switch -q {BRANCH}"
        ));
        assert!(run.turn(":").notes.is_empty());
        assert_eq!(run.sh("git log -1 --format=%s main"), "Later", "{setup}");
    }
}

#[test]
fn a_commit_that_comes_after_the_check_is_not_reset() {
    let mut run = Run::underway();
    run.checkout.require_own_refs(&run.base).unwrap();
    run.sh(&format!("{COMMIT} Person"));
    assert!(matches!(
        run.checkout.repair(&run.base, "turn"),
        Err(Error::ChangedByOthers)
    ));
    assert_eq!(run.sh("git log -1 --format=%s"), "Person");
}

/// A turn that has added `new` and changed `code` dies, and then the user runs `script`. Returns the files that are
/// found to be newer, with the checkout taken back.
fn hand_over_and_adopt(run: &mut Run, agent: &str, script: &str) -> Vec<String> {
    let recorded = run.checkout.snapshot().unwrap();
    run.agent(&format!("echo x > new; sed -i s/9/nine/ code; {agent}"));
    let since = run.end_job();
    run.sh(script);
    let before = run.sh("git branch --show-current; grep -r --exclude-dir=.git . | sort");
    run.reopen();
    let found = run
        .checkout
        .outside_changes(&run.base, &recorded, since)
        .unwrap();
    let left = run
        .checkout
        .hand_over(&run.base, &found, "run/found")
        .unwrap();
    assert_eq!(
        run.sh("git branch --show-current; grep -r --exclude-dir=.git . | sort"),
        before
    );
    run.base = run
        .checkout
        .adopt(&run.base, &left.head, &left.tree)
        .unwrap()
        .base;
    run.checkout.require_own_refs(&run.base).unwrap();
    run.turn(":");
    found.files
}

#[test]
fn newer_files_are_the_users_and_the_rest_stay_the_attempts() {
    for agent in [":", "git add new; git commit -qm Agent"] {
        let mut run = underway(":");
        let checkpoint = run.base.clone();
        assert_eq!(
            hand_over_and_adopt(&mut run, agent, "echo 2 > first; echo mine > idea"),
            ["first", "idea"]
        );
        assert_eq!(
            [run.work(), run.sh("git show HEAD:first")],
            ["~code +new", "2"]
        );
        assert_eq!(
            (run.rev("HEAD^"), run.read("idea")),
            (checkpoint, "mine".into())
        );
    }
}

#[test]
fn a_visit_to_main_keeps_the_hotfix_and_the_attempt_apart() {
    for agent in [":", "git add new; git commit -qm Agent"] {
        let mut run = underway(":");
        let checkpoint = run.base.clone();
        let hotfix = "git switch -q main; echo f > fix; git add fix; git commit -qm Hotfix";
        assert_eq!(hand_over_and_adopt(&mut run, agent, hotfix), [""; 0]);
        assert_eq!(
            [run.work(), run.sh("git log -1 --format=%s main")],
            ["~code +new", "Hotfix"]
        );
        assert_eq!(run.base, checkpoint);
    }
}

#[test]
fn a_commit_that_a_turn_dropped_is_saved_and_reported_once() {
    let mut run = underway(":");
    run.agent(&format!("{COMMIT} Agent"));
    let theirs = run.sh(&format!("{COMMIT} Person; git rev-parse HEAD"));
    hand_over_and_adopt(&mut run, "git reset -q HEAD~2", ":");
    assert_ne!(run.sh(&format!("git for-each-ref --contains {theirs}")), "");
}

#[test]
fn the_files_follow_a_branch_that_was_moved_from_outside() {
    let mut run = underway(":");
    run.sh(&format!(
        "git worktree add -q --detach ../mine; cd ../mine; echo 2 > first; git commit -qam Person
        git update-ref refs/heads/{BRANCH} HEAD"
    ));
    run.agent("touch new");
    let theirs = run.rev("HEAD");
    run.checkout.catch_up_with(&run.base, &theirs).unwrap();
    run.base = theirs;
    assert_eq!([run.read("first"), run.work()], ["2", "+new"]);
}

/// With the time since which the checkout is idle, and a lane's commit that changes `code` and adds `landed`.
fn before_a_fast_forward() -> (Run, SystemTime, ralph_model::Oid) {
    let run = underway(":");
    let commit = run.sh(
        "git worktree add -q --detach ../lane; cd ../lane; sed -i s/9/nine/ code; touch landed
        git add -A; git commit -qm Story; git rev-parse HEAD",
    );
    let since = run.end_job();
    (run, since, commit.into())
}

#[test]
fn a_fast_forward_keeps_the_users_edits_and_so_does_taking_it_back() {
    let (mut run, since, commit) = before_a_fast_forward();
    run.sh("sed -i s/1/one/ code; echo mine > idea");
    assert_eq!(
        run.checkout
            .fast_forward(&run.base, &commit, since, "landing")
            .unwrap(),
        [""; 0]
    );
    assert_eq!(
        (run.rev("HEAD"), run.read("code")),
        (commit.clone(), "one 2 3 4 5 6 7 8 nine".into())
    );
    assert_eq!(run.status(), "M code, ?? idea, ?? private.txt");

    run.checkout
        .undo_commit(&run.base, &commit, &run.base)
        .unwrap();
    assert_eq!(
        [run.status(), run.read("code")],
        ["M code, ?? idea, ?? private.txt", "one 2 3 4 5 6 7 8 9"]
    );
}

#[test]
fn what_the_user_has_staged_stays_staged_through_a_fast_forward_and_back() {
    let (mut run, since, commit) = before_a_fast_forward();
    run.sh("sed -i s/1/one/ code; echo mine > idea; git add code idea private.txt; sed -i s/5/five/ code");
    let staged =
        |run: &Run| run.sh("git diff --cached --name-only | xargs; git show :code | xargs");
    run.checkout
        .fast_forward(&run.base, &commit, since, "landing")
        .unwrap();
    assert_eq!(
        staged(&run),
        "code idea private.txt\none 2 3 4 5 6 7 8 nine"
    );
    assert_eq!(run.read("code"), "one 2 3 4 five 6 7 8 nine");

    run.checkout
        .undo_commit(&run.base, &commit, &run.base)
        .unwrap();
    assert_eq!(staged(&run), "code idea private.txt\none 2 3 4 5 6 7 8 9");
}

#[test]
fn a_fast_forward_stops_at_an_edit_that_is_in_its_way() {
    let (mut run, since, commit) = before_a_fast_forward();
    run.sh("sed -i s/9/NINE/ code");
    let landed = run
        .checkout
        .fast_forward(&run.base, &commit, since, "landing");
    assert!(matches!(landed, Err(Error::ChangedByOthers)));
    assert_eq!(
        (run.rev("HEAD"), run.read("code")),
        (run.base.clone(), "1 2 3 4 5 6 7 8 NINE".into())
    );
}

#[test]
fn a_detached_head_is_saved_only_if_nothing_else_has_its_commits() {
    let project = Project::after("git switch -q --detach");
    assert_eq!(project.repo().save_detached_head().unwrap(), None);
    project.sh(&format!("{COMMIT} Mine"));
    assert!(
        project
            .repo()
            .save_detached_head()
            .unwrap()
            .unwrap()
            .contains("refs/ralph/detached")
    );
    assert_eq!(project.rev("refs/ralph/detached^"), project.rev("HEAD"));
}

#[test]
fn the_reflog_is_read_once_for_a_checkpoint() {
    let mut project = Project::new();
    project.wrap_git(r#"case "$*" in *--walk-reflogs*) echo read >> ~/calls;; esac"#);
    let mut run = project.take();
    run.checkout.require_own_refs(&run.base).unwrap();
    run.sh(": > ~/calls; touch new");
    let commit = run.checkout.commit_all("Story", &[]).unwrap();
    for base in [&run.base, &commit] {
        run.checkout.require_own_refs(base).unwrap();
    }
    assert_eq!(run.read("../calls"), "read");
}

#[test]
fn the_users_commit_passes_only_while_it_is_the_base() {
    let mut run = underway(":");
    run.sh(&format!("{COMMIT} Person"));
    let commit = run.rev("HEAD");
    run.checkout.require_own_refs(&commit).unwrap();
    let refusal = run.checkout.require_own_refs(&run.base);
    assert!(matches!(refusal, Err(Error::ChangedByOthers)));
}
