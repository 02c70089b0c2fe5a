//! Changes that the gates see and git does not, and changes that no agent made.

use crate::support::*;

#[test]
fn a_log_of_the_run_in_the_project_is_neither_committed_nor_saved() {
    let p = Project::new();
    p.stories(2)
        .set("limits.attempts", 1)
        .gate("echo more >> run.log; test ! -e broken");
    p.agent("work; on S1 && touch broken; claim")
        .commit("Start");
    let log = std::fs::File::options()
        .append(true)
        .create(true)
        .open(p.dir.join("run.log"))
        .unwrap();
    p.ralph_command(&["run"]).stdout(log).status().unwrap();

    assert_eq!(p.checkpoints(), ["S2"]);
    assert_has(&p.read("run.log"), &["blocked", "done, in commit"]);
    assert!(!p.ever_committed("run.log") && !p.is_saved("run.log"));
}

#[test]
fn work_in_a_new_repository_is_committed_or_saved_like_any_other() {
    let p = Project::new();
    p.stories(2).set("limits.attempts", 1);
    p.agent("git init -q $RALPH_STORY; echo x > $RALPH_STORY/f; on S1 && touch broken; claim");
    p.run(&[])
        .exits(BLOCKED)
        .says(&["a git repository of its own"]);
    assert!(
        p.is_saved("S1/f")
            && !p.has("S1")
            && p.ever_committed("S2/f")
            && p.uncommitted().is_empty()
    );
}

#[test]
fn a_claim_that_needs_uncommitted_edits_in_a_submodule_is_refused() {
    let p = Project::new();
    p.write("v", "old").commit("Start");
    p.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "-q",
        "add",
        "./",
        "lib",
    ]);
    p.stories(1)
        .set("limits.attempts", 2)
        .agent("echo fixed > lib/v; claim");
    p.run(&[])
        .exits(BLOCKED)
        .says(&["uncommitted changes to lib/v", "stash of the submodule lib"]);
    assert_has(
        &p.turn(2).prompt,
        &["lib/v", "commit them inside the submodule"],
    );
    assert_eq!(p.read("lib/v"), "old");
}

#[test]
fn an_agent_cannot_switch_the_hooks_off_but_a_person_can() {
    for parallel in [1, 2] {
        let p = Project::new();
        p.unconfined();
        p.hook("pre-commit", "test ! -e bad")
            .stories(1)
            .set("limits.attempts", 1)
            .set("parallel", parallel);
        p.agent("touch bad; git config core.hooksPath /dev/null; claim");
        p.run(&[])
            .exits(BLOCKED)
            .says(&["core.hookspath", "the commit was refused"]);

        p.git(&["config", "core.hooksPath", "/dev/null"]);
        p.ok(&["resume"]);
        p.finish().exits(DONE);
    }
}

#[test]
fn new_source_files_that_git_ignores_are_named_and_build_output_is_not() {
    let p = Project::new();
    p.write(".gitignore", "lib/\nbuild/\n*_pb2.py\n").stories(1);
    p.agent("mkdir -p lib build/lib; touch lib/x.py build/lib/y.py z_pb2.py; work; claim");
    let output = p.run(&[]);
    output.exits(DONE).says(&["no commit has them: lib/x.py."]);
}

#[test]
fn an_empty_folder_that_makes_make_skip_the_gate_refuses_the_claim() {
    let p = Project::new();
    p.write("Makefile", "test:\n\ttest ! -e broken\n")
        .gate("make test")
        .stories(1)
        .set("limits.attempts", 1);
    p.agent("touch broken; mkdir -p test; claim");
    p.run(&[])
        .exits(BLOCKED)
        .says(&["in a fresh clone, which lacks the uncommitted test"]);
}
