//! The vote log's lines, and how the journal completes them.
//!
//! Folding a record in twice changes nothing, so the log may be ahead of the stored cursor.

use jiff::Timestamp;
use ralph_model::power::{Authority, Effect, Order};
use ralph_model::status::PatrolEntry;
use ralph_model::vote::{Outcome, Proposal, VoteEntry};
use ralph_model::{Event, Record, VoteId};

/// Something to be written down before anything is done about it.
#[derive(Clone, Debug)]
pub enum LogEntry {
    Vote(Box<VoteEntry>),
    /// A record that [is about](line_of) a line of the log.
    Order(Box<Record>),
    Patrol(PatrolEntry),
}

/// The line of a vote that has just opened.
pub fn entry(proposal: &Proposal, at: Timestamp, proposer: &str, trigger: &str) -> VoteEntry {
    VoteEntry {
        id: proposal.id.clone(),
        at,
        run: proposal.run.clone(),
        story: proposal
            .power
            .story()
            .or_else(|| proposal.subject.as_ref()?.story.as_ref())
            .cloned(),
        subject: proposal.subject.clone(),
        action: proposal.power.action(),
        power: proposal.power.clone(),
        proposer: proposer.to_owned(),
        trigger: trigger.to_owned(),
        reason: proposal.reason.clone(),
        evidence: serde_json::Map::new(),
        ballots: Vec::new(),
        outcome: Outcome::Open,
        closed_at: None,
        applied: false,
        effect: None,
        note: None,
    }
}

pub fn overridden(proposal: &Proposal, at: Timestamp, user: &str) -> VoteEntry {
    VoteEntry {
        outcome: Outcome::Override,
        closed_at: Some(at),
        ..entry(proposal, at, user, "operator")
    }
}

pub fn withdraw(entry: &mut VoteEntry, why: &str, now: Timestamp) {
    entry.outcome = Outcome::Withdrawn;
    entry.closed_at = Some(now);
    entry.note = Some(why.to_owned());
}

/// Notes what came of carrying a power out.
pub fn confirm(entry: &mut VoteEntry, result: Result<Effect, String>) {
    entry.applied = result.is_ok();
    entry.note = result.as_ref().err().cloned();
    entry.effect = result.ok();
}

/// The line that `record` makes or changes, if any.
pub fn entry_id(record: &Record) -> Option<&VoteId> {
    match &record.event {
        Event::OrderAccepted(Order {
            id,
            by: Authority::Operator { .. },
            ..
        })
        | Event::OrderRefused { order: id, .. }
        | Event::OrderObeyed { order: id, .. }
        | Event::OrderFailed { order: id, .. } => Some(id),
        _ => None,
    }
}

/// That line as `record` leaves it.
pub fn fold(mut line: Option<VoteEntry>, record: &Record) -> Option<VoteEntry> {
    match (&record.event, &mut line) {
        (
            Event::OrderAccepted(
                order @ Order {
                    by: Authority::Operator { user },
                    ..
                },
            ),
            None,
        ) => {
            let Order {
                id,
                power,
                attempt,
                reason,
                subject,
                ..
            } = order.clone();
            let proposal = Proposal {
                id,
                run: record.run.clone(),
                attempt,
                power,
                reason,
                subject,
            };
            return Some(overridden(&proposal, record.at, user));
        }
        (
            Event::OrderRefused {
                order,
                power,
                user,
                reason,
                why,
            },
            None,
        ) => {
            let id = order.clone();
            let run = record.run.clone();
            let power = power.clone();
            let reason = reason.clone();
            let proposal = Proposal {
                id,
                run,
                attempt: None,
                power,
                reason,
                subject: None,
            };
            return Some(VoteEntry {
                note: Some(why.clone()),
                ..overridden(&proposal, record.at, user)
            });
        }
        (Event::OrderObeyed { effect, .. }, Some(entry)) => confirm(entry, Ok(effect.clone())),
        (Event::OrderFailed { why, .. }, Some(entry)) if !entry.applied => {
            confirm(entry, Err(why.clone()))
        }
        _ => {}
    }
    line
}
