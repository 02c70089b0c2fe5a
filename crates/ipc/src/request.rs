//! What each daemon can be asked, and what it answers.
//!
//! A connection carries one request and its reply, a `Result<_, Refusal>`; only
//! [`ExecutorRequest::Follow`] has more to say after that.

use std::path::PathBuf;

use jiff::Timestamp;
use ralph_model::decision::Decision;
use ralph_model::hats::Signal;
use ralph_model::notes::Note;
use ralph_model::power::Power;
use ralph_model::settings::RunOptions;
use ralph_model::subject::VoteSubject;
use ralph_model::turn::Usage;
use ralph_model::vote::{VoteFilter, Wait};
use ralph_model::{Env, LaneId, Member, Record, RunId, StepId, StoryId};
use serde::{Deserialize, Serialize};

use crate::DaemonKind;

/// A daemon's no, in words for the person who asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

pub type Reply<T> = Result<T, Refusal>;

pub trait Request: Serialize {
    /// The daemon that answers it.
    const TO: DaemonKind;
}

/// Who may make a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Any process of this user, agents included.
    Read,
    /// Any process of this user that is not under one of these daemons' shims.
    Control,
    /// A process that is under one of those shims.
    Turn,
    /// The process that holds the committee's lock.
    Committee,
}

/// What is known of the person behind a request, beyond the user at the other end of the socket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sender {
    /// What they were looking at, if that may be out of date by now.
    pub subject: Option<Box<VoteSubject>>,
    /// How they reached Ralph, for the log: `in chat, by user 7001`.
    pub via: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExecutorRequest {
    /// Answers the new run's `RunId`.
    Start {
        options: Box<RunOptions>,
        env: Env,
        #[serde(default)]
        sender: Sender,
    },
    /// Answers `Vec<RunStatus>`, newest first.
    Status(Runs),
    /// Answers `Vec<Record>`: the next page after `after`, which is empty at the end.
    Events { run: RunId, after: u64 },
    /// The same, of all runs.
    Journal { after: u64 },
    /// Answers `()`, then sends [`Feed`] for good: every record after `after`, of `run` or of all runs.
    Follow { run: Option<RunId>, after: u64 },
    /// Answers `Vec<TurnActivity>`, for every agent that is running.
    Activity,
    /// An operator's override. Answers its `Effect` once it has taken effect. `env` is for the gates and
    /// agents of a run that it resumes, or that has ended.
    Override {
        run: RunId,
        power: Power,
        story: Option<StoryId>,
        reason: String,
        env: Option<Env>,
        #[serde(default)]
        sender: Sender,
    },
    /// Answers `Option<Dispute>`, once the checkout of a run that was interrupted has been looked at.
    Recovery { run: RunId },
    /// Guidance for the next turns. Answers `()`.
    Guide {
        run: RunId,
        text: String,
        #[serde(default)]
        sender: Sender,
    },
    /// Answers a planning run's questions, or asks for its plan to be revised. Answers its `Effect` once the
    /// run goes on.
    Answer {
        run: RunId,
        text: String,
        env: Env,
        #[serde(default)]
        sender: Sender,
    },
    /// Approves a plan as its files now stand. Answers its `Effect` once the run goes on.
    Approve {
        run: RunId,
        env: Env,
        #[serde(default)]
        sender: Sender,
    },
    /// Asks the executor to leave; live runs go on when it is next started. Answers `()`.
    Shutdown,

    /// `ralph emit`, from under the step `turn`, where `RALPH_HAT` is `hat`. Answers `()`.
    Emit {
        run: RunId,
        turn: StepId,
        hat: Option<String>,
        signal: Signal,
    },
    /// `ralph note`, from under the step `turn`. Answers `()`.
    Note {
        run: RunId,
        turn: StepId,
        note: Note,
    },

    /// The committee's sign of life, sent for each [`Feed::Beat`] and whenever `busy` changes. `cursor` is
    /// the last record that it has taken in; `busy` says that a vote or patrol is live. Answers `()`.
    Attend { cursor: u64, busy: bool },
    /// A closed vote, whatever its outcome. Answers `()` once it is in the journal, where what comes of a
    /// passed one follows as `order.*`. One that is there already is refused with [`ALREADY_USED`].
    Decide(Box<Decision>),
    /// A member's guidance. Answers `()`.
    Advise {
        run: RunId,
        member: Member,
        text: String,
    },
    /// What a member's turn cost. Answers `()`.
    Spent {
        run: RunId,
        member: Member,
        usage: Usage,
    },
    /// Only a person can end the run's voted pause. Answers `()`.
    PauseStuck { run: RunId, reason: String },
    /// The vote that cannot end for now, or `None` once no vote waits any more. Answers `()`.
    VoteWaiting { run: RunId, wait: Option<Wait> },
    /// A member's agent needs a person. Answers `()`.
    MemberOut {
        run: RunId,
        member: Member,
        agent: String,
        message: String,
    },
}

