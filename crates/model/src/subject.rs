//! What a vote or an order is about.

use serde::{Deserialize, Serialize};

use crate::{AttemptId, LaneId, Oid, StoryId};

/// What the members, or a person, were shown of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VoteSubject {
    /// The last record that they saw.
    pub seq: u64,
    pub story: Option<StoryId>,
    pub attempt: Option<ShownAttempt>,
    /// The last checkpoint, if the question is about the work up to it.
    pub checkpoint: Option<Oid>,
    /// The digest of the files of a plan that is up for approval. No record shows an edit to those files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShownAttempt {
    pub id: AttemptId,
    /// The attempt's number, from 1 for each story, as `ralph status` counts.
    pub number: u32,
    pub lane: LaneId,
    /// The work as of the last finished turn, or `None` if that is the checkpoint itself.
    pub tree: Option<Oid>,
    /// Whether this is the vote that the attempt is held for. No other vote releases it.
    pub held: bool,
}

impl VoteSubject {
    /// The run as it stood at the record `seq`. The power alone says which changes matter.
    pub fn at(seq: u64) -> Self {
        Self {
            seq,
            ..Self::default()
        }
    }

    pub fn is_hold(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.held)
    }
}
