//! An agent that makes one tool call again and again, with one result and no file changed.

use jiff::Timestamp;
use ralph_model::power::Power;
use ralph_model::{AttemptId, StepId};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Facts, Remedy};
use crate::decide::run_view::Repeat;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolLoop {
    attempt: AttemptId,
    turn: StepId,
    pub repeat: Repeat,
}

impl ToolLoop {
    pub fn candidates(facts: &Facts) -> impl Iterator<Item = Self> {
        let reported = facts.view.turns().filter_map(|(attempt, turn)| {
            Some(Self {
                attempt: attempt.id,
                turn: turn.id,
                repeat: turn.repeat.clone()?,
            })
        });
        reported.filter(|alert| alert.last_change(facts).is_some())
    }

    /// Returns the time of the last file change, if the files have been checked since the loop was reported.
    fn last_change(&self, facts: &Facts) -> Option<Timestamp> {
        let (at, reading) = facts.reading(self.turn)?;
        let was_checked = at >= self.repeat.reported_at && reading.last_change.is_some();
        let turn = facts.view.turn(self.turn).filter(|_| was_checked)?;
        turn.activity.last_change()
    }
}

impl Alert for ToolLoop {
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

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        let Some(turn) = facts.view.turn(self.turn) else {
            return facts.view.why_halted().or(Some("the turn is over"));
        };
        if turn.repeat.as_ref().map(|repeat| repeat.since) != Some(self.repeat.since) {
            return Some("the agent has moved on");
        }
        (self.last_change(facts)? > self.repeat.stretch_from).then_some("files have changed")
    }

    fn rule_ballot(&self, facts: &Facts) -> BallotReply {
        match facts.reading(self.turn) {
            Some((_, reading)) => BallotReply::approve(format!(
                "measured again: {} repeats, and no file changed",
                reading.repeats
            )),
            None => BallotReply::abstain("the agent could not be measured again"),
        }
    }
}
