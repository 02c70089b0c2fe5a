//! Whatever the order of jobs, crashes, votes and overrides, the rules hold and the run can be
//! finished.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use ralph_model::power::{Authority, Order, RollbackTarget};
use ralph_model::turn::Step;
use ralph_model::verify::RetryReason;

use super::*;
use crate::run::{Stage, WorktreeState};

const UNDO: Power = Power::Rollback {
    to: RollbackTarget::Attempt,
};

#[derive(Clone, Debug)]
enum Move {
    Finish(Index, JobResult),
    Crash,
    Vote(Power, [Choice; 3]),
    /// Deliver one of the decisions made so far, perhaps again.
    Deliver(Index),
    /// The same, with its outcome changed to `passed` on the way.
    Forge(Index),
    Override(Power),
    /// Answer one of the blocked stories.
    Answer(Index),
    /// Accept some of the work that was set aside.
    Accept(Index),
    EndReview,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let failure = select(vec![
        JobResult::RedGate,
        JobResult::BentTests,
        JobResult::BadReview,
        JobResult::Conflict,
        JobResult::Turn(TurnResult::TimedOut),
        JobResult::Turn(TurnResult::GaveUp {
            message: String::new(),
            reason: String::new(),
        }),
    ]);
    let result = prop_oneof![Just(JobResult::Good), Just(JobResult::BentTests), failure];
    let pause = Power::Pause { review_at: None };
    let resume = Power::Resume { retry: None };
    let repair = Power::Repair {
        instructions: "fix it".into(),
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
        16 => (any::<Index>(), result).prop_map(|(job, result)| Move::Finish(job, result)),
        1 => Just(Move::Crash),
        3 => (power.clone(), choices).prop_map(|(power, choices)| Move::Vote(power, choices)),
        4 => any::<Index>().prop_map(Move::Deliver),
        1 => any::<Index>().prop_map(Move::Forge),
        2 => power.prop_map(Move::Override),
        2 => any::<Index>().prop_map(Move::Answer),
        2 => any::<Index>().prop_map(Move::Accept),
        1 => Just(Move::EndReview),
    ];
    prop::collection::vec(one, 150)
}

/// Plays `moves`, and returns the ids of the overrides, and of the votes that two members really
/// approved.
fn play(sim: &mut Simulation, moves: Vec<Move>) -> BTreeSet<VoteId> {
    let mut decisions = Vec::<Decision>::new();
    let mut authorised = BTreeSet::new();
    for step in moves {
        let unfrozen_jobs = sim.unfrozen_jobs();
        let recent = &decisions[decisions.len().saturating_sub(3)..];
        match step {
            Move::Finish(job, result) if !unfrozen_jobs.is_empty() => {
                sim.finish(*job.get(&unfrozen_jobs), &result)
            }
            Move::Crash => sim.crash(),
            Move::Vote(power, choices) => {
                let attempt = sim.attempt().filter(|_| power.needs_attempt());
                let decision = sim.vote(power, attempt, choices);
                let id = decision.proposal().id.clone();
                if decisions.iter().all(|other| other.proposal().id != id) {
                    let approvals = choices
                        .iter()
                        .filter(|choice| **choice == Choice::Approve)
                        .count();
                    authorised.extend((approvals >= 2).then_some(id));
                    decisions.push(decision);
                }
            }
            Move::Deliver(which) if !recent.is_empty() => drop(sim.deliver(which.get(recent))),
            Move::Forge(which) if !recent.is_empty() => {
                let mut forged = serde_json::to_value(which.get(recent)).unwrap();
                forged["outcome"] = "passed".into();
                sim.deliver(&serde_json::from_value(forged).unwrap()).ok();
            }
            Move::Override(power) => authorised.extend(sim.command(power)),
            Move::Answer(which) if let blocked @ [_, ..] = &sim.run.status().blocked[..] => {
                let story = which.get(blocked).story.clone();
                authorised
                    .extend(story.and_then(|story| sim.command(Power::Answer { story }).ok()));
            }
            Move::Accept(which) if let held @ [_, ..] = &sim.run.status().set_aside[..] => {
                let story = which.get(held).story.clone();
                authorised.extend(sim.command(Power::Accept { story }));
            }
            Move::EndReview => end_review(sim),
            _ => {}
        }
    }
    authorised
}

fn end_review(sim: &mut Simulation) {
    if sim.run.final_review.open.is_some() {
        let disputed = Vec::new();
        sim.record(Event::FinalReviewEnded {
            readers: Vec::new(),
            disputed,
        });
        sim.decide();
    }
}

/// Finishes the run, with an operator who resumes and a committee that objects to nothing.
fn finish_run(sim: &mut Simulation) -> BTreeSet<VoteId> {
    let mut overrides = BTreeSet::new();
    for round in 0.. {
        assert!(round < 20, "the run is stuck: {:#?}", sim.run);
        end_review(sim);
        sim.play_to_end();
        let held = sim
            .run
            .work()
            .find(|(_, work)| matches!(work.stage, Stage::Held { .. }));
        match (sim.state(), held) {
            (RunState::Done, _) => break,
            (RunState::Running, Some((_, work))) => {
                let vote = sim.vote(UNDO, Some(work.attempt), [Choice::Reject; 3]);
                // Its id may be that of a vote from the same moment.
                if sim.deliver(&vote).is_err() {
                    sim.record(Event::Notice {
                        text: String::new(),
                    });
                }
            }
            _ => overrides.extend(sim.command(Power::Resume { retry: None })),
        }
    }
    overrides
}

