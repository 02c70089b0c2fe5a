//! Running a gate that agents may not see. It gets a copy of the project, and a log of its own.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ralph_agent::{HEADING_MARK, hidden_files};
use ralph_git::Leftovers;
use ralph_model::settings::Gate;
use ralph_model::text;
use ralph_model::verify::{CommandFailure, Symptom};

use crate::blocking;
use crate::failure::SetupError;
use crate::jobs::context::Runner;
use crate::jobs::ignore_missing;

/// Returns the runner for `gate`. Unless `runner` is in a throwaway copy already, it makes one.
pub async fn prepare(runner: &Runner, gate: &Gate) -> Result<Runner> {
    let run = &runner.run;
    let name = format!("{}-{}.log", text::slug(&gate.name), runner.lane);
    let (own_log, step_log) = (run.home.hidden_logs(&run.id).join(name), runner.log());
    let heading = format!(
        "{HEADING_MARK}{}: hidden, with its output in {}\n",
        gate.name,
        own_log.display()
    );
    let mut hidden = runner.for_hidden_gate(own_log.clone());
    blocking(move || {
        ignore_missing(fs::remove_file, &own_log)?;
        let opened = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&step_log);
        let written = opened.and_then(|mut log| log.write_all(heading.as_bytes()));
        written.with_context(|| format!("cannot write {}", step_log.display()))
    })
    .await?;
    if let Some(dir) = copy_dir(runner) {
        hidden = hidden.in_dir(dir.clone());
        let copied = runner.lane_handle().with_workdir(move |lane, workdir| {
            let tree = workdir.checkout.snapshot()?;
            Ok(workdir.checkout.repo().replicate(
                &dir,
                lane.base()?,
                &tree,
                &Leftovers::default(),
            )?)
        });
        copied.await?;
    }
    Ok(hidden)
}

/// Removes the copy that [`prepare`] has made for `runner`, with whatever the gate wrote there.
pub async fn clean_up(runner: &Runner) -> Result<()> {
    let Some(dir) = copy_dir(runner) else {
        return Ok(());
    };
    blocking(move || Ok(ralph_git::remove_folder(&dir)?)).await
}

fn copy_dir(runner: &Runner) -> Option<PathBuf> {
    let lane = runner.lane_handle();
    (runner.dir == lane.dir).then(|| lane.clone_dir())
}

/// Returns all that may be told of a hidden gate's failure.
pub fn conceal(gate: &Gate, failure: CommandFailure) -> CommandFailure {
    let symptom = match failure.symptom {
        Some(Symptom::NotInstalled { .. }) => Some(Symptom::NotInstalled {
            program: "its program".to_owned(),
        }),
        other => other,
    };
    CommandFailure {
        hint: failure.hint,
        symptom,
        ..CommandFailure::new(
            &gate.name,
            gate.shown_command(),
            "failed, and is hidden",
            failure.log,
        )
    }
}

/// Takes what the gate has said out of the reason for which the run stops.
pub fn conceal_error(gate: &Gate, runner: &Runner, error: anyhow::Error) -> anyhow::Error {
    if !error.is::<SetupError>() {
        return error;
    }
    let (name, log) = (&gate.name, runner.log());
    let reason = format!(
        "the hidden gate `{name}` has failed for want of something that the sandbox refused; `ralph doctor` names it, \
         and {} has its output. Then resume",
        log.display()
    );
    SetupError(reason).into()
}

/// Returns what the operator should know about how far the hidden gates are hidden. Blocking.
pub fn warnings(runner: &Runner) -> Vec<String> {
    let (settings, project) = (&runner.run.settings, &runner.run.origin.project);
    let warning = |gate: &Gate| {
        let why = if settings.sandbox.is_none() {
            "the sandbox is off, so agents could read its files and its log"
        } else if hidden_files::of(gate, project, &runner.operator_env).is_empty() {
            "agents can read ralph.yml and the project; move the check to a script outside, such as ~/checks/NAME.sh"
        } else {
            return None;
        };
        Some(format!(
            "gate `{}` is hidden from prompts and the journal, but {why}",
            gate.name
        ))
    };
    settings
        .gates
        .iter()
        .filter(|gate| gate.hidden)
        .filter_map(warning)
        .collect()
}
