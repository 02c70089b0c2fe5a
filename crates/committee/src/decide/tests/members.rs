//! When rules stand in for a member's agent: at the budget, and after a reply that was no ballot.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::settings::Limits;
use ralph_model::vote::DecidedBy;

use super::*;
use crate::decide::budget::MemberTurnId;

fn dollars(cost_usd: f64) -> Usage {
    Usage {
        cost_usd,
        ..Usage::default()
    }
}

fn limit(harness: &mut Harness, limits: Limits) {
    let committee = harness.supervised().view.settings.clone();
    harness.emit(Event::RunConfigured {
        settings: Settings {
            limits,
            committee,
            ..Settings::default()
        }
        .into(),
    });
}

fn with_ten_dollars() -> Harness {
    let mut harness = Harness::new(&Member::ALL);
    limit(
        &mut harness,
        Limits {
            cost_usd: Some(10.0),
            ..Limits::default()
        },
    );
    harness.work();
    harness
}

fn stalled(mut harness: Harness) -> Harness {
    harness.behaviour = Behaviour::Nothing;
    harness.wait(STALL + SECOND);
    assert_eq!(harness.asked().len(), 3);
    harness
}

fn timed_out() -> Result<Choice, NoAnswer> {
    Err(NoAnswer::Failed("no answer within 5m".into()))
}

fn bills(harness: &Harness) -> Vec<Usage> {
    let bill = |request: &_| {
        if let CommitteeUpdate::Spent { usage, .. } = request {
            Some(*usage)
        } else {
            None
        }
    };
    harness
        .supervised()
        .outbox
        .iter()
        .filter_map(bill)
        .collect()
}

#[test]
fn at_the_budget_a_turn_is_cut_short_and_rules_go_on() {
    let mut harness = stalled(with_ten_dollars());
    let vote = harness.votes[0].id.clone();
    let member_turn = MemberTurnId {
        member: Member::Alpha,
        vote: Some(vote.clone()),
    };
    harness.emit(Event::TurnSpending {
        lane: LANE,
        usage: dollars(6.0),
    });
    harness.handle_report(JobReport::Spending {
        member_turn: member_turn.clone(),
        usage: dollars(3.0),
    });
    assert_eq!(harness.asked().len(), 3);
    harness.handle_report(JobReport::Spending {
        member_turn,
        usage: dollars(4.0),
    });
    assert_eq!(
        (harness.asked(), harness.log()),
        (vec![], vec![("stall", VoteOutcome::Passed)])
    );
    let ballots = &harness.votes[0].ballots;
    assert!(
        ballots.iter().all(
            |ballot| ballot.by == DecidedBy::Rules && ballot.reason.contains("limits.cost_usd")
        )
    );

    harness.handle_report(ballot(vote, Member::Alpha, 1, Err(NoAnswer::Cancelled)));
    assert_eq!(bills(&harness), [dollars(4.0)]);
}

#[test]
fn a_ballot_that_reached_the_budget_still_counts() {
    let mut harness = stalled(with_ten_dollars());
    let vote = harness.votes[0].id.clone();
    for (member, cost) in [(Member::Alpha, 5.0), (Member::Beta, 5.0)] {
        harness.handle_report(JobReport::Spending {
            member_turn: MemberTurnId {
                member,
                vote: Some(vote.clone()),
            },
            usage: dollars(cost),
        });
    }
    for member in [Member::Alpha, Member::Beta] {
        harness.handle_report(ballot(vote.clone(), member, 1, Ok(Choice::Reject)));
    }
    assert_eq!(harness.log(), [("stall", VoteOutcome::Rejected)]);
}

#[test]
fn a_bill_counts_once_and_outlasts_a_crash() {
    let mut harness = with_ten_dollars();
    harness
        .committee
        .wake(&harness.run, &[Member::Beta], harness.now)
        .unwrap();
    harness.handle_report(JobReport::Spending {
        member_turn: MemberTurnId {
            member: Member::Beta,
            vote: None,
        },
        usage: dollars(6.0),
    });
    harness.restart();
    assert_eq!(bills(&harness), [dollars(6.0)]);
    harness.emit(Event::MemberSpent {
        member: Member::Beta,
        usage: dollars(6.0),
    });
    assert!(harness.jobs().contains(&Job::Patrol(Member::Beta)));
}

