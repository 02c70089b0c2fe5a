//! Finds out whether the order in hand can be carried out, before anything is changed for it.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use ralph_model::power::{OrderCheck, OrderScope, Power};
use ralph_model::status::RunStatus;
use ralph_model::{Env, Event, text};

use super::configure;
use super::context::{LaneHandle, RecordedPlan, Runner};
use super::history::{self, Branch, current_order};
use crate::decide::why_not_resumable;
use crate::run::Run;
use crate::shared::Shared;

/// Checks the order, ending no turn and changing no ref or file of the project's. Whatever goes wrong refuses the
/// order.
pub async fn check(
    lane: &LaneHandle,
    runner: &Runner,
    shared: &Shared,
    run: Arc<Run>,
) -> Result<Vec<Event>> {
    let order = current_order(&run)?.order.clone();
    let cleared = |()| Event::OrderChecked {
        order: order.id.clone(),
        clearance: OrderCheck {
            base: lane.base.clone(),
            scope: OrderScope::Branch,
            target: None,
            passed: None,
        },
    };
    let checked = match order.power.clone() {
        power if power.continues_run() => {
            let env = runner.operator_env.clone();
            let checked = lane.blocking(move |lane| check_resume(lane, &env, &run));
            checked.await.map(cleared)
        }
        Power::Drop {
            story,
            criterion: Some(criterion),
        } => {
            let checked = lane.blocking(move |lane| {
                Branch::as_found(lane, &run)?.guarded.edit_stories(|file| {
                    Ok(file.remove_criterion(&story, &criterion, "", Timestamp::now())?)
                })
            });
            checked.await.map(cleared)
        }
        _ => history::check(lane, runner, shared.journal.clone(), run).await,
    };
    let why = match checked {
        Ok(event) => return Ok(vec![event]),
        Err(error) if !runner.is_cancelled() => {
            text::head(&format!("{error:#}"), 4_000).into_owned()
        }
        // The order is checked again, by this executor or the next.
        Err(error) if shared.shutdown.is_cancelled() || order.power.continues_run() => {
            return Err(error);
        }
        Err(_) => {
            "a later order or the time limit cut its check short, so nothing was changed".to_owned()
        }
    };
    let order = order.id;
    Ok(vec![Event::OrderFailed { order, why }])
}

/// Returns a digest of the files that are up for approval, as they now stand. Blocking.
pub fn plan_digest(run: &RunStatus) -> Option<u64> {
    // A file that cannot be read is a state of the plan like any other, and approval says what is wrong with it.
    let read = |file| ralph_tasks::read_text(&run.project.join(file)).unwrap_or_default();
    let texts: Vec<_> = run.to_approve.iter().map(read).collect();
    (!texts.is_empty()).then(|| text::digest(texts.join("\0").as_bytes()))
}

/// Reads what the run would go on with. Taking the checkout back commits the user's edits, so this comes first.
fn check_resume(lane: &LaneHandle, env: &Env, run: &Run) -> Result<()> {
    let shown = current_order(run)?
        .order
        .subject
        .as_ref()
        .and_then(|it| it.plan);
    ensure!(
        shown.is_none() || shown == plan_digest(&run.status()),
        "the plan's files have changed since they were shown to you; read them again, as `ralph status` lists them"
    );
    // Another branch's files say nothing of the run's, and taking the checkout back reports what is wrong with git.
    let branch = lane
        .open_repo(&lane.dir)
        .and_then(|repo| Ok(repo.current_branch()?));
    if !branch.is_ok_and(|branch| branch.as_ref() == Some(&run.origin.branch)) {
        return Ok(());
    }
    let guarded = lane.found_guarded()?;
    let plan = RecordedPlan::of(run);
    plan.documents_changed(&guarded)?;
    let mut settings = configure::preview(lane, env)?;
    if plan.drafted().is_some() {
        guarded.apply_planned_gates(&mut settings)?;
    }
    let resumed = Run {
        settings: Arc::new(settings),
        ..run.clone()
    };
    why_not_resumable(&resumed).map_or(Ok(()), |why| Err(anyhow!(why)))
}
