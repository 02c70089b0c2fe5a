//! An executor that is alive but has stopped beating.

use std::time::Duration;

use ralph_model::power::Power;
use ralph_model::text;
use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Motion, Scene};
use crate::decide::run_view::View;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Silence;

impl Alert for Silence {
    fn raise(scene: &Scene) -> Vec<Self> {
        Vec::from_iter(scene.silent_for.map(|_| Self))
    }

    fn trigger(&self) -> &'static str {
        "silent-executor"
    }

    fn motion(&self, scene: &Scene) -> Motion {
        let silent_for = text::duration(scene.silent_for.unwrap_or_default());
        Motion {
            power: Power::Restart,
            reason: format!("the executor has been silent for {silent_for}"),
            evidence: json!({ "silent_for": silent_for, "limit": text::duration(scene.view.settings.silence()) }),
        }
    }

    fn cleared(&self, scene: &Scene) -> Option<&'static str> {
        scene
            .silent_for
            .is_none()
            .then_some("the executor is no longer silent")
    }

    fn judge(&self, scene: &Scene) -> (Choice, String) {
        let silent_for = scene.silent_for.unwrap_or_default();
        let answers = scene.vitals.is_some_and(|vitals| vitals.turns.is_some());
        let shown = text::duration(silent_for);
        if !answers {
            (
                Choice::Approve,
                format!("no beat for {shown}, and no answer when asked again"),
            )
        } else if silent_for >= scene.view.settings.silence() * 2 {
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

    fn back_off(&self, view: &View) -> Duration {
        view.settings.silence()
    }
}
