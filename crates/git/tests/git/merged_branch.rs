use ralph_git::{Error, MergedBranch};

use crate::project::{BRANCH, Project, guarded};

/// On `main`, which has gained `theirs` and a new first line of `code` since `ralph/work` got two checkpoints.
fn diverged() -> Project {
    Project::after(
        r#"checkpoint() { git add "$@"; git commit -qm "$(printf 'Work\n\nRalph-Story: %s\nRalph-Run: r-1' $1)"; }
        git switch -qc ralph/work; echo 1 > one; sed -i s/4/four/ code; checkpoint one code
        printf '\0two' > two; echo done > prd.json; checkpoint two prd.json
        git switch -q main; echo x > theirs; sed -i s/1/first/ code; git add theirs code; git commit -qm Theirs"#,
    )
}

const SQUASH: &str = "git merge -q --squash ralph/work; git commit -qm Feature";

fn merged(project: &Project) -> Option<MergedBranch> {
    project.repo().merged_into_head(BRANCH, &guarded()).unwrap()
}

#[test]
fn every_kind_of_merge_is_recognised_whatever_came_after_it() {
    let merges = [
        "git merge -q --no-edit ralph/work",
        "git reset -q --hard ralph/work",
        SQUASH,
        "git cherry-pick main..ralph/work",
        "git merge -q --squash ralph/work; git checkout HEAD prd.json; git commit -qm 'Without the plan'",
        "git merge -q --squash ralph/work; echo resolved > one; git commit -qa --no-edit",
    ];
    for merge in merges {
        let project = diverged();
        project.sh(&format!(
            "{merge}; seq 3 | tee code one; git commit -qam Later"
        ));
        assert_eq!(
            merged(&project).map(|it| (it.into, it.later)),
            Some(("main".into(), vec![])),
            "{merge}"
        );
    }
}

#[test]
fn a_branch_with_a_checkpoint_that_is_missing_or_with_no_work_was_not_merged() {
    let scripts = [
        ":",
        "git cherry-pick ralph/work",
        "git merge -q --no-edit ralph/work^",
        "git merge -q --no-edit ralph/work; git branch -m ralph/work old; git branch ralph/work old",
    ];
    for script in scripts {
        let project = diverged();
        project.sh(script);
        assert_eq!(merged(&project), None, "{script}");
    }
}

#[test]
fn the_users_fixes_count_as_merged_only_if_they_were() {
    let project = diverged();
    let commit = |edit: &str| {
        project.sh(&format!(
            "git switch -q ralph/work; {edit}; git commit -qam Fix; git switch -q main"
        ))
    };
    commit("echo fixed > one");
    project.sh(SQUASH);
    assert_eq!(merged(&project).unwrap().later, []);
    commit("echo open > prd.json");
    assert_eq!(merged(&project).unwrap().later, [project.rev(BRANCH)]);
}

#[test]
fn a_branch_after_a_merged_one_starts_from_the_newest_trunk_with_the_later_commits() {
    let project = diverged();
    project.sh(&format!(
        "{SQUASH}; git update-ref refs/remotes/origin/main HEAD; git reset -q --hard HEAD^; git switch -q ralph/work
        echo next >> prd.json; git commit -qam 'Plan more' --author 'Bo <bo@example.com>'"
    ));
    let start = project
        .repo()
        .start_point("ralph/work-2", &guarded())
        .unwrap()
        .unwrap();
    assert_eq!(
        project.rev(&format!("{start}^")),
        project.rev("origin/main")
    );
    assert_eq!(
        project.sh(&format!(
            "git log -1 --format='%an: %s' {start}; git show {start}:prd.json"
        )),
        "Bo: Plan more\ndone\nnext"
    );

    project.sh("echo mine > theirs; git add theirs; git commit -qm Clash");
    let refusal = project.repo().start_point("ralph/work-2", &guarded());
    assert!(matches!(refusal, Err(Error::MergedBranch { into, .. }) if into == "origin/main"));
}

#[test]
fn a_copy_of_a_branch_is_no_merge_and_a_trunk_is_never_merged() {
    let project = diverged();
    project.sh(
        "git switch -q ralph/work; git switch -qc backup; git switch -q ralph/work
        git update-ref refs/remotes/origin/ralph/work HEAD",
    );
    assert_eq!(
        project
            .repo()
            .start_point("ralph/next", &guarded())
            .unwrap(),
        Some(project.rev("HEAD"))
    );

    project.sh("git branch -m develop; git branch -f main develop");
    assert_eq!(
        project
            .repo()
            .merged_into_trunk("develop", &guarded())
            .unwrap(),
        None
    );
}
