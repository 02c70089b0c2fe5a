//! Ending one attempt.

use ralph_model::power::{Effect, Order};
use ralph_model::verify::Setback;
use ralph_model::{Event, RunId, VoteId};

use super::{Deed, in_flight, not_ended, seize_attempt};
use crate::decide::{Rule, Situation, record};
use crate::run::{Pending, Run, Stage};

pub struct Kill;

impl Deed for Kill {
    fn check(&self, run: &Run, order: &Order) -> Result<(), String> {
        not_ended(run)?;
        in_flight(run, order)
    }

    fn carry_out(&self, run: &Run, now: &Situation, Pending { order, .. }: &Pending) -> Rule {
        let (lane, work) = seize_attempt(run, now, order)?;
        if let Stage::Reviewing(_) = work.stage {
            return record(Event::ReviewLost {
                lane,
                reason: format!("it was killed {}", order.signature()),
                ordered: true,
            });
        }
        let setback = Some(Setback::Killed {
            reason: order.signature(),
        });
        record(Event::AttemptEnded {
            lane,
            setback,
            failed: !work.met_outage,
        })
    }

    fn effect(&self, event: &Event, _: &RunId, _: &VoteId) -> Option<Effect> {
        let done = match event {
            Event::AttemptEnded {
                setback: Some(Setback::Killed { .. }),
                ..
            } => {
                "ended the attempt and all its processes; the run goes on, from the tree as it was left"
            }
            Event::ReviewLost { ordered: true, .. } => {
                "ended the reviewer and all its processes; the work stays as it is"
            }
            _ => return None,
        };
        Some(Effect {
            done: done.to_owned(),
            undo: None,
        })
    }
}
