//! Reports a tool call that an agent makes over and over, so that the committee can tell that it is in a loop.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use ralph_model::step::StepReading;
use ralph_model::{Event, text};
use tokio::sync::watch;

use crate::jobs::context::Runner;

/// A call is reported each time that it has been repeated this many times more.
const REPEATS_REPORTED: u32 = 20;

pub async fn report(runner: &Runner, mut readings: watch::Receiver<StepReading>) -> Infallible {
    let mut reported: Option<(_, u32, Instant)> = None;
    while readings.changed().await.is_ok() {
        let Some(repeat) = readings.borrow_and_update().repeat.clone() else {
            continue;
        };
        let due = match reported {
            // A loop that spins is not allowed to flood the journal.
            Some((_, _, at)) if Instant::now() < at + Duration::from_millis(500) => continue,
            Some((since, times, _)) if since == repeat.since => times + REPEATS_REPORTED,
            _ => REPEATS_REPORTED,
        };
        if repeat.times >= due {
            reported = Some((repeat.since, repeat.times, Instant::now()));
            runner.step.events.send([Event::TurnRepeating {
                lane: runner.lane,
                turn: runner.step.id,
                call: text::line(&repeat.call, 300),
                times: repeat.times,
                since: repeat.since,
            }]);
        }
    }
    std::future::pending().await
}
