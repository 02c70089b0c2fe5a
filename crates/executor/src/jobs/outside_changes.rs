//! What no turn explains is a person's: noticing it around every job, and building on it or handing the checkout over.
//!
//! The reflog tells who moved a ref. For files there is only the time: a heartbeat runs while a job is at work in the
//! checkout, and what changed while none was is someone else's. A crash is just a gap whose start is less sure.

use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use ralph_git::commit_message::trailer_value;
use ralph_git::{ForeignChanges, HandedOver, Heartbeat, LastActive, Refs, Repo};
use ralph_model::event::Dispute;
use ralph_model::{Event, LaneId, Oid, StoryId, text};

use super::commit::STORY_TRAILER;
use super::snapshot::{FILES_NAMED, plan_change};
use super::workdir::Workdir;
use super::{Context, handover, notices, planning, worktrees};
use crate::blocking;
use crate::decide::Job;
use crate::guarded_files::GuardedFiles;

/// What a job does with the files of the run's checkout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Nothing, or it sees to a person's changes itself.
    None,
    Read,
    Write,
}

impl Access {
    pub fn of(job: &Job, lane: LaneId) -> Self {
        match job {
            _ if lane != LaneId::CHECKOUT => Self::None,
            Job::Prepare
            | Job::Adopt { .. }
            | Job::Configure
            | Job::Reload
            | Job::CheckOrder(_) => Self::None,
            Job::Review { .. } => Self::Read,
            _ => Self::Write,
        }
    }
}

/// The file that a step's shim keeps fresh, where a person may be working too.
pub fn heartbeat_file(cx: &Context) -> Option<PathBuf> {
    (cx.lane == LaneId::CHECKOUT && cx.workdir.has_workers())
        .then(|| heartbeat(cx).file().to_owned())
}

/// Runs `job`, unless someone else has changed the checkout. The events then say what came of that, and the job is
/// started again if it is still wanted.
pub async fn watch(
    access: Access,
    cx: &Arc<Context>,
    job: impl Future<Output = Result<Vec<Event>>>,
) -> Result<Vec<Event>> {
    let result = match access {
        Access::Read | Access::Write if cx.checkout.owned => watch_files(access, cx, job).await,
        _ => job.await,
    };
    match result {
        Err(error)
            if matches!(
                error.downcast_ref(),
                Some(ralph_git::Error::ChangedByOthers)
            ) =>
        {
            let checkout = cx.in_checkout();
            let resolved = blocking(move || {
                checkout.workdir.unchecked(&checkout, |workdir| {
                    resolve(&checkout, workdir, Need::Files)
                })
            });
            resolved.await?.ok_or(error)
        }
        other => other,
    }
}

async fn watch_files(
    access: Access,
    cx: &Arc<Context>,
    job: impl Future<Output = Result<Vec<Event>>>,
) -> Result<Vec<Event>> {
    let is_alone = cx.workdir.enter();
    let to_check = cx.clone();
    let found = blocking(move || if is_alone { check(&to_check) } else { Ok(None) }).await;
    if access == Access::Read || !matches!(found, Ok(None)) {
        cx.workdir.exit();
        return if let Some(events) = found? {
            Ok(events)
        } else {
            job.await
        };
    }
    record(cx, Heartbeat::start).await;
    let result = tokio::select! {
        result = job => result,
        never = keep_beating(cx) => match never {},
        never = cancel_on_switch(cx) => match never {},
        never = keep_noting_removals(cx) => match never {},
    };
    if cx.workdir.exit() {
        record(cx, Heartbeat::stop).await;
    }
    result
}

async fn keep_beating(cx: &Context) -> Infallible {
    loop {
        cx.leash.sleep(Heartbeat::INTERVAL).await;
        record(cx, Heartbeat::beat).await;
    }
}

/// Lets the step's removals of a person's files be told, after a crash, from the person's own.
async fn keep_noting_removals(cx: &Context) -> Infallible {
    loop {
        cx.leash.sleep(Heartbeat::INTERVAL).await;
        let workdir = cx.workdir.clone();
        let noted = blocking(move || {
            Ok(workdir
                .if_open(|workdir| workdir.checkout.note_removals())
                .transpose()?)
        });
        if let Err(error) = noted.await {
            tracing::debug!(
                "run {} could not note which files are gone: {error:#}",
                cx.run
            );
        }
    }
}

/// Ends the job once a person has switched branches under it, or it would go on working among their files.
async fn cancel_on_switch(cx: &Arc<Context>) -> Infallible {
    while !cx.leash.is_cancelled() {
        cx.leash.sleep(Heartbeat::INTERVAL).await;
        let workdir = cx.workdir.clone();
        // Whatever is wrong with git is for the next job to find.
        let switched = blocking(move || {
            Ok(workdir.if_open(|workdir| workdir.checkout.was_switched_by_others()))
        })
        .await;
        if let Ok(Some(Ok(true))) = switched {
            cx.leash.cancel();
        }
    }
    std::future::pending().await
}

