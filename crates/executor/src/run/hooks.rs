//! Which lifecycle hooks have run.

use std::collections::BTreeMap;

use ralph_model::Event;
use ralph_model::hooks::HookPoint;
use ralph_model::verify::CommandFailure;
use serde::{Deserialize, Serialize};

/// The moments whose hooks have run, each with the failure that blocks the run, if there was one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hooks(BTreeMap<HookPoint, Option<CommandFailure>>);

impl Hooks {
    pub fn outcome(&self, moment: HookPoint) -> Option<Result<(), &CommandFailure>> {
        self.0
            .get(&moment)
            .map(|blocker| blocker.as_ref().map_or(Ok(()), Err))
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::HooksRan {
                moment, blocker, ..
            } => _ = self.0.insert(*moment, blocker.clone()),
            Event::AttemptBegun { .. } => {
                self.0.remove(&HookPoint::Iteration);
                // Hooks that are configured from now on have missed the start.
                self.0.entry(HookPoint::Start).or_default();
            }
            Event::RunEnded(_) => self.0.clear(),
            _ => {}
        }
    }
}
