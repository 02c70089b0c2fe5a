//! Sparse checkouts and partial clones.

use crate::project::{Project, Run};

const FOLDERS: &str = "mkdir app lib docs; echo a | tee app/a lib/b lib/c docs/d; git add app lib docs; git commit -qm More";

/// A partial clone with only `app` checked out.
fn sparse() -> Run {
    let mut project = Project::after(&format!(
        r#"{FOLDERS}; echo d >> docs/d; git commit -qam Docs; git config uploadpack.allowFilter true
        git clone -q --filter=blob:none --sparse "file://$PWD" ../sparse
        cd ../sparse; git sparse-checkout init --cone; git sparse-checkout set app"#
    ));
    project.root.set_file_name("sparse");
    project.take()
}

#[test]
fn files_that_leave_the_cone_come_back_with_the_work_in_them() {
    let mut run = sparse();
    let repaired =
        run.turn("echo more | tee app/new >> app/a; git add app; git sparse-checkout set lib");
    assert!(
        repaired.notes.concat().contains("sparse checkout"),
        "{repaired:?}"
    );
    assert_eq!(
        (run.work(), run.read("app/a")),
        ("~app/a +app/new".into(), "a more".into())
    );
    run.checkpoint();
    assert_eq!(
        run.sh("git sparse-checkout list; git status --porcelain"),
        "app"
    );
}

#[test]
fn work_on_files_that_come_into_the_cone_is_seen() {
    for widen in ["add lib", "disable"] {
        let mut run = sparse();
        run.turn(&format!(
            "git sparse-checkout {widen}; echo more >> lib/b; rm lib/c"
        ));
        assert_eq!(run.work(), "~lib/b -lib/c", "{widen}");
        run.checkpoint();
        run.turn("git sparse-checkout reapply; rm app/a");
        assert_eq!(run.work(), "-app/a", "{widen}");
    }
}

#[test]
fn a_full_checkout_stays_full_and_a_hidden_edit_stays_hidden() {
    let mut run = Project::after(&format!(
        "{FOLDERS}; git update-index --skip-worktree code; echo x >> code"
    ))
    .take();
    run.turn("git sparse-checkout set app");
    assert_eq!((run.work(), run.read("lib/b")), (String::new(), "a".into()));
    assert_eq!(
        run.sh("git config core.sparseCheckout || git status --porcelain -uno"),
        ""
    );
}

#[test]
fn work_outside_the_cone_that_is_replayed_is_on_disk_and_outlasts_a_turn() {
    let mut run = sparse();
    let work = run
        .sh("export GIT_INDEX_FILE=~/index; git read-tree HEAD; git update-index --force-remove lib/c
        git update-index --cacheinfo 100644,$(echo new | git hash-object -w --stdin),lib/b; git write-tree");
    run.checkout
        .replay(&run.base, &work.into(), &run.base)
        .unwrap();
    run.turn(":");
    assert_eq!(
        (run.work(), run.read("lib/b")),
        ("~lib/b -lib/c".into(), "new".into())
    );
}

#[test]
fn a_checkpoint_keeps_a_guarded_file_that_is_outside_the_cone() {
    let mut run =
        Project::after("git sparse-checkout init; git sparse-checkout set --no-cone /code").take();
    run.turn("test ! -e prd.json; echo more >> code");
    run.checkpoint();
    assert_eq!(run.sh("git diff --name-only main HEAD"), "code");
}

#[test]
fn the_users_new_cone_stands() {
    let mut run = sparse();
    assert_eq!(
        run.hand_to_user("git sparse-checkout set lib").changed,
        [""; 0]
    );
    assert_eq!(run.turn("echo more >> lib/b").notes, [""; 0]);
    assert_eq!((run.work(), run.has("app")), ("~lib/b".into(), false));
}

#[test]
fn a_clone_has_the_same_files_and_can_fetch_but_not_push() {
    let mut run = sparse();
    run.turn("echo more >> app/a; mkdir web; echo new > web/new");
    run.clone_work(&[]);
    assert_eq!(
        run.sh("cd ../clone; ls -d */; git diff --name-status"),
        "app/\nweb/\nM\tapp/a\nA\tweb/new"
    );
    assert_eq!(
        run.sh("cd ../clone; ! git push -q origin HEAD:pushed; git show HEAD:docs/d"),
        "a\nd"
    );
    assert_eq!(run.sh("git -C '../my project' branch --list pushed"), "");
}
