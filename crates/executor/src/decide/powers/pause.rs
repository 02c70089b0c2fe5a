//! Freezing a run.

use jiff::Timestamp;
use ralph_model::power::{Effect, Order};
use ralph_model::{Event, RunId, VoteId};

use super::{Deed, command, not_ended};
use crate::decide::{Rule, Situation, record};
use crate::run::{Pending, Run};

pub struct Pause<'a> {
    /// A voted pause names when it is looked at again; an operator's does not.
    pub review_at: &'a Option<Timestamp>,
}

impl Deed for Pause<'_> {
    fn check(&self, run: &Run, _: &Order) -> Result<(), String> {
        not_ended(run)
    }

    fn carry_out(&self, _: &Run, _: &Situation, Pending { order, .. }: &Pending) -> Rule {
        record(Event::RunPaused {
            by: order.by.clone(),
            reason: order.reason.clone(),
            review_at: *self.review_at,
        })
    }

    fn effect(&self, event: &Event, run: &RunId, _: &VoteId) -> Option<Effect> {
        matches!(event, Event::RunPaused { .. }).then(|| Effect {
            done: "paused the run".to_owned(),
            undo: command("resume", run),
        })
    }
}
