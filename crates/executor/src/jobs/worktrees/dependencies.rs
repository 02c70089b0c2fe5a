//! Keeps a worktree's installed dependencies in step with what other lanes have committed, or a replay has brought.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ralph_files::paths::lists_dependencies;
use ralph_git::Repo;
use ralph_model::Oid;

use crate::failure::{Cancelled, SetupError};
use crate::jobs::context::{LaneHandle, Runner, Workdir, notice};
use crate::jobs::ignore_missing;
use crate::write_file;

/// Has the next gates run with no ignored files but those that a new worktree gets. Blocking.
pub fn start_afresh(lane: &LaneHandle) -> Result<()> {
    write_file(&afresh_marker(lane), "")
}

fn afresh_marker(lane: &LaneHandle) -> PathBuf {
    lane.state_dir().join("start-afresh")
}

/// Gets the worktree ready for the gates: starts afresh if that is due, or else runs `setup` again if the lane's base
/// has gained other dependencies since it last ran. Returns false if the job was cancelled.
pub async fn refresh(lane: &LaneHandle, runner: &Runner) -> Result<bool> {
    let is_finishing = lane.run.origin.finish().is_some();
    if is_finishing && lane.with_workdir(clear_if_due).await? {
        let is_ready = set_up_again(lane, runner).await?;
        if is_ready {
            lane.blocking(|lane| ignore_missing(fs::remove_file, &afresh_marker(lane)))
                .await?;
        }
        return Ok(is_ready);
    }
    if lane.run.settings.fleet.is_some() {
        return follow_the_work(lane, runner).await;
    }
    if lane.run.settings.setup.is_none() || (lane.is_checkout() && !is_finishing) {
        return Ok(true);
    }
    match lane.with_workdir(is_stale).await? {
        true => set_up_again(lane, runner).await,
        false => set_up_if_due(lane, runner).await,
    }
}

/// Runs `setup` if what it had made has gone, or if its last run did not pass. Returns false if the job was cancelled.
pub async fn set_up_if_due(lane: &LaneHandle, runner: &Runner) -> Result<bool> {
    let may_be_due = lane.run.settings.setup.is_some() && !lane.is_project();
    match may_be_due
        && lane
            .blocking(|lane| Ok(due_marker(lane).try_exists()?))
            .await?
    {
        true => set_up_again(lane, runner).await,
        false => Ok(true),
    }
}

fn due_marker(lane: &LaneHandle) -> PathBuf {
    lane.state_dir().join("setup-is-due")
}

fn guess_marker(lane: &LaneHandle) -> PathBuf {
    lane.state_dir().join("built-on-a-guess")
}

/// Notes that programs are about to run here on a guess of the merge train. Blocking.
pub fn build_on_guess(lane: &LaneHandle) -> Result<()> {
    match lane.run.settings.fleet {
        Some(_) => Ok(()),
        None => write_file(&guess_marker(lane), ""),
    }
}

/// Keeps what was built on the lane's guess, which has come true. Blocking.
pub fn keep_guess(lane: &LaneHandle) -> Result<()> {
    ignore_missing(fs::remove_file, &guess_marker(lane))
}

/// Removes what was built on the lane's guess, since other work's output could pass or fail this one, or be committed
/// with it. Call it while the guess's ignore rules still hold.
pub fn drop_guess(lane: &LaneHandle, workdir: &mut Workdir) -> Result<()> {
    if guess_marker(lane).try_exists()? {
        write_file(&due_marker(lane), "")?;
        clear(lane, workdir)?;
    }
    keep_guess(lane)
}

/// Forgets all that is noted of a worktree that is gone. Blocking.
pub(super) fn forget(lane: &LaneHandle) -> Result<()> {
    let markers = [due_marker(lane), guess_marker(lane), set_up_marker(lane)];
    markers
        .iter()
        .try_for_each(|it| ignore_missing(fs::remove_file, it))
}

/// Holds the tree that [`follow_the_work`] has last run `setup` on.
fn set_up_marker(lane: &LaneHandle) -> PathBuf {
    lane.state_dir().join("set-up-on")
}