#[test]
fn patrols_go_by_rule_while_the_run_waits_for_the_next_day() {
    let mut harness = with_ten_dollars();
    for day_spent in [true, false] {
        harness.emit(Event::RunWaiting {
            reason: String::new(),
            until: Timestamp::MAX,
            needs_person: false,
            day_spent,
        });
        let woken = harness
            .committee
            .wake(&harness.run, &[Member::Beta], harness.now);
        woken.unwrap();
        harness.wait(SECOND);
        assert_eq!(harness.jobs().is_empty(), day_spent);
    }
    assert!(harness.patrols[0].findings.contains("queue.daily"));
}

#[test]
fn patrols_go_by_rule_until_the_budget_is_raised() {
    let mut harness = with_ten_dollars();
    limit(
        &mut harness,
        Limits {
            tokens: Some(100),
            ..Limits::default()
        },
    );
    harness.emit(Event::TurnSpending {
        lane: LANE,
        usage: Usage {
            input_tokens: 100,
            ..Usage::default()
        },
    });
    harness
        .committee
        .wake(&harness.run, &[Member::Beta], harness.now)
        .unwrap();
    harness.wait(SECOND);
    assert!(
        harness.patrols[0].by == DecidedBy::Rules
            && harness.patrols[0].findings.contains("limits.tokens is 100")
    );

    limit(&mut harness, Limits::default());
    harness
        .committee
        .wake(&harness.run, &[Member::Beta], harness.now)
        .unwrap();
    harness.wait(SECOND);
    assert_eq!(harness.jobs(), [Job::Patrol(Member::Beta)]);
}

#[test]
fn a_person_is_told_once_of_a_pause_that_no_member_can_review() {
    let mut harness = with_ten_dollars();
    harness.propose(Power::Pause { review_at: None }).unwrap();
    harness.answer(Member::Alpha, Ok(Choice::Approve));
    harness.answer(Member::Beta, Ok(Choice::Approve));
    harness.pause(Authority::Committee, Some(after(harness.now, STALL)));
    let reported = |harness: &Harness| {
        harness
            .supervised()
            .outbox
            .iter()
            .filter(|request| matches!(request, CommitteeUpdate::PauseStuck { .. }))
            .count()
    };
    assert_eq!(reported(&harness), 0);
    harness.emit(Event::MemberSpent {
        member: Member::Beta,
        usage: dollars(10.0),
    });
    harness.restart();
    harness.wait(STALL * 9);
    assert_eq!((reported(&harness), harness.asked()), (1, vec![]));
}

#[test]
fn rules_do_not_approve_for_a_member_whose_reply_was_unclear() {
    let mut harness = stalled(with_ten_dollars());
    for member in [Member::Alpha, Member::Beta] {
        harness.handle_report(JobReport::Unclear {
            vote: harness.votes[0].id.clone(),
            member,
        });
    }
    harness.restart();
    for member in [Member::ALL, Member::ALL].concat() {
        harness.answer(member, timed_out());
    }
    assert_eq!(harness.log(), [("stall", VoteOutcome::Expired)]);
}

#[test]
fn a_rejection_stands_if_its_member_is_silent_in_the_second_round() {
    let mut harness = stalled(with_ten_dollars());
    for (member, vote) in
        Member::ALL
            .into_iter()
            .zip([Choice::Reject, Choice::Approve, Choice::Abstain])
    {
        harness.answer(member, Ok(vote));
    }
    harness.answer(Member::Alpha, timed_out());
    harness.answer(Member::Beta, Ok(Choice::Approve));
    harness.answer(Member::Gamma, Ok(Choice::Reject));
    assert_eq!(harness.log(), [("stall", VoteOutcome::Rejected)]);
}
