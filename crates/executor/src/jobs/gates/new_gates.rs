//! Gates that a run gains as its work brings tests, where gates are detected rather than configured.
//!
//! A new gate is tried on the work that brings it, where its dependencies are installed. If it passes, it binds all
//! work after that checkpoint. If not, nothing is blamed, and it is tried again on the next.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use ralph_config::detect::Detected;
use ralph_model::settings::Gate;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, GateRun, Symptom};
use ralph_model::work::Subject;
use ralph_model::{Event, Settings};
use serde::{Deserialize, Serialize};

use super::fresh_clone::{self, Verdict};
use crate::blocking;
use crate::decide::Assignment;
use crate::jobs::workdir::Workdir;
use crate::jobs::{Context, notices, unless_absent};

/// What came of trying the new gates on a lane's latest claim.
#[derive(Default, Serialize, Deserialize)]
struct Trial {
    results: Vec<(Gate, Option<CommandFailure>)>,
    /// What a worktree needs for them.
    setup: Option<String>,
}

/// Tries the gates that the project has and the run lacks. False if the job was cancelled.
pub async fn try_out(cx: &Arc<Context>, work: &Assignment) -> Result<bool> {
    // No work builds on a task, or on an approach that has yet to win.
    if !are_detected(&cx.settings)
        || matches!(work.subject, Subject::Task | Subject::Approach { .. })
    {
        return Ok(true);
    }
    let shared = cx.clone();
    let (candidates, setup) = blocking(move || {
        let cx = &shared;
        let detected = Detected::in_project(&shared.dir);
        unless_absent(fs::remove_file(trial_file(cx)), &trial_file(cx))?;
        Ok((
            lacking(&cx.settings, detected.gates()),
            detected.setup(&detected.gates(), &cx.operator_env),
        ))
    })
    .await?;
    let mut trial = Trial {
        results: Vec::new(),
        setup,
    };
    for gate in candidates {
        match run_alone(cx, &gate, work).await? {
            Verdict::Holds => trial.results.push((gate, None)),
            Verdict::Fails(failure) => trial.results.push((gate, Some(failure))),
            Verdict::Cancelled => return Ok(false),
        }
    }
    if !trial.results.is_empty() {
        let file = trial_file(cx);
        let json = serde_json::to_vec(&trial)?;
        blocking(move || {
            fs::write(&file, json).with_context(|| format!("cannot write {}", file.display()))
        })
        .await?;
    }
    Ok(true)
}

async fn run_alone(cx: &Context, gate: &Gate, work: &Assignment) -> Result<Verdict> {
    let settings = Arc::new(Settings {
        gates: vec![gate.clone()],
        ..Settings::clone(&cx.settings)
    });
    let alone = Arc::new(Context {
        settings,
        ..cx.clone()
    });
    let leftovers = fresh_clone::watch(&alone).await?;
    match super::run_all(&alone, Step::Gates, Some(work))
        .await?
        .map(|gates| gates.failure)
    {
        None => Ok(Verdict::Cancelled),
        Some(Some(failure)) => Ok(Verdict::Fails(failure)),
        Some(None) => fresh_clone::check(&alone, leftovers, Step::Gates, Some(work)).await,
    }
}

/// The events that put the trial of the lane's work into force, now that the work is accepted.
pub fn adopt(cx: &Context) -> Vec<Event> {
    // A trial that a power cut has torn is held again for the next claim.
    let trial = fs::read(trial_file(cx))
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok());
    let Some(trial) = trial.filter(|_| are_detected(&cx.settings)) else {
        return Vec::new();
    };
    let mut settings = Settings::clone(&cx.settings);
    let said = apply(&mut settings, trial);
    reconfigured(cx, settings, said)
}