/// A beat that is lost can only make the run pause later, so it fails no job.
async fn record(cx: &Context, beat: fn(&Heartbeat) -> ralph_git::Result<()>) {
    let heartbeat = heartbeat(cx);
    if let Err(error) = blocking(move || Ok(beat(&heartbeat)?)).await {
        tracing::debug!("run {} missed a heartbeat: {error:#}", cx.run);
    }
}

fn heartbeat(cx: &Context) -> Heartbeat {
    Heartbeat::of(&cx.shared.home.checkout_state(&cx.run, LaneId::CHECKOUT))
}

/// For a run that was stored without a heartbeat, the last prompt or output stands in.
pub fn last_active(cx: &Context) -> LastActive {
    heartbeat(cx).last().unwrap_or_else(|| {
        let logs = fs::read_dir(cx.shared.home.logs(&cx.run))
            .into_iter()
            .flatten()
            .flatten();
        let written = logs.filter_map(|log| log.metadata().ok()?.modified().ok());
        LastActive::Working(written.max().unwrap_or(SystemTime::UNIX_EPOCH))
    })
}

fn check(cx: &Context) -> Result<Option<Vec<Event>>> {
    if cx.origin.options.worktree && !worktrees::is_built(cx) {
        return Ok(None);
    }
    let was_idle = last_active(cx).leaves_a_gap_before(SystemTime::now());
    cx.workdir.unchecked(cx, |workdir| {
        match workdir.checkout.require_own_refs(cx.base()?) {
            Ok(()) if !was_idle || workdir.checkout.is_head_damaged() => Ok(None),
            Ok(()) | Err(ralph_git::Error::ChangedByOthers) => resolve(cx, workdir, Need::Nothing),
            Err(error) => Err(error.into()),
        }
    })
}

/// What the job that met the changes needs.
#[derive(PartialEq)]
enum Need {
    Nothing,
    /// It could not work around them, so even a new untracked file may be in its way.
    Files,
}

/// None if the job can go ahead.
fn resolve(cx: &Context, workdir: &mut Workdir, need: Need) -> Result<Option<Vec<Event>>> {
    let base = cx.base()?;
    let last = last_active(cx);
    let since = last.until();
    let setup = match cx.origin.options.worktree {
        true => None,
        false => handover::git_setup(cx, workdir.checkout.repo()).changed_after(since)?,
    };
    if setup.is_none() {
        for notice in handover::guard_git_setup(cx, workdir)? {
            cx.noted.send(notice).ok();
        }
    }
    workdir.checkout.excuse_deleted_origin()?;
    if let Refs::Extended(theirs) = workdir.checkout.whose_refs(base)?
        && let Some(events) = build_on(cx, workdir, &theirs, since)?
    {
        return Ok(Some(events));
    }

    let found =
        workdir
            .checkout
            .foreign_changes(base, cx.checkout.tree.as_ref().unwrap_or(base), since)?;
    let newer = workdir.newer_guarded_files(cx, since);
    if found.refs == Refs::Own && newer.is_empty() && setup.is_none() {
        if found.files.is_empty() {
            return Ok(None);
        }
        // Unless a turn that was cut short may have made them, they are the person's, and need no commit.
        let is_no_turns = matches!(last, LastActive::Stopped(_)) || found.are_all_open;
        if found.are_only_untracked && is_no_turns && need == Need::Nothing {
            workdir.checkout.adopt(base, base, &found.tree)?;
            return Ok(None);
        }
    }
    hand_over(cx, workdir, &found, newer, setup).map(Some)
}

/// Goes on from a person's commits. None if they leave the run without a task file that it can read.
fn build_on(
    cx: &Context,
    workdir: &mut Workdir,
    theirs: &Oid,
    since: SystemTime,
) -> Result<Option<Vec<Event>>> {
    let base = cx.base()?;
    let repo = workdir.checkout.repo().clone();
    let Ok((mut guarded, committed)) = workdir.guarded.with_commits(&repo, base, theirs) else {
        return Ok(None);
    };
    let mut events = notices([format!(
        "The run goes on from your commit {}.",
        theirs.short()
    )]);
    events.extend(reopen_unchecked(cx, &repo, theirs, &mut guarded)?);
    // Only those that have nothing else in them, which an agent or a person may have added.
    let mut current = guarded.files_as_in(&repo, theirs)?;
    current.extend(guarded.files_as_in(&repo, base)?);
    let mut others = guarded.changed_files();
    others.retain(|path| !(committed.contains(path) && current.contains(path)));
    guarded.write_except(&others)?;

    workdir.checkout.catch_up_with(base, theirs)?;
    let tree = workdir
        .checkout
        .foreign_changes(base, cx.checkout.tree.as_ref().unwrap_or(base), since)?
        .tree;
    events.extend(plan_change(cx, &guarded));
    events.extend(planning::news(cx, &guarded)?);
    workdir.keep(cx, theirs.clone(), guarded)?;
    let changed = repo
        .changes(base, theirs)?
        .into_iter()
        .map(|change| change.path)
        .take(FILES_NAMED)
        .collect();
    events.push(Event::CheckoutAdopted {
        base: theirs.clone(),
        tree,
        changed,
    });
    Ok(Some(events))
}

