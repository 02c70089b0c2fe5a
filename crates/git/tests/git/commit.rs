use ralph_git::Error;

use crate::project::{Project, Run, guarded};

#[test]
fn a_checkpoint_holds_the_work_and_the_guarded_files() {
    let mut run = Run::new();
    run.turn("echo x > new; echo done > prd.json; echo notes > progress.txt");
    run.commit("# $(title)\0\n\nRalph-Story: US-1").unwrap();
    run.reopen();
    let finished = run.checkout.finish_commit().unwrap();
    assert_eq!(finished, (run.rev("HEAD"), run.rev("HEAD^{tree}")));
    assert_eq!(run.checkout.finish_commit().unwrap(), finished);
    assert_eq!(
        run.sh("git show --name-only --format='%an %s'"),
        "Ada # $(title)\n\nnew\nprd.json\nprogress.txt"
    );
    assert_eq!(run.status(), "?? private.txt");
}

#[test]
fn an_ignored_guarded_file_is_not_committed() {
    let mut run = Project::after("echo progress.txt >> .git/info/exclude").take();
    for turn in ["echo a > progress.txt", "rm .git/info/exclude"] {
        run.turn(turn);
        run.reopen();
        run.checkpoint();
        assert_eq!(run.sh("git ls-files progress.txt"), "");
    }
}

#[test]
fn a_refused_commit_leaves_no_trace() {
    let mut run = Run::new();
    assert!(!run.checkout.has_hooks());
    run.hook(
        "pre-commit",
        "! git diff --cached --name-only | grep -q bad",
    );
    assert!(run.checkout.has_hooks());
    run.turn("touch bad; echo done > prd.json");
    assert_eq!(run.commit("Try"), None);
    run.checkout.uncommit(&run.base).unwrap();
    assert_eq!(
        [run.work(), run.status()],
        ["+bad", "M prd.json, ?? bad, ?? private.txt"]
    );
}

#[test]
fn a_tree_that_a_hook_changes_is_reported_and_can_be_taken_back() {
    let mut run = Run::new();
    run.hook("pre-commit", "echo tidy > new; git add new");
    run.turn(
        "mv .git/hooks ~/hooks; git config core.hooksPath '~/hooks'; echo messy > new; echo done > prd.json",
    );
    let staged = run.commit("Try").unwrap();
    let (_, tree) = run.checkout.finish_commit().unwrap();
    assert!(tree != staged && tree == run.rev("HEAD^{tree}"));
    run.checkout.uncommit(&run.base).unwrap();
    assert_eq!(
        (run.rev("HEAD"), run.read("new"), run.work()),
        (run.base.clone(), "tidy".into(), "+new".into())
    );
    run.checkpoint();
}

#[test]
fn nothing_else_runs_a_hook_or_signs() {
    let mut run = Project::after(
        "echo x >> code; touch added; git add added; git config commit.gpgSign true",
    )
    .take();
    for hook in [
        "pre-commit",
        "post-commit",
        "post-checkout",
        "post-index-change",
        "reference-transaction",
    ] {
        run.hook(hook, "touch ~/ran");
    }
    run.base = run.checkout.commit_all("Keep", &guarded()).unwrap();
    assert_eq!(
        run.checkout.commit_all("Again", &guarded()).unwrap(),
        run.base
    );
    run.turn("echo y >> code");
    run.checkout.rescue("x", "Save").unwrap();
    run.reset();
    assert!(!run.has("../ran"));
    assert_eq!(
        run.sh("git show --name-only --format=%s"),
        "Keep\n\nadded\ncode"
    );
}

#[test]
fn nothing_is_committed_on_another_branch() {
    let mut run = Run::new();
    run.sh("git switch -q main; touch new");
    assert!(matches!(
        run.checkout.commit_all("All", &[]),
        Err(Error::OffBranch(_))
    ));
    assert!(matches!(
        run.checkout
            .commit_command("One", ralph_git::CommitMode::WithHooks),
        Err(Error::OffBranch(_))
    ));
}

#[test]
fn a_story_takes_few_processes() {
    let mut project = Project::new();
    project.wrap_git(r#"while [ "$1" = -c ]; do shift 2; done; echo "$1" >> ~/calls"#);
    let mut run = project.take();
    for story in 0..3 {
        run.sh(&format!(": > ~/calls; echo x > story-{story}"));
        run.checkout.repair(&run.base, "turn").unwrap();
        run.work();
        run.sh(&format!("echo {story} | tee prd.json progress.txt"));
        run.checkpoint();
    }
    let calls =
        "ls-files update-index write-tree diff-tree ls-files update-index write-tree commit";
    assert_eq!(run.read("../calls"), calls);
}

#[test]
fn what_tools_install_cache_and_report_is_not_work() {
    const MAKE: &str =
        "make() { for file; do mkdir -p $(dirname $file); echo $$ > $file; done; }; make";
    let mut run = Project::after(&format!(
        "{MAKE} kept/__pycache__/a.pyc; git add kept; git commit -qm Cache
        make node_modules/.bin/jest coverage/lcov.info"
    ))
    .take();
    run.turn(&format!(
        "{MAKE} node_modules/.cache/a coverage/lcov.info .coverage lib/__pycache__/a.pyc env/pyvenv.cfg \
        env/bin/python target/CACHEDIR.TAG target/debug/a"
    ));
    assert_eq!(run.work(), "");

    run.turn(&format!(
        "{MAKE} fixtures/node_modules/a.js kept/__pycache__/b.pyc lib/coverage/a.py"
    ));
    assert_eq!(
        run.work(),
        "+fixtures/node_modules/a.js +kept/__pycache__/b.pyc +lib/coverage/a.py"
    );
    run.reset();
    assert!(run.has("env/bin/python") && run.has("node_modules/.bin/jest") && !run.has("fixtures"));
}
