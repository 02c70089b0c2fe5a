//! Runs one of a step's programs in a workspace: with this machine's paths, its sandbox and its socket.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ralph_fleet::messages::RemoteStep;
use ralph_fleet::{Files, server};
use ralph_git::{PrivateGit, Repo};
use ralph_ipc::socket::StepListener;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::Env;
use ralph_model::operator_env::missing_secret;
use ralph_model::policy::Relocation;
use ralph_model::sandbox::{Mount, MountKind, Sandbox};
use ralph_model::step::{Invocation, StepAction, StepResult, StepSpec};
use ralph_process::SpawnError;

use crate::live_step::LiveStep;
use crate::socket::StepSocket;
use crate::workspace::{SAVED, Workspace};
use crate::{Machine, Unfit, blocking};

/// What the programs of one step share.
#[derive(Clone)]
pub struct Site {
    machine: Arc<Machine>,
    live: Arc<LiveStep>,
    pub env: Env,
    /// What they are confined to, but for their own git folder and socket.
    pub sandbox: Option<Sandbox>,
    relocation: Arc<Relocation>,
    work: PathBuf,
    home: Home,
    checkout_state: PathBuf,
    /// The folder for the run's caches.
    caches: PathBuf,
    pub log: PathBuf,
    /// The project's folder on the executor's machine.
    their_project: PathBuf,
}

/// The worker's side of a [`Site`].
pub struct Local<'a> {
    pub machine: &'a Arc<Machine>,
    pub live: &'a Arc<LiveStep>,
    pub env: Env,
    pub workspace: &'a Workspace,
    pub caches: PathBuf,
    pub log: &'a Path,
}

impl Site {
    pub fn new(step: &RemoteStep, exchange: &str, local: Local<'_>) -> Self {
        let Local {
            machine,
            workspace,
            env,
            ..
        } = local;
        let places = step.places.clone();
        let pairs = [
            (step.spec.workspace.clone(), workspace.work()),
            (places.project, workspace.work()),
            (places.checkout_state, workspace.checkout_state()),
            (places.state, workspace.home().root().to_owned()),
        ];
        let homes = places.user_home.zip(env.get("HOME").map(PathBuf::from));
        let relocation = Relocation::new(pairs.into_iter().chain(homes));
        let sandbox = step.sandbox.as_ref().map(|theirs| {
            let mut sandbox = relocation.apply(theirs.clone());
            // The executor may be on this very machine.
            let hidden = theirs
                .mounts
                .iter()
                .filter(|it| it.kind == MountKind::Hidden);
            let exchange = Some(PathBuf::from(exchange)).filter(|it| it.is_absolute());
            let own = server::tls_files(&env)
                .into_iter()
                .chain([exchange, Some(machine.home.root().to_owned())]);
            sandbox
                .mounts
                .extend(hidden.cloned().chain(own.flatten().map(Mount::hidden)));
            sandbox
        });
        Self {
            machine: machine.clone(),
            live: local.live.clone(),
            env,
            sandbox,
            relocation: Arc::new(relocation),
            work: workspace.work(),
            home: workspace.home(),
            checkout_state: workspace.checkout_state(),
            caches: local.caches,
            log: local.log.to_owned(),
            their_project: step.places.project.clone(),
        }
    }

