//! The untracked files that worktrees and throwaway clones get.

use ralph_git::{Copies, Error};

use crate::project::{Project, strings};

fn project() -> Project {
    Project::after(
        "printf 'node_modules/\\ndata/\\n' >> .gitignore; git commit -qam Ignore
        mkdir -p app data/deep node_modules/.bin node_modules/pkg; git init -q other
        for file in app/.env app/notes data/a data/big data/deep/.env node_modules/pkg/.env other/.env; do
            echo x > $file
        done
        mkfifo data/pipe",
    )
}

fn found(project: &Project, copy: &[&str]) -> String {
    let mut files = Copies::find(&project.repo(), &strings(copy))
        .unwrap()
        .files();
    files.sort();
    files
        .iter()
        .map(|file| file.to_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn patterns_match_as_in_gitignore_but_stay_out_of_packages_and_other_repositories() {
    let project = project();
    for (copy, expected) in [
        (&[".env"][..], ".env app/.env data/deep/.env"),
        (&["/.env", "./app/*"], ".env app/.env app/notes"),
        (&["data/", "!data/big"], "data/a data/deep/.env"),
        (&["node_modules/*/.env"], "node_modules/pkg/.env"),
        (&["node_modules"], "node_modules/pkg/.env"),
        (&["code", ".git", "../*"], ""),
    ] {
        assert_eq!(found(&project, copy), expected, "{copy:?}");
    }
}

#[test]
fn worktreeinclude_brings_ignored_files_only_however_it_was_saved() {
    let project = project();
    project.sh(r"printf '\357\273\277/.env\r\n# Data\r\n\r\ndata/a\r\ndata/big\r\nprivate.txt\r\n' > .worktreeinclude");
    assert_eq!(
        found(&project, &["!data/big"]),
        ".env .worktreeinclude data/a"
    );
}

#[test]
fn a_path_outside_the_project_is_refused_and_one_that_matches_nothing_is_named() {
    let project = project();
    let repo = project.repo();
    let check = |copy: &[&str]| {
        Copies::find(&repo, &strings(copy))
            .unwrap()
            .check(&strings(copy))
    };
    for outside in [
        "../.env",
        "app/../../.env",
        "~/.npmrc",
        project.root.join(".env").to_str().unwrap(),
    ] {
        assert!(
            matches!(check(&[outside]), Err(Error::OutsideProject { .. })),
            "{outside}"
        );
    }
    let warnings = check(&["/app/.env", ".evn", "data", "!data/big"]).unwrap();
    assert_eq!(
        warnings,
        [r#"`copy` has ".evn", which matches no ignored or untracked file"#]
    );
    project.sh(r"printf '.env\n../keys\n' > .worktreeinclude");
    assert!(
        check(&[])
            .unwrap_err()
            .to_string()
            .starts_with(r#".worktreeinclude:2 has "../keys""#)
    );
}

#[test]
fn what_is_over_the_limit_is_named_and_the_rest_is_copied() {
    let project = project();
    project.sh("truncate -s 3G data/big");
    let repo = project.repo();
    let copies = Copies::find(&repo, &strings(&["data", "/.env"])).unwrap();
    assert!(
        copies
            .over_limit()
            .unwrap()
            .starts_with("cannot copy data to")
    );
    assert_eq!(found(&project, &["data", "/.env"]), ".env");
}

#[test]
fn copies_keep_their_mode_and_never_reach_a_checkpoint() {
    let project = Project::after(
        "chmod 600 .env; mkdir ../keys; echo far > ../keys/k; ln -s ../keys/k far.log; ln -s .env near.log",
    );
    let mut run = project.take_worktree(&[".env", "*.log", "private.txt"]);
    assert_eq!(
        run.sh("stat -c %a .env; cat far.log; readlink near.log far.log | cut -c1"),
        "600\nfar\n.\n/"
    );
    run.turn(": > .gitignore; echo more | tee -a .env private.txt; git add -A; git commit -qm All");
    assert_eq!(run.work(), "~.gitignore");
    assert_eq!(run.sh("cat '../my project/.env'"), "secret");
}

#[test]
fn a_copy_replaces_nothing_of_the_work_and_follows_none_of_its_links() {
    let project = Project::after("mkdir app; echo x > app/.env; git switch -qc old");
    let base = project.rev("HEAD");
    project
        .sh("mkdir ../outside; git switch -qc work; echo theirs > a.log; mv app ../app; ln -s ../outside app
        git add -f a.log app; git commit -qm Work; git switch -q old; mv ../app app; echo ours > a.log");
    let into = project.root.with_file_name("clone");
    let tree = project.rev("work^{tree}");
    project
        .repo()
        .throwaway_clone(&into, &base, Some(&tree), &strings(&[".env", "a.log"]))
        .unwrap();
    assert_eq!(
        project.sh("cd ../clone; cat .env a.log; ls -A ../outside"),
        "secret\ntheirs"
    );
}