/// The refusal of a decision that the executor has had before.
pub const ALREADY_USED: &str = "this decision has been used already";

impl Request for ExecutorRequest {
    const TO: DaemonKind = DaemonKind::Executor;
}

impl ExecutorRequest {
    pub fn access(&self) -> Access {
        match self {
            Self::Status(_)
            | Self::Events { .. }
            | Self::Journal { .. }
            | Self::Follow { .. }
            | Self::Activity => Access::Read,
            Self::Start { .. } | Self::Override { .. } | Self::Guide { .. } | Self::Shutdown => {
                Access::Control
            }
            Self::Answer { .. } | Self::Approve { .. } => Access::Control,
            Self::Recovery { .. } => Access::Control,
            Self::Emit { .. } | Self::Note { .. } => Access::Turn,
            Self::Attend { .. } | Self::Decide(_) | Self::Advise { .. } | Self::Spent { .. } => {
                Access::Committee
            }
            Self::PauseStuck { .. } | Self::VoteWaiting { .. } | Self::MemberOut { .. } => {
                Access::Committee
            }
        }
    }
}

/// Which runs a question is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runs {
    All,
    /// Those of the project with this root.
    Project(PathBuf),
    One(RunId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feed {
    /// Only records that are safely on disk are sent.
    Record(Box<Record>),
    /// Sent once the follower has caught up, and then from the executor's main loop four times in each
    /// [`silence`](ralph_model::settings::CommitteeSettings::silence) of its most impatient live run.
    Beat,
    /// The executor is leaving on purpose, and is not to be restarted.
    Goodbye,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnActivity {
    pub run: RunId,
    pub lane: LaneId,
    pub turn: StepId,
    /// The process at the root of the agent's tree; `None` while the agent is starting or being ended.
    pub shim: Option<u32>,
    /// When the agent last said or did something; a retry notice is neither.
    pub last_output: Option<Timestamp>,
    /// When the timeout of the tool or background command that it is waiting for runs out.
    #[serde(default)]
    pub waits_until: Option<Timestamp>,
    /// How many times in a row it has made its latest tool call with the same result.
    pub repeats: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitteeRequest {
    /// Answers `CommitteeStatus`.
    Status { run: Option<RunId> },
    /// Answers `Vec<VoteEntry>`, oldest first.
    Votes(VoteFilter),
    /// Answers `Vec<PatrolEntry>`, oldest first.
    Patrols { run: RunId },
    /// Files a question, and answers its `VoteId`. `story` picks the attempt where several are in flight.
    Propose {
        run: RunId,
        power: Power,
        story: Option<StoryId>,
        reason: String,
    },
    /// Sends one member, or all, on patrol now. Answers `()`.
    Wake { run: RunId, member: Option<Member> },
    /// The operator's `restart`, which a wedged executor could not take. Answers its `Effect`.
    Restart { run: RunId, reason: String },
    /// Asks the committee to leave. Answers `()`.
    Shutdown,
}

impl Request for CommitteeRequest {
    const TO: DaemonKind = DaemonKind::Committee;
}

impl CommitteeRequest {
    pub fn access(&self) -> Access {
        match self {
            Self::Status { .. } | Self::Votes(_) | Self::Patrols { .. } => Access::Read,
            Self::Propose { .. } | Self::Wake { .. } | Self::Restart { .. } | Self::Shutdown => {
                Access::Control
            }
        }
    }
}
