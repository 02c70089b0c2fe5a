//! A usage limit is waited out, from the reset that the real agent states.

use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, ToSpan, Unit};
use ralph_model::Event;
use ralph_model::turn::{OutageKind, Step};

use crate::agents::Agent;
use crate::harness::{self, Harness};
use crate::sample_plan;
use crate::support::DONE;

const LATEST_RETRY: SignedDuration = SignedDuration::from_secs(10);

/// Returns a reset time that is late enough for the agent to fail first, and for a backoff to have
/// tried again.
fn soon(now: Timestamp, unit: Unit) -> Timestamp {
    let rounding = TimestampRound::new().smallest(unit).mode(RoundMode::Ceil);
    (now + 20.seconds())
        .round(rounding)
        .expect("the unit divides a day")
}

fn wait_out_the_limit(harness: &Harness) {
    sample_plan::write(&harness.project, &["hello"]);
    sample_plan::put_members_on_rules(&harness.project);
    // With one attempt, the story is blocked if the outage counts as a failure.
    harness.project.set("limits.attempts", 1);
    harness.ralph(&["run"]).exits(DONE);

    let reset = harness.model.reset().expect("a request was refused");
    let mut outages = Vec::new();
    let mut turns = Vec::new();
    let mut waited = false;
    for entry in harness.journal() {
        match entry.event {
            Event::AgentOut { outage, .. } => outages.push(outage.kind),
            Event::StepStarted {
                step: Step::Implement,
                ..
            } => turns.push(entry.at),
            Event::RunWaiting {
                needs_person: false,
                ..
            } => waited = true,
            _ => {}
        }
    }
    assert_eq!(
        outages,
        [OutageKind::UsageLimit {
            resets_at: Some(reset)
        }]
    );
    assert!(waited, "the run never said that it was waiting");
    let [_refused, retry] = turns[..] else {
        panic!("turns began at {turns:?}")
    };
    assert!(
        (reset..=reset + LATEST_RETRY).contains(&retry),
        "reset at {reset}, tried again at {retry}"
    );
    assert!(harness.project.votes().is_empty(), "a wait is no stall");
    sample_plan::assert_done(harness, &["hello"]);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude() {
    harness::with(
        Agent::ClaudeSubscriber,
        sample_plan::successful_moves,
        |harness| {
            harness
                .model
                .impose_usage_limit(|now| soon(now, Unit::Second));
            wait_out_the_limit(harness);
        },
    );
}

#[test]
#[ignore = "installs and runs a real agent"]
fn codex() {
    harness::with(Agent::Codex, sample_plan::successful_moves, |harness| {
        // Codex states the reset to the minute, in local time, and names no zone.
        harness.project.env.insert("TZ".into(), "IST-5:30".into());
        harness
            .model
            .impose_usage_limit(|now| soon(now, Unit::Minute));
        wait_out_the_limit(harness);
    });
}
