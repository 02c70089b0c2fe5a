//! What later turns, and later runs, should know of work that was refused or taken back.

use ralph_model::power::{Power, Target};
use ralph_model::verify::{CommandFailure, Setback};
use ralph_model::{Event, text};
use serde::{Deserialize, Serialize};

use super::{Narrator, because, sentence};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub text: String,
    /// The task, and the kind of setback.
    pub tags: Vec<String>,
    /// The command whose last output belongs with it.
    pub failure: Option<CommandFailure>,
}

impl Lesson {
    /// The tag of one about a command that failed.
    pub const GATE: &str = "gate";
}

impl Narrator {
    /// The lesson of the event that was last observed.
    pub(crate) fn lesson(&self, event: &Event) -> Option<Lesson> {
        let (kind, what, failure) = match event {
            Event::AttemptEnded {
                setback: Some(setback),
                ..
            } => {
                let (kind, failure) = match setback {
                    Setback::GateFailed(failure) | Setback::HookRefused(failure) => {
                        (Lesson::GATE, Some(failure.clone()))
                    }
                    Setback::ReviewFailed { .. } | Setback::JudgeRefused { .. } => ("review", None),
                    Setback::RolledBack { .. } | Setback::Undecided { .. } => ("rollback", None),
                    Setback::Killed { .. } => ("killed", None),
                    _ => return None,
                };
                (kind, setback.to_string(), failure)
            }
            Event::WorkBlocked { reason, .. } => (
                "blocked",
                because("it was blocked".to_owned(), reason),
                None,
            ),
            Event::RunRewound { .. } => self.orders.iter().find_map(|order| {
                let Power::Rollback {
                    to: Target::Checkpoint(to),
                } = &order.power
                else {
                    return None;
                };
                let what = format!(
                    "{} rolled back all work after {to}: {}",
                    order.by, order.reason
                );
                (!order.reason.is_empty()).then_some(("rollback", what, None))
            })?,
            _ => return None,
        };
        let thread = event.lane().and_then(|lane| self.lanes.get(&lane));
        let task = thread.map_or(&self.title, |thread| &thread.task);
        let title = thread
            .filter(|thread| !thread.title.is_empty())
            .map(|thread| format!(" ({})", thread.title));
        let mut text = sentence(&format!(
            "on {task}{}, {}",
            title.unwrap_or_default(),
            text::line(&what, 600)
        ));
        // The work itself is gone, so its author's account is all that says which way not to take again.
        if let Some(thread) =
            thread.filter(|thread| kind == "rollback" && !thread.last_words.is_empty())
        {
            text += &format!(
                " The agent had said: {}",
                text::line(&thread.last_words, 300)
            );
        }
        Some(Lesson {
            text,
            tags: vec![text::slug(task), kind.to_owned()],
            failure,
        })
    }
}
