//! The budget, while turns are running.

use ralph_model::settings::Limits;

use super::*;

/// Two stories side by side, each in its first turn, with 1,000 tokens between them.
fn two_lanes() -> (Simulation, [LaneId; 2]) {
    let limits = Limits {
        tokens: Some(1_000),
        ..Limits::default()
    };
    let stories = ["A", "B"].map(|id| Story::new(id, id)).into();
    let mut sim = Simulation::of(
        stories,
        Settings {
            parallel: 2,
            limits,
            ..Settings::default()
        },
    );
    sim.play(|job| (!matches!(job, Job::Turn { .. })).then_some(JobResult::Good));
    let lanes = Vec::from_iter(sim.run.work().map(|(lane, _)| lane));
    (sim, lanes.try_into().unwrap())
}

fn spend(sim: &mut Simulation, lane: LaneId, input_tokens: u64) {
    sim.record(Event::TurnSpending {
        lane,
        usage: Usage {
            input_tokens,
            ..Usage::default()
        },
    });
    sim.decide();
}

fn cancelled(sim: &Simulation) -> Vec<bool> {
    sim.now.jobs.values().map(|job| job.cancelled).collect()
}

#[test]
fn lanes_share_the_budget_and_all_their_turns_end_with_it() {
    let (mut sim, [one, other]) = two_lanes();
    spend(&mut sim, one, 300);
    spend(&mut sim, one, 600);
    spend(&mut sim, other, 399);
    assert_eq!(cancelled(&sim), [false, false]);
    spend(&mut sim, other, 400);
    assert_eq!(cancelled(&sim), [true, true]);
}

#[test]
fn a_crash_does_not_undo_what_running_turns_have_used() {
    let (mut sim, [one, other]) = two_lanes();
    spend(&mut sim, one, 300);
    spend(&mut sim, other, 400);
    sim.record(Event::RunInterrupted);
    sim.record(Event::TurnSpending {
        lane: one,
        usage: Usage {
            input_tokens: 1,
            ..Usage::default()
        },
    });
    assert_eq!(sim.run.status().usage.tokens(), 701);
}
