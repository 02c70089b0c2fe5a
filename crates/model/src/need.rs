//! What a run needs from a person.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::StoryId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub kind: NeedKind,
    pub story: Option<StoryId>,
    /// It may have several lines, and quote an agent.
    pub text: String,
    pub since: Timestamp,
    /// The repair that a member asks for, if the need is [`NeedKind::Disputed`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
}

/// The most urgent come first: those that hold up a whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum NeedKind {
    /// An implementer's agent needs a login, credit or the like.
    Login,
    /// The run has failed, or the executor has paused it.
    Setup,
    /// The committee has paused or stopped the run.
    Pause,
    /// A limit has ended the run.
    Budget,
    /// A planner's questions, or those of an agent that gave up.
    Question,
    Approval,
    /// A blocked story has work that was refused over its changes to tests.
    SetAside,
    /// Work has failed too often.
    Blocked,
    /// A repair that the final review has not settled.
    Disputed,
    /// A member's agent needs a person, or a vote cannot end.
    Member,
}
