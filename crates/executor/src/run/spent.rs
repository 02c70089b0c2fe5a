//! What a run has used of its limits.

use std::collections::BTreeMap;
use std::time::Duration;

use ralph_model::turn::Usage;
use ralph_model::{Event, LaneId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// Of the turns that have ended, and of the members.
    usage: Usage,
    /// Of the turns that are running.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    running: BTreeMap<LaneId, Usage>,
    pub turns: u32,
    pub worked: Duration,
    /// Where turns and time stood when an ended run was last resumed: their limits count from there.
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
            // A turn that never says how it ended, as after a crash, has still used that much.
            _ => {
                let ended = self
                    .running
                    .extract_if(.., |lane, _| event.ends_step(*lane));
                ended.for_each(|(_, usage)| self.usage += usage);
            }
        }
    }
}
