//! What limits all runs together: an agent's usage limit, and the day's budget.

use std::time::UNIX_EPOCH;

use jiff::{SignedDuration, Timestamp};
use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use crate::support::*;

/// One model call of 100,000 tokens, in Claude Code's stream.
const SPEND: &str = r#"echo '{"type":"assistant","message":{"usage":{"input_tokens":100000}}}'"#;

/// Starts a run beside any others, and returns its id.
fn start(p: &Project, part: &str) -> String {
    p.run(&["--detach", "--worktree", &format!("Make part {part}")])
        .exits(DONE);
    p.run_id()
}

/// Waits until the run has this state, and returns the reason.
fn await_state(p: &Project, id: &str, state: &str) -> String {
    eventually(&format!("run {id} to be {state}"), || {
        let status = p.status();
        let mut runs = status["runs"].as_array()?.iter();
        let run = runs.find(|run| run["id"] == id && run["state"] == state)?;
        Some(run["reason"].as_str()?.to_owned())
    })
}

fn set_daily(p: &Project, daily: Value) {
    p.set_user_key("queue", json!({"daily": daily}));
}

/// Gives the project a zone in which midnight comes after `left`, and returns that instant.
fn midnight_in(p: &mut Project, left: SignedDuration) -> Timestamp {
    let second = (Timestamp::now() + left).as_second();
    let west = second % 86_400;
    let zone = format!("AAA{}:{:02}:{:02}", west / 3600, west / 60 % 60, west % 60);
    p.env.insert("TZ".into(), zone.into());
    Timestamp::from_second(second).unwrap()
}

#[test]
fn one_runs_usage_limit_holds_the_others_until_a_resumed_one_gets_an_answer() {
    let p = Project::new();
    let reset = Timestamp::now().as_second() + 3600;
    p.agent(&format!(
        "noted free || {{ echo 'Claude AI usage limit reached|{reset}'; exit 1; }}; touch made; claim"
    ));
    let first = start(&p, "One");
    await_state(&p, &first, "waiting");
    p.crash(&[DaemonKind::Executor]);
    let later = ["Two", "Three"].map(|part| start(&p, part));
    for id in &later {
        assert_has(&await_state(&p, id, "waiting"), &["usage limit", &first]);
    }
    assert_eq!(p.all_calls().len(), 1);

    p.set(
        "fallback",
        json!([p.script("other", "text", "touch made; claim")]),
    );
    await_state(&p, &start(&p, "Four"), "done");
    let scripts = Vec::from_iter(p.all_calls().into_iter().map(|call| call.script));
    assert_eq!(scripts, ["agent", "other"]);

    p.note("free").ok(&["resume", "--run", &later[0]]);
    for id in later.iter().chain([&first]) {
        await_state(&p, id, "done");
    }
}

#[test]
fn the_days_budget_holds_all_runs_across_a_crash_until_it_is_raised() {
    let mut p = Project::new();
    let midnight = midnight_in(&mut p, SignedDuration::from_hours(12));
    set_daily(&p, json!({"tokens": "200k"}));
    p.streaming_agent(&format!(
        r#"if noted raised; then touch made; finish "$(claim)"; else {SPEND}; linger; fi"#
    ));
    let [one, two] = ["One", "Two"].map(|part| start(&p, part));
    let words = ["200000 tokens", "queue.daily.tokens", &midnight.to_string()];
    for id in [&one, &two] {
        assert_has(&await_state(&p, id, "waiting"), &words);
    }
    assert!(p.all_calls().iter().all(|call| !is_alive(call.pid)));

    p.crash(&[DaemonKind::Executor]);
    assert_has(&await_state(&p, &start(&p, "Three"), "waiting"), &words);
    assert_eq!(p.all_calls().len(), 2);

    set_daily(&p, json!({"tokens": "1M"}));
    p.note("raised").ok(&["resume", "--run", &one]);
    await_state(&p, &one, "done");
}

#[test]
fn a_run_goes_on_by_itself_at_midnight() {
    let mut p = Project::with_one_attempt(1);
    let midnight = midnight_in(&mut p, SignedDuration::from_secs(15));
    set_daily(&p, json!({"cost_usd": 1}));
    p.streaming_agent(&format!(
        r#"if first_time; then touch half; {SPEND}; linger; else work; finish "$(claim)"; fi"#
    ));
    p.run(&[]).exits(DONE).says(&["queue.daily.cost_usd"]);
    let second_turn = p.turn(2).at.duration_since(UNIX_EPOCH).unwrap();
    assert!(second_turn.as_secs_f64() >= midnight.as_second() as f64);
    assert!(p.ever_committed("half"));
}

#[test]
fn an_agent_that_reports_no_cost_is_warned_of() {
    let p = Project::with_one_attempt(1);
    set_daily(&p, json!({"cost_usd": 5}));
    p.agent("work; claim")
        .run(&[])
        .exits(DONE)
        .says(&["cannot count"]);
}