fn apply(settings: &mut Settings, Trial { results, setup }: Trial) -> Vec<String> {
    let mut said = Vec::new();
    for (gate, failure) in results
        .into_iter()
        .filter(|(gate, _)| is_lacking(settings, gate))
        .collect::<Vec<_>>()
    {
        let command = gate.command.clone();
        match failure {
            None => {
                said.push(format!(
                    "the project now has the check `{command}`, which is a gate from here on"
                ));
                gain(settings, gate);
                if settings.setup_detected && setup.is_some() {
                    settings.setup.clone_from(&setup);
                }
            }
            Some(CommandFailure {
                how,
                symptom: Some(Symptom::TimedOut),
                ..
            }) => {
                said.push(format!(
                    "the project now has the check `{command}`, but it {how}; this run goes without it"
                ));
                settings.gates_left_out.push(gate.name);
            }
            Some(_) if settings.gates_pending.contains(&command) => {}
            Some(CommandFailure { how, .. }) => {
                said.push(format!(
                    "the project now has the check `{command}`, but it {how}; it is a gate once it passes"
                ));
                settings.gates_pending.push(command);
            }
        }
    }
    said
}

/// Adds the gates that a person has brought while they had the checkout. An agent's unfinished work brings none.
pub fn add_persons(cx: &Context, workdir: &mut Workdir, settings: &mut Settings) -> Result<()> {
    if are_detected(settings) && holds_no_work(cx, workdir)? {
        for gate in lacking(settings, Detected::in_project(&cx.dir).gates()) {
            let is_known = settings.gates.iter().any(|it| it.name == gate.name);
            if !is_known && !settings.gates_pending.contains(&gate.command) {
                gain(settings, gate);
            }
        }
    }
    Ok(())
}

/// The events that take out the gate of a baseline's `failure`, if the checkpoint that brought it has been undone.
pub fn retire(
    cx: &Context,
    workdir: &mut Workdir,
    failure: &CommandFailure,
) -> Result<Option<Vec<Event>>> {
    if !cx.settings.gates_gained.contains(&failure.name) || !holds_no_work(cx, workdir)? {
        return Ok(None);
    }
    let settings = without_lost(&cx.settings, &Detected::in_project(&cx.dir).gates());
    let said = format!(
        "the project no longer has the check `{}`, so it is no gate any more",
        failure.command
    );
    Ok(settings
        .gates
        .iter()
        .all(|gate| gate.command != failure.command)
        .then(|| reconfigured(cx, settings, vec![said])))
}

/// Runs the gates on files from which checkpoints have been taken out, less the gates that those had brought.
pub async fn run_remaining(cx: &Context) -> Result<Option<GateRun>> {
    let dir = cx.dir.clone();
    let settings = cx.settings.clone();
    let settings =
        blocking(move || Ok(without_lost(&settings, &Detected::in_project(&dir).gates()))).await?;
    super::run_all(
        &Context {
            settings: Arc::new(settings),
            ..cx.clone()
        },
        Step::Gates,
        None,
    )
    .await
}

/// `settings` with only as much of each gained gate as is still `detected`.
fn without_lost(settings: &Settings, detected: &[Gate]) -> Settings {
    let mut kept = settings.clone();
    kept.gates.retain_mut(|gate| {
        if !settings.gates_gained.contains(&gate.name)
            || detected.iter().any(|it| includes(it, gate))
        {
            return true;
        }
        let rest = detected.iter().find(|it| includes(gate, it));
        rest.inspect(|rest| gate.command.clone_from(&rest.command))
            .is_some()
    });
    let names: Vec<_> = kept.gates.iter().map(|gate| gate.name.clone()).collect();
    kept.gates_gained.retain(|name| names.contains(name));
    kept.gates_detected = !names.is_empty();
    kept
}

fn holds_no_work(cx: &Context, workdir: &mut Workdir) -> Result<bool> {
    Ok(workdir.checkout.snapshot()? == workdir.checkout.repo().tree_of(cx.base()?)?)
}

fn reconfigured(cx: &Context, settings: Settings, said: Vec<String>) -> Vec<Event> {
    let mut events = notices(said);
    events.extend((settings != *cx.settings).then(|| Event::RunConfigured {
        settings: Box::new(settings),
    }));
    events
}

/// Whether neither the configuration nor a project's architecture lists the gates.
fn are_detected(settings: &Settings) -> bool {
    !settings.gates_configured && (settings.gates_detected || settings.gates.is_empty())
}

