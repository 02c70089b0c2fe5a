//! An agent with no output, no file change and next to no CPU use, that is not within a tool's timeout.

use jiff::Timestamp;
use ralph_model::power::Power;
use ralph_model::{AttemptId, StepId, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Facts, Remedy};
use crate::decide::run_view::TurnView;
use crate::time::between;

/// Above this share of a core, a silent agent is working.
const IDLE_CPU: f64 = 0.05;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stall {
    attempt: AttemptId,
    turn: StepId,
    pub quiet_since: Timestamp,
}

fn cpu_share(facts: &Facts, turn: &TurnView) -> Option<f64> {
    let (at, reading) = facts.reading(turn.id)?;
    Some(turn.activity.cpu_share(at, reading))
}

fn is_stalled(facts: &Facts, turn: &TurnView) -> bool {
    facts.reading(turn.id).is_some_and(|(at, reading)| {
        between(turn.activity.quiet_since, at) >= facts.view.settings.stall
            && reading.last_change.is_some()
            && turn.activity.cpu_share(at, reading) <= IDLE_CPU
    })
}

impl Stall {
    pub fn candidates(facts: &Facts) -> impl Iterator<Item = Self> {
        let turns = facts.view.turns();
        let stalled = turns.filter(|(_, turn)| is_stalled(facts, turn));
        stalled.map(|(attempt, turn)| Self {
            attempt: attempt.id,
            turn: turn.id,
            quiet_since: turn.activity.quiet_since,
        })
    }

    fn cpu_percent(&self, facts: &Facts) -> f64 {
        let turn = facts.view.turn(self.turn);
        let share = turn.and_then(|turn| cpu_share(facts, turn));
        (share.unwrap_or_default() * 1000.0).round() / 10.0
    }

    fn describe(&self, facts: &Facts) -> String {
        let quiet = text::duration(between(self.quiet_since, facts.now));
        let cpu = self.cpu_percent(facts);
        format!("no output and no file change for {quiet}, at {cpu}% of a core")
    }
}

impl Alert for Stall {
    fn trigger(&self) -> &'static str {
        "stall"
    }

    fn attempt(&self) -> Option<AttemptId> {
        Some(self.attempt)
    }

    fn remedy(&self, facts: &Facts) -> Remedy {
        Remedy {
            power: Power::Kill,
            reason: format!("the agent has stalled: {}", self.describe(facts)),
            evidence: json!({
                "step": facts.view.turn(self.turn).map(|turn| turn.step),
                "quiet_since": self.quiet_since,
                "limit": text::duration(facts.view.settings.stall),
                "cpu_percent": self.cpu_percent(facts),
                "processes": facts.reading(self.turn).map(|(_, reading)| &reading.processes),
            }),
        }
    }

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        let Some(turn) = facts.view.turn(self.turn) else {
            return facts.view.why_halted().or(Some("the turn is over"));
        };
        let is_busy = cpu_share(facts, turn).is_some_and(|share| share > IDLE_CPU);
        (is_busy || turn.activity.quiet_since > self.quiet_since)
            .then_some("the agent is active again")
    }

    fn rule_ballot(&self, facts: &Facts) -> BallotReply {
        match facts.reading(self.turn) {
            Some(_) => BallotReply::approve(format!("measured again: {}", self.describe(facts))),
            None => BallotReply::abstain("the agent could not be measured again"),
        }
    }
}