/// An agent marks its story to claim it, and a person's commit or edit may have taken that mark along. Unmarks each
/// story in flight that has no checkpoint up to `tip`.
pub fn reopen_unchecked(
    cx: &Context,
    repo: &Repo,
    tip: &Oid,
    guarded: &mut GuardedFiles,
) -> Result<Vec<Event>> {
    let checkpoints = repo.trailers(&format!("{}..{tip}", cx.base()?), STORY_TRAILER)?;
    let was_done = |id: &StoryId| {
        cx.plan
            .iter()
            .flat_map(|plan| &plan.stories)
            .any(|story| story.done && story.id == *id)
    };
    let mut said = Vec::new();
    for id in cx.checkout.in_flight.iter().filter(|id| !was_done(id)) {
        let is_marked = guarded.plan().is_some_and(|plan| {
            plan.stories
                .iter()
                .any(|story| story.done && story.id == *id)
        });
        if is_marked
            && checkpoints
                .iter()
                .all(|(_, story)| *story != trailer_value(id.as_str()))
        {
            guarded.mark(id, false)?;
            said.push(format!(
                "{id} was marked as done, perhaps by its agent, and stays open until it has passed its checks"
            ));
        }
    }
    Ok(notices(said))
}

/// Leaves the checkout to a person, with the agent's edits to Ralph's files undone, so that all the rest is theirs.
fn hand_over(
    cx: &Context,
    workdir: &mut Workdir,
    found: &ForeignChanges,
    mut newer: Vec<PathBuf>,
    setup: Option<String>,
) -> Result<Vec<Event>> {
    let base = cx.base()?;
    let repo = workdir.checkout.repo().clone();
    let HandedOver {
        head,
        tree,
        attempt,
        unchecked,
        saved,
    } = workdir
        .checkout
        .hand_over(base, found, &cx.rescue_name("found", &cx.step.to_string()))?;
    workdir.checkout.suspend_step()?;
    let switched = match workdir.checkout.head()?.filter(|_| found.refs != Refs::Own) {
        Some(commit) => workdir.guarded.files_as_in(&repo, &commit)?,
        None => Vec::new(),
    };
    workdir
        .guarded
        .write_except(&[&newer[..], &switched[..]].concat())?;
    newer.retain(|path| !switched.contains(path));
    handover::git_setup(cx, &repo).note()?;

    let mut what = Vec::new();
    let mut remedy = Vec::new();
    if found.refs != Refs::Own {
        what.push(match &found.refs {
            Refs::Moved(how) => how.clone(),
            _ => "a new commit leaves the run without a task file that it can read".to_owned(),
        });
        remedy.push(remedy_for_refs(cx));
        remedy.extend((!attempt.is_empty()).then(|| {
            format!(
                "The changes to {} count as the agent's",
                text::some_of(&attempt)
            )
        }));
    }
    let files = found
        .files
        .iter()
        .cloned()
        .chain(newer.iter().map(|path| path.display().to_string()));
    let mut files: Vec<_> = files.chain(setup).collect();
    if !files.is_empty() {
        what.push(format!(
            "{} changed, and no turn explains that",
            text::some_of(&files)
        ));
        let outcome = match found.refs {
            Refs::Own => {
                "`ralph resume` takes those changes as yours: edits get a commit of their own, and new files"
            }
            _ => "New files",
        };
        remedy.push(format!(
            "{outcome} stay untracked. Undo any that are an agent's first"
        ));
    }
    let what = what.join(", and ");
    let saved = text::some_of(&saved);
    let mut events = notices([format!(
        "left {} as it was found, and saved it in {saved}: {what}",
        cx.dir.display()
    )]);
    files.extend(unchecked);
    files.truncate(FILES_NAMED);
    let dispute = Dispute {
        reason: text::line(&format!("{what}. {}", remedy.join(". ")), 2_000),
        files,
    };
    events.push(handover::released(cx, workdir, head, tree, Some(dispute))?);
    Ok(events)
}

pub fn remedy_for_refs(cx: &Context) -> String {
    format!(
        "Finish what you are doing, and commit or stash your edits; `ralph resume` then goes on from the branch {} as \
         it is",
        cx.origin.branch
    )
}
