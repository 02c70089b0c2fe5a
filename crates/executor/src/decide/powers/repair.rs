//! Having an agent mend something before the next story.

use ralph_model::power::{Effect, Order};
use ralph_model::{Event, RunId, VoteId};

use super::Deed;
use crate::decide::{Rule, Situation, record};
use crate::run::{Pending, Run};

const MAX_INSTRUCTIONS: usize = 32_000;

pub struct Repair<'a> {
    pub instructions: &'a str,
}

impl Deed for Repair<'_> {
    fn check(&self, _: &Run, _: &Order) -> Result<(), String> {
        let why = match self.instructions.trim().len() {
            0 => "a repair needs instructions",
            1..=MAX_INSTRUCTIONS => return Ok(()),
            _ => {
                "the instructions are over 32 kB; put them in a file, and name it in the instructions"
            }
        };
        Err(why.to_owned())
    }

    fn carry_out(&self, _: &Run, _: &Situation, _: &Pending) -> Rule {
        record(Event::RepairQueued {
            instructions: self.instructions.to_owned(),
        })
    }

    fn effect(&self, event: &Event, _: &RunId, _: &VoteId) -> Option<Effect> {
        let done = "queued the repair, which comes before the next story";
        matches!(event, Event::RepairQueued { .. }).then(|| Effect {
            done: done.to_owned(),
            undo: None,
        })
    }
}
