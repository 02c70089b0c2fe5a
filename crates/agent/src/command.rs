//! Running one of the user's commands, such as a gate, and reading its output back from the log.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use nix::unistd::{AccessFlags, access};
use ralph_model::step::{CommandSpec, Invocation, StepEnding, StepResult, StepSpec};
use ralph_model::{Env, text};
use ralph_process::{Finish, JobControl, Log, Program, TreeOwner, blocking, log_tail};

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
    let (program, written) = {
        let (spec, command, env) = (spec.clone(), command.clone(), env.clone());
        blocking(move || (program(&spec, &command, &env), command.invocation.text())).await
    };
    let heading = format!("{HEADING_MARK}{}\n", text::line(&command.heading, 300));
    let mask = env.mask();
    let mut retries = 0..command.retries;
    loop {
        let mut log = Log::open(&spec.log, &mask).await?;
        log.write(heading.as_bytes()).await;
        let began = Instant::now();
        let finish = ralph_process::run(owner, &program, job_control, &mut log).await;
        log.close().await;
        let elapsed = began.elapsed();
        let ending = ending(finish?);

        let has_failed = matches!(ending, StepEnding::Failed { .. } | StepEnding::TimedOut);
        let may_retry = has_failed && (ending != StepEnding::TimedOut || command.retries_timeouts);
        if may_retry && retries.next().is_some() {
            continue;
        }
        let mut result = StepResult::new(ending, elapsed);
        if has_failed || spec.policy.sandbox.is_some() {
            let output = last_output(&spec.log, OUTPUT_BYTES).await?;
            let (env, dir) = (env.clone(), spec.workspace.clone());
            result = blocking(move || {
                let traces = Traces {
                    output: &output,
                    command: &written,
                    refused_hosts: program.refused_hosts(),
                };
                result.refusals = traces.refusals(&program.policy, &env, &dir);
                result.last_output = if has_failed { output } else { String::new() };
                result
            })
            .await;
        }
        return Ok(result);
    }
}

/// Blocking.
fn program(spec: &StepSpec, command: &CommandSpec, env: &Env) -> Program {
    let mut policy = spec.policy.clone();
    if let Some(sandbox) = &mut policy.sandbox {
        let words = shlex::split(&command.invocation.text()).unwrap_or_default();
        let is_program = |file: &PathBuf| access(file, AccessFlags::X_OK).is_ok();
        sandbox
            .programs
            .extend(files_named(&words, env).filter(is_program));
    }
    let mut program = match env.restore_secrets(command.invocation.clone()) {
        Invocation::Script(script) => Program::script(&script, &spec.workspace, policy, env),
        Invocation::Exec(argv) => Program::exec(argv, &spec.workspace, policy, env),
    };
    for (name, value) in env.restore_secrets(command.variables.clone()) {
        program = program.var(&name, value);
    }
    program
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
