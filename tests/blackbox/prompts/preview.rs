//! `ralph prompt`

use ralph_ipc::DaemonKind;
use serde_json::Value;

use crate::support::*;

#[test]
fn before_a_run_it_prints_what_is_then_sent_and_starts_nothing() {
    let p = Project::new();
    p.stories(2).write("AGENTS.md", "Money is in cents.\n");
    p.agent("work; claim").commit("Start");
    let printed = p.ok(&["prompt"]);
    assert_has(
        &printed.stderr,
        &["The project's conventions", "bytes in all"],
    );
    let json: Value = p
        .ok(&["prompt", "review", "--story", "S2", "--json"])
        .json();
    let sections = json["sections"].as_array().unwrap().iter();
    let bytes: u64 = sections.map(|it| it["bytes"].as_u64().unwrap()).sum();
    assert_eq!(bytes, json["prompt"].as_str().unwrap().len() as u64);
    assert_has(
        json["prompt"].as_str().unwrap(),
        &["You are reviewing", "S2: Part 2"],
    );
    for step in ["ballot", "patrol"] {
        p.ok(&["prompt", step])
            .says(&["committee of three", "Money is in cents."]);
    }
    assert!(p.daemon_pid(DaemonKind::Executor).is_none() && p.uncommitted().is_empty());
    assert!(!p.has(".ralph"));

    p.ralph(&["run"]).exits(DONE);
    assert_eq!(printed.stdout, p.turn(1).prompt);
}

#[test]
fn it_takes_the_task_that_a_run_would_be_given() {
    let p = Project::new();
    p.stories(1).agent("work; claim");
    p.write("later.md", "- [ ] Round the prices\n- [ ] Add tax\n");
    p.commit("Start");
    let printed = p.ok(&["prompt", "--task", "later.md"]);
    assert_has(&printed.stdout, &["Round the prices"]);
    p.ralph(&["prompt", "--task", "ltaer.md"])
        .exits(ERROR)
        .says(&["there is no file ltaer.md"]);
    p.ralph(&["run", "later.md"]).exits(DONE);
    assert_eq!(printed.stdout, p.turn(1).prompt);
}

#[test]
fn in_a_run_it_prints_the_retry_and_takes_up_a_template_while_the_run_is_halted() {
    let p = Project::new();
    p.stories(1)
        .agent("if first_time; then work; echo LOOSE > broken; claim; else linger; fi");
    let retry = p.start_lingering();
    assert_eq!(p.ok(&["prompt"]).stdout, retry.prompt);
    p.ok(&["stop"]);
    p.ok(&["shutdown"]);
    p.write(".ralph/prompts/implement.md", "Mine: {{ failure.output }}");
    assert_eq!(p.ok(&["prompt", "implement"]).stdout, "Mine: LOOSE");
}

#[test]
fn what_cannot_be_shown_is_explained() {
    let p = Project::new();
    p.stories(1).agent("claim");
    p.ralph(&["prompt"]).exits(ERROR).says(&["no commit yet"]);
    p.commit("Start");
    p.ralph(&["prompt", "--story", "S9"])
        .exits(ERROR)
        .says(&["no story `S9`"]);
    p.ralph(&["prompt", "judge"])
        .exits(ERROR)
        .says(&["ralph logs --prompts"]);
    p.ralph(&["prompt", "reveiw"])
        .exits(USAGE)
        .says(&["review"]);
    p.write(".ralph/prompts/implement.md", "\n{{ story | qoute }}");
    p.ralph(&["prompt"]).exits(ERROR).says(&["implement.md:2"]);
}
