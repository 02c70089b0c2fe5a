use ralph_git::{Error, Repo};

use crate::project::{BRANCH, Project, Run};

#[test]
fn a_new_branch_starts_at_head_and_taking_twice_is_taking_once() {
    let run = Project::after("echo edited > prd.json").take();
    assert_eq!(run.try_take().unwrap().1, run.base);
    assert_eq!(run.rev(BRANCH), run.base.clone());
    assert_eq!(run.rev("main"), run.base.clone());
    assert_eq!(run.status(), "M prd.json, ?? private.txt");
    assert_eq!(run.sh("git switch -q -; git branch --show-current"), "main");
}

#[test]
fn a_repository_with_no_commit_and_no_identity_works() {
    let project = Project::empty();
    project.sh("echo open > prd.json");
    Repo::init(&project.root, &project.env).unwrap();
    let mut run = project.take();
    run.turn("echo x > code");
    run.checkpoint();
    assert_eq!(
        run.sh("git log --format='%an <%ae>' | uniq -c | xargs"),
        "2 Ralph <ralph@localhost>"
    );
    assert_eq!(
        run.sh("git branch --format='%(refname:short)'; git config user.name || :"),
        BRANCH
    );
    assert_eq!(run.status(), "");
}

#[test]
fn edited_guarded_files_come_along_to_an_existing_branch() {
    let run = Project::after(
        "git switch -qc ralph/work; echo old | tee prd.json progress.txt first; git add prd.json progress.txt first
        git commit -qm Old; git switch -q main; echo new | tee prd.json progress.txt",
    )
    .take();
    assert_eq!(
        [
            run.read("prd.json"),
            run.read("progress.txt"),
            run.read("first")
        ],
        ["new", "new", "old"]
    );
    assert_eq!(run.status(), "M prd.json, M progress.txt, ?? private.txt");
}

#[test]
fn a_switch_that_would_overwrite_anything_changes_nothing() {
    for file in [".env", "private.txt", "code"] {
        let project = Project::after(&format!(
            "git switch -qc ralph/work; echo theirs > {file}; git add -f {file}; git commit -qm Old
            git switch -q main; echo precious > {file}"
        ));
        let error = project.try_take().err().unwrap();
        assert!(error.to_string().contains(file), "{error}");
        assert_eq!(
            [project.read(file), project.sh("git branch --show-current")],
            ["precious", "main"]
        );
    }
}

#[test]
fn a_branch_in_another_worktree_is_refused() {
    let project = Project::after("git worktree add -q -b ralph/work ../other");
    assert!(matches!(project.try_take(), Err(Error::BranchInUse { .. })));
}

/// A checkpoint, a rewrite, the user's edit and a reset.
fn exercise(mut run: Run) {
    run.turn("echo 1 > first; echo done > prd.json");
    run.checkpoint();
    run.turn("git reset -q --hard HEAD^; echo 2 > second");
    assert_eq!(run.work(), "+second");
    run.hand_to_user("echo more >> first");
    run.reset();
    assert_eq!([run.read("first"), run.work()], ["1 more", ""]);
    assert_eq!(run.checkout.repo().dirty_files().unwrap(), [""; 0]);
    run.repo()
        .throwaway_clone(&run.scratch.path().join("clone"), &run.base, None, &[])
        .unwrap();
}

#[test]
fn a_linked_worktree_works() {
    let mut project = Project::after("git worktree add -q --detach ../linked");
    project.root.set_file_name("linked");
    exercise(project.take());
}

#[test]
fn other_storage_formats_work() {
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        let project = Project::after("rm -rf .git");
        // Reftables came with git 2.45.
        if project
            .command("git")
            .args(["init", "-q", format])
            .output()
            .unwrap()
            .status
            .success()
        {
            project.sh("git add code prd.json; git commit -qm Start");
            exercise(project.take());
        }
    }
}

#[test]
fn a_users_settings_do_not_matter() {
    let settings = "color.ui=always diff.external=false diff.noprefix=true diff.renames=copies commit.cleanup=strip
        commit.template=/absent commit.verbose=true status.showUntrackedFiles=no status.branch=true status.short=true
        core.autocrlf=true core.safecrlf=warn core.fsmonitor=false core.splitIndex=true core.untrackedCache=true
        feature.manyFiles=true log.showSignature=true core.abbrev=5 merge.conflictStyle=diff3 submodule.recurse=true";
    let script =
        format!("for s in $(echo '{settings}'); do git config --global ${{s%=*}} ${{s#*=}}; done");
    exercise(Project::after(&script).take());
}

#[test]
fn variables_that_point_at_another_repository_do_not_matter() {
    let mut run = Run::new();
    let plain = run.env.clone();
    for name in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
    ] {
        run.env.set(name, "/absent");
    }
    run.reopen();
    run.sh("echo x > new");
    run.checkpoint();
    run.env = plain;
    assert_eq!(run.sh("git show HEAD:new"), "x");
}

#[test]
fn a_sparse_checkout_loses_nothing_outside_it() {
    let mut run = Project::after("mkdir in out; touch in/a out/b; git add in out; git commit -qm More; git sparse-checkout set --sparse-index in").take();
    run.turn("echo x > in/a");
    run.checkpoint();
    run.hand_to_user("echo y > in/a");
    run.turn("echo z > in/a");
    run.reset();
    assert_eq!(run.sh("git diff --name-only main HEAD"), "in/a");
    assert_eq!(run.status().as_str(), "?? private.txt");
    assert!(!run.has("out"));
}

#[test]
fn the_state_that_the_first_release_stored_opens() {
    let mut run = Run::new();
    let state = r#"{
        "ignored": {"paths": [".env"], "patterns": {"": ".env\n"}},
        "personal": {"files": {"private.txt": {"number": 0, "stamp": null, "fate": "Missing"}}, "copies_made": 1},
        "others": {"tips": {}, "origin": "main", "elsewhere": []},
        "returning": null,
        "nested": {"repositories": [], "files": {}, "unfinished": []},
        "saved": {}
    }"#;
    std::fs::write(run.state_dir().join("checkout.json"), state).unwrap();
    run.sh("rm private.txt ~/state/heartbeat");
    run.reopen();
    run.turn("rm .gitignore");
    assert_eq!(
        [run.read("private.txt"), run.work()],
        ["mine", "-.gitignore"]
    );
}