/// Every power is used once, for the current order, and every order was authorised and is used
/// once.
fn check_powers(journal: &[Event], authorised: &BTreeSet<VoteId>) {
    let mut seen = BTreeSet::new();
    let mut queue = Vec::<&Order>::new();
    let mut applied = BTreeSet::new();
    for event in journal {
        let power = match event {
            Event::OrderAccepted(order) => {
                assert!(
                    authorised.contains(&order.id) && seen.insert(&order.id),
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
                    applied.contains(order),
                    matches!(event, Event::OrderObeyed { .. }),
                    "{event:?}"
                );
                continue;
            }
            Event::AttemptEnded {
                setback: Some(RetryReason::Killed { .. }),
                ..
            } => "kill",
            Event::ReviewLost { ordered: true, .. } => "kill",
            Event::WorkUndone { .. } => "rollback",
            Event::RunPaused { .. } => "pause",
            Event::StoryReopened {
                accepted: Some(_), ..
            } => "accept",
            Event::StoryReopened { .. } => "answer",
            // An answer or an acceptance first resumes a run that has ended.
            Event::RunResumed { .. }
                if matches!(queue[0].power, Power::Answer { .. } | Power::Accept { .. }) =>
            {
                continue;
            }
            Event::RunResumed { .. } | Event::ResumeSkipped {} => "resume",
            // A resume first queues the repairs that have failed.
            Event::RepairQueued { .. } if matches!(queue[0].power, Power::Resume { .. }) => {
                continue;
            }
            Event::RepairQueued { .. } => "repair",
            Event::RunEnding(ending) if ending.state == RunState::Stopped => "stop",
            _ => continue,
        };
        assert_eq!(
            queue.first().map(|order| order.power.action().name()),
            Some(power)
        );
        assert!(applied.insert(&queue[0].id), "{power} was applied twice");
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

/// Work that touches tests is committed without an audit only if a person has accepted it, and no agent has had it since.
fn check_audits(journal: &[Event]) {
    let mut accepted = BTreeSet::new();
    let mut stories = BTreeMap::new();
    let mut trusted = BTreeSet::new();
    for event in journal {
        match event {
            Event::StoryReopened {
                story,
                accepted: Some(_),
                ..
            } => _ = accepted.insert(story),
            Event::AttemptBegun { lane, subject, .. } => {
                stories.insert(lane, subject.story_id());
                trusted.remove(lane);
            }
            Event::DraftRestored { lane, .. }
                if stories[lane].is_some_and(|it| accepted.contains(it)) =>
            {
                trusted.insert(lane);
            }
            Event::StepStarted {
                lane,
                step: Step::Implement,
                ..
            } => _ = trusted.remove(lane),
            Event::GatesRan {
                lane,
                touches_tests: false,
                ..
            }
            | Event::TestsAudited { lane, .. } => _ = trusted.insert(lane),
            Event::WorkAccepted { lane, .. } => assert!(trusted.contains(lane), "{event:?}"),
            _ => {}
        }
    }
}

/// No work begins during a final review, and no run ends as done with work that the members have not read.
fn check_reviews(journal: &[Event]) {
    let (mut is_open, mut is_read) = (false, true);
    for event in journal {
        match event {
            Event::FinalReviewBegun(_) => is_open = true,
            Event::FinalReviewEnded { .. } => (is_open, is_read) = (false, true),
            Event::FinalReviewCancelled {} => is_open = false,
            Event::AttemptBegun { .. } => assert!(!is_open),
            Event::WorkAccepted { .. } => is_read = false,
            Event::RunEnded(ending) => {
                assert!(is_read || ending.state != RunState::Done);
                is_open = false;
            }
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_power_is_applied_twice_or_without_authority_and_no_story_is_lost(moves in moves(), parallel in 1..4_usize) {
        let mut settings = Settings { parallel, ..settings() };
        settings.limits.attempts = 2;
        settings.committee.members.insert(Member::Beta, settings.agent.clone());
        let mut sim = Simulation::of(stories(6), settings);
        let mut authorised = play(&mut sim, moves);
        authorised.extend(finish_run(&mut sim));

        check_powers(&sim.journal, &authorised);
        check_claims(&sim.journal);
        check_audits(&sim.journal);
        check_reviews(&sim.journal);
        let mut accepted = sim.accepted();
        accepted.sort_unstable();
        prop_assert_eq!(accepted, ["S1", "S2", "S3", "S4", "S5", "S6"]);
        prop_assert!(sim.run.lanes.values().skip(1).all(|lane| lane.worktree_state == WorktreeState::Absent));
    }
}
