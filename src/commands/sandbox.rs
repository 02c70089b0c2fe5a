//! `ralph sandbox`

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use ralph_agent::Traces;
use ralph_executor::sandbox::Trial;
use ralph_ipc::random;
use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_model::sandbox::SandboxRefusal;
use ralph_process::{JobControl, ProcessTree, Program, TreeOwner};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, stderr, stdin, stdout};
use tokio::net::unix::pipe;

use crate::client::Client;
use crate::exit::{CtrlC, Exit};
use crate::output;

/// How much of the end of each stream is searched for what was refused.
const KEPT_BYTES: usize = 128 << 10;

/// Run a command as a gate would be run, to see what the sandbox allows
#[derive(clap::Args)]
pub struct SandboxCommand {
    /// A program and its arguments, or one line for the shell
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl SandboxCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let root = client.project().await?;
        let settings = client.settings().await?.settings;
        let env = client.env_with_keys().await?;
        let mut policy = Policy::gate_check(client.home.root(), &random::run_id(), Duration::MAX);
        policy.resources = settings.limits.resources();
        let (project, for_trial) = (root.clone(), env.clone());
        let begun = client.blocking(move |_| Trial::begin(&settings, &project, &for_trial));
        let trial = begun.await?;
        if trial.is_none() {
            output::warning(
                "the sandbox is turned off, so the command runs with all of your rights",
            );
        }
        let program = self.program(&root, Trial::confine(trial.as_ref(), policy), &env);
        let ran = run(&program).await;
        let ended = client.blocking(move |_| trial.map_or(Ok(Vec::new()), Trial::end));
        ended.await?.iter().for_each(output::warning);

        let (exit, printed) = ran?;
        let words = Vec::from_iter(self.command.iter().map(|word| word.to_string_lossy()));
        let command = words.join(" ");
        let refusals = client.blocking(move |_| {
            let traces = Traces {
                output: &printed,
                command: &command,
                refused_hosts: program.refused_hosts(),
            };
            Ok(traces.refusals(&program.policy, &env, &root))
        });
        let mut refusals = refusals.await?;
        refusals.retain(|it| exit != Exit::SUCCESS || matches!(it, SandboxRefusal::Host(_)));
        if !refusals.is_empty() {
            output::warning(SandboxRefusal::explain(&refusals));
        }
        Ok(exit)
    }

    fn program(&self, root: &Path, policy: Policy, env: &Env) -> Program {
        match &self.command[..] {
            [line] if line.to_string_lossy().contains(' ') && !root.join(line).is_file() => {
                Program::exec(["/bin/sh", "-c"], root, policy, env).args([line])
            }
            words => Program::exec(words, root, policy, env),
        }
    }
}

/// Runs `program` on this process's streams, and returns its exit code and the end of what it printed.
async fn run(program: &Program) -> Result<(Exit, String)> {
    let mut ctrl_c = CtrlC::listen()?;
    // A home of its own, so that no daemon takes the command for one of a run's.
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let owner = TreeOwner::new(scratch.path(), "sandbox");
    let mut tree = ProcessTree::spawn(&owner, program, &JobControl::default()).await?;
    if let Some(mut input) = tree.stdin.take() {
        tokio::spawn(async move { tokio::io::copy(&mut stdin(), &mut input).await });
    }
    let (out, err) = (tree.stdout.take(), tree.stderr.take());
    let ended = async {
        let is_interrupted = ctrl_c.or(tree.exited()).await.is_none();
        match tree.end().await {
            _ if is_interrupted => Exit::CTRL_C,
            ralph_process::Exit::Code(code) => Exit::of_program(code),
            killed => {
                output::warning(format!("the command {killed}"));
                Exit::FAILURE
            }
        }
    };
    let (exit, out, err) = tokio::join!(ended, pass_on(out, stdout()), pass_on(err, stderr()));
    Ok((exit, format!("{out}\n{err}")))
}

/// Copies a stream until either side closes, and returns its end.
async fn pass_on(mut from: Option<pipe::Receiver>, mut to: impl AsyncWrite + Unpin) -> String {
    let mut kept = Vec::new();
    let mut chunk = vec![0; 64 << 10];
    while let Some(pipe) = &mut from
        && let Ok(length @ 1..) = pipe.read(&mut chunk).await
        && to.write_all(&chunk[..length]).await.is_ok()
        && to.flush().await.is_ok()
    {
        kept.extend(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
