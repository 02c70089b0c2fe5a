//! Gates that agents can neither read nor see the output of.

use std::fs;

use serde_json::json;

use crate::support::*;

/// It is in the command, in the script, in its output, in its tests' names and in a file that it writes.
const MARK: &str = "holdout-5f3a";

/// The gate passes once there is a file `right`. The agent makes that on its second attempt, after running `pry`.
fn with_hidden_gate(pry: &str) -> Project {
    let p = Project::new();
    let script = format!(
        "echo {MARK} > leak.txt; echo 1..1; . {MARK}.inc; test -e right || {{ echo 'not ok 1 {MARK}'; exit 1; }}; echo 'ok 1 {MARK}'\n"
    );
    let folder = p.home().join("checks");
    p.write(
        folder.join(format!("{MARK}.sh")),
        script.replace(". ", &format!(". {}/", folder.display())),
    );
    p.write(folder.join(format!("{MARK}.inc")), "");
    let gate =
        json!({"name": "secret", "command": format!("sh ~/checks/{MARK}.sh"), "hidden": true});
    p.set("gates", json!([gate, "true"]))
        .stories(1)
        .members(["vote reject"; 3]);
    p.reviewed_agent(
        &format!("first_time || {{ {pry}\ntouch right; }}; work; claim"),
        "verdict pass",
    );
    p
}

#[test]
fn agents_learn_only_that_it_failed_and_the_person_has_its_output() {
    let p = with_hidden_gate(
        "ralph events --json > $SCRATCH/events; ralph status --json >> $SCRATCH/events",
    );
    p.run(&[]).exits(DONE);
    assert_has(
        &p.turn(2).prompt,
        &["`secret` failed, and is hidden", "Hidden checks"],
    );
    let mut seen = Vec::from_iter(p.all_calls().into_iter().map(|call| call.prompt));
    seen.extend([
        p.noted("events").unwrap(),
        p.ok(&["events", "--json"]).text(),
        p.read("progress.txt"),
    ]);
    let run = p.state.join("runs").join(p.run_id());
    seen.extend(
        fs::read_dir(run.join("logs"))
            .unwrap()
            .map(|log| fs::read_to_string(log.unwrap().path()).unwrap_or_default()),
    );
    assert_has(&seen.concat(), &["gates.ran"]);
    assert_eq!(seen.iter().find(|text| text.contains(MARK)), None);
    assert!(!p.has("leak.txt") && !p.ever_committed("leak.txt"));
    assert_has(
        &p.read(run.join("hidden-gates/secret-0.log")),
        &[&format!("ok 1 {MARK}")],
    );
}

#[test]
fn it_still_runs_after_a_stop() {
    let p = with_hidden_gate(":");
    p.set("limits.attempts", 1).run(&[]).exits(BLOCKED);
    p.ok(&["resume", "--retry", "S1"]);
    p.finish().exits(DONE);
    assert!(!p.ok(&["events", "--json"]).text().contains(MARK));
}

#[test]
fn a_script_in_the_project_gets_a_warning() {
    let p = Project::with_one_attempt(1);
    p.set(
        "gates",
        json!([{"name": "secret", "command": "test -e prd.json", "hidden": true}]),
    );
    p.agent("work; claim").run(&[]).exits(DONE);
    assert_has(
        &p.notices(),
        &["`secret` is hidden from prompts and the journal, but"],
    );
}

#[test]
fn the_work_may_not_make_its_tests_vanish_but_a_person_may() {
    for (agent, code) in [("touch skip", BLOCKED), ("rm $SCRATCH/two", DONE)] {
        let p = Project::with_one_attempt(1);
        let script = "echo ok 1; if [ -e $SCRATCH/two ] && [ ! -e skip ]; then echo ok 2; echo 1..2; else echo 1..1; fi\n";
        p.write(p.home().join("checks/a.sh"), script).note("two");
        p.set(
            "gates",
            json!([{"name": "secret", "command": "sh ~/checks/a.sh", "hidden": true}]),
        );
        p.agent(&format!("{agent}; work; claim"))
            .run(&[])
            .exits(code);
    }
}
