//! Ending a run.

use ralph_model::power::{Effect, Order};
use ralph_model::status::State;
use ralph_model::{Event, RunId, VoteId};

use super::{Deed, command, not_ended};
use crate::decide::{Rule, Situation, end};
use crate::run::{Pending, Run};

pub struct Stop;

impl Deed for Stop {
    fn check(&self, run: &Run, _: &Order) -> Result<(), String> {
        if run.status().state.needs_a_person() {
            Ok(())
        } else {
            not_ended(run)
        }
    }

    fn carry_out(&self, _: &Run, _: &Situation, pending: &Pending) -> Rule {
        end(
            State::Stopped,
            format!("stopped {}", pending.order.signature()),
        )
    }

    fn effect(&self, event: &Event, run: &RunId, _: &VoteId) -> Option<Effect> {
        matches!(event, Event::RunEnding(_)).then(|| Effect {
            done: "stopped the run".to_owned(),
            undo: command("resume", run),
        })
    }
}
