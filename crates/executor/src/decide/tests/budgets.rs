//! The budget, while turns are running.

use ralph_model::settings::Limits;

use super::*;

/// Two stories side by side, each in its first turn, with 1,000 tokens between them.
fn two_lanes() -> (Bench, [LaneId; 2]) {
    let limits = Limits {
        tokens: Some(1_000),
        ..Limits::default()
    };
    let stories = ["A", "B"].map(|id| Story::new(id, id)).into();
    let mut bench = Bench::of(
        stories,
        Settings {
            parallel: 2,
            limits,
            ..Settings::default()
        },
    );
    bench.play(|job| (!matches!(job, Job::Turn { .. })).then_some(Luck::Good));
    let lanes = Vec::from_iter(bench.run.work().map(|(lane, _)| lane));
    (bench, lanes.try_into().unwrap())
}

fn spend(bench: &mut Bench, lane: LaneId, input_tokens: u64) {
    bench.record(Event::TurnSpending {
        lane,
        usage: Usage {
            input_tokens,
            ..Usage::default()
        },
    });
    bench.decide();
}

fn cancelled(bench: &Bench) -> Vec<bool> {
    bench.now.jobs.values().map(|job| job.cancelled).collect()
}

#[test]
fn lanes_share_the_budget_and_all_their_turns_end_with_it() {
    let (mut bench, [one, other]) = two_lanes();
    spend(&mut bench, one, 300);
    spend(&mut bench, one, 600);
    spend(&mut bench, other, 399);
    assert_eq!(cancelled(&bench), [false, false]);
    spend(&mut bench, other, 400);
    assert_eq!(cancelled(&bench), [true, true]);
}

#[test]
fn a_crash_does_not_undo_what_running_turns_have_used() {
    let (mut bench, [one, other]) = two_lanes();
    spend(&mut bench, one, 300);
    spend(&mut bench, other, 400);
    bench.record(Event::RunInterrupted);
    bench.record(Event::TurnSpending {
        lane: one,
        usage: Usage {
            input_tokens: 1,
            ..Usage::default()
        },
    });
    assert_eq!(bench.run.status().usage.tokens(), 701);
}
