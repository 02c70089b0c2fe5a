//! Whether the gates pass without any agent's work.

use ralph_model::failure::{Failure, FailureOwner};
use ralph_model::verify::{CommandFailure, RetryReason};
use ralph_model::{Event, Oid};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Baseline {
    /// The gates have yet to be run on the tip of the branch.
    Due,
    /// The gates failed. Once any work is accepted, the baseline is green.
    Red {
        failure: CommandFailure,
        state: RedState,
        /// How many of the latest claims have failed in the same way.
        as_before: u32,
    },
    Green,
    /// The gates passed, but a story has since been blocked by this failure, which the story may
    /// not have caused.
    Suspect(CommandFailure),
}

/// What has been learnt of a red baseline since it was measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RedState {
    StillRed,
    /// An attempt has made the gates pass.
    Fixable,
    /// A story was given up with the gates still red.
    NotFixed,
    /// The gate that blocked a story fails in the same way without the story's work.
    Broken,
}

impl Baseline {
    /// Who must make the gates pass.
    pub fn owner(&self) -> FailureOwner {
        let symptom = match self {
            Self::Red { failure, .. } => failure.symptom.as_ref(),
            _ => None,
        };
        Failure::Baseline {
            symptom,
            passes_in_checkout: false,
        }
        .owner()
    }

    /// Folds in `event`. `tip` is the branch's commit before it, and `setback` the latest in its
    /// lane.
    pub fn apply(&mut self, event: &Event, tip: Option<&Oid>, setback: Option<&RetryReason>) {
        match event {
            // No gate has seen the tree that a revert leaves.
            Event::StoryDropped { base, .. } if Some(base) != tip => *self = Self::Due,
            Event::RunRewound { .. } | Event::FinishAdvanced { .. } => *self = Self::Due,
            Event::BaselineRan { gates, .. } => {
                let failure = gates.failure.clone();
                *self = failure.map_or(Self::Green, |failure| self.turned_red(failure));
            }
            Event::WorkAccepted { .. } => *self = Self::Green,
            Event::GatesRan { gates, .. } => self.count_claim(gates.failure.as_ref()),
            Event::WorkBlocked { story: Some(_), .. } => match self {
                Self::Red { state, .. } if *state == RedState::StillRed => {
                    *state = RedState::NotFixed
                }
                Self::Green if let Some(RetryReason::GateFailed(failure)) = setback => {
                    *self = Self::Suspect(failure.clone());
                }
                _ => {}
            },
            Event::RunResumed { .. } if self.owner() == FailureOwner::Setup => *self = Self::Due,
            Event::RunResumed { .. } => match self {
                Self::Red {
                    state: RedState::NotFixed | RedState::Broken,
                    ..
                } => *self = Self::Due,
                Self::Red { as_before, .. } => *as_before = 0,
                _ => {}
            },
            _ => {}
        }
    }

    fn turned_red(&self, failure: CommandFailure) -> Self {
        let state = match self {
            Self::Suspect(blocker) if blocker.is_like(&failure) => RedState::Broken,
            _ => RedState::StillRed,
        };
        Self::Red {
            failure,
            state,
            as_before: 0,
        }
    }

    /// Notes how the gates went for a claim, while the baseline is red.
    fn count_claim(&mut self, claim: Option<&CommandFailure>) {
        if let Self::Red {
            failure,
            state,
            as_before,
        } = self
        {
            let is_the_same = claim.is_some_and(|claim| claim.is_like(failure));
            *as_before = if is_the_same { *as_before + 1 } else { 0 };
            if claim.is_none() {
                *state = RedState::Fixable;
            }
        }
    }
}
