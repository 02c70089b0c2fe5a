//! A run's votes, from the alert to the executor's receipt.

use jiff::Timestamp;
use ralph_model::power::{Action, Effect};
use ralph_model::turn::OutageKind;
use ralph_model::vote::{Outcome, Voice};
use ralph_model::{AttemptId, Member, VoteId, text};
use rand::RngExt;
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::{Case, Moment, Unsaved};
use crate::decide::alerts::{Alert, Cause, Claim};
use crate::decide::ballot_count::{Sitting, Stage};
use crate::decide::job::{Absence, BallotReply};
use crate::decide::vote_log::{self, Minute};
use crate::time::{after, doubled};

/// Who the log says proposed an alert's remedy.
pub(super) const WATCHER: &str = "watcher";
const BY_HAND: &str = "an operator can give the order without a vote";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lull {
    trigger: String,
    attempt: Option<AttemptId>,
    /// Votes in a row that changed nothing.
    strikes: u32,
    pub(super) until: Timestamp,
}

impl Lull {
    fn covers(&self, alert: &dyn Alert) -> bool {
        self.trigger == alert.trigger() && self.attempt == alert.attempt()
    }
}

impl Case {
    /// Opens a vote, unless the question is being asked already. Either way, names the vote that answers it.
    pub fn open(&mut self, cause: Cause, proposer: &str, moment: &Moment) -> VoteId {
        let sitting = Sitting::open(cause, proposer, &self.scene(moment), moment.executor);
        if let Some(same) = self
            .sittings
            .iter()
            .find(|live| live.asks_the_same(&sitting))
        {
            return same.proposal.id.clone();
        }
        let id = sitting.proposal.id.clone();
        self.minute(Minute::Vote(Box::new(sitting.entry.clone())));
        self.sittings.push(sitting);
        id
    }

    pub fn sitting(&self, vote: &VoteId) -> Option<&Sitting> {
        self.position(vote).map(|index| &self.sittings[index])
    }

    fn position(&self, vote: &VoteId) -> Option<usize> {
        self.sittings
            .iter()
            .position(|sitting| sitting.proposal.id == *vote)
    }

    pub(super) fn raise_alerts(&mut self, moment: &Moment) {
        for cause in Cause::raised(&self.scene(moment)) {
            // A wedged executor may be the very reason for not having caught up.
            let is_current = moment.caught_up || matches!(cause, Cause::Silence(_));
            let is_lulled =
                |lull: &Lull| lull.covers(cause.alert()) && !self.was_measured_since(lull.until);
            if is_current && !self.lulls.iter().any(is_lulled) {
                self.open(cause, WATCHER, moment);
            }
        }
    }

    /// Withdraws the votes whose cause has cleared or whose subject has changed. A watcher raises its alert again
    /// if it still holds, and a claim is put again here. Whether a decision is out of date is the executor's to say.
    pub fn withdraw_outdated(&mut self, moment: &Moment) {
        for index in (0..self.sittings.len()).rev() {
            let sitting = &self.sittings[index];
            if let Some((why, again)) = self.outdated(sitting, moment) {
                let mut entry = self.sittings.remove(index).entry;
                let again =
                    again.map(|claim| self.open(Cause::Claim(claim), &entry.proposer, moment));
                let again = again
                    .map(|vote| format!("; asked again as {vote}"))
                    .unwrap_or_default();
                vote_log::withdraw(&mut entry, &(why + &again), moment.now);
                self.minute(Minute::Vote(Box::new(entry)));
            }
        }
    }

    /// Why an open vote cannot go on, and the claim that takes its place.
    fn outdated(&self, sitting: &Sitting, moment: &Moment) -> Option<(String, Option<Claim>)> {
        if !sitting.is_open() {
            return None;
        }
        let scene = self.scene(moment);
        if let Some(why) = sitting.cause.alert().cleared(&scene) {
            return Some((why.to_owned(), None));
        }
        if sitting.entry.action == Action::Restart
            && moment
                .executor
                .is_some_and(|pid| sitting.executor != Some(pid))
        {
            return Some(("another executor has been started".to_owned(), None));
        }
        let change = sitting.change(&self.view)?;
        Some(match &sitting.cause {
            Cause::Claim(claim) if claim.survives(change) => match claim.repeated(&scene) {
                None => (
                    format!("{change} once more, faster than the members vote; {BY_HAND}"),
                    None,
                ),
                again => (change.to_string(), again),
            },
            _ => (change.to_string(), None),
        })
    }

