//! A run's votes, from the alert to the executor's receipt.

use jiff::Timestamp;
use ralph_model::power::{Action, Effect};
use ralph_model::turn::OutageKind;
use ralph_model::vote::{Outcome, Voice};
use ralph_model::{AttemptId, Member, VoteId, text};
use rand::RngExt;
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::{Context, SupervisedRun, Unsaved};
use crate::decide::alerts::{Alert, Cause, RequestedAction};
use crate::decide::ballot_count::{ActiveVote, VoteStage};
use crate::decide::job::{BallotReply, NoAnswer};
use crate::decide::vote_log::{self, LogEntry};
use crate::time::{after, doubled};

/// Who the log says proposed an alert's remedy.
pub(super) const WATCHER: &str = "watcher";
const BY_HAND: &str = "an operator can give the order without a vote";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Backoff {
    trigger: String,
    attempt: Option<AttemptId>,
    /// Votes in a row that changed nothing.
    #[serde(rename = "strikes")]
    failed_votes: u32,
    pub(super) until: Timestamp,
}

impl Backoff {
    fn covers(&self, alert: &dyn Alert) -> bool {
        self.trigger == alert.trigger() && self.attempt == alert.attempt()
    }
}

impl SupervisedRun {
    /// Opens a vote, unless the question is being asked already. Either way, names the vote that answers it.
    pub fn open(&mut self, cause: Cause, proposer: &str, cx: &Context) -> VoteId {
        let active = ActiveVote::open(cause, proposer, &self.facts(cx), cx.executor);
        if let Some(same) = self.votes.iter().find(|live| live.asks_the_same(&active)) {
            return same.proposal.id.clone();
        }
        let id = active.proposal.id.clone();
        self.log(LogEntry::Vote(Box::new(active.entry.clone())));
        self.votes.push(active);
        id
    }

    pub fn active_vote(&self, vote: &VoteId) -> Option<&ActiveVote> {
        self.position(vote).map(|index| &self.votes[index])
    }

    fn position(&self, vote: &VoteId) -> Option<usize> {
        self.votes
            .iter()
            .position(|active| active.proposal.id == *vote)
    }

    pub(super) fn raise_alerts(&mut self, cx: &Context) {
        for cause in Cause::raised(&self.facts(cx)) {
            // A wedged executor may be the very reason for not having caught up.
            let is_current = cx.caught_up || matches!(cause, Cause::Silence(_));
            let is_backing_off = |backoff: &Backoff| {
                backoff.covers(cause.alert()) && !self.was_measured_since(backoff.until)
            };
            if is_current && !self.backoffs.iter().any(is_backing_off) {
                self.open(cause, WATCHER, cx);
            }
        }
    }

    /// Withdraws the votes whose cause has cleared or whose subject has changed. A watcher raises its alert again
    /// if it still holds, and a claim is put again here. Whether a decision is out of date is the executor's to say.
    pub fn withdraw_outdated(&mut self, cx: &Context) {
        for index in (0..self.votes.len()).rev() {
            let active = &self.votes[index];
            if let Some((why, again)) = self.outdated(active, cx) {
                let mut entry = self.votes.remove(index).entry;
                let again = again.map(|requested| {
                    self.open(Cause::RequestedAction(requested), &entry.proposer, cx)
                });
                let again = again
                    .map(|vote| format!("; asked again as {vote}"))
                    .unwrap_or_default();
                vote_log::withdraw(&mut entry, &(why + &again), cx.now);
                self.log(LogEntry::Vote(Box::new(entry)));
            }
        }
    }

    /// Why an open vote cannot go on, and the claim that takes its place.
    fn outdated(
        &self,
        active: &ActiveVote,
        cx: &Context,
    ) -> Option<(String, Option<RequestedAction>)> {
        if !active.is_open() {
            return None;
        }
        let facts = self.facts(cx);
        if let Some(why) = active.cause.alert().cleared(&facts) {
            return Some((why.to_owned(), None));
        }
        if active.entry.action == Action::Restart
            && cx.executor.is_some_and(|pid| active.executor != Some(pid))
        {
            return Some(("another executor has been started".to_owned(), None));
        }
        let change = active.change(&self.view)?;
        Some(match &active.cause {
            Cause::RequestedAction(requested) if requested.survives(change) => {
                match requested.repeated(&facts) {
                    None => (
                        format!("{change} once more, faster than the members vote; {BY_HAND}"),
                        None,
                    ),
                    again => (change.to_string(), again),
                }
            }
            _ => (change.to_string(), None),
        })
    }

