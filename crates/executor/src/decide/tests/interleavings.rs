//! Whatever the order of jobs, crashes, votes and overrides, the rules hold and the run can be finished.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use ralph_model::power::{Authority, Order, Target};
use ralph_model::verify::Setback;

use super::*;
use crate::run::{Room, Stage};

const UNDO: Power = Power::Rollback {
    to: Target::Attempt,
};

#[derive(Clone, Debug)]
enum Move {
    Finish(Index, Luck),
    Crash,
    Vote(Power, [Choice; 3]),
    /// Deliver one of the decisions made so far, perhaps again.
    Deliver(Index),
    /// The same, with its outcome changed to `passed` on the way.
    Forge(Index),
    Override(Power),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let bad_luck = select(vec![
        Luck::RedGate,
        Luck::BentTests,
        Luck::BadReview,
        Luck::Conflict,
        Luck::Turn(TurnResult::TimedOut),
        Luck::Turn(TurnResult::GaveUp {
            reason: String::new(),
        }),
    ]);
    let luck = prop_oneof![Just(Luck::Good), Just(Luck::BentTests), bad_luck];
    let pause = Power::Pause { review_at: None };
    let resume = Power::Resume { retry: None };
    let repair = Power::Repair {
        instructions: "mend it".into(),
    };
    let power = select(vec![
        Power::Kill,
        Power::Kill,
        UNDO,
        UNDO,
        pause,
        resume.clone(),
        resume,
        Power::Stop,
        repair,
    ]);
    let choices = prop::array::uniform3(select(vec![
        Choice::Approve,
        Choice::Approve,
        Choice::Reject,
        Choice::Abstain,
    ]));
    let one = prop_oneof![
        16 => (any::<Index>(), luck).prop_map(|(job, luck)| Move::Finish(job, luck)),
        1 => Just(Move::Crash),
        3 => (power.clone(), choices).prop_map(|(power, choices)| Move::Vote(power, choices)),
        4 => any::<Index>().prop_map(Move::Deliver),
        1 => any::<Index>().prop_map(Move::Forge),
        2 => power.prop_map(Move::Override),
    ];
    prop::collection::vec(one, 150)
}

/// Plays `moves`, and returns the ids of the overrides, and of the votes that two members really approved.
fn play(bench: &mut Bench, moves: Vec<Move>) -> BTreeSet<VoteId> {
    let mut decisions = Vec::<Decision>::new();
    let mut earned = BTreeSet::new();
    for step in moves {
        let movable = bench.movable();
        let recent = &decisions[decisions.len().saturating_sub(3)..];
        match step {
            Move::Finish(job, luck) if !movable.is_empty() => {
                bench.finish(*job.get(&movable), &luck)
            }
            Move::Crash => bench.crash(),
            Move::Vote(power, choices) => {
                let attempt = bench.attempt().filter(|_| power.needs_attempt());
                let decision = bench.vote(power, attempt, choices);
                let id = decision.proposal().id.clone();
                if decisions.iter().all(|other| other.proposal().id != id) {
                    let approvals = choices
                        .iter()
                        .filter(|choice| **choice == Choice::Approve)
                        .count();
                    earned.extend((approvals >= 2).then_some(id));
                    decisions.push(decision);
                }
            }
            Move::Deliver(which) if !recent.is_empty() => drop(bench.deliver(which.get(recent))),
            Move::Forge(which) if !recent.is_empty() => {
                let mut forged = serde_json::to_value(which.get(recent)).unwrap();
                forged["outcome"] = "passed".into();
                bench.deliver(&serde_json::from_value(forged).unwrap()).ok();
            }
            Move::Override(power) => earned.extend(bench.command(power)),
            _ => {}
        }
    }
    earned
}

/// An operator who resumes and a committee that objects to nothing see it to its end.
fn see_through(bench: &mut Bench) -> BTreeSet<VoteId> {
    let mut overrides = BTreeSet::new();
    for round in 0.. {
        assert!(round < 20, "the run is stuck: {:#?}", bench.run);
        bench.play_well();
        let held = bench
            .run
            .work()
            .find(|(_, work)| matches!(work.stage, Stage::Held { .. }));
        match (bench.state(), held) {
            (State::Done, _) => break,
            (State::Running, Some((_, work))) => {
                let vote = bench.vote(UNDO, Some(work.attempt), [Choice::Reject; 3]);
                // Its id may be that of a vote from the same moment.
                if bench.deliver(&vote).is_err() {
                    bench.record(Event::Notice {
                        text: String::new(),
                    });
                }
            }
            _ => overrides.extend(bench.command(Power::Resume { retry: None })),
        }
    }
    overrides
}

/// Every deed of a power is done for the order in hand, once, and every order was earned and is used once.
fn check_powers(journal: &[Event], earned: &BTreeSet<VoteId>) {
    let mut seen = BTreeSet::new();
    let mut queue = Vec::<&Order>::new();
    let mut deeds = BTreeSet::new();
    for event in journal {
        let power = match event {
            Event::OrderAccepted(order) => {
                assert!(
                    earned.contains(&order.id) && seen.insert(&order.id),
                    "{order:?}"
                );
                assert_eq!(
                    order.by == Authority::Committee,
                    order.id.as_str().starts_with("v-")
                );
                queue.push(order);
                continue;
            }
            Event::OrderObeyed { order, .. } | Event::OrderFailed { order, .. } => {
                assert_eq!(queue.remove(0).id, *order);
                assert_eq!(
                    deeds.contains(order),
                    matches!(event, Event::OrderObeyed { .. }),
                    "{event:?}"
                );
                continue;
            }
            Event::AttemptEnded {
                setback: Some(Setback::Killed { .. }),
                ..
            } => "kill",
            Event::ReviewLost { ordered: true, .. } => "kill",
            Event::WorkUndone { .. } => "rollback",
            Event::RunPaused { .. } => "pause",
            Event::RunResumed { .. } => "resume",
            Event::Notice { text } if text.starts_with("nothing to do") => "resume",
            Event::RepairQueued { .. } => "repair",
            Event::RunEnding(ending) if ending.state == State::Stopped => "stop",
            _ => continue,
        };
        assert_eq!(
            queue.first().map(|order| order.power.action().name()),
            Some(power)
        );
        assert!(deeds.insert(&queue[0].id), "{power} was applied twice");
    }
    assert!(queue.is_empty(), "orders were left open: {queue:?}");
}

/// What is accepted is the very tree that last passed the gates in its lane.
fn check_claims(journal: &[Event]) {
    let mut green = BTreeMap::new();
    for event in journal {
        match event {
            Event::GatesRan {
                lane, gates, tree, ..
            } => _ = green.insert(lane, gates.failure.is_none().then_some(tree)),
            Event::WorkAccepted { lane, tree, .. } => {
                assert_eq!(green.remove(lane), Some(Some(tree)))
            }
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_power_is_applied_twice_or_unearned_and_no_story_is_lost(moves in moves(), parallel in 1..4_usize) {
        let mut bench = Bench::of(stories(6), Settings { parallel, ..settings() });
        let mut earned = play(&mut bench, moves);
        earned.extend(see_through(&mut bench));

        check_powers(&bench.journal, &earned);
        check_claims(&bench.journal);
        let mut accepted = bench.accepted();
        accepted.sort_unstable();
        prop_assert_eq!(accepted, ["S1", "S2", "S3", "S4", "S5", "S6"]);
        prop_assert!(bench.run.lanes.values().skip(1).all(|lane| lane.room == Room::Absent));
    }
}
