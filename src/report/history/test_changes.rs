//! Attempts' changes to tests, and what became of each.

use jiff::Timestamp;
use ralph_model::verify::Tampering;
use ralph_model::{Event, LaneId, Oid, Record, StoryId};
use serde::Serialize;

use super::RunHistory;

/// An attempt changed or deleted existing tests, or what defines a gate.
#[derive(Debug, Serialize)]
pub struct TestChange {
    pub at: Timestamp,
    pub story: Option<StoryId>,
    /// `None` if the change hid nothing.
    #[serde(rename = "suspicion")]
    pub tampering: Option<Tampering>,
    #[serde(flatten)]
    pub state: ChangeState,
    /// The checkpoint that it went into, which may leave the branch and return.
    #[serde(skip)]
    pub(super) checkpoint: Option<Oid>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "fate", content = "commit", rename_all = "lowercase")]
pub enum ChangeState {
    Pending,
    Committed(Oid),
    Undone,
}

impl RunHistory {
    pub(super) fn follow_tests(&mut self, record: &Record, story: Option<&StoryId>) {
        let (lane, state) = match &record.event {
            Event::TestsAudited { lane, tampering } => {
                let pending = self.pending_changes.entry(*lane).or_default();
                pending.push(self.test_changes.len());
                return self.test_changes.push(TestChange {
                    at: record.at,
                    story: story.cloned(),
                    tampering: tampering.clone(),
                    state: ChangeState::Pending,
                    checkpoint: None,
                });
            }
            // The work that a person has accepted brings its changes back, with no new audit.
            Event::StoryReopened {
                story,
                accepted: Some(_),
                ..
            } => {
                self.accepted_by_hand.insert(story.clone());
                return;
            }
            Event::DraftRestored { lane, .. }
                if story.is_some_and(|it| self.accepted_by_hand.remove(it)) =>
            {
                let is_held = |it: &TestChange| {
                    it.story.as_ref() == story
                        && it.tampering.as_ref().is_some_and(Tampering::is_suspect)
                };
                let held = self.test_changes.iter().rposition(is_held);
                return self.pending_changes.entry(*lane).or_default().extend(held);
            }
            Event::WorkAccepted { lane, commit, .. } => {
                (Some(*lane), ChangeState::Committed(commit.clone()))
            }
            Event::WorkBlocked { lane, .. }
            | Event::WorkUndone { lane, .. }
            | Event::WorktreeRemoved { lane, .. } => (Some(*lane), ChangeState::Undone),
            Event::RunRewound { .. } => (None, ChangeState::Undone),
            _ => return,
        };
        let is_affected = |other: &LaneId, _: &mut _| lane.is_none_or(|lane| lane == *other);
        for (_, indices) in self.pending_changes.extract_if(.., is_affected) {
            for index in indices {
                let change = &mut self.test_changes[index];
                change.state = state.clone();
                if let ChangeState::Committed(commit) = &state {
                    change.checkpoint = Some(commit.clone());
                }
            }
        }
    }
}
