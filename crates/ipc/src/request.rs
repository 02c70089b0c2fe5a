//! The requests that each daemon answers, and the type of each reply.
//!
//! A connection carries one request and its [`Reply`]. Only [`Follow`] sends more after that.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ralph_files::shared_file::SharedFile;
use ralph_model::decision::Decision;
use ralph_model::event::Dispute;
use ralph_model::final_review::DisputedProposal;
use ralph_model::hats::HatEvent;
use ralph_model::notes::Note;
use ralph_model::planning::PlanResponse;
use ralph_model::power::{Effect, Power};
use ralph_model::queue::{NewItem, QueueStatus, QueuedFinish};
use ralph_model::settings::RunOptions;
use ralph_model::status::{CommitteeStatus, PatrolEntry, RunStatus};
use ralph_model::step::TreeReading;
use ralph_model::subject::VoteSubject;
use ralph_model::turn::Usage;
use ralph_model::vote::{VoteEntry, VoteFilter, VoteWait};
use ralph_model::{
    Env, GuidanceId, ItemId, LaneId, Member, Record, RunId, StepId, StoryId, VoteId,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{DaemonKind, Home};

/// A message to a daemon, which replies with a `Response` or a [`Refusal`].
pub trait Request: Clone + Into<Self::Envelope> {
    type Response: Serialize + DeserializeOwned;
    /// The enum of all the requests to the same daemon, which is what goes on the wire.
    type Envelope: Serialize;
    /// The daemon that answers.
    const TO: DaemonKind;
}

pub type Reply<T> = Result<T, Refusal>;

/// Why a daemon did not do what it was asked. Programs act on the variant, and people read the text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// The journal has this decision already, so its sender has nothing more to do.
    #[error("this decision has been used already")]
    AlreadyUsed,
    /// The daemon is exiting, and may have done part of the work. The next daemon can be asked.
    #[error("{0}")]
    ShuttingDown(String),
    /// The request is unreadable, is not allowed or has failed. Sending it again would not help.
    #[error("{0}")]
    Failed(String),
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

/// Who may make a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Any process of this user, agents included.
    Read,
    /// Any process of this user that is not under one of these daemons' shims.
    Control,
    /// A process that is under one of those shims, or a confined step.
    Turn,
    /// A confined step, through its own socket.
    ConfinedStep,
    /// The process that holds the committee's lock.
    Committee,
}

/// Declares a daemon's requests, from rows of `Request => Response, Access;`.
macro_rules! requests {
    ($envelope:ident for $daemon:ident { $($name:ident => $response:ty, $access:ident;)* }) => {
        #[doc = concat!("Any request to [`DaemonKind::", stringify!($daemon), "`].")]
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $envelope {
            $($name($name)),*
        }

        impl $envelope {
            pub fn access(&self) -> Access {
                match self {
                    $(Self::$name(_) => Access::$access),*
                }
            }
        }

        $(impl From<$name> for $envelope {
            fn from(request: $name) -> Self {
                Self::$name(request)
            }
        }

        impl Request for $name {
            type Response = $response;
            type Envelope = $envelope;
            const TO: DaemonKind = DaemonKind::$daemon;
        })*
    };
}

requests!(ExecutorRequest for Executor {
    ListRuns => Vec<RunStatus>, Read;
    ListTurns => Vec<TurnActivity>, Read;
    ReadRecords => Vec<Record>, Read;
    Follow => (), Read;
    StartRun => RunId, Control;
    GiveOrder => Effect, Control;
    GiveGuidance => (), Control;
    RemoveGuidance => (), Control;
    RespondToPlan => Effect, Control;
    AwaitRecovery => Option<Dispute>, Control;
    StopExecutor => (), Control;
    ListQueue => QueueStatus, Read;
    AddItem => (), Control;
    RemoveItem => (), Control;
    ResumeItem => (), Control;
    OpenPull => (), Control;
    GetQueuedFinish => QueuedFinish, Read;
    EmitEvent => (), Turn;
    AddNote => (), Turn;
    WriteSharedFile => (), ConfinedStep;
    Heartbeat => (), Committee;
    Decide => (), Committee;
    CommitteeUpdate => (), Committee;
});

