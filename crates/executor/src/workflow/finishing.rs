//! The workflow of a run that finishes another: replay its work, have it checked, and deliver it.
//!
//! ```text
//! replay → Conflicted → replay → … → Replayed → deliver → Over
//!    └───────── the base has moved, or a fix was made ──┘
//! ```
//!
//! Only a tree on which the gates have passed is delivered. What they write is committed and checked again.

use ralph_model::finish::{
    FinishGoal, FinishMode, FinishProgress, FinishRequest, FinishStatus, FinishWork, Replay,
    StoppedReplay,
};
use ralph_model::status::{Ending, RunState};
use ralph_model::work::WorkItem;
use ralph_model::{Event, Oid, Settings, text};
use serde::{Deserialize, Serialize};

use super::{Want, ending};

/// How often the whole work is replayed again before a person is asked.
const MAX_REPEATS: u32 = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finishing {
    request: FinishRequest,
    pub purpose: String,
    phase: Phase,
    /// The tree on which the gates have last passed.
    green: Option<Oid>,
    /// The tree that passing gates have last made of another.
    #[serde(default)]
    rewritten: Option<Oid>,
    repeats: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Phase {
    Due(FinishStep),
    /// An agent resolves the conflict.
    Conflicted(StoppedReplay),
    /// The gates are run, and an agent works until they pass.
    Replayed {
        replay: Replay,
        commit: Oid,
        tree: Oid,
    },
    /// `resume` goes on with `then`.
    Blocked {
        reason: String,
        then: FinishStep,
    },
    Over {
        commit: Option<Oid>,
        had_gates: bool,
    },
}

/// What Ralph itself does in such a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FinishStep {
    Replay(ReplayFrom),
    Deliver { replay: Replay, commit: Oid },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ReplayFrom {
    /// The branch whose work it is.
    Branch,
    /// What an earlier replay has made, with any fixes since. So no conflict is resolved twice.
    Result(Replay),
    /// Such a result, with one more commit for the `tree` that the gates have made of it.
    Rewritten { replay: Replay, tree: Oid },
    /// The commit that conflicts, whose markers are put back.
    Conflict(StoppedReplay),
    /// The run's last commit, which resolves that conflict.
    Resolution(StoppedReplay),
}

impl Finishing {
    pub fn new(goal: &FinishGoal) -> Self {
        Self {
            request: goal.request.clone(),
            purpose: goal.purpose(),
            phase: match goal.has_work {
                true => replay(ReplayFrom::Branch),
                false => NOTHING_TO_ADD,
            },
            green: None,
            rewritten: None,
            repeats: 0,
        }
    }

    pub fn wants(&self) -> Option<Want> {
        let work = match &self.phase {
            Phase::Due(step) => return Some(Want::Finish(step.clone())),
            Phase::Conflicted(stopped) => FinishWork::Conflict(stopped.conflict.clone()),
            Phase::Replayed { .. } => FinishWork::RedGates,
            Phase::Blocked { .. } | Phase::Over { .. } => return None,
        };
        Some(Want::Work(WorkItem::Finish(work)))
    }

    /// Whether the run's branch has all the work, so that the gates say something about it.
    pub fn is_replayed(&self) -> bool {
        matches!(self.phase, Phase::Replayed { .. })
    }

    pub fn status(&self) -> FinishStatus {
        FinishStatus {
            run: self.request.run.clone(),
            mode: self.request.mode,
            commit: match &self.phase {
                Phase::Over { commit, .. } => commit.clone(),
                _ => None,
            },
        }
    }

    pub fn ending(&self) -> Ending {
        let FinishRequest {
            branch, onto, mode, ..
        } = &self.request;
        let (commit, had_gates) = match (&self.phase, mode) {
            (
                Phase::Over {
                    commit: Some(commit),
                    had_gates,
                },
                _,
            ) => (commit.short(), had_gates),
            (Phase::Blocked { reason, .. }, FinishMode::Merge) => {
                return ending(RunState::Blocked, format!("{onto} was not moved: {reason}"));
            }
            (Phase::Blocked { reason, .. }, FinishMode::Pr) => {
                return ending(
                    RunState::Blocked,
                    format!("the work is not ready for a pull request: {reason}"),
                );
            }
            _ => {
                let reason =
                    format!("there is nothing to do, since {onto} has all the work of {branch}");
                return ending(RunState::Done, reason);
            }
        };
        let outcome = match mode {
            FinishMode::Merge => format!("{branch} is merged into {onto}, as commit {commit}"),
            FinishMode::Pr => format!("commit {commit} has the work of {branch} on top of {onto}"),
        };
        let checked = match had_gates {
            true => "the gates pass there",
            false => "nothing was checked, since the project has no gates",
        };
        ending(RunState::Done, format!("{outcome}; {checked}"))
    }

    /// Folds in `event`. `subject` is the work that the event's lane had before it.
    pub fn apply(&mut self, event: &Event, subject: Option<&WorkItem>, settings: &Settings) {
        match (event, &self.phase) {
            (Event::RunConfigured { .. }, _) => (self.green, self.rewritten) = (None, None),
            (Event::WorkAccepted { tree, .. }, _) => self.green = Some(tree.clone()),
            (
                Event::BaselineRan {
                    gates, tree: left, ..
                },
                Phase::Replayed { tree, .. },
            ) if gates.failure.is_none() => {
                // As for a story, gates that write on every run are taken at their second.
                if left == tree || self.rewritten.as_ref() == Some(tree) {
                    self.green = Some(left.clone());
                } else {
                    self.rewritten = Some(left.clone());
                }
            }
            (Event::RunResumed { .. }, _) => self.repeats = 0,
            _ => {}
        }
        let is_ours = matches!(subject, Some(WorkItem::Finish(_)));
        if let Some(phase) = self.next_phase(event, is_ours, settings) {
            self.repeats += u32::from(matches!(
                phase,
                Phase::Due(FinishStep::Replay(
                    ReplayFrom::Result(_) | ReplayFrom::Rewritten { .. }
                ))
            ));
            self.phase = phase;
        }
        if let Phase::Replayed {
            replay,
            commit,
            tree,
        } = &self.phase
            && (self.green.as_ref() == Some(tree) || settings.gates.is_empty())
        {
            let (replay, commit) = (replay.clone(), commit.clone());
            self.phase = Phase::Due(FinishStep::Deliver { replay, commit });
        }
    }

    fn next_phase(&self, event: &Event, is_ours: bool, settings: &Settings) -> Option<Phase> {
        Some(match (&self.phase, event) {
            (Phase::Due(step), Event::FinishAdvanced { progress }) => {
                self.after(step, progress, settings)
            }
            (Phase::Conflicted(stopped), Event::WorkAccepted { .. }) if is_ours => {
                replay(ReplayFrom::Resolution(stopped.clone()))
            }
            (Phase::Conflicted(stopped), Event::WorkUndone { .. }) => {
                replay(ReplayFrom::Conflict(stopped.clone()))
            }
            (Phase::Conflicted(stopped), Event::WorkBlocked { reason, .. }) if is_ours => {
                Phase::Blocked {
                    reason: format!(
                        "commit {} conflicts with it in {}, and {reason}",
                        stopped.conflict.commit.short(),
                        text::first_few(&stopped.conflict.files)
                    ),
                    then: FinishStep::Replay(ReplayFrom::Conflict(stopped.clone())),
                }
            }
            (Phase::Replayed { replay, .. }, Event::WorkBlocked { reason, .. }) if is_ours => {
                Phase::Blocked {
                    reason: format!("the gates fail with the work on top of it, and {reason}"),
                    then: FinishStep::Replay(ReplayFrom::Result(replay.clone())),
                }
            }
            (
                Phase::Replayed { replay, commit, .. }
                | Phase::Due(FinishStep::Deliver { replay, commit }),
                Event::WorkAccepted { commit: tip, .. } | Event::CheckoutAdopted { base: tip, .. },
            ) if tip != commit => self.repeat(replay),
            (
                Phase::Replayed { replay, tree, .. },
                Event::BaselineRan {
                    gates, tree: left, ..
                },
            ) if gates.failure.is_none() && left != tree => {
                let (replay, tree) = (replay.clone(), left.clone());
                self.again(ReplayFrom::Rewritten { replay, tree })
            }
            (
                Phase::Due(FinishStep::Replay(ReplayFrom::Rewritten { replay, .. })),
                Event::WorkAccepted { .. } | Event::CheckoutAdopted { .. },
            ) => self.repeat(replay),
            // The gates may be others now.
            (Phase::Due(FinishStep::Deliver { replay, .. }), Event::RunConfigured { .. }) => {
                self.repeat(replay)
            }
            (Phase::Blocked { then, .. }, Event::RunResumed { .. }) => Phase::Due(then.clone()),
            (Phase::Over { .. }, _) => return None,
            (_, Event::RunRewound { .. }) => replay(ReplayFrom::Branch),
            _ => return None,
        })
    }

    fn after(&self, step: &FinishStep, progress: &FinishProgress, settings: &Settings) -> Phase {
        match (progress.clone(), step) {
            (FinishProgress::Stopped(stopped), _) => Phase::Conflicted(stopped),
            (
                FinishProgress::Replayed {
                    replay,
                    commit,
                    tree,
                },
                _,
            ) => Phase::Replayed {
                replay,
                commit,
                tree,
            },
            (FinishProgress::BaseMoved, FinishStep::Deliver { replay, .. }) => self.repeat(replay),
            (FinishProgress::BaseMoved, FinishStep::Replay(_)) => replay(ReplayFrom::Branch),
            // A person may commit in the worktree, or change the gates, before they resume.
            (FinishProgress::Obstructed { reason }, FinishStep::Deliver { replay, .. }) => {
                Phase::Blocked {
                    reason,
                    then: FinishStep::Replay(ReplayFrom::Result(replay.clone())),
                }
            }
            (FinishProgress::Obstructed { reason }, FinishStep::Replay(_)) => Phase::Blocked {
                reason,
                then: FinishStep::Replay(ReplayFrom::Branch),
            },
            (FinishProgress::Delivered { commit }, _) => Phase::Over {
                commit: Some(commit),
                had_gates: !settings.gates.is_empty(),
            },
            (FinishProgress::NothingToAdd, _) => NOTHING_TO_ADD,
        }
    }

    fn repeat(&self, earlier: &Replay) -> Phase {
        self.again(ReplayFrom::Result(earlier.clone()))
    }

    fn again(&self, from: ReplayFrom) -> Phase {
        if self.repeats < MAX_REPEATS {
            return replay(from);
        }
        // A person may commit in the worktree before they resume, and the gates' writes would undo that.
        let then = FinishStep::Replay(match from {
            ReplayFrom::Rewritten { replay, .. } => ReplayFrom::Result(replay),
            from => from,
        });
        let reason = format!(
            "it or the work has changed again after each of {} replays; `ralph resume` tries again",
            MAX_REPEATS + 1
        );
        Phase::Blocked { reason, then }
    }
}

const NOTHING_TO_ADD: Phase = Phase::Over {
    commit: None,
    had_gates: false,
};

fn replay(from: ReplayFrom) -> Phase {
    Phase::Due(FinishStep::Replay(from))
}

#[cfg(test)]
mod tests;
