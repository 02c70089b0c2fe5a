//! The next step of one piece of work, whichever workflow it belongs to.

use ralph_model::query::QueryAnswer;
use ralph_model::turn::Step;
use ralph_model::verify::RetryReason;
use ralph_model::work::WorkItem;
use ralph_model::{Event, LaneId};

use super::{
    CommitContext, Job, JobKind, PromptContext, ReviewContext, Rule, Situation, Slot, agent_choice,
    assignment, baseline, cancel, cut_attempt_short, limits, record, start, train, wait,
    wait_while, working_step, worktrees,
};
use crate::run::{ClaimedWork, Run, Stage, Standing, UnheardGuidance, Work};

/// Begins attempt `number` on `subject`, if the limits allow and an agent is there.
pub fn begin(run: &Run, now: &Situation, lane: LaneId, subject: WorkItem, number: u32) -> Rule {
    let reopening = run.drafts.reopening(&subject);
    if Stage::first_of(&subject) == Stage::Working
        && reopening.is_none_or(|it| it.accepted.is_none())
    {
        limits::iterations(run, now)?;
        limits::spending(run, now)?;
        agent_choice::pick(run, now, working_step(&subject), &subject)?;
    }
    let dir = match (&subject, run.checkout()) {
        (WorkItem::Query(_), _) => now.home.review_clone(&run.id, lane),
        (_, Some(checkout)) if lane == LaneId::CHECKOUT => checkout.dir.clone(),
        _ => now.home.worktree(&run.id, lane),
    };
    record(Event::AttemptBegun {
        lane,
        subject,
        number,
        dir,
    })
}

/// Follows an attempt that did not finish with another, or gives the work up. A story that is back
/// from the merge train has given up its slot, and waits until the run `has_slot`.
pub fn retry(
    run: &Run,
    now: &Situation,
    lane: LaneId,
    work: &Work,
    subject: WorkItem,
    has_slot: bool,
) -> Rule {
    let give_up_reason = match (&subject, &work.setback) {
        (WorkItem::Task | WorkItem::Hat(_), _)
            if let Some(reason) = baseline::task_cannot_fix(run) =>
        {
            Some(reason)
        }
        (WorkItem::Task, _) => limits::idleness(run, now, work).map_continue(|()| None)?,
        // Idleness is counted over all hats.
        (WorkItem::Hat(_), _) => None,
        // No agent works on a winner, so it would only fail the same way again.
        (WorkItem::Winner { .. }, setback) => setback.as_ref().map(RetryReason::to_string),
        _ if run.drafts.reopening(&subject).is_some() => None,
        _ => limits::exhausted(run, work),
    };
    match give_up_reason {
        Some(reason) => give_up(run, lane, reason),
        None => {
            wait_while(subject.story().is_some() && !has_slot)?;
            begin(run, now, lane, subject, work.number())
        }
    }
}

