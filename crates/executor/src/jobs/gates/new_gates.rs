//! Gates that a run gains as its work brings tests, where gates are detected rather than configured.
//!
//! A new gate is tried on the work that brings it, where its dependencies are installed. If it passes, it binds all
//! work after that checkpoint. If not, nothing is blamed, and it is tried again on the next.

use std::path::PathBuf;
use std::{fs, slice};

use anyhow::Result;
use ralph_config::detect::Detected;
use ralph_model::settings::Gate;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, GateRun, Symptom};
use ralph_model::work::WorkItem;
use ralph_model::{Event, Settings};
use serde::{Deserialize, Serialize};

use super::results::TreeResults;
use super::{GateRunner, fresh_clone};
use crate::decide::Assignment;
use crate::jobs::context::{LaneHandle, Runner, Workdir, notice, notices};
use crate::jobs::ignore_missing;
use crate::{blocking, write_file};

/// What came of trying the new gates on a lane's latest claim.
#[derive(Serialize, Deserialize)]
struct Trial {
    results: Vec<(Gate, Option<CommandFailure>)>,
    /// The `setup` command that a worktree needs for those gates.
    setup: Option<String>,
}

/// Tries the gates that the project has and the run lacks, and returns their tests' results.
pub async fn try_out(lane: &LaneHandle, runner: &Runner, work: &Assignment) -> Result<TreeResults> {
    // No work builds on a task, or on an approach that has yet to win.
    if !are_detected(&lane.run.settings)
        || matches!(
            work.subject,
            WorkItem::Task | WorkItem::Approach { .. } | WorkItem::Finish(_)
        )
    {
        return Ok(TreeResults::NONE);
    }
    let env = runner.operator_env.clone();
    let detected = lane.blocking(move |lane| {
        let detected = Detected::in_project(&lane.dir);
        ignore_missing(fs::remove_file, &trial_file(lane))?;
        let setup = detected.setup(&detected.gates(), &env);
        let settings = &lane.run.settings;
        let mut new = lacking(settings, detected.gates());
        // A folder that only workers set up has no environment, so the same check is detected in other words.
        new.retain(|gate| {
            settings.fleet.is_none() || settings.gates.iter().all(|it| it.name != gate.name)
        });
        Ok((new, setup))
    });
    let (candidates, setup) = detected.await?;
    let mut results = Vec::new();
    let mut tests = TreeResults::NONE;
    for gate in candidates {
        let alone = GateRunner {
            gates: slice::from_ref(&gate),
            ..GateRunner::new(runner, Step::Gates, Some(work))
        };
        let leftovers = fresh_clone::watch(lane, alone.gates).await?;
        let measured = alone.measure().await?;
        tests.extend(measured.results);
        let mut failure = measured.run.failure;
        if failure.is_none() {
            failure = fresh_clone::check(lane, alone, leftovers).await?;
        }
        results.push((gate, failure));
    }
    if !results.is_empty() {
        let json = serde_json::to_vec(&Trial { results, setup })?;
        lane.blocking(|lane| write_file(&trial_file(lane), json))
            .await?;
    }
    Ok(tests)
}

/// Returns the events that put the trial of the lane's work into force, now that the work is accepted.
pub fn adopt(lane: &LaneHandle) -> Vec<Event> {
    // A trial that a power cut has torn is repeated for the next claim.
    let json = fs::read(trial_file(lane)).unwrap_or_default();
    let trial = serde_json::from_slice(&json).ok();
    let Some(trial) = trial.filter(|_| are_detected(&lane.run.settings)) else {
        return Vec::new();
    };
    let mut settings = Settings::clone(&lane.run.settings);
    let mut events = notices(apply(&mut settings, trial));
    events.extend(lane.run.settings_changed(settings));
    events
}

/// Changes `settings` as the trial calls for, and returns messages for the operator.
fn apply(settings: &mut Settings, Trial { mut results, setup }: Trial) -> Vec<String> {
    results.retain(|(gate, _)| is_lacking(settings, gate));
    let mut messages = Vec::new();
    for (gate, failure) in results {
        let found = format!("the project now has the check `{}`", gate.command);
        match failure {
            None => {
                messages.push(format!("{found}, which is a gate from here on"));
                gain(settings, gate);
                if settings.setup_detected && setup.is_some() {
                    settings.setup.clone_from(&setup);
                }
            }
            Some(failure) if failure.symptom == Some(Symptom::TimedOut) => {
                let how = failure.how;
                messages.push(format!("{found}, but it {how}; this run goes without it"));
                settings.gates_left_out.push(gate.name);
            }
            Some(_) if settings.gates_pending.contains(&gate.command) => {}
            Some(CommandFailure { how, .. }) => {
                messages.push(format!(
                    "{found}, but it {how}; it is a gate once it passes"
                ));
                settings.gates_pending.push(gate.command);
            }
        }
    }
    messages
}

