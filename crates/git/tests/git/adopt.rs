use ralph_git::{Actor, Error};

use crate::project::{BRANCH, Run};

/// With an attempt that has added `new` and changed the last line of `code`.
fn mid_attempt() -> Run {
    let mut run = Run::underway();
    run.sh("echo x > new; sed -i s/9/nine/ code");
    run.work();
    run
}

#[test]
fn no_change_means_no_commit() {
    let mut run = mid_attempt();
    let (head, tree) = run.leave();
    let adopted = run.hand_to_user("echo edited > prd.json");
    assert_eq!(
        (adopted.base, adopted.tree, adopted.changed, adopted.notes),
        (head, tree, vec![], vec![])
    );
}

#[test]
fn the_users_edits_outlive_the_attempt() {
    let mut run = mid_attempt();
    let adopted = run.hand_to_user(
        "sed -i s/5/five/ code; git mv first moved; echo idea > todo; echo newer > private.txt",
    );
    assert_eq!(adopted.changed, ["code", "first", "moved"]);
    assert_eq!(
        [run.work(), run.status()],
        ["~code +new", "M code, ?? new, ?? private.txt, ?? todo"]
    );
    assert_eq!(
        run.sh("git log -1 --format=%s"),
        "chore: keep changes made by hand"
    );
    run.turn("rm todo private.txt");
    run.reset();
    assert_eq!(
        [run.read("code"), run.read("todo"), run.read("private.txt")],
        ["one 2 3 4 five 6 7 8 9", "idea", "newer"]
    );
    assert!(run.has("moved") && !run.has("new"));
}

#[test]
fn edits_that_cannot_be_told_apart_are_kept() {
    let mut run = mid_attempt();
    let adopted = run.hand_to_user("sed -i s/nine/NINE/ code; echo y >> new");
    assert!(adopted.notes[1].contains("code, new"));
    run.reset();
    assert_eq!(
        [run.read("code"), run.read("new")],
        ["one 2 3 4 5 6 7 8 NINE", "x y"]
    );
}

#[test]
fn the_users_commits_become_the_base() {
    for (script, work) in [
        (
            "echo f > fix; git add fix; git commit -qm Theirs",
            "~code +new",
        ),
        ("git add -A; git commit -qm Theirs", ""),
        (
            "git stash -q; sed -i s/5/five/ code; git commit -qam Theirs; git stash pop",
            "~code +new",
        ),
        ("git commit -q --amend -m Theirs", "~code +new"),
    ] {
        let mut run = mid_attempt();
        let notes = run.hand_to_user(script).notes.concat();
        assert_eq!(
            notes.contains("unchecked changes to code, new"),
            work.is_empty(),
            "{script}: {notes}"
        );
        assert_eq!(run.base, run.rev("HEAD"));
        assert_eq!(
            [run.sh("git log -1 --format=%s"), run.work()],
            ["Theirs", work],
            "{script}"
        );
        assert!(run.turn(":").notes.is_empty());
    }
}

#[test]
fn discarding_the_attempt_is_no_edit() {
    let mut run = mid_attempt();
    let base = run.base.clone();
    assert_eq!(
        run.hand_to_user("git checkout -q .; rm new private.txt")
            .base,
        base
    );
    run.turn(":");
    assert_eq!([run.work(), run.status()], ["", ""]);
}

#[test]
fn a_frozen_agents_commits_do_not_become_the_base() {
    let mut run = mid_attempt();
    let base = run.base.clone();
    run.agent("git add new code; git commit -qm Agents");
    assert_eq!(run.hand_to_user(":").base, base);
    run.hand_to_user("echo 2 > first");
    assert_eq!((run.rev("HEAD^"), run.work()), (base, "~code +new".into()));
    assert_eq!(
        run.sh("git log -1 --format=%s refs/ralph/agent-commits^"),
        "Agents"
    );
}

#[test]
fn what_a_frozen_agent_removed_is_still_restored() {
    let mut run = Run::new();
    run.checkout.begin_step(Actor::Agent).unwrap();
    run.sh("rm private.txt .gitignore");
    run.hand_to_user(":");
    run.turn("touch new.log");
    assert_eq!(
        [run.read("private.txt"), run.work()],
        ["mine", "-.gitignore"]
    );
}

#[test]
fn the_user_decides_what_is_ignored() {
    let mut run = Run::new();
    run.hand_to_user("printf '.env\\nkeys\\n' > .gitignore; mkdir keys; touch keys/a");
    run.turn("rm .gitignore; touch keys/b wanted.log");
    assert_eq!(run.work(), "-.gitignore +wanted.log");
}

#[test]
fn the_checkout_comes_back_from_another_branch_when_that_is_safe() {
    for script in [
        "git switch -q main; git commit -q --allow-empty -m Theirs",
        "git switch -qc theirs",
        "git switch -q main; git branch -qD ralph/work",
    ] {
        let mut run = Run::underway();
        let base = run.base.clone();
        assert_eq!(run.hand_to_user(script).base, base);
        assert_eq!(
            [run.sh("git branch --show-current"), run.status()],
            [BRANCH, "?? private.txt"]
        );
        assert!(run.turn(":").notes.is_empty(), "{script}");
    }
}

#[test]
fn edits_on_another_branch_and_unfinished_merges_are_refused() {
    let mut run = Run::underway();
    let (head, tree) = run.leave();
    run.sh("git switch -q main; echo x >> .gitignore");
    assert!(matches!(
        run.checkout.adopt(&run.base, &head, &tree),
        Err(Error::InTheWay { .. })
    ));
    run.sh("git commit -qam Theirs; git switch -q -; git merge -q --no-commit main");
    assert!(matches!(
        run.checkout.adopt(&run.base, &head, &tree),
        Err(Error::InProgress("merge"))
    ));
    run.sh("git commit -qm Merge");
    assert_eq!(
        run.checkout.adopt(&run.base, &head, &tree).unwrap().base,
        run.rev("HEAD")
    );
}
