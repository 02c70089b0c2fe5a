//! Checking that an agent is there, without spending anything.

use std::path::Path;
use std::time::Duration;

use ralph_model::policy::Policy;
use ralph_model::sandbox::{Sandbox, SandboxRefusal};
use ralph_model::settings::{AgentSpec, Protocol};
use ralph_model::{Env, text};
use ralph_process::{
    Finish, JobControl, ProcessTree, Program, SpawnError, TreeOwner, blocking, find_program,
};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::confine;
use crate::refusals::Traces;

const TIMEOUT: Duration = Duration::from_secs(30);
const OUTPUT_BYTES: u64 = 16 << 10;

/// Returns the agent's version, or what is wrong with it.
///
/// A program that Ralph does not know might take `--version` for a task, so of those only the path is given.
pub async fn probe(
    agent: &AgentSpec,
    env: &Env,
    dir: &Path,
    sandbox: Option<Sandbox>,
    owner: &TreeOwner,
) -> Result<String, String> {
    let name = agent.command.first().cloned().unwrap_or_default();
    let Some(path) = find_program(&name, env, dir) else {
        return Err(SpawnError::NotFound { program: name }.to_string());
    };
    let path = path.display().to_string();
    if matches!(agent.protocol, Protocol::Text | Protocol::Acp) {
        return Ok(path);
    }
    let mut policy = Policy::agent(dir, TIMEOUT);
    if let Some(mut sandbox) = sandbox {
        let (agent, env, dir) = (agent.clone(), env.clone(), dir.to_owned());
        let admitted = blocking(move || {
            confine::admit(&mut sandbox, &agent, &env, &dir);
            sandbox.protect([dir.join(".git")]);
            sandbox
        });
        policy = policy.confined(admitted.await);
    }
    let program = Program::exec(&agent.command, dir, policy, env);
    let program = program.args(["--version"]).merge_stderr();
    let mut tree = ProcessTree::spawn(owner, &program, &JobControl::default())
        .await
        .map_err(|error| error.to_string())?;
    drop(tree.stdin.take());
    let mut output = Vec::new();
    let stdout = tree.stdout.take();
    let read = async {
        let mut stdout = stdout?.take(OUTPUT_BYTES);
        stdout.read_to_end(&mut output).await.ok()
    };
    // The pipe closes once the tree has ended, unless an outsider holds it.
    timeout(TIMEOUT, read).await.ok();
    let finish = tree.wait().await;
    tree.end().await;

    let output = String::from_utf8_lossy(&output);
    match finish {
        // Warnings may come first.
        Finish::Exited(exit) if exit.success() => Ok(output
            .trim()
            .lines()
            .last()
            .map_or(path, |line| text::line(line, 100))),
        Finish::Exited(exit) => {
            let mut why = format!("`{name} --version` {exit}: {}", text::line(&output, 300));
            let (output, env, dir) = (output.into_owned(), env.clone(), dir.to_owned());
            let refusals = blocking(move || {
                let traces = Traces {
                    output: &output,
                    command: "",
                    refused_hosts: program.refused_hosts(),
                };
                traces.refusals(&program.policy, &env, &dir)
            });
            if let refusals @ [_, ..] = &refusals.await[..] {
                why += &format!("; {}", SandboxRefusal::explain(refusals));
            }
            Err(why)
        }
        Finish::TimedOut | Finish::Cancelled => Err(format!(
            "`{name} --version` gave no answer in {}",
            text::duration(TIMEOUT)
        )),
    }
}
