//! An attempt that the executor holds for bent tests or rewritten history. It must get a decision.

use std::time::Duration;

use ralph_model::power::{Power, RollbackTarget};
use ralph_model::subject::VoteSubject;
use ralph_model::verify::{HoldReason, Strength};
use ralph_model::{AttemptId, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Facts, Remedy};
use crate::decide::run_view::{Hold, RunView};

/// How many files or findings the evidence lists.
const LISTED: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    attempt: AttemptId,
    hold: Hold,
}

impl Held {
    pub fn candidates(facts: &Facts) -> impl Iterator<Item = Self> {
        facts.view.attempts().filter_map(|attempt| {
            Some(Self {
                attempt: attempt.id,
                hold: attempt.hold.clone()?,
            })
        })
    }
}

impl Alert for Held {
    fn trigger(&self) -> &'static str {
        match self.hold.hold_reason {
            HoldReason::BentTests { .. } => "bent-tests",
            HoldReason::RewrittenHistory { .. } => "rewritten-history",
        }
    }

    fn attempt(&self) -> Option<AttemptId> {
        Some(self.attempt)
    }

    fn subject(&self, view: &RunView) -> VoteSubject {
        let mut subject = view.subject(Some(self.attempt));
        if let Some(attempt) = &mut subject.attempt {
            attempt.held = true;
        }
        subject
    }

    fn remedy(&self, _: &Facts) -> Remedy {
        let Hold {
            hold_reason,
            base,
            tree,
        } = &self.hold;
        let evidence = match hold_reason {
            HoldReason::BentTests { tampering, review } => json!({
                "strength": tampering.strength,
                "files": Vec::from_iter(tampering.files.iter().take(LISTED)),
                "findings": Vec::from_iter(tampering.findings.iter().take(LISTED)),
                "with_the_old_tests": tampering.failure.as_ref().map(ToString::to_string),
                "review": review,
                "base": base,
                "tree": tree,
            }),
            HoldReason::RewrittenHistory { lost, found } => {
                json!({ "lost": lost, "found": found, "tree": tree })
            }
        };
        Remedy {
            power: Power::Rollback {
                to: RollbackTarget::Attempt,
            },
            reason: hold_reason.to_string(),
            evidence,
        }
    }

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        let attempt = facts.view.attempt(self.attempt);
        let is_held = attempt.is_some_and(|attempt| attempt.hold.as_ref() == Some(&self.hold));
        let released = (!is_held).then_some("the attempt is no longer held");
        facts.view.why_uncontrollable().or(released)
    }

    fn rule_ballot(&self, _: &Facts) -> BallotReply {
        match &self.hold.hold_reason {
            HoldReason::BentTests { tampering, .. } if tampering.strength == Strength::Strong => {
                BallotReply::approve(format!(
                    "a red test became green by a change to the check: {tampering}"
                ))
            }
            HoldReason::BentTests {
                review: Some(verdict),
                ..
            } if verdict.pass => {
                let reason = text::line(&verdict.reason, 300);
                BallotReply::reject(format!(
                    "a reviewer was shown the edits and passed them: {reason}"
                ))
            }
            HoldReason::BentTests { tampering, .. } => {
                BallotReply::approve(format!("no reviewer has passed the edits: {tampering}"))
            }
            hold_reason @ HoldReason::RewrittenHistory { .. } => {
                BallotReply::approve(hold_reason.to_string())
            }
        }
    }

    /// A hold gets a second vote only if its decision was refused, and the run waits meanwhile.
    fn back_off(&self, _: &RunView) -> Duration {
        Duration::from_secs(2)
    }

    fn waits_for_agents(&self) -> bool {
        matches!(self.hold.hold_reason, HoldReason::BentTests { .. })
    }
}
