//! How often the executor has gone down since a run last made progress.

use ralph_model::Event;
use ralph_model::power::Authority;
use ralph_model::turn::TurnResult;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Crashes {
    /// The crashes that the run may have caused.
    pub count: u32,
    /// Steps that were cut short for any reason, reboots included.
    pub interruptions: u32,
    /// Whether the latest executor has started a step.
    pub in_step: bool,
}

impl Crashes {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::StepStarted { .. } => self.in_step = true,
            Event::RunInterrupted => {
                self.interruptions += u32::from(std::mem::take(&mut self.in_step))
            }
            Event::RunCrashed => self.count += 1,
            event if is_progress(event) => {
                self.count = 0;
                self.interruptions = 0;
            }
            _ => {}
        }
    }
}

/// Whether `event` shows progress, unlike those that any restart after a crash repeats.
fn is_progress(event: &Event) -> bool {
    match event {
        Event::TurnEnded { result, .. } => {
            !matches!(result, TurnResult::Cancelled | TurnResult::Out(_))
        }
        Event::AttemptEnded { setback, .. } => setback.is_some(),
        Event::OrderAccepted(order) => matches!(order.by, Authority::Operator { .. }),
        Event::BaselineRan { .. }
        | Event::GatesRan { .. }
        | Event::TestsAudited { .. }
        | Event::ProjectAmended { .. }
        | Event::RunEnded(_) => true,
        event => event.lane().is_some_and(|lane| event.ends_work(lane)),
    }
}
