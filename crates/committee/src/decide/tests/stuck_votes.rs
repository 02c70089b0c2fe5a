//! A vote ends, or a person is told what it waits for.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::Member::{Alpha, Beta, Gamma};
use ralph_model::turn::{Outage, OutageKind};
use ralph_model::vote::Choice::{Approve, Reject};

use super::*;

const LIMIT: OutageKind = OutageKind::UsageLimit { resets_at: None };

fn holding() -> Harness {
    let mut harness = Harness::new(&Member::ALL);
    let attempt = harness.work();
    harness.emit(held(attempt, None));
    harness
}

fn out(kind: OutageKind) -> Result<Choice, NoAnswer> {
    Err(NoAnswer::Outage(Outage {
        kind,
        message: "not now".into(),
    }))
}

/// What the executor is told, in brief.
fn reported(harness: &Harness) -> Vec<String> {
    let brief = |request: &CommitteeUpdate| match request {
        CommitteeUpdate::VoteWaiting { wait, .. } => {
            Some(wait.clone().map_or("over".into(), |wait| wait.reason))
        }
        CommitteeUpdate::MemberOut { member, .. } => Some(format!("{member} is out")),
        _ => None,
    };
    harness
        .supervised()
        .outbox
        .iter()
        .filter_map(brief)
        .collect()
}

#[test]
fn a_tie_that_waits_for_a_usage_limit_is_told_once_and_so_is_its_end() {
    let mut harness = holding();
    harness.answer(Gamma, out(LIMIT));
    harness.answer(Alpha, Ok(Approve));
    assert_eq!(reported(&harness), [""; 0]);
    harness.answer(Beta, Ok(Reject));
    harness.wait(STALL);
    harness.answer(Gamma, out(LIMIT));
    harness.restart();
    harness.wait(STALL);
    let wait = "gamma, whose agent is at a usage limit (not now); `ralph resume` tries again now";
    assert_eq!(reported(&harness), [wait]);
    harness.answer(Gamma, Ok(Approve));
    assert_eq!(reported(&harness), [wait, "over"]);
}

#[test]
fn passing_errors_are_told_only_once_they_persist() {
    let mut harness = holding();
    harness.answer(Alpha, Ok(Approve));
    for _ in 0..3 {
        assert_eq!(reported(&harness), [""; 0]);
        [Beta, Gamma]
            .into_iter()
            .for_each(|member| harness.answer(member, out(OutageKind::Transient)));
        harness.wait(SECOND * 20);
    }
    assert!(
        reported(&harness)[0].starts_with("beta, whose agent keeps failing (not now) and gamma")
    );
}

#[test]
fn a_resume_asks_waiting_members_at_once_and_keeps_the_vote() {
    let mut harness = holding();
    Member::ALL
        .into_iter()
        .for_each(|member| harness.answer(member, out(LIMIT)));
    harness.emit(Event::RunResumed {
        reopened: Vec::new(),
    });
    assert_eq!(harness.asked().len(), 3);
    assert_eq!(harness.votes.len(), 1);
    assert_eq!(&*reported(&harness)[1], "over");
}

#[test]
fn an_agent_without_a_login_is_reported_once_though_the_vote_ends() {
    let mut harness = holding();
    [Alpha, Beta]
        .into_iter()
        .for_each(|member| harness.answer(member, out(OutageKind::NeedsPerson)));
    assert_eq!(
        (harness.log(), reported(&harness)),
        (
            vec![("bent-tests", VoteOutcome::Passed)],
            vec!["alpha is out".into()]
        )
    );

    harness.propose(Power::Stop).unwrap();
    harness.answer(Alpha, Ok(Reject));
    harness.answer(Gamma, out(OutageKind::NeedsPerson));
    assert_eq!(reported(&harness), ["alpha is out", "gamma is out"]);
}

#[test]
fn a_vote_that_restarts_keep_interrupting_is_reported() {
    let mut harness = holding();
    for _ in 0..3 {
        assert_eq!(reported(&harness), [""; 0]);
        harness.restart();
    }
    assert!(reported(&harness)[0].contains("keeps being restarted"));
}

#[test]
fn a_vote_that_waits_for_a_hung_measurement_is_reported() {
    let mut harness = Harness::new(&[]);
    let attempt = harness.work();
    harness.now = after(harness.now, SECOND);
    let record = harness.journal(held(attempt, None));
    harness
        .committee
        .handle_feed(FeedEvent::Record(Box::new(record)), harness.now);
    for _ in 0..STALL.as_secs() {
        harness.now = after(harness.now, SECOND);
        harness
            .committee
            .handle_feed(FeedEvent::Heartbeat, harness.now);
        harness.committee.advance(harness.now);
    }
    assert_eq!(
        reported(&harness),
        ["a measurement of the run's files and processes, which hangs"]
    );
}
