//! An attempt's way from an agent's turn to a checkpoint.
//!
//! ```text
//! Working → Settling → Verifying → Auditing → Reviewing → Doubted → Held → Committing
//!               └──────────┴───────────────────────┴─────────────────┴────────┴──→ Over → Between
//! ```

use ralph_model::decision::Decision;
use ralph_model::owner::{Failure, Owner};
use ralph_model::plan::Subject;
use ralph_model::power::Authority;
use ralph_model::turn::{TurnResult, Verdict};
use ralph_model::verify::{Bend, Doubt, Setback};
use ralph_model::vote::Outcome;
use ralph_model::{AttemptId, Event, Settings, text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// No attempt is in flight.
    Between,
    Working,
    /// The turn is over; the checkout is to be put in order and its tree taken.
    Settling(Outturn),
    Verifying(Claim),
    Auditing(Claim),
    /// `judged` of the gates that are judges have passed it. The reviewer comes after them.
    Reviewing {
        claim: Claim,
        bend: Option<Bend>,
        judged: usize,
    },
    /// A vote is to be asked for. If it is against a rollback, the attempt goes on with `then`.
    Doubted {
        doubt: Doubt,
        then: Box<Stage>,
    },
    Held {
        doubt: Doubt,
        then: Box<Stage>,
    },
    Committing(Claim),
    /// The attempt's end is to be recorded. With no setback it was cut short, and does not count.
    Over(Option<Setback>),
    GivingUp {
        reason: String,
    },
}

/// What a tree is settled for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outturn {
    Turn(TurnResult),
    /// A claim whose tree has changed since it was verified.
    Recheck(Claim),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub summary: String,
    /// Whether it has been verified again because its tree changed at the commit.
    pub deferred: bool,
    /// Whether it has passed every check in its own lane, and has since been carried onto the tip.
    pub merged: bool,
}

impl Claim {
    fn new(summary: String) -> Self {
        Self {
            summary,
            deferred: false,
            merged: false,
        }
    }
}

/// What a stage needs to know beside the event.
pub struct Facts<'a> {
    pub subject: &'a Subject,
    pub attempt: AttemptId,
    /// Whether the tree differs from the one that the attempt found.
    pub changed: bool,
    /// Whether the event brings a person's changes.
    pub by_hand: bool,
    pub in_checkout: bool,
    /// See [`Work::losses`](super::Work::losses). It counts the event already.
    pub losses: u32,
    pub settings: &'a Settings,
}

impl Facts<'_> {
    fn is_blamed_for_loss(&self) -> bool {
        Failure::Lost { times: self.losses }.owner() == Owner::Work
    }
}

impl Stage {
    pub fn first_of(subject: &Subject) -> Self {
        match subject {
            // It has been built and has passed the gates, so only its review and its merge are left.
            Subject::Winner { entry, .. } => Self::Committing(Claim::new(entry.report.clone())),
            _ => Self::Working,
        }
    }

