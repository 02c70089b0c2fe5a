//! The queue's items. They are stored, so a field may be added (with a default) but never renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::finish::FinishMode;
use ralph_model::forge::ForgeSettings;
use ralph_model::settings::RunOptions;
use ralph_model::{ItemId, Oid, RunId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: ItemId,
    /// Its place in the queue, which no clock affects.
    pub place: u64,
    pub added: Timestamp,
    pub project: PathBuf,
    pub title: String,
    /// The options of its run, or of the runs of the tasks that it adds.
    pub options: RunOptions,
    /// The name of the saved environment that it was added with.
    pub env: String,
    /// As configured when it was added, since the token goes there, and agents can write the project's files.
    pub forge: ForgeSettings,
    pub trouble: Option<Trouble>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Task(Box<Task>),
    Schedule(Recurring),
    Label(Label),
    Pull(Box<Pull>),
    /// A task that is over. It is kept for a day, so that `--after` can still name it.
    Done {
        at: Timestamp,
        run: Option<RunId>,
    },
    /// A label that was removed. If it is added again, the issues that have had their run get no second.
    FormerLabel(Label),
}

/// One run, and the way of its work to the base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub origin: Origin,
    pub at: Option<Timestamp>,
    /// Cleared once that item is done.
    pub after: Option<ItemId>,
    pub stage: Stage,
    /// Since when its run has stood still, having ended without being done. A person can still resume that run.
    pub halted: Option<Timestamp>,
    /// The run's latest question, or its end, as it was put to the forge.
    pub asked: Option<Asked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// `ralph queue add`.
    Added,
    /// `ralph run` or `ralph finish`, for which a person does not wait in line.
    Command,
    Schedule(ItemId),
    Label {
        item: ItemId,
        labelling: Labelling,
    },
    /// `requests` are what was asked for on the pull request that `pull` follows.
    FollowUp {
        pull: ItemId,
        requests: Vec<String>,
    },
}

/// One time that a label was put on an issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelling {
    pub name: String,
    pub at: Timestamp,
}

/// A run's id is stored before the run is made. So a run that is missing has yet to be made, and none is made twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Waiting,
    Working {
        run: RunId,
    },
    /// The work is done, and where it goes has yet to be looked up.
    Ready(Work),
    Finishing {
        work: Work,
        target: Target,
        run: RunId,
    },
    /// The result has passed the gates in `run`. `commit` is `None` if it adds nothing.
    Publishing {
        work: Work,
        target: Target,
        run: RunId,
        commit: Option<Oid>,
    },
}

/// A done run that is to be finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub run: RunId,
    pub mode: FinishMode,
    /// In place of what the run began on.
    pub base: Option<String>,
}

/// Where done work goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The run's branch, and the commit that it was at.
    pub source: Source,
    /// The commits after this one are the work.
    pub since: Option<Oid>,
    /// What they are replayed on.
    pub onto: String,
    pub destination: Destination,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub branch: String,
    pub tip: Oid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// The finishing run merges it.
    LocalBase,
    /// The forge has never had `branch`.
    NewPull { branch: String, base: String },
    /// The pull request that `item` follows.
    OpenPull {
        item: ItemId,
        number: u64,
        branch: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    /// Tells this question from the run's others.
    pub key: String,
    /// The forge's own time of the comment.
    pub at: Timestamp,
    pub reply: Reply,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Awaited,
    Given {
        author: String,
        text: String,
    },
    /// It has been passed on, or none is expected.
    Over,
}

/// A standing item that adds a task at each of its times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recurring {
    pub cron: String,
    pub zone: String,
    pub due: Option<Timestamp>,
    /// What the clock said when `due` was worked out.
    pub planned_at: Timestamp,
    /// The latest of its times that it has added a task for.
    pub last_due: Option<Timestamp>,
    pub task: Option<ItemId>,
}

/// A standing item that adds a task for each open issue with a label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    /// Each issue that has had the label, by its number.
    pub issues: BTreeMap<u64, SeenIssue>,
}

/// All times are the forge's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeenIssue {
    pub updated: Timestamp,
    /// When the label was put on that has had its run.
    pub taken: Option<Timestamp>,
    pub distrust: Option<Distrust>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distrust {
    pub why: String,
    pub labelled_at: Timestamp,
}

