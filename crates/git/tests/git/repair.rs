use std::io::Write;
use std::process::Stdio;
use std::thread;

use ralph_git::Repaired;

use crate::project::{Project, Run};

#[test]
fn an_ordinary_turn_needs_no_repair() {
    let mut run = Run::underway();
    assert_eq!(
        run.turn("echo x > new; git add new; git status; git pack-refs --all"),
        Repaired::default()
    );
    assert_eq!(run.repo().rescue_refs().unwrap(), []);
}

#[test]
fn an_agents_commits_are_saved_and_become_uncommitted_work() {
    let mut run = Run::underway();
    let repaired = run.turn("echo x > new; git add -Af; git commit -qm Mine; echo y > newer");
    assert_eq!(repaired.notes.len(), 1);
    assert_eq!(repaired.rewritten, None);
    assert_eq!(
        run.sh("git log -1 --format=%s refs/ralph/run/turn^"),
        "Mine"
    );
    assert_eq!(
        [run.work(), run.status()],
        ["+new +newer", "?? new, ?? newer, ?? private.txt"]
    );
}

/// Whatever the scripts `before` and `after` the work do, the checkpoint and the work are both there.
fn recovers(before: &str, after: &str, is_rewrite: bool) {
    let mut run = Project::after(
        "git switch -qc side; echo s > side; git add side; git commit -qm Side; git switch -q main",
    )
    .take();
    run.turn("echo 1 > first; sed -i s/1/one/ code; echo done > prd.json");
    run.checkpoint();
    let others = run.sh("git rev-parse main side");
    let repaired = run.turn(&format!(
        "{before}\necho 2 > second; sed -i s/9/nine/ code\n{after}"
    ));
    let case = format!("{before} .. {after}: {repaired:?}");
    assert_eq!(run.work(), "~code +second", "{case}");
    assert_eq!(run.read("code"), "one 2 3 4 5 6 7 8 nine", "{case}");
    assert_eq!(
        run.sh("git status --porcelain -- . :!prd.json"),
        " M code\n?? private.txt\n?? second",
        "{case}"
    );
    assert_eq!(
        [run.read("private.txt"), run.read(".env")],
        ["mine", "secret"],
        "{case}"
    );
    assert_eq!(run.sh("git rev-parse main side"), others, "{case}");
    assert_eq!(repaired.rewritten.is_some(), is_rewrite, "{case}");
    assert!(!repaired.notes.is_empty(), "{case}");
    assert_eq!(run.turn(":"), Repaired::default(), "{case}");
}

const COMMIT: &str = "git add -A; git commit -qm Mine";

#[test]
fn work_done_off_the_branch_is_brought_back() {
    for leave in [
        "git switch -qc mine",
        "git switch -q main",
        "git switch -q side",
        "git switch -q --detach HEAD^",
    ] {
        recovers(leave, "", false);
        recovers(leave, COMMIT, false);
    }
}

#[test]
fn work_committed_before_leaving_the_branch_is_brought_back() {
    recovers("", &format!("{COMMIT}; git switch -q main"), false);
    recovers(
        "",
        &format!("{COMMIT}; git switch -q main; git merge -q ralph/work; git switch -q -"),
        false,
    );
}

#[test]
fn a_lost_branch_is_made_again() {
    recovers("git branch -m renamed", "", false);
    recovers("git switch -q main; git branch -qD ralph/work", "", true);
    recovers("git checkout -q --orphan anew", COMMIT, false);
}

#[test]
fn rewritten_history_comes_back() {
    recovers("git reset -q --hard main", "", true);
    recovers("git reset -q --hard main", COMMIT, true);
    recovers("git reset -q main", "", true);
    recovers("", "git add -A; git commit -q --amend -m Amended", true);
}

#[test]
fn an_amend_keeps_edits_to_the_last_checkpoints_lines() {
    let mut run = Run::underway();
    run.turn("sed -i s/one/uno/ code; git commit -qa --amend -m Amended");
    assert_eq!(run.read("code"), "uno 2 3 4 5 6 7 8 9");
}

#[test]
fn on_a_conflict_the_checkpoint_wins_and_the_work_is_saved() {
    let mut run = Run::underway();
    let repaired = run
        .turn("git reset -q --hard main; sed -i s/1/uno/ code; mkdir first; touch first/a second");
    assert_eq!(repaired.rewritten, Some(run.rev("main")));
    assert!(
        repaired.notes[1].contains("code, first/a")
            && repaired.notes[1].contains("refs/ralph/run/turn")
    );
    assert_eq!(
        [
            run.work(),
            run.sh("git show refs/ralph/run/turn:code | head -1")
        ],
        ["+second", "uno"]
    );
}