    pub fn after(self, event: &Event, facts: &Facts<'_>) -> Self {
        match (self, event) {
            (_, Event::AttemptEnded { .. }) | (Self::Between, _) => Self::Between,
            // Its judges only compared it with its rivals, and a lone winner has had none.
            (Self::Committing(claim), Event::AttemptBegun { .. }) if facts.settings.review => {
                Self::Reviewing {
                    claim,
                    bend: None,
                    judged: facts.settings.judges.len(),
                }
            }
            (_, Event::WorkUndone { .. }) => Self::Over(None),
            (_, Event::ProjectAmended { .. }) if facts.in_checkout => Self::Over(None),
            (stage, Event::CheckoutAdopted { .. }) if facts.by_hand => stage.rechecked(),
            // A person may have stashed or moved the work that was claimed, so the turn is taken again.
            (
                _,
                Event::CheckoutReleased {
                    dispute: Some(_), ..
                },
            ) if facts.in_checkout => Self::Settling(Outturn::Turn(TurnResult::Cancelled)),
            // What failed for want of disk space is not the agent's failure.
            (
                Self::Over(_) | Self::GivingUp { .. },
                Event::RunPaused {
                    by: Authority::Executor,
                    ..
                },
            ) => Self::Over(None),
            // What the last turn wrote may have gone with the worktree, so its claim does not stand.
            (_, Event::WorktreeRebuilt { .. }) => {
                Self::Settling(Outturn::Turn(match facts.is_blamed_for_loss() {
                    true => TurnResult::Crashed {
                        reason: "its worktree was removed again and again".to_owned(),
                    },
                    false => TurnResult::Cancelled,
                }))
            }

            (Self::Working, Event::TurnEnded { result, .. }) => worked(result.clone(), facts),
            (Self::Working, Event::RunInterrupted) => worked(TurnResult::Cancelled, facts),
            (
                Self::Settling(outturn),
                Event::AttemptSnapshotted {
                    marked_done, doubt, ..
                },
            ) => settled(outturn, *marked_done, facts).doubted(doubt.clone()),
            (
                Self::Verifying(claim),
                Event::GatesRan {
                    gates,
                    touches_tests,
                    ..
                },
            ) => match &gates.failure {
                Some(failure) => Self::refused(Setback::GateFailed(failure.clone())),
                None if claim.merged => Self::Committing(claim),
                None if *touches_tests => Self::Auditing(claim),
                None => to_be_judged(claim, None, 0, facts),
            },
            (Self::Auditing(claim), Event::TestsAudited { bend, .. }) => {
                to_be_judged(claim, bend.clone(), 0, facts)
            }
            (
                Self::Reviewing {
                    claim,
                    bend,
                    judged,
                },
                Event::TurnEnded { result, .. },
            ) => after_verdict(claim, bend, judged, result, facts),
            (
                Self::Reviewing {
                    claim,
                    bend,
                    judged,
                },
                Event::ReviewLost { reason, .. },
            ) if facts.is_blamed_for_loss() => after_verdict(
                claim,
                bend,
                judged,
                &TurnResult::NoVerdict {
                    reason: reason.clone(),
                },
                facts,
            ),
            (Self::Doubted { doubt, then }, Event::AttemptHeld { .. }) => {
                Self::Held { doubt, then }
            }
            (Self::Held { doubt, then }, Event::VoteClosed(vote))
                if vote.proposal().decides_hold_of(facts.attempt) =>
            {
                voted(doubt, then, vote)
            }
            (
                Self::Committing(claim),
                Event::WorkRebased {
                    conflicts, saved, ..
                },
            ) => match conflicts.as_slice() {
                [] => Self::Verifying(Claim {
                    merged: true,
                    ..claim
                }),
                files => Self::refused(Setback::Conflict {
                    files: files.to_vec(),
                    saved: saved.clone(),
                }),
            },
            (Self::Committing(_), Event::CommitRefused { failure, .. }) => {
                Self::refused(Setback::HookRefused(failure.clone()))
            }
            (Self::Committing(claim), Event::CommitDeferred { files, .. }) if claim.deferred => {
                Self::refused(Setback::Unstable {
                    files: files.clone(),
                })
            }
            (Self::Committing(claim), Event::CommitDeferred { .. }) => {
                Self::Settling(Outturn::Recheck(Claim {
                    deferred: true,
                    ..claim
                }))
            }
            (stage, _) => stage,
        }
    }

    fn refused(setback: Setback) -> Self {
        Self::Over(Some(setback))
    }

    fn doubted(self, doubt: Option<Doubt>) -> Self {
        match doubt {
            Some(doubt) => Self::Doubted {
                doubt,
                then: Box::new(self),
            },
            None => self,
        }
    }

    /// Whatever was verified is no longer the tree, so a claim starts its checks again.
    fn rechecked(self) -> Self {
        match self {
            Self::Verifying(claim)
            | Self::Auditing(claim)
            | Self::Reviewing { claim, .. }
            | Self::Committing(claim) => Self::Settling(Outturn::Recheck(claim)),
            Self::Doubted { then, .. } | Self::Held { then, .. } => then.rechecked(),
            stage => stage,
        }
    }
}

fn worked(result: TurnResult, facts: &Facts<'_>) -> Stage {
    match (facts.subject, result) {
        (Subject::Inquiry(_), TurnResult::NoVerdict { reason }) => {
            Stage::refused(Setback::Crashed { reason })
        }
        // It has left no tree to settle, and an answer ends the work by itself.
        (Subject::Inquiry(_), _) => Stage::Over(None),
        (_, result) => Stage::Settling(Outturn::Turn(result)),
    }
}

