//! How runs and the committee stand, as `ralph status --json` prints it.
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::final_review::FinalReviewStatus;
use crate::finish::{FinishMode, FinishRequest, FinishStatus};
use crate::fleet::DispatchState;
use crate::need::Need;
use crate::planning::Question;
use crate::settings::{Gate, SandboxKind};
use crate::turn::{Step, Usage};
use crate::vote::DecidedBy;
use crate::{Member, Oid, RunId, StepId, StoryId, VoteId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Running,
    Waiting,
    Paused,
    /// It would be running or waiting, but its executor is down.
    Interrupted,
    /// A run that waits for a person has ended for the time being: it has no processes and no checkout.
    NeedsAnswers,
    NeedsApproval,
    Done,
    Blocked,
    Limit,
    Stopped,
    Failed,
}

impl RunState {
    /// The exit code of a run that has ended in this state, or `None` while it is live.
    pub fn exit_code(self) -> Option<u8> {
        match self {
            Self::Running | Self::Waiting | Self::Paused | Self::Interrupted => None,
            Self::Done => Some(0),
            Self::Failed => Some(1),
            Self::Blocked => Some(3),
            Self::Limit => Some(4),
            Self::Stopped => Some(5),
            Self::NeedsAnswers | Self::NeedsApproval => Some(6),
        }
    }

    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::NeedsAnswers | Self::NeedsApproval)
    }

    pub fn has_ended(self) -> bool {
        self.exit_code().is_some()
    }
}

/// How a run ends, and why. `state` is one that [has ended](RunState::has_ended).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub state: RunState,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunStatus {
    pub id: RunId,
    pub project: PathBuf,
    /// Whether it leaves the project's checkout alone, and where its own is for as long as there is one.
    pub in_worktree: bool,
    pub worktree: Option<PathBuf>,
    pub branch: String,
    /// The name of what the run began on, and is finished onto by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The commit after which the branch has this work, with that of earlier runs which the base lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Oid>,
    /// The file that the work comes from, relative to the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_file: Option<PathBuf>,
    /// Set if the run finishes another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish: Option<FinishStatus>,
    /// What its settings say is to become of its work once it is done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish_by: Option<FinishMode>,
    /// The plan's name or the start of the task.
    pub title: String,
    pub state: RunState,
    pub reason: String,
    pub active: Vec<ActiveStep>,
    pub stories: StoryCounts,
    /// The counts of PRDs, in a run of a roadmap.
    pub prds: Option<PrdCounts>,
    /// What was given up, and the stories that wait for it.
    pub blocked: Vec<BlockedWork>,
    /// All that the run needs from a person, the most urgent first.
    #[serde(default)]
    pub needs: Vec<Need>,
    /// The work that a person can accept.
    #[serde(default)]
    pub set_aside: Vec<SetAsideWork>,
    /// `None` until the members first read the branch.
    #[serde(default)]
    pub final_review: Option<FinalReviewStatus>,
    /// Whether `ralph review` began the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_review: bool,
    /// Whether that was without `--fix`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_reads: bool,
    /// The stories that agents have added to the plan.
    #[serde(default)]
    pub added_by_agents: Vec<AgentStory>,
    /// What the run wants to know, in the state `needs_answers`.
    pub questions: Vec<Question>,
    /// The files of its plan, relative to the project, and the gates that go with it, in `needs_approval`.
    pub to_approve: Vec<PathBuf>,
    pub gates_to_approve: Vec<Gate>,
    /// False for a run with no gates.
    pub verified: bool,
    /// `None` for a run that is not confined.
    pub sandbox: Option<SandboxKind>,
    /// Working turns so far.
    pub turns: u32,
    pub usage: Usage,
    pub started: Timestamp,
    pub updated: Timestamp,
    pub worked_ms: u64,
    /// Its first record, which orders runs whatever the clock did. 0 for a run that an older release began.
    #[serde(default)]
    pub first_seq: u64,
    /// The last record that this reflects.
    pub seq: u64,
}

impl FinishRequest {
    /// Asks for all the work of `run`.
    pub fn of(run: &RunStatus, mode: FinishMode, onto: impl Into<String>) -> Self {
        Self {
            run: run.id.clone(),
            title: run.title.clone(),
            branch: run.branch.clone(),
            task_file: run.task_file.clone(),
            since: run.start.clone(),
            onto: onto.into(),
            mode,
        }
    }
}

impl RunStatus {
    /// The run whose work this one finishes, if it does.
    pub fn finishes(&self) -> Option<&RunId> {
        self.finish.as_ref().map(|finish| &finish.run)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActiveStep {
    pub story: Option<StoryId>,
    pub title: String,
    pub step: Step,
    pub since: Timestamp,
    pub attempt: Option<u32>,
    /// The story's role, if it names one.
    pub role: Option<String>,
    pub agent: Option<String>,
    /// The step whose log is being written, if one is.
    pub log: Option<StepId>,
    /// Names the work that is just ahead of this in the merge train.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub behind: Option<String>,
    /// Where the step is, on a fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatch: Option<DispatchState>,
}

/// The counts of a run's stories, which are all zero in a task loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoryCounts {
    pub total: usize,
    pub done: usize,
    /// Blocked or dropped.
    pub blocked: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrdCounts {
    pub total: usize,
    pub done: usize,
    /// The one whose stories are being worked on.
    pub current: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockedWork {
    pub story: Option<StoryId>,
    pub title: String,
    pub reason: String,
    /// The git ref that holds its work.
    pub saved: Option<String>,
    #[serde(default)]
    pub kind: BlockedKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlockedKind {
    #[default]
    Blocked,
    Dropped,
    /// It needs a story that is blocked or dropped, directly or not.
    Waiting,
}

/// A story's latest work that passed the gates, and was held over its changes to tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetAsideWork {
    pub story: StoryId,
    pub base: Oid,
    pub tree: Oid,
    /// Why the reviewer failed it, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentStory {
    pub story: StoryId,
    pub title: String,
    pub done: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitteeStatus {
    pub pid: u32,
    /// The members of the run that was asked about.
    pub members: Vec<MemberStatus>,
    pub open_votes: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberStatus {
    pub name: Member,
    /// The agent's name, or `rules`.
    pub backend: String,
    /// Why its agent could not be reached, the last time it was tried.
    pub unreachable: Option<String>,
    pub last_patrol: Option<Timestamp>,
    pub next_patrol: Option<Timestamp>,
}

/// The record that every patrol leaves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatrolEntry {
    pub at: Timestamp,
    pub run: RunId,
    pub member: Member,
    /// What woke the member, such as `timer`, `daily` or `wake`.
    pub trigger: String,
    pub topic: String,
    pub findings: String,
    /// What a person should check by hand, from a final review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<String>,
    pub guidance: Option<String>,
    /// The vote that it proposed.
    pub vote: Option<VoteId>,
    pub by: DecidedBy,
}

impl PatrolEntry {
    pub fn is_final_review(&self) -> bool {
        self.trigger == "final-review"
    }
}
