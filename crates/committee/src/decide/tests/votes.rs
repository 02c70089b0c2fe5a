//! How a vote goes, whatever raised it.

use ralph_model::Member::{Alpha, Beta, Gamma};
use ralph_model::power::Target;
use ralph_model::turn::{Outage, OutageKind};
use ralph_model::vote::Choice::{Abstain, Approve, Reject};
use ralph_model::vote::Voice;

use super::*;

fn asked_to_kill(agents: &[Member]) -> Bench {
    let mut bench = Bench::new(agents);
    bench.work();
    bench.propose(Power::Kill).unwrap();
    bench
}

fn holding(agents: &[Member], review: Option<Verdict>) -> Bench {
    let mut bench = Bench::new(agents);
    let attempt = bench.work();
    bench.happen(held(attempt, review));
    bench
}

fn outage() -> Result<Choice, Absence> {
    Err(Absence::Out(Outage {
        kind: OutageKind::Passing,
        message: "overloaded".into(),
    }))
}

#[test]
fn two_approvals_do_not_wait_for_the_third() {
    let mut bench = asked_to_kill(&Member::ALL);
    bench.answer(Beta, Ok(Approve));
    assert_eq!(bench.asked(), vec![(Alpha, 1), (Gamma, 1)]);
    assert_eq!(bench.decisions.len(), 0);
    bench.answer(Gamma, Ok(Approve));
    assert_eq!(
        (bench.log(), bench.asked()),
        (vec![("operator", Outcome::Passed)], vec![])
    );
    assert!(!bench.mind.is_busy());
}

#[test]
fn a_split_gets_one_more_round_and_then_expires() {
    let mut bench = asked_to_kill(&Member::ALL);
    for round in [1, 2] {
        assert_eq!(bench.asked(), Member::ALL.map(|member| (member, round)));
        for (member, choice) in [(Alpha, Approve), (Beta, Reject), (Gamma, Abstain)] {
            bench.answer(member, Ok(choice));
        }
    }
    assert_eq!(bench.decisions[0].outcome(), Outcome::Expired);
}

#[test]
fn rules_take_nobodys_word() {
    let mut bench = asked_to_kill(&[Alpha]);
    bench.answer(Alpha, Ok(Approve));
    bench.answer(Alpha, Ok(Approve));
    assert_eq!(bench.log(), [("operator", Outcome::Expired)]);
    assert!(
        bench.votes[0]
            .ballots
            .iter()
            .all(|b| (b.by == Voice::Rules) == (b.vote == Abstain))
    );
}

#[test]
fn a_member_whose_agent_fails_votes_by_rule_and_is_shown_as_unreachable() {
    let mut bench = Bench::new(&Member::ALL);
    bench.work();
    bench.doing = Doing::Nothing;
    bench.wait(STALL + SECOND);
    bench.answer(Alpha, Err(Absence::Failed("exited with 1".into())));
    bench.answer(Beta, outage());
    assert_eq!(bench.log(), [("stall", Outcome::Passed)]);
    let ballots = &bench.votes[0].ballots;
    assert!(
        ballots.iter().all(|ballot| ballot.by == Voice::Rules)
            && ballots[0].reason.contains("exited with 1")
    );
    let unreachable: Vec<_> = bench
        .case()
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
    let verdict = |pass| {
        Some(Verdict {
            pass,
            reason: String::new(),
        })
    };
    for (review, outcome) in [
        (None, Outcome::Passed),
        (verdict(false), Outcome::Passed),
        (verdict(true), Outcome::Rejected),
    ] {
        let mut bench = holding(&[], review);
        bench.wait(SECOND * 60);
        assert_eq!(bench.log(), [("bent-tests", outcome)]);
        assert_eq!(
            bench.decisions[0].proposal().power,
            Power::Rollback {
                to: Target::Attempt
            }
        );
    }
}

#[test]
fn on_bent_tests_a_member_waits_for_its_agent() {
    let mut bench = holding(&Member::ALL, None);
    Member::ALL
        .into_iter()
        .for_each(|member| bench.answer(member, outage()));
    assert_eq!(bench.asked().len(), 0);
    assert_eq!(bench.votes[0].ballots.len(), 0);
    bench.wait(STALL / 2);
    Member::ALL
        .into_iter()
        .for_each(|member| bench.answer(member, outage()));
    bench.mind.retry_members(bench.now);
    bench.settle();
    assert_eq!(bench.asked().len(), 3);
    assert_eq!(bench.log(), vec![("bent-tests", Outcome::Open)]);
}

