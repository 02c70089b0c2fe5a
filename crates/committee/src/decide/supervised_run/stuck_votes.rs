//! Telling a person of a vote that cannot end, and of a member's agent that needs them.

use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::request::CommitteeUpdate;
use ralph_model::turn::{Outage, OutageKind};
use ralph_model::vote::Wait;
use ralph_model::{Member, text};

use super::{Case, Unsaved};
use crate::decide::ballot_count::{Seat, Sitting, Stage};
use crate::decide::job::Absence;
use crate::time::between;

/// After this many passing errors or restarts, a vote is no longer expected to end soon.
const TRIES: u32 = 3;
/// A measurement that takes longer than this, beyond the time for a ballot, is taken to hang.
const MEASURING: Duration = Duration::from_mins(1);
const MESSAGE_BYTES: usize = 200;

impl Case {
    /// The committee has started again, and its open votes go on.
    pub fn note_restart(&mut self, now: Timestamp) {
        for sitting in &mut self.sittings {
            if let Stage::Voting { seats, .. } = &mut sitting.stage {
                seats
                    .values_mut()
                    .for_each(|seat| seat.from = seat.from.max(now));
                sitting.restarts += 1;
                self.unsaved = Unsaved::Decisions;
            }
        }
    }

    /// Keeps the executor, which shows it and sends the notice, informed of the oldest vote that cannot end.
    pub(super) fn report_wait(&mut self, now: Timestamp) {
        let wait = self.sittings.iter().find_map(|sitting| {
            let reason = self.waits_for(sitting, now)?;
            Some(Wait {
                vote: sitting.proposal.id.clone(),
                action: sitting.entry.action,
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
    fn waits_for(&self, sitting: &Sitting, now: Timestamp) -> Option<String> {
        let seats = Vec::from_iter(sitting.seats().map(|(_, member, seat)| (member, seat)));
        if seats.is_empty() {
            return None;
        }
        let outages: Option<Vec<_>> = seats
            .iter()
            .map(|(member, seat)| lasting_outage(*member, seat))
            .collect();
        let limit = self.view.settings.ballot.saturating_add(MEASURING);
        let is_unmeasured =
            |seat: &Seat| !self.was_measured_since(seat.from) && between(seat.from, now) > limit;
        if let Some(outages) = outages {
            Some(format!(
                "{}; `ralph resume` tries again now",
                outages.join(" and ")
            ))
        } else if sitting.restarts >= TRIES {
            Some("a committee that keeps being restarted; `ralph doctor` checks it".to_owned())
        } else if seats.iter().any(|(_, seat)| is_unmeasured(seat)) {
            Some("a look at the run's files and processes, which hangs".to_owned())
        } else {
            None
        }
    }

    /// Tells of an agent that needs a person once, whichever members share it, until it has worked again.
    pub(super) fn report_outage(&mut self, member: Member, absence: Option<&Absence>) {
        let agents = &self.view.settings.members;
        match (absence, agents.get(&member)) {
            (None, agent) => self
                .need_a_person
                .retain(|other| agents.get(other) != agent),
            (
                Some(Absence::Out(Outage {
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
fn lasting_outage(member: Member, seat: &Seat) -> Option<String> {
    let Outage { kind, message } = seat.outage.as_ref()?;
    let trouble = match kind {
        OutageKind::UsageLimit {
            resets_at: Some(reset),
        } => format!("is at a usage limit until {reset:.0}"),
        OutageKind::UsageLimit { resets_at: None } => "is at a usage limit".to_owned(),
        _ if seat.outages < TRIES => return None,
        _ => "keeps failing".to_owned(),
    };
    Some(format!(
        "{member}, whose agent {trouble} ({})",
        text::line(message, MESSAGE_BYTES)
    ))
}
