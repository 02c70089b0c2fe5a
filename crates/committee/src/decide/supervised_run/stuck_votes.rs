//! Telling a person of a vote that cannot end, and of a member's agent that needs them.

use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::request::CommitteeUpdate;
use ralph_model::turn::{Outage, OutageKind};
use ralph_model::vote::Wait;
use ralph_model::{Member, text};

use super::{SupervisedRun, Unsaved};
use crate::decide::ballot_count::{ActiveVote, PendingBallot, VoteStage};
use crate::decide::job::NoAnswer;
use crate::time::between;

/// After this many passing errors or restarts, a vote is no longer expected to end soon.
const TRIES: u32 = 3;
/// A measurement that takes longer than this, beyond the time for a ballot, is taken to hang.
const MEASURING: Duration = Duration::from_mins(1);
const MESSAGE_BYTES: usize = 200;

impl SupervisedRun {
    /// The committee has started again, and its open votes go on.
    pub fn note_restart(&mut self, now: Timestamp) {
        for active in &mut self.votes {
            if let VoteStage::Voting {
                pending_ballots, ..
            } = &mut active.stage
            {
                pending_ballots
                    .values_mut()
                    .for_each(|pending| pending.from = pending.from.max(now));
                active.restarts += 1;
                self.unsaved = Unsaved::Decisions;
            }
        }
    }

    /// Keeps the executor, which shows it and sends the notice, informed of the oldest vote that cannot end.
    pub(super) fn report_wait(&mut self, now: Timestamp) {
        let wait = self.votes.iter().find_map(|active| {
            let reason = self.waits_for(active, now)?;
            Some(Wait {
                vote: active.proposal.id.clone(),
                action: active.entry.action,
                reason,
            })
        });
        let vote = wait.as_ref().map(|wait| wait.vote.clone());
        if vote != self.view.waiting_vote {
            self.view.waiting_vote = vote;
            self.outbox.push_back(CommitteeUpdate::VoteWaiting {
                run: self.view.run.clone(),
                wait,
            });
            self.touch(Unsaved::Decisions);
        }
    }

    /// What keeps a vote from ending within its members' time limits, if anything does.
    fn waits_for(&self, active: &ActiveVote, now: Timestamp) -> Option<String> {
        let pending_ballots = Vec::from_iter(
            active
                .pending_ballots()
                .map(|(_, member, pending)| (member, pending)),
        );
        if pending_ballots.is_empty() {
            return None;
        }
        let outages: Option<Vec<_>> = pending_ballots
            .iter()
            .map(|(member, pending)| lasting_outage(*member, pending))
            .collect();
        let limit = self.view.settings.ballot.saturating_add(MEASURING);
        let is_unmeasured = |pending: &PendingBallot| {
            !self.was_measured_since(pending.from) && between(pending.from, now) > limit
        };
        if let Some(outages) = outages {
            Some(format!(
                "{}; `ralph resume` tries again now",
                outages.join(" and ")
            ))
        } else if active.restarts >= TRIES {
            Some("a committee that keeps being restarted; `ralph doctor` checks it".to_owned())
        } else if pending_ballots
            .iter()
            .any(|(_, pending)| is_unmeasured(pending))
        {
            Some("a look at the run's files and processes, which hangs".to_owned())
        } else {
            None
        }
    }

    /// Tells of an agent that needs a person once, whichever members share it, until it has worked again.
    pub(super) fn report_outage(&mut self, member: Member, no_answer: Option<&NoAnswer>) {
        let agents = &self.view.settings.members;
        match (no_answer, agents.get(&member)) {
            (None, agent) => self
                .need_a_person
                .retain(|other| agents.get(other) != agent),
            (
                Some(NoAnswer::Outage(Outage {
                    kind: OutageKind::NeedsPerson,
                    message,
                })),
                Some(agent),
            ) if !self
                .need_a_person
                .iter()
                .any(|other| agents.get(other) == Some(agent)) =>
            {
                self.need_a_person.insert(member);
                let run = self.view.run.clone();
                let agent = agent.name.clone();
                let message = message.clone();
                self.outbox.push_back(CommitteeUpdate::MemberOut {
                    run,
                    member,
                    agent,
                    message,
                });
            }
            _ => {}
        }
    }
}

/// The outage that `member` waits out, unless it may well be over in seconds.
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
    Some(format!(
        "{member}, whose agent {trouble} ({})",
        text::line(message, MESSAGE_BYTES)
    ))
}
