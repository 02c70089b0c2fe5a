//! Keeps a worktree's installed dependencies in step with what other lanes have committed, or a replay has brought.

use std::fs;

use anyhow::{Context, Result};
use ralph_model::Oid;

use crate::failure::{Cancelled, SetupError};
use crate::jobs::context::{LaneHandle, Runner, Workdir};

/// Runs `setup` again if the lane's base has gained other dependencies since it last ran. Returns false if the job
/// was cancelled.
pub async fn refresh(lane: &LaneHandle, runner: &Runner) -> Result<bool> {
    if lane.run.settings.setup.is_none()
        || (lane.is_checkout() && lane.run.origin.finish().is_none())
        || !lane.with_workdir(is_stale).await?
    {
        return Ok(true);
    }
    let set_up = super::set_up(runner).await;
    // `git submodule update` would undo the work's own update.
    if let Some(tree) = lane.expected_tree.clone() {
        lane.with_workdir(move |_, workdir| Ok(workdir.checkout.restore_submodules(&tree)?))
            .await?;
    }
    match set_up {
        Ok(()) => {
            lane.with_workdir(|lane, _| lane.mark_built()).await?;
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
    let repo = workdir.checkout.repo();
    let changes = repo.changes(&Oid::from(set_up_at.as_str()), lane.base()?)?;
    Ok(changes.iter().any(|it| lists_dependencies(&it.path)))
}

fn lists_dependencies(path: &str) -> bool {
    const MANIFESTS: [&str; 9] = [
        ".gitmodules",
        "Gemfile",
        "Pipfile",
        "composer.json",
        "npm-shrinkwrap.json",
        "package.json",
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
    ];
    let name = ralph_files::paths::name(path);
    MANIFESTS.contains(&name)
        || [".lock", ".lockb", "-lock.json", "-lock.yaml"]
            .iter()
            .any(|ending| name.ends_with(ending))
        || (path.contains("requirements") && name.ends_with(".txt"))
}
