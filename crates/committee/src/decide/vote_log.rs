//! The vote log's entries, and how the journal completes them.
//!
//! Folding a record in twice changes nothing, so the log may be ahead of the stored cursor.

use jiff::Timestamp;
use ralph_model::power::{Authority, Effect, Order, Power};
use ralph_model::status::PatrolEntry;
use ralph_model::vote::{Proposal, VoteEntry, VoteOutcome};
use ralph_model::{Event, GuidanceId, Record, VoteId};

/// What is stored before anything is done about it.
#[derive(Clone, Debug)]
pub enum LogEntry {
    Vote(Box<VoteEntry>),
    /// A record that makes or changes an entry: see [`entry_id`].
    Order(Box<Record>),
    Patrol(PatrolEntry),
}

/// Returns the entry of a vote that has just opened.
pub fn entry(proposal: &Proposal, at: Timestamp, proposer: &str, trigger: &str) -> VoteEntry {
    let subject_story = || proposal.subject.as_ref()?.story.as_ref();
    VoteEntry {
        id: proposal.id.clone(),
        at,
        run: proposal.run.clone(),
        story: proposal.power.story().or_else(subject_story).cloned(),
        subject: proposal.subject.clone(),
        action: proposal.power.action(),
        power: proposal.power.clone(),
        response: None,
        proposer: proposer.to_owned(),
        trigger: trigger.to_owned(),
        reason: proposal.reason.clone(),
        evidence: serde_json::Map::new(),
        ballots: Vec::new(),
        outcome: VoteOutcome::Open,
        closed_at: None,
        applied: false,
        effect: None,
        note: None,
    }
}

/// Returns the entry of an order that `user` gave without a vote.
pub fn overridden(proposal: &Proposal, at: Timestamp, user: &str) -> VoteEntry {
    VoteEntry {
        outcome: VoteOutcome::Override,
        closed_at: Some(at),
        ..entry(proposal, at, user, "operator")
    }
}

pub fn withdraw(entry: &mut VoteEntry, why: &str, now: Timestamp) {
    entry.outcome = VoteOutcome::Withdrawn;
    entry.closed_at = Some(now);
    entry.note = Some(why.to_owned());
}

/// Records the result of carrying out a power.
pub fn confirm(entry: &mut VoteEntry, result: Result<Effect, String>) {
    entry.applied = result.is_ok();
    entry.note = result.as_ref().err().cloned();
    entry.effect = result.ok();
}

/// Returns the id of the entry that `record` makes or changes, if any.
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
        Event::GuidanceGiven(guidance) => guidance.entry.as_ref(),
        _ => None,
    }
}

/// Returns the entry as `record` leaves it.
pub fn fold(mut entry: Option<VoteEntry>, record: &Record) -> Option<VoteEntry> {
    match (&record.event, &mut entry) {
        (Event::OrderAccepted(order), None) => {
            let Authority::Operator { user } = &order.by else {
                return None;
            };
            let proposal = Proposal {
                id: order.id.clone(),
                run: record.run.clone(),
                attempt: order.attempt,
                power: order.power.clone(),
                reason: order.reason.clone(),
                subject: order.subject.clone(),
            };
            entry
                .insert(overridden(&proposal, record.at, user))
                .response = order.response;
        }
        (Event::GuidanceGiven(guidance), None) => {
            let story = guidance.stories.first().cloned();
            let proposal = Proposal {
                id: guidance.entry.clone()?,
                run: record.run.clone(),
                attempt: None,
                power: Power::Guide { story },
                reason: guidance.text.clone(),
                subject: None,
            };
            let effect = Effect {
                done: "the next turns are told".to_owned(),
                undo: Some(format!(
                    "ralph guide --remove {} --run {}",
                    GuidanceId(record.seq),
                    record.run
                )),
            };
            let given = overridden(&proposal, record.at, &guidance.by.to_string());
            confirm(entry.insert(given), Ok(effect));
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
            let proposal = Proposal {
                id: order.clone(),
                run: record.run.clone(),
                attempt: None,
                power: power.clone(),
                reason: reason.clone(),
                subject: None,
            };
            let refused = entry.insert(overridden(&proposal, record.at, user));
            refused.note = Some(why.clone());
        }
        (Event::OrderObeyed { effect, .. }, Some(entry)) => confirm(entry, Ok(effect.clone())),
        (Event::OrderFailed { why, .. }, Some(entry)) if !entry.applied => {
            confirm(entry, Err(why.clone()))
        }
        _ => {}
    }
    entry
}
