//! Going back on checkpoints.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail, ensure};
use ralph_ipc::plan::Plan;
use ralph_ipc::{Event, Oid, StoryId, VoteId, text};
use ralph_project::commit_message::{Message, trailer_value};
use ralph_project::git::Repo;
use ralph_project::tasks::TaskFile;

use super::commit::{RUN_TRAILER, STORY_TRAILER};
use super::desk::Desk;
use super::guard::Guard;
use super::{Context, planning};

const DROPPED_TRAILER: &str = "Ralph-Dropped";
const COMMITS_NAMED: usize = 50;

/// Moves the branch to a story's checkpoint or a commit: back, or forward again to undo that.
pub fn rewind(cx: &Context, desk: &mut Desk, target: &str) -> Result<Vec<Event>> {
    let (repo, from) = (desk.checkout.repo().clone(), cx.base()?.clone());
    let is_story =
        desk.guard.plan().is_some_and(|plan| plan.stories.iter().any(|story| story.id.as_str() == target));
    let to = match checkpoint_of(&repo, &from, &target.into()) {
        found if is_story => found?,
        // Its PRD has been archived.
        Ok(checkpoint) if cx.planning.is_some() => checkpoint,
        _ => repo.resolve(target)?.with_context(|| {
            format!(
                "`{}` is neither a story of this run nor a commit; `git log` shows the checkpoints",
                text::line(target, 100)
            )
        })?,
    };
    ensure!(
        repo.is_ancestor(&to, &from)?
            || repo.is_ancestor(&from, &to)?
            || !repo.trailers(&format!("{to}^!"), STORY_TRAILER)?.is_empty(),
        "commit {} is neither in the history of {} nor a checkpoint; `git log` shows those that are",
        to.short(),
        cx.origin.branch
    );

    let named = |range: String, key| -> Result<BTreeSet<String>> {
        Ok(repo.trailers(&range, key)?.into_iter().map(|(_, story)| story).collect())
    };
    let (lost, gained) =
        (named(format!("{to}..{from}"), STORY_TRAILER)?, named(format!("{from}..{to}"), STORY_TRAILER)?);
    let undropped = named(format!("{to}..{from}"), DROPPED_TRAILER)?;
    let mut guard = desk.guard.with_plan_moved(&repo, &from, &to)?;
    let is_as_committed = guard.plan() != desk.guard.plan();
    let mut done = Vec::new();
    for story in guard.plan().cloned().iter().flat_map(|plan| &plan.stories) {
        let name = trailer_value(story.id.as_str());
        let is_done = match is_as_committed {
            true => story.done,
            false => {
                gained.contains(&name) || ((story.done || undropped.contains(&name)) && !lost.contains(&name))
            }
        };
        if is_done != story.done {
            guard.mark(&story.id, is_done)?;
        }
        done.extend(is_done.then(|| story.id.clone()));
    }
    if cx.planning.is_some() {
        done.extend(archived_stories(cx, &repo, &to, guard.plan())?);
    }
    let reopened = reopen_studies(cx, &repo, &to, &mut guard)?;
    guard.rewind_notes(&repo, &to)?;

    let charted = planning::news(cx, &guard)
        .with_context(|| format!("the run has no plan to go on with at commit {}", to.short()))?;

    let theirs = repo.commits_by_others(&format!("{to}..{from}"), COMMITS_NAMED)?;
    let theirs = theirs.iter().map(|commit| text::line(commit, 100)).collect();
    let name = cx.rescue_name("rollback", from.short());
    let (saved, tree) = desk.set_aside(cx, &name, "Keep what a rollback took off the branch", &to)?;
    guard.write()?;
    desk.keep(cx, to.clone(), guard)?;
    Ok([Event::Rewound { from, base: to, tree, done, saved, theirs }]
        .into_iter()
        .chain(reopened)
        .chain(charted)
        .collect())
}

