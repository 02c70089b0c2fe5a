//! Running the gates before any work, for `ralph init` and `ralph doctor`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ralph_config::detect::ci;
use ralph_executor::sandbox::Trial;
use ralph_ipc::random;
use ralph_model::policy::Policy;
use ralph_model::sandbox::SandboxRefusal;
use ralph_model::settings::{Gate, ResourceLimits};
use ralph_model::step::{CommandSpec, StepAction, StepEnding, StepResult, StepSpec};
use ralph_model::{Env, Settings, text};
use ralph_process::{JobControl, TreeOwner};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::client::Client;
use crate::{exit, output, render};

/// How much of the end of a failed command's output is shown.
const SHOWN_LINES: usize = 12;
/// How many uncovered checks of the CI are named.
const MAX_UNCOVERED: usize = 20;

#[derive(clap::Args)]
pub struct GateFlags {
    /// Do not run the gates
    #[arg(long)]
    skip_gates: bool,
    /// How long to wait for each gate
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = ralph_model::quantity::parse_duration)]
    gate_timeout: Duration,
}

pub enum GateOutcome {
    /// Holds how long it took, and how many tests have reported a result.
    Passed(Duration, usize),
    /// Holds how it failed, such as `exited with 1`.
    Failed(String),
    /// Holds how it failed, what the sandbox refused it, and the remedy.
    Refused(String),
    /// The shell could not start one of its programs.
    NotInstalled,
    /// It outlasted `--gate-timeout`, though not its own limit.
    Unfinished(Duration),
}

impl GateOutcome {
    pub fn is_red(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::NotInstalled)
    }

    /// Returns words that can follow the gate's name in a sentence.
    pub fn describe(&self) -> String {
        match self {
            Self::Passed(took, 0) => format!("passed in {}", render::seconds(*took)),
            Self::Passed(took, tests) => {
                let tests = text::count(*tests, "test", "tests");
                format!(
                    "passed in {}, with the results of {tests}",
                    render::seconds(*took)
                )
            }
            Self::Failed(how) => format!("is red before any work: it {how}"),
            Self::Refused(how) => how.clone(),
            Self::NotInstalled => {
                "is red before any work: a program is not installed or not executable".to_owned()
            }
            Self::Unfinished(limit) => {
                format!(
                    "did not end within {}; give it longer with --gate-timeout",
                    text::duration(*limit)
                )
            }
        }
    }
}

/// Runs commands as a run would, and shows how each goes.
pub struct GateChecker {
    root: PathBuf,
    client: Client,
    env: Env,
    limit: Duration,
    resources: ResourceLimits,
    /// `None` if the sandbox is off.
    trial: Option<Arc<Trial>>,
    /// Holds the logs, and stands in for the home, so that a check creates nothing in the real one.
    scratch: TempDir,
}

impl GateChecker {
    /// Returns the runner, or the reason why the gates must not be run.
    pub async fn new(
        client: &Client,
        root: &Path,
        settings: &Settings,
        flags: &GateFlags,
    ) -> Result<Result<Self, String>> {
        if flags.skip_gates {
            return Ok(Err("--skip-gates was given".to_owned()));
        }
        // This command may be one of the gates.
        if client.env.get("RALPH_STEP").is_some() {
            return Ok(Err("this command is part of a run".to_owned()));
        }
        let runs = client.project_runs().await.unwrap_or_default();
        if runs.iter().any(|run| !run.state.has_ended()) {
            return Ok(Err("a run is live in this project".to_owned()));
        }
        let env = client.env_with_keys().await?;
        let resources = settings.limits.resources();
        let (settings, project, for_trial) = (settings.clone(), root.to_owned(), env.clone());
        let begun = client.blocking(move |_| Trial::begin(&settings, &project, &for_trial));
        let trial = match begun.await {
            Ok(trial) => trial.map(Arc::new),
            Err(error) => return Ok(Err(exit::explain(&error))),
        };
        Ok(Ok(Self {
            root: root.to_owned(),
            client: client.clone(),
            env,
            resources,
            trial,
            limit: flags.gate_timeout,
            scratch: tempfile::tempdir().context("cannot make a temporary folder")?,
        }))
    }

    /// Runs the command that installs the project's dependencies, and keeps the git hooks that it turns on.
    pub async fn install(&self, command: &str) -> Result<GateOutcome> {
        let outcome = self.run(&Gate::new("setup", command)).await?;
        if let Some(trial) = self.trial.clone() {
            self.client
                .blocking(move |_| trial.keep_installed_hooks())
                .await?;
        }
        Ok(outcome)
    }

