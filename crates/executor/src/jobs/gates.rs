//! Runs the gates: before any work, on a claim, and once more with the tests as they were.

pub mod baseline;
mod fresh_clone;
pub mod new_gates;
pub mod test_audit;
pub mod verify;

use std::time::Instant;

use anyhow::Result;
use ralph_model::policy::Policy;
use ralph_model::settings::Gate;
use ralph_model::step::CommandSpec;
use ralph_model::tree::FileChange;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, GateRun};
use ralph_model::{Oid, text};

use super::command::{self, FailedCommand};
use super::context::{LaneHandle, Runner, Workdir};
use crate::decide::Assignment;

/// Gates that are to be run in one folder, as part of one step.
#[derive(Clone, Copy)]
pub struct GateRunner<'a> {
    runner: &'a Runner,
    gates: &'a [Gate],
    step: Step,
    work: Option<&'a Assignment>,
}

impl<'a> GateRunner<'a> {
    /// Takes all of the run's gates.
    pub fn new(runner: &'a Runner, step: Step, work: Option<&'a Assignment>) -> Self {
        let gates = &runner.run.settings.gates;
        Self {
            runner,
            gates,
            step,
            work,
        }
    }

    /// Runs the gates in order, up to the first that fails.
    pub async fn run(self) -> Result<GateRun> {
        let began = Instant::now();
        let mut passed = Vec::new();
        let mut failure = None;
        for gate in self.gates {
            if let Some(failed) = self.run_one(gate).await? {
                failure = Some(describe_failure(self.runner, gate, failed));
                break;
            }
            passed.push(gate.name.clone());
        }
        Ok(GateRun {
            passed,
            failure,
            elapsed: began.elapsed(),
        })
    }

    /// Runs each try as a command of its own, so that the first to run out of disk space pauses the run. A later try
    /// could fail on a half-written file instead, and the work would be blamed.
    async fn run_one(self, gate: &Gate) -> Result<Option<FailedCommand>> {
        let runner = self.runner;
        let once = CommandSpec {
            retries: 0,
            ..CommandSpec::gate(gate)
        };
        let policy = Policy::gate(&runner.scope(self.step, self.work), gate);
        let mut retries = 0..gate.retries;
        loop {
            let failed = command::run(runner, once.clone(), policy.clone(), runner.log()).await?;
            let Some(failed) = failed else {
                return Ok(None);
            };
            if retries.next().is_none() {
                let name = format!("gate `{}`", text::line(&gate.name, 100));
                failed.require_not_refused(runner, &name).await?;
                return Ok(Some(failed));
            }
        }
    }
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
