//! A voted pause whose time is up.

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::power::{Authority, Power};
use ralph_model::text;
use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Facts, Remedy};
use crate::decide::readings::Disk;
use crate::decide::run_view::{Phase, RunView};
use crate::time::Jump;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PauseReview {
    paused_for: String,
    review_at: Timestamp,
}

impl PauseReview {
    fn of(view: &RunView) -> Option<Self> {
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
    fn raise(facts: &Facts) -> Vec<Self> {
        let is_due = |review: &Self| {
            facts
                .measurement
                .is_some_and(|measurement| measurement.at >= review.review_at)
        };
        let due = Self::of(facts.view).filter(is_due);
        Vec::from_iter(due.filter(|review| review.cleared(facts).is_none()))
    }

    fn trigger(&self) -> &'static str {
        "pause-review"
    }

    fn remedy(&self, facts: &Facts) -> Remedy {
        Remedy {
            power: Power::Resume { retry: None },
            reason: format!(
                "it is time to look again at the pause for: {}",
                self.paused_for
            ),
            evidence: json!({ "review_at": self.review_at, "free_mib": facts.disk().map(Disk::free_mib) }),
        }
    }

    fn cleared(&self, facts: &Facts) -> Option<&'static str> {
        if Self::of(facts.view).as_ref() != Some(self) {
            return Some("the run is no longer under that pause");
        }
        facts
            .disk()
            .is_some_and(|disk| !disk.has_room())
            .then_some("the disk is nearly full")
    }

    fn shift(&mut self, jump: Jump) {
        jump.shift_due(&mut self.review_at);
    }

    fn rule_ballot(&self, facts: &Facts) -> (Choice, String) {
        if facts.paused_on_judgement {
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

    fn back_off(&self, view: &RunView) -> Duration {
        view.settings.stall.saturating_mul(3)
    }
}
