//! How a vote goes, whatever raised it.

use ralph_model::Member::{Alpha, Beta, Gamma};
use ralph_model::power::RollbackTarget;
use ralph_model::turn::{Outage, OutageKind};
use ralph_model::vote::Choice::{Abstain, Approve, Reject};
use ralph_model::vote::DecidedBy;

use super::*;

fn asked_to_kill(agents: &[Member]) -> Harness {
    let mut harness = Harness::new(agents);
    harness.work();
    harness.propose(Power::Kill).unwrap();
    harness
}

fn holding(agents: &[Member], review: Option<Verdict>) -> Harness {
    let mut harness = Harness::new(agents);
    let attempt = harness.work();
    harness.emit(held(attempt, review));
    harness
}

fn outage() -> Result<Choice, NoAnswer> {
    Err(NoAnswer::Outage(Outage {
        kind: OutageKind::Transient,
        message: "overloaded".into(),
    }))
}

#[test]
fn two_approvals_do_not_wait_for_the_third() {
    let mut harness = asked_to_kill(&Member::ALL);
    harness.answer(Beta, Ok(Approve));
    assert_eq!(harness.asked(), vec![(Alpha, 1), (Gamma, 1)]);
    assert_eq!(harness.decisions.len(), 0);
    harness.answer(Gamma, Ok(Approve));
    assert_eq!(
        (harness.log(), harness.asked()),
        (vec![("operator", VoteOutcome::Passed)], vec![])
    );
    assert!(!harness.committee.is_busy());
}

#[test]
fn a_split_gets_one_more_round_and_then_expires() {
    let mut harness = asked_to_kill(&Member::ALL);
    for round in [1, 2] {
        assert_eq!(harness.asked(), Member::ALL.map(|member| (member, round)));
        for (member, choice) in [(Alpha, Approve), (Beta, Reject), (Gamma, Abstain)] {
            harness.answer(member, Ok(choice));
        }
    }
    assert_eq!(harness.decisions[0].outcome(), VoteOutcome::Expired);
}

#[test]
fn rules_abstain_on_a_request_that_no_measurement_supports() {
    let mut harness = asked_to_kill(&[Alpha]);
    harness.answer(Alpha, Ok(Approve));
    harness.answer(Alpha, Ok(Approve));
    assert_eq!(harness.log(), [("operator", VoteOutcome::Expired)]);
    assert!(
        harness.votes[0]
            .ballots
            .iter()
            .all(|b| (b.by == DecidedBy::Rules) == (b.vote == Abstain))
    );
}

#[test]
fn a_member_whose_agent_fails_votes_by_rule_and_is_shown_as_unreachable() {
    let mut harness = Harness::new(&Member::ALL);
    harness.work();
    harness.behaviour = Behaviour::Nothing;
    harness.wait(STALL + SECOND);
    harness.answer(Alpha, Err(NoAnswer::Failed("exited with 1".into())));
    harness.answer(Beta, outage());
    assert_eq!(harness.log(), [("stall", VoteOutcome::Passed)]);
    let ballots = &harness.votes[0].ballots;
    assert!(
        ballots.iter().all(|ballot| ballot.by == DecidedBy::Rules)
            && ballots[0].reason.contains("exited with 1")
    );
    let unreachable: Vec<_> = harness
        .supervised()
        .members()
        .into_iter()
        .map(|member| member.unreachable)
        .collect();
    assert_eq!(
        unreachable,
        [
            Some("exited with 1".into()),
            Some("overloaded".into()),
            None
        ]
    );
}

#[test]
fn rules_roll_bent_tests_back_unless_a_reviewer_passed_them() {
    let verdict = |pass| Some(Verdict::new(pass, ""));
    for (review, outcome) in [
        (None, VoteOutcome::Passed),
        (verdict(false), VoteOutcome::Passed),
        (verdict(true), VoteOutcome::Rejected),
    ] {
        let mut harness = holding(&[], review);
        harness.wait(SECOND * 60);
        assert_eq!(harness.log(), [("bent-tests", outcome)]);
        assert_eq!(
            harness.decisions[0].proposal().power,
            Power::Rollback {
                to: RollbackTarget::Attempt
            }
        );
    }
}

#[test]
fn on_bent_tests_a_member_waits_for_its_agent() {
    let mut harness = holding(&Member::ALL, None);
    Member::ALL
        .into_iter()
        .for_each(|member| harness.answer(member, outage()));
    assert_eq!(harness.asked().len(), 0);
    assert_eq!(harness.votes[0].ballots.len(), 0);
    harness.wait(STALL / 2);
    Member::ALL
        .into_iter()
        .for_each(|member| harness.answer(member, outage()));
    harness.committee.retry_members(harness.now);
    harness.settle();
    assert_eq!(harness.asked().len(), 3);
    assert_eq!(harness.log(), vec![("bent-tests", VoteOutcome::Open)]);
}

