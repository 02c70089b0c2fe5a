//! The oracle: a run as plain counters, which knows nothing of subjects or revisions.

use ralph_model::power::{Power, RollbackTarget};
use ralph_model::{AttemptId, StoryId};

pub const STORIES: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct World {
    pub lanes: [Option<Work>; 2],
    pub stories: [StoryState; STORIES],
    /// How often the branch has moved.
    pub commits: u32,
    pub is_paused: bool,
    pub pauses: u32,
    pub resumes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    pub attempt: AttemptId,
    pub story: usize,
    /// How often its tree has changed.
    pub edits: u32,
    /// The record that holds it for a vote.
    pub hold: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StoryState {
    pub done: bool,
    pub dropped: bool,
    /// How often it has been finished, dropped or reopened.
    pub transitions: u32,
    pub rewordings: u32,
}

impl StoryState {
    pub fn set(&mut self, done: bool, dropped: bool) {
        self.done = done;
        self.dropped = dropped;
        self.transitions += 1;
    }
}

pub fn story_id(index: usize) -> StoryId {
    format!("US-{}", index + 1).into()
}

pub fn story_index(id: &StoryId) -> usize {
    (0..STORIES).find(|index| story_id(*index) == *id).unwrap()
}

impl World {
    pub fn lane_of(&self, attempt: Option<AttemptId>) -> Option<usize> {
        self.lanes
            .iter()
            .position(|work| work.is_some_and(|work| Some(work.attempt) == attempt))
    }

    pub fn work(&self, attempt: Option<AttemptId>) -> Option<Work> {
        self.lanes[self.lane_of(attempt)?]
    }

    /// Whether `power` would do to this world what it would have done to the one that was `shown`.
    pub fn is_as_shown(&self, shown: &Self, power: &Power, attempt: Option<AttemptId>) -> bool {
        match power {
            Power::Kill
            | Power::Rollback {
                to: RollbackTarget::Attempt,
            } => {
                let tree = |world: &Self| world.work(attempt).map(|work| (work.story, work.edits));
                tree(self).is_some() && tree(self) == tree(shown)
            }
            Power::Rollback {
                to: RollbackTarget::Checkpoint(_),
            } => self.commits == shown.commits,
            Power::Drop { story, .. } => {
                self.stories[story_index(story)] == shown.stories[story_index(story)]
            }
            Power::Resume { .. } => (self.pauses, self.resumes) == (shown.pauses, shown.resumes),
            Power::Pause { .. } | Power::Stop => self.resumes == shown.resumes,
            Power::Repair { .. }
            | Power::Restart
            | Power::Answer { .. }
            | Power::Accept { .. }
            | Power::Guide { .. }
            | Power::Rollback {
                to: RollbackTarget::Before(_),
            } => true,
        }
    }
}