    /// Returns the outcome of each gate, and warnings about what they have changed.
    pub async fn run_all(mut self, gates: &[Gate]) -> Result<(Vec<GateOutcome>, Vec<String>)> {
        let before = self.changed_files().await;
        let mut outcomes = Vec::new();
        for (index, gate) in gates.iter().enumerate() {
            let about = render::launch::gate(gate, false);
            output::say(format!("[{}/{}] {about}", index + 1, gates.len()));
            outcomes.push(self.run(gate).await?);
        }
        let trial = self.trial.take().and_then(Arc::into_inner);
        let ended = self
            .client
            .blocking(move |_| trial.map_or(Ok(Vec::new()), Trial::end));
        let mut warnings = ended.await?;
        let warning = match (before, self.changed_files().await) {
            (Ok(before), Ok(mut written)) => {
                written.retain(|file| !before.contains(file));
                let files = text::first_few(&written);
                (!written.is_empty()).then(|| {
                    format!("the gates wrote to {files}; undo that, or have git ignore it")
                })
            }
            (Err(error), _) | (_, Err(error)) => {
                Some(format!("cannot tell what the gates wrote: {error:#}"))
            }
        };
        warnings.extend(warning);
        Ok((outcomes, warnings))
    }

    /// Runs `gate`, again if it has retries, and shows the outcome with the end of a failure's output.
    async fn run(&self, gate: &Gate) -> Result<GateOutcome> {
        let limit = self.limit.min(gate.timeout);
        let result = self.run_step(gate, limit).await?;
        let outcome = match result.ending {
            StepEnding::Finished { .. } => match &result.tests.problem {
                Some(problem) => {
                    GateOutcome::Failed(format!("exited with 0, but {}", render::prose(problem)))
                }
                None => GateOutcome::Passed(result.elapsed, result.tests.counts().ran()),
            },
            StepEnding::Failed { reason, .. } if !result.refusals.is_empty() => {
                GateOutcome::Refused(format!(
                    "{reason}, and {}",
                    SandboxRefusal::explain(&result.refusals)
                ))
            }
            StepEnding::Failed {
                exit_code: Some(126 | 127),
                ..
            } => GateOutcome::NotInstalled,
            StepEnding::Failed { reason, .. } => GateOutcome::Failed(reason),
            StepEnding::TimedOut if limit == gate.timeout => {
                GateOutcome::Failed(format!("timed out after {}", text::duration(limit)))
            }
            _ => GateOutcome::Unfinished(limit),
        };
        output::say(format!("      {}", outcome.describe()));
        if !matches!(outcome, GateOutcome::Passed(..)) {
            let printed = text::printable(&result.last_output);
            let lines = printed.lines().filter(|line| !line.trim().is_empty());
            for line in render::last(&Vec::from_iter(lines), SHOWN_LINES) {
                output::say(format!("      │ {}", text::head(line, 300)));
            }
        }
        Ok(outcome)
    }

    async fn run_step(&self, gate: &Gate, limit: Duration) -> Result<StepResult> {
        let run = random::run_id();
        let mut policy = Policy::gate_check(self.client.home.root(), &run, limit);
        policy.resources = self.resources;
        let spec = StepSpec {
            action: StepAction::Command(CommandSpec {
                retries_timeouts: limit == gate.timeout,
                ..CommandSpec::gate(gate)
            }),
            workspace: self.root.clone(),
            policy: Trial::confine(self.trial.as_deref(), policy),
            log: self.scratch.path().join(format!("{run}.log")),
        };
        let mut env = self.env.clone();
        let spec = spec.without_secrets(&mut env);
        let owner = TreeOwner::new(self.scratch.path(), "gates");
        let readings = watch::Sender::default();
        ralph_agent::run_step(&spec, &env, &owner, &JobControl::default(), &readings)
            .await
            .context("cannot run a gate")
    }

    /// Lists the changed and new files, or none outside a repository.
    async fn changed_files(&self) -> Result<Vec<String>> {
        let root = self.root.clone();
        let list = move |Client { env, .. }| match ralph_git::find_root(&root) {
            Some(_) => Ok(ralph_git::Repo::open(&root, &env)?.changed_or_new_files()?),
            None => Ok(Vec::new()),
        };
        self.client.blocking(list).await
    }
}

/// Returns a warning for each check of the project's CI that no gate covers, and each CI file that cannot be read.
pub fn gaps(coverage: &ci::Coverage) -> Vec<String> {
    let mut warnings = Vec::new();
    for check in coverage.uncovered.iter().take(MAX_UNCOVERED) {
        let command = text::line(&check.command, 200);
        let file = render::name(&check.file);
        warnings.push(format!("no gate covers `{command}`, which {file} runs"));
    }
    if let more @ 1.. = coverage.uncovered.len().saturating_sub(MAX_UNCOVERED) {
        let more = text::count(more, "more check", "more checks");
        warnings.push(format!("no gate covers {more} of the CI"));
    }
    for cause in coverage.unreadable.iter().map(render::prose) {
        warnings.push(format!("not compared with the gates: {cause}"));
    }
    warnings
}