requests!(CommitteeRequest for Committee {
    GetCommitteeStatus => CommitteeStatus, Read;
    ListVotes => Vec<VoteEntry>, Read;
    ListPatrols => Vec<PatrolEntry>, Read;
    ProposeVote => VoteId, Control;
    WakeMembers => (), Control;
    RestartExecutor => Effect, Control;
    StopCommittee => (), Control;
});

/// Lists runs, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListRuns(pub Runs);

/// Which runs a request is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runs {
    All,
    /// The runs of the project with this root.
    Project(PathBuf),
    One(RunId),
}

/// Lists the agents that are running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListTurns;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnActivity {
    pub run: RunId,
    pub lane: LaneId,
    pub turn: StepId,
    /// The process at the root of the agent's tree; `None` while the agent is starting or being ended.
    pub shim: Option<u32>,
    /// For an agent on a worker, which has no `shim` here: what the worker has lately measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<TreeReading>,
    /// When the agent last wrote or did something. A retry notice counts as neither.
    pub last_output: Option<Timestamp>,
    /// When the tool or background command that the agent is waiting for will time out.
    pub waits_until: Option<Timestamp>,
    /// How many times in a row the agent has made its latest tool call with the same result.
    pub repeats: u32,
}

/// Reads the page of records after `after`, of one run or of all. The page is empty at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadRecords {
    pub run: Option<RunId>,
    pub after: u64,
}

/// Subscribes to the records after `after`, of one run or of all. A [`Feed`] follows the reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Follow {
    pub run: Option<RunId>,
    pub after: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feed {
    /// A record that is safely on disk.
    Record(Box<Record>),
    /// Sent once the follower has caught up, and then from the executor's main loop four times in each
    /// [`silence`](ralph_model::settings::CommitteeSettings::silence) of its most impatient live run.
    Beat,
    /// The executor is exiting on purpose, and is not to be restarted.
    Goodbye,
}

/// What is known of the person behind a request, beyond the user at the other end of the socket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sender {
    /// What the person was looking at, if that may be out of date by now.
    pub subject: Option<Box<VoteSubject>>,
    /// How the person reached Ralph, for the log: `in chat, by user 7001`.
    pub via: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartRun {
    pub options: Box<RunOptions>,
    pub env: Env,
    pub sender: Sender,
}

/// An operator's override, which is answered once it has taken effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GiveOrder {
    pub run: RunId,
    pub power: Power,
    pub story: Option<StoryId>,
    pub reason: String,
    /// The environment for the gates and agents of a run that this resumes, or that has ended.
    pub env: Option<Env>,
    pub sender: Sender,
}

/// Adds guidance to the prompts of the next turns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GiveGuidance {
    pub run: RunId,
    pub text: String,
    pub story: Option<StoryId>,
    /// Whether the attempts in flight that it is for start again.
    pub now: bool,
    pub sender: Sender,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoveGuidance {
    pub run: RunId,
    pub id: GuidanceId,
    pub sender: Sender,
}

/// Answers, revises or approves a plan as its files now stand. The reply comes once the run goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RespondToPlan {
    pub run: RunId,
    pub response: PlanResponse,
    pub env: Env,
    pub sender: Sender,
}

/// Waits until the checkout of an interrupted run has been inspected.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AwaitRecovery(pub RunId);

/// Asks the executor to exit. Live runs go on when it is next started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StopExecutor;

/// Lists the queue of the project with this root, or else all of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListQueue(pub Option<PathBuf>);

/// Puts an item at the end of the queue. The sender chooses its `id`, so sending it again adds nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddItem {
    pub id: ItemId,
    pub item: Box<NewItem>,
    pub env: Env,
}

/// Takes an item out of the queue. A run that it has started goes on, but is not finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoveItem(pub ItemId);

/// Has an item that fails or is stranded go on now, with `env` in place of the environment that it was added with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResumeItem {
    pub id: ItemId,
    pub env: Env,
}

