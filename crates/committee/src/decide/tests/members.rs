//! When rules stand in for a member's agent: at the budget, and after a reply that was no ballot.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::settings::Limits;
use ralph_model::vote::Voice;

use super::*;
use crate::decide::budget::Spender;

fn dollars(cost_usd: f64) -> Usage {
    Usage {
        cost_usd,
        ..Usage::default()
    }
}

fn limit(bench: &mut Bench, limits: Limits) {
    let committee = bench.case().view.settings.clone();
    bench.happen(Event::RunConfigured {
        settings: Settings {
            limits,
            committee,
            ..Settings::default()
        }
        .into(),
    });
}

fn with_ten_dollars() -> Bench {
    let mut bench = Bench::new(&Member::ALL);
    limit(
        &mut bench,
        Limits {
            cost_usd: Some(10.0),
            ..Limits::default()
        },
    );
    bench.work();
    bench
}

fn stalled(mut bench: Bench) -> Bench {
    bench.doing = Doing::Nothing;
    bench.wait(STALL + SECOND);
    assert_eq!(bench.asked().len(), 3);
    bench
}

fn timed_out() -> Result<Choice, Absence> {
    Err(Absence::Failed("no answer within 5m".into()))
}

fn bills(bench: &Bench) -> Vec<Usage> {
    let bill = |request: &_| {
        if let CommitteeUpdate::Spent { usage, .. } = request {
            Some(*usage)
        } else {
            None
        }
    };
    bench.case().outbox.iter().filter_map(bill).collect()
}

#[test]
fn at_the_budget_a_turn_is_cut_short_and_rules_go_on() {
    let mut bench = stalled(with_ten_dollars());
    let vote = bench.votes[0].id.clone();
    let spender = Spender {
        member: Member::Alpha,
        vote: Some(vote.clone()),
    };
    bench.happen(Event::TurnSpending {
        lane: LANE,
        usage: dollars(6.0),
    });
    bench.hear(Report::Spending {
        spender: spender.clone(),
        usage: dollars(3.0),
    });
    assert_eq!(bench.asked().len(), 3);
    bench.hear(Report::Spending {
        spender,
        usage: dollars(4.0),
    });
    assert_eq!(
        (bench.asked(), bench.log()),
        (vec![], vec![("stall", Outcome::Passed)])
    );
    let ballots = &bench.votes[0].ballots;
    assert!(
        ballots
            .iter()
            .all(|ballot| ballot.by == Voice::Rules && ballot.reason.contains("limits.cost_usd"))
    );

    bench.hear(ballot(vote, Member::Alpha, 1, Err(Absence::CalledOff)));
    assert_eq!(bills(&bench), [dollars(4.0)]);
}

#[test]
fn a_ballot_that_reached_the_budget_still_counts() {
    let mut bench = stalled(with_ten_dollars());
    let vote = bench.votes[0].id.clone();
    for (member, cost) in [(Member::Alpha, 5.0), (Member::Beta, 5.0)] {
        bench.hear(Report::Spending {
            spender: Spender {
                member,
                vote: Some(vote.clone()),
            },
            usage: dollars(cost),
        });
    }
    for member in [Member::Alpha, Member::Beta] {
        bench.hear(ballot(vote.clone(), member, 1, Ok(Choice::Reject)));
    }
    assert_eq!(bench.log(), [("stall", Outcome::Rejected)]);
}

#[test]
fn a_bill_counts_once_and_outlasts_a_crash() {
    let mut bench = with_ten_dollars();
    bench
        .mind
        .wake(&bench.run, &[Member::Beta], bench.now)
        .unwrap();
    bench.hear(Report::Spending {
        spender: Spender {
            member: Member::Beta,
            vote: None,
        },
        usage: dollars(6.0),
    });
    bench.restart();
    assert_eq!(bills(&bench), [dollars(6.0)]);
    bench.happen(Event::MemberSpent {
        member: Member::Beta,
        usage: dollars(6.0),
    });
    assert!(bench.jobs().contains(&Job::Patrol(Member::Beta)));
}

#[test]
fn patrols_go_by_rule_until_the_budget_is_raised() {
    let mut bench = with_ten_dollars();
    limit(
        &mut bench,
        Limits {
            tokens: Some(100),
            ..Limits::default()
        },
    );
    bench.happen(Event::TurnSpending {
        lane: LANE,
        usage: Usage {
            input_tokens: 100,
            ..Usage::default()
        },
    });
    bench
        .mind
        .wake(&bench.run, &[Member::Beta], bench.now)
        .unwrap();
    bench.wait(SECOND);
    assert!(
        bench.patrols[0].by == Voice::Rules
            && bench.patrols[0].findings.contains("limits.tokens is 100")
    );

    limit(&mut bench, Limits::default());
    bench
        .mind
        .wake(&bench.run, &[Member::Beta], bench.now)
        .unwrap();
    bench.wait(SECOND);
    assert_eq!(bench.jobs(), [Job::Patrol(Member::Beta)]);
}

#[test]
fn a_person_is_told_once_of_a_pause_that_no_member_can_review() {
    let mut bench = with_ten_dollars();
    bench.propose(Power::Pause { review_at: None }).unwrap();
    bench.answer(Member::Alpha, Ok(Choice::Approve));
    bench.answer(Member::Beta, Ok(Choice::Approve));
    bench.pause(Authority::Committee, Some(after(bench.now, STALL)));
    let told = |bench: &Bench| {
        bench
            .case()
            .outbox
            .iter()
            .filter(|request| matches!(request, CommitteeUpdate::PauseStuck { .. }))
            .count()
    };
    assert_eq!(told(&bench), 0);
    bench.happen(Event::MemberSpent {
        member: Member::Beta,
        usage: dollars(10.0),
    });
    bench.restart();
    bench.wait(STALL * 9);
    assert_eq!((told(&bench), bench.asked()), (1, vec![]));
}

#[test]
fn rules_do_not_approve_for_a_member_whose_reply_was_unclear() {
    let mut bench = stalled(with_ten_dollars());
    for member in [Member::Alpha, Member::Beta] {
        bench.hear(Report::Unclear {
            vote: bench.votes[0].id.clone(),
            member,
        });
    }
    bench.restart();
    for member in [Member::ALL, Member::ALL].concat() {
        bench.answer(member, timed_out());
    }
    assert_eq!(bench.log(), [("stall", Outcome::Expired)]);
}

#[test]
fn a_rejection_stands_if_its_member_is_silent_in_the_second_round() {
    let mut bench = stalled(with_ten_dollars());
    for (member, vote) in
        Member::ALL
            .into_iter()
            .zip([Choice::Reject, Choice::Approve, Choice::Abstain])
    {
        bench.answer(member, Ok(vote));
    }
    bench.answer(Member::Alpha, timed_out());
    bench.answer(Member::Beta, Ok(Choice::Approve));
    bench.answer(Member::Gamma, Ok(Choice::Reject));
    assert_eq!(bench.log(), [("stall", Outcome::Rejected)]);
}
