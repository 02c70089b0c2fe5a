//! Assigning work to lanes, and advancing every lane. This is where parallel stories are scheduled.

use std::cell::LazyCell;
use std::collections::HashMap;

use ralph_model::status::{Ending, RunState};
use ralph_model::work::WorkItem;
use ralph_model::{LaneId, StoryId};

use super::{
    Job, Rule, Situation, Slot, attempt, baseline, end, final_review, meanwhile, record, start,
    train, wait, wait_while, worktrees,
};
use crate::run::{Baseline, Run, Stage, Standing, Work, WorktreeState};
use crate::workflow::{Amendment, Boundary, Finishing, Want};

/// The work that should be going on now. A repair comes before any work that has not begun.
pub fn wants(run: &Run) -> Vec<Want> {
    let active: Vec<_> = run.work().map(|(_, work)| &work.subject).collect();
    let mut wants = run.workflow.wants(&active, train::room(run));
    if let Some(instructions) = run.repairs.front()
        && run.workflow.may_touch_code()
    {
        wants.retain(
            |want| matches!(want, Want::Work(subject) if active.iter().any(|it| it.is(subject))),
        );
        wants.push(Want::Work(WorkItem::Repair {
            instructions: instructions.clone(),
        }));
    }
    wants
}

/// Where the checkout's work stands, if the workflow may step in there.
fn boundary<'a>(run: &'a Run, now: &Situation) -> Option<Boundary<'a>> {
    let work = run.work_in(LaneId::CHECKOUT);
    match work.map(|work| (&work.stage, &work.subject)) {
        _ if now.is_busy(LaneId::CHECKOUT) => None,
        Some((Stage::Verifying(_), subject)) => Some(Boundary::BeforeGates(subject)),
        Some((Stage::Reviewing(_) | Stage::Committing(_), subject)) => {
            Some(Boundary::AfterGates(subject))
        }
        None | Some((Stage::Between, _)) if run.repairs.is_empty() => {
            let setback = work.and_then(|work| work.setback.as_ref());
            Some(Boundary::BeforeAttempt(setback))
        }
        _ => None,
    }
}

pub fn advance(run: &Run, now: &Situation) -> Rule {
    final_review::is_over(run)?;
    if let Some(event) = run.workflow.next_event(boundary(run, now), &run.settings) {
        return record(event);
    }
    let wants = wants(run);
    let wanted = Subjects::of(wants.iter().filter_map(|want| match want {
        Want::Work(subject) => Some(subject),
        Want::Write(_) | Want::Finish(_) => None,
    }));
    let current_subject = |work: &Work| wanted.find(&work.subject);
    let standings = run.train.standings(&run.lanes);
    for (lane, standing) in &standings {
        if *standing == Standing::Leaving && !now.is_busy(*lane) {
            train::leave(run, *lane)?;
        }
    }
    // Claims come first, so that a limit which stops the next turn does not leave one unchecked.
    for (lane, work) in run.work().filter(|(_, work)| work.stage != Stage::Between) {
        let is_wanted = current_subject(work).is_some();
        meanwhile(attempt::advance(
            run,
            now,
            lane,
            work,
            is_wanted,
            standings.get(&lane),
        ))?;
    }
    let has_slot = train::has_free_slot(run);
    for (lane, work) in run.work().filter(|(_, work)| work.stage == Stage::Between) {
        if let Some(subject) = current_subject(work).filter(|_| !now.is_busy(lane)) {
            meanwhile(attempt::retry(
                run,
                now,
                lane,
                work,
                subject.clone(),
                has_slot,
            ))?;
        }
    }

    let is_free = |lane: LaneId| {
        let is_over = |work: &Work| work.stage == Stage::Between && current_subject(work).is_none();
        !now.is_busy(lane) && run.work_in(lane).is_none_or(is_over)
    };
    let all_free = run.lanes.keys().all(|lane| is_free(*lane));
    if wants.is_empty() {
        return if all_free { finish(run, now) } else { wait() };
    }
    if run.workflow.finishing().is_none_or(Finishing::is_replayed) {
        if run.baseline == Baseline::Due {
            worktrees::make_spare(run, now)?;
        }
        baseline::allows_work(run, now, all_free)?;
    }
    let begun = Subjects::of(run.work().map(|(_, work)| &work.subject));
    let free_lane = LazyCell::new(|| free_lane(run, now, is_free));
    for want in &wants {
        match want {
            Want::Write(amendment) => meanwhile(amend(run, now, amendment))?,
            Want::Finish(step) if all_free => start(Slot::Run, Job::Finish(step.clone()))?,
            Want::Work(subject) if begun.find(subject).is_some() => {}
            Want::Work(subject) if !belongs_in_checkout(run, subject) => {
                if let Some(lane) = *free_lane {
                    meanwhile(attempt::begin(run, now, lane, subject.clone(), 1))?;
                }
            }
            Want::Work(subject) if all_free => {
                attempt::begin(run, now, LaneId::CHECKOUT, subject.clone(), 1)?
            }
            Want::Work(_) | Want::Finish(_) => {}
        }
    }
    worktrees::make_spare(run, now)?;
    worktrees::remove_spare(run, now)?;
    wait()
}

