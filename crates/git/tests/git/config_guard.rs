//! Git's settings and hooks.

use ralph_git::ConfigGuard;

use crate::project::Project;

const SHOW: &str = "cd .git; git config --local -l | sort; cat info/*; ls -l hooks/pre-commit | cut -c1-4; cat hooks/pre-commit";

#[test]
fn changes_that_hide_files_or_turn_off_hooks_are_undone() {
    let project = Project::after("git config filter.mine.clean cat");
    project.hook("pre-commit", "exit 1");
    let repo = project.repo();
    let before = project.sh(SHOW);
    let setup = ConfigGuard::of(&repo, &project.state_dir());
    setup.note().unwrap();
    for (script, named) in [
        ("git config core.hooksPath /dev/null", "core.hookspath"),
        (
            "git config core.excludesFile list; git config core.fileMode false",
            "core.filemode",
        ),
        (
            "git config filter.x.clean true; echo 'code filter=x' > .git/info/attributes",
            "info/attributes",
        ),
        ("git config --unset filter.mine.clean", "filter.mine.clean"),
        ("echo lib.txt >> .git/info/exclude", "info/exclude"),
        (
            "git config core.hooksPath a; git config --add core.hooksPath b",
            "core.hookspath",
        ),
        ("chmod -x .git/hooks/pre-commit", "pre-commit"),
        ("rm -r .git/hooks", "pre-commit"),
    ] {
        project.sh(script);
        assert!(
            setup.restore().unwrap().unwrap().contains(named),
            "{script}"
        );
        assert_eq!(
            (project.sh(SHOW), setup.restore().unwrap()),
            (before.clone(), None),
            "{script}"
        );
    }
}

#[test]
fn a_deleted_configuration_does_not_turn_the_hooks_off() {
    let project = Project::after(
        "mkdir h; echo false > h/pre-commit; chmod +x h/*; git config core.hooksPath h",
    );
    let repo = project.repo();
    let setup = ConfigGuard::of(&repo, &project.state_dir());
    setup.note().unwrap();
    project.sh("rm .git/config");
    assert!(setup.restore().unwrap().unwrap().contains("core.hookspath"));
    assert_eq!(project.sh("git config core.hooksPath"), "h");
}

#[test]
fn tools_may_install_themselves_and_a_report_changes_nothing() {
    let project = Project::new();
    let repo = project.repo();
    let setup = ConfigGuard::of(&repo, &project.state_dir());
    setup.note().unwrap();
    project.hook("pre-commit", "true");
    project.sh(
        "git config core.hooksPath .husky/_; git config filter.lfs.clean 'git-lfs clean -- %f'
        git remote add up ../up; echo '**/.tool/state' >> .git/info/exclude",
    );
    assert_eq!(setup.restore().unwrap(), None);

    project.sh("echo notes >> .git/info/exclude");
    assert!(
        setup
            .report()
            .unwrap()
            .unwrap()
            .contains(".git/info/exclude")
    );
    assert_eq!(
        (
            setup.report().unwrap(),
            project.sh("tail -1 .git/info/exclude")
        ),
        (None, "notes".into())
    );
}
