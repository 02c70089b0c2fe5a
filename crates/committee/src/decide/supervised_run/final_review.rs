//! One round of the final review: a patrol by each member, the votes on their repairs, and what stays disputed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_ipc::request::CommitteeUpdate;
use ralph_model::final_review::DisputedProposal;
use ralph_model::power::Action;
use ralph_model::reply::PatrolProposal;
use ralph_model::vote::{DecidedBy, VoteEntry, VoteOutcome};
use ralph_model::{Member, VoteId, text};
use serde::{Deserialize, Serialize};

use super::{Context, SupervisedRun};
use crate::decide::patrol_schedule::PatrolTrigger;
use crate::decide::vote_log;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct RoundProgress {
    /// The record that began the round.
    begun: u64,
    /// The members who have reported, by their agents or by rule.
    reported: BTreeMap<Member, DecidedBy>,
    repairs: Vec<Repair>,
    /// Whether the round's end is on its way to the executor, or there.
    has_ended: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Repair {
    proposal: DisputedProposal,
    vote: Option<VoteId>,
    /// Whether a vote has approved or rejected it.
    is_settled: bool,
}

impl SupervisedRun {
    /// The round that the run waits for.
    fn open_round(&mut self) -> Option<&mut RoundProgress> {
        let (begun, _) = self.view.final_review.as_ref()?;
        let round = self.final_review.as_mut();
        round.filter(|it| it.begun == *begun && !it.has_ended)
    }

    /// The members who have an agent, and have yet to read the branch.
    fn awaited_members(&mut self) -> Vec<Member> {
        let mut members = Vec::from_iter(self.view.settings.members.keys().copied());
        let round = self.open_round();
        members.retain(|it| {
            round
                .as_ref()
                .is_some_and(|round| !round.reported.contains_key(it))
        });
        members
    }

    /// Sends each member to read the branch, once it is free. A reading that a pause has cut short begins again.
    pub(super) fn start_final_review(&mut self, cx: &Context) {
        let Some(&(begun, _)) = self.view.final_review.as_ref().filter(|_| cx.caught_up) else {
            return;
        };
        if self
            .final_review
            .as_ref()
            .is_none_or(|it| it.begun != begun)
        {
            self.final_review = Some(RoundProgress {
                begun,
                ..RoundProgress::default()
            });
            self.cancel_patrols("the final review began", cx.now);
        }
        for member in self.awaited_members() {
            if self.view.why_uncontrollable().is_none()
                && self.schedule.patrol_mut(member).is_none()
            {
                self.schedule
                    .start(member, PatrolTrigger::FinalReview, cx.now);
                self.must_save();
            }
        }
    }

    /// Ends the readings and the open votes of a round that the executor has given up.
    pub(super) fn cancel_final_review(&mut self, now: Timestamp) {
        const WHY: &str = "the work changed during the final review";
        self.cancel_patrols(WHY, now);
        let repairs = self
            .final_review
            .take()
            .into_iter()
            .flat_map(|it| it.repairs);
        for vote in repairs.filter_map(|it| it.vote) {
            if let Some(index) = self.position(&vote).filter(|&it| self.votes[it].is_open()) {
                let mut entry = self.votes.remove(index).entry;
                vote_log::withdraw(&mut entry, WHY, now);
                self.log_vote(entry);
            }
        }
        self.must_save();
    }

    pub(super) fn note_final_report(&mut self, member: Member, by: DecidedBy) {
        if let Some(round) = self.open_round() {
            round.reported.insert(member, by);
        }
    }

    /// Opens the vote on a repair that `member` asks for in the final review, or returns why there is none.
    pub(super) fn propose_repair(
        &mut self,
        member: Member,
        proposal: &PatrolProposal,
        cx: &mut Context,
    ) -> Result<VoteId, String> {
        const REASON_BYTES: usize = 2_000;
        if proposal.action.trim().parse() != Ok(Action::Repair) {
            return Err("the final review can only ask for a repair".to_owned());
        }
        let instructions = text::printable(&super::patrol_proposals::instructions(proposal));
        let round = self.open_round().ok_or("the review was over")?;
        let mut repairs = round.repairs.iter();
        if let Some(same) = repairs.find(|it| it.proposal.instructions == instructions) {
            return same.vote.clone().ok_or_else(|| same.proposal.why.clone());
        }
        let vote = match &self.view.final_review {
            Some((_, round)) if round.may_repair => self.open_vote_for(member, proposal, cx),
            Some((_, round)) if round.round > 1 => {
                Err("the review has had all its rounds".to_owned())
            }
            _ => Err("this review repairs nothing".to_owned()),
        };
        let repair = Repair {
            proposal: DisputedProposal {
                member,
                reason: text::line(&proposal.reason, REASON_BYTES),
                instructions,
                why: vote.clone().err().unwrap_or_default(),
            },
            vote: vote.clone().ok(),
            is_settled: false,
        };
        self.open_round()
            .into_iter()
            .for_each(|round| round.repairs.push(repair.clone()));
        vote
    }

    /// Notes how the vote on a repair stands.
    pub(super) fn follow_repair_vote(&mut self, entry: &VoteEntry) {
        let repairs = self.open_round().into_iter().flat_map(|it| &mut it.repairs);
        for repair in repairs.filter(|it| it.vote.as_ref() == Some(&entry.id)) {
            let is_decided = matches!(entry.outcome, VoteOutcome::Passed | VoteOutcome::Rejected);
            repair.is_settled = is_decided && entry.note.is_none();
            repair.proposal.why = match &entry.note {
                Some(note) => format!("vote {} came to nothing ({note})", entry.id),
                None => format!("no two members agreed in vote {}", entry.id),
            };
        }
    }

    /// Lets the run go on, once every member has reported and the executor has each vote on a repair.
    pub(super) fn end_final_review(&mut self) {
        let is_voting = self
            .votes
            .iter()
            .any(|it| it.entry.action == Action::Repair);
        if is_voting || !self.awaited_members().is_empty() {
            return;
        }
        let Some(round) = self.open_round() else {
            return;
        };
        round.has_ended = true;
        let unsettled = round.repairs.drain(..).filter(|it| !it.is_settled);
        let disputed = unsettled.map(|it| it.proposal).collect();
        let readers = round
            .reported
            .iter()
            .filter(|(_, by)| **by == DecidedBy::Agent);
        let readers = readers.map(|(member, _)| *member).collect();
        let (begun, run) = (round.begun, self.view.run.clone());
        self.send(CommitteeUpdate::FinalReviewEnded {
            run,
            begun,
            readers,
            disputed,
        });
    }
}