/// Reports and winning approaches go with their commits, so a story is studied again.
fn reopen_studies(cx: &Context, repo: &Repo, to: &Oid, guard: &mut Guard) -> Result<Option<Event>> {
    let Some((path, before)) = cx.origin.input.path().zip(guard.plan().cloned()) else { return Ok(None) };
    if let Some(Ok(earlier)) =
        repo.blob(to, &path.to_string_lossy())?.map(|bytes| TaskFile::parse_as(path, bytes, &before.layout))
    {
        guard.edit_stories(|file| Ok(file.reopen_topics(earlier.plan())?))?;
    }
    Ok(guard.plan().filter(|plan| **plan != before).map(|plan| Event::PlanChanged { plan: plan.clone() }))
}

/// Commits the opposite of a done story's checkpoint.
pub fn revert(
    cx: &Context,
    desk: &mut Desk,
    story: StoryId,
    reason: String,
    order: VoteId,
) -> Result<Vec<Event>> {
    let base = cx.base()?;
    let checkpoint = checkpoint_of(desk.checkout.repo(), base, &story)?;
    let name = cx.rescue_name("drop", order.as_str());
    let (saved, tree) =
        desk.set_aside(cx, &name, "Keep the work that was in flight when a story was dropped", base)?;
    let mut events = Vec::from_iter(saved.is_some().then_some(Event::Undone { lane: cx.lane, saved, tree }));

    if let Err(conflicts) = desk.checkout.revert(&checkpoint)? {
        let why = format!(
            "later work builds on {story} in {}, so it cannot be taken out alone; use `ralph rollback --to` or \
             `ralph repair`",
            text::some_of(&conflicts)
        );
        events.push(Event::OrderFailed { order, why });
        return Ok(events);
    }
    let mut guard = desk.guard.clone();
    guard.mark(&story, false)?;
    guard.write()?;
    let body = format!("This takes out {checkpoint}, {}.", text::line(&reason, 500));
    let trailers = &[(DROPPED_TRAILER, story.as_str())];
    let message =
        Message { kind: "revert", id: story.as_str(), title: "drop a story", body: &body, trailers }.text();
    let base = desk.checkout.commit_all(&message, &guard.committed_paths())?;
    desk.keep(cx, base.clone(), guard)?;
    events.push(Event::Dropped { story, reason, base, tree: desk.checkout.snapshot()?, saved: None });
    Ok(events)
}

/// The stories that this run had done by the commit `tip`, in PRDs before the one `in_hand`.
fn archived_stories(cx: &Context, repo: &Repo, tip: &Oid, in_hand: Option<&Plan>) -> Result<Vec<StoryId>> {
    let trailers = |key| repo.trailers(tip.as_str(), key);
    let (runs, dropped) = (trailers(RUN_TRAILER)?, trailers(DROPPED_TRAILER)?);
    let ours: BTreeSet<_> =
        runs.iter().filter(|(_, run)| run == cx.run.as_str()).map(|(commit, _)| commit).collect();
    let in_hand = in_hand.iter().flat_map(|plan| &plan.stories).map(|story| trailer_value(story.id.as_str()));
    let others: BTreeSet<_> = in_hand.chain(dropped.into_iter().map(|(_, story)| story)).collect();
    let mut checkpoints = trailers(STORY_TRAILER)?;
    checkpoints.retain(|(commit, story)| ours.contains(commit) && !others.contains(story));
    Ok(checkpoints.into_iter().map(|(_, story)| story.into()).collect())
}

fn checkpoint_of(repo: &Repo, tip: &Oid, story: &StoryId) -> Result<Oid> {
    let wanted = trailer_value(story.as_str());
    match repo.trailers(tip.as_str(), STORY_TRAILER)?.into_iter().find(|(_, named)| *named == wanted) {
        Some((commit, _)) => Ok(commit),
        None => bail!("{story} has no checkpoint on the branch: it is not done, or Ralph did not do it"),
    }
}
