//! How often a worker and an executor hear from each other, and how long each waits for the other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// The silence after which the server gives a step's worker up, and that worker the step.
    pub lost_after: Duration,
    /// The silence after which the committee ends a turn.
    pub stall: Duration,
}

impl Timing {
    /// The time between the heartbeats of a step that has no news.
    pub fn idle_beat(self) -> Duration {
        (self.lost_after.min(self.stall) / 10)
            .clamp(Duration::from_millis(200), Duration::from_secs(5))
    }

    /// The time between the heartbeats of a step that has news.
    pub fn busy_beat(self) -> Duration {
        self.idle_beat().min(Duration::from_secs(1))
    }

    /// The age at which a heartbeat no longer says how the agent is. It is less than a stall, so that a lost worker is
    /// not taken for one.
    pub fn stale_after(self) -> Duration {
        self.idle_beat() * 5
    }

    /// How long a step runs, or waits for a worker, with no word from its executor.
    pub fn lease(self) -> Duration {
        (self.lost_after * 5).max(Duration::from_secs(60))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_worker_is_noticed_before_its_agent_would_seem_to_stall() {
        for (lost_after, stall) in [(2, 2), (5, 3), (60, 600), (3600, 10), (2, 600)] {
            let [lost_after, stall] = [lost_after, stall].map(Duration::from_secs);
            let timing = Timing { lost_after, stall };
            assert!(timing.stale_after() <= stall / 2, "{timing:?}");
            assert!(timing.idle_beat() <= lost_after / 10, "{timing:?}");
        }
    }
}
