//! `limits.until`

use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;
use serde_json::Value;

use crate::support::*;

/// Returns the deadline in the last event with this topic.
fn deadline(p: &Project, topic: &str) -> Timestamp {
    let event = eventually(topic, || p.events(topic).pop());
    let at = event.data["settings"]["limits"]["until"].as_str();
    at.unwrap().parse().unwrap()
}

/// Shortens the deadline of a paused run, and returns once it has gone on with that.
fn resume_with(p: &Project, written: &str) -> Timestamp {
    p.set("limits.until", written).ok(&["resume"]);
    deadline(p, "run.configured")
}

#[test]
fn no_step_starts_after_it_and_a_resume_takes_the_next_such_time() {
    let p = Project::with_one_attempt(1);
    p.set("limits.until", "in 1h")
        .agent("until noted go; do sleep 0.05; done; work; claim");
    p.start().turn(1);
    p.ok(&["pause"]);
    let first = resume_with(&p, "in 3s");
    until("the deadline", || Timestamp::now() > first);
    let steps = p.events("step.started").len();
    p.note("go").finish().exits(LIMIT);
    assert_has(&p.run_reason(), &["limits.until"]);
    assert_eq!(p.events("step.started").len(), steps);

    p.ok(&["resume"]);
    assert!(deadline(&p, "run.configured") > first);
    until("the next step", || p.events("step.started").len() > steps);
    assert_eq!(p.turns().len(), 1);
}

#[test]
fn a_wait_ends_with_it_and_a_date_that_has_passed_is_refused() {
    let p = Project::with_one_attempt(1);
    let reset = Timestamp::now().as_second() + 3600;
    p.agent(&format!(
        "noted free || {{ echo 'Claude AI usage limit reached|{reset}'; exit 1; }}; work; claim"
    ));
    p.start().await_state("waiting");
    let soon = Timestamp::now() + SignedDuration::from_secs(5);
    resume_with(&p, &soon.to_string());
    p.finish().exits(LIMIT);
    assert_has(&p.run_reason(), &["limits.until"]);

    let remedy = ["which has passed", "later time"];
    p.ralph(&["resume"]).exits(1).says(&remedy);
    p.run(&[]).exits(1).says(&remedy);
    p.note("free").set("limits.until", "none").ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn it_is_fixed_at_the_start_and_outlasts_a_reload_and_a_crash() {
    let p = Project::with_one_attempt(1);
    p.set("limits.until", "in 1h").agent("linger");
    p.start().turn(1);
    let fixed = deadline(&p, "run.created");
    p.crash(&[DaemonKind::Executor]);
    p.turn(2);
    signal(p.daemon(DaemonKind::Executor), Signal::SIGHUP);
    assert_eq!(deadline(&p, "run.configured"), fixed);
}

#[test]
fn a_run_that_was_down_over_it_starts_nothing() {
    let p = Project::with_one_attempt(1);
    p.agent("linger").start().turn(1);
    p.ok(&["pause"]);
    let at = resume_with(&p, "in 3s");
    let executor = p.daemon(DaemonKind::Executor);
    signal(executor, Signal::SIGSTOP);
    until("the deadline", || Timestamp::now() > at);
    p.crash(&[DaemonKind::Executor]);
    p.await_state("limit");
    assert_eq!(p.turns().len(), 1);
}

#[test]
fn a_dry_run_shows_it_in_the_callers_zone() {
    let mut p = Project::with_one_attempt(1);
    p.env.insert("TZ".into(), "JST-9".into());
    p.set("limits.until", "Mon 7am").agent("work; claim");
    p.ok(&["run", "--dry-run"]).says(&["until Mon", "07:00:00"]);
    let json: Value = p.ok(&["run", "--dry-run", "--json"]).json();
    assert!(json["until"].as_str().unwrap().ends_with("T22:00:00Z"));
}
