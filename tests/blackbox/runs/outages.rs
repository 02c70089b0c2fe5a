//! Failures that are not the story's fault. Every story here has one attempt, which none of them
//! may spend.

use std::time::{Duration, UNIX_EPOCH};

use jiff::{SignedDuration, Timestamp};
use ralph_ipc::DaemonKind;
use serde_json::json;

use crate::support::*;

const SUCCEED: &str = r#"work; finish "$(claim)""#;

fn in_an_hour() -> i64 {
    Timestamp::now().as_second() + 3600
}

/// Waits until the run is waiting, and returns the time of its next try.
fn waits_until(p: &Project) -> Timestamp {
    let waiting = eventually("the run to wait", || p.events("run.waiting").pop());
    waiting.data["until"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_usage_limit_is_waited_out_and_the_work_so_far_is_kept() {
    let p = Project::with_one_attempt(1);
    p.agent(
        r#"if first_time; then
             touch half; note reset $(($(date +%s) + 1))
             echo "Claude AI usage limit reached|$(cat "$SCRATCH/reset")"; exit 1
           fi; work; claim"#,
    );
    p.run(&[]).exits(DONE).says(&["usage limit"]);
    assert!(
        p.turn(2).at >= UNIX_EPOCH + Duration::from_secs(p.await_note("reset").parse().unwrap())
    );
    assert_eq!(p.turn(2).attempt, Some(1));
    assert!(p.ever_committed("half"));
}

#[test]
fn a_long_wait_survives_a_crash_and_resume_cuts_it_short() {
    let p = Project::with_one_attempt(1);
    let reset = in_an_hour();
    p.streaming_agent(&format!(
        r#"if first_time; then
             rate_limit '"status": "rejected", "resetsAt": {reset}'; fail 'No more' '"api_error_status": 429'
           fi; {SUCCEED}"#
    ));
    let until = waits_until(p.start());
    assert!((0..=10).contains(&(until.as_second() - reset)), "{until}");

    p.crash(&[DaemonKind::Executor]);
    p.await_state("waiting");
    assert_eq!(waits_until(&p), until);
    assert_eq!(p.turns().len(), 1);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn a_transient_error_in_a_review_repeats_only_the_review() {
    let p = Project::with_one_attempt(1);
    p.reviewed_agent(
        "work; claim",
        "first_time && echo 'API Error: 529 Overloaded' >&2 && exit 1; verdict pass",
    );
    p.run(&[]).exits(DONE);
    assert_eq!(p.turns().len(), 1);
    assert_eq!(p.calls("review").len(), 2);
}

#[test]
fn an_expired_login_waits_for_a_person_and_probes_slowly() {
    let p = Project::with_one_attempt(1);
    p.streaming_agent(&format!(
        r#"noted login || fail 'Who are you?' '"api_error_status": 401'; {SUCCEED}"#
    ));
    let began = Timestamp::now();
    assert!(waits_until(p.start()) > began + SignedDuration::from_secs(30));
    p.ok(&["status"]).says(&["needs a person", "ralph resume"]);

    p.note("login").ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn fallbacks_are_used_one_after_another() {
    let p = Project::with_one_attempt(2);
    p.agent(&format!(
        "echo 'Claude AI usage limit reached|{}'; exit 1",
        in_an_hour()
    ));
    let broke = p.script(
        "second",
        "text",
        "echo 'Credit balance is too low' >&2; exit 1",
    );
    p.set(
        "fallback",
        json!([broke, p.script("third", "text", "work; claim")]),
    );
    p.run(&[]).exits(DONE);
    let scripts: Vec<_> = p.all_calls().into_iter().map(|call| call.script).collect();
    assert_eq!(scripts, ["agent", "second", "third", "third"]);
}

#[test]
fn agents_that_reach_no_model_spend_no_attempt_of_an_implementer_or_a_reviewer() {
    let p = Project::with_one_attempt(1);
    p.set("review", true)
        .streaming_agent("echo 'Run the install script again.' >&2; exit 1");
    let hollow = p.script(
        "hollow",
        "claude",
        r#"finish '' '"usage": {"output_tokens": 0}'"#,
    );
    let limited =
        r#"if [ "$RALPH_STEP" = review ]; then echo "You've hit your limit"; else work; claim; fi"#;
    let fallbacks = [
        hollow,
        p.script("limited", "text", limited),
        p.script("last", "text", "verdict pass"),
    ];
    p.set("fallback", json!(fallbacks))
        .run(&[])
        .exits(DONE)
        .says(&["Run the install script again."]);
    let scripts: Vec<_> = p.all_calls().into_iter().map(|call| call.script).collect();
    assert_eq!(scripts, ["agent", "hollow", "limited", "limited", "last"]);
}

#[test]
fn a_stall_before_any_model_answered_is_killed_and_spends_no_attempt() {
    let p = Project::with_one_attempt(1);
    p.set("committee.stall", "1s").streaming_agent("hang");
    p.set(
        "fallback",
        json!([p.script("spare", "text", "work; claim")]),
    )
    .run(&[])
    .exits(DONE);
    assert_has(&p.await_applied("kill").reason, &["stalled"]);
    let calls: Vec<_> = p
        .all_calls()
        .into_iter()
        .map(|call| (call.script, call.attempt))
        .collect();
    assert_eq!(
        calls,
        [("agent".to_owned(), Some(1)), ("spare".to_owned(), Some(1))]
    );
}

#[test]
fn a_changed_file_shows_that_a_model_answered() {
    let p = Project::with_one_attempt(2);
    p.agent(r#"work; on S1 && echo 'out of cheese' >&2 && exit 1; echo "You've hit your limit""#);
    p.set("limits.turns", 1)
        .run(&[])
        .exits(BLOCKED)
        .says(&["out of cheese"]);
    assert_eq!(p.events("agent.out"), []);
}

#[test]
fn a_run_waits_once_it_has_used_its_quota() {
    let p = Project::with_one_attempt(3);
    let reset = in_an_hour();
    p.set("limits.quota", "80%").streaming_agent(&format!(
        r#"used=0.85; on S1 && used=0.75
           rate_limit '"status": "allowed_warning", "resetsAt": {reset}, "utilization": '$used; {SUCCEED}"#
    ));
    assert_eq!(waits_until(p.start()).as_second(), reset);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    p.ok(&["status"]).says(&["85%"]);
}

#[test]
fn output_that_mentions_limits_is_no_outage_whether_the_turn_succeeds_or_fails() {
    let p = Project::with_one_attempt(2);
    p.streaming_agent(&format!(
        r#"tool 'cat api.log' 'API Error: 429 Claude AI usage limit reached|{}'; work
           on S1 || exit 1; finish "Invalid API key is now handled. $(claim)""#,
        in_an_hour()
    ));
    p.run(&[]).exits(BLOCKED);
    assert_eq!(p.checkpoints(), ["S1"]);
    assert_eq!(p.events("agent.out"), []);
}

#[test]
fn what_a_person_commits_during_a_wait_is_theirs() {
    let p = Project::with_one_attempt(1);
    p.agent("if first_time; then echo 'Error: out of credits' >&2; exit 1; fi; work; give_up 'too hard'")
        .start();
    until("the checkout to be handed over", || {
        !p.events("run.released").is_empty()
    });
    assert_eq!(p.run_state(), "waiting");
    let mine = p.write("mine", "").commit("Mend the wrapper");
    p.ok(&["resume"]);
    p.finish().exits(BLOCKED);
    assert!(p.is_on_branch(&mine) && p.has("mine"));
}

#[test]
fn a_commit_that_cannot_be_signed_waits_for_a_person_with_the_work_intact() {
    let p = Project::with_one_attempt(1);
    p.agent("work; claim").commit("Start");
    p.git(&["config", "gpg.program", "false"]);
    p.git(&["config", "commit.gpgsign", "true"]);
    p.ralph(&["run"])
        .exits(ERROR)
        .says(&["git cannot commit", "gpg", "ralph resume"]);

    p.git(&["config", "commit.gpgsign", "false"]);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns().len(), 1);
    assert_eq!(p.checkpoints().len(), 1);
}
