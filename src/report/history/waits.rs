//! The times in which a run did no work, and why.

use jiff::Timestamp;
use ralph_model::status::RunState;
use ralph_model::{Event, Record};
use serde::Serialize;

use super::RunHistory;

#[derive(Debug, Serialize)]
pub struct TimedWait {
    pub kind: WaitKind,
    pub from: Timestamp,
    pub to: Option<Timestamp>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitKind {
    /// For an agent's limit or outage to pass.
    Agent,
    Person,
    Pause,
    /// For the executor to come back.
    Downtime,
}

impl RunHistory {
    pub(super) fn time_waits(&mut self, record: &Record) {
        let open = self
            .waits
            .last()
            .filter(|wait| wait.to.is_none())
            .map(|wait| wait.kind);
        let mut from = record.at;
        let mut to = None;
        let next = match &record.event {
            Event::RunWaiting {
                reason,
                needs_person: true,
                ..
            } => Some((WaitKind::Person, reason.clone())),
            Event::RunWaiting { reason, .. } => Some((WaitKind::Agent, reason.clone())),
            Event::RunPaused { by, reason, .. } if reason.is_empty() => {
                Some((WaitKind::Pause, format!("by {by}")))
            }
            Event::RunPaused { by, reason, .. } => {
                Some((WaitKind::Pause, format!("by {by}: {reason}")))
            }
            Event::RunEnded(ending) if ending.state != RunState::Done => {
                Some((WaitKind::Person, ending.reason.clone()))
            }
            Event::RunInterrupted if open.is_none() => {
                from = self.last_at;
                to = Some(record.at);
                Some((WaitKind::Downtime, "the executor was down".to_owned()))
            }
            Event::StepStarted { .. } if open != Some(WaitKind::Pause) => None,
            Event::RunResumed { .. } | Event::RunEnded(_) => None,
            _ => return,
        };
        if let Some(wait) = self.waits.last_mut() {
            wait.to.get_or_insert(record.at);
        }
        self.waits.extend(next.map(|(kind, reason)| TimedWait {
            kind,
            from,
            to,
            reason,
        }));
    }
}