/// A pull request that Ralph has opened, and follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    /// Its branch on the forge.
    pub branch: String,
    /// The local branch that it was opened for, and how much of that it has.
    pub source: Source,
    /// The latest run whose work it has, and when that was pushed.
    pub run: RunId,
    pub updated: Timestamp,
    /// The ids of the remarks that have had their follow-up.
    pub seen: BTreeSet<String>,
    /// The latest commit whose failed checks have had theirs.
    pub checked: Option<Oid>,
    pub follow_ups: u32,
    pub max_follow_ups: u32,
    /// Since when a request has waited, because there have been that many.
    pub spent: Option<Timestamp>,
    /// Since when it has been closed without a merge. It may yet be reopened.
    pub closed: Option<Timestamp>,
    pub task: Option<ItemId>,
}

/// Why an item is not getting on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub text: String,
    pub since: Timestamp,
    pub in_a_row: u32,
    pub retry: Retry,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Outage,
    RateLimit,
    Login,
    Other,
}

impl Trouble {
    /// Is the same for the troubles of a project that have one remedy.
    pub fn key(&self) -> (Cause, &str) {
        match self.cause {
            Cause::Outage | Cause::RateLimit | Cause::Login => (self.cause, ""),
            Cause::Other => (self.cause, &self.text),
        }
    }

    pub fn is_past_deadline(&self) -> bool {
        matches!(self.retry, Retry::PastDeadline(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    After(Delay),
    /// `limits.until`, which was at this time, has passed. Only a person lets the item go on.
    PastDeadline(Timestamp),
}

/// A wait that setting the clock back cannot make much longer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delay {
    pub from: Timestamp,
    pub length: Duration,
}

impl Delay {
    pub fn end(self) -> Timestamp {
        self.from.checked_add(self.length).unwrap_or(Timestamp::MAX)
    }

    pub fn is_over(self, now: Timestamp) -> bool {
        !(self.from..self.end()).contains(&now)
    }
}

impl Origin {
    /// The item that has added the task.
    pub fn parent(&self) -> Option<&ItemId> {
        match self {
            Self::Schedule(item) | Self::Label { item, .. } | Self::FollowUp { pull: item, .. } => {
                Some(item)
            }
            Self::Added | Self::Command => None,
        }
    }
}

impl Task {
    pub fn new(origin: Origin, stage: Stage) -> Self {
        Self {
            origin,
            at: None,
            after: None,
            stage,
            halted: None,
            asked: None,
        }
    }

    /// The run that it waits for.
    pub fn run(&self) -> Option<&RunId> {
        match &self.stage {
            Stage::Working { run } | Stage::Finishing { run, .. } => Some(run),
            Stage::Waiting | Stage::Ready(_) | Stage::Publishing { .. } => None,
        }
    }

    /// The run that does its work, or has done it.
    pub fn work_run(&self) -> Option<&RunId> {
        match &self.stage {
            Stage::Waiting => None,
            Stage::Working { run } => Some(run),
            Stage::Ready(work) | Stage::Finishing { work, .. } | Stage::Publishing { work, .. } => {
                Some(&work.run)
            }
        }
    }
}

impl From<Task> for Kind {
    fn from(task: Task) -> Self {
        Self::Task(Box::new(task))
    }
}

impl Item {
    pub fn task(&self) -> Option<&Task> {
        let Kind::Task(task) = &self.kind else {
            return None;
        };
        Some(task)
    }

    pub fn pull(&self) -> Option<&Pull> {
        let Kind::Pull(pull) = &self.kind else {
            return None;
        };
        Some(pull)
    }

    pub fn is_past_deadline(&self) -> bool {
        self.trouble.as_ref().is_some_and(Trouble::is_past_deadline)
    }

    /// Whether it has left the queue, and is only remembered.
    pub fn is_done(&self) -> bool {
        matches!(self.kind, Kind::Done { .. } | Kind::FormerLabel(_))
    }

    /// Whether it is a task that has yet to end or to halt.
    pub fn is_active(&self) -> bool {
        self.task().is_some_and(|task| task.halted.is_none())
    }

    /// Returns the same item with another `kind`.
    pub fn with(&self, kind: impl Into<Kind>) -> Self {
        Self {
            kind: kind.into(),
            ..self.clone()
        }
    }

    /// Returns what is remembered of the item, as `kind`.
    pub fn remembered(&self, kind: Kind) -> Self {
        Self {
            options: RunOptions::default(),
            env: String::new(),
            ..self.with(kind).without_trouble()
        }
    }

    pub fn without_trouble(self) -> Self {
        Self {
            trouble: None,
            ..self
        }
    }
}

/// The changes of one action are stored all or not at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Put(Box<Item>),
    Remove(ItemId),
}

impl Change {
    pub fn id(&self) -> &ItemId {
        match self {
            Self::Put(item) => &item.id,
            Self::Remove(id) => id,
        }
    }
}

impl From<Item> for Change {
    fn from(item: Item) -> Self {
        Self::Put(Box::new(item))
    }
}
