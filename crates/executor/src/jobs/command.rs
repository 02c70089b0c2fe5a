//! Runs one of the project's commands within a step, and reads back how it failed.

mod failure_signature;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use ralph_ipc::Home;
use ralph_model::verify::{CommandFailure, Symptom};
use ralph_model::{RunId, text};
use ralph_process::{Exit, Finish, Log, Program, SpawnError};

use super::context::Runner;
use crate::blocking;
use crate::disk::DiskWatch;

/// Begins the line that heads each command's output in a log.
const COMMAND_MARK: &str = "── ";
/// How much of a failed command's output is looked at, and how much of it a prompt shows.
const READ_BACK: usize = 256 << 10;
const OUTPUT_BYTES: usize = 12_000;

pub enum Ran {
    Passed,
    Failed(How),
    Cancelled,
}

/// How a command failed.
#[derive(Clone, Copy)]
pub enum How {
    Exited(Exit),
    TimedOut(Duration),
}

impl How {
    /// Returns the symptom of the last command in `log`. See [`failure_signature::of`] for `is_external`.
    pub async fn symptom(self, log: &Path, is_external: impl Fn(&str) -> bool) -> Result<Symptom> {
        let code = match self {
            Self::TimedOut(_) => return Ok(Symptom::TimedOut),
            Self::Exited(Exit::Code(code)) => Some(code),
            Self::Exited(_) => None,
        };
        let output = last_output(log, READ_BACK).await?;
        Ok(failure_signature::of(code, &output, is_external))
    }
}

impl fmt::Display for How {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(exit) => exit.fmt(f),
            Self::TimedOut(limit) => write!(f, "timed out after {}", text::duration(*limit)),
        }
    }
}

/// Runs one command contained and timed, with its output in the step's log under `heading`.
pub async fn run(runner: &Runner, program: &Program, heading: &str) -> Result<Ran> {
    run_logged(runner, program, heading, &runner.log()).await
}

/// Does the same as [`run`], with the output in `log_file`.
pub async fn run_logged(
    runner: &Runner,
    program: &Program,
    heading: &str,
    log_file: &Path,
) -> Result<Ran> {
    let mut log = Log::open(log_file, &runner.operator_env.mask()).await?;
    log.write(format!("{COMMAND_MARK}{}\n", text::line(heading, 300)).as_bytes())
        .await;
    let mut disks = DiskWatch::new(places_written(runner));
    let finish = tokio::select! {
        finish = ralph_process::run(&runner.owner, program, &runner.step.leash, &mut log) => finish,
        never = disks.keep_sampling() => match never {},
    };
    log.close().await;
    Ok(match finish {
        Ok(Finish::Exited(exit)) if exit.success() => Ran::Passed,
        Ok(Finish::Exited(exit)) => {
            let output = last_output(log_file, READ_BACK).await?;
            if let Some(shortage) = disks.explain(&output).await {
                return Err(shortage.into());
            }
            Ran::Failed(How::Exited(exit))
        }
        Ok(Finish::TimedOut) => Ran::Failed(How::TimedOut(program.policy.deadline.total)),
        Ok(Finish::Cancelled) | Err(SpawnError::Cancelled) => Ran::Cancelled,
        Err(error) => return Err(error.into()),
    })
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

/// Returns at most the last `bytes` of what the last command in `log` wrote.
async fn last_output(log: &Path, bytes: usize) -> Result<String> {
    let log = log.to_owned();
    let tail = blocking(move || Ok(ralph_process::log_tail(&log, bytes)?)).await?;
    Ok(after_heading(&format!("\n{tail}"), &format!("\n{COMMAND_MARK}")).to_owned())
}

/// Returns the end of what a failed command wrote, without the output of the gates that passed before it.
pub fn output_of(home: &Home, run: &RunId, failure: &CommandFailure) -> String {
    let log = home.step_log(run, failure.log);
    let tail = ralph_process::log_tail(&log, OUTPUT_BYTES).unwrap_or_default();
    let heading = format!("{COMMAND_MARK}{}", failure.name);
    after_heading(&tail, &heading).trim().to_owned()
}

/// Returns what follows the last line that has `heading`, or all of `log` if none does.
fn after_heading<'a>(log: &'a str, heading: &str) -> &'a str {
    log.rsplit_once(heading)
        .and_then(|(_, rest)| rest.split_once('\n'))
        .map_or(log, |(_, output)| output)
}
