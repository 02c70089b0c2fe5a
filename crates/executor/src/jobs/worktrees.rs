//! Makes lanes' worktrees, puts work in them, and removes them.

pub mod dependencies;
pub mod rebuild;

use std::fs;

use anyhow::{Result, bail};
use ralph_git::{Checkout, Copies, Repo};
use ralph_model::{Event, Oid, StepId};

use super::command;
use super::config_version::ConfigVersion;
use super::context::{LaneHandle, Runner, notices};
use super::ignore_missing;
use crate::failure::{Cancelled, SetupError};
use crate::guarded_files::GuardedFiles;
use crate::run::Change;

/// Makes the lane's worktree if it has none, and puts `work` there.
pub async fn create(
    lane: &LaneHandle,
    main: &LaneHandle,
    runner: &Runner,
    work: Change,
) -> Result<Vec<Event>> {
    let mut permit = tokio::select! {
        biased;
        permit = lane.run.worktree_makers.acquire() => permit?,
        () = runner.step.job_control.cancelled() => bail!(Cancelled),
    };
    let main_lane = main.clone();
    let base = work.base.clone();
    let built = lane.blocking(move |lane| {
        let project = (!lane.is_built())
            .then(|| lane.project_repo())
            .transpose()?;
        // Git does not expect two worktrees to be added at once, and another lane's checkpoint may be rewriting the
        // guarded files.
        main_lane.workdir.while_locked(|| {
            let guarded = main_lane.saved_or_found_guarded()?.rooted_at(&lane.dir);
            let Some(project) = project else {
                return Ok((guarded, None));
            };
            let worktree = add(lane, &project, &base)?;
            if !lane.is_checkout() {
                project.delete_branch(&lane.branch())?;
            }
            guarded.write()?;
            Ok((guarded, Some(worktree)))
        })
    });
    let (guarded, mut added) = built.await?;
    if added.is_some() && lane.run.settings.setup.is_some() {
        drop(permit);
        set_up(runner).await?;
        permit = lane.run.worktree_makers.acquire().await?;
        // `setup` may have changed git's configuration.
        added = Some(lane.blocking(LaneHandle::repo).await?);
    }
    let main = main.clone();
    let step = runner.step.id;
    let filled = lane.blocking(move |lane| {
        let mut checkout;
        if let Some(repo) = added {
            checkout = take(lane, repo)?;
        } else {
            checkout = lane.close_workdir()?;
            save_uncommitted(lane, step, &mut checkout)?;
        }
        fill(lane, &main, checkout, guarded, work)
    });
    let events = filled.await;
    drop(permit);
    events
}

fn fill(
    lane: &LaneHandle,
    main: &LaneHandle,
    mut checkout: Checkout,
    guarded: GuardedFiles,
    work: Change,
) -> Result<Vec<Event>> {
    let is_at_base = checkout.head()?.as_ref() == Some(&work.base)
        && checkout.snapshot()? == checkout.repo().tree_of(&work.base)?;
    if !is_at_base {
        checkout.reset(&work.base)?;
    }
    if work.tree != work.base {
        checkout.replay(&work.base, &work.tree, &work.base)?;
    }
    guarded.write()?;
    if !lane.is_checkout() {
        checkout.reserve_paths_of(&main.checkout_state())?;
    }
    // While the checkout moves to another lane's checkpoint, that work's new files are untracked for a moment.
    let copy = || copy_untracked(lane, &lane.run.settings.copy, &mut checkout);
    let mut events = main.workdir.while_locked(copy)?;
    let tree = checkout.snapshot()?;
    lane.open_workdir(checkout, guarded, work.base.clone())?;
    events.push(Event::WorktreeCreated {
        lane: lane.id,
        base: work.base,
        tree,
    });
    Ok(events)
}

/// Makes the lane's worktree of `project` at `commit`, with the untracked files that `setup` may need, and opens it.
pub fn add(lane: &LaneHandle, project: &Repo, commit: &Oid) -> Result<Repo> {
    remove_state(lane)?;
    let worktree = project.add_worktree(&lane.dir, commit)?;
    worktree.supply_submodules(commit)?;
    Copies::with_hooks(project, &lane.run.settings.copy)?.copy_to(&worktree)?;
    Ok(worktree)
}

/// Removes what is known of the lane's worktree, which then counts as not built.
fn remove_state(lane: &LaneHandle) -> Result<()> {
    ignore_missing(fs::remove_file, &lane.built_marker())?;
    dependencies::forget(lane)?;
    ignore_missing(fs::remove_dir_all, &lane.checkout_state())
}

