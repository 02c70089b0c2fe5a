//! `ralph run --base` and `--branch`: where the work starts, and where it goes.

use crate::support::*;

/// `main`, and a branch `other` with one more file, which is checked out.
fn on_another_branch(p: &Project) -> String {
    p.agent("work; claim");
    let main = p.commit("Start");
    p.git(&["switch", "-qc", "other"]);
    p.write("other.txt", "other\n").commit("Other work");
    main
}

fn files(p: &Project, branch: &str) -> String {
    p.git(&["ls-tree", "-r", "--name-only", branch])
}

#[test]
fn the_branch_has_nothing_of_the_checkout() {
    for worktree in [&[][..], &["--worktree"]] {
        let p = Project::new();
        let main = on_another_branch(&p);
        p.set("limits.attempts", 2).commit("Configure");
        p.write("untracked.txt", "mine\n");
        let run = ["run", "Do the work", "--base", "main", "--branch", "topic"];
        p.ok(&[&run, worktree].concat());
        assert_eq!(p.git(&["rev-parse", "topic^"]), main);
        assert_eq!(p.git(&["diff", "--name-only", "main", "topic"]), "work.txt");
        let run = p.newest();
        assert_eq!(
            [&run["base"], &run["start"], &run["branch"]],
            ["main", &main, "topic"]
        );
    }
}

#[test]
fn the_plan_is_the_bases_if_it_has_one() {
    for worktree in [&[][..], &["--worktree"]] {
        let p = Project::new();
        p.stories(1);
        on_another_branch(&p);
        p.stories(3)
            .write("progress.txt", "the other branch's\n")
            .commit("Plan more");
        p.ok(&[&["run", "--base", "main"], worktree].concat());
        assert_eq!(p.turns(), ["S1"]);
        assert_lacks(&p.git(&["show", "ralph/work:prd.json"]), &["S2"]);
        assert_lacks(
            &p.git(&["show", "ralph/work:progress.txt"]),
            &["other branch"],
        );
    }
}

#[test]
fn a_plan_may_be_on_the_base_alone_or_in_the_checkout_alone() {
    for worktree in [&[][..], &["--worktree"]] {
        let p = Project::new();
        p.stories(1);
        on_another_branch(&p);
        p.remove("prd.json").commit("Drop the plan");
        p.ok(&[&["run", "prd.json", "--base", "main"], worktree].concat());
        assert_has(&files(&p, "ralph/work"), &["S1.txt"]);

        let p = Project::new();
        on_another_branch(&p);
        p.stories(1).commit("Plan");
        p.ok(&[&["run", "--base", "main"], worktree].concat());
        assert_has(&files(&p, "ralph/work"), &["S1.txt", "prd.json"]);
        assert_lacks(&files(&p, "ralph/work"), &["other.txt"]);
    }
}

#[test]
fn runs_with_one_title_that_start_at_once_get_a_branch_each() {
    let p = Project::new();
    on_another_branch(&p);
    p.agent("linger; work; claim")
        .write("other.txt", "edited\n");
    let args = [
        "run",
        "Do the work",
        "--base",
        "main",
        "--worktree",
        "--detach",
    ];
    let started = [(); 3].map(|()| p.spawn(&mut p.ralph_command(&args)));
    for command in started {
        command.wait().exits(DONE);
    }
    p.note("released");
    until("all three", || {
        let status = p.status();
        status["runs"]
            .as_array()
            .unwrap()
            .iter()
            .all(|run| run["state"] == "done")
    });
    assert_eq!(p.git(&["branch", "--list", "ralph/*"]).lines().count(), 3);
    assert_eq!(
        (p.branch(), p.read("other.txt")),
        ("other".into(), "edited\n".into())
    );
}

#[test]
fn a_bad_base_or_branch_is_refused_and_nothing_is_made() {
    let p = Project::new();
    on_another_branch(&p);
    let elsewhere = p.root().join("elsewhere");
    p.git(&[
        "worktree",
        "add",
        "-qb",
        "busy",
        elsewhere.to_str().unwrap(),
    ]);
    let refs = p.git(&["for-each-ref"]);
    for (flags, cause) in [
        (
            &["--base", "nowhere"][..],
            "no branch, tag or commit `nowhere`",
        ),
        (&["--base=-x"], "cannot be the name of a base"),
        (&["--branch=-x"], "git allows no branch"),
        (&["--branch", "a..b"], "git allows no branch"),
        (&["--branch", "main/x"], "beside main"),
        (&["--branch", "other"], "is checked out"),
        (&["--branch", "busy"], "is checked out in"),
        (
            &["--base", "main", "--branch", "main"],
            "both the run's base and its branch",
        ),
    ] {
        p.ralph(&[&["run", "Do the work"], flags].concat())
            .exits(ERROR)
            .says(&[cause]);
    }
    p.write("other.txt", "edited\n")
        .ralph(&["run", "Do the work", "--base", "main"])
        .exits(ERROR)
        .says(&["other.txt", "--worktree"]);
    assert_eq!(p.git(&["for-each-ref"]), refs);
}

#[test]
fn a_roadmap_on_the_base_is_built_there_and_finished() {
    let p = Project::new();
    p.planner("")
        .write(
            "project.roadmap.json",
            roadmap_of(&[&["PRD-1"]]).to_string(),
        )
        .write("project.vision.md", VISION)
        .commit("Start");
    p.git(&["switch", "-qc", "other"]);
    p.remove("project.roadmap.json")
        .remove("project.vision.md")
        .commit("Drop the plan");
    p.ok(&["run", "--base", "main", "--worktree"]);
    p.ok(&["finish", "--merge"]);
    p.git(&["switch", "-q", "main"]);
    assert_eq!(p.checkpoints(), ["PRD-1.1"]);
    assert!(!p.ever_committed("progress.txt"));
    assert_has(&p.archived("archive", "prd-1", "prd.json"), &["PRD-1.1"]);
    p.ok(&["run"]).says(&["is marked completed"]);
}

#[test]
fn a_queued_plan_is_written_on_the_base() {
    let p = Project::new();
    p.write("src/main.sh", "true\n").planner("").commit("Start");
    p.git(&["switch", "-qc", "other"]);
    p.stories(3)
        .write("other.txt", "other\n")
        .commit("Other work");
    p.ok(&[
        "queue", "add", "Add tags", "--plan", "--base", "main", "--branch", "tags",
    ]);
    until("the run to be done", || {
        p.status()["runs"][0]["state"] == "done"
    });
    assert_has(&files(&p, "tags"), &["US-2.txt", "prd.json"]);
    assert_lacks(&p.git(&["log", "-p", "tags"]), &["other.txt", "S3"]);
}
