//! Lessons for the project's memory: what went wrong with a piece of work, and what cured it.

use ralph_model::power::{Order, Power, RollbackTarget};
use ralph_model::verify::{CommandFailure, RetryReason};
use ralph_model::{Event, LaneId, text};
use serde::{Deserialize, Serialize};

use super::{LaneTask, Narrator, because, sentence};

/// How many different refusals of one piece of work become lessons.
const REFUSALS_KEPT: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    /// What went wrong.
    pub text: String,
    /// The task, and the kind of setback.
    pub tags: Vec<String>,
    /// The command whose first error is added to that.
    pub failure: Option<CommandFailure>,
    /// What the agent did about it, in its own words.
    #[serde(default)]
    pub cure: Option<String>,
}

impl Lesson {
    /// The tag of a lesson about a command that failed.
    pub const GATE: &str = "gate";
    /// The tag of a lesson without a cure. It is removed once the work is accepted.
    pub const UNSOLVED: &str = "unsolved";

    /// Returns the entry for the memory. `error` is the first that the command printed.
    pub fn entry(&self, error: Option<&str>) -> String {
        let mut entry = self.text.clone();
        entry.extend(error.map(|error| format!(" The error: {}.", error.trim_end_matches('.'))));
        match &self.cure {
            Some(cure) => entry += &format!(" What cured it: {cure}"),
            None if self.is_unsolved() => entry += " Nothing has cured it yet.",
            None => {}
        }
        entry
    }

    pub fn is_unsolved(&self) -> bool {
        self.tags.iter().any(|tag| tag == Self::UNSOLVED)
    }

    fn unsolved(mut self) -> Self {
        self.tags.push(Self::UNSOLVED.to_owned());
        self.cure = None;
        self
    }

    fn is_about_the_same(&self, other: &Self) -> bool {
        let command = |lesson: &Self| lesson.failure.as_ref().map(|it| it.name.clone());
        self.tags == other.tags && command(self) == command(other)
    }
}

impl Narrator {
    /// The lessons of the event that was last observed.
    ///
    /// A refusal waits until the work is accepted. Only then is it known that a later turn's change was a cure, and
    /// no cheat.
    pub(crate) fn lessons(&mut self, event: &Event) -> Vec<Lesson> {
        match event {
            Event::AttemptBegun {
                lane, number: 1, ..
            } if self.has_other_task(*lane) => {
                self.refusals.remove(lane);
            }
            Event::GatesRan { lane, gates, .. } => self.note_cure(*lane, |lesson| {
                let failure = lesson.failure.as_ref();
                failure.is_some_and(|it| gates.passed.contains(&it.name))
            }),
            Event::WorkUndone { lane, .. } => _ = self.refusals.remove(lane),
            Event::AttemptEnded {
                lane,
                setback: Some(setback),
                ..
            } => return self.after_setback(*lane, setback),
            Event::WorkAccepted { lane, .. } | Event::HatHandedOn { lane } => {
                self.note_cure(*lane, |_| true);
                return self.refusals.remove(lane).unwrap_or_default();
            }
            Event::WorkBlocked { lane, reason, .. } => {
                let what = because("it was blocked".to_owned(), reason);
                let mut lessons = self.refusals.remove(lane).unwrap_or_default();
                lessons.push(self.lesson(Some(*lane), "blocked", &what));
                return lessons.into_iter().map(Lesson::unsolved).collect();
            }
            Event::RunEnded(_) => {
                let open = self.refusals.values().flatten().cloned();
                return open.map(Lesson::unsolved).collect();
            }
            Event::RunRewound { .. } => {
                self.refusals.clear();
                let what = self.orders.iter().find_map(describe_rollback);
                return Vec::from_iter(what.map(|what| self.lesson(None, "rollback", &what)));
            }
            _ => {}
        }
        Vec::new()
    }

    /// The tag of the work that `event` accepts, whose lessons without a cure no longer hold.
    pub(crate) fn solved_task(&self, event: &Event) -> Option<String> {
        let Event::WorkAccepted { lane, .. } = event else {
            return None;
        };
        Some(text::slug(&self.lanes.get(lane)?.task))
    }

    fn has_other_task(&self, lane: LaneId) -> bool {
        let task = self.lanes.get(&lane).map(|it| text::slug(&it.task));
        let mut waiting = self.refusals.get(&lane).into_iter().flatten();
        waiting.any(|lesson| lesson.tags.first() != task.as_ref())
    }

    /// Takes the lane's latest words for the cure of the refusals whose check `has_passed` now.
    fn note_cure(&mut self, lane: LaneId, has_passed: impl Fn(&Lesson) -> bool) {
        let Some(LaneTask { last_words, .. }) = self.lanes.get(&lane) else {
            return;
        };
        for lesson in self.refusals.get_mut(&lane).into_iter().flatten() {
            if lesson.cure.is_none() && has_passed(lesson) && !last_words.is_empty() {
                lesson.cure = Some(last_words.clone());
            }
        }
    }

    fn after_setback(&mut self, lane: LaneId, setback: &RetryReason) -> Vec<Lesson> {
        let mut what = setback.to_string();
        if let Some(failure) = setback.failure().filter(|it| !it.tests.is_empty()) {
            what += &format!(", for {:.3}", failure.tests);
        }
        let kind = match setback {
            RetryReason::GateFailed(_) | RetryReason::HookRefused(_) => Lesson::GATE,
            RetryReason::ReviewFailed { .. } | RetryReason::JudgeRefused { .. } => "review",
            RetryReason::Killed { .. } => return vec![self.lesson(Some(lane), "killed", &what)],
            RetryReason::RolledBack { .. } | RetryReason::Undecided { .. } => {
                let mut lesson = self.lesson(Some(lane), "rollback", &what);
                // The work itself is gone, so only its agent's summary says what not to try again.
                let words = self.lanes.get(&lane).map(|it| &it.last_words);
                let words = words.filter(|words| !words.is_empty());
                lesson
                    .text
                    .extend(words.map(|it| format!(" The agent had said: {it}")));
                return vec![lesson];
            }
            _ => return Vec::new(),
        };
        let lesson = Lesson {
            failure: setback.failure().cloned(),
            ..self.lesson(Some(lane), kind, &what)
        };
        let waiting = self.refusals.entry(lane).or_default();
        // If the same check has refused the work before, that was not cured.
        waiting.retain(|earlier| !earlier.is_about_the_same(&lesson));
        waiting.push(lesson);
        waiting.drain(..waiting.len().saturating_sub(REFUSALS_KEPT));
        Vec::new()
    }

    fn lesson(&self, lane: Option<LaneId>, kind: &str, what: &str) -> Lesson {
        let current = lane.and_then(|lane| self.lanes.get(&lane));
        let task = current.map_or(&self.title, |current| &current.task);
        let title = current
            .filter(|current| !current.title.is_empty())
            .map(|current| format!(" ({})", current.title));
        let title = title.unwrap_or_default();
        Lesson {
            text: sentence(&format!("on {task}{title}, {}", text::line(what, 400))),
            tags: vec![text::slug(task), kind.to_owned()],
            failure: None,
            cure: None,
        }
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
