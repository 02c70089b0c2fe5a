//! How far the final review has come.

use jiff::Timestamp;
use ralph_model::final_review::{DisputedProposal, FinalReviewStatus};
use ralph_model::goal::Goal;
use ralph_model::{Event, Oid, Record};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FinalReview {
    /// The commit that the branch is read from.
    pub base: Option<Oid>,
    /// Whether work has been committed since a round last ended.
    pub has_unread_work: bool,
    /// The rounds that have begun since the run last ended.
    pub rounds: u32,
    /// The record that began the round that is under way.
    pub open: Option<u64>,
    /// What the latest round has left to a person, and when.
    pub disputed: Vec<(Timestamp, DisputedProposal)>,
    /// The number of the latest round, which outlives the run's end.
    latest: Option<u32>,
}

impl FinalReview {
    pub fn new(goal: &Goal) -> Self {
        Self {
            base: goal.review().map(|review| review.base.clone()),
            has_unread_work: goal.review().is_some(),
            ..Self::default()
        }
    }

    pub fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::RunPrepared { base, .. } => _ = self.base.get_or_insert_with(|| base.clone()),
            Event::WorkAccepted { .. } => self.has_unread_work = true,
            Event::FinalReviewBegun(begun) => {
                self.rounds = begun.round;
                self.latest = Some(begun.round);
                self.open = Some(record.seq);
            }
            Event::FinalReviewEnded { disputed } => {
                self.has_unread_work = false;
                self.open = None;
                self.disputed = disputed.iter().map(|it| (record.at, it.clone())).collect();
            }
            Event::RepairQueued { instructions } => {
                self.disputed
                    .retain(|(_, it)| it.instructions.trim() != instructions.trim());
            }
            Event::RunEnded(_) => {
                self.rounds = 0;
                self.open = None;
            }
            _ => {}
        }
    }

    pub fn status(&self) -> Option<FinalReviewStatus> {
        let open = self.open.is_some();
        self.latest.map(|rounds| FinalReviewStatus { rounds, open })
    }
}
