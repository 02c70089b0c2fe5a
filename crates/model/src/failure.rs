//! Who is to blame for a failure, which decides what follows it.
//!
//! A failure is the work's unless evidence names another owner. The evidence is gathered where the failure
//! happens, and judged only here.

use crate::verify::Symptom;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureOwner {
    /// The agent could fix it, so it spends an attempt.
    Work,
    /// No model answered. The run waits, or goes on with a fallback.
    Agent,
    /// No turn could fix it. The run stops, and names the remedy.
    Setup,
    /// Ralph repairs it and tries again.
    Ralph,
}

/// A failure, with the evidence about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure<'a> {
    /// An agent's turn that gave no result.
    Turn {
        /// What the agent itself said was wrong, if that is understood.
        reported: Option<ReportedCause>,
        /// Whether a model answered: a token, a tool call or a changed file.
        answered: bool,
    },
    /// A gate that is red before any work. `passes_in_checkout` is set if only a fresh worktree fails it.
    Baseline {
        symptom: Option<&'a Symptom>,
        passes_in_checkout: bool,
    },
    /// A gate that refused a claim. The last `as_before` claims in a row failed as the baseline did, and
    /// `attempts` may.
    Claim { as_before: u32, attempts: u32 },
    /// A hook that refused a message of Ralph's words alone. The fields are as for [`Self::Hook`].
    Message {
        without_work: bool,
        last_chance: bool,
    },
    /// A hook that refused the commit's files.
    Hook {
        symptom: Option<&'a Symptom>,
        /// Whether it fails in the same way without the work.
        without_work: bool,
        /// Whether the agent has been shown this refusal already, or has no attempt left for it.
        last_chance: bool,
    },
    /// A command that may have run out of disk space. A test can print the error, so the output alone is not enough.
    Space { reported: bool, disk_was_low: bool },
    /// A reviewer or a worktree that has gone, for the `times`th time in one attempt.
    Lost { times: u32 },
    /// A step that failed after the sandbox refused it something. `is_known_harmless` is set if steps have passed
    /// in spite of the same refusals, as they do when a tool merely looks for its settings.
    Refused { is_known_harmless: bool },
    /// What a worktree or a commit needs of the machine: the `setup` command, or git's own signing.
    Tooling,
    /// An error in one of Ralph's own operations, such as a git lock that an editor holds.
    Operation,
}

/// What an agent's own error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportedCause {
    /// The install, the account, the model or the way to it.
    Service,
    /// This turn: its prompt is too long, or it used up the agent's own limit of steps.
    Request,
}

impl Failure<'_> {
    pub fn owner(self) -> FailureOwner {
        match self {
            Self::Turn {
                reported: Some(ReportedCause::Service),
                ..
            }
            | Self::Turn {
                reported: None,
                answered: false,
            } => FailureOwner::Agent,

            // Any other red baseline may be just what the work is to fix.
            Self::Baseline {
                symptom: Some(Symptom::NotInstalled { .. } | Symptom::TimedOut),
                ..
            }
            | Self::Baseline {
                passes_in_checkout: true,
                ..
            } => FailureOwner::Setup,
            Self::Claim {
                as_before,
                attempts,
            } if as_before >= attempts => FailureOwner::Setup,

            Self::Space {
                reported: true,
                disk_was_low: true,
            } => FailureOwner::Setup,

            Self::Refused {
                is_known_harmless: false,
            } => FailureOwner::Setup,

            // What happens each time may well be the work's doing, as with a test that never ends.
            Self::Lost { times: ..=2 } | Self::Operation => FailureOwner::Ralph,
            // The work may have broken the hook. The hook may also want other words for such files, so one try is all.
            Self::Message {
                without_work: false,
                last_chance: false,
            } => FailureOwner::Work,
            Self::Message { .. } | Self::Tooling => FailureOwner::Setup,
            // A hook may ask every commit for something, such as a changelog entry, so the agent gets one try.
            Self::Hook {
                without_work: true,
                last_chance: true,
                ..
            }
            | Self::Hook {
                without_work: true,
                symptom: Some(Symptom::NotInstalled { .. } | Symptom::TimedOut),
                ..
            } => FailureOwner::Setup,

            Self::Turn { .. }
            | Self::Baseline { .. }
            | Self::Claim { .. }
            | Self::Hook { .. }
            | Self::Space { .. }
            | Self::Refused { .. }
            | Self::Lost { .. } => FailureOwner::Work,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Failure::*;
    use super::*;

    #[test]
    fn a_turn_is_the_works_only_if_a_model_answered_or_the_request_was_at_fault() {
        let owner = |reported, answered| Turn { reported, answered }.owner();
        assert_eq!(owner(None, false), FailureOwner::Agent);
        assert_eq!(owner(None, true), FailureOwner::Work);
        assert_eq!(
            owner(Some(ReportedCause::Service), true),
            FailureOwner::Agent
        );
        assert_eq!(
            owner(Some(ReportedCause::Request), false),
            FailureOwner::Work
        );
    }

    #[test]
    fn a_red_gate_is_the_works_until_it_shows_that_no_turn_can_fix_it() {
        let red = Symptom::Output { digest: 1 };
        let missing = Symptom::NotInstalled {
            program: "mvn".into(),
        };
        let owner = |symptom, passes_in_checkout| {
            Baseline {
                symptom: Some(symptom),
                passes_in_checkout,
            }
            .owner()
        };
        assert_eq!(owner(&red, false), FailureOwner::Work);
        assert_eq!(owner(&red, true), FailureOwner::Setup);
        assert_eq!(owner(&missing, false), FailureOwner::Setup);
        assert_eq!(owner(&Symptom::TimedOut, false), FailureOwner::Setup);
        assert_eq!(
            Claim {
                as_before: 2,
                attempts: 3
            }
            .owner(),
            FailureOwner::Work
        );
        assert_eq!(
            Claim {
                as_before: 3,
                attempts: 3
            }
            .owner(),
            FailureOwner::Setup
        );
    }

    #[test]
    fn a_hook_is_the_works_only_if_the_work_can_make_a_difference() {
        let red = Symptom::Output { digest: 1 };
        let missing = Symptom::NotInstalled {
            program: "npx".into(),
        };
        let owner = |symptom, without_work, last_chance| {
            Hook {
                symptom: Some(symptom),
                without_work,
                last_chance,
            }
            .owner()
        };
        assert_eq!(owner(&red, false, true), FailureOwner::Work);
        assert_eq!(owner(&red, true, false), FailureOwner::Work);
        assert_eq!(owner(&red, true, true), FailureOwner::Setup);
        assert_eq!(owner(&missing, true, false), FailureOwner::Setup);
        assert_eq!(owner(&missing, false, false), FailureOwner::Work);
    }

    #[test]
    fn a_lack_of_space_takes_both_the_commands_word_and_a_measurement() {
        let owner = |reported, disk_was_low| {
            Space {
                reported,
                disk_was_low,
            }
            .owner()
        };
        assert_eq!(owner(true, true), FailureOwner::Setup);
        assert_eq!(owner(true, false), FailureOwner::Work);
        assert_eq!(owner(false, true), FailureOwner::Work);
    }

    #[test]
    fn a_message_that_is_refused_only_with_the_work_gets_one_try() {
        let owner = |without_work, last_chance| {
            Message {
                without_work,
                last_chance,
            }
            .owner()
        };
        assert_eq!(owner(false, false), FailureOwner::Work);
        assert_eq!(owner(false, true), FailureOwner::Setup);
        assert_eq!(owner(true, false), FailureOwner::Setup);
    }
}
