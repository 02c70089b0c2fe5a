//! Orders that take work off the branch or put it back: `rollback --to`, `drop` of a done story, and `undo`.
//!
//! Each is worked out twice by the same code. [`check`] does so beside the running turn, and puts the result through
//! the gates. Only then is the checkout taken, and [`carry_out`] applies the result.

mod apply;
mod branch;
mod commits;
mod gate_check;
mod rewrite;
mod undo;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ralph_model::power::{OrderCheck, OrderScope, Power, RollbackTarget};
use ralph_model::{Event, StepId};

use self::apply::Apply;
pub use self::branch::Branch;
use self::gate_check::GateCheck;
use self::rewrite::Outcome;
use super::context::{LaneHandle, Runner, Workdir};
use crate::run::{PendingOrder, Run};
use crate::store::Journal;

pub fn current_order(run: &Run) -> Result<&PendingOrder> {
    run.orders
        .current_order()
        .context("the run has no order to carry out")
}

pub async fn check(
    lane: &LaneHandle,
    runner: &Runner,
    journal: Arc<Journal>,
    run: Arc<Run>,
) -> Result<Event> {
    let seen = run.clone();
    let worked_out = lane.blocking(move |lane| {
        let branch = Branch::as_found(lane, &seen)?;
        work_out(&journal, &seen, &branch).map(|outcome| (branch, outcome))
    });
    let (branch, outcome) = worked_out.await?;
    let pending = current_order(&run)?;
    let mut clearance = OrderCheck {
        base: lane.base.clone(),
        scope: OrderScope::Branch,
        target: None,
        passed: pending.clearance.as_ref().and_then(|it| it.passed.clone()),
    };
    match outcome {
        Outcome::Recorded(event) => return Ok(*event),
        Outcome::Files(scope) => clearance.scope = scope,
        Outcome::Branch(rewrite) => {
            clearance.scope = rewrite.scope;
            clearance.target.clone_from(&rewrite.target);
            let is_untried =
                rewrite.needs_gates && clearance.passed.as_ref() != Some(&rewrite.tree);
            if is_untried && !lane.run.settings.gates.is_empty() {
                match gate_check::check(lane, runner, &run, &branch, &rewrite).await? {
                    GateCheck::Passed => clearance.passed = Some(rewrite.tree),
                    GateCheck::NeedsCheckout => clearance.scope = OrderScope::Trial,
                }
            }
        }
    }
    let order = pending.order.id.clone();
    Ok(Event::OrderChecked { order, clearance })
}

fn work_out(journal: &Journal, run: &Run, branch: &Branch) -> Result<Outcome> {
    let pending = current_order(run)?;
    let rewrite = match &pending.order.power {
        Power::Rollback {
            to: RollbackTarget::Checkpoint(name),
        } => {
            // `HEAD^` means what it did when the order came, whatever has been committed for the user since.
            let known = pending.clearance.as_ref().and_then(|it| it.target.clone());
            let to = known.map_or_else(|| branch.find(name), Ok)?;
            rewrite::rollback(journal, branch, &to)?
        }
        Power::Drop { story, .. } => rewrite::revert(journal, branch, story)?,
        Power::Rollback {
            to: RollbackTarget::Before(earlier),
        } => return undo::work_out(journal, run, branch, earlier),
        other => bail!("`{}` does not change the branch", other.action()),
    };
    Ok(Outcome::Branch(Box::new(rewrite)))
}

pub fn carry_out(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    journal: &Journal,
    step: StepId,
    run: &Run,
) -> Result<Vec<Event>> {
    let pending = current_order(run)?;
    let order = &pending.order;
    let mut apply = Apply { lane, workdir, run };
    if let Power::Rollback {
        to: RollbackTarget::Before(earlier),
    } = &order.power
        && let Some(clearance) = &pending.clearance
    {
        return undo::carry_out(apply, journal, step, earlier, clearance.scope);
    }
    let branch = Branch::in_workdir(lane, apply.workdir, run)?;
    let Outcome::Branch(rewrite) = work_out(journal, run, &branch)? else {
        bail!("`{}` does not change the branch", order.power.action());
    };
    let Power::Drop { story, .. } = &order.power else {
        return apply.rewind(*rewrite);
    };
    let (_, mut events) = apply.under_work(*rewrite)?;
    events.push(Event::StoryDropped {
        story: story.clone(),
        reason: format!("dropped {}", order.signature()),
        base: workdir.base(),
        tree: workdir.checkout.snapshot()?,
        saved: None,
    });
    Ok(events)
}