    pub(super) fn vote_by_rule(&mut self, cx: &Context) {
        for index in 0..self.votes.len() {
            let active = &self.votes[index];
            let mut ballots = Vec::new();
            for (round, member, pending) in active.pending_ballots() {
                if self.goes_by_rule(
                    member,
                    Some(&active.proposal.id),
                    pending.agent_error.as_ref(),
                    pending.from,
                ) {
                    ballots.push((
                        member,
                        round,
                        self.ballot_by_rule(active, member, pending.agent_error.as_ref(), cx),
                    ));
                }
            }
            if !ballots.is_empty() {
                for (member, round, ballot) in ballots {
                    self.votes[index].cast(member, round, ballot, Voice::Rules);
                }
                self.count(index, cx.now);
            }
        }
    }

    pub(super) fn handle_ballot(
        &mut self,
        vote: &VoteId,
        member: Member,
        round: u8,
        reply: Result<BallotReply, NoAnswer>,
        cx: &Context,
        rng: &mut StdRng,
    ) {
        // A ballot on a question that has just gone away must not close it.
        self.withdraw_outdated(cx);
        let Some(index) = self.position(vote) else {
            return;
        };
        let active = &mut self.votes[index];
        let waits = active.cause.alert().waits_for_agents();
        let Some(pending) = active.pending_ballot(member, round) else {
            return;
        };
        match reply {
            Ok(BallotReply { vote, reason }) => {
                active.cast(member, round, (vote, reason), Voice::Agent);
                self.count(index, cx.now);
            }
            // Only an outage that ends by itself is waited out.
            Err(NoAnswer::Outage(outage)) if waits && outage.kind != OutageKind::NeedsPerson => {
                pending.outages += 1;
                pending.from =
                    ralph_agent::retry_at(outage.kind, pending.outages, cx.now, rng.random());
                pending.outage = Some(outage);
            }
            Err(no_answer) => {
                if let Some(fault) = no_answer.fault() {
                    pending.agent_error = Some(text::line(fault, 200));
                    pending.from = cx.now;
                    pending.outage = None;
                }
            }
        }
    }

    fn count(&mut self, index: usize, now: Timestamp) {
        let active = &mut self.votes[index];
        active.count(now);
        let entry = Box::new(active.entry.clone());
        if (entry.action, entry.outcome) == (Action::Pause, Outcome::Passed) {
            self.paused_on_judgement = active.cause.alert().needs_judgement();
        }
        self.log(LogEntry::Vote(entry));
    }

    pub(super) fn restarted(&mut self, vote: &VoteId, result: Result<Effect, String>) {
        let Some(index) = self.position(vote) else {
            return;
        };
        let active = &mut self.votes[index];
        if let VoteStage::Restarting(decision) = &active.stage {
            active.stage = VoteStage::Delivering(decision.clone());
            vote_log::confirm(&mut active.entry, result);
            let entry = Box::new(active.entry.clone());
            self.log(LogEntry::Vote(entry));
        }
    }

    /// The executor has the decision, or has refused it.
    pub(super) fn delivered(&mut self, vote: &VoteId, refusal: Option<String>, now: Timestamp) {
        let Some(index) = self.position(vote) else {
            return;
        };
        let ActiveVote {
            cause,
            proposal,
            mut entry,
            ..
        } = self.votes.remove(index);
        self.touch(Unsaved::Decisions);
        self.back_off(
            cause.alert(),
            entry.outcome == Outcome::Passed && refusal.is_none(),
            now,
        );
        match refusal {
            None => self.view.release(&proposal),
            Some(_) if entry.applied => {}
            Some(why) => {
                entry.note = Some(why);
                self.log(LogEntry::Vote(Box::new(entry)));
            }
        }
    }

    /// Even an alert that had its way keeps quiet, while the order is carried out.
    fn back_off(&mut self, alert: &dyn Alert, had_its_way: bool, now: Timestamp) {
        let earlier = self
            .backoffs
            .iter()
            .find(|backoff| backoff.covers(alert) && !had_its_way);
        let failed_votes = earlier.map_or(0, |backoff| backoff.failed_votes);
        let is_relevant = |backoff: &Backoff| {
            backoff
                .attempt
                .is_none_or(|id| self.view.attempt(id).is_some())
        };
        self.backoffs
            .retain(|backoff| !backoff.covers(alert) && is_relevant(backoff));
        self.backoffs.push(Backoff {
            trigger: alert.trigger().to_owned(),
            attempt: alert.attempt(),
            failed_votes: failed_votes + u32::from(!had_its_way),
            until: after(now, doubled(alert.back_off(&self.view), failed_votes)),
        });
    }

    /// Members who wait for their agents try them again now.
    pub fn retry_members(&mut self, now: Timestamp) {
        for active in &mut self.votes {
            if let VoteStage::Voting {
                pending_ballots, ..
            } = &mut active.stage
            {
                pending_ballots.values_mut().for_each(|pending| {
                    (pending.from, pending.outage) = (pending.from.min(now), None)
                });
            }
        }
        self.need_a_person.clear();
        self.unreachable.clear();
    }
}