#[test]
fn unfinished_operations_are_abandoned() {
    let clash = "git switch -qc clash main; sed -i s/1/uno/ code; git commit -qam Clash; git switch -q -; echo x > new";
    let operations = [
        "merge clash",
        "rebase clash",
        "rebase --apply clash",
        "cherry-pick clash",
        "revert -n HEAD",
        "bisect start",
    ];
    for operation in operations {
        let mut run = Run::underway();
        let repaired = run.turn(&format!("{clash}; git {operation} || :"));
        assert!(
            repaired.notes[0].contains("unfinished"),
            "{operation}: {repaired:?}"
        );
        assert!(run.work().contains("+new"), "{operation}");
        run.checkpoint();
        assert_eq!(
            [run.status(), run.sh("git rev-list --count HEAD")],
            ["?? private.txt", "3"],
            "{operation}"
        );
    }
}

#[test]
fn a_branch_that_the_user_moves_from_elsewhere_stays_moved() {
    let mut run = Run::underway();
    run.sh("git worktree add -q ../mine main; git -C ../mine commit -q --allow-empty -m Theirs; git worktree remove ../mine");
    let repaired = run.turn(":");
    assert_eq!(
        (repaired, run.sh("git log -1 --format=%s main")),
        (Repaired::default(), "Theirs".into())
    );
}

#[test]
fn the_users_files_come_back_from_clean_and_stash() {
    let mut run = Project::after(
        "mkdir notes; echo x > notes/run.sh; chmod 700 notes/run.sh; ln -s nowhere link",
    )
    .take();
    for sweep in ["git clean -qfd", "git stash -qu"] {
        assert!(run.turn(sweep).notes[0].contains("link, notes/run.sh, private.txt"));
        assert_eq!(
            run.sh("stat -c %a notes/run.sh; readlink link; cat private.txt"),
            "700\nnowhere\nmine"
        );
        assert_eq!(run.work(), "");
    }
}

#[test]
fn stale_locks_and_damaged_files_are_repaired() {
    let mut run = Run::underway();
    let repaired = run.turn(
        "cd .git; touch index.lock HEAD.lock config.lock packed-refs.lock refs/heads/ralph/work.lock
        echo junk | tee index HEAD; touch ../new",
    );
    assert_eq!(repaired.notes.len(), 2);
    assert_eq!(run.sh("find .git -name '*.lock'"), "");
    assert_eq!(run.status(), "?? new, ?? private.txt");
}

#[test]
fn a_lock_that_a_killed_git_left_stops_no_branch_from_moving_or_going() {
    let mut run = Run::underway();
    run.turn("touch new; git branch lane");
    let tree = run.checkout.snapshot().unwrap();
    let onto = run
        .sh("git commit-tree -p HEAD -m Other HEAD^{tree}")
        .into();
    run.sh("cd .git; touch HEAD.lock refs/heads/ralph/work.lock refs/heads/lane.lock");
    run.checkout.replay(&run.base, &tree, &onto).unwrap();
    run.checkout.repo().delete_branch("lane").unwrap();
    assert_eq!(run.rev("HEAD"), onto);
    assert_eq!(run.sh("git branch --list lane"), String::new());
}

#[test]
fn a_live_gits_lock_is_waited_for_and_a_readers_presence_is_no_owner() {
    let mut run = Run::new();
    let start = |run: &Run, args: &[&str]| {
        run.command("git")
            .args(args)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let mut reader = start(&run, &["cat-file", "--batch"]);
    let mut writer = start(&run, &["update-index", "--add", "--stdin"]);
    run.sh("until [ -e .git/index.lock ]; do sleep 0.01; done");
    let mut input = writer.stdin.take().unwrap();
    let repaired = thread::scope(|scope| {
        let repair = scope.spawn(|| run.turn(":"));
        input.write_all(b"private.txt\n").unwrap();
        drop(input);
        repair.join().unwrap()
    });
    assert!(writer.wait().unwrap().success() && repaired.notes.is_empty());
    assert_eq!(run.turn("touch .git/index.lock").notes.len(), 1);
    assert!(reader.wait().unwrap().success());
}