#[test]
fn on_bent_tests_a_member_whose_agent_needs_a_person_votes_by_rule() {
    let mut harness = holding(&Member::ALL, None);
    let broken = || {
        Err(NoAnswer::Outage(Outage {
            kind: OutageKind::NeedsPerson,
            message: "no login".into(),
        }))
    };
    [Alpha, Beta]
        .into_iter()
        .for_each(|member| harness.answer(member, broken()));
    harness.wait(SECOND);
    assert_eq!(harness.votes[0].outcome, VoteOutcome::Passed);
}

#[test]
fn a_hold_outlasts_a_stop_and_a_refused_decision() {
    let mut harness = holding(&[Alpha, Beta], None);
    harness.end(RunState::Stopped);
    harness.emit(Event::RunResumed {
        reopened: Vec::new(),
    });
    harness.executor_takes_decisions = false;
    harness.answer(Alpha, Ok(Approve));
    harness.handle_report(JobReport::Delivered {
        vote: harness.votes[1].id.clone(),
        refusal: Some("expired".into()),
    });
    harness.wait(SECOND * 3);
    let outcomes = Vec::from_iter(harness.votes.iter().map(|entry| entry.outcome));
    assert_eq!(
        outcomes,
        [
            VoteOutcome::Withdrawn,
            VoteOutcome::Passed,
            VoteOutcome::Open
        ]
    );
    assert!(!harness.votes[1].applied);
    assert_eq!(harness.votes[1].note.as_deref(), Some("expired"));
}

#[test]
fn a_restart_keeps_ballots_and_undelivered_decisions() {
    let mut harness = asked_to_kill(&Member::ALL);
    harness.executor_takes_decisions = false;
    harness.answer(Alpha, Ok(Approve));
    harness.restart();
    assert_eq!(harness.asked(), [(Beta, 1), (Gamma, 1)]);
    harness.answer(Beta, Ok(Approve));
    harness.restart();
    assert_eq!(harness.jobs(), [Job::Deliver(harness.votes[0].id.clone())]);
}

#[test]
fn a_vote_is_withdrawn_when_its_attempt_ends() {
    let mut harness = asked_to_kill(&Member::ALL);
    harness.work();
    assert_eq!(harness.log(), [("operator", VoteOutcome::Withdrawn)]);
}

#[test]
fn a_request_gets_one_vote_and_only_if_it_makes_sense() {
    let mut harness = asked_to_kill(&Member::ALL);
    assert_eq!(
        harness.propose(Power::Kill),
        Ok(harness.votes[0].id.clone())
    );
    assert!(
        harness
            .propose(Power::Drop {
                story: "US-9".into(),
                criterion: None
            })
            .unwrap_err()
            .contains("no story `US-9`")
    );
    harness.end(RunState::Done);
    assert!(
        harness
            .propose(Power::Stop)
            .unwrap_err()
            .contains("the run has ended")
    );
    assert_eq!(harness.votes.len(), 1);
}

#[test]
fn rules_do_not_lift_a_pause_that_was_a_judgement() {
    let mut harness = Harness::new(&[Alpha, Beta]);
    harness.propose(Power::Pause { review_at: None }).unwrap();
    harness.answer(Alpha, Ok(Approve));
    harness.answer(Beta, Ok(Approve));
    let Power::Pause {
        review_at: Some(review_at),
    } = harness.votes[0].power
    else {
        panic!("no review")
    };
    harness.pause(Authority::Committee, Some(review_at));
    harness.wait(STALL * 3);
    for member in [Alpha, Beta, Alpha, Beta] {
        harness.answer(member, outage());
    }
    assert_eq!(harness.log()[1..], [("pause-review", VoteOutcome::Expired)]);
}

#[test]
fn a_hold_is_voted_on_after_an_operators_pause_and_not_under_it() {
    let mut harness = holding(&Member::ALL, None);
    harness.pause(operator(), None);
    harness.wait(STALL);
    assert_eq!(harness.log(), [("bent-tests", VoteOutcome::Withdrawn)]);
    harness.emit(Event::RunResumed {
        reopened: Vec::new(),
    });
    assert_eq!(harness.log()[1..], [("bent-tests", VoteOutcome::Open)]);
}

#[test]
fn a_replaced_journal_closes_the_old_runs_and_is_read_from_its_start() {
    let mut harness = asked_to_kill(&Member::ALL);
    harness
        .committee
        .handle_feed(FeedEvent::NewJournal, harness.now);
    harness.settle();
    assert_eq!(harness.log(), vec![("operator", VoteOutcome::Withdrawn)]);
    assert!(harness.supervised().is_closed());
    harness.restart();
    assert_eq!(harness.supervised().view.turns().count(), 1);
}