    pub(super) fn vote_by_rule(&mut self, moment: &Moment) {
        for index in 0..self.sittings.len() {
            let sitting = &self.sittings[index];
            let mut ballots = Vec::new();
            for (round, member, seat) in sitting.seats() {
                if self.goes_by_rule(
                    member,
                    Some(&sitting.proposal.id),
                    seat.excuse.as_ref(),
                    seat.from,
                ) {
                    ballots.push((
                        member,
                        round,
                        self.ballot_by_rule(sitting, member, seat.excuse.as_ref(), moment),
                    ));
                }
            }
            if !ballots.is_empty() {
                for (member, round, ballot) in ballots {
                    self.sittings[index].cast(member, round, ballot, Voice::Rules);
                }
                self.count(index, moment.now);
            }
        }
    }

    pub(super) fn voted(
        &mut self,
        vote: &VoteId,
        member: Member,
        round: u8,
        reply: Result<BallotReply, Absence>,
        moment: &Moment,
        rng: &mut StdRng,
    ) {
        // A ballot on a question that has just gone away must not close it.
        self.withdraw_outdated(moment);
        let Some(index) = self.position(vote) else {
            return;
        };
        let sitting = &mut self.sittings[index];
        let waits = sitting.cause.alert().waits_for_agents();
        let Some(seat) = sitting.seat(member, round) else {
            return;
        };
        match reply {
            Ok(BallotReply { vote, reason }) => {
                sitting.cast(member, round, (vote, reason), Voice::Agent);
                self.count(index, moment.now);
            }
            // Only an outage that ends by itself is waited out.
            Err(Absence::Out(outage)) if waits && outage.kind != OutageKind::NeedsPerson => {
                seat.outages += 1;
                seat.from =
                    ralph_agent::retry_at(outage.kind, seat.outages, moment.now, rng.random());
                seat.outage = Some(outage);
            }
            Err(absence) => {
                if let Some(fault) = absence.fault() {
                    seat.excuse = Some(text::line(fault, 200));
                    seat.from = moment.now;
                    seat.outage = None;
                }
            }
        }
    }

    fn count(&mut self, index: usize, now: Timestamp) {
        let sitting = &mut self.sittings[index];
        sitting.count(now);
        let entry = Box::new(sitting.entry.clone());
        if (entry.action, entry.outcome) == (Action::Pause, Outcome::Passed) {
            self.paused_on_judgement = sitting.cause.alert().is_a_matter_of_judgement();
        }
        self.minute(Minute::Vote(entry));
    }

    pub(super) fn restarted(&mut self, vote: &VoteId, result: Result<Effect, String>) {
        let Some(index) = self.position(vote) else {
            return;
        };
        let sitting = &mut self.sittings[index];
        if let Stage::Restarting(decision) = &sitting.stage {
            sitting.stage = Stage::Delivering(decision.clone());
            vote_log::confirm(&mut sitting.entry, result);
            let entry = Box::new(sitting.entry.clone());
            self.minute(Minute::Vote(entry));
        }
    }

    /// The executor has the decision, or has refused it.
    pub(super) fn delivered(&mut self, vote: &VoteId, refusal: Option<String>, now: Timestamp) {
        let Some(index) = self.position(vote) else {
            return;
        };
        let Sitting {
            cause,
            proposal,
            mut entry,
            ..
        } = self.sittings.remove(index);
        self.touch(Unsaved::Decisions);
        self.lull(
            cause.alert(),
            entry.outcome == Outcome::Passed && refusal.is_none(),
            now,
        );
        match refusal {
            None => self.view.release(&proposal),
            Some(_) if entry.applied => {}
            Some(why) => {
                entry.note = Some(why);
                self.minute(Minute::Vote(Box::new(entry)));
            }
        }
    }

    /// Even an alert that had its way keeps quiet, while the order is carried out.
    fn lull(&mut self, alert: &dyn Alert, had_its_way: bool, now: Timestamp) {
        let earlier = self
            .lulls
            .iter()
            .find(|lull| lull.covers(alert) && !had_its_way);
        let strikes = earlier.map_or(0, |lull| lull.strikes);
        let is_relevant = |lull: &Lull| {
            lull.attempt
                .is_none_or(|id| self.view.attempt(id).is_some())
        };
        self.lulls
            .retain(|lull| !lull.covers(alert) && is_relevant(lull));
        self.lulls.push(Lull {
            trigger: alert.trigger().to_owned(),
            attempt: alert.attempt(),
            strikes: strikes + u32::from(!had_its_way),
            until: after(now, doubled(alert.back_off(&self.view), strikes)),
        });
    }

    /// Members who wait for their agents try them again now.
    pub fn retry_members(&mut self, now: Timestamp) {
        for sitting in &mut self.sittings {
            if let Stage::Voting { seats, .. } = &mut sitting.stage {
                seats
                    .values_mut()
                    .for_each(|seat| (seat.from, seat.outage) = (seat.from.min(now), None));
            }
        }
        self.need_a_person.clear();
        self.unreachable.clear();
    }
}