/// Pieces of work by the story that they serve, since a run may have hundreds in flight.
struct Subjects<'a>(HashMap<&'a str, Vec<&'a WorkItem>>);

impl<'a> Subjects<'a> {
    fn of(subjects: impl Iterator<Item = &'a WorkItem>) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        subjects.for_each(|subject| all.entry(Self::key(subject)).or_default().push(subject));
        Self(all)
    }

    fn key(subject: &WorkItem) -> &str {
        subject.serves().map_or("", StoryId::as_str)
    }

    /// The one that is the same work as `subject`.
    fn find(&self, subject: &WorkItem) -> Option<&'a WorkItem> {
        let alike = self.0.get(Self::key(subject))?;
        alike.iter().copied().find(|other| other.is(subject))
    }
}

fn finish(run: &Run, now: &Situation) -> Rule {
    let Ending { state, reason } = run.workflow.ending();
    final_review::covers_all_work(run, now, state)?;
    if run.failed_repairs.is_empty() {
        end(state, reason)
    } else {
        end(RunState::Blocked, format!("{reason}, but a repair failed"))
    }
}

fn belongs_in_checkout(run: &Run, subject: &WorkItem) -> bool {
    match subject {
        WorkItem::Task | WorkItem::Hat(_) | WorkItem::Finish(_) => true,
        WorkItem::Story(_) | WorkItem::Repair { .. } => run.settings.parallel <= 1,
        WorkItem::Approach { .. } | WorkItem::Winner { .. } | WorkItem::Query(_) => false,
    }
}

/// A free lane beside the checkout: one that has its worktree already, if there is one. `None` while such a one is
/// being made.
fn free_lane(run: &Run, now: &Situation, is_free: impl Fn(LaneId) -> bool) -> Option<LaneId> {
    let lanes = run.lanes.iter();
    let free = lanes.filter(|(id, _)| **id != LaneId::CHECKOUT && is_free(**id));
    match free.min_by_key(|(_, lane)| lane.worktree_state == WorktreeState::Absent) {
        Some((id, lane)) if lane.worktree_state != WorktreeState::Absent => Some(*id),
        _ if worktrees::is_changing_spare(run, now) => None,
        unused => Some(unused.map_or(LaneId(run.lanes.len() as u64), |(id, _)| *id)),
    }
}

fn amend(run: &Run, now: &Situation, amendment: &Amendment) -> Rule {
    train::checkout_is_idle(run, now)?;
    // A commit now would spoil every guess.
    wait_while(!run.train.cars().is_empty())?;
    start(Slot::Run, Job::Amend(amendment.clone()))
}
