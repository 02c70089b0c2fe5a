//! Finding out whether the order in hand can be carried out, before anything is changed for it.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, ensure};
use jiff::Timestamp;
use ralph_git::Repo;
use ralph_model::power::{Action, Clearance, Power, Scope};
use ralph_model::status::RunStatus;
use ralph_model::{Event, text};

use super::{Context, configure, history, planning};
use crate::blocking;
use crate::decide::why_not_resumable;
use crate::guarded_files::GuardedFiles;
use crate::run::{Pending, Run};

/// No turn is ended, and no ref or file of the project's is changed. Whatever goes wrong refuses the order.
pub async fn check(cx: &Arc<Context>, run: Arc<Run>) -> Result<Vec<Event>> {
    let order = in_hand(&run)?.order.clone();
    let shared = cx.clone();
    let seen = run.clone();
    let plain = Clearance {
        base: cx.base.clone(),
        scope: Scope::Branch,
        target: None,
        passed: None,
    };
    let cleared = |()| {
        vec![Event::OrderChecked {
            order: order.id.clone(),
            clearance: plain,
        }]
    };
    let checked = match order.power.clone() {
        Power::Resume { .. } => blocking(move || resume(&shared, &seen)).await.map(cleared),
        Power::Drop {
            story,
            criterion: Some(criterion),
        } => blocking(move || {
            let mut guarded = history::Branch::as_found(&shared, &seen)?.guarded;
            guarded.edit_stories(|file| {
                Ok(file.remove_criterion(&story, &criterion, "", Timestamp::now())?)
            })
        })
        .await
        .map(cleared),
        _ => history::check(cx, run).await,
    };
    let why = match checked {
        Ok(events) => return Ok(events),
        Err(error) if !cx.leash.is_cancelled() => {
            text::head(&format!("{error:#}"), 4_000).into_owned()
        }
        // It is checked again, by this executor or the next.
        Err(error)
            if cx.shared.leaving.is_cancelled() || order.power.action() == Action::Resume =>
        {
            return Err(error);
        }
        Err(_) => {
            "a later order or the time limit cut its check short, so nothing was changed".to_owned()
        }
    };
    Ok(vec![Event::OrderFailed {
        order: order.id,
        why,
    }])
}

pub fn in_hand(run: &Run) -> Result<&Pending> {
    run.orders
        .in_hand()
        .context("the run has no order to carry out")
}

/// Of the files that are up for approval, as they now stand. Blocking.
pub fn plan_digest(run: &RunStatus) -> Option<u64> {
    // One that cannot be read is a state of the plan like any other, and approval says what is wrong with it.
    let texts = run
        .to_approve
        .iter()
        .map(|file| ralph_tasks::read_text(&run.project.join(file)).unwrap_or_default());
    (!run.to_approve.is_empty())
        .then(|| text::digest(texts.collect::<Vec<_>>().join("\0").as_bytes()))
}

/// Reads what the run would go on with. Taking the checkout back commits a person's edits, so this comes first.
fn resume(cx: &Context, run: &Run) -> Result<()> {
    let origin = &cx.origin;
    let subject = in_hand(run)?.order.subject.as_ref();
    ensure!(
        subject
            .and_then(|subject| subject.plan)
            .is_none_or(|seen| Some(seen) == plan_digest(&run.status())),
        "the plan's files have changed since they were shown to you; read them again, as `ralph status` lists them"
    );
    let repo = Repo::open(&cx.dir, &cx.operator_env);
    // Another branch's files say nothing of the run's, and taking the checkout back reports what is wrong with git.
    if !repo
        .and_then(|repo| repo.current_branch())
        .is_ok_and(|branch| branch.as_ref() == Some(&origin.branch))
    {
        return Ok(());
    }
    let guarded = GuardedFiles::read(&cx.dir, &origin.guarded())?;
    planning::news(cx, &guarded)?;
    let mut settings = configure::preview(cx)?;
    if cx
        .planning
        .as_ref()
        .is_some_and(|planning| planning.is_drafted())
    {
        settings = planning::with_planned_gates(settings, &guarded)?;
    }
    why_not_resumable(&Run {
        settings: Arc::new(settings),
        ..run.clone()
    })
    .map_or(Ok(()), |why| Err(anyhow!(why)))
}
