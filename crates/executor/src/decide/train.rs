//! Moving the merge train: who joins it, what each car does next, and who leaves.

use std::collections::HashSet;
use std::ops::ControlFlow::Continue;

use ralph_model::train::TrainProgress;
use ralph_model::turn::Step;
use ralph_model::work::WorkItem;
use ralph_model::{Event, LaneId};

use super::{
    Job, JobKind, Landing, Rule, Situation, Slot, assignment, cancel, record, start, wait,
    wait_while, worktrees,
};
use crate::run::{Change, Lane, Run, Stage, Standing, Work};

/// How many stories may be in flight: one for each slot, and up to as many again in the train.
pub fn room(run: &Run) -> usize {
    let works = run
        .train
        .cars()
        .iter()
        .filter_map(|it| run.work_in(it.lane));
    let stories = works.filter(|work| work.subject.story().is_some()).count();
    run.settings.parallel + stories.min(run.settings.parallel)
}

/// Whether fewer than `parallel` stories have an attempt in flight outside the train.
pub fn has_free_slot(run: &Run) -> bool {
    let in_train = HashSet::<_>::from_iter(run.train.cars().iter().map(|car| car.lane));
    let at_work = run
        .work()
        .filter(|(lane, work)| work.stage != Stage::Between && !in_train.contains(lane));
    let stories = HashSet::<_>::from_iter(at_work.filter_map(|(_, work)| work.subject.serves()));
    stories.len() < run.settings.parallel
}

/// Work in a worktree is in the train, if it is ready for that.
pub fn join(run: &Run, lane: LaneId, work: &Work) -> Rule {
    let is_ready = match &work.stage {
        Stage::Committing(_) => true,
        // Work that has failed the gates may well fail again, and its audit compares it with the refused trees.
        Stage::Verifying(claim) => {
            claim.rebased
                || (claim.needs_only_gates && work.refused.is_empty() && !run.train.gates_write)
        }
        _ => false,
    };
    if !is_ready || lane == LaneId::CHECKOUT || matches!(work.subject, WorkItem::Approach { .. }) {
        return Continue(());
    }
    worktrees::prepare(run, lane)?;
    let last = run.train.cars().last().and_then(|it| run.work_in(it.lane));
    let behind = last.map(|work| work.subject.name().to_owned());
    let progress = TrainProgress::Joined { behind };
    record(Event::TrainAdvanced { lane, progress })
}

/// No gates are running in `lane` on a guess that has turned out wrong.
pub fn cancel_if_misplaced(now: &Situation, lane: LaneId, standing: &Standing) -> Rule {
    let slot = Slot::Lane(lane);
    let job = now.jobs.get(&slot);
    match standing {
        Standing::Front { is_placed: false } | Standing::Misplaced(_) | Standing::Unknown
            if job.is_some_and(|job| job.kind == JobKind::Process(Step::Gates)) =>
        {
            cancel(now, slot)
        }
        _ => Continue(()),
    }
}

/// The car in `lane`, which has no job, is at the front and on the real tip.
pub fn reach_tip(run: &Run, now: &Situation, lane: LaneId, standing: &Standing) -> Rule {
    let job = match standing {
        Standing::Unknown | Standing::Tried | Standing::Leaving => return wait(),
        Standing::Misplaced(ground) => Job::Place(own_work(run, lane)?, ground.clone()),
        Standing::Untried => Job::VerifyGuess(assignment(run, lane)?),
        Standing::Front { .. } => match landing(run, lane)? {
            Some(landing) => checkout_is_idle(run, now).map_continue(|()| Job::Rebase(landing))?,
            None => return Continue(()),
        },
    };
    worktrees::prepare(run, lane)?;
    start(Slot::Lane(lane), job)
}

/// What it takes to put the front car on the tip, unless it is there.
fn landing(run: &Run, lane: LaneId) -> Rule<Option<Landing>> {
    let (Some(car), Some(so_far), Some(checkout)) =
        (run.train.car(lane), run.work_in(lane), run.checkout())
    else {
        return wait();
    };
    let work = assignment(run, lane)?;
    let is_rebased = so_far.stage.landing_claim().is_some_and(|it| it.rebased);
    // A winner passed the gates in another lane, perhaps long ago.
    let is_new_winner = matches!(work.subject, WorkItem::Winner { .. }) && !is_rebased;
    if car.own.is_none() && work.base == checkout.base && !is_new_winner {
        return Continue(None);
    }
    let passed = so_far.passed.as_deref();
    Continue(Some(Landing {
        work,
        own: own_work(run, lane)?,
        known: passed.into_iter().chain(&car.gated).cloned().collect(),
        is_checked: is_rebased || matches!(so_far.stage, Stage::Committing(_)),
    }))
}

/// The work in `lane`, without any guess under it.
fn own_work(run: &Run, lane: LaneId) -> Rule<Change> {
    let own = run.train.car(lane).and_then(|car| car.own.clone());
    own.or_else(|| run.lanes.get(&lane).map(Lane::change))
        .map_or_else(wait, Continue)
}

/// The lane, which has no job, holds its own work and no guess.
pub fn leave(run: &Run, lane: LaneId) -> Rule {
    let Some(own) = run.train.car(lane).and_then(|car| car.own.clone()) else {
        return Continue(());
    };
    if run.unready_lane(lane).is_some() {
        let Change { base, tree } = own;
        let progress = TrainProgress::Left { base, tree };
        return record(Event::TrainAdvanced { lane, progress });
    }
    start(Slot::Lane(lane), Job::LeaveTrain(own))
}

/// No work goes on in the checkout, so the front car may move the tip of the branch.
pub fn checkout_is_idle(run: &Run, now: &Situation) -> Rule {
    let work = run.work_in(LaneId::CHECKOUT);
    wait_while(now.is_busy(LaneId::CHECKOUT) || work.is_some_and(|it| it.stage != Stage::Between))
}