    /// Stores those of `files` that a prompt names by their full paths, and returns each with its place here. Blocking.
    pub fn store_named_files(&self, files: &Files) -> Result<Vec<(PathBuf, PathBuf)>> {
        ralph_git::remove_folder(&self.home.runs())?;
        let mut stored = Vec::new();
        for (path, content) in files.iter().filter(|(path, _)| path.is_absolute()) {
            let place = self
                .relocation
                .path(path)
                .filter(|it| it.starts_with(self.home.runs()));
            let place = place.with_context(|| format!("{} is no file of a run", path.display()))?;
            let written = place
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&place, content));
            written.with_context(|| format!("cannot write {}", place.display()))?;
            stored.push((path.clone(), place));
        }
        Ok(stored)
    }

    /// Runs the executor's `spec` in `repo`. `named` is what [`Self::store_named_files`] has returned.
    pub async fn run(
        &self,
        spec: &StepSpec,
        repo: &Repo,
        named: &[(PathBuf, PathBuf)],
    ) -> Result<StepResult> {
        let their_dir = spec.workspace.to_string_lossy();
        let mut own = self.relocated(spec.clone(), named)?;
        let socket = self.home.socket(DaemonKind::Executor);
        let listener = StepListener::bind(socket.clone())
            .await
            .context("cannot open a step's socket")?;
        let mut private_git = None;
        if let Some(mut sandbox) = self.sandbox.clone() {
            let inside = Home::in_sandbox().socket(DaemonKind::Executor);
            sandbox.show([Mount::new(inside, MountKind::ReadFrom(socket))]);
            sandbox.show(named.iter().map(|(_, place)| Mount::read(place)));
            let (this, repo) = (self.clone(), repo.clone());
            let (sandbox, git) = blocking(move || this.furnish(sandbox, &repo)).await?;
            own.policy = own.policy.confined(sandbox);
            private_git = Some(git);
        }
        let live = &self.live;
        let socket = StepSocket {
            live: live.clone(),
            workspace: self.work.clone(),
            relocation: self.relocation.clone(),
            mask: self.env.mask(),
        };
        let step = ralph_agent::run_step(
            &own,
            &self.env,
            &self.machine.owner,
            &live.job_control,
            &live.readings,
        );
        let result = tokio::select! {
            result = step => result,
            never = socket.serve(&listener) => match never {},
        };
        let mut result =
            result.map_err(
                |error| match error.get_ref().and_then(|it| it.downcast_ref()) {
                    Some(SpawnError::Sandbox(why)) => {
                        Unfit(format!("cannot confine the step: {why}")).into()
                    }
                    _ => anyhow::Error::from(error),
                },
            )?;
        if let Some(git) = private_git {
            drop(git);
            let (repo, state) = (repo.clone(), self.checkout_state.clone());
            result
                .notices
                .extend(blocking(move || Ok(repo.collect_private_git(&state)?)).await?);
        }
        // The same failure must look the same from every worker.
        result.last_output = result
            .last_output
            .replace(&*self.work.to_string_lossy(), &their_dir);
        Ok(result)
    }

    fn relocated(&self, mut spec: StepSpec, named: &[(PathBuf, PathBuf)]) -> Result<StepSpec> {
        spec.workspace.clone_from(&self.work);
        spec.log.clone_from(&self.log);
        spec.policy = self.relocation.apply(spec.policy);
        let command = match &mut spec.action {
            StepAction::Command(command) => {
                if let Invocation::Script(script) = &mut command.invocation {
                    *script = with_folder_moved(script, &self.their_project, &self.work);
                }
                self.env.restore_secrets(command.invocation.text())
            }
            StepAction::Turn(turn) => {
                turn.agent = self.relocation.apply(turn.agent.clone());
                for (theirs, ours) in named {
                    turn.prompt = turn
                        .prompt
                        .replace(&*theirs.to_string_lossy(), &ours.to_string_lossy());
                }
                serde_json::to_string(&self.env.restore_secrets(turn.agent.clone()))?
            }
        };
        if let Some(variable) = missing_secret(&command) {
            let keys = self.machine.home.keys();
            bail!(Unfit(format!(
                "lacks a secret that the command has; set {variable} in {}",
                keys.display()
            )));
        }
        Ok(spec)
    }

    /// Adds the caches and a private git folder to `sandbox`. Blocking.
    fn furnish(&self, mut sandbox: Sandbox, repo: &Repo) -> Result<(Sandbox, PrivateGit)> {
        let git = repo.confine_step(&mut sandbox, &self.checkout_state, &[], SAVED)?;
        self.machine
            .home
            .add_caches(&mut sandbox, &self.caches, &self.env)?;
        Ok((sandbox, git))
    }
}

/// Returns a user's shell `script` with `to` wherever a path in it begins with the folder `from`.
fn with_folder_moved(script: &str, from: &Path, to: &Path) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
    let (from, to) = (from.to_string_lossy(), to.to_string_lossy());
    // Whether another would need quotes depends on where it stands.
    if !to.chars().all(is_in_path) {
        return script.to_owned();
    }
    let (mut moved, mut copied) = (String::new(), 0);
    for (start, _) in script.match_indices(&*from) {
        let (before, after) = (&script[..start], &script[start + from.len()..]);
        if !before.ends_with(is_in_path)
            && (after.starts_with('/') || !after.starts_with(is_in_path))
        {
            moved.extend([&script[copied..start], &to]);
            copied = start + from.len();
        }
    }
    moved + &script[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_projects_own_folder_is_moved_in_a_script() {
        let script = "cd /app && '/app/check' --from=/app src/app /app-2 http://x/app";
        let moved = with_folder_moved(script, "/app".as_ref(), "/w".as_ref());
        assert_eq!(
            moved,
            "cd /w && '/w/check' --from=/w src/app /app-2 http://x/app"
        );
    }
}
