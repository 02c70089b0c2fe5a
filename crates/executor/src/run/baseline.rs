//! How the gates stand without any agent's work.

use ralph_model::owner::{Failure, Owner};
use ralph_model::verify::{CommandFailure, Setback};
use ralph_model::{Event, Oid};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Baseline {
    Due,
    /// `outlook` says what has come of it; once work is accepted the baseline is green.
    Red {
        failure: CommandFailure,
        outlook: Outlook,
        /// How many of the latest claims have failed in the same way.
        #[serde(default)]
        as_before: u32,
    },
    Green,
    /// It was green, but a story has been blocked by `failure`, which may not be the story's doing.
    Suspect {
        failure: CommandFailure,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outlook {
    StillRed,
    /// An attempt has had the gates green, so they can be.
    Mendable,
    /// A story was given up with the gates still red.
    Hopeless,
    /// What blocked a story fails in the same way without its work.
    Broken,
}

impl Baseline {
    /// Whose it is to make the gates green.
    pub fn owner(&self) -> Owner {
        let symptom = if let Self::Red { failure, .. } = self {
            failure.symptom.as_ref()
        } else {
            None
        };
        Failure::Baseline {
            symptom,
            passes_in_checkout: false,
        }
        .owner()
    }

    /// `tip` is the branch's before the event, and `setback` the latest of the work that it is about.
    pub fn apply(&mut self, event: &Event, tip: Option<&Oid>, setback: Option<&Setback>) {
        let is_setups = self.owner() == Owner::Setup;
        match (event, &mut *self) {
            // No gate has seen the tree that a revert leaves.
            (Event::StoryDropped { base, .. }, _) if Some(base) != tip => *self = Self::Due,
            (Event::BaselineRan { gates, .. }, before) => {
                *before = gates.failure.clone().map_or(Self::Green, |failure| {
                    let is_confirmed =
                        matches!(before, Self::Suspect { failure: blocker } if blocker.is_like(&failure));
                    let outlook = if is_confirmed { Outlook::Broken } else { Outlook::StillRed };
                    Self::Red { failure, outlook, as_before: 0 }
                });
            }
            (Event::WorkAccepted { .. }, _) => *self = Self::Green,
            (
                Event::GatesRan { gates, .. },
                Self::Red {
                    failure,
                    outlook,
                    as_before,
                },
            ) => {
                let is_the_same = gates
                    .failure
                    .as_ref()
                    .is_some_and(|now| now.is_like(failure));
                *as_before = if is_the_same { *as_before + 1 } else { 0 };
                if gates.failure.is_none() {
                    *outlook = Outlook::Mendable;
                }
            }
            (
                Event::WorkBlocked { story: Some(_), .. },
                Self::Red {
                    outlook: outlook @ Outlook::StillRed,
                    ..
                },
            ) => {
                *outlook = Outlook::Hopeless;
            }
            (Event::WorkBlocked { story: Some(_), .. }, Self::Green) => {
                if let Some(Setback::GateFailed(failure)) = setback {
                    *self = Self::Suspect {
                        failure: failure.clone(),
                    };
                }
            }
            (
                Event::RunResumed { .. },
                Self::Red {
                    outlook: Outlook::Hopeless | Outlook::Broken,
                    ..
                },
            )
            | (Event::RunRewound { .. }, _) => *self = Self::Due,
            (Event::RunResumed { .. }, _) if is_setups => *self = Self::Due,
            (Event::RunResumed { .. }, Self::Red { as_before, .. }) => *as_before = 0,
            _ => {}
        }
    }
}
