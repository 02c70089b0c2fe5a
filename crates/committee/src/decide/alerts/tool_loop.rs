//! An agent that makes one tool call again and again, with one result and no file changed.

use jiff::Timestamp;
use ralph_model::power::Power;
use ralph_model::vote::Choice;
use ralph_model::{AttemptId, StepId};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Facts, Remedy};
use crate::decide::run_view::Repeat;
use crate::time::Jump;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolLoop {
    attempt: AttemptId,
    turn: StepId,
    repeat: Repeat,
}

impl Repeat {
    /// `since` stays, because it is how the executor names this run of calls.
    pub fn shift(&mut self, jump: Jump) {
        jump.shift(&mut self.stretch_from);
        jump.shift(&mut self.reported_at);
    }
}

impl ToolLoop {
    /// The last file change, if the files were looked at since the report.
    fn last_change(&self, facts: &Facts) -> Option<Timestamp> {
        let (_, reading) = facts
            .reading(self.turn)
            .filter(|(at, _)| *at >= self.repeat.reported_at)?;
        reading
            .last_change
            .and(facts.view.turn(self.turn)?.activity.last_change())
    }
}

impl Alert for ToolLoop {
    fn raise(facts: &Facts) -> Vec<Self> {
        let reported = facts.view.turns().filter_map(|(attempt, turn)| {
            Some(Self {
                attempt: attempt.id,
                turn: turn.id,
                repeat: turn.repeat.clone()?,
            })
        });
        reported
            .filter(|alert| alert.last_change(facts).is_some() && alert.cleared(facts).is_none())
            .collect()
    }

    fn trigger(&self) -> &'static str {
        "tool-loop"
    }

    fn attempt(&self) -> Option<AttemptId> {
        Some(self.attempt)
    }

    fn remedy(&self, _: &Facts) -> Remedy {
        let Repeat {
            call, times, since, ..
        } = &self.repeat;
        Remedy {
            power: Power::Kill,
            reason: format!(
                "the agent has made one tool call {times} times in a row, with one result and no file changed"
            ),
            evidence: json!({ "call": call, "times": times, "since": since }),
        }
    }

    fn cleared(&self, facts: &Facts) -> Option<&'static str> {
        let Some(turn) = facts.view.turn(self.turn) else {
            return facts.view.why_halted().or(Some("the turn is over"));
        };
        if turn
            .repeat
            .as_ref()
            .is_none_or(|repeat| repeat.since != self.repeat.since)
        {
            return Some("the agent has moved on");
        }
        (self.last_change(facts)? > self.repeat.stretch_from).then_some("files have changed")
    }

    fn shift(&mut self, jump: Jump) {
        self.repeat.shift(jump);
    }

    fn rule_ballot(&self, facts: &Facts) -> (Choice, String) {
        match facts.reading(self.turn) {
            Some((_, reading)) => (
                Choice::Approve,
                format!(
                    "measured again: {} repeats, and no file changed",
                    reading.repeats
                ),
            ),
            None => (
                Choice::Abstain,
                "the agent could not be measured again".to_owned(),
            ),
        }
    }
}
