//! A voted pause whose time is up.

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::power::{Authority, Power};
use ralph_model::text;
use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Motion, Scene};
use crate::decide::readings::Disk;
use crate::decide::run_view::{Phase, View};
use crate::time::Jump;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PauseReview {
    paused_for: String,
    review_at: Timestamp,
}

impl PauseReview {
    fn of(view: &View) -> Option<Self> {
        match &view.phase {
            Phase::Paused {
                by: Authority::Operator { .. },
                ..
            } => None,
            Phase::Paused {
                reason, review_at, ..
            } => Some(Self {
                paused_for: text::line(reason, 500),
                review_at: (*review_at)?,
            }),
            _ => None,
        }
    }
}

impl Alert for PauseReview {
    fn raise(scene: &Scene) -> Vec<Self> {
        let is_due = |review: &Self| {
            scene
                .vitals
                .is_some_and(|vitals| vitals.at >= review.review_at)
        };
        let due = Self::of(scene.view).filter(is_due);
        Vec::from_iter(due.filter(|review| review.cleared(scene).is_none()))
    }

    fn trigger(&self) -> &'static str {
        "pause-review"
    }

    fn motion(&self, scene: &Scene) -> Motion {
        Motion {
            power: Power::Resume { retry: None },
            reason: format!(
                "it is time to look again at the pause for: {}",
                self.paused_for
            ),
            evidence: json!({ "review_at": self.review_at, "free_mib": scene.disk().map(Disk::free_mib) }),
        }
    }

    fn cleared(&self, scene: &Scene) -> Option<&'static str> {
        if Self::of(scene.view).as_ref() != Some(self) {
            return Some("the run is no longer under that pause");
        }
        scene
            .disk()
            .is_some_and(|disk| !disk.has_room())
            .then_some("the disk is nearly full")
    }

    fn shift(&mut self, jump: Jump) {
        jump.shift_due(&mut self.review_at);
    }

    fn judge(&self, scene: &Scene) -> (Choice, String) {
        if scene.paused_on_judgement {
            (
                Choice::Abstain,
                "the pause was a matter of judgement, and so is lifting it".to_owned(),
            )
        } else {
            (
                Choice::Approve,
                "the wait is over and the disk has room, so it is worth another try".to_owned(),
            )
        }
    }

    fn back_off(&self, view: &View) -> Duration {
        view.settings.stall.saturating_mul(3)
    }
}
