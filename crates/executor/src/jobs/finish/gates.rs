//! Chooses the gates that replayed work has to pass.

use anyhow::Result;
use ralph_config::Config;
use ralph_model::{Env, Event, Settings};

use crate::jobs::configure::{change_of_gates, keep_gates};
use crate::jobs::context::{LaneHandle, notices};
use crate::jobs::worktrees::dependencies;
use crate::launch;

/// Returns the events that give the run the gates that the replayed files call for, if it lacks any.
pub fn choose(lane: &LaneHandle, env: &Env, committed: Option<&Config>) -> Result<Vec<Event>> {
    let mut settings = detect(lane, env)?;
    add_committed(lane, committed, &mut settings)?;
    let change = change_of_gates(&lane.run.settings, &settings);
    let mut events = notices(change.map(|it| format!("to suit the base, {it}")));
    events.extend(lane.run.settings_changed(settings));
    Ok(events)
}

/// Reads the configuration in a finishing run's worktree, which the base has once the work is on it. The checkout may be
/// on any branch. Returns None in any other run, and if the run was given a file.
pub fn committed(lane: &LaneHandle, env: &Env) -> Result<Option<Config>> {
    let origin = &lane.run.origin;
    let counts = origin.finish().is_some() && origin.options.config.is_none();
    Ok(counts.then(|| Config::load(&lane.dir, env)).transpose()?)
}

/// Adds the gates of the `committed` configuration to `settings`, with their `setup`.
pub fn add_committed(
    lane: &LaneHandle,
    committed: Option<&Config>,
    settings: &mut Settings,
) -> Result<()> {
    if let Some(config) = committed {
        config.add_gates_to(settings);
        if settings.setup != lane.run.settings.setup {
            dependencies::start_afresh(lane)?;
        }
    }
    Ok(())
}

/// Finds the gates of a project that configures none. The work may have brought some that the checkout lacks.
fn detect(lane: &LaneHandle, env: &Env) -> Result<Settings> {
    let (origin, old) = (&lane.run.origin, &*lane.run.settings);
    let mut settings = old.clone();
    if old.gates_configured {
        return Ok(settings);
    }
    let mut found =
        launch::resolve_again(&lane.dir, &origin.options, &origin.input, old, env)?.settings;
    launch::apply_roadmaps_gates(&mut found, &lane.dir)?;
    if found.gates.is_empty() {
        return Ok(settings);
    }
    keep_gates(&found, &mut settings);
    if old.setup.is_none() || old.setup_detected {
        (settings.setup, settings.setup_detected) = (found.setup, found.setup_detected);
    }
    Ok(settings)
}
