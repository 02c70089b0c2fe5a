//! What is put in the queue, and how the queue stands, as `ralph queue --json` prints it.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::settings::RunOptions;
use crate::{ItemId, RunId};

/// The most items that the queue holds.
pub const MAX_ITEMS: usize = 20_000;

/// What `ralph queue add` asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewItem {
    /// The options of its runs. With a label, each issue's text takes the place of their input.
    pub options: RunOptions,
    pub trigger: Trigger,
}

/// When an item starts a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// Once, when its turn has come, the time `at` has passed, and the item `after` is done.
    Once {
        at: Option<Timestamp>,
        after: Option<ItemId>,
    },
    /// At each time that the five fields of `cron` name in `zone`, an IANA name or a POSIX rule.
    Every { cron: String, zone: String },
    /// For each open issue with this label.
    Label(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueStatus {
    /// In the order in which they were added.
    pub items: Vec<ItemStatus>,
    /// Those that Ralph has opened and still follows, oldest first.
    pub pull_requests: Vec<PullStatus>,
    /// What needs a person, and is in no run's status.
    pub needs: Vec<QueueNeed>,
    /// Whether anything in the whole queue can get on without a person, so that the daemons stay up for it.
    pub needs_daemons: bool,
}

impl QueueStatus {
    pub fn keep_only(&mut self, project: &Path) {
        self.items.retain(|item| item.project == project);
        self.pull_requests.retain(|pull| pull.project == project);
        self.needs.retain(|need| need.project == project);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemStatus {
    pub id: ItemId,
    pub state: ItemState,
    /// The run that is under way for it.
    pub run: Option<RunId>,
    /// When it is next due, or is tried again.
    pub next: Option<Timestamp>,
    pub project: PathBuf,
    pub title: String,
    /// What it is doing or waiting for, in one line. It may be empty.
    pub reason: String,
    /// The number of the issue that it works on.
    pub issue: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ItemState {
    /// It starts when its turn comes.
    Waiting,
    Running,
    /// It starts at a time, or is a standing item.
    Scheduled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullStatus {
    /// `ralph queue remove` takes it, and Ralph then stops following the pull request.
    pub id: ItemId,
    pub project: PathBuf,
    pub number: u64,
    pub url: String,
    pub title: String,
    pub branch: String,
    pub issue: Option<u64>,
    /// The latest run whose work it has.
    pub run: RunId,
    pub follow_ups: u32,
    /// Whether a follow-up is queued or under way.
    pub is_busy: bool,
    /// When Ralph last pushed to it.
    pub updated: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueNeed {
    pub item: ItemId,
    pub project: PathBuf,
    pub run: Option<RunId>,
    pub title: String,
    pub kind: QueueNeedKind,
    /// The cause. It may quote a forge or git.
    pub text: String,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueNeedKind {
    /// The item keeps failing, and is tried ever less often. `ralph queue resume ID` tries it now.
    Failing,
    /// `limits.until` has passed. `ralph queue resume ID` lets all that it holds up go on.
    Deadline,
    /// The item that it comes after was removed or did not get done. `ralph queue resume ID` starts it all the same.
    Stranded,
    /// An issue has the label, but Ralph cannot trust it. The text says what to do on the forge.
    Untrusted,
    /// A pull request has had all its follow-ups. `ralph queue resume ID` allows as many again.
    FollowUpsSpent,
}

/// How far a done run's work has got on its way to the base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueuedFinish {
    UnderWay,
    /// This run replays it on the base, and runs the gates.
    Checking {
        run: RunId,
    },
    /// It is not merged unasked, since the final review has left a repair disputed.
    Disputed,
    /// The queue goes on trying.
    Failing {
        item: ItemId,
        why: String,
    },
    Pull {
        url: String,
    },
    /// Nothing is left to do, and there is no pull request.
    Over,
    /// It was taken out of the queue, or was over long ago.
    Unknown,
}
