//! Makes a worktree again after something else has removed it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ralph_model::{Event, Oid, StepId};

use crate::failure::unless_cancelled;
use crate::jobs::context::{LaneHandle, Runner, notice};
use crate::jobs::ignore_missing;

/// Rebuilds the lane's worktree with the work last seen in it. Returns `None` if the worktree is there.
pub async fn if_removed(
    lane: &LaneHandle,
    main: &LaneHandle,
    runner: &Runner,
) -> Result<Option<Vec<Event>>> {
    let Some(tree) = lane.expected_tree.clone().filter(|_| !lane.is_project()) else {
        return Ok(None);
    };
    if lane.blocking(|lane| Ok(lane.is_built())).await? {
        return Ok(None);
    }
    let main = main.clone();
    let step = runner.step.id;
    let remains = lane.blocking(move |lane| build(lane, &main, step)).await?;
    // A run that is ending needs the files, and cannot wait for `setup`.
    let was_cut_short = unless_cancelled(super::set_up(runner).await)?.is_none();
    let mut events = lane.blocking(move |lane| fill(lane, &tree)).await?;
    if let Some(remains) = remains {
        let remains = remains.display();
        events.push(notice(&format!(
            "what was left of the worktree is in {remains}"
        )));
    }
    if was_cut_short {
        let dir = lane.dir.display();
        events.push(notice(&format!("`setup` was cut short in {dir}")));
    }
    Ok(Some(events))
}

/// Adds the worktree again, and returns where the old folder went, if there still was one.
fn build(lane: &LaneHandle, main: &LaneHandle, step: StepId) -> Result<Option<PathBuf>> {
    let dir = &lane.dir;
    let remains = dir
        .exists()
        .then(|| lane.state_dir().join(format!("remains-{step}")));
    // A second try finds only what the first has built.
    if let Some(to) = remains.as_ref().filter(|to| !to.exists()) {
        fs::rename(dir, to).with_context(|| format!("cannot move {} aside", dir.display()))?;
    }
    main.workdir
        .while_locked(|| super::add(lane, &lane.project_repo()?, lane.base()?))?;
    Ok(remains)
}

fn fill(lane: &LaneHandle, tree: &Oid) -> Result<Vec<Event>> {
    let base = lane.base()?;
    let guarded = lane.saved_guarded()?;
    let mut checkout = super::take(lane, lane.repo()?)?;
    // The worktree counts as built only once the work is back.
    ignore_missing(fs::remove_file, &lane.built_marker())?;
    // The branch stays where it is, since it may have commits that are nowhere else.
    let tip = checkout
        .head()?
        .context("the worktree's branch has no commit")?;
    if checkout.repo().has_tree(tree)? {
        checkout.replay(base, tree, &tip)?;
    }
    guarded.write()?;
    let mut events = super::copy_untracked(lane, &lane.run.settings.copy, &mut checkout)?;
    lane.open_workdir(checkout, guarded, base.clone())?;
    lane.mark_built()?;
    events.push(Event::WorktreeRebuilt { lane: lane.id });
    Ok(events)
}
