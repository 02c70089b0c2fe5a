//! Runs one of the project's commands within a step, and reads back how it failed.

mod failure_signature;

use std::path::PathBuf;

use anyhow::{Result, bail};
use ralph_agent::last_output;
use ralph_model::policy::Policy;
use ralph_model::sandbox::SandboxRefusal;
use ralph_model::step::{CommandSpec, StepAction, StepEnding, StepSpec};
use ralph_model::test_results::TestReport;
use ralph_model::text;
use ralph_model::verify::Symptom;
use tokio::sync::watch;

use super::context::Runner;
use crate::disk::DiskWatch;
use crate::failure::Cancelled;

pub struct FailedCommand {
    /// Such as `exited with 1` or `timed out after 30m`.
    pub how: String,
    pub end: CommandEnd,
    pub refusals: Vec<SandboxRefusal>,
    output: String,
}

#[derive(Clone, Copy)]
pub enum CommandEnd {
    /// The code is `None` if a signal killed the command.
    Exited(Option<i32>),
    TimedOut,
}

impl FailedCommand {
    /// Fails if the sandbox is to blame. `name` begins the sentence that says so.
    pub async fn require_not_refused(&self, runner: &Runner, name: &str) -> Result<()> {
        let failure = format!("{name} {}", self.how);
        match runner
            .blame_sandbox(self.refusals.clone(), &failure)
            .await?
        {
            Some(error) => bail!(error),
            None => Ok(()),
        }
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.end, CommandEnd::Exited(Some(_)))
    }

    /// See [`failure_signature::of`] for `is_external`.
    pub fn symptom(&self, is_external: impl Fn(&str) -> bool) -> Symptom {
        match self.end {
            CommandEnd::Exited(code) => failure_signature::of(code, &self.output, is_external),
            CommandEnd::TimedOut => Symptom::TimedOut,
        }
    }
}

/// Runs `command` on this machine, in the runner's folder, with its output in `log`. Returns how it failed, if it did.
pub async fn run(
    runner: &Runner,
    command: CommandSpec,
    policy: Policy,
    log: PathBuf,
) -> Result<Option<FailedCommand>> {
    Ok(run_tests(&runner.here(), command, policy, log).await?.0)
}

/// The same, but on a worker if the run has a fleet, and returns what its test runners reported too.
pub async fn run_tests(
    runner: &Runner,
    command: CommandSpec,
    policy: Policy,
    log: PathBuf,
) -> Result<(Option<FailedCommand>, TestReport)> {
    let spec = StepSpec {
        action: StepAction::Command(command),
        workspace: runner.dir.clone(),
        policy,
        log,
    };
    run_spec(runner, spec).await
}

/// The same, for a command that is a step already.
pub async fn run_spec(
    runner: &Runner,
    spec: StepSpec,
) -> Result<(Option<FailedCommand>, TestReport)> {
    let limit = spec.policy.deadline.total;
    let readings = watch::Sender::default();
    let mut disks = DiskWatch::new(places_written(runner));
    let result = tokio::select! {
        result = runner.run_step(spec, &readings) => result?,
        never = disks.keep_sampling() => match never {},
    };
    let output = result.last_output;
    let (how, end) = match result.ending {
        StepEnding::Finished { .. } => return Ok((None, result.tests)),
        StepEnding::Cancelled => bail!(Cancelled),
        StepEnding::Out(outage) => bail!(outage.message),
        StepEnding::Failed { reason, exit_code } => match disks.explain(&output).await {
            Some(shortage) => bail!(shortage),
            None => (reason, CommandEnd::Exited(exit_code)),
        },
        StepEnding::TimedOut => (
            format!("timed out after {}", text::duration(limit)),
            CommandEnd::TimedOut,
        ),
    };
    let failed = FailedCommand {
        how,
        end,
        refusals: result.refusals,
        output,
    };
    Ok((Some(failed), result.tests))
}

/// Returns where builds put their output, their temporary files and their caches.
fn places_written(runner: &Runner) -> Vec<PathBuf> {
    let env = &runner.operator_env;
    let mut places = vec![
        runner.dir.clone(),
        env.get("TMPDIR").unwrap_or("/tmp").into(),
    ];
    places.extend(env.get("HOME").map(PathBuf::from));
    places
}

/// Returns the end of what the step's last command wrote, as one line.
pub async fn last_line(runner: &Runner) -> Result<String> {
    Ok(text::line(&last_output(&runner.log(), 600).await?, 600))
}