/// On a fleet, agents install packages on their workers. So `setup` runs here whenever the work has other dependencies
/// than it last ran on, for the hooks and hidden gates that need them.
async fn follow_the_work(lane: &LaneHandle, runner: &Runner) -> Result<bool> {
    let marker = set_up_marker(lane);
    let file = marker.clone();
    let stale = lane.with_workdir(move |lane, workdir| {
        if lane.run.settings.setup.is_none() || !super::runs_project_code_here(lane)? {
            return Ok(None);
        }
        let recorded = [file, lane.built_marker()]
            .into_iter()
            .find_map(|it| fs::read_to_string(it).ok());
        let set_up_on = recorded
            .filter(|it| !it.is_empty())
            .map_or_else(|| workdir.base(), Oid::from);
        let tree = workdir.checkout.snapshot()?;
        Ok(differ_in_dependencies(workdir.checkout.repo(), &set_up_on, &tree)?.then_some(tree))
    });
    let Some(tree) = stale.await? else {
        return Ok(true);
    };
    match super::set_up(runner).await {
        Ok(()) => lane
            .blocking(move |_| write_file(&marker, tree.as_str()))
            .await
            .map(|()| true),
        // The work may be the cause, and the gates will tell.
        Err(error) if error.is::<SetupError>() => {
            runner
                .step
                .events
                .send([notice(&format!("on the executor's machine, {error}"))]);
            Ok(true)
        }
        Err(error) if error.is::<Cancelled>() => Ok(false),
        Err(error) => Err(error),
    }
}

fn clear_if_due(lane: &LaneHandle, workdir: &mut Workdir) -> Result<bool> {
    let is_due = !lane.is_project() && afresh_marker(lane).try_exists()?;
    if is_due {
        clear(lane, workdir)?;
    }
    Ok(is_due)
}

/// Leaves no ignored files but those that a new worktree is given.
fn clear(lane: &LaneHandle, workdir: &mut Workdir) -> Result<()> {
    workdir.checkout.remove_ignored()?;
    super::copy_untracked(lane, &lane.run.settings.copy, &mut workdir.checkout).map(drop)
}

async fn set_up_again(lane: &LaneHandle, runner: &Runner) -> Result<bool> {
    // One that fails or is cut short may have removed what the last one made.
    lane.blocking(|lane| write_file(&due_marker(lane), ""))
        .await?;
    let set_up = super::set_up(runner).await;
    // `git submodule update` would undo the work's own update.
    if let Some(tree) = lane.expected_tree.clone() {
        lane.with_workdir(move |_, workdir| Ok(workdir.checkout.restore_submodules(&tree)?))
            .await?;
    }
    match set_up {
        Ok(()) => {
            lane.with_workdir(|lane, _| {
                lane.mark_built()?;
                ignore_missing(fs::remove_file, &due_marker(lane))
            })
            .await?;
            Ok(true)
        }
        // The work is in the tree by now, and may be the cause. The gates will tell.
        Err(error) if error.is::<SetupError>() => Ok(true),
        Err(error) if error.is::<Cancelled>() => Ok(false),
        Err(error) => Err(error),
    }
}

fn is_stale(lane: &LaneHandle, workdir: &mut Workdir) -> Result<bool> {
    let marker = lane.built_marker();
    let set_up_at =
        fs::read_to_string(&marker).with_context(|| format!("cannot read {}", marker.display()))?;
    if set_up_at.is_empty() || set_up_at == lane.base()?.as_str() {
        return Ok(false);
    }
    differ_in_dependencies(workdir.checkout.repo(), &set_up_at.into(), lane.base()?)
}

fn differ_in_dependencies(repo: &Repo, earlier: &Oid, now: &Oid) -> Result<bool> {
    match repo.changes(earlier, now) {
        // No ref keeps a snapshot or a guess of the merge train's, so git may have pruned it.
        Err(_) if !repo.has_tree(earlier)? => Ok(true),
        changes => Ok(changes?.iter().any(|it| lists_dependencies(&it.path))),
    }
}
