//! An executor that is alive but sends no heartbeat.

use std::time::Duration;

use ralph_model::power::Power;
use ralph_model::text;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Facts, Remedy, RunView};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Silence;

impl Alert for Silence {
    fn trigger(&self) -> &'static str {
        "silent-executor"
    }

    fn remedy(&self, facts: &Facts) -> Remedy {
        let silent_for = text::duration(facts.silent_for.unwrap_or_default());
        Remedy {
            power: Power::Restart,
            reason: format!("the executor has been silent for {silent_for}"),
            evidence: json!({ "silent_for": silent_for, "limit": text::duration(facts.view.settings.silence()) }),
        }
    }

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        let has_recovered = facts.silent_for.is_none();
        has_recovered.then_some("the executor is no longer silent")
    }

    fn rule_ballot(&self, facts: &Facts) -> BallotReply {
        let silent_for = facts.silent_for.unwrap_or_default();
        let answers = facts
            .measurement
            .is_some_and(|measurement| measurement.turns.is_some());
        let shown = text::duration(silent_for);
        if !answers {
            BallotReply::approve(format!(
                "no heartbeat for {shown}, and no answer when asked again"
            ))
        } else if silent_for >= facts.view.settings.silence() * 2 {
            BallotReply::approve(format!(
                "it answers, but its main loop has sent no heartbeat for {shown}"
            ))
        } else {
            BallotReply::reject("it answered when asked again, and may only be slow")
        }
    }

    fn back_off(&self, view: &RunView) -> Duration {
        view.settings.silence()
    }
}
