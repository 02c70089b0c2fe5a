//! Making a worktree again after something else has removed it.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use ralph_model::{Event, Oid};

use crate::blocking;
use crate::jobs::workdir::{Workdir, saved_guarded_files};
use crate::jobs::{Context, notices, unless_absent, worktrees};

/// Rebuilds the lane's worktree with the work last seen in it. `None` if it is there, and the job can go ahead.
pub async fn if_removed(cx: &Arc<Context>) -> Result<Option<Vec<Event>>> {
    let Some(tree) = cx.tree.clone().filter(|_| cx.dir != cx.origin.project) else {
        return Ok(None);
    };
    let to_check = cx.clone();
    let to_build = cx.clone();
    let to_fill = cx.clone();
    if blocking(move || Ok(worktrees::is_built(&to_check))).await? {
        return Ok(None);
    }
    let remains = blocking(move || build(&to_build)).await?;
    // A run that is ending needs the files, and cannot wait for `setup`.
    let was_cut_short = !worktrees::set_up(cx).await?;
    let mut events = blocking(move || fill(&to_fill, &tree)).await?;
    events.extend(notices(remains.map(|to| {
        format!("what was left of the worktree is in {}", to.display())
    })));
    events.extend(notices(
        was_cut_short.then(|| format!("`setup` was cut short in {}", cx.dir.display())),
    ));
    Ok(Some(events))
}

/// Returns where the old folder went, if there still was one.
fn build(cx: &Context) -> Result<Option<PathBuf>> {
    let remains = cx
        .dir
        .exists()
        .then(|| cx.state_dir().join(format!("remains-{}", cx.step)));
    // A second try finds only what the first has built.
    if let Some(to) = remains.as_ref().filter(|to| !to.exists()) {
        fs::rename(&cx.dir, to)
            .with_context(|| format!("cannot move {} aside", cx.dir.display()))?;
    }
    cx.checkout
        .workdir
        .excluding(|| worktrees::add_worktree(cx, cx.base()?))?;
    Ok(remains)
}

fn fill(cx: &Context, tree: &Oid) -> Result<Vec<Event>> {
    let base = cx.base()?;
    let guarded = saved_guarded_files(cx)?;
    let marker = worktrees::built_marker(cx);
    let mut checkout = worktrees::take(cx)?;
    // It counts as built only once the work is back.
    unless_absent(fs::remove_file(&marker), &marker)?;
    // The branch stays where it is, since it may have commits that are nowhere else.
    let tip = checkout
        .head()?
        .context("the worktree's branch has no commit")?;
    if checkout.repo().has_tree(tree)? {
        checkout.replay(base, tree, &tip)?;
    }
    guarded.write()?;
    let mut events = worktrees::copy_untracked(cx, &mut checkout)?;
    cx.workdir
        .put(Workdir::new(cx, checkout, guarded, base.clone())?);
    worktrees::note_built(cx)?;
    events.push(Event::WorktreeRebuilt { lane: cx.lane });
    Ok(events)
}
