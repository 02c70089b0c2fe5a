//! Chooses the gates that replayed work has to pass.

use anyhow::Result;
use ralph_config::Config;
use ralph_model::{Env, Event, Settings};

use crate::jobs::base_gates;
use crate::jobs::configure::{change_of_gates, keep_gates};
use crate::jobs::context::{LaneHandle, notices};
use crate::launch;

/// Returns the events that give the run the gates that the replayed files call for, if it lacks any.
pub fn choose(lane: &LaneHandle, env: &Env, committed: Option<&Config>) -> Result<Vec<Event>> {
    let mut settings = detect(lane, env)?;
    base_gates::add(lane, committed, &mut settings)?;
    let change = change_of_gates(&lane.run.settings, &settings);
    let mut events = notices(change.map(|it| format!("to suit the base, {it}")));
    events.extend(lane.run.settings_changed(settings));
    Ok(events)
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
