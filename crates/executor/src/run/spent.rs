//! What a run has used of its limits.

use std::collections::BTreeMap;
use std::time::Duration;

use ralph_model::turn::Usage;
use ralph_model::{Event, LaneId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// The usage of the turns that have ended, and of the committee's members.
    usage: Usage,
    /// The usage so far of the turns that are running.
    running: BTreeMap<LaneId, Usage>,
    pub turns: u32,
    pub worked: Duration,
    /// The turns and the time when an ended run was last resumed. Their limits count from there.
    pub turns_before: u32,
    pub worked_before: Duration,
}

impl Spent {
    pub fn usage(&self) -> Usage {
        let mut all = self.usage;
        self.running.values().for_each(|usage| all += *usage);
        all
    }

    pub(super) fn count_usage(&mut self, event: &Event) {
        match event {
            Event::TurnSpending { lane, usage } => _ = self.running.insert(*lane, *usage),
            Event::TurnEnded { lane, usage, .. } => {
                self.running.remove(lane);
                self.usage += *usage;
            }
            Event::MemberSpent { usage, .. } => self.usage += *usage,
            // A turn whose end is never recorded, as after a crash, still counts what it had used.
            _ => {
                let ended = self
                    .running
                    .extract_if(.., |lane, _| event.ends_step(*lane));
                ended.for_each(|(_, usage)| self.usage += usage);
            }
        }
    }
}
