//! Reporting a vote that cannot end, and a member's agent that needs a person.

use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::request::CommitteeUpdate;
use ralph_model::turn::{Outage, OutageKind};
use ralph_model::vote::VoteWait;
use ralph_model::{Member, text};

use super::{SupervisedRun, Unsaved};
use crate::decide::ballot_count::{ActiveVote, PendingBallot};
use crate::decide::job::NoAnswer;
use crate::time::between;

/// After this many transient errors or restarts, a vote is no longer expected to end soon.
const TRIES: u32 = 3;
/// A measurement that takes longer than this, beyond the time for a ballot, is taken to hang.
const MEASURING: Duration = Duration::from_mins(1);
const MESSAGE_BYTES: usize = 200;

impl SupervisedRun {
    /// Counts a restart of the committee against each open vote, which then waits for a new measurement.
    pub fn note_restart(&mut self, now: Timestamp) {
        for active in &mut self.votes {
            if active.is_open() {
                for pending in active.pending_mut() {
                    pending.from = pending.from.max(now);
                }
                active.restarts += 1;
                self.unsaved = Unsaved::Decisions;
            }
        }
    }

    /// Reports the oldest vote that cannot end to the executor, which shows it and sends the notice.
    pub(super) fn report_wait(&mut self, now: Timestamp) {
        let wait = self.votes.iter().find_map(|active| {
            let reason = self.waits_for(active, now)?;
            Some(VoteWait {
                vote: active.proposal.id.clone(),
                action: active.entry.action,
                reason,
            })
        });
        let vote = wait.as_ref().map(|wait| wait.vote.clone());
        if vote != self.view.waiting_vote {
            self.view.waiting_vote = vote;
            let run = self.view.run.clone();
            self.send(CommitteeUpdate::VoteWaiting { run, wait });
        }
    }

    /// Returns what keeps a vote from ending within its members' time limits, if anything does.
    fn waits_for(&self, active: &ActiveVote, now: Timestamp) -> Option<String> {
        let ballots = active.pending();
        if ballots.is_empty() {
            return None;
        }
        let outages: Option<Vec<_>> = ballots
            .iter()
            .map(|(_, member, pending)| lasting_outage(*member, pending))
            .collect();
        let limit = self.view.settings.ballot.saturating_add(MEASURING);
        let is_unmeasured = |pending: &PendingBallot| {
            !self.was_measured_since(pending.from) && between(pending.from, now) > limit
        };
        if let Some(outages) = outages {
            let outages = outages.join(" and ");
            Some(format!("{outages}; `ralph resume` tries again now"))
        } else if active.restarts >= TRIES {
            Some("a committee that keeps being restarted; `ralph doctor` checks it".to_owned())
        } else if ballots.iter().any(|(.., pending)| is_unmeasured(pending)) {
            Some("a measurement of the run's files and processes, which hangs".to_owned())
        } else {
            None
        }
    }

    /// Takes back what was reported of the agents of `members`.
    pub(super) fn report_back(&mut self, members: &[Member]) {
        for &member in members {
            if self.need_a_person.remove(&member) {
                let run = self.view.run.clone();
                self.send(CommitteeUpdate::MemberBack { run, member });
            }
        }
    }

    /// Reports an agent that needs a person: once for all members who share it, until it has worked again.
    pub(super) fn report_outage(&mut self, member: Member, no_answer: Option<&NoAnswer>) {
        let agents = &self.view.settings.members;
        let agent = agents.get(&member);
        let shares_agent = |other: &Member| agents.get(other) == agent;
        let Some(no_answer) = no_answer else {
            let back = Vec::from_iter(Member::ALL.into_iter().filter(shares_agent));
            return self.report_back(&back);
        };
        if let NoAnswer::Outage(outage) = no_answer
            && outage.kind == OutageKind::NeedsPerson
            && let Some(agent) = agent
            && !self.need_a_person.iter().any(shares_agent)
        {
            self.need_a_person.insert(member);
            self.send(CommitteeUpdate::MemberOut {
                run: self.view.run.clone(),
                member,
                agent: agent.name.clone(),
                message: outage.message.clone(),
            });
        }
    }
}

/// Describes the outage that `member` waits out, unless it may well be over in seconds.
fn lasting_outage(member: Member, pending: &PendingBallot) -> Option<String> {
    let Outage { kind, message } = pending.outage.as_ref()?;
    let trouble = match kind {
        OutageKind::UsageLimit {
            resets_at: Some(reset),
        } => format!("is at a usage limit until {reset:.0}"),
        OutageKind::UsageLimit { resets_at: None } => "is at a usage limit".to_owned(),
        _ if pending.outages < TRIES => return None,
        _ => "keeps failing".to_owned(),
    };
    let message = text::line(message, MESSAGE_BYTES);
    Some(format!("{member}, whose agent {trouble} ({message})"))
}
