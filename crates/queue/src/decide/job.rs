//! What the queue has done to the world for an item, and what can come of it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use ralph_model::{ItemId, Oid, RunId, StoryId};

use crate::item::{Asked, Cause, Labelling, Source, Target, Work};

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Makes a task's run, on the branch of `pull` if it is a follow-up. An issue must still have that very `label`.
    StartWork {
        run: RunId,
        label: Option<Labelling>,
        pull: Option<FollowedPull>,
    },
    /// Looks up where done work goes. `pulls` are those of the project, or only the one that a follow-up is for.
    FindTarget {
        work: Work,
        pulls: Vec<FollowedPull>,
        is_follow_up: bool,
    },
    StartFinish {
        work: Work,
        target: Target,
        run: RunId,
    },
    /// Pushes, opens the pull request or comments on it, and sets the commit's status.
    Publish {
        work: Work,
        target: Target,
        run: RunId,
        commit: Option<Oid>,
    },
    /// Comments on an issue, or on the pull request of a follow-up that has halted.
    Tell {
        number: u64,
        is_pull: bool,
        key: String,
        text: String,
        awaits_reply: bool,
    },
    /// Passes an answer from an issue on to its run.
    Answer {
        run: RunId,
        story: Option<StoryId>,
        author: String,
        text: String,
    },
    PollReply {
        issue: u64,
        since: Timestamp,
    },
    /// `known` has the time of each issue's last change, as it was last seen.
    PollLabel {
        name: String,
        known: BTreeMap<u64, Timestamp>,
    },
    /// `spent` is the number of follow-ups so far, if no more are allowed. The last `is_abandoned` if it was removed.
    PollPull {
        number: u64,
        seen: BTreeSet<String>,
        checked: Option<Oid>,
        spent: Option<u32>,
        is_abandoned: bool,
    },
}

impl Job {
    pub fn is_poll(&self) -> bool {
        matches!(
            self,
            Self::PollReply { .. } | Self::PollLabel { .. } | Self::PollPull { .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FollowedPull {
    pub item: ItemId,
    pub number: u64,
    pub branch: String,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Started,
    /// The item has no purpose any more, as when its issue was closed.
    Withdrawn(String),
    Found(Target),
    Opened {
        number: u64,
        url: String,
    },
    /// There was no pull request to open.
    Published,
    Told(Asked),
    Answered,
    /// The replies since the question, oldest first, or `None` if the issue is closed.
    Replies(Option<Vec<Remark>>),
    /// `open` has every issue with the label, and `changed` those that were looked at.
    Issues {
        open: BTreeSet<u64>,
        changed: Vec<LabelledIssue>,
    },
    /// `None` if it is closed, and not merged.
    Pull(Option<PullNews>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub id: String,
    pub author: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LabelledIssue {
    pub number: u64,
    pub updated: Timestamp,
    pub labelled_at: Timestamp,
    /// Its title and its body, or why they cannot be trusted.
    pub text: Result<(String, String), String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PullNews {
    pub head: Oid,
    pub remarks: Vec<Remark>,
    /// The name and the output of each.
    pub failed_checks: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Error(Cause, String),
    RateLimited {
        text: String,
        until: Timestamp,
    },
    /// Someone has pushed to the branch since the work was checked on top of it.
    Overtaken(String),
    PastDeadline(Timestamp),
}
