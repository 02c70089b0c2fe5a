//! A checkpoint runs the hooks that a commit in the project would, wherever it is made.

use ralph_git::ConfigGuard;

use crate::project::Project;

/// Defines `hook FILE`, which writes a hook that refuses a tree with a file `bad`.
const HOOK: &str =
    r#"hook() { mkdir -p "${1%/*}"; printf '#!/bin/sh\ntest ! -e bad\n' > "$1"; chmod +x "$1"; }"#;

/// As husky 9 lays it out: a generated folder that ignores itself, whose hooks call the scripts beside it.
const GENERATED: &str = r#"hook .checks/pre-commit; mkdir .checks/_; echo '*' > .checks/_/.gitignore
    printf '#!/bin/sh\ns=${0%%/_/*}/pre-commit; [ ! -f "$s" ] || sh "$s"\n' > .checks/_/pre-commit
    chmod +x .checks/_/pre-commit; git config core.hooksPath .checks/_"#;

#[track_caller]
fn runs_in_a_worktree(install: &str, agent: &str) {
    let mut run = Project::after(&format!("{HOOK}\n{install}")).take_worktree(&[]);
    run.turn(&format!("{agent}; touch bad"));
    assert!(
        run.checkout.has_hooks() && run.commit("Bad").is_none(),
        "{install}"
    );
    run.turn("mv bad good");
    run.checkpoint();
    assert_eq!(
        run.sh("git show --format= --name-only"),
        "good",
        "{install}"
    );
}

#[test]
fn generated_hooks_run_in_a_worktree() {
    runs_in_a_worktree(GENERATED, ":");
    runs_in_a_worktree(
        &format!("{GENERATED}; git add .checks; git commit -qm Hooks"),
        "git clean -fdxq",
    );
}

#[test]
fn hooks_that_no_worktree_can_have_are_borrowed() {
    for install in [
        "hook .git/hooks/pre-commit; git config core.hooksPath .git/hooks",
        "hook ../common/pre-commit; git config extensions.worktreeConfig true
         git config --worktree core.hooksPath ../common",
        "hook h/pre-commit; git config core.fileMode false; git add h; git commit -qm H; git config core.hooksPath h",
        "hook ./tool.log; mkdir h; ln -s ../tool.log h/pre-commit; git add h; git commit -qm H
         git config core.hooksPath h",
    ] {
        runs_in_a_worktree(install, ":");
    }
}

#[test]
fn a_hook_managers_ignored_configuration_comes_along() {
    let install = r"hook ./lefthook-local.yml; echo /lefthook-local.yml >> .git/info/exclude
        printf '#!/bin/sh\n[ ! -f lefthook-local.yml ] || sh lefthook-local.yml\n' > .git/hooks/pre-commit
        chmod +x .git/hooks/pre-commit";
    runs_in_a_worktree(install, ":");
}

#[test]
fn a_tracked_hook_runs_as_the_work_has_it() {
    let install = "hook h/pre-commit; git add h; git commit -qm H; git config core.hooksPath h";
    let mut run = Project::after(&format!("{HOOK}\n{install}")).take_worktree(&[]);
    run.turn("sed -i s/bad/worse/ h/pre-commit; touch bad");
    assert!(run.commit("Allowed now").is_some());
}

#[test]
fn generated_hooks_that_an_agent_cleans_away_are_put_back() {
    let project = Project::after(&format!(
        "{HOOK}\n{GENERATED}; git add .checks; git commit -qm Hooks"
    ));
    let mut run = project.take();
    let repo = run.repo();
    let setup = ConfigGuard::of(&repo, &run.state_dir());
    setup.note().unwrap();
    run.turn("git clean -fdxq; touch bad");
    assert!(setup.restore().unwrap().unwrap().contains(".checks/_"));
    assert_eq!(
        (run.commit("Bad"), run.work(), setup.restore().unwrap()),
        (None, "+bad".into(), None)
    );
}