/// Has the queue finish a done run as a pull request, under the item `id`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenPull {
    pub id: ItemId,
    pub run: RunId,
    pub base: Option<String>,
    pub env: Env,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetQueuedFinish(pub RunId);

/// `ralph emit`, from under the step `turn`, where `RALPH_HAT` is `hat`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EmitEvent {
    pub run: RunId,
    pub turn: StepId,
    pub hat: Option<String>,
    pub signal: HatEvent,
}

/// `ralph note`, from under the step `turn`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddNote {
    pub run: RunId,
    pub turn: StepId,
    pub note: Note,
}

/// Replaces one of the files that all lanes share, for a step that cannot write it. The step holds the file's lock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteSharedFile {
    pub file: SharedFileKind,
    /// `None` only makes the folder, so that it can be locked.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SharedFileKind {
    Memories,
    Tasks,
}

impl SharedFileKind {
    pub const ALL: [Self; 2] = [Self::Memories, Self::Tasks];

    /// The file of a run in `project`, with its backup if it has one.
    pub fn of(self, home: &Home, run: &RunId, project: &Path) -> SharedFile {
        SharedFile {
            backup: (self == Self::Memories).then(|| home.memories_backup(run)),
            ..SharedFile::at(project.join(self.path()))
        }
    }

    /// Where the file is, from the project's top.
    pub fn path(self) -> &'static str {
        match self {
            Self::Memories => ralph_files::state_files::MEMORIES,
            Self::Tasks => ralph_files::state_files::AGENT_TASKS,
        }
    }
}

/// The committee's sign of life, sent for each [`Feed::Beat`] and whenever `busy` changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    /// The last record that the committee has read.
    pub cursor: u64,
    /// Whether a vote or a patrol is live.
    pub busy: bool,
}

/// Delivers a closed vote, whatever its outcome. The reply comes once the vote is in the journal,
/// where `order.*` events then show what came of a passed one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decide(pub Box<Decision>);

/// What the committee puts in a run's journal without a vote. Its outbox stores these, so their
/// names must stay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitteeUpdate {
    /// A member's guidance.
    Advise {
        run: RunId,
        member: Member,
        text: String,
    },
    /// What a member's turn cost.
    Spent {
        run: RunId,
        member: Member,
        usage: Usage,
    },
    /// Only a person can end the run's voted pause.
    PauseStuck { run: RunId, reason: String },
    /// The vote that cannot end for now, or `None` once no vote waits any more.
    VoteWaiting { run: RunId, wait: Option<VoteWait> },
    /// The round of the final review that the record `begun` began is over, and so are its votes.
    FinalReviewEnded {
        run: RunId,
        begun: u64,
        readers: Vec<Member>,
        disputed: Vec<DisputedProposal>,
    },
    /// A member's agent no longer needs a person.
    MemberBack { run: RunId, member: Member },
    /// A member's agent needs a person.
    MemberOut {
        run: RunId,
        member: Member,
        agent: String,
        message: String,
    },
}

/// Asks how the committee stands, with the members of this run or else of the latest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetCommitteeStatus(pub Option<RunId>);

/// Lists votes, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListVotes(pub VoteFilter);

/// Lists a run's patrols, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListPatrols(pub RunId);

/// Files an operator's proposal. `story` picks the attempt where several are in flight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProposeVote {
    pub run: RunId,
    pub power: Power,
    pub story: Option<StoryId>,
    pub reason: String,
}

/// Sends one member, or all, on patrol now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WakeMembers {
    pub run: RunId,
    pub member: Option<Member>,
}

/// The operator's `restart`, which goes to the committee because a hung executor cannot answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RestartExecutor {
    pub run: RunId,
    pub reason: String,
}

/// Asks the committee to exit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StopCommittee;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_outbox_that_a_release_stored_opens() {
        let usage = json!({"input_tokens": 1, "output_tokens": 2, "cost_usd": 0.5});
        let stored = json!([
            {"advise": {"run": "r-1", "member": "alpha", "text": "Test first"}},
            {"spent": {"run": "r-1", "member": "beta", "usage": usage}},
        ]);
        let outbox: Vec<CommitteeUpdate> = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(outbox), stored);
    }
}
