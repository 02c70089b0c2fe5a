//! A voted pause that is due for review.

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::power::Power;
use ralph_model::text;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Disk, Facts, Remedy};
use crate::decide::run_view::{RunPhase, RunView};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PauseReview {
    paused_for: String,
    pub review_at: Timestamp,
}

impl PauseReview {
    pub fn candidate(facts: &Facts) -> Option<Self> {
        let measured_at = facts.measurement?.at;
        Self::of(facts.view).filter(|review| measured_at >= review.review_at)
    }

    fn of(view: &RunView) -> Option<Self> {
        match &view.phase {
            RunPhase::Paused {
                reason, review_at, ..
            } if !view.is_paused_by_operator() => Some(Self {
                paused_for: text::line(reason, 500),
                review_at: (*review_at)?,
            }),
            _ => None,
        }
    }
}

impl Alert for PauseReview {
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

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        if Self::of(facts.view).as_ref() != Some(self) {
            return Some("the run is no longer under that pause");
        }
        let is_full = facts.disk().is_some_and(|disk| !disk.has_room());
        is_full.then_some("the disk is nearly full")
    }

    fn rule_ballot(&self, facts: &Facts) -> BallotReply {
        if facts.paused_on_judgement {
            BallotReply::abstain("the pause was a matter of judgement, and so is lifting it")
        } else {
            BallotReply::approve(
                "the wait is over and the disk has room, so it is worth another try",
            )
        }
    }

    fn back_off(&self, view: &RunView) -> Duration {
        view.settings.stall.saturating_mul(3)
    }
}
