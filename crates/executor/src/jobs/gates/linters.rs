//! Linters that detection inferred from a settings file, and that the project turns out not to pass.

use anyhow::Result;
use ralph_config::detect::Detected;
use ralph_model::verify::CommandFailure;
use ralph_model::{Event, Settings};

use crate::blocking;
use crate::jobs::{Context, notices};

/// The events that take the gate of `failure` out of the run, if nobody asked for that gate.
pub async fn leave_out(cx: &Context, failure: &CommandFailure) -> Result<Option<Vec<Event>>> {
    let failed = cx
        .settings
        .gates
        .iter()
        .find(|gate| cx.settings.gates_detected && gate.name == failure.name);
    let Some(gate) = failed.cloned() else {
        return Ok(None);
    };
    let dir = cx.dir.clone();
    if !blocking(move || Ok(Detected::in_project(&dir).is_inferred_linter(&gate))).await? {
        return Ok(None);
    }
    let mut settings = Settings::clone(&cx.settings);
    settings.leave_out(&failure.name);
    let mut events = notices([format!(
        "the detected gate `{}` {} before any work, so this run goes without it; to require it, list it under \
         `gates:` in ralph.yml",
        failure.command, failure.how
    )]);
    events.push(Event::RunConfigured {
        settings: Box::new(settings),
    });
    Ok(Some(events))
}
