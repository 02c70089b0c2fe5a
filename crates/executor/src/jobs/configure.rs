//! Reads the configuration again for a run that has begun.

use anyhow::{Result, ensure};
use ralph_model::{Env, Event, Settings, text};

use super::config_version::{ChangedBy, ConfigVersion};
use super::context::{
    LaneHandle, RecordedPlan, RunFacts, Workdir, notice, notices, waive_refusals,
};
use super::gates::new_gates;
use super::{base_gates, worktrees};
use crate::launch::{self, Rereading};

/// Takes the configuration as the user has left it. `redirect_notices` is called with the new settings.
pub fn configure(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    plan: &RecordedPlan,
    env: &Env,
    why: Rereading,
    redirect_notices: impl FnOnce(&Settings),
) -> Result<Vec<Event>> {
    let now = ConfigVersion::read(lane)?;
    let last = ConfigVersion::saved(lane).unwrap_or_else(|| now.clone());
    let (mut settings, warnings) = read_again(&lane.run, env, &now, &last)?;
    launch::carry_until_over(&lane.run.settings.limits, &mut settings.limits, why, env)?;
    new_gates::add_from_user(lane, workdir, &mut settings)?;
    let guarded = workdir.guarded.with_found_configuration();
    let mut events = notices(warnings);
    events.extend(plan.documents_changed(&guarded)?);
    if plan.drafted().is_some() {
        guarded.apply_planned_gates(&mut settings)?;
    }
    // The replay stops at a file that cannot be read, and that is fixed on the base.
    match base_gates::read(lane, env) {
        Ok(config) => base_gates::add(lane, config.as_ref(), &mut settings)?,
        Err(error) => {
            keep_gates(&lane.run.settings, &mut settings);
            events.push(notice(&format!("the run keeps its gates: {error:#}")));
        }
    }
    events.extend(notices(change_of_gates(&lane.run.settings, &settings)));
    events.extend(worktrees::copy_untracked(
        lane,
        &settings.copy,
        &mut workdir.checkout,
    )?);
    workdir.set_base(lane, lane.base()?.clone(), guarded)?;
    redirect_notices(&settings);
    waive_refusals(&lane.run)?;
    if now.since(&last) == ChangedBy::User {
        if now.branch == last.branch {
            now.save(lane)?;
        } else {
            last.with_contents_of(&now).save(lane)?;
        }
    }
    let settings = Box::new(settings);
    events.push(Event::RunConfigured { settings });
    Ok(events)
}

/// Runs `configure`, unless an agent may have changed the configuration. Nobody waits for the answer, so what goes
/// wrong is a notice and the run goes on.
pub fn reload(
    workdir: &mut Workdir,
    configure: impl FnOnce(&mut Workdir) -> Result<Vec<Event>>,
) -> Vec<Event> {
    if !workdir.guarded.has_same_configuration() {
        return vec![notice(
            "did not reload: the project's configuration has changed under a live run, perhaps by an agent; pause \
             the run, change it, and resume",
        )];
    }
    configure(workdir).unwrap_or_else(|error| {
        let why = text::line(&format!("{error:#}"), 1_000);
        vec![notice(&format!("did not reload: {why}"))]
    })
}

/// Returns the settings that [`configure`] would start from, changing nothing.
pub fn preview(lane: &LaneHandle, env: &Env) -> Result<Settings> {
    let now = ConfigVersion::read(lane)?;
    let last = ConfigVersion::saved(lane).unwrap_or_else(|| now.clone());
    Ok(read_again(&lane.run, env, &now, &last)?.0)
}

/// Returns the settings that the configuration now calls for, and warnings for the operator.
fn read_again(
    run: &RunFacts,
    env: &Env,
    now: &ConfigVersion,
    last: &ConfigVersion,
) -> Result<(Settings, Vec<String>)> {
    let origin = &run.origin;
    let old = &*run.settings;
    let changed_by = now.since(last);
    let remedy = match &last.branch {
        Some(branch) => format!("to change them, edit the file on the branch {branch}"),
        None => "to change them, edit the file".to_owned(),
    };
    if changed_by == ChangedBy::Git {
        let mut settings = old.clone();
        settings.limits.daily = ralph_config::queue_limits(env)?.daily;
        launch::find_payers(&mut settings, &origin.project, env);
        let warning = format!(
            "ralph.yml has changed with no edit, as when another branch is checked out or changes are stashed, so \
             the run keeps its settings; {remedy}"
        );
        return Ok((settings, vec![warning]));
    }
    let resolved =
        launch::resolve_again(&origin.project, &origin.options, &origin.input, old, env)?;
    let mut settings = resolved.settings;
    let mut warnings = resolved.warnings;
    ensure!(
        settings.hats.is_some() == old.hats.is_some(),
        "a run can neither put hats on nor take them all off; change `hats` back, or start a new run"
    );
    // What gates are detected from may be an agent's unfinished work, or another branch's files.
    let are_detected_again = !settings.gates_configured && !old.gates_configured;
    if are_detected_again || changed_by == ChangedBy::UserElsewhere {
        keep_gates(old, &mut settings);
    }
    if changed_by == ChangedBy::UserElsewhere {
        warnings.push(format!(
            "ralph.yml is another branch's, so the run keeps its gates; {remedy}"
        ));
    }
    if settings.setup_detected
        && old.setup_detected
        && (now.branch != last.branch || !old.gates_gained.is_empty())
    {
        settings.setup.clone_from(&old.setup);
    }
    Ok((settings, warnings))
}

pub fn keep_gates(old: &Settings, new: &mut Settings) {
    new.gates.clone_from(&old.gates);
    new.gates_detected = old.gates_detected;
    new.gates_configured = old.gates_configured;
    new.gates_left_out.clone_from(&old.gates_left_out);
    new.gates_gained.clone_from(&old.gates_gained);
    new.gates_pending.clone_from(&old.gates_pending);
    new.judges.clone_from(&old.judges);
}

/// Says which checks have come and gone, if any have.
pub fn change_of_gates(old: &Settings, new: &Settings) -> Option<String> {
    let checks = |settings: &Settings| -> Vec<_> {
        let gates = settings.gates.iter();
        let commands = gates.map(|gate| {
            if gate.hidden {
                &gate.name
            } else {
                &gate.command
            }
        });
        let criteria = settings.judges.iter().map(|judge| &judge.criterion);
        commands.chain(criteria).cloned().collect()
    };
    let old = checks(old);
    let new = checks(new);
    let only = |verb: &str, these: &[String], those: &[String]| {
        let own = these.iter().filter(|check| !those.contains(check));
        let own = Vec::from_iter(own.map(|check| format!("`{}`", text::line(check, 100))));
        (!own.is_empty()).then(|| format!("{verb} {}", text::first_few(&own)))
    };
    let mut changes = Vec::from_iter(only("removed", &old, &new));
    changes.extend(only("added", &new, &old));
    (!changes.is_empty()).then(|| format!("the run's gates have changed: {}", changes.join("; ")))
}
