//! Orders that take work off the branch or put it back: `rollback --to`, `drop` of a done story, and `undo`.
//!
//! Each is worked out twice by the same code. [`check`] does so beside the running turn, and puts the result through
//! the gates. Only then is the checkout taken, and [`carry_out`] makes it so.

mod branch;
mod commits;
mod gate_check;
mod rewrite;
mod undo;

use std::sync::Arc;

use anyhow::{Result, bail};
use ralph_model::power::{Clearance, Power, Scope, Target};
use ralph_model::{Event, LaneId, Oid, StoryId, text};

pub use self::branch::Branch;
use self::gate_check::Verdict;
use self::rewrite::{Landing, Rewrite};
use super::check_order::in_hand;
use super::workdir::Workdir;
use super::{Context, notices, planning, snapshot};
use crate::blocking;
use crate::run::{Pending, Run};

/// What an order comes to, on the branch as it stands.
enum Outcome {
    /// No file changes, so this event is all of it.
    Recorded(Box<Event>),
    /// Files change that no gate has to see: uncommitted work, or the plan.
    Files(Scope),
    Branch {
        scope: Scope,
        target: Option<Oid>,
        rewrite: Box<Rewrite>,
    },
}

pub async fn check(cx: &Arc<Context>, run: Arc<Run>) -> Result<Vec<Event>> {
    let shared = cx.clone();
    let seen = run.clone();
    let (branch, outcome) = blocking(move || {
        let branch = Branch::as_found(&shared, &seen)?;
        work_out(&shared, &seen, &branch).map(|outcome| (branch, outcome))
    })
    .await?;
    let Pending {
        order,
        clearance: earlier,
        ..
    } = in_hand(&run)?;
    let (mut scope, target, rewrite) = match outcome {
        Outcome::Recorded(event) => return Ok(vec![*event]),
        Outcome::Files(scope) => (scope, None, None),
        Outcome::Branch {
            scope,
            target,
            rewrite,
        } => (scope, target, Some(*rewrite)),
    };
    let mut passed = earlier.as_ref().and_then(|earlier| earlier.passed.clone());
    let is_untried =
        |rewrite: &Rewrite| rewrite.needs_gates && passed.as_ref() != Some(&rewrite.tree);
    if let Some(rewrite) = rewrite
        .filter(is_untried)
        .filter(|_| !cx.settings.gates.is_empty())
    {
        match gate_check::judge(cx, &run, &branch, &rewrite).await? {
            Verdict::Passed => passed = Some(rewrite.tree),
            Verdict::NeedsCheckout => scope = Scope::Trial,
        }
    }
    let clearance = Clearance {
        base: cx.base.clone(),
        scope,
        target,
        passed,
    };
    Ok(vec![Event::OrderChecked {
        order: order.id.clone(),
        clearance,
    }])
}

fn work_out(cx: &Context, run: &Run, branch: &Branch) -> Result<Outcome> {
    let Pending {
        order, clearance, ..
    } = in_hand(run)?;
    match &order.power {
        Power::Rollback {
            to: Target::Checkpoint(name),
        } => {
            // `HEAD^` means what it did when the order came, whatever has been committed for the person since.
            let known = clearance
                .as_ref()
                .and_then(|clearance| clearance.target.clone());
            let to = known.map_or_else(|| branch.find(cx, name), Ok)?;
            let rewrite = Box::new(rewrite::rollback(cx, branch, &to)?);
            Ok(Outcome::Branch {
                scope: Scope::Run,
                target: Some(to),
                rewrite,
            })
        }
        Power::Drop { story, .. } => {
            let rewrite = Box::new(rewrite::revert(cx, branch, story)?);
            Ok(Outcome::Branch {
                scope: Scope::Branch,
                target: None,
                rewrite,
            })
        }
        Power::Rollback {
            to: Target::Before(earlier),
        } => undo::work_out(cx, run, branch, earlier),
        other => bail!("`{}` does not change the branch", other.action()),
    }
}

