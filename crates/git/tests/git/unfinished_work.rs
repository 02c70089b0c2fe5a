//! An attempt's files, when the next run begins.

use crate::project::Run;

/// A run has stopped with `new` and `link` added, `code` changed and `first` deleted, and then `script` has run.
fn stopped(script: &str) -> Run {
    let mut run = Run::underway();
    run.turn("echo x > new; ln -s new link; sed -i s/9/nine/ code; rm first");
    let tree = run.checkout.snapshot().unwrap();
    run.repo()
        .record_unfinished(&"r-1".into(), &run.base, &tree)
        .unwrap();
    run.sh(&format!("rm -r ~/state; {script}"));
    run
}

#[test]
fn they_stay_work_and_are_not_committed_with_the_users_changes() {
    let mut run = stopped("echo keys >> .gitignore; echo mine > idea");
    (run.checkout, _) = run.try_take().unwrap();
    run.base = run.checkout.commit_pending("Theirs").unwrap().unwrap();
    assert_eq!(run.sh("git show --format= --name-only"), ".gitignore");
    assert_eq!(run.work(), "~code -first +link +new");
    assert_eq!(run.checkout.commit_pending("Nothing").unwrap(), None);
}

#[test]
fn those_that_were_edited_since_are_named_unless_the_user_has_committed_them() {
    let run = stopped(
        "git commit -qm Theirs code; echo y | tee -a code new; rm link; git gc -q --prune=now",
    );
    let unfinished = run.repo().unfinished().unwrap().unwrap();
    assert_eq!(
        (unfinished.files(), unfinished.edited),
        (vec!["first".into()], vec!["new".into()])
    );
    run.sh("git stash -qu");
    assert!(run.repo().unfinished().unwrap().is_none());
}

#[test]
fn an_older_run_that_resumes_takes_them_for_work_too() {
    let mut run = Run::underway();
    let (head, tree) = run.leave();
    run.sh("echo x > new; sed -i s/9/nine/ code; git add new code");
    run.repo()
        .record_unfinished(
            &"r-2".into(),
            &head,
            &run.sh("git write-tree; git reset -q").into(),
        )
        .unwrap();
    assert_eq!(
        run.checkout.adopt(&run.base, &head, &tree).unwrap().base,
        head
    );
    assert_eq!(run.work(), "~code +new");
}
