//! An executor that is alive but has stopped beating.

use std::time::Duration;

use ralph_model::power::Power;
use ralph_model::text;
use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Facts, Remedy};
use crate::decide::run_view::RunView;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Silence;

impl Alert for Silence {
    fn raise(facts: &Facts) -> Vec<Self> {
        Vec::from_iter(facts.silent_for.map(|_| Self))
    }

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

    fn cleared(&self, facts: &Facts) -> Option<&'static str> {
        facts
            .silent_for
            .is_none()
            .then_some("the executor is no longer silent")
    }

    fn rule_ballot(&self, facts: &Facts) -> (Choice, String) {
        let silent_for = facts.silent_for.unwrap_or_default();
        let answers = facts
            .measurement
            .is_some_and(|measurement| measurement.turns.is_some());
        let shown = text::duration(silent_for);
        if !answers {
            (
                Choice::Approve,
                format!("no beat for {shown}, and no answer when asked again"),
            )
        } else if silent_for >= facts.view.settings.silence() * 2 {
            (
                Choice::Approve,
                format!("it answers, but its main loop has not beaten for {shown}"),
            )
        } else {
            (
                Choice::Reject,
                "it answered when asked again, and may only be slow".to_owned(),
            )
        }
    }

    fn back_off(&self, view: &RunView) -> Duration {
        view.settings.silence()
    }
}
