//! The next step of one piece of work, whichever workflow it belongs to.

use std::ops::ControlFlow::Continue;

use ralph_model::plan::Story;
use ralph_model::query::Answer;
use ralph_model::turn::Step;
use ralph_model::verify::Setback;
use ralph_model::work::Subject;
use ralph_model::{Event, LaneId, text};

use super::{
    Assignment, Brief, Job, JobKind, Landing, Question, Rule, Situation, Slot, agent_choice,
    assignment, baseline, halt, limits, record, start, wait, working_step, worktrees,
};
use crate::run::{Baseline, ClaimedWork, Review, Run, Stage, Work};

/// How many other stories a prompt names, before and after its own.
const NEIGHBOURS: usize = 12;

/// Begins attempt `number` on `subject`, if the limits allow and an agent is there.
pub fn begin(run: &Run, now: &Situation, lane: LaneId, subject: Subject, number: u32) -> Rule {
    if Stage::first_of(&subject) == Stage::Working {
        limits::iterations(run, now)?;
        limits::spending(run, now)?;
        agent_choice::pick(run, now, working_step(&subject), &subject)?;
    }
    let dir = match (&subject, run.checkout()) {
        (Subject::Inquiry(_), _) => now.home.clone_of(&run.id, lane),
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

/// After an attempt that did not finish: another, or the work is given up.
pub fn again(run: &Run, now: &Situation, lane: LaneId, work: &Work, subject: Subject) -> Rule {
    let spent = match (&subject, &work.setback) {
        (Subject::Task | Subject::Hat(_), _)
            if let Some(reason) = baseline::is_beyond_task(run) =>
        {
            Some(reason)
        }
        (Subject::Task, _) => limits::idleness(run, now, work).map_continue(|()| None)?,
        // Idleness is counted over all hats.
        (Subject::Hat(_), _) => None,
        // No agent works on a winner, so it would only fail the same way again.
        (Subject::Winner { .. }, setback) => setback.as_ref().map(Setback::to_string),
        _ => limits::exhausted(run, work),
    };
    match spent {
        Some(reason) => give_up(run, lane, work, reason),
        None => begin(run, now, lane, subject, work.number()),
    }
}

/// Work is no longer `wanted` when a person or a vote has finished, removed or dropped its story.
pub fn advance(run: &Run, now: &Situation, lane: LaneId, work: &Work, wanted: bool) -> Rule {
    let slot = Slot::Lane(lane);
    let is_unsettled = matches!(work.stage, Stage::Snapshotting(_));
    if let Some(job) = now.jobs.get(&slot) {
        // A person has changed the tree or the plan under a frozen job.
        if !wanted
            || (is_unsettled && matches!(job.kind, JobKind::Process(step) if step != Step::Setup))
        {
            halt(now, slot)?;
        }
        return wait();
    }
    if !wanted && !is_unsettled {
        return record(Event::AttemptEnded {
            lane,
            setback: None,
            failed: false,
        });
    }
    let assigned = assignment(run, lane, work)?;
    match &work.stage {
        Stage::Between | Stage::Held { .. } => wait(),
        Stage::Over(setback) => {
            let failed = !matches!(
                setback,
                None | Some(Setback::Unfinished { .. } | Setback::Conflict { .. })
            );
            record(Event::AttemptEnded {
                lane,
                setback: setback.clone(),
                failed,
            })
        }
        Stage::Doubted { doubt, .. } => {
            let Assignment {
                attempt,
                base,
                tree,
                ..
            } = assigned;
            record(Event::AttemptHeld {
                lane,
                attempt,
                doubt: doubt.clone(),
                base,
                tree,
            })
        }
        Stage::GivingUp { reason } => give_up(run, lane, work, reason.clone()),
        Stage::Working => {
            let agent =
                agent_choice::pick(run, now, working_step(&work.subject), &work.subject)?.clone();
            in_place(
                run,
                lane,
                Job::Turn {
                    agent,
                    work: assigned,
                    brief: brief(run, work),
                },
            )
        }
        Stage::Snapshotting(_) => in_place(run, lane, Job::Snapshot(assigned)),
        Stage::Verifying(_) => in_place(run, lane, Job::Verify(assigned)),
        Stage::Auditing(_) => in_place(run, lane, Job::Audit(assigned)),
        Stage::Reviewing(Review {
            claim,
            bend,
            judged,
        }) => {
            limits::spending(run, now)?;
            let agent = agent_choice::pick(run, now, Step::Review, &work.subject)?.clone();
            let question = Question {
                goal: run.workflow.goal().to_owned(),
                summary: claim.summary.clone(),
                bend: bend.clone(),
                judge: run.settings.judges.get(*judged).cloned(),
            };
            in_place(
                run,
                lane,
                Job::Review {
                    agent,
                    work: assigned,
                    question,
                },
            )
        }
        Stage::Committing(claim) => land(run, now, lane, assigned, claim),
    }
}

/// Starts a job on the lane's work, once that work is in the lane's folder.
pub fn in_place(run: &Run, lane: LaneId, job: Job) -> Rule {
    worktrees::furnish(run, lane)?;
    start(Slot::Lane(lane), job)
}

/// Work that has passed its checks is committed, if the tree that was checked is the one that the branch gets.
fn land(run: &Run, now: &Situation, lane: LaneId, work: Assignment, claim: &ClaimedWork) -> Rule {
    let summary = claim.summary.clone();
    if let Subject::Approach { .. } = work.subject {
        return in_place(
            run,
            lane,
            Job::SaveApproach {
                work,
                green: true,
                report: summary,
            },
        );
    }
    if lane != LaneId::CHECKOUT {
        worktrees::furnish(run, lane)?;
        tip_is_free(run, now, Some(lane))?;
        let is_behind = run
            .checkout()
            .is_some_and(|checkout| checkout.base != work.base);
        if is_behind || (matches!(work.subject, Subject::Winner { .. }) && !claim.rebased) {
            return start(Slot::Lane(lane), Job::Rebase(work));
        }
    }
    let so_far = run.work_in(lane);
    let refused_before = match so_far.and_then(|work| work.setback.as_ref()) {
        Some(Setback::HookRefused(failure)) => failure.symptom.clone(),
        _ => None,
    };
    let is_last_attempt =
        so_far.is_some_and(|work| work.failures + 1 >= run.settings.limits.attempts);
    let landing = Landing {
        summary,
        deferred: claim.deferred,
        refused_before,
        is_last_attempt,
    };
    start(Slot::Lane(lane), Job::Commit { work, landing })
}

/// No lane but `taker` is about to move the tip of the branch, or has work in the checkout.
pub fn tip_is_free(run: &Run, now: &Situation, taker: Option<LaneId>) -> Rule {
    let holds_it = |(lane, work): (LaneId, &Work)| {
        let is_committing = matches!(work.stage, Stage::Committing(_)) && now.is_busy(lane);
        let is_in_checkout = lane == LaneId::CHECKOUT && work.stage != Stage::Between;
        Some(lane) != taker && (is_committing || is_in_checkout || work.is_landing())
    };
    if now.is_busy(LaneId::CHECKOUT) || run.work().any(holds_it) {
        wait()
    } else {
        Continue(())
    }
}

fn give_up(run: &Run, lane: LaneId, work: &Work, reason: String) -> Rule {
    let work = assignment(run, lane, work)?;
    match &work.subject {
        // Nothing comes after a task, so its work stays in the tree.
        Subject::Task | Subject::Hat(_) => record(Event::WorkBlocked {
            lane,
            story: None,
            reason,
            saved: None,
            tree: work.tree,
        }),
        Subject::Inquiry(inquiry) => record(Event::QueryAnswered {
            lane,
            inquiry: inquiry.clone(),
            answer: Answer::Nothing { reason },
        }),
        Subject::Approach { .. } => in_place(
            run,
            lane,
            Job::SaveApproach {
                work,
                green: false,
                report: reason,
            },
        ),
        _ => in_place(run, lane, Job::Block { work, reason }),
    }
}

fn brief(run: &Run, work: &Work) -> Brief {
    let title = |story: &Story| text::line(&format!("{}: {}", story.id, story.title), 160);
    let mut done = Vec::new();
    let mut later = Vec::new();
    if let Some(board) = run.workflow.board() {
        done.extend(board.done().rev().take(NEIGHBOURS).map(title));
        done.reverse();
        let is_later = |story: &&Story| !story.done && Some(&story.id) != work.subject.serves();
        later.extend(
            board
                .plan
                .stories
                .iter()
                .filter(is_later)
                .take(NEIGHBOURS)
                .map(title),
        );
    }
    Brief {
        goal: run.workflow.goal().to_owned(),
        done,
        later,
        failures_left: (work.subject != Subject::Task)
            .then(|| run.settings.limits.attempts.saturating_sub(work.failures)),
        setback: work.setback.clone(),
        red_baseline: match &run.baseline {
            Baseline::Red { failure, .. } => Some(failure.clone()),
            Baseline::Due | Baseline::Green | Baseline::Suspect(_) => None,
        },
        guidance: run.guidance.iter().cloned().collect(),
        cue: run.workflow.cue(&work.subject).map(Box::new),
    }
}
