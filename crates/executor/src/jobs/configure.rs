//! Reading the configuration again for a run that has begun.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ralph_ipc::{Event, text};

use super::desk::Desk;
use super::{Context, lanes, notices, planning};
use crate::launch;
use crate::notices::{Configured, address, dispatch};

pub fn configure(cx: &Context, desk: &mut Desk) -> Result<Vec<Event>> {
    let origin = &cx.origin;
    let resolved = launch::resolve_again(
        &origin.project,
        &origin.options,
        &origin.input,
        &cx.settings,
        &cx.operator_env,
    )?;
    let mut settings = resolved.settings;
    ensure!(
        settings.hats.is_some() == cx.settings.hats.is_some(),
        "a run can neither put hats on nor take them all off; change `hats` back, or start a new run"
    );
    // Agents have been in the files that gates are detected from, and may add gates that way but remove none.
    if !settings.gates_configured && cx.settings.gates_detected {
        settings.gates_detected = true;
        let kept = &cx.settings.gates;
        settings
            .gates
            .retain(|found| kept.iter().all(|it| it.name != found.name && it.command != found.command));
        settings.gates.splice(..0, cx.settings.gates.iter().cloned());
        cx.settings.gates_left_out.iter().for_each(|name| settings.leave_out(name));
    }
    let guard = desk.guard.with_found_configuration();
    let mut events = notices(resolved.warnings);
    events.extend(planning::news(cx, &guard)?);
    if cx.planning.as_ref().is_some_and(|planning| planning.is_drafted()) {
        settings = planning::with_planned_gates(settings, &guard)?;
    }
    let configured = Context { settings: Arc::new(settings.clone()), ..cx.clone() };
    events.extend(lanes::copy_untracked(&configured, &mut desk.checkout)?);
    desk.keep(cx, cx.base()?.clone(), guard)?;
    let (run, project, options, env) = (&cx.run, &origin.project, &origin.options, &cx.operator_env);
    address(&cx.shared, Configured { run, project, options, settings: &settings, env, since: cx.step.0 });
    dispatch(&cx.shared, run);
    events.push(Event::Configured { settings: Box::new(settings) });
    Ok(events)
}

/// Unlike `resume`, a reload has nobody to answer to, so what goes wrong is a notice and the run goes on.
pub fn reload(cx: &Context, desk: &mut Desk) -> Vec<Event> {
    if !desk.guard.is_untouched() {
        return notices([
            "did not reload: the project's configuration has changed under a live run, perhaps by an \
                         agent; pause the run, change it, and resume"
                .to_owned(),
        ]);
    }
    configure(cx, desk).unwrap_or_else(|error| {
        notices([format!("did not reload: {}", text::line(&format!("{error:#}"), 1_000))])
    })
}