/// Gives a worktree the project's hooks and the files that match `patterns`, and keeps them all out of its
/// checkpoints. Does nothing in the project itself.
pub fn copy_untracked(
    lane: &LaneHandle,
    patterns: &[String],
    checkout: &mut Checkout,
) -> Result<Vec<Event>> {
    if lane.is_project() {
        return Ok(Vec::new());
    }
    let project = checkout.repo().project().clone();
    let copies = Copies::with_hooks(&project, patterns)?;
    checkout.treat_as_ignored(&copies.files())?;
    copies.copy_to(checkout.repo())?;
    Ok(notices(copies.over_limit()))
}

/// Runs `setup` in a new worktree or clone.
pub async fn set_up(runner: &Runner) -> Result<()> {
    let Some(setup) = runner.setup_spec(&runner.dir) else {
        return Ok(());
    };
    if !runner
        .lane_handle()
        .blocking(runs_project_code_here)
        .await?
    {
        return Ok(());
    }
    if let (Some(failed), _) = command::run_spec(&runner.here(), setup).await? {
        failed.require_not_refused(runner, "`setup`").await?;
        let how = failed.how;
        let output = command::last_line(runner).await?;
        bail!(SetupError(format!(
            "`setup` {how} in a new worktree; fix it in ralph.yml. It ended: {output}"
        )));
    }
    Ok(())
}

/// With a fleet, only hooks and hidden gates do. Blocking.
fn runs_project_code_here(lane: &LaneHandle) -> Result<bool> {
    let settings = &lane.run.settings;
    Ok(settings.fleet.is_none()
        || !settings.hooks.is_empty()
        || settings.gates.iter().any(|gate| gate.hidden)
        || lane.project_repo()?.has_hooks()?)
}

/// Checks out the lane's branch in a folder that has just been set up. What `setup` made counts as nobody's work.
pub fn take(lane: &LaneHandle, repo: Repo) -> Result<Checkout> {
    let guarded_paths = lane.run.origin.guarded().paths();
    // The run's settings come from the files as they are before its branch is checked out.
    let is_first = lane.is_checkout() && ConfigVersion::saved(lane).is_none();
    let at_launch = is_first.then(|| ConfigVersion::read(lane)).transpose()?;
    let (mut checkout, _) =
        Checkout::take(repo, &lane.checkout_state(), &lane.branch(), guarded_paths)?;
    if let Some(at_launch) = at_launch {
        ConfigVersion::read(lane)?
            .with_contents_of(&at_launch)
            .save(lane)?;
    }
    if !lane.is_project() {
        checkout.record_setup_output()?;
    }
    lane.configure_screening(&mut checkout)?;
    lane.mark_built()?;
    Ok(checkout)
}

/// Saves the work that is left in a worktree, if there is any, and returns its ref. Files that no snapshot may hold
/// are saved elsewhere.
fn save_uncommitted(
    lane: &LaneHandle,
    step: StepId,
    checkout: &mut Checkout,
) -> Result<Option<String>> {
    let head = checkout.head()?;
    let committed = head.map(|it| checkout.repo().tree_of(&it)).transpose()?;
    lane.configure_screening(checkout)?;
    let tree = checkout.snapshot()?;
    checkout.quarantine()?;
    lane.report_notes(checkout);
    if committed == Some(tree) {
        return Ok(None);
    }
    let name = lane.run.rescue_name("lane", &format!("{}-{step}", lane.id));
    let saved = checkout.rescue(&name, "Keep the work that was in a worktree")?;
    Ok(Some(saved))
}

/// Saves the lane's work, and removes its worktree.
pub fn remove(lane: &LaneHandle, step: StepId) -> Result<Vec<Event>> {
    let mut saved = None;
    let mut events = Vec::new();
    let mut project = None;
    if lane.is_built() {
        let mut checkout = lane.close_workdir()?;
        saved = save_uncommitted(lane, step, &mut checkout)?;
        events = notices(checkout.describe_ignored_sources()?);
        checkout.save_user_files()?;
        checkout.save_submodule_work("Keep the edits that were in a worktree")?;
        events.extend(notices(checkout.take_notes()));
        project = Some(checkout.repo().project().clone());
    }
    let project = project.map_or_else(|| lane.project_repo(), Ok)?;
    remove_state(lane)?;
    project.remove_worktree(&lane.dir)?;
    if !lane.is_checkout() || lane.run.origin.finish().is_some() {
        project.delete_worktree_branch(&lane.branch())?;
    } else {
        project.unpin(&lane.branch())?;
    }
    events.push(Event::WorktreeRemoved {
        lane: lane.id,
        saved,
    });
    Ok(events)
}