/// Takes the attempt's next step. Work is no longer wanted when a person or a vote has finished,
/// removed or dropped its story. It has a `standing` while it is in the merge train.
pub fn advance(
    run: &Run,
    now: &Situation,
    lane: LaneId,
    work: &Work,
    is_wanted: bool,
    standing: Option<&Standing>,
) -> Rule {
    let slot = Slot::Lane(lane);
    let needs_snapshot = matches!(work.stage, Stage::Snapshotting(_));
    if let Some(job) = now.jobs.get(&slot) {
        // A person has given guidance, or has changed the tree or the plan under a frozen job.
        if !is_wanted
            || ((needs_snapshot || work.must_restart())
                && matches!(job.kind, JobKind::Process(step) if step != Step::Setup))
        {
            cancel(now, slot)?;
        }
        if let Some(standing) = standing {
            train::cancel_if_misplaced(now, lane, standing)?;
        }
        return wait();
    }
    if (!is_wanted || work.must_restart()) && !needs_snapshot {
        return cut_attempt_short(lane);
    }
    match standing {
        Some(standing) => train::reach_tip(run, now, lane, standing)?,
        None => train::join(run, lane, work)?,
    }
    let assigned = assignment(run, lane)?;
    let job = match &work.stage {
        Stage::Between | Stage::Held { .. } => return wait(),
        Stage::Over(setback) => {
            let failed = match setback {
                None | Some(RetryReason::Unfinished { .. } | RetryReason::Conflict { .. }) => false,
                // The work may have been held to other guidance than its agent was given.
                Some(RetryReason::ReviewFailed { .. } | RetryReason::JudgeRefused { .. }) => {
                    work.unheard == UnheardGuidance::None
                }
                Some(_) => true,
            };
            let setback = setback.clone();
            return record(Event::AttemptEnded {
                lane,
                setback,
                failed,
            });
        }
        Stage::HoldDue { hold_reason, .. } => {
            return record(Event::AttemptHeld {
                lane,
                attempt: assigned.attempt,
                hold_reason: hold_reason.clone(),
                base: assigned.base,
                tree: assigned.tree,
            });
        }
        Stage::GivingUp { reason } => return give_up(run, lane, reason.clone()),
        Stage::Committing(claim) => return land(run, now, lane, work, claim),
        Stage::Working
            if let Some(Job::Recall(turn)) = super::job::recall(run, lane)
                && turn.is_outdated =>
        {
            Job::Recall(turn)
        }
        Stage::Working => Job::Turn {
            agent: agent_choice::pick(run, now, working_step(&work.subject), &work.subject)?
                .clone(),
            work: assigned,
            prompt_context: PromptContext::of(run, work),
        },
        Stage::Restoring(reopening) => Job::Restore {
            work: assigned,
            draft: reopening.draft.clone(),
        },
        Stage::Snapshotting(_) => Job::Snapshot(assigned),
        Stage::Verifying(_) => Job::Verify(assigned),
        Stage::Auditing(_) => Job::Audit(assigned),
        Stage::Reviewing(review) => {
            limits::spending(run, now)?;
            Job::Review {
                agent: agent_choice::pick(run, now, Step::Review, &work.subject)?.clone(),
                work: assigned,
                review_context: ReviewContext::of(run, work, review),
            }
        }
    };
    start_in_folder(run, lane, job)
}

/// Starts a job on the lane's work, once that work is in the lane's folder.
fn start_in_folder(run: &Run, lane: LaneId, job: Job) -> Rule {
    worktrees::prepare(run, lane)?;
    start(Slot::Lane(lane), job)
}

/// Commits work that has passed its checks on the tip of the branch.
fn land(run: &Run, now: &Situation, lane: LaneId, so_far: &Work, claim: &ClaimedWork) -> Rule {
    let work = assignment(run, lane)?;
    let summary = match claim.is_accepted {
        true => claim.summary.clone(),
        false => so_far.attempts.describe_change(&claim.summary),
    };
    if let WorkItem::Approach { .. } = work.subject {
        let job = Job::SaveApproach {
            work,
            green: true,
            report: summary,
        };
        return start_in_folder(run, lane, job);
    }
    if lane != LaneId::CHECKOUT {
        worktrees::prepare(run, lane)?;
        train::checkout_is_idle(run, now)?;
    }
    let refused_before = match &so_far.setback {
        Some(RetryReason::HookRefused(failure)) => failure.symptom.clone(),
        _ => None,
    };
    let commit_context = CommitContext {
        summary,
        deferred: claim.deferred,
        refused_before,
        is_last_attempt: so_far.failures + 1 >= run.settings.limits.attempts,
    };
    start(
        Slot::Lane(lane),
        Job::Commit {
            work,
            commit_context,
        },
    )
}

fn give_up(run: &Run, lane: LaneId, reason: String) -> Rule {
    let work = assignment(run, lane)?;
    match &work.subject {
        // Nothing comes after a task, so its work stays in the tree.
        WorkItem::Task | WorkItem::Hat(_) => record(Event::WorkBlocked {
            lane,
            story: None,
            reason,
            saved: None,
            tree: work.tree,
        }),
        WorkItem::Query(query) => record(Event::QueryAnswered {
            lane,
            query: query.clone(),
            answer: QueryAnswer::Nothing { reason },
        }),
        WorkItem::Approach { .. } => {
            let job = Job::SaveApproach {
                work,
                green: false,
                report: reason,
            };
            start_in_folder(run, lane, job)
        }
        _ => start_in_folder(run, lane, Job::Block { work, reason }),
    }
}