fn lacking(settings: &Settings, mut detected: Vec<Gate>) -> Vec<Gate> {
    detected.retain(|gate| is_lacking(settings, gate));
    detected
}

fn is_lacking(settings: &Settings, gate: &Gate) -> bool {
    !settings.gates_left_out.contains(&gate.name)
        && !settings.gates.iter().any(|own| includes(own, gate))
}

/// Whether `gate` runs all the commands of `other`.
fn includes(gate: &Gate, other: &Gate) -> bool {
    other
        .command
        .split(" && ")
        .all(|part| gate.command.split(" && ").any(|own| own == part))
}

/// Adds `gate`, in place of one that it includes, and otherwise under a name of its own.
fn gain(settings: &mut Settings, mut gate: Gate) {
    settings
        .gates_pending
        .retain(|command| *command != gate.command);
    settings.gates_detected = true;
    if let Some(narrower) = settings
        .gates
        .iter_mut()
        .find(|own| own.name == gate.name && includes(&gate, own))
    {
        narrower.command = gate.command;
    } else {
        gate.name = unused_name(settings, &gate.name);
        settings.gates.push(gate.clone());
    }
    if !settings.gates_gained.contains(&gate.name) {
        settings.gates_gained.push(gate.name);
    }
}

/// `wanted`, with a number if a gate has that name.
fn unused_name(settings: &Settings, wanted: &str) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while settings.gates.iter().any(|gate| gate.name == name) {
        number += 1;
        name = format!("{wanted} ({number})");
    }
    name
}

fn trial_file(cx: &Context) -> PathBuf {
    cx.state_dir().join("new-gates.json")
}

#[cfg(test)]
mod tests {
    use ralph_model::StepId;

    use super::*;

    fn tried(settings: &mut Settings, command: &str, symptom: Option<Symptom>) -> usize {
        let failure = symptom.map(|symptom| CommandFailure {
            name: "test".into(),
            command: command.into(),
            how: "failed".into(),
            hint: None,
            log: StepId(1),
            symptom: Some(symptom),
        });
        apply(
            settings,
            Trial {
                results: vec![(Gate::new("test", command), failure)],
                setup: Some("install".into()),
            },
        )
        .len()
    }

    fn gates(settings: &Settings) -> Vec<String> {
        settings
            .gates
            .iter()
            .map(|gate| format!("{}: {}", gate.name, gate.command))
            .collect()
    }

    #[test]
    fn a_wider_gate_takes_the_place_of_its_part_and_another_joins_it() {
        let mut settings = Settings {
            setup_detected: true,
            ..Settings::default()
        };
        for command in ["a", "a && b", "b", "c"] {
            tried(&mut settings, command, None);
        }
        assert_eq!(gates(&settings), ["test: a && b", "test (2): c"]);
        assert_eq!(settings.setup.as_deref(), Some("install"));
        assert_eq!(
            gates(&without_lost(&settings, &[Gate::new("test", "a")])),
            ["test: a"]
        );
    }

    #[test]
    fn a_red_gate_is_reported_once_and_waits_and_one_that_hangs_is_not_tried_again() {
        let mut settings = Settings::default();
        let red = || Some(Symptom::Output { digest: 1 });
        assert_eq!(
            [
                tried(&mut settings, "a", red()),
                tried(&mut settings, "a", red())
            ],
            [1, 0]
        );
        assert!(settings.gates.is_empty());
        tried(&mut settings, "a", None);
        assert_eq!(
            (
                gates(&settings),
                settings.gates_pending.len(),
                &settings.setup
            ),
            (vec!["test: a".into()], 0, &None)
        );

        tried(&mut settings, "b", Some(Symptom::TimedOut));
        assert!(lacking(&settings, vec![Gate::new("test", "b")]).is_empty());
    }

    #[test]
    fn a_gate_that_the_run_began_with_is_never_lost() {
        let settings = Settings {
            gates: vec![Gate::new("test", "a")],
            gates_detected: true,
            ..Settings::default()
        };
        assert_eq!(without_lost(&settings, &[]), settings);
    }
}
