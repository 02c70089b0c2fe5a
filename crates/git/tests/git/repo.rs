use std::fs;

use ralph_git::{Error, Repo};

use crate::project::{Project, Run};

#[test]
fn the_root_is_found_from_below_and_through_links() {
    let project = Project::after("mkdir -p a/b; ln -s \"$PWD/a/b\" ../link");
    assert_eq!(
        ralph_git::find_root(&project.scratch.path().join("link")),
        Some(project.root.clone())
    );
    assert!(matches!(
        Repo::open(&project.root.join("a"), &project.env),
        Err(Error::NotARepository(_))
    ));
}

#[test]
fn a_folder_with_only_ralphs_inputs_is_empty() {
    let project = Project::empty();
    project.sh("touch prd.json ralph.yml TASK.md; mkdir .ralph");
    assert!(ralph_git::is_empty_folder(&project.root));
    project.sh("touch thesis.tex");
    assert!(!ralph_git::is_empty_folder(&project.root));
}

#[test]
fn branch_names_are_judged_as_git_judges_them() {
    let project = Project::new();
    let names =
        "ralph/x|任務|a@b|a.b|-x|a b|a..b|a/|/a|a//b|a.lock|a/.b|a.|HEAD|a@{1}|a~|a:b|a*|a\\b|a[|";
    for name in names.split('|') {
        let verdict = project
            .command("git")
            .args(["check-ref-format", "--branch", name])
            .output()
            .unwrap();
        assert_eq!(
            ralph_git::is_valid_branch(name),
            verdict.status.success(),
            "{name}"
        );
    }
}

#[test]
fn dirty_files_are_tracked_ones_and_a_merge_is_an_error() {
    let project = Project::after("echo x >> code; touch 'né w'; git add 'né w'");
    assert_eq!(project.repo().dirty_files().unwrap(), ["code", "né w"]);
    project.sh("git switch -qc side; git commit -qam Side; git switch -q main; git merge -q --no-ff --no-commit side");
    assert!(matches!(
        project.repo().dirty_files(),
        Err(Error::InProgress("merge"))
    ));
}

#[test]
fn only_commits_resolve() {
    let project = Project::after("git tag -am Tag v1; git pack-refs --all");
    let repo = project.repo();
    assert_eq!(repo.resolve("v1").unwrap(), Some(project.rev("main")));
    for rev in [
        "nothing",
        "--all",
        "main^{tree}",
        "main..main",
        "",
        "main@{99}",
        "@{upstream}",
    ] {
        assert_eq!(repo.resolve(rev).unwrap(), None, "{rev}");
    }
}

#[test]
fn a_blob_is_a_file_of_reasonable_size() {
    let project = Project::after(
        "mkdir d; : > d/empty; head -c 8388609 /dev/zero > big; git add .; git commit -qm More",
    );
    let repo = project.repo();
    let head = project.rev("HEAD");
    assert_eq!(repo.blob(&head, "prd.json").unwrap().unwrap(), b"open\n");
    assert_eq!(repo.blob(&head, "d/empty").unwrap().unwrap(), b"");
    for path in [
        "big",
        "d",
        "absent",
        "a blob 1",
        "",
        "../code",
        "/etc/passwd",
        "a\0b",
        "code/below",
    ] {
        assert_eq!(repo.blob(&head, path).unwrap(), None, "{path}");
    }
}

#[test]
fn a_blob_that_cannot_be_read_is_not_taken_for_absent() {
    let project = Project::after("rm -f .git/objects/$(git rev-parse HEAD:code | sed 's,..,&/,')");
    assert!(matches!(
        project.repo().blob(&project.rev("HEAD"), "code"),
        Err(Error::Failed { .. })
    ));
}

#[test]
fn an_old_git_is_refused_or_gets_the_settings_that_it_knows() {
    let with = |version: &str| {
        let mut project = Project::new();
        project.wrap_git(&format!(
            "case $* in *' version') echo git version {version}; exit;; esac"
        ));
        project
    };
    assert!(matches!(
        ralph_git::require_installed(&with("2.33.8").env),
        Err(Error::TooOld(_))
    ));
    for (version, setting) in [
        ("2.35.3", "core.fsyncObjectFiles=true"),
        ("2.36.0", "core.fsync=committed"),
    ] {
        let project = with(version);
        assert_eq!(ralph_git::installed_sync_setting(&project.env), setting);
    }
}

