//! The stages of an attempt, from an agent's turn to a checkpoint.
//!
//! ```text
//! Working → Snapshotting → Verifying → Auditing → Reviewing → Doubted → Held → Committing
//!                 └────────────┴───────────────────────┴─────────────────┴────────┴──→ Over → Between
//! ```
//!
//! Work in a worktree is in the merge train while it is `Committing`, or `Verifying` with nothing else to come.
//!
//! An attempt at a reopened story begins with `Restoring`. Work that a person has accepted goes from there to
//! `Verifying`, and then straight to `Committing`.

use ralph_model::decision::Decision;
use ralph_model::failure::{Failure, FailureOwner};
use ralph_model::power::Authority;
use ralph_model::turn::{TurnResult, Verdict};
use ralph_model::verify::{GateRun, HoldReason, RetryReason, Strength, Tampering};
use ralph_model::vote::VoteOutcome;
use ralph_model::work::{Draft, WorkItem};
use ralph_model::{AttemptId, Event, Settings, text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// No attempt is in flight.
    Between,
    /// The draft of a reopened story is to be put into the lane.
    Restoring(Reopening),
    Working,
    /// The turn is over. The lane's folder is to be repaired, and its tree recorded.
    Snapshotting(SnapshotReason),
    Verifying(ClaimedWork),
    Auditing(ClaimedWork),
    Reviewing(Review),
    /// A vote on a rollback is to be requested. If it is rejected, the attempt goes on with `then`.
    HoldDue {
        hold_reason: HoldReason,
        then: Box<Stage>,
    },
    Held {
        hold_reason: HoldReason,
        then: Box<Stage>,
    },
    Committing(ClaimedWork),
    /// The attempt's end is to be recorded. With no setback it was cut short, and does not count.
    Over(Option<RetryReason>),
    GivingUp {
        reason: String,
    },
}

/// What a story's next attempt begins with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reopening {
    pub draft: Draft,
    /// The description for its commit, if a person has accepted it.
    pub accepted: Option<String>,
}

/// Why a lane's tree is recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SnapshotReason {
    Turn(TurnResult),
    /// A claim whose tree has changed since it was verified.
    Recheck(ClaimedWork),
}

/// Work that its agent calls done, on its way through the checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClaimedWork {
    pub summary: String,
    /// Whether the work has been verified again because its tree changed at the commit.
    pub deferred: bool,
    /// Whether the work has passed every check in its lane, and has been rebased onto the tip.
    pub rebased: bool,
    /// Whether a person has accepted the work, so that only the gates and git's hooks can refuse it.
    pub is_accepted: bool,
    /// Whether no audit, judge or reviewer is expected to follow the gates.
    pub needs_only_gates: bool,
    /// How many tests no longer ran when the work went to its audit and its review.
    pub lost_tests: usize,
}

impl ClaimedWork {
    pub fn new(summary: String) -> Self {
        Self {
            summary,
            deferred: false,
            rebased: false,
            is_accepted: false,
            needs_only_gates: false,
            lost_tests: 0,
        }
    }
}

/// A claim on its way through the gates that are judges, and then the reviewer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub claim: ClaimedWork,
    pub tampering: Option<Tampering>,
    /// How many of the judges have passed the work.
    pub judged: usize,
}

/// What a stage needs to know beside the event.
pub struct StageContext<'a> {
    pub subject: &'a WorkItem,
    pub attempt: AttemptId,
    /// Whether the tree differs from the one that the attempt started from.
    pub changed: bool,
    /// Whether the event brings a person's changes.
    pub edited_by_person: bool,
    pub in_checkout: bool,
    /// See [`Work::losses`](super::Work::losses). It counts the event already.
    pub losses: u32,
    pub settings: &'a Settings,
}

impl StageContext<'_> {
    fn is_blamed_for_loss(&self) -> bool {
        Failure::Lost { times: self.losses }.owner() == FailureOwner::Work
    }
}

impl Stage {
    pub fn first_of(subject: &WorkItem) -> Self {
        match subject {
            // A winner is built and has passed the gates, so only its review and merge are left.
            WorkItem::Winner { entry, .. } => {
                Self::Committing(ClaimedWork::new(entry.report.clone()))
            }
            _ => Self::Working,
        }
    }

