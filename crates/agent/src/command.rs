//! Running one of the user's commands, such as a gate, and reading its output back from the log.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use nix::unistd::{AccessFlags, access};
use ralph_model::sandbox::{INNER_HOME, Mount, MountKind};
use ralph_model::settings::ReportSource;
use ralph_model::step::{CommandSpec, Invocation, StepEnding, StepResult, StepSpec};
use ralph_model::{Env, text};
use ralph_process::{Finish, JobControl, Log, Program, TreeOwner, blocking, log_tail};
use ralph_results::{Collector, OutputReader, Request};

use crate::confine::files_named;
use crate::refusals::Traces;

/// Begins the line that heads each command's output in a log.
pub const HEADING_MARK: &str = "── ";
/// How much of a failed command's output goes into its result.
const OUTPUT_BYTES: usize = 256 << 10;

/// Runs `command` until it passes or has no retries left.
pub async fn run(
    spec: &StepSpec,
    command: &CommandSpec,
    env: &Env,
    owner: &TreeOwner,
    job_control: &JobControl,
) -> io::Result<StepResult> {
    let mut runner = CommandRunner {
        spec,
        command,
        env,
        owner,
        job_control,
        asks_runners: true,
    };
    let mut retries = 0..command.retries;
    loop {
        let (result, was_request_refused) = runner.try_once().await?;
        let may_retry = match result.ending {
            StepEnding::Failed { .. } => true,
            StepEnding::TimedOut => command.retries_timeouts,
            StepEnding::Finished { .. } | StepEnding::Out(_) | StepEnding::Cancelled => false,
        };
        if was_request_refused {
            runner.asks_runners = false;
        } else if !may_retry || retries.next().is_none() {
            return Ok(result);
        }
    }
}

struct CommandRunner<'a> {
    spec: &'a StepSpec,
    command: &'a CommandSpec,
    env: &'a Env,
    owner: &'a TreeOwner,
    job_control: &'a JobControl,
    /// Whether test runners are asked for their results. What they print is read either way.
    asks_runners: bool,
}

/// A command that is ready to start.
struct Prepared {
    program: Program,
    collector: Collector,
    /// Where the command sees the collector's folder, if its runners are asked to report there.
    results_folder: Option<PathBuf>,
}

impl CommandRunner<'_> {
    /// Returns the result, and whether the command has failed over being asked for its tests' results.
    async fn try_once(&self) -> io::Result<(StepResult, bool)> {
        let Self {
            spec,
            command,
            env,
            asks_runners,
            ..
        } = *self;
        let owned = (spec.clone(), command.clone(), env.clone());
        let prepared = blocking(move || prepare(&owned.0, &owned.1, &owned.2, asks_runners));
        let Prepared {
            program,
            mut collector,
            results_folder,
        } = prepared.await?;

        let mask = env.mask();
        let mut log = Log::open(&spec.log, &mask).await?;
        let heading = format!("{HEADING_MARK}{}\n", text::line(&command.heading, 300));
        log.write(heading.as_bytes()).await;
        let mut reader = OutputReader::default();
        let reads_output = command.report == ReportSource::Automatic;
        let observe = |bytes: &[u8]| reader.push(if reads_output { bytes } else { &[] });
        let began = Instant::now();
        let finish = tokio::select! {
            finish = ralph_process::run_observed(self.owner, &program, self.job_control, &mut log, observe) => finish,
            error = collector.listen() => return Err(error),
        };
        log.close().await;
        let mut result = StepResult::new(ending(finish?), began.elapsed());

        let has_failed = matches!(
            result.ending,
            StepEnding::Failed { .. } | StepEnding::TimedOut
        );
        let output = match has_failed || spec.policy.sandbox.is_some() {
            true => last_output(&spec.log, OUTPUT_BYTES).await?,
            false => String::new(),
        };
        let (env, dir, written) = (
            env.clone(),
            spec.workspace.clone(),
            command.invocation.text(),
        );
        Ok(blocking(move || {
            result.tests =
                collector.finish(reader, !has_failed, |name| mask.text(name).into_owned());
            let names_folder = |folder: PathBuf| {
                let mut lines = output
                    .lines()
                    .filter(|line| !line.contains("generated xml file"));
                lines.any(|line| line.contains(&*folder.to_string_lossy()))
            };
            let was_request_refused = matches!(result.ending, StepEnding::Failed { .. })
                && result.tests.runners.is_empty()
                && results_folder.is_some_and(names_folder);
            let traces = Traces {
                output: &output,
                command: &written,
                refused_hosts: program.refused_hosts(),
            };
            result.refusals = traces.refusals(&program.policy, &env, &dir);
            result.last_output = if has_failed { output } else { String::new() };
            (result, was_request_refused)
        })
        .await)
    }
}

/// Blocking.
fn prepare(
    spec: &StepSpec,
    command: &CommandSpec,
    env: &Env,
    asks_runners: bool,
) -> io::Result<Prepared> {
    let (mut policy, dir) = (spec.policy.clone(), &spec.workspace);
    let invocation = env.restore_secrets(command.invocation.clone());
    let written = invocation.text();
    let scratch = spec.log.parent().unwrap_or(dir);
    let collector = Collector::begin(&command.report, &written, dir, scratch, env)?;
    let mut results_folder = collector
        .folder()
        .filter(|_| asks_runners)
        .map(Path::to_owned);
    if let Some(sandbox) = &mut policy.sandbox {
        let words = shlex::split(&written).unwrap_or_default();
        let is_program = |file: &PathBuf| access(file, AccessFlags::X_OK).is_ok();
        sandbox
            .programs
            .extend(files_named(&words, env).filter(is_program));
        if let Some(folder) = &mut results_folder {
            let real = std::mem::replace(folder, Path::new(INNER_HOME).join("results"));
            sandbox.show([Mount::new(folder, MountKind::WriteTo(real))]);
        }
    }
    let request = |folder: &PathBuf| collector.request(&written, folder, &policy.environment(env));
    let Request { variables, prelude } = results_folder.as_ref().map(request).unwrap_or_default();
    let mut program = match invocation {
        Invocation::Script(script) => Program::script_after(&prelude, &script, dir, policy, env),
        Invocation::Exec(argv) => Program::exec(argv, dir, policy, env),
    };
    for (name, value) in variables {
        program = program.var(name, value);
    }
    for (name, value) in env.restore_secrets(command.variables.clone()) {
        program = program.var(&name, value);
    }
    Ok(Prepared {
        program,
        collector,
        results_folder,
    })
}

fn ending(finish: Finish) -> StepEnding {
    match finish {
        Finish::Exited(exit) if exit.success() => StepEnding::Finished {
            message: String::new(),
        },
        Finish::Exited(exit) => StepEnding::Failed {
            reason: exit.to_string(),
            exit_code: exit.code(),
        },
        Finish::TimedOut => StepEnding::TimedOut,
        Finish::Cancelled => StepEnding::Cancelled,
    }
}

/// Returns at most the last `bytes` of what the last command in `log` wrote.
pub async fn last_output(log: &Path, bytes: usize) -> io::Result<String> {
    let log = log.to_owned();
    let tail = blocking(move || log_tail(&log, bytes)).await?;
    Ok(after_heading(&format!("\n{tail}"), &format!("\n{HEADING_MARK}")).to_owned())
}

/// Returns what follows the last line that has `heading`, or all of `log` if none does.
pub fn after_heading<'a>(log: &'a str, heading: &str) -> &'a str {
    log.rsplit_once(heading)
        .and_then(|(_, rest)| rest.split_once('\n'))
        .map_or(log, |(_, output)| output)
}
