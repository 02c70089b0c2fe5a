//! Done means that a fresh clone passes: leftovers, submodules, and gates that change during a run.

use serde_json::json;

use crate::support::*;

/// Creates a project with no gates in `ralph.yml`.
fn without_gates() -> Project {
    let p = Project::bare("project", "state");
    p.git(&["init", "--quiet", "--template=", "--initial-branch=main"]);
    p.set("review", false).set("limits.attempts", 1);
    p
}

const BRING_TESTS: &str = r"printf 'test:\n\ttest ! -e broken\n' > Makefile";

#[test]
fn a_claim_that_needs_a_persons_untracked_file_is_refused_and_the_next_does_without() {
    let p = Project::new();
    p.stories(1)
        .gate("test -e .env && { test ! -e app.sh || sh app.sh; }")
        .write(".gitignore", ".env\n");
    p.agent("if first_time; then echo '. ./h*.sh' > app.sh; else echo true > app.sh; fi; claim")
        .commit("Start");
    p.write("helper.sh", "true\n").write(".env", "");
    p.ralph(&["run"])
        .exits(DONE)
        .says(&["in a fresh clone, which lacks the uncommitted helper.sh"]);
    assert_has(&p.turn(2).prompt, &["helper.sh", "no commit will hold"]);
    assert!(p.has("helper.sh") && !p.ever_committed("helper.sh"));
}

#[test]
fn gates_that_need_an_untracked_file_from_the_start_stop_the_run_until_it_is_declared() {
    let p = Project::new();
    p.stories(1)
        .gate("test -e local.cfg")
        .agent("work; claim")
        .commit("Start");
    p.write("local.cfg", "")
        .ralph(&["run"])
        .exits(ERROR)
        .says(&["before any work", "local.cfg", "`copy`"]);
    assert!(p.turns().is_empty());
    p.set("copy", json!(["local.cfg"])).ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn gates_may_need_an_untracked_environment_file_from_the_start() {
    let p = Project::new();
    p.stories(1)
        .gate(". ./.env")
        .agent("work; claim")
        .commit("Start");
    p.write(".env", "A=1\n")
        .ralph(&["run"])
        .exits(DONE)
        .says(&["may use the untracked .env"]);
    assert!(!p.ever_committed(".env"));
}

#[test]
fn a_claim_that_needs_new_files_that_git_ignores_is_refused() {
    let p = Project::new();
    p.stories(1)
        .gate("test ! -e app.sh || sh app.sh")
        .write(".gitignore", "lib/\n");
    p.agent(
        "if first_time; then mkdir lib; touch lib/a.sh; echo '. lib/a.sh' > app.sh
        elif ! test -e rows.csv; then touch rows.csv; echo rows.csv >> .gitignore; echo 'cat rows.csv' > app.sh
        else echo lib/ > .gitignore; fi; claim",
    );
    p.run(&[])
        .exits(DONE)
        .says(&["lacks the uncommitted lib/a.sh\n", "lib/a.sh, rows.csv"]);
    assert!(p.ever_committed("rows.csv"));
}

#[test]
fn a_leftover_that_only_a_wildcard_finds_is_noticed() {
    let p = Project::new();
    p.stories(1)
        .set("limits.attempts", 1)
        .gate("test ! -e S1.txt || ls m*.log")
        .agent("work; claim")
        .commit("Start");
    p.write("mine.log", "")
        .ralph(&["run"])
        .exits(BLOCKED)
        .says(&["lacks the uncommitted mine.log"]);
}

#[test]
fn lanes_keep_and_build_on_an_unpushed_commit_in_a_submodule() {
    let p = Project::new();
    p.write("v", "old\n").commit("Start");
    p.git(&["config", "--global", "protocol.file.allow", "always"]);
    p.git(&["clone", "-q", ".", "../library"]);
    p.git(&["submodule", "-q", "add", "../library", "lib"]);
    p.stories(2)
        .set("parallel", 2)
        .gate("test ! -e S1.txt || grep -q new lib/v");
    p.agent(
        "meet 2; work; if on S1; then echo new > lib/v; git -C lib commit -qam New
        else await_file \"$PROJECT/S1.txt\"; fi; claim",
    );
    p.run(&[]).exits(DONE).says(&["(New), which is not pushed"]);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_eq!(p.read("lib/v").trim(), "new");
    assert_eq!(
        p.git(&["rev-parse", "HEAD:lib"]),
        p.git(&["-C", "lib", "rev-parse", "HEAD"])
    );
}

#[test]
fn tests_that_a_story_brings_bind_later_ones_once_they_pass_and_go_with_a_rollback() {
    let p = without_gates();
    p.stories(4).agent(&format!(
        "work; noted again || case $RALPH_STORY in S2) {BRING_TESTS}; touch broken;; S3) rm broken;; S4) touch broken;; esac; claim"
    ));
    p.run(&[])
        .exits(BLOCKED)
        .says(&["it is a gate once it passes", "a gate from here on"]);
    assert_eq!(p.checkpoints(), ["S1", "S2", "S3"]);

    p.note("again").ok(&["rollback", "--to", "S1"]);
    p.ok(&["resume", "--retry", "S4"]);
    p.finish().exits(DONE);
    assert_has(&p.notices(), &["no longer has the check `make test`"]);
}

#[test]
fn another_branchs_configuration_changes_no_gate_and_a_persons_edit_does() {
    let p = Project::new();
    p.stories(1)
        .set("limits.attempts", 1)
        .agent("work; touch broken; claim")
        .commit("Start");
    p.git(&["switch", "-qc", "lax"]);
    p.gate("true").commit("Check nothing");
    p.git(&["switch", "-q", "main"]);
    p.ralph(&["run", "--worktree"]).exits(BLOCKED);

    p.git(&["switch", "-q", "lax"]);
    p.ok(&["resume"]);
    p.finish().exits(BLOCKED);
    assert_has(
        &p.notices(),
        &["the run keeps its settings", "on the branch main"],
    );

    p.git(&["switch", "-q", "main"]);
    p.gate("test -e prd.json").ok(&["resume"]);
    p.finish().exits(DONE);
    assert_has(
        &p.notices(),
        &[
            "gates have changed: removed `! cat broken",
            "added `test -e prd.json`",
        ],
    );
}

#[test]
fn the_story_that_brought_a_gate_can_be_dropped() {
    let p = without_gates();
    p.stories(1)
        .agent(&format!("{BRING_TESTS}; claim"))
        .run(&[])
        .exits(DONE)
        .says(&["a gate from here on"]);
    p.ok(&["drop", "S1"]);
    assert!(!p.has("Makefile"));
}
