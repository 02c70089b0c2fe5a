//! What executors and workers say to each other.
//!
//! Whoever reaches the server can read and forge what goes through it: [`Ticket`], [`Progress`], [`Control`] and
//! [`Outcome`]. So commands and results are in parcels, which only those who may push to the exchange can make.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ralph_model::Oid;
use ralph_model::sandbox::Sandbox;
use ralph_model::step::{StepReading, StepResult, StepSpec, TreeReading};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{StepName, Timing};

/// The input of a step's activity: where its parcel is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub exchange: String,
    pub name: StepName,
    pub parcel: Oid,
    pub timing: Timing,
}

/// What a worker is to do. Its paths are the executor's, and the worker moves them to its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteStep {
    pub name: StepName,
    /// With no sandbox in its policy, and no secret's value.
    pub spec: StepSpec,
    /// What the step is confined to, less what only its own machine knows.
    pub sandbox: Option<Sandbox>,
    /// The commit that the parcel's tree is on top of.
    pub base: Oid,
    /// The name of the run's branch.
    pub branch: String,
    /// For a gate: files on which it has passed, if any are known. They are the parcel's tree, or a commit behind it.
    pub passes_on: Option<Oid>,
    /// What makes a new workspace buildable.
    pub setup: Option<StepSpec>,
    /// Whether the executor wants the step's changes back. It does not want a reviewer's.
    pub returns_changes: bool,
    /// The files and folders that travel [beside the tree](crate::side_files).
    pub side_paths: Vec<PathBuf>,
    /// Some of the untracked files that the step needs, and that the worker must have copies of.
    pub copies: Vec<PathBuf>,
    pub allow_files: Vec<String>,
    pub places: Places,
}

/// The executor's folders that a step's paths may be in, besides its workspace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Places {
    pub project: PathBuf,
    pub state: PathBuf,
    /// The part of `state` in which git keeps what it knows of the lane.
    pub checkout_state: PathBuf,
    pub user_home: Option<PathBuf>,
}

/// What came of a step. Its parcel has the tree, the log, and the side files that have changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteResult {
    pub result: StepResult,
    /// The parcel that the step began with, and the tree in it.
    pub sent: Oid,
    pub sent_tree: Oid,
    pub removed_side_files: Vec<PathBuf>,
    /// What the agent has left in stashes and commits of its own: the refs that the notices name, and their commits.
    pub saved: Vec<(String, Oid)>,
}

/// The details of a step's heartbeat. Each has all that is current, since the server keeps only the latest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Counts the heartbeats.
    pub beat: u64,
    pub phase: Phase,
    pub reading: StepReading,
    /// `None` unless an agent is running.
    pub tree: Option<TreeReading>,
    pub is_frozen: bool,
    pub log: LogTail,
    /// What the step has asked of its socket, and has had no reply to, by number.
    pub requests: BTreeMap<u32, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The worker may yet find that it cannot run the step.
    #[default]
    Fetching,
    Running,
    /// The step is over, and the worker keeps trying to push its result.
    CutOff {
        why: String,
    },
}

/// The end of a step's log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogTail {
    /// Where in the log `bytes` begin.
    pub offset: u64,
    #[serde(with = "as_base64")]
    pub bytes: Vec<u8>,
}

/// The input of an activity on a worker's own queue: how the executor wants one of its steps. Each renews the step's
/// lease, and has the worker send a heartbeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Control {
    pub activity: String,
    pub is_frozen: bool,
    pub replies: BTreeMap<u32, Value>,
}

/// The result of a step's activity. Each `why` continues "worker NAME …".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done {
        parcel: Oid,
    },
    /// Another worker may do better. If the step was run, `parcel` has what came of it here.
    Unfit {
        why: String,
        parcel: Option<Oid>,
    },
    /// The worker could not fetch the step's parcel. This `why` is a sentence of its own.
    CutOff {
        why: String,
    },
    /// It was ended, and has nothing to show.
    Stopped,
}

mod as_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(from)?)
            .map_err(D::Error::custom)
    }
}
