//! What the driver knows and the store does not.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use ralph_model::finish::FinishMode;
use ralph_model::need::NeedKind;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::{ItemId, Oid, RunId, StoryId};

use super::job::Job;
use crate::item::{Delay, Origin, Stage, Task};

#[derive(Clone, Debug)]
pub struct World {
    pub now: Timestamp,
    /// Every live run, and every run that a task waits for and that exists.
    pub runs: HashMap<RunId, RunView>,
    /// The job that is under way for each item.
    pub jobs: BTreeMap<ItemId, Job>,
    /// When each item last asked its forge for news, and how long it then waits.
    pub polls: HashMap<ItemId, Delay>,
    pub limits: Limits,
    /// An id that no run has.
    pub new_run: RunId,
}

/// The user's limits over all projects, as they stand.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub runs: usize,
    /// Why no work starts for the rest of the day, if none does.
    pub day_spent: Option<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            runs: 1,
            day_spent: None,
        }
    }
}

/// What the queue needs to know of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct RunView {
    pub state: RunState,
    pub reason: String,
    pub is_paused_by_vote: bool,
    /// Whether its final review has left a repair for a person to decide on.
    pub is_disputed: bool,
    pub question: Option<Question>,
    /// What its settings say is to become of its work.
    pub finish: Option<FinishMode>,
    /// The run whose work it finishes, if it does, and the commit that it has checked.
    pub finishes: Option<RunId>,
    pub commit: Option<Oid>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// Tells it from every other question.
    pub key: String,
    pub story: Option<StoryId>,
    pub text: String,
}

impl From<&RunStatus> for RunView {
    fn from(run: &RunStatus) -> Self {
        let need = |kinds: &[NeedKind]| run.needs.iter().find(|need| kinds.contains(&need.kind));
        let question = need(&[NeedKind::Question, NeedKind::Blocked]).map(|need| Question {
            key: format!("{}-{}", run.id, need.since.as_millisecond()),
            story: need.story.clone(),
            text: need.text.clone(),
        });
        Self {
            state: run.state,
            reason: run.reason.clone(),
            is_paused_by_vote: run.state == RunState::Paused && need(&[NeedKind::Pause]).is_some(),
            is_disputed: need(&[NeedKind::Disputed]).is_some(),
            question,
            finish: run.finish_by,
            finishes: run.finishes().cloned(),
            commit: run.finish.as_ref().and_then(|finish| finish.commit.clone()),
        }
    }
}

impl RunView {
    /// Whether it is done, but needs a person before it is merged. A pull request gets one anyway.
    pub(super) fn is_withheld(&self) -> bool {
        self.state == RunState::Done && self.is_disputed && self.finish == Some(FinishMode::Merge)
    }
}

impl World {
    /// No run is live, and no job is under way.
    pub fn new(now: Timestamp, new_run: RunId) -> Self {
        Self {
            now,
            runs: HashMap::new(),
            jobs: BTreeMap::new(),
            polls: HashMap::new(),
            limits: Limits::default(),
            new_run,
        }
    }

    /// Whether `task` waits for a run that a command has announced, and that may never be made.
    pub(super) fn is_unmade_by_command(&self, task: &Task) -> bool {
        task.origin == Origin::Command
            && matches!(&task.stage, Stage::Working { run } if !self.runs.contains_key(run))
    }

    pub(super) fn is_poll_due(&self, item: &ItemId) -> bool {
        self.polls
            .get(item)
            .is_none_or(|delay| delay.is_over(self.now))
    }

    pub(super) fn polls_under_way(&self) -> usize {
        self.jobs.values().filter(|job| job.is_poll()).count()
    }
}
