//! Taking the checkout, leaving it to a person, and taking it back.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use ralph_ipc::{Event, LaneId, Oid, StoryId};
use ralph_project::git::{self, Checkout, Repo, Setup};
use ralph_project::progress;

use super::desk::{Desk, saved_guard};
use super::guard::Guard;
use super::{Context, lanes, memory, notices, planning, tree};
use crate::blocking;
use crate::run::InputFile;

pub async fn prepare(cx: &Arc<Context>) -> Result<Vec<Event>> {
    let (to_update, to_build, to_take) = (cx.clone(), cx.clone(), cx.clone());
    blocking(move || catch_up(&to_update)).await?;
    if cx.origin.options.worktree {
        blocking(move || build_own_checkout(&to_build)).await?;
        if !lanes::set_up(cx).await? {
            return Ok(Vec::new());
        }
    }
    blocking(move || take(&to_take)).await
}

/// A new run may name a branch that was merged long ago.
fn catch_up(cx: &Context) -> Result<()> {
    if cx.base.is_none() && git::find_root(&cx.origin.project).is_some() {
        Repo::open(&cx.origin.project, &cx.operator_env)?.catch_up(&cx.origin.branch)?;
    }
    Ok(())
}

/// The worktree starts from the run's branch if that exists, else from the project as it is committed.
fn build_own_checkout(cx: &Context) -> Result<()> {
    let project = Repo::open(&cx.origin.project, &cx.operator_env)?;
    let existing = project.resolve(&format!("refs/heads/{}", cx.origin.branch))?;
    let start = match &existing {
        Some(tip) => Some(tip.clone()),
        None => project.start_point(&cx.origin.branch, &cx.origin.guarded().paths())?,
    };
    lanes::build(cx, &start.context("--worktree needs a commit to start from; make one first")?)?;
    if existing.is_none() || Guard::read(&cx.dir, &cx.origin.guarded()).is_err() {
        let guard = saved_guard(cx).or_else(|_| Guard::read(&cx.origin.project, &cx.origin.guarded()))?;
        guard.rooted_at(&cx.dir).write()?;
    }
    Ok(())
}

fn take(cx: &Context) -> Result<Vec<Event>> {
    let mut said = Vec::new();
    if git::find_root(&cx.dir).is_none() {
        said.push(format!("made {} a git repository", cx.dir.display()));
        Repo::init(&cx.dir, &cx.operator_env)?;
    }
    let mut checkout = lanes::take(cx)?;
    let mut events = lanes::copy_untracked(cx, &mut checkout)?;
    git_setup(cx, checkout.repo()).note()?;
    let mut base = checkout.head()?.context("the run's branch has no commit")?;
    let mut commit_pending = |checkout: &mut Checkout, message: &str| -> Result<bool> {
        let pending = checkout.snapshot()? != checkout.repo().tree_of(&base)?;
        if pending {
            base = checkout.commit_all(message, &[])?;
        }
        Ok(pending)
    };
    // In a worktree, what is uncommitted is `setup`'s doing.
    if !cx.origin.options.worktree
        && commit_pending(&mut checkout, "chore: keep the changes that were uncommitted when the run began")?
    {
        said.push("committed the uncommitted changes first".to_owned());
    }
    if let InputFile::Stories(file) = &cx.origin.input {
        let archived = progress::archive_if_new_branch(
            &cx.dir,
            file,
            &cx.origin.branch,
            jiff::ZonedDateTime::now().date(),
        )?;
        said.extend(
            archived.folder.map(|folder| format!("archived the last branch's notes in {}", folder.display())),
        );
        if !archived.touched.is_empty() {
            commit_pending(&mut checkout, "chore: archive the previous branch's notes")?;
        }
    }

    let guard = Guard::read(&cx.dir, &cx.origin.guarded())?;
    events.extend(notices(said));
    // The branch may have been there already, with stories done on it.
    events.extend(tree::plan_change(cx, &guard));
    events.extend(planning::news(cx, &guard)?);
    events.push(Event::Prepared { dir: cx.dir.clone(), base: base.clone(), tree: checkout.snapshot()? });
    cx.desk.put(Desk::new(cx, checkout, guard, base)?);
    Ok(events)
}

pub fn release(cx: &Context, own: Option<&StoryId>, vacate: bool) -> Result<Vec<Event>> {
    if vacate { lanes::dismantle(cx) } else { cx.desk.with(cx, |desk| note_how_it_is_left(cx, desk, own)) }
}

fn git_setup<'a>(cx: &Context, repo: &'a Repo) -> Setup<'a> {
    Setup::of(repo, &cx.shared.home.checkout_state(&cx.run, LaneId::CHECKOUT))
}

/// Comes before anything else that asks git. Beside a `--worktree` run, a change may well be a person's.
pub fn guard_git_setup(cx: &Context, desk: &Desk) -> Result<Vec<Event>> {
    let setup = git_setup(cx, desk.checkout.repo());
    Ok(notices(if cx.origin.options.worktree { setup.report()? } else { setup.restore()? }))
}

fn note_how_it_is_left(cx: &Context, desk: &mut Desk, own: Option<&StoryId>) -> Result<Vec<Event>> {
    // A frozen agent's edits to these must not pass for a person's on resuming.
    let mut events = guard_git_setup(cx, desk)?;
    let inspection = desk.guard.inspect(own);
    events.extend(tree::put_back(cx, desk, inspection)?.0);
    let head = desk.checkout.head()?.map_or_else(|| cx.base().cloned(), Ok)?;
    let tree = desk.checkout.snapshot()?;
    desk.checkout.edits_in_submodules()?;
    desk.checkout.refresh_guarded()?;
    desk.checkout.unpin_if_committed()?;
    events.extend(notices(desk.checkout.hidden_sources()?));
    events.push(Event::Released { head, tree });
    Ok(events)
}

pub fn adopt(cx: &Context, desk: &mut Desk, head: &Oid, tree: &Oid) -> Result<Vec<Event>> {
    let adopted = desk.checkout.adopt(cx.base()?, head, tree)?;
    git_setup(cx, desk.checkout.repo()).note()?;
    let guard = Guard::read(&cx.dir, &cx.origin.guarded())?;
    let mut events = notices(adopted.notes);
    events.extend(tree::plan_change(cx, &guard));
    events.extend(planning::news(cx, &guard)?);
    desk.keep(cx, adopted.base.clone(), guard)?;
    memory::adopt(cx);
    let mut changed = adopted.changed;
    changed.truncate(tree::FILES_NAMED);
    events.push(Event::Adopted { base: adopted.base, tree: adopted.tree, changed });
    Ok(events)
}