    /// The stage that follows `event`. The events matched here can interrupt any stage.
    pub fn after(self, event: &Event, context: &StageContext<'_>) -> Self {
        let is_failing = matches!(self, Self::Over(_) | Self::GivingUp { .. });
        match event {
            _ if self == Self::Between => self,
            Event::AttemptEnded { .. } => Self::Between,
            Event::WorkUndone { .. } => Self::Over(None),
            Event::ProjectAmended { .. } if context.in_checkout => Self::Over(None),
            Event::CheckoutAdopted { .. } if context.edited_by_person => self.rechecked(),
            // A person may have stashed or moved the claimed work, so the turn is taken again.
            Event::CheckoutReleased { dispute, .. } if dispute.is_some() && context.in_checkout => {
                Self::Snapshotting(SnapshotReason::Turn(TurnResult::Cancelled))
            }
            // What failed for lack of disk space is not the agent's failure.
            Event::RunPaused { by, .. } if *by == Authority::Executor && is_failing => {
                Self::Over(None)
            }
            // What the last turn wrote may have gone with the worktree, so its claim does not
            // stand.
            Event::WorktreeRebuilt { .. } if context.is_blamed_for_loss() => {
                let reason = "its worktree was removed again and again".to_owned();
                Self::Snapshotting(SnapshotReason::Turn(TurnResult::Crashed { reason }))
            }
            Event::WorktreeRebuilt { .. } => {
                Self::Snapshotting(SnapshotReason::Turn(TurnResult::Cancelled))
            }
            _ if self.is_accepted() => match self.advanced(event, context) {
                Self::Over(Some(setback)) => not_taken(setback),
                stage => stage,
            },
            _ => self.advanced(event, context),
        }
    }

    /// The claim, while it is at the gates or its commit. Only such work can be in the merge train.
    pub fn landing_claim(&self) -> Option<&ClaimedWork> {
        match self {
            Self::Verifying(claim) | Self::Committing(claim) => Some(claim),
            _ => None,
        }
    }

    fn is_accepted(&self) -> bool {
        self.landing_claim().is_some_and(|claim| claim.is_accepted)
    }

    /// The next stage, if `event` is the one that this stage waits for.
    fn advanced(self, event: &Event, context: &StageContext<'_>) -> Self {
        match (self, event) {
            (
                Self::Restoring(reopening),
                Event::DraftRestored {
                    conflicts, is_lost, ..
                },
            ) => after_restoring(reopening.accepted, conflicts, *is_lost),
            (Self::Working, Event::TurnEnded { result, .. }) => after_turn(result.clone(), context),
            // A turn on a worker goes on, and the next executor attaches to it.
            (Self::Working, Event::RunInterrupted) if context.settings.fleet.is_none() => {
                after_turn(TurnResult::Cancelled, context)
            }
            (
                Self::Snapshotting(reason),
                Event::AttemptSnapshotted {
                    marked_done,
                    hold_reason,
                    needs_only_gates,
                    ..
                },
            ) => after_snapshot(reason, *marked_done, *needs_only_gates, context)
                .held_for(hold_reason.clone()),
            (
                Self::Verifying(_) | Self::Committing(_),
                Event::WorkRebased {
                    conflicts, saved, ..
                },
            ) if !conflicts.is_empty() => Self::refused(RetryReason::Conflict {
                files: conflicts.clone(),
                saved: saved.clone(),
            }),
            (
                Self::Verifying(claim),
                Event::GatesRan {
                    gates,
                    touches_tests,
                    ..
                },
            ) => after_gates(claim, gates, *touches_tests, context),
            (Self::Auditing(claim), Event::TestsAudited { tampering, .. }) => {
                Review::new(claim, tampering.clone()).next_judge(context)
            }
            (Self::Reviewing(review), event) => review.after(event, context),
            (Self::HoldDue { hold_reason, then }, Event::AttemptHeld { .. }) => {
                Self::Held { hold_reason, then }
            }
            (Self::Held { hold_reason, then }, Event::VoteClosed(vote))
                if vote.proposal().decides_hold_of(context.attempt) =>
            {
                after_vote(hold_reason, then, vote)
            }
            (Self::Committing(claim), event) => while_committing(claim, event, context),
            (stage, _) => stage,
        }
    }

    fn refused(setback: RetryReason) -> Self {
        Self::Over(Some(setback))
    }

