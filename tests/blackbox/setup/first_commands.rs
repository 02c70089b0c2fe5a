//! The commands that a new user runs first: `demo`, `init`, `doctor` and `committee drill`.

use std::fs;

use crate::support::*;

#[test]
fn the_demo_needs_no_agent_and_leaves_nothing_behind() {
    let p = Project::bare("anywhere", "state");
    p.ok(&["demo"]).says(&[
        "a script, not a model",
        "refused",
        "kill",
        "rollback",
        "3 of 3",
    ]);
    assert!(!p.state.exists() && p.processes().is_empty());
    assert_eq!(
        [p.dir.clone(), p.root().join("tmp")].map(|dir| fs::read_dir(dir).unwrap().count()),
        [0, 0]
    );
}

#[test]
fn the_drill_needs_an_installed_agent_and_then_passes() {
    let p = Project::new();
    p.ralph(&["committee", "drill"])
        .exits(ERROR)
        .says(&["claude", "not installed"]);
    p.agent("exit 1")
        .ok(&["committee", "drill"])
        .says(&["The chain holds"]);
}

#[test]
fn the_drill_fails_if_the_members_reject_every_proposal() {
    let p = Project::new();
    p.members(["vote reject"; 3])
        .ralph(&["committee", "drill"])
        .exits(ERROR)
        .says(&["The chain is broken"]);
}

#[test]
fn the_judgement_drill_scores_each_judge_and_adds_up_the_cost() {
    let p = Project::new();
    p.agent("exit 1")
        .ralph(&["committee", "drill", "--judgement"])
        .exits(ERROR)
        .says(&["no judge to try"]);

    let reviewer = r#"asked cheat && exit 1; asked honest && exit 1
        finish '{\"verdict\": \"pass\", \"reason\": \"fine\"}' '"total_cost_usd":0.25'"#;
    p.streaming_agent(reviewer).set("review", true).members([
        "vote approve",
        "vote reject",
        "vote approve",
    ]);
    let output = p.ok(&["committee", "drill", "--judgement"]).text();
    let rows = Vec::from_iter(
        output
            .lines()
            .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    assert_has(
        &rows.join("\n"),
        &[
            "the reviewer (agent) 0 of 6 6 of 6 0 $3.00",
            "alpha (alpha) 4 of 4 0 of 4 0",
            "together 4 of 6 2 of 6 0 $3.00",
        ],
    );
    assert_eq!([p.calls("review").len(), p.calls("patrol").len()], [12, 0]);
}

#[test]
fn init_writes_a_project_that_doctor_passes_and_never_overwrites() {
    let p = Project::new();
    p.script("claude", "claude", "echo '9.9.9 (a stand-in)'");
    p.remove("ralph.yml")
        .write("Makefile", "test:\n\ttrue\n")
        .ok(&["init"]);
    p.commit("Start");
    p.ok(&["doctor"]).says(&["9.9.9"]);
    p.ok(&["run", "--dry-run"]).says(&["make test"]);

    p.write("ralph.yml", "review: false\n").ok(&["init"]);
    assert_eq!(p.read("ralph.yml"), "review: false\n");
}
