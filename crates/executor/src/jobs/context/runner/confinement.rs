//! Running a step in its sandbox, with a socket and a git folder of its own.

use std::convert::Infallible;
use std::path::Path;

use anyhow::{Context, Result};
use ralph_agent::hidden_files;
use ralph_git::{PrivateGit, Repo};
use ralph_ipc::socket::StepListener;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::sandbox::{Mount, MountKind, Sandbox};
use ralph_model::step::{StepReading, StepResult, StepSpec};
use tokio::sync::watch;

use super::Runner;
use crate::blocking;

impl Runner {
    pub(super) async fn run_confined(
        &self,
        mut spec: StepSpec,
        mut sandbox: Sandbox,
        readings: &watch::Sender<StepReading>,
    ) -> Result<StepResult> {
        let (this, dir) = (self.clone(), spec.workspace.clone());
        let (mut sandbox, git) = blocking(move || {
            let git = this.furnish(&mut sandbox, &dir)?;
            Ok((sandbox, git))
        })
        .await?;
        let files = self.run.home.sandbox_files(&self.run.id);
        let socket = files.join(format!("{}.sock", self.step.id));
        let inside = Home::in_sandbox().socket(DaemonKind::Executor);
        sandbox.show([Mount::new(inside, MountKind::ReadFrom(socket.clone()))]);
        let listener = StepListener::bind(socket).await;
        let listener = listener.context("cannot open a step's socket")?;

        spec.policy = spec.policy.confined(sandbox);
        let mut result = tokio::select! {
            result = self.run_as_it_is(spec, readings) => result?,
            never = self.pass_on_clients(&listener) => match never {},
        };
        if let Some((repo, private)) = git {
            drop(private);
            let state = self.handle.checkout_state();
            // The result must not be lost. The next snapshot tries again, and reports any error.
            match blocking(move || Ok(repo.collect_private_git(&state)?)).await {
                Ok(notes) => result.notices.extend(notes),
                Err(error) => tracing::warn!("cannot collect a step's git folder: {error}"),
            }
        }
        self.conclude(result).await
    }

    /// Adds to `sandbox` what a step in `dir` needs. Unless that is a throwaway clone, returns its private git folder.
    /// Blocking.
    fn furnish(&self, sandbox: &mut Sandbox, dir: &Path) -> Result<Option<(Repo, PrivateGit)>> {
        let (run, lane) = (&self.run, &self.handle);
        let open = lane.workdir.if_open(|it| it.checkout.repo().clone());
        let git = if dir == lane.dir {
            let repo = open.map_or_else(|| lane.repo(), Ok)?;
            let name = run.rescue_name("git", &self.step.id.to_string());
            let guarded = run.origin.guarded().paths();
            let private = repo.confine_step(sandbox, &lane.checkout_state(), &guarded, &name)?;
            Some((repo, private))
        } else {
            let repo = open.map_or_else(|| lane.project_repo(), Ok)?;
            repo.confine_step_in_clone(sandbox)?;
            None
        };
        let files = run.home.sandbox_files(&run.id);
        run.home.add_caches(sandbox, &files, &self.operator_env)?;
        sandbox.show(self.shown.iter().cloned());
        let (gates, project, env) = (&run.settings.gates, &run.origin.project, &self.operator_env);
        match self.is_hidden {
            true => hidden_files::show(sandbox, gates, project, env),
            false => hidden_files::hide(sandbox, gates, project, env),
        }
        sandbox.show([Mount::read(run.home.thought_log(&run.origin.project))]);
        if lane.is_checkout() {
            sandbox.show([Mount::write(run.heartbeat().file())]);
        }
        Ok(git)
    }

    async fn pass_on_clients(&self, listener: &StepListener) -> Infallible {
        loop {
            self.pass_on(listener.accept().await);
        }
    }
}
