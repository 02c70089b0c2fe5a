//! Whatever the order of ballots, crashes and attempts: no power without two approvals, and none twice.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use ralph_model::vote::{Ballot, DecidedBy};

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

fn deliver(harness: &mut Harness, crash: bool) {
    let Some(Job::Deliver(vote)) = harness
        .jobs()
        .into_iter()
        .find(|job| matches!(job, Job::Deliver(_)))
    else {
        return;
    };
    harness.take_decision(&vote);
    let closed = Event::VoteClosed(Box::new(
        harness.decisions[harness.decisions.len() - 1].clone(),
    ));
    if crash {
        harness.journal(closed);
        harness.restart();
    } else {
        harness.handle_report(JobReport::Delivered {
            vote,
            refusal: None,
        });
        harness.emit(closed);
    }
}

/// Plays `moves`, and returns the harness with the approvals that agents really gave.
fn play(moves: Vec<Move>) -> (Harness, BTreeSet<(VoteId, Member, u8)>) {
    let mut harness = Harness::new(&Member::ALL);
    harness.executor_takes_decisions = false;
    harness.behaviour = Behaviour::Nothing;
    let mut attempt = harness.work();
    let mut questions = Vec::new();
    let mut approvals = BTreeSet::new();
    for step in moves {
        for job in harness.jobs() {
            if matches!(job, Job::Ballot { .. }) && !questions.contains(&job) {
                questions.insert(0, job);
            }
        }
        match step {
            Move::NewAttempt => attempt = harness.work(),
            Move::Hold => drop(harness.emit(held(attempt, None))),
            Move::Propose(power) => drop(harness.propose(power)),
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
                harness.handle_report(ballot(
                    vote,
                    member,
                    round,
                    choice.ok_or(NoAnswer::Failed("down".into())),
                ));
            }
            Move::Deliver { crash } => deliver(&mut harness, crash),
            Move::Restart => harness.restart(),
            Move::Wait => harness.wait(STALL + SECOND),
        }
        for active in harness
            .supervised()
            .votes
            .iter()
            .filter(|active| active.is_open())
        {
            assert!(
                active.proposal.attempt.is_none_or(|about| about == attempt),
                "a vote outlived its attempt"
            );
        }
    }
    (harness, approvals)
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_action_has_two_approvals_and_is_decided_once(moves in moves()) {
        let (harness, approvals) = play(moves);
        let mut seen = BTreeSet::new();
        for decision in &harness.decisions {
            let id = &decision.proposal().id;
            prop_assert!(seen.insert(id), "{id} was delivered twice");
            let entry = harness.votes.iter().find(|entry| entry.id == *id).unwrap();
            prop_assert_eq!((entry.outcome, &entry.ballots[..]), (decision.outcome(), decision.ballots()));

            // Rules count only where there was something to measure or a finding to go by.
            let is_real = |ballot: &&Ballot| match ballot.by {
                DecidedBy::Agent => approvals.contains(&(id.clone(), ballot.member, ballot.round)),
                DecidedBy::Rules => entry.power != Power::Stop,
            };
            let carried = [1, 2].into_iter().any(|round| {
                let approving = entry.ballots.iter().filter(|b| b.round == round && b.vote == Choice::Approve);
                approving.filter(is_real).map(|ballot| ballot.member).collect::<BTreeSet<_>>().len() >= 2
            });
            prop_assert_eq!(decision.outcome() == VoteOutcome::Passed, carried);
        }
    }
}