    fn held_for(self, hold_reason: Option<HoldReason>) -> Self {
        match hold_reason {
            Some(hold_reason) => Self::HoldDue {
                hold_reason,
                then: Box::new(self),
            },
            None => self,
        }
    }

    /// Starts the checks of a claim again, because the tree is no longer the one that was verified.
    fn rechecked(self) -> Self {
        match self {
            Self::Verifying(claim)
            | Self::Auditing(claim)
            | Self::Reviewing(Review { claim, .. })
            | Self::Committing(claim) => Self::Snapshotting(SnapshotReason::Recheck(claim)),
            Self::HoldDue { then, .. } | Self::Held { then, .. } => then.rechecked(),
            stage => stage,
        }
    }
}

fn after_gates(
    mut claim: ClaimedWork,
    gates: &GateRun,
    touches_tests: bool,
    context: &StageContext<'_>,
) -> Stage {
    if let Some(failure) = &gates.failure {
        return Stage::refused(RetryReason::GateFailed(failure.clone()));
    }
    let lost = gates.tests.as_ref().map_or(0, |tests| tests.lost());
    // Its own base lacked the tests that other work has added since, so nobody has judged their loss.
    let loses_more = touches_tests && lost > claim.lost_tests;
    if claim.is_accepted || (claim.rebased && !loses_more) {
        return Stage::Committing(claim);
    }
    (claim.rebased, claim.lost_tests) = (false, lost);
    match touches_tests {
        true => Stage::Auditing(claim),
        false => Review::new(claim, None).next_judge(context),
    }
}

fn after_restoring(accepted: Option<String>, conflicts: &[String], is_lost: bool) -> Stage {
    match accepted {
        None => Stage::Working,
        Some(_) if is_lost => not_taken("git no longer has it"),
        Some(_) if !conflicts.is_empty() => not_taken(RetryReason::Conflict {
            files: conflicts.to_vec(),
            saved: None,
        }),
        Some(summary) => Stage::Verifying(ClaimedWork {
            is_accepted: true,
            ..ClaimedWork::new(summary)
        }),
    }
}

/// Blocks a story whose accepted work cannot be committed. No agent goes on with it, since nobody asked for that.
fn not_taken(why: impl std::fmt::Display) -> Stage {
    let reason = format!("the accepted work was not committed: {why}");
    Stage::GivingUp { reason }
}

fn after_turn(result: TurnResult, context: &StageContext<'_>) -> Stage {
    match (context.subject, result) {
        (WorkItem::Query(_), TurnResult::NoVerdict { reason }) => {
            Stage::refused(RetryReason::Crashed { reason })
        }
        // A query leaves no tree to record, and an answer ends the work by itself.
        (WorkItem::Query(_), _) => Stage::Over(None),
        (_, result) => Stage::Snapshotting(SnapshotReason::Turn(result)),
    }
}

fn after_snapshot(
    reason: SnapshotReason,
    marked_done: bool,
    needs_only_gates: bool,
    context: &StageContext<'_>,
) -> Stage {
    let result = match reason {
        SnapshotReason::Recheck(mut claim) => {
            claim.rebased = false;
            claim.needs_only_gates = false;
            return Stage::Verifying(claim);
        }
        SnapshotReason::Turn(result) => result,
    };
    let claim = |summary| {
        Stage::Verifying(ClaimedWork {
            needs_only_gates,
            ..ClaimedWork::new(summary)
        })
    };
    match result {
        TurnResult::Claimed { summary } => claim(summary),
        TurnResult::Unfinished { summary } if marked_done || context.subject.hat().is_some() => {
            claim(summary)
        }
        TurnResult::Unfinished { summary } if context.changed => {
            Stage::refused(RetryReason::Unfinished { summary })
        }
        TurnResult::Unfinished { summary } => Stage::refused(RetryReason::NoChange { summary }),
        TurnResult::GaveUp { reason, .. } => Stage::GivingUp {
            reason: format!("the agent gave up: {reason}"),
        },
        TurnResult::Crashed { reason } => Stage::refused(RetryReason::Crashed { reason }),
        TurnResult::TimedOut => Stage::refused(RetryReason::TimedOut {
            after: context.settings.turn_limit(context.subject),
        }),
        TurnResult::Out(_)
        | TurnResult::Cancelled
        | TurnResult::Answered
        | TurnResult::Reviewed(_)
        | TurnResult::NoVerdict { .. } => Stage::Over(None),
    }
}

