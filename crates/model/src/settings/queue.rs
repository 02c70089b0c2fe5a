//! The limits over all of a user's projects.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueLimits {
    /// How many of the queue's runs are under way at once.
    pub runs: usize,
    pub daily: DailyLimits,
}

impl QueueLimits {
    pub const MAX_RUNS: u32 = 64;
}

impl Default for QueueLimits {
    fn default() -> Self {
        Self {
            runs: 1,
            daily: DailyLimits::default(),
        }
    }
}

/// What all runs together may spend in one calendar day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DailyLimits {
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
}

impl DailyLimits {
    pub fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }
}