#[test]
fn a_guarded_file_with_other_line_ends_is_not_left_modified() {
    let run =
        Project::after("git config core.autocrlf true; rm prd.json; git checkout -q prd.json")
            .take();
    run.sh("echo open > prd.json");
    assert_eq!(run.status(), "M prd.json, ?? private.txt");
    run.checkout.refresh_guarded().unwrap();
    assert_eq!(run.status(), "?? private.txt");
    run.sh("echo done > prd.json");
    run.checkout.refresh_guarded().unwrap();
    assert_eq!(run.sh("git status --porcelain -uno"), " M prd.json");
}

#[test]
fn a_clone_has_the_lfs_content_that_the_project_has() {
    let oids = ["a", "b"].map(|digit| digit.repeat(64));
    let mut run = Project::after(&format!(
        r#"echo 'oid sha256:{0}' > here.bin; echo 'oid sha256:{1}' > remote.bin; echo '*.bin filter=lfs' > .gitattributes
        git add *.bin .gitattributes; git commit -qm Assets
        mkdir -p .git/lfs/objects/aa/aa; touch .git/lfs/objects/aa/aa/{0}
        git config filter.lfs.smudge 'if [ -n "$GIT_LFS_SKIP_SMUDGE" ]; then cat; else echo content; fi'"#,
        oids[0], oids[1]
    ))
    .take();
    run.clone_work(&[]);
    assert_eq!(
        run.sh("cd ../clone; cat here.bin remote.bin"),
        format!("content\noid sha256:{}", oids[1])
    );
}

#[test]
fn trailers_come_newest_first() {
    let project = Project::after(
        "for m in 'Story: a' 'Other: x' 'Story: b c'; do git commit -q --allow-empty -m S -m \"$m\"; done",
    );
    let expected = [
        (project.rev("HEAD"), "b c".to_owned()),
        (project.rev("HEAD~2"), "a".to_owned()),
    ];
    assert_eq!(
        project.repo().trailers("HEAD~3..HEAD", "Story").unwrap(),
        expected
    );
    assert_eq!(
        project.repo().trailers("HEAD^!", "Story").unwrap(),
        expected[..1]
    );
}

#[test]
fn a_throwaway_clone_shows_the_work_and_leads_nowhere() {
    let mut run = Run::underway();
    run.turn("echo x >> code; echo y > new; rm first");
    let tree = run.checkout.snapshot().unwrap();
    run.repo()
        .throwaway_clone(
            &run.scratch.path().join("clone"),
            &run.base,
            Some(&tree),
            &[],
        )
        .unwrap();
    assert_eq!(
        run.sh("cd ../clone; git diff --name-status --no-renames; git remote"),
        "M\tcode\nD\tfirst\nA\tnew"
    );
    assert_eq!(
        run.sh("cd ../clone; test ! -e .env; git commit -qam Mine; git rev-list --count HEAD"),
        "3"
    );
    assert_eq!(run.rev("HEAD"), run.base);
}

#[test]
fn a_shallow_repository_can_be_cloned() {
    let mut project = Project::after(
        "git commit -q --allow-empty -m Two; git clone -q --depth 1 --no-local . ../shallow",
    );
    project.root.set_file_name("shallow");
    project
        .repo()
        .throwaway_clone(
            &project.scratch.path().join("clone"),
            &project.rev("HEAD"),
            None,
            &[],
        )
        .unwrap();
    assert_eq!(
        project.sh("cd ../clone; git log --format=%s; git status --porcelain"),
        "Two"
    );
}

#[test]
fn a_deleted_repository_is_not_mistaken_for_the_one_above() {
    let mut run = Run::new();
    run.sh("git init -q ..; rm -rf .git; echo x > new");
    assert!(run.checkout.repair(&run.base, "turn").is_err());
    assert!(run.checkout.commit_all("All", &[]).is_err());
    assert_eq!(run.sh("git -C .. for-each-ref"), "");
}

#[test]
fn a_full_disk_is_recognised() {
    let full = Error::Io {
        path: "index".into(),
        cause: fs::write("/dev/full", "x").unwrap_err(),
    };
    assert!(full.is_disk_full());
    let mut project = Project::new();
    project.wrap_git("case $* in *status*) exec \"$git\" --version > /dev/full;; esac");
    assert!(project.repo().dirty_files().unwrap_err().is_disk_full());
    assert!(!Error::NotInstalled.is_disk_full());
}