pub fn carry_out(cx: &Context, workdir: &mut Workdir, run: &Run) -> Result<Vec<Event>> {
    let Pending {
        order, clearance, ..
    } = in_hand(run)?;
    if let (
        Power::Rollback {
            to: Target::Before(earlier),
        },
        Some(clearance),
    ) = (&order.power, clearance)
    {
        return undo::carry_out(cx, workdir, run, earlier, clearance.scope);
    }
    let branch = Branch::in_workdir(cx, workdir, run)?;
    let Outcome::Branch { rewrite, .. } = work_out(cx, run, &branch)? else {
        bail!("`{}` does not change the branch", order.power.action());
    };
    let Power::Drop { story, .. } = &order.power else {
        return rewind(cx, workdir, run, *rewrite);
    };
    let (_, mut events) = land_under_work(cx, workdir, run, *rewrite)?;
    let reason = format!("dropped {}", order.signature());
    let base = workdir.base();
    let tree = workdir.checkout.snapshot()?;
    events.push(Event::StoryDropped {
        story: story.clone(),
        reason,
        base,
        tree,
        saved: None,
    });
    Ok(events)
}

/// Lands `rewrite` in place of all work in flight.
fn rewind(cx: &Context, workdir: &mut Workdir, run: &Run, rewrite: Rewrite) -> Result<Vec<Event>> {
    let from = cx.base()?.clone();
    let theirs = rewrite.kept.clone();
    // With no attempt in the checkout, what is uncommitted there is no work of the run's.
    let (saved, mut events) = match run.work_in(LaneId::CHECKOUT) {
        Some(_) => (land(cx, workdir, run, rewrite)?.0, Vec::new()),
        None => land_under_work(cx, workdir, run, rewrite)?,
    };
    let base = workdir.base();
    let tree = workdir.checkout.snapshot()?;
    let guarded = &workdir.guarded;
    let stories = guarded
        .plan()
        .iter()
        .flat_map(|plan| &plan.stories)
        .collect::<Vec<_>>();
    let mut done: Vec<StoryId> = stories
        .iter()
        .filter(|story| story.done)
        .map(|story| story.id.clone())
        .collect();
    if cx.planning.is_some() {
        let archived = commits::stories_done(workdir.checkout.repo(), &base, &cx.run)?.into_iter();
        done.extend(archived.filter(|id| stories.iter().all(|story| story.id != *id)));
    }
    events.push(Event::RunRewound {
        from,
        base,
        tree,
        done,
        saved,
        theirs,
    });
    events.extend(plan_news(cx, workdir)?);
    Ok(events)
}

fn plan_news(cx: &Context, workdir: &Workdir) -> Result<Option<Event>> {
    Ok(planning::news(cx, &workdir.guarded)?
        .or_else(|| snapshot::plan_change(cx, &workdir.guarded)))
}

/// Lands `rewrite`, and keeps the checkout's uncommitted work on top of it.
fn land_under_work(
    cx: &Context,
    workdir: &mut Workdir,
    run: &Run,
    rewrite: Rewrite,
) -> Result<(Option<String>, Vec<Event>)> {
    let (saved, work) = land(cx, workdir, run, rewrite)?;
    let parent = cx.base()?;
    let base = workdir.base();
    if work == workdir.checkout.repo().tree_of(parent)? {
        return Ok((saved, Vec::new()));
    }
    let conflicts = workdir.checkout.replay(parent, &work, &base)?;
    let said = saved
        .as_ref()
        .filter(|_| !conflicts.is_empty())
        .map(|saved| {
            format!(
                "the uncommitted changes to {} no longer fit; `git show {saved}` has them",
                text::some_of(&conflicts)
            )
        });
    Ok((saved, notices(said)))
}

/// Takes the branch and the files to `rewrite`. Returns the ref that holds what left them, and the snapshot before.
fn land(
    cx: &Context,
    workdir: &mut Workdir,
    run: &Run,
    rewrite: Rewrite,
) -> Result<(Option<String>, Oid)> {
    let Rewrite {
        tree,
        guarded,
        landing,
        ..
    } = rewrite;
    let work = workdir.checkout.snapshot()?;
    let commit = match landing {
        Landing::Move(commit) => commit,
        Landing::Commit(message) => {
            // A crash may have left the branch elsewhere.
            workdir.checkout.uncommit(cx.base()?)?;
            guarded.write()?;
            let drafted =
                workdir
                    .checkout
                    .draft_commit(&tree, &guarded.committed_paths(), &message);
            workdir.guarded.write()?;
            drafted?
        }
    };
    let order = &in_hand(run)?.order;
    let name = cx.rescue_name(order.power.action().name(), order.id.as_str());
    let (saved, _) = workdir.set_aside(
        cx,
        &name,
        "Keep what an order took out of the checkout",
        &commit,
    )?;
    guarded.write()?;
    workdir.keep(cx, commit, guarded)?;
    Ok((saved, work))
}
