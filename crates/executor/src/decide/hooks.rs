//! When lifecycle hooks run.

use std::ops::ControlFlow::Continue;

use ralph_model::LaneId;
use ralph_model::hooks::HookPoint;
use ralph_model::status::{Ending, RunState};
use ralph_model::turn::Step;

use super::{HookContext, Job, JobKind, Rule, Situation, Slot, cancel_all, end, start, wait_while};
use crate::run::{CheckoutOwnership, Run, Stage};

const LANE: LaneId = LaneId::CHECKOUT;

/// The hooks for the start have run, and so have those for a turn that is about to be taken.
pub fn before_work(run: &Run, now: &Situation) -> Rule {
    wait_while(is_running(now))?;
    if now.is_busy(LANE) {
        return Continue(());
    }
    passed(run, HookPoint::Start, None)?;
    match run.work_in(LANE) {
        Some(work) if work.stage == Stage::Working => passed(run, HookPoint::Iteration, None),
        _ => Continue(()),
    }
}

/// The hooks for this kind of ending have run, with nothing else running beside them.
pub fn before_ending(run: &Run, now: &Situation, ending: &Ending) -> Rule {
    let moment = match ending.state {
        RunState::Done => HookPoint::Complete,
        RunState::Blocked | RunState::Limit | RunState::Failed => HookPoint::Error,
        _ => return Continue(()),
    };
    if run.ownership != CheckoutOwnership::Owned || now.is_stuck() || !has_hooks(run, moment) {
        return Continue(());
    }
    wait_while(is_running(now))?;
    if run.hooks.outcome(moment).is_none() {
        cancel_all(now)?;
    }
    passed(run, moment, Some(ending))
}

/// The hooks for `moment` have run, and none blocked the run.
fn passed(run: &Run, moment: HookPoint, ending: Option<&Ending>) -> Rule {
    match run.hooks.outcome(moment) {
        None if has_hooks(run, moment) => {
            let hat = run.work_in(LANE).and_then(|work| work.subject.hat());
            let job = Job::Hooks(HookContext {
                moment,
                iteration: run.spent.turns + u32::from(moment == HookPoint::Iteration),
                hat: hat.map(str::to_owned),
                ending: ending.cloned(),
            });
            start(Slot::Lane(LANE), job)
        }
        Some(Err(failure)) => end(RunState::Blocked, format!("the hook {failure}")),
        _ => Continue(()),
    }
}

pub fn has_hooks(run: &Run, moment: HookPoint) -> bool {
    !run.workflow.only_reads() && run.settings.hooks.iter().any(|hook| hook.moment == moment)
}

fn is_running(now: &Situation) -> bool {
    now.jobs
        .get(&Slot::Lane(LANE))
        .is_some_and(|job| job.kind == JobKind::Process(Step::Hook))
}