#[test]
fn on_bent_tests_a_member_whose_agent_needs_a_person_votes_by_rule() {
    let mut bench = holding(&Member::ALL, None);
    let broken = || {
        Err(Absence::Out(Outage {
            kind: OutageKind::NeedsPerson,
            message: "no login".into(),
        }))
    };
    [Alpha, Beta]
        .into_iter()
        .for_each(|member| bench.answer(member, broken()));
    bench.wait(SECOND);
    assert_eq!(bench.votes[0].outcome, Outcome::Passed);
}

#[test]
fn a_hold_outlasts_a_stop_and_a_refused_decision() {
    let mut bench = holding(&[Alpha, Beta], None);
    bench.end(State::Stopped);
    bench.happen(Event::RunResumed {
        reopened: Vec::new(),
    });
    bench.executor_takes_decisions = false;
    bench.answer(Alpha, Ok(Approve));
    bench.hear(Report::Delivered {
        vote: bench.votes[1].id.clone(),
        refusal: Some("expired".into()),
    });
    bench.wait(SECOND * 3);
    let outcomes = Vec::from_iter(bench.votes.iter().map(|entry| entry.outcome));
    assert_eq!(
        outcomes,
        [Outcome::Withdrawn, Outcome::Passed, Outcome::Open]
    );
    assert!(!bench.votes[1].applied);
    assert_eq!(bench.votes[1].note.as_deref(), Some("expired"));
}

#[test]
fn a_restart_keeps_ballots_and_undelivered_decisions() {
    let mut bench = asked_to_kill(&Member::ALL);
    bench.executor_takes_decisions = false;
    bench.answer(Alpha, Ok(Approve));
    bench.restart();
    assert_eq!(bench.asked(), [(Beta, 1), (Gamma, 1)]);
    bench.answer(Beta, Ok(Approve));
    bench.restart();
    assert_eq!(bench.jobs(), [Job::Deliver(bench.votes[0].id.clone())]);
}

#[test]
fn a_question_goes_with_its_attempt() {
    let mut bench = asked_to_kill(&Member::ALL);
    bench.work();
    assert_eq!(bench.log(), [("operator", Outcome::Withdrawn)]);
}

#[test]
fn a_question_is_asked_once_and_only_if_it_makes_sense() {
    let mut bench = asked_to_kill(&Member::ALL);
    assert_eq!(bench.propose(Power::Kill), Ok(bench.votes[0].id.clone()));
    assert!(
        bench
            .propose(Power::Drop {
                story: "US-9".into(),
                criterion: None
            })
            .unwrap_err()
            .contains("no story `US-9`")
    );
    bench.end(State::Done);
    assert!(
        bench
            .propose(Power::Stop)
            .unwrap_err()
            .contains("the run has ended")
    );
    assert_eq!(bench.votes.len(), 1);
}

#[test]
fn rules_do_not_lift_a_pause_that_was_a_judgement() {
    let mut bench = Bench::new(&[Alpha, Beta]);
    bench.propose(Power::Pause { review_at: None }).unwrap();
    bench.answer(Alpha, Ok(Approve));
    bench.answer(Beta, Ok(Approve));
    let Power::Pause {
        review_at: Some(review_at),
    } = bench.votes[0].power
    else {
        panic!("no review")
    };
    bench.pause(Authority::Committee, Some(review_at));
    bench.wait(STALL * 3);
    for member in [Alpha, Beta, Alpha, Beta] {
        bench.answer(member, outage());
    }
    assert_eq!(bench.log()[1..], [("pause-review", Outcome::Expired)]);
}

#[test]
fn a_hold_is_voted_on_after_an_operators_pause_and_not_under_it() {
    let mut bench = holding(&Member::ALL, None);
    bench.pause(operator(), None);
    bench.wait(STALL);
    assert_eq!(bench.log(), [("bent-tests", Outcome::Withdrawn)]);
    bench.happen(Event::RunResumed {
        reopened: Vec::new(),
    });
    assert_eq!(bench.log()[1..], [("bent-tests", Outcome::Open)]);
}

#[test]
fn a_replaced_journal_closes_the_old_runs_and_is_read_from_its_start() {
    let mut bench = asked_to_kill(&Member::ALL);
    bench.mind.follow(News::NewJournal, bench.now);
    bench.settle();
    assert_eq!(bench.log(), vec![("operator", Outcome::Withdrawn)]);
    assert!(bench.case().is_closed());
    bench.restart();
    assert_eq!(bench.case().view.turns().count(), 1);
}