impl Review {
    pub fn new(claim: ClaimedWork, tampering: Option<Tampering>) -> Self {
        Self {
            claim,
            tampering,
            judged: 0,
        }
    }

    /// Goes on to the next judge or the reviewer, if one is left. Of rival approaches, only the
    /// winner gets a reviewer.
    fn next_judge(self, context: &StageContext<'_>) -> Stage {
        let is_rival = matches!(context.subject, WorkItem::Approach { .. });
        if self.judged < context.settings.judges.len() || (context.settings.review && !is_rival) {
            Stage::Reviewing(self)
        } else {
            self.finish(None)
        }
    }

    fn after(mut self, event: &Event, context: &StageContext<'_>) -> Stage {
        let no_verdict = |reason| Verdict::new(false, format!("it gave no verdict ({reason})"));
        let verdict = match event {
            Event::TurnEnded { result, .. } => match result {
                TurnResult::Reviewed(verdict) => verdict.clone(),
                TurnResult::NoVerdict { reason } => no_verdict(reason),
                _ => return Stage::Reviewing(self),
            },
            Event::ReviewLost { reason, .. } if context.is_blamed_for_loss() => no_verdict(reason),
            _ => return Stage::Reviewing(self),
        };
        match context.settings.judges.get(self.judged) {
            None => self.finish(Some(verdict)),
            Some(_) if verdict.pass => {
                self.judged += 1;
                self.next_judge(context)
            }
            Some(judge) => Stage::refused(RetryReason::JudgeRefused {
                name: judge.name.clone(),
                reason: verdict.reason,
                hint: judge.on_fail.clone(),
            }),
        }
    }

    fn finish(self, review: Option<Verdict>) -> Stage {
        let next = match review.clone().filter(|verdict| !verdict.pass) {
            Some(Verdict { reason, .. }) => Stage::refused(RetryReason::ReviewFailed { reason }),
            None => Stage::Committing(self.claim),
        };
        // Remarks are the reviewer's to weigh, if there is one.
        let lightest_held = if review.is_some() {
            Strength::Doubt
        } else {
            Strength::Remark
        };
        let tampering = self.tampering.filter(|it| it.strength >= lightest_held);
        next.held_for(
            tampering
                .map(Box::new)
                .map(|tampering| HoldReason::BentTests { tampering, review }),
        )
    }
}

fn while_committing(mut claim: ClaimedWork, event: &Event, context: &StageContext<'_>) -> Stage {
    match event {
        // A winner's judges only compared it with its rivals, and a lone winner has had none.
        Event::AttemptBegun { .. } if context.settings.review => Stage::Reviewing(Review {
            judged: context.settings.judges.len(),
            ..Review::new(claim, None)
        }),
        Event::WorkRebased { .. } => {
            claim.rebased = true;
            Stage::Verifying(claim)
        }
        Event::CommitRefused { failure, .. } => {
            Stage::refused(RetryReason::HookRefused(failure.clone()))
        }
        Event::CommitDeferred { files, .. } if claim.deferred => {
            Stage::refused(RetryReason::Unstable {
                files: files.clone(),
            })
        }
        Event::CommitDeferred { .. } => {
            claim.deferred = true;
            Stage::Snapshotting(SnapshotReason::Recheck(claim))
        }
        _ => Stage::Committing(claim),
    }
}

fn after_vote(hold_reason: HoldReason, then: Box<Stage>, vote: &Decision) -> Stage {
    match (vote.outcome(), &hold_reason) {
        // The order that follows undoes the attempt. Should it fail, the question is put again.
        (VoteOutcome::Passed, _) => Stage::HoldDue { hold_reason, then },
        (VoteOutcome::Rejected, _) | (_, HoldReason::RewrittenHistory { .. }) => *then,
        (_, HoldReason::BentTests { .. }) => {
            let mut reasons = hold_reason.to_string();
            for ballot in vote.ballots().iter().filter(|ballot| ballot.round == 2) {
                let reason = text::line(&ballot.reason, 600);
                reasons += &format!("\n{} ({}): {reason}", ballot.member, ballot.vote);
            }
            Stage::refused(RetryReason::Undecided { reasons })
        }
    }
}
