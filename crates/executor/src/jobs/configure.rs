//! Reading the configuration again for a run that has begun.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ralph_model::settings::Gate;
use ralph_model::{Event, Settings, text};

use super::config_version::Provenance;
use super::config_version::Reading;
use super::gates::new_gates;
use super::workdir::Workdir;
use super::{Context, notices, planning, worktrees};
use crate::launch;
use crate::notices::{Configured, address, dispatch};

pub fn configure(cx: &Context, workdir: &mut Workdir) -> Result<Vec<Event>> {
    let origin = &cx.origin;
    let now = Reading::now(cx)?;
    let last = Reading::last(cx).unwrap_or_else(|| now.clone());
    let (mut settings, said) = read_again(cx, &now, &last)?;
    new_gates::add_persons(cx, workdir, &mut settings)?;
    let guarded = workdir.guarded.with_found_configuration();
    let mut events = notices(said);
    events.extend(planning::news(cx, &guarded)?);
    if cx
        .planning
        .as_ref()
        .is_some_and(|planning| planning.is_drafted())
    {
        settings = planning::with_planned_gates(settings, &guarded)?;
    }
    events.extend(notices(change_of_gates(&cx.settings, &settings)));
    let configured = Context {
        settings: Arc::new(settings.clone()),
        ..cx.clone()
    };
    events.extend(worktrees::copy_untracked(
        &configured,
        &mut workdir.checkout,
    )?);
    workdir.keep(cx, cx.base()?.clone(), guarded)?;
    let run = &cx.run;
    let project = &origin.project;
    let options = &origin.options;
    let env = &cx.operator_env;
    address(
        &cx.shared,
        Configured {
            run,
            project,
            options,
            settings: &settings,
            env,
            since: cx.step.0,
        },
    );
    dispatch(&cx.shared, run);
    if now.since(&last) == Provenance::Person {
        if now.branch == last.branch {
            now
        } else {
            last.with_contents_of(&now)
        }
        .save(cx)?;
    }
    events.push(Event::RunConfigured {
        settings: Box::new(settings),
    });
    Ok(events)
}

/// The settings that [`configure`] would start from. It changes nothing.
pub fn preview(cx: &Context) -> Result<Settings> {
    let now = Reading::now(cx)?;
    let last = Reading::last(cx).unwrap_or_else(|| now.clone());
    Ok(read_again(cx, &now, &last)?.0)
}

/// The settings that the configuration now calls for, and what to tell the operator.
fn read_again(cx: &Context, now: &Reading, last: &Reading) -> Result<(Settings, Vec<String>)> {
    let origin = &cx.origin;
    let old = &*cx.settings;
    let provenance = now.since(last);
    let home = last
        .branch
        .as_ref()
        .map(|branch| format!(" on the branch {branch}"))
        .unwrap_or_default();
    if provenance == Provenance::Git {
        let mut settings = old.clone();
        launch::find_payers(&mut settings, &origin.project, &cx.operator_env);
        let said = format!(
            "ralph.yml has changed with no edit, as when another branch is checked out or changes are stashed, so \
             the run keeps its settings; to change them, edit the file{home}"
        );
        return Ok((settings, vec![said]));
    }
    let resolved = launch::resolve_again(
        &origin.project,
        &origin.options,
        &origin.input,
        old,
        &cx.operator_env,
    )?;
    let mut settings = resolved.settings;
    let mut said = resolved.warnings;
    ensure!(
        settings.hats.is_some() == old.hats.is_some(),
        "a run can neither put hats on nor take them all off; change `hats` back, or start a new run"
    );
    // What gates are detected from may be an agent's unfinished work, or another branch's files.
    let are_detected_again = !settings.gates_configured && !old.gates_configured;
    if are_detected_again || provenance == Provenance::EditedElsewhere {
        settings = with_gates_of(old, settings);
    }
    if provenance == Provenance::EditedElsewhere {
        said.push(format!(
            "ralph.yml is another branch's, so the run keeps its gates; to change them, edit the file{home}"
        ));
    }
    if settings.setup_detected
        && old.setup_detected
        && (now.branch != last.branch || !old.gates_gained.is_empty())
    {
        settings.setup.clone_from(&old.setup);
    }
    Ok((settings, said))
}

fn with_gates_of(old: &Settings, new: Settings) -> Settings {
    let Settings {
        gates,
        gates_detected,
        gates_configured,
        gates_left_out,
        gates_gained,
        gates_pending,
        judges,
        ..
    } = old.clone();
    Settings {
        gates,
        gates_detected,
        gates_configured,
        gates_left_out,
        gates_gained,
        gates_pending,
        judges,
        ..new
    }
}

/// Says which checks have come and gone, if any have.
fn change_of_gates(old: &Settings, new: &Settings) -> Option<String> {
    let checks = |settings: &Settings| -> Vec<_> {
        let commands = settings.gates.iter().map(|Gate { command, .. }| command);
        let criteria = settings.judges.iter().map(|judge| &judge.criterion);
        commands.chain(criteria).cloned().collect()
    };
    let old = checks(old);
    let new = checks(new);
    let only = |verb: &str, these: &[String], those: &[String]| {
        let own = these.iter().filter(|check| !those.contains(check));
        let own: Vec<_> = own
            .map(|check| format!("`{}`", text::line(check, 100)))
            .collect();
        (!own.is_empty()).then(|| format!("{verb} {}", text::some_of(&own)))
    };
    let changes: Vec<_> = only("removed", &old, &new)
        .into_iter()
        .chain(only("added", &new, &old))
        .collect();
    (!changes.is_empty()).then(|| format!("the run's gates have changed: {}", changes.join("; ")))
}

/// Unlike `resume`, a reload has nobody to answer to, so what goes wrong is a notice and the run goes on.
pub fn reload(cx: &Context, workdir: &mut Workdir) -> Vec<Event> {
    if !workdir.guarded.is_untouched() {
        return notices([
            "did not reload: the project's configuration has changed under a live run, perhaps by an \
                         agent; pause the run, change it, and resume"
                .to_owned(),
        ]);
    }
    configure(cx, workdir).unwrap_or_else(|error| {
        notices([format!(
            "did not reload: {}",
            text::line(&format!("{error:#}"), 1_000)
        )])
    })
}
