use std::os::unix::fs::MetadataExt;

use crate::project::{Project, Run};

fn file(path: &str, content: Option<&str>) -> (String, Option<Vec<u8>>) {
    (path.to_owned(), content.map(Into::into))
}

fn swapped() -> Run {
    let mut run = Project::after(
        "mkdir t; echo old > t/gate; chmod +x t/gate; git add t; git commit -qm Gate",
    )
    .take();
    run.turn("rm -r t; echo new | tee code added; chmod 600 code");
    let tree = run.checkout.snapshot().unwrap();
    run.checkout
        .swap(
            &tree,
            &[
                file("code", Some("old")),
                file("t/gate", Some("old")),
                file("added", None),
            ],
        )
        .unwrap();
    run
}

#[test]
fn files_stand_in_with_their_modes_and_leave_no_trace() {
    let mut run = swapped();
    assert_eq!(
        run.sh("test ! -e added; stat -c %a code t/gate; cat code"),
        "600\n755\nold"
    );
    run.sh("touch by-the-gate; echo x >> .gitignore");
    for _ in 0..2 {
        run.checkout.unswap().unwrap();
        assert_eq!(run.work(), "+added ~code -t/gate");
    }
    assert_eq!(run.sh("test ! -e t; stat -c %a code; cat code"), "600\nnew");
}

#[test]
fn each_version_of_a_file_is_dated_in_a_later_second() {
    let mut run = Run::new();
    let date = |run: &Run| run.root.join("code").metadata().unwrap().mtime();
    let tree = run.checkout.snapshot().unwrap();
    let first = date(&run);
    run.checkout
        .swap(&tree, &[file("code", Some("old"))])
        .unwrap();
    let second = date(&run);
    run.checkout.unswap().unwrap();
    assert!(first < second && second < date(&run));
}

#[test]
fn reopening_unswaps_and_saves_what_the_gates_wrote() {
    let mut run = swapped();
    run.sh("echo by-a-gate | tee code report");
    run.end_job();
    run.reopen();
    assert_eq!(
        [run.work(), run.read("code")],
        ["+added ~code -t/gate", "new"]
    );
    assert_eq!(run.sh("git show refs/ralph/swapped:code"), "by-a-gate");
}

#[test]
fn reopening_leaves_what_was_edited_after_the_run_was_last_at_work() {
    let mut run = swapped();
    run.end_job();
    run.sh("echo by-hand | tee code idea");
    run.reopen();
    assert_eq!(
        [run.work(), run.read("code")],
        ["+added ~code +idea -t/gate", "by-hand"]
    );
}

#[test]
fn the_users_edits_during_a_swap_stay() {
    let mut run = swapped();
    run.hand_to_user("echo keys >> .gitignore");
    run.checkout.unswap().unwrap();
    assert_eq!(run.work(), "+added ~code -t/gate");
}

#[test]
fn nothing_is_written_outside_the_tree() {
    let mut run = Run::new();
    run.turn("ln -s .. up");
    let tree = run.checkout.snapshot().unwrap();
    run.checkout
        .swap(&tree, &[file("up/a", Some("x")), file("../a", Some("x"))])
        .unwrap();
    assert!(!run.has("../a"));
}

#[test]
fn a_file_with_a_filter_stands_in_as_git_would_check_it_out() {
    let mut run = Project::after(
        "git config filter.f.clean 'tr a-z A-Z'; git config filter.f.smudge 'tr A-Z a-z'
        echo 'fixture filter=f' > .gitattributes; echo old > fixture; git add fixture .gitattributes; git commit -qm F",
    )
    .take();
    run.turn("echo new > fixture");
    let tree = run.checkout.snapshot().unwrap();
    let stored = run.repo().blob(&run.base, "fixture").unwrap();
    run.checkout
        .swap(
            &tree,
            &[
                ("fixture".into(), stored),
                ("code".into(), Some(b"PLAIN".into())),
            ],
        )
        .unwrap();
    assert_eq!(
        (run.read("fixture"), run.read("code")),
        ("old".into(), "PLAIN".into())
    );
    run.checkout.unswap().unwrap();
    assert_eq!(run.read("fixture"), "new");
}