/// Adds the gates that the user has brought while they had the checkout. An agent's unfinished work brings none.
pub fn add_from_user(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    settings: &mut Settings,
) -> Result<()> {
    if are_detected(settings) && !workdir.has_work(lane)? {
        for gate in lacking(settings, Detected::in_project(&lane.dir).gates()) {
            let is_known = settings.gates.iter().any(|it| it.name == gate.name);
            if !is_known && !settings.gates_pending.contains(&gate.command) {
                gain(settings, gate);
            }
        }
    }
    Ok(())
}

/// Returns the events that take out the gate of a baseline's `failure`, if the checkpoint that brought it has been
/// undone.
pub fn retire(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    failure: &CommandFailure,
) -> Result<Option<Vec<Event>>> {
    let run = &lane.run;
    if !run.settings.gates_gained.contains(&failure.name) || workdir.has_work(lane)? {
        return Ok(None);
    }
    let settings = without_lost(&run.settings, &Detected::in_project(&lane.dir).gates());
    let command = &failure.command;
    if settings.gates.iter().any(|gate| gate.command == *command) {
        return Ok(None);
    }
    let mut events = vec![notice(&format!(
        "the project no longer has the check `{command}`, so it is no gate any more"
    ))];
    events.extend(run.settings_changed(settings));
    Ok(Some(events))
}

/// Runs the gates on files from which checkpoints have been taken out, less the gates that those had brought.
pub async fn run_remaining(runner: &Runner) -> Result<GateRun> {
    let dir = runner.dir.clone();
    let detected = blocking(move || Ok(Detected::in_project(&dir).gates())).await?;
    let gates = &without_lost(&runner.run.settings, &detected).gates;
    let all = GateRunner::new(runner, Step::Gates, None);
    GateRunner { gates, ..all }.run().await
}

/// Returns `settings` with only as much of each gained gate as is still `detected`.
fn without_lost(settings: &Settings, detected: &[Gate]) -> Settings {
    let mut kept = settings.clone();
    kept.gates.retain_mut(|gate| {
        if !settings.gates_gained.contains(&gate.name)
            || detected.iter().any(|it| includes(it, gate))
        {
            return true;
        }
        let Some(rest) = detected.iter().find(|it| includes(gate, it)) else {
            return false;
        };
        gate.command.clone_from(&rest.command);
        true
    });
    kept.gates_gained
        .retain(|name| kept.gates.iter().any(|gate| gate.name == *name));
    kept.gates_detected = !kept.gates.is_empty();
    kept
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
    let runs = |part| gate.command.split(" && ").any(|own| own == part);
    other.command.split(" && ").all(runs)
}

/// Adds `gate`, in place of one that it includes, and otherwise under a name of its own.
fn gain(settings: &mut Settings, mut gate: Gate) {
    settings.gates_pending.retain(|it| *it != gate.command);
    settings.gates_detected = true;
    let is_part = |own: &&mut Gate| own.name == gate.name && includes(&gate, own);
    if let Some(narrower) = settings.gates.iter_mut().find(is_part) {
        narrower.command = gate.command;
    } else {
        gate.name = unused_name(settings, &gate.name);
        settings.gates.push(gate.clone());
    }
    if !settings.gates_gained.contains(&gate.name) {
        settings.gates_gained.push(gate.name);
    }
}

/// Returns `base`, with a number if a gate has that name.
fn unused_name(settings: &Settings, base: &str) -> String {
    let mut name = base.to_owned();
    let mut number = 1;
    while settings.gates.iter().any(|gate| gate.name == name) {
        number += 1;
        name = format!("{base} ({number})");
    }
    name
}

fn trial_file(lane: &LaneHandle) -> PathBuf {
    lane.state_dir().join("new-gates.json")
}

#[cfg(test)]
mod tests {
    use ralph_model::StepId;

    use super::*;

    fn tried(settings: &mut Settings, command: &str, symptom: Option<Symptom>) -> usize {
        let failure = symptom.map(|symptom| CommandFailure {
            symptom: Some(symptom),
            ..CommandFailure::new("test", command, "failed", StepId(1))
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
