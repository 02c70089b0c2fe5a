//! A run's votes, from the alert to the executor's receipt.

use jiff::Timestamp;
use ralph_model::power::{Action, Effect};
use ralph_model::reply::BallotReply;
use ralph_model::turn::OutageKind;
use ralph_model::vote::{DecidedBy, VoteEntry, VoteOutcome};
use ralph_model::{AttemptId, Member, VoteId, text};
use rand::RngExt;

use serde::{Deserialize, Serialize};

use super::{Context, SupervisedRun};
use crate::decide::alerts::{Alert, Cause, RequestedAction};
use crate::decide::ballot_count::{ActiveVote, VoteStage};
use crate::decide::job::NoAnswer;
use crate::decide::vote_log::{self, LogEntry};
use crate::time::{after, doubled};

/// The proposer of a detected alert's remedy, in the vote log.
pub(super) const WATCHER: &str = "watcher";
const BY_HAND: &str = "an operator can give the order without a vote";

/// A time in which an alert opens no new vote.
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
    /// Opens a vote, unless the same one is active. Either way, returns the id.
    pub fn open(&mut self, cause: Cause, proposer: &str, cx: &mut Context) -> VoteId {
        let id = VoteId::from_random(cx.rng.random());
        let active = ActiveVote::open(id.clone(), cause, proposer, &self.facts(cx), cx.executor);
        if let Some(same) = self.votes.iter().find(|live| live.asks_the_same(&active)) {
            return same.proposal.id.clone();
        }
        self.log_vote(active.entry.clone());
        self.votes.push(active);
        id
    }

    pub(super) fn log_vote(&mut self, entry: VoteEntry) {
        self.follow_repair_vote(&entry);
        self.log(LogEntry::Vote(Box::new(entry)));
    }

    pub fn active_vote(&self, vote: &VoteId) -> Option<&ActiveVote> {
        self.position(vote).map(|index| &self.votes[index])
    }

    pub(super) fn position(&self, vote: &VoteId) -> Option<usize> {
        self.votes.iter().position(|it| it.proposal.id == *vote)
    }

    pub(super) fn open_votes_for_alerts(&mut self, cx: &mut Context) {
        for cause in Cause::detect(&self.facts(cx)) {
            // A hung executor may be the very reason for not having caught up.
            let is_current = cx.caught_up || matches!(cause, Cause::Silence(_));
            let is_backing_off = |backoff: &Backoff| {
                backoff.covers(cause.alert()) && !self.was_measured_since(backoff.until)
            };
            if is_current && !self.backoffs.iter().any(is_backing_off) {
                self.open(cause, WATCHER, cx);
            }
        }
    }

    /// Withdraws the votes whose cause has cleared or whose subject has changed. An alert that still holds is
    /// detected again, and a request gets its new vote here. The executor judges whether a decision is
    /// outdated.
    pub fn withdraw_outdated(&mut self, cx: &mut Context) {
        for index in (0..self.votes.len()).rev() {
            let active = &self.votes[index];
            if let Some((mut why, again)) = self.outdated(active, cx) {
                let mut entry = self.votes.remove(index).entry;
                if let Some(requested) = again {
                    let vote = self.open(Cause::Requested(requested), &entry.proposer, cx);
                    why += &format!("; asked again as {vote}");
                }
                vote_log::withdraw(&mut entry, &why, cx.now);
                self.log_vote(entry);
            }
        }
    }

    /// Returns why an open vote cannot go on, and the request that gets a new vote in its place.
    fn outdated(
        &self,
        active: &ActiveVote,
        cx: &Context,
    ) -> Option<(String, Option<RequestedAction>)> {
        if !active.is_open() {
            return None;
        }
        let facts = self.facts(cx);
        if let Some(why) = active.cause.alert().why_cleared(&facts) {
            return Some((why.to_owned(), None));
        }
        let is_replaced = cx.executor.is_some() && cx.executor != active.executor;
        if active.entry.action == Action::Restart && is_replaced {
            return Some(("another executor has been started".to_owned(), None));
        }
        let proposal = &active.proposal;
        let subject = proposal.subject.as_ref()?;
        let change = self
            .view
            .revisions
            .check(subject, &proposal.power, proposal.attempt)
            .err()?;
        let mut why = change.to_string();
        let mut again = None;
        if let Cause::Requested(requested) = &active.cause
            && requested.survives(change)
            // A repair from the final review is about the branch as it was read.
            && !(self.view.final_review.is_some() && active.entry.action == Action::Repair)
        {
            again = requested.repeated(&facts);
            if again.is_none() {
                why += &format!(" once more, faster than the members vote; {BY_HAND}");
            }
        }
        Some((why, again))
    }

    pub(super) fn vote_by_rule(&mut self, cx: &Context) {
        for index in 0..self.votes.len() {
            let active = &self.votes[index];
            let mut ballots = Vec::new();
            for (round, member, pending) in active.pending() {
                let agent_error = pending.agent_error.as_ref();
                if self.goes_by_rule(member, Some(&active.proposal.id), agent_error, pending.from) {
                    let ballot = self.ballot_by_rule(active, member, agent_error, cx);
                    ballots.push((member, round, ballot));
                }
            }
            if !ballots.is_empty() {
                for (member, round, ballot) in ballots {
                    self.votes[index].cast(member, round, ballot, DecidedBy::Rules);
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
        cx: &mut Context,
    ) {
        // A ballot must not close a vote that has just become outdated.
        self.withdraw_outdated(cx);
        let Some(index) = self.position(vote) else {
            return;
        };
        let active = &mut self.votes[index];
        let waits = active.cause.alert().waits_for_agents();
        let Some(pending) = active
            .pending_in(round)
            .and_then(|all| all.get_mut(&member))
        else {
            return;
        };
        match reply {
            Ok(reply) => {
                active.cast(member, round, reply, DecidedBy::Agent);
                self.count(index, cx.now);
            }
            // Only an outage that ends by itself is waited out.
            Err(NoAnswer::Outage(outage)) if waits && outage.kind != OutageKind::NeedsPerson => {
                pending.outages += 1;
                pending.from =
                    ralph_agent::retry_at(outage.kind, pending.outages, cx.now, cx.rng.random());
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
        let entry = active.entry.clone();
        if entry.action == Action::Pause && entry.outcome == VoteOutcome::Passed {
            self.paused_on_judgement = active.cause.alert().needs_judgement();
        }
        self.log_vote(entry);
    }

    pub(super) fn restarted(&mut self, vote: &VoteId, result: Result<Effect, String>) {
        let Some(index) = self.position(vote) else {
            return;
        };
        let active = &mut self.votes[index];
        if let VoteStage::Restarting(decision) = &active.stage {
            active.stage = VoteStage::Delivering(decision.clone());
            vote_log::confirm(&mut active.entry, result);
            let entry = active.entry.clone();
            self.log_vote(entry);
        }
    }

    /// Ends a vote whose decision the executor has taken or refused.
    pub(super) fn delivered(&mut self, vote: &VoteId, refusal: Option<String>, now: Timestamp) {
        let Some(index) = self.position(vote) else {
            return;
        };
        let active = self.votes.remove(index);
        let mut entry = active.entry;
        self.must_save();
        let has_passed = entry.outcome == VoteOutcome::Passed && refusal.is_none();
        self.back_off(active.cause.alert(), has_passed, now);
        match refusal {
            None => self.view.release(&active.proposal),
            Some(_) if entry.applied => {}
            Some(why) => {
                entry.note = Some(why);
                self.log_vote(entry);
            }
        }
    }

    /// Suppresses `alert` for a while. That holds after a passed vote too, while the order is carried out.
    fn back_off(&mut self, alert: &dyn Alert, has_passed: bool, now: Timestamp) {
        let mut failed_votes = 0;
        self.backoffs.retain(|old| {
            if old.covers(alert) && !has_passed {
                failed_votes = old.failed_votes;
            }
            !old.covers(alert) && old.attempt.is_none_or(|id| self.view.attempt(id).is_some())
        });
        self.backoffs.push(Backoff {
            trigger: alert.trigger().to_owned(),
            attempt: alert.attempt(),
            failed_votes: failed_votes + u32::from(!has_passed),
            until: after(now, doubled(alert.back_off(&self.view), failed_votes)),
        });
    }

    /// Has the members who wait out an outage try their agents again now.
    pub fn retry_members(&mut self, now: Timestamp) {
        for pending in self.votes.iter_mut().flat_map(ActiveVote::pending_mut) {
            pending.from = pending.from.min(now);
            pending.outage = None;
        }
        self.report_back(&Member::ALL);
        self.unreachable.clear();
    }
}
