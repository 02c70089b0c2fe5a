//! Keeping a worktree's installed dependencies in step with what other lanes have landed.

use std::fs;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use ralph_model::Oid;

use crate::decide::Fault;
use crate::jobs::{Context, worktrees};

/// Runs `setup` again if the lane's base has gained other dependencies since it last ran. False if the job was
/// cancelled.
pub async fn refresh(cx: &Arc<Context>) -> Result<bool> {
    if cx.settings.setup.is_none() || cx.dir == cx.checkout.dir {
        return Ok(true);
    }
    let is_stale = cx.with_workdir(|cx, workdir| {
        let marker = worktrees::built_marker(cx);
        let set_up_at = fs::read_to_string(&marker)
            .with_context(|| format!("cannot read {}", marker.display()))?;
        if set_up_at.is_empty() || set_up_at == cx.base()?.as_str() {
            return Ok(false);
        }
        let changes = workdir
            .checkout
            .repo()
            .changes(&Oid::from(set_up_at.as_str()), cx.base()?)?;
        Ok(changes
            .iter()
            .any(|change| lists_dependencies(&change.path)))
    });
    if !is_stale.await? {
        return Ok(true);
    }
    let set_up = worktrees::set_up(cx).await;
    // `git submodule update` would undo the work's own update.
    if let Some(tree) = cx.tree.clone() {
        cx.with_workdir(move |_, workdir| Ok(workdir.checkout.restore_submodules(&tree)?))
            .await?;
    }
    match set_up {
        Ok(true) => cx
            .with_workdir(|cx, _| worktrees::note_built(cx))
            .await
            .map(|()| true),
        // The work is in the tree by now, and may be the cause. The gates will tell.
        Err(error) if error.is::<Fault>() => Ok(true),
        other => other,
    }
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
    let name = path.rsplit('/').next().unwrap_or(path);
    MANIFESTS.contains(&name)
        || [".lock", ".lockb", "-lock.json", "-lock.yaml"]
            .iter()
            .any(|ending| name.ends_with(ending))
        || (path.contains("requirements") && name.ends_with(".txt"))
}
