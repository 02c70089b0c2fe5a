//! Whatever the order of ballots, crashes and attempts: no power without two approvals, and none twice.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use ralph_model::vote::{Ballot, Voice};

use super::*;

#[derive(Clone, Debug)]
enum Move {
    NewAttempt,
    Hold,
    Propose(Power),
    /// An answer to the question with this index among those ever put to a member, so it may be late or a
    /// repeat. `None` is a failure.
    Answer(usize, Option<Choice>),
    /// The executor journals a decision; the committee may crash before it learns of that.
    Deliver {
        crash: bool,
    },
    Restart,
    Wait,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let choice = select(vec![
        Some(Choice::Approve),
        Some(Choice::Approve),
        Some(Choice::Reject),
        Some(Choice::Abstain),
        None,
    ]);
    let one = prop_oneof![
        1 => Just(Move::NewAttempt),
        1 => Just(Move::Hold),
        2 => select(vec![Power::Kill, Power::Stop]).prop_map(Move::Propose),
        12 => (0..6_usize, choice).prop_map(|(index, choice)| Move::Answer(index, choice)),
        3 => any::<bool>().prop_map(|crash| Move::Deliver { crash }),
        2 => Just(Move::Restart),
        1 => Just(Move::Wait),
    ];
    proptest::collection::vec(one, 60)
}

fn deliver(bench: &mut Bench, crash: bool) {
    let Some(Job::Deliver(vote)) = bench
        .jobs()
        .into_iter()
        .find(|job| matches!(job, Job::Deliver(_)))
    else {
        return;
    };
    bench.take_decision(&vote);
    let closed = Event::VoteClosed(Box::new(bench.decisions[bench.decisions.len() - 1].clone()));
    if crash {
        bench.journal(closed);
        bench.restart();
    } else {
        bench.hear(Report::Delivered {
            vote,
            refusal: None,
        });
        bench.happen(closed);
    }
}

/// Plays `moves`, and returns the bench with the approvals that agents really gave.
fn play(moves: Vec<Move>) -> (Bench, BTreeSet<(VoteId, Member, u8)>) {
    let mut bench = Bench::new(&Member::ALL);
    bench.executor_takes_decisions = false;
    bench.doing = Doing::Nothing;
    let mut attempt = bench.work();
    let mut questions = Vec::new();
    let mut approvals = BTreeSet::new();
    for step in moves {
        for job in bench.jobs() {
            if matches!(job, Job::Ballot { .. }) && !questions.contains(&job) {
                questions.insert(0, job);
            }
        }
        match step {
            Move::NewAttempt => attempt = bench.work(),
            Move::Hold => drop(bench.happen(held(attempt, None))),
            Move::Propose(power) => drop(bench.propose(power)),
            Move::Answer(index, choice) => {
                let Some(Job::Ballot {
                    vote,
                    member,
                    round,
                }) = questions.get(index).cloned()
                else {
                    continue;
                };
                approvals.extend(
                    (choice == Some(Choice::Approve)).then(|| (vote.clone(), member, round)),
                );
                bench.hear(ballot(
                    vote,
                    member,
                    round,
                    choice.ok_or(Absence::Failed("down".into())),
                ));
            }
            Move::Deliver { crash } => deliver(&mut bench, crash),
            Move::Restart => bench.restart(),
            Move::Wait => bench.wait(STALL + SECOND),
        }
        for sitting in bench
            .case()
            .sittings
            .iter()
            .filter(|sitting| sitting.is_open())
        {
            assert!(
                sitting
                    .proposal
                    .attempt
                    .is_none_or(|about| about == attempt),
                "a vote outlived its attempt"
            );
        }
    }
    (bench, approvals)
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_decision_is_earned_and_made_once(moves in moves()) {
        let (bench, approvals) = play(moves);
        let mut seen = BTreeSet::new();
        for decision in &bench.decisions {
            let id = &decision.proposal().id;
            prop_assert!(seen.insert(id), "{id} was delivered twice");
            let entry = bench.votes.iter().find(|entry| entry.id == *id).unwrap();
            prop_assert_eq!((entry.outcome, &entry.ballots[..]), (decision.outcome(), decision.ballots()));

            // Rules count only where there was something to measure or a finding to go by.
            let is_real = |ballot: &&Ballot| match ballot.by {
                Voice::Agent => approvals.contains(&(id.clone(), ballot.member, ballot.round)),
                Voice::Rules => entry.power != Power::Stop,
            };
            let carried = [1, 2].into_iter().any(|round| {
                let approving = entry.ballots.iter().filter(|b| b.round == round && b.vote == Choice::Approve);
                approving.filter(is_real).map(|ballot| ballot.member).collect::<BTreeSet<_>>().len() >= 2
            });
            prop_assert_eq!(decision.outcome() == Outcome::Passed, carried);
        }
    }
}
