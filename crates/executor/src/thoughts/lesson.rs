//! Lessons for the project's memory, from work that was refused or rolled back.

use ralph_model::power::{Order, Power, RollbackTarget};
use ralph_model::verify::{CommandFailure, RetryReason};
use ralph_model::{Event, text};
use serde::{Deserialize, Serialize};

use super::{Narrator, because, sentence};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub text: String,
    /// The task, and the kind of setback.
    pub tags: Vec<String>,
    /// The command whose last output is added to the lesson.
    pub failure: Option<CommandFailure>,
}

impl Lesson {
    /// The tag of a lesson about a command that failed.
    pub const GATE: &str = "gate";
}

impl Narrator {
    /// The lesson of the event that was last observed.
    pub(crate) fn lesson(&self, event: &Event) -> Option<Lesson> {
        let mut failure = None;
        let (kind, what) = match event {
            Event::AttemptEnded { setback, .. } => {
                let setback = setback.as_ref()?;
                if let RetryReason::GateFailed(command) | RetryReason::HookRefused(command) =
                    setback
                {
                    failure = Some(command.clone());
                }
                (tag_of(setback)?, setback.to_string())
            }
            Event::WorkBlocked { reason, .. } => {
                ("blocked", because("it was blocked".to_owned(), reason))
            }
            Event::RunRewound { .. } => {
                ("rollback", self.orders.iter().find_map(describe_rollback)?)
            }
            _ => return None,
        };
        let current = event.lane().and_then(|lane| self.lanes.get(&lane));
        let task = current.map_or(&self.title, |current| &current.task);
        let title = current
            .filter(|current| !current.title.is_empty())
            .map(|current| format!(" ({})", current.title));
        let title = title.unwrap_or_default();
        let mut text = sentence(&format!("on {task}{title}, {}", text::line(&what, 600)));
        // The work itself is gone, so only its agent's summary says what not to try again.
        if let Some(current) =
            current.filter(|current| kind == "rollback" && !current.last_words.is_empty())
        {
            let summary = text::line(&current.last_words, 300);
            text += &format!(" The agent had said: {summary}");
        }
        Some(Lesson {
            text,
            tags: vec![text::slug(task), kind.to_owned()],
            failure,
        })
    }
}

/// The kind of lesson that a setback gives, if any.
fn tag_of(setback: &RetryReason) -> Option<&'static str> {
    match setback {
        RetryReason::GateFailed(_) | RetryReason::HookRefused(_) => Some(Lesson::GATE),
        RetryReason::ReviewFailed { .. } | RetryReason::JudgeRefused { .. } => Some("review"),
        RetryReason::RolledBack { .. } | RetryReason::Undecided { .. } => Some("rollback"),
        RetryReason::Killed { .. } => Some("killed"),
        _ => None,
    }
}

/// Describes `order`, if it is a rollback to a checkpoint and gives a reason.
fn describe_rollback(order: &Order) -> Option<String> {
    let Order { by, reason, .. } = order;
    match &order.power {
        Power::Rollback {
            to: RollbackTarget::Checkpoint(to),
        } if !reason.is_empty() => Some(format!("{by} rolled back all work after {to}: {reason}")),
        _ => None,
    }
}
