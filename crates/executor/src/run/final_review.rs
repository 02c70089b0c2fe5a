//! How far the final review has come.

use jiff::Timestamp;
use ralph_model::event::Launch;
use ralph_model::final_review::{DisputedProposal, FinalReviewStatus};
use ralph_model::{Event, Oid, Record, text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FinalReview {
    /// The commit that the branch is read from.
    pub base: Option<Oid>,
    /// Whether work has been committed since a round last ended.
    pub has_unread_work: bool,
    /// The rounds that have begun since the run last ended.
    pub rounds: u32,
    /// The record that began the round that is under way, and the tip that the members read.
    pub open: Option<(u64, Oid)>,
    /// What has been left to a person, and when.
    pub disputed: Vec<(Timestamp, DisputedProposal)>,
    /// The number of the latest round, which outlives the run's end.
    latest: Option<u32>,
}

impl FinalReview {
    pub fn new(launch: &Launch) -> Self {
        let review = launch.goal.review();
        Self {
            base: review
                .map(|it| it.base.clone())
                .or(launch.earlier.as_ref().map(|it| it.fork.clone())),
            has_unread_work: review.is_some(),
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
                self.open = Some((record.seq, begun.tip.clone()));
            }
            Event::FinalReviewEnded { readers, disputed } => {
                self.has_unread_work = false;
                self.open = None;
                // A member takes back what it asked for only by reading the branch, and not asking again.
                let is_asked_again = |old: &DisputedProposal| {
                    disputed
                        .iter()
                        .any(|new| new.instructions == old.instructions)
                };
                self.disputed
                    .retain(|(_, it)| !readers.contains(&it.member) && !is_asked_again(it));
                self.disputed
                    .extend(disputed.iter().map(|it| (record.at, it.clone())));
            }
            Event::FinalReviewCancelled {} => {
                self.rounds = self.rounds.saturating_sub(1);
                self.open = None;
            }
            Event::RepairQueued { instructions } => {
                self.disputed
                    .retain(|(_, it)| !text::has_same_words(&it.instructions, instructions));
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
