//! Repositories within the repository.

use crate::project::{Project, Run};

fn with_submodule(then: &str) -> Run {
    let add = "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library lib";
    Project::after(&format!("{add}; git commit -qm Library; {then}")).take()
}

fn absorb(run: &mut Run) -> Vec<String> {
    run.work();
    run.checkout.absorb_repositories().unwrap()
}

#[test]
fn an_attempts_repository_becomes_plain_work_and_keeps_its_history() {
    let mut run = Project::after("git init -q theirs; touch theirs/a").take();
    run.turn(
        "git init -q app; cd app; touch a; git add a; git commit -qm Made; git init -q inner; touch inner/b",
    );
    run.work();
    run.checkout.edits_in_submodules().unwrap();
    run.hand_to_user("git init -q later; touch later/a");
    assert_eq!(absorb(&mut run).len(), 2);
    assert_eq!(run.work(), "+app/a +app/inner/b");
    assert_eq!(
        run.sh("git --git-dir=.git/ralph/repositories/app.git log --format=%s"),
        "Made"
    );
    run.reset();
    assert!(!run.has("app") && run.has("theirs/.git") && run.has("later/.git"));
}

#[test]
fn the_repositories_of_gates_and_tools_and_worktrees_stay_whole() {
    let mut run = Run::new();
    run.sh("git init -q fetched; touch fetched/a");
    run.work();
    run.checkout.exempt_nested_repos().unwrap();
    run.turn("git init -q venv/src/a; touch venv/pyvenv.cfg; git worktree add -q --detach side");
    assert_eq!(
        absorb(&mut run),
        ["side is a git worktree of its own. Nothing in it is committed."]
    );
    assert!(absorb(&mut run).is_empty() && run.has("fetched/.git") && run.has("venv/src/a/.git"));
}

#[test]
fn only_the_attempts_edits_in_a_submodule_are_named_and_stashed() {
    let mut run = with_submodule("echo mine >> lib/prd.json; touch lib/notes");
    assert!(run.checkout.edits_in_submodules().unwrap().is_empty());
    run.turn("cd lib; echo fixed > code; touch new; mkdir __pycache__; touch __pycache__/a");
    assert_eq!(
        run.checkout.edits_in_submodules().unwrap(),
        ["lib/code", "lib/new"]
    );
    run.hand_to_user("touch lib/more");
    assert!(
        run.checkout.stash_in_submodules("Blocked").unwrap()[0]
            .contains("lib/code, lib/new are in the stash")
    );
    assert_eq!(
        run.sh("cd lib; git show stash:code; git status -s"),
        "fixed\n M prd.json\n?? __pycache__/\n?? more\n?? notes"
    );
}

#[test]
fn a_submodule_that_an_attempt_makes_unreadable_is_not_taken_for_clean() {
    let mut run = with_submodule(":");
    run.sh("echo x >> lib/code; echo junk > .git/modules/lib/index");
    assert_eq!(run.checkout.edits_in_submodules().unwrap(), ["lib"]);
}
