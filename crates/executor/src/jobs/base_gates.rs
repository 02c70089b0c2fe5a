//! The gates of the configuration that a finishing run's base has committed.

use anyhow::Result;
use ralph_config::Config;
use ralph_model::{Env, Settings};

use super::context::LaneHandle;
use super::worktrees::dependencies;

/// Reads the configuration in a finishing run's worktree, which the base has once the work is on it. The checkout may be
/// on any branch. Returns None in any other run, and if the run was given a file.
pub fn read(lane: &LaneHandle, env: &Env) -> Result<Option<Config>> {
    let origin = &lane.run.origin;
    let counts = origin.finish().is_some() && origin.options.config.is_none();
    Ok(counts.then(|| Config::load(&lane.dir, env)).transpose()?)
}

/// Adds the gates of the `committed` configuration to `settings`, with their `setup`.
pub fn add(lane: &LaneHandle, committed: Option<&Config>, settings: &mut Settings) -> Result<()> {
    if let Some(config) = committed {
        config.add_gates_to(settings);
        if settings.setup != lane.run.settings.setup {
            dependencies::start_afresh(lane)?;
        }
    }
    Ok(())
}
