//! Where a run starts: after an earlier run's branch, in a subfolder, or around its own state
//! folder.

use crate::support::*;

/// A project on `main`, with the branch of a run that finished `S1`.
fn after_a_run() -> Project {
    let p = Project::new();
    p.stories(1).agent("work; claim").run(&[]).exits(DONE);
    p.git(&["switch", "--quiet", "main"]);
    p
}

#[test]
fn a_merged_branch_is_left_as_it_is_and_an_unmerged_one_is_continued() {
    let p = after_a_run();
    let old = p.git(&["rev-parse", "ralph/work"]);
    p.git(&["merge", "--quiet", "--squash", "ralph/work"]);
    p.write("theirs.txt", "A teammate's")
        .run(&[])
        .exits(DONE)
        .says(&["merged into main", "nothing to do"]);
    assert_eq!(
        p.git(&["branch", "--format=%(HEAD)%(refname:short)"]),
        "*main\n ralph/work"
    );

    p.stories(2)
        .story(1, "passes", true)
        .run(&[])
        .exits(DONE)
        .says(&["a new branch, ralph/work-2"]);
    assert!(p.branch() == "ralph/work-2" && p.has("theirs.txt") && p.has("S2.txt"));
    assert_eq!(p.git(&["rev-parse", "ralph/work"]), old);

    p.git(&["switch", "--quiet", "main"]);
    assert_eq!(
        p.ok(&["run", "--dry-run", "--json"])
            .json::<serde_json::Value>()["branch"],
        "ralph/work-2"
    );
}

#[test]
fn from_a_merged_branch_the_work_goes_on_from_the_trunk() {
    let p = after_a_run();
    p.git(&["merge", "--quiet", "ralph/work"]);
    p.write("theirs.txt", "A teammate's").commit("Theirs");
    p.ralph(&["resume"])
        .exits(ERROR)
        .says(&["merged into main", "`ralph run`"]);
    p.git(&["switch", "--quiet", "ralph/work"]);

    p.stories(2).story(1, "passes", true).run(&[]).exits(DONE);
    assert!(p.branch() == "ralph/work-2" && p.has("theirs.txt"));
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
}

#[test]
fn a_branch_with_an_older_task_file_is_refused() {
    let p = after_a_run();
    p.story(1, "title", "Something new")
        .run(&[])
        .exits(ERROR)
        .says(&["ralph/work", "prd.json", "branchName"]);
    assert_eq!(p.branch(), "main");
    assert_eq!(p.turns().len(), 1);
}

#[test]
fn state_inside_the_project_is_refused_unless_git_ignores_it() {
    let p = Project::at("project", "project/.state");
    p.stories(1)
        .agent("work; claim")
        .run(&[])
        .exits(ERROR)
        .says(&["RALPH_HOME", "ignore"]);
    p.write(".gitignore", ".state/\n").run(&[]).exits(DONE);
    assert!(!p.ever_committed(".state"));
}

#[test]
fn a_configuration_in_the_current_folder_is_used() {
    let p = Project::new();
    p.stories(1).agent("work; claim");
    for file in ["ralph.yml", "prd.json"] {
        p.write(format!("shop/{file}"), p.read(file)).remove(file);
    }
    p.run(&["-d", "shop"])
        .exits(DONE)
        .says(&["shop/ralph.yml", "root"]);
    assert_eq!(p.checkpoints(), ["S1"]);
}
