use crate::project::{Project, Run};

#[test]
fn a_rescue_holds_everything_that_a_reset_takes_out() {
    let mut run = Run::underway();
    run.turn("mkdir -p a/b; echo x > a/b/new; rm first; chmod +x code; echo edit | tee prd.json progress.txt private.txt");
    let saved = run.checkout.rescue("run/blocked", "Save").unwrap();
    assert_eq!(
        run.checkout.reset(&run.base).unwrap(),
        run.rev("HEAD^{tree}")
    );
    assert_eq!(
        [run.status(), run.read("private.txt")],
        ["?? private.txt, ?? progress.txt", "mine"]
    );
    assert!(!run.has("a"));
    let held = run.sh(&format!("git show --name-only --format= {saved} | xargs"));
    assert_eq!(held, "a/b/new code first prd.json progress.txt");
}

#[test]
fn a_rescue_never_replaces_another() {
    let mut run = Run::new();
    let mut rescue = |script: &str, name: &str| {
        run.sh(script);
        run.checkout.rescue(name, "Save").unwrap()
    };
    assert_eq!(rescue("echo 1 > new", "a/b"), "refs/ralph/a/b");
    assert_eq!(rescue(":", "refs/ralph/a/b"), "refs/ralph/a/b");
    assert_eq!(rescue("echo 2 > new", "a/b"), "refs/ralph/a/b-2");
    assert_eq!(rescue(":", "a"), "refs/ralph/a-2");
    assert_eq!(rescue(":", "a/b/c"), "refs/ralph/a-b-c");
    assert_eq!(rescue(":", "no good.."), "refs/ralph/no-good");
    assert_eq!(run.sh("git show refs/ralph/a/b:new"), "1");
    run.repo().delete_ref("refs/ralph/a/b").unwrap();
    assert_eq!(run.repo().rescue_refs().unwrap().len(), 4);
}

#[test]
fn a_rollback_moves_an_ignored_file_out_of_the_way() {
    let mut run = Project::after(
        "git add -f .env; git commit -qm Oops; git rm -q .env; git commit -qm Undo; echo new > .env",
    )
    .take();
    run.base = run.rev("HEAD^");
    run.reset();
    assert_eq!(
        [run.read(".env"), run.read(".env.ralph-kept"), run.work()],
        ["secret", "new", ""]
    );
}

#[test]
fn what_only_the_dropped_work_ignored_is_neither_removed_nor_committed() {
    let mut run = Run::new();
    run.turn(
        "printf 'deps\\nprivate.txt\\n' >> .gitignore; mkdir deps; touch deps/a; echo edit > private.txt",
    );
    run.checkout.rescue("x", "Save").unwrap();
    run.reset();
    assert!(run.has("deps/a"));
    assert_eq!(run.work(), String::new());
    assert_eq!(
        [
            run.read("private.txt"),
            run.sh("cat .git/ralph/withheld/*/private.txt")
        ],
        ["mine", "edit"]
    );
}
