//! Lifecycle hooks: commands that a loop runs at fixed points.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub name: String,
    pub moment: HookPoint,
    /// The hook point as the configuration names it, such as `pre.loop.start`.
    pub event: String,
    pub command: Vec<String>,
    /// Where it runs, from the project's root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// Variables on top of the run's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
    /// Whether its failure ends the run as blocked, rather than being only reported.
    pub blocks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookPoint {
    /// The run starts, or is resumed after it had ended.
    Start,
    /// Before each working turn.
    Iteration,
    Complete,
    /// The run ends blocked, at a limit or with an error.
    Error,
}

impl HookPoint {
    /// Whether a hook here can block the run. A run that is failing already cannot be blocked.
    pub fn can_block(self) -> bool {
        self != Self::Error
    }
}
