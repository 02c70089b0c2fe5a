//! Running one of the project's commands within a step, and reading back how it failed.

mod failure_signature;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use ralph_model::text;
use ralph_model::verify::Symptom;
use ralph_process::{Exit, Finish, Log, Program, SpawnError};

use super::Context;
use crate::blocking;
use crate::disk::DiskWatch;

/// How much of a failed command's output is looked at.
const READ_BACK: usize = 256 << 10;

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
    /// Of the last command in `log`. See [`failure_signature::of`] for `is_external`.
    pub async fn symptom(self, log: &Path, is_external: impl Fn(&str) -> bool) -> Result<Symptom> {
        let Self::Exited(exit) = self else {
            return Ok(Symptom::TimedOut);
        };
        let code = if let Exit::Code(code) = exit {
            Some(code)
        } else {
            None
        };
        Ok(failure_signature::of(
            code,
            &last_output(log, READ_BACK).await?,
            is_external,
        ))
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
pub async fn run_one(cx: &Context, program: &Program, heading: &str) -> Result<Ran> {
    run_logged(cx, program, heading, &cx.log()).await
}

pub async fn run_logged(cx: &Context, program: &Program, heading: &str, log: &Path) -> Result<Ran> {
    let log_file = log;
    let mut log = Log::open(log, &cx.operator_env.mask()).await?;
    log.write(format!("{COMMAND_MARK}{}\n", text::line(heading, 300)).as_bytes())
        .await;
    let mut disks = DiskWatch::new(places_written(cx));
    let finish = tokio::select! {
        finish = ralph_process::run(&cx.shared.owner, program, &cx.leash, &mut log) => finish,
        never = disks.keep_sampling() => match never {},
    };
    log.close().await;
    Ok(match finish {
        Ok(Finish::Exited(exit)) if exit.success() => Ran::Passed,
        Ok(Finish::Exited(exit)) => match disks
            .explain(&last_output(log_file, READ_BACK).await?)
            .await
        {
            Some(shortage) => return Err(shortage.into()),
            None => Ran::Failed(How::Exited(exit)),
        },
        Ok(Finish::TimedOut) => Ran::Failed(How::TimedOut(program.policy.deadline.total)),
        Ok(Finish::Cancelled) | Err(SpawnError::Cancelled) => Ran::Cancelled,
        Err(error) => return Err(error.into()),
    })
}

/// Where builds put their output, their temporary files and their caches.
fn places_written(cx: &Context) -> Vec<PathBuf> {
    let env = &cx.operator_env;
    let beyond = [env.get("TMPDIR").or(Some("/tmp")), env.get("HOME")];
    [cx.dir.clone()]
        .into_iter()
        .chain(beyond.into_iter().flatten().map(PathBuf::from))
        .collect()
}

/// The end of what the step's last command wrote, as one line.
pub async fn last_words(cx: &Context) -> Result<String> {
    Ok(text::line(&last_output(&cx.log(), 600).await?, 600))
}

/// At most the last `bytes` of what the last command in `log` wrote.
async fn last_output(log: &Path, bytes: usize) -> Result<String> {
    let log = log.to_owned();
    let tail = format!(
        "\n{}",
        blocking(move || Ok(ralph_process::log_tail(&log, bytes)?)).await?
    );
    let output = tail
        .rsplit_once(&format!("\n{COMMAND_MARK}"))
        .and_then(|(_, headed)| headed.split_once('\n'));
    Ok(output
        .map_or(tail.as_str(), |(_, output)| output)
        .to_owned())
}

/// Begins the line that heads each command's output in a log.
pub const COMMAND_MARK: &str = "── ";
