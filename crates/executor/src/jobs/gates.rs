//! Runs the gates: before any work, on a claim, and once more with the tests as they were.

pub mod baseline;
mod fresh_clone;
pub mod new_gates;
pub mod test_audit;
pub mod verify;

use std::time::Instant;

use anyhow::Result;
use ralph_model::Oid;
use ralph_model::policy::Policy;
use ralph_model::settings::Gate;
use ralph_model::step::CommandSpec;
use ralph_model::tree::FileChange;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, GateRun};

use super::command::{self, CommandOutcome, FailedCommand};
use super::context::{LaneHandle, Runner, Workdir};
use crate::decide::Assignment;

/// Runs the run's gates in order, up to the first that fails. Returns `None` if the job was cancelled.
pub async fn run_all(
    runner: &Runner,
    step: Step,
    work: Option<&Assignment>,
) -> Result<Option<GateRun>> {
    run(runner, &runner.run.settings.gates, step, work).await
}

/// Does the same as [`run_all`], with these `gates`.
async fn run(
    runner: &Runner,
    gates: &[Gate],
    step: Step,
    work: Option<&Assignment>,
) -> Result<Option<GateRun>> {
    let began = Instant::now();
    let scope = runner.scope(step, work);
    let mut passed = Vec::new();
    let mut failure = None;
    for gate in gates {
        let policy = Policy::gate(&scope, gate);
        match command::run(runner, CommandSpec::gate(gate), policy).await? {
            CommandOutcome::Passed => passed.push(gate.name.clone()),
            CommandOutcome::Cancelled => return Ok(None),
            CommandOutcome::Failed(failed) => {
                failure = Some(describe_failure(runner, gate, failed));
                break;
            }
        }
    }
    Ok(Some(GateRun {
        passed,
        failure,
        elapsed: began.elapsed(),
    }))
}

fn describe_failure(runner: &Runner, gate: &Gate, failed: FailedCommand) -> CommandFailure {
    // What the command does not name itself, such as a package's script, the work could install.
    let is_named = |program: &str| {
        let mut words = gate.command.split([' ', '\n', ';', '&', '|', '(']);
        words.any(|word| word == program)
    };
    CommandFailure {
        name: gate.name.clone(),
        command: gate.command.clone(),
        hint: gate.on_fail.clone(),
        log: runner.step.id,
        symptom: Some(failed.symptom(is_named)),
        how: failed.how,
    }
}

/// Takes a snapshot. What the gates have made, and no checkpoint may hold, is blamed on no attempt.
fn snapshot_after_gates(workdir: &mut Workdir) -> Result<Oid> {
    let tree = workdir.checkout.snapshot()?;
    workdir.checkout.exempt_nested_repos()?;
    workdir.checkout.ignore_withheld_output()?;
    Ok(tree)
}

/// Returns the tree as the gates have left it, and how it differs from `before`.
async fn tree_since(lane: &LaneHandle, before: Oid) -> Result<(Oid, Vec<FileChange>)> {
    lane.with_workdir(move |_, workdir| {
        let tree = snapshot_after_gates(workdir)?;
        if tree == before {
            return Ok((tree, Vec::new()));
        }
        let changes = workdir.checkout.repo().changes(&before, &tree)?;
        Ok((tree, changes))
    })
    .await
}
