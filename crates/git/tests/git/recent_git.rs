//! What only a recent git has.

use crate::project::Project;

#[test]
#[ignore = "needs git 2.56"]
fn the_reflog_of_a_reftable_tells_who_moved_the_refs() {
    crate::outside_changes::refs_are_told_apart("git refs migrate --ref-format=reftable");
}

#[test]
#[ignore = "needs git 2.56"]
fn a_pick_that_is_left_unfinished_in_a_reftable_is_abandoned() {
    let project = Project::after(
        "git switch -qc other; echo other > code; git commit -qam Other
        git switch -q main; echo main > code; git commit -qam Main; git refs migrate --ref-format=reftable",
    );
    let mut run = project.take();
    let repaired = run.turn("! git cherry-pick other; echo both > code; git add code");
    assert_eq!(
        repaired.notes,
        ["The agent left a cherry-pick unfinished. It was abandoned."]
    );
    assert_eq!(
        (
            run.sh("git rev-parse -q --verify CHERRY_PICK_HEAD || :"),
            run.work()
        ),
        (String::new(), "~code".into())
    );
}

#[test]
#[ignore = "needs git 2.56"]
fn hooks_in_the_configuration_run_for_checkpoints_only() {
    let project = Project::after(
        "git config hook.log.command 'echo ran >> ~/log; :'; git config hook.check.command 'test ! -e bad'
        git config hook.check.event pre-commit
        for event in reference-transaction post-index-change post-checkout; do git config --add hook.log.event $event; done",
    );
    let mut run = project.take_worktree(&[]);
    run.turn("touch bad");
    run.clone_work(&[]);
    run.checkout.rescue("work", "Work").unwrap();
    assert!(!run.has("../log") && run.checkout.has_hooks() && run.commit("Bad").is_none());
}

#[test]
#[ignore = "needs git 2.56"]
fn an_optional_hooks_path_is_followed_while_it_exists() {
    let run = Project::after("git config core.hooksPath ':(optional)h'").take();
    assert!(!run.checkout.has_hooks());
    run.sh("mkdir h; echo false > h/pre-commit; chmod +x h/pre-commit");
    assert!(run.checkout.has_hooks());
}

#[test]
#[ignore = "needs git-lfs"]
fn a_clone_has_what_git_lfs_keeps() {
    let mut run = Project::after(
        "git lfs install --local; git lfs track '*.bin'; echo old > a.bin; git add .gitattributes a.bin; git commit -qm A",
    )
    .take();
    run.turn("echo new > b.bin");
    run.clone_work(&[]);
    assert_eq!(
        run.sh("cd ../clone; cat a.bin b.bin; git status --porcelain"),
        "old\nnew\n A b.bin"
    );
}
