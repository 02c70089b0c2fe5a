//! An agent with no output, no file change and next to no CPU use, that is not within a tool's timeout.

use jiff::Timestamp;
use ralph_model::power::Power;
use ralph_model::vote::Choice;
use ralph_model::{AttemptId, StepId, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Motion, Scene};
use crate::decide::run_view::Turn;
use crate::time::{Jump, between};

/// Above this share of a core, a silent agent is working.
const IDLE_CPU: f64 = 0.05;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stall {
    attempt: AttemptId,
    turn: StepId,
    quiet_since: Timestamp,
}

fn cpu_share(scene: &Scene, turn: &Turn) -> Option<f64> {
    scene
        .reading(turn.id)
        .map(|(at, reading)| turn.signs.cpu_share(at, reading))
}

fn is_stalled(scene: &Scene, turn: &Turn) -> bool {
    scene.reading(turn.id).is_some_and(|(at, reading)| {
        between(turn.signs.quiet_since, at) >= scene.view.settings.stall
            && reading.last_change.is_some()
            && turn.signs.cpu_share(at, reading) <= IDLE_CPU
    })
}

impl Stall {
    fn cpu_percent(&self, scene: &Scene) -> f64 {
        let share = scene
            .view
            .turn(self.turn)
            .and_then(|turn| cpu_share(scene, turn));
        (share.unwrap_or_default() * 1000.0).round() / 10.0
    }

    fn facts(&self, scene: &Scene) -> String {
        let quiet = text::duration(between(self.quiet_since, scene.now));
        let cpu = self.cpu_percent(scene);
        format!("no output and no file change for {quiet}, at {cpu}% of a core")
    }
}

impl Alert for Stall {
    fn raise(scene: &Scene) -> Vec<Self> {
        let stalled = scene
            .view
            .turns()
            .filter(|(_, turn)| is_stalled(scene, turn));
        stalled
            .map(|(attempt, turn)| Self {
                attempt: attempt.id,
                turn: turn.id,
                quiet_since: turn.signs.quiet_since,
            })
            .collect()
    }

    fn trigger(&self) -> &'static str {
        "stall"
    }

    fn attempt(&self) -> Option<AttemptId> {
        Some(self.attempt)
    }

    fn motion(&self, scene: &Scene) -> Motion {
        Motion {
            power: Power::Kill,
            reason: format!("the agent has stalled: {}", self.facts(scene)),
            evidence: json!({
                "step": scene.view.turn(self.turn).map(|turn| turn.step),
                "quiet_since": self.quiet_since,
                "limit": text::duration(scene.view.settings.stall),
                "cpu_percent": self.cpu_percent(scene),
                "processes": scene.reading(self.turn).map(|(_, reading)| &reading.processes),
            }),
        }
    }

    fn cleared(&self, scene: &Scene) -> Option<&'static str> {
        let Some(turn) = scene.view.turn(self.turn) else {
            return scene.view.halted().or(Some("the turn is over"));
        };
        let is_busy = cpu_share(scene, turn).is_some_and(|share| share > IDLE_CPU);
        (is_busy || turn.signs.quiet_since > self.quiet_since)
            .then_some("the agent is active again")
    }

    fn shift(&mut self, jump: Jump) {
        jump.shift(&mut self.quiet_since);
    }

    fn judge(&self, scene: &Scene) -> (Choice, String) {
        match scene.reading(self.turn) {
            Some(_) => (
                Choice::Approve,
                format!("measured again: {}", self.facts(scene)),
            ),
            None => (
                Choice::Abstain,
                "the agent could not be measured again".to_owned(),
            ),
        }
    }
}