fn settled(outturn: Outturn, marked_done: bool, facts: &Facts<'_>) -> Stage {
    let result = match outturn {
        Outturn::Recheck(claim) => {
            return Stage::Verifying(Claim {
                merged: false,
                ..claim
            });
        }
        Outturn::Turn(result) => result,
    };
    let claim = |summary| Stage::Verifying(Claim::new(summary));
    match result {
        TurnResult::Claimed { summary } => claim(summary),
        TurnResult::Unfinished { summary } if marked_done || facts.subject.hat().is_some() => {
            claim(summary)
        }
        TurnResult::Unfinished { summary } if facts.changed => {
            Stage::refused(Setback::Unfinished { summary })
        }
        TurnResult::Unfinished { summary } => Stage::refused(Setback::NoChange { summary }),
        TurnResult::GaveUp { reason } => Stage::GivingUp {
            reason: format!("the agent gave up: {reason}"),
        },
        TurnResult::Crashed { reason } => Stage::refused(Setback::Crashed { reason }),
        TurnResult::TimedOut => Stage::refused(Setback::TimedOut {
            after: facts.settings.turn_limit(facts.subject),
        }),
        TurnResult::Out(_)
        | TurnResult::Cancelled
        | TurnResult::Answered
        | TurnResult::Reviewed(_)
        | TurnResult::NoVerdict { .. } => Stage::Over(None),
    }
}

/// Whether a fresh agent holds work on `subject` against its criteria. Of rivals, only the winner is.
fn is_reviewed(subject: &Subject, settings: &Settings) -> bool {
    settings.review && !matches!(subject, Subject::Approach { .. })
}

fn to_be_judged(claim: Claim, bend: Option<Bend>, judged: usize, facts: &Facts<'_>) -> Stage {
    if judged < facts.settings.judges.len() || is_reviewed(facts.subject, facts.settings) {
        Stage::Reviewing {
            claim,
            bend,
            judged,
        }
    } else {
        reviewed(claim, bend, None)
    }
}

fn after_verdict(
    claim: Claim,
    bend: Option<Bend>,
    judged: usize,
    result: &TurnResult,
    facts: &Facts<'_>,
) -> Stage {
    let verdict = match result {
        TurnResult::Reviewed(verdict) => verdict.clone(),
        TurnResult::NoVerdict { reason } => Verdict {
            pass: false,
            reason: format!("it gave no verdict ({reason})"),
        },
        _ => {
            return Stage::Reviewing {
                claim,
                bend,
                judged,
            };
        }
    };
    match facts.settings.judges.get(judged) {
        None => reviewed(claim, bend, Some(verdict)),
        Some(_) if verdict.pass => to_be_judged(claim, bend, judged + 1, facts),
        Some(judge) => {
            let name = judge.name.clone();
            let hint = judge.on_fail.clone();
            Stage::refused(Setback::JudgeRefused {
                name,
                reason: verdict.reason,
                hint,
            })
        }
    }
}

fn reviewed(claim: Claim, bend: Option<Bend>, review: Option<Verdict>) -> Stage {
    let next = match &review {
        Some(Verdict {
            pass: false,
            reason,
        }) => Stage::refused(Setback::ReviewFailed {
            reason: reason.clone(),
        }),
        _ => Stage::Committing(claim),
    };
    next.doubted(bend.map(|bend| Doubt::BentTests { bend, review }))
}

fn voted(doubt: Doubt, then: Box<Stage>, vote: &Decision) -> Stage {
    match (vote.outcome(), &doubt) {
        // The order that follows undoes the attempt. Should it fail, the question is put again.
        (Outcome::Passed, _) => Stage::Doubted { doubt, then },
        (Outcome::Rejected, _) | (_, Doubt::RewrittenHistory { .. }) => *then,
        (_, Doubt::BentTests { .. }) => {
            let last_word = vote.ballots().iter().filter(|ballot| ballot.round == 2);
            let reasons = last_word
                .map(|b| format!("{} ({}): {}", b.member, b.vote, text::line(&b.reason, 600)));
            let reasons = [doubt.to_string()]
                .into_iter()
                .chain(reasons)
                .collect::<Vec<_>>()
                .join("\n");
            Stage::refused(Setback::Undecided { reasons })
        }
    }
}
