//! What it takes to start a step's programs: agents, gates, hooks and `setup`.

mod confinement;
mod refusals;
mod remote;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ralph_ipc::socket::Connection;
use ralph_model::policy::{Policy, StepScope};
use ralph_model::sandbox::Mount;
use ralph_model::step::{CommandSpec, Invocation, StepAction, StepReading, StepResult, StepSpec};
use ralph_model::turn::Step;
use ralph_model::{Env, LaneId, Oid};
use ralph_process::{SpawnError, TreeOwner};
use tokio::sync::watch;

pub use self::refusals::waive_refusals;
pub use self::remote::{PassesOn, Remote};
use super::lane::LaneHandle;
use super::run_facts::RunFacts;
use super::step::{StepHandle, notices};
use crate::blocking;
use crate::decide::Assignment;
use crate::failure::SetupError;
use crate::live_turns::LiveTurns;
use crate::shared::Shared;
use crate::step_socket::{ConfinedStep, StepClients};

/// Starts the programs of one step, in one folder.
#[derive(Clone)]
pub struct Runner {
    pub run: Arc<RunFacts>,
    pub step: StepHandle,
    pub lane: LaneId,
    pub dir: PathBuf,
    pub operator_env: Arc<Env>,
    pub turns: LiveTurns,
    owner: TreeOwner,
    step_clients: StepClients,
    handle: LaneHandle,
    /// Ralph's own files that the programs need in their sandbox.
    shown: Vec<Mount>,
    is_trusted: bool,
    /// Set for a hidden gate, which alone may see the files of such gates.
    is_hidden: bool,
    own_log: Option<PathBuf>,
    /// Set if the programs run on workers.
    remote: Option<Remote>,
}

impl Runner {
    pub fn new(
        lane: &LaneHandle,
        step: StepHandle,
        operator_env: Arc<Env>,
        remote: Option<Remote>,
        shared: &Shared,
    ) -> Self {
        Self {
            run: lane.run.clone(),
            step,
            lane: lane.id,
            dir: lane.dir.clone(),
            operator_env,
            turns: shared.turns.clone(),
            owner: shared.owner.clone(),
            step_clients: shared.step_clients.clone(),
            handle: lane.clone(),
            shown: Vec::new(),
            is_trusted: false,
            is_hidden: false,
            own_log: None,
            remote,
        }
    }

    /// Returns a runner for the same step in another lane.
    pub fn in_lane(&self, lane: &LaneHandle) -> Self {
        Self {
            lane: lane.id,
            handle: lane.clone(),
            ..self.in_dir(lane.dir.clone())
        }
    }

    /// Returns a runner for the same step in a throwaway copy of the lane.
    pub fn in_dir(&self, dir: PathBuf) -> Self {
        Self {
            dir,
            ..self.clone()
        }
    }

    /// Returns a runner whose programs have `mounts` in their sandbox.
    pub fn showing(&self, mounts: impl IntoIterator<Item = Mount>) -> Self {
        let mut runner = self.clone();
        runner.shown.extend(mounts);
        runner
    }

    /// Returns a runner that confines nothing, for a program that runs none of the project's code.
    pub fn trusted(&self) -> Self {
        Self {
            is_trusted: true,
            ..self.clone()
        }
    }

    /// Returns a runner whose programs stay on this machine, even with a fleet.
    pub fn here(&self) -> Self {
        Self {
            remote: None,
            ..self.clone()
        }
    }

    /// Returns a runner for programs in a throwaway clone that has `tree` on top of `base`, which a worker then gets too.
    pub fn for_clone_of(&self, base: &Oid, tree: &Oid) -> Self {
        let mut runner = self.clone();
        if let Some(remote) = &mut runner.remote {
            remote.files = Some((base.clone(), tree.clone()));
        }
        runner
    }

    /// Returns a runner for gates that are known to pass on some `files`, unless more is known already.
    pub fn passing_on(&self, files: PassesOn) -> Self {
        let mut runner = self.clone();
        if let Some(Remote {
            passes_on: known @ PassesOn::Unknown,
            ..
        }) = &mut runner.remote
        {
            *known = files;
        }
        runner
    }

    /// Returns a runner whose output goes to `log`, and not to the step's.
    pub fn logging_to(&self, log: PathBuf) -> Self {
        Self {
            own_log: Some(log),
            ..self.clone()
        }
    }

    /// Returns a runner for a hidden gate, whose output goes to `log`. Its files never go where agents run.
    pub fn for_hidden_gate(&self, log: PathBuf) -> Self {
        Self {
            is_hidden: true,
            ..self
                .here()
                .logging_to(log)
                .showing([Mount::read(&self.dir)])
        }
    }

    pub fn lane_handle(&self) -> &LaneHandle {
        &self.handle
    }

    /// Runs `spec`, confined if the run is. Every turn and command of a run goes through here.
    pub async fn run_step(
        &self,
        mut spec: StepSpec,
        readings: &watch::Sender<StepReading>,
    ) -> Result<StepResult> {
        if let Some(remote) = &self.remote {
            return Box::pin(self.run_remote(remote, spec, readings)).await;
        }
        spec.policy.resources = self.run.settings.limits.resources();
        match self.run.sandbox().filter(|_| !self.is_trusted) {
            Some(sandbox) => self.run_confined(spec, sandbox, readings).await,
            None => self.run_as_it_is(spec, readings).await,
        }
    }

    async fn run_as_it_is(
        &self,
        spec: StepSpec,
        readings: &watch::Sender<StepReading>,
    ) -> Result<StepResult> {
        let mut env = Env::clone(&self.operator_env);
        let spec = spec.without_secrets(&mut env);
        let job_control = &self.step.job_control;
        let result = ralph_agent::run_step(&spec, &env, &self.owner, job_control, readings).await;
        result.map_err(
            |error| match error.get_ref().and_then(|it| it.downcast_ref()) {
                Some(SpawnError::Sandbox(why)) => SetupError(why.clone()).into(),
                _ => error.into(),
            },
        )
    }

    /// Tells the operator what a step that is over has come up against.
    async fn conclude(&self, mut result: StepResult) -> Result<StepResult> {
        let this = self.clone();
        blocking(move || {
            let mut notes = std::mem::take(&mut result.notices);
            notes.extend(this.record_refusals(&result)?);
            this.step.events.send(notices(notes));
            Ok(result)
        })
        .await
    }

    /// Has the daemon serve a client of the step's socket.
    fn pass_on(&self, client: Connection) {
        let step = ConfinedStep {
            run: self.run.id.clone(),
            id: self.step.id,
            project: self.run.origin.project.clone(),
        };
        // This fails only while the daemon exits, which the client then sees.
        self.step_clients.send((client, step)).ok();
    }

    /// Returns the run's `setup` as a step in `dir`, if it has one.
    pub fn setup_spec(&self, dir: &Path) -> Option<StepSpec> {
        let command = self.run.settings.setup.as_ref()?;
        let script = Invocation::Script(command.clone());
        Some(StepSpec {
            action: StepAction::Command(CommandSpec::new(format!("setup: {command}"), script)),
            workspace: dir.to_owned(),
            policy: Policy::setup(&self.scope(Step::Setup, None)),
            log: self.log(),
        })
    }

    pub fn is_cancelled(&self) -> bool {
        self.step.job_control.is_cancelled()
    }

    pub fn log(&self) -> PathBuf {
        let of_step = || self.run.home.step_log(&self.run.id, self.step.id);
        self.own_log.clone().unwrap_or_else(of_step)
    }

    /// Returns what the policies of the step's programs depend on.
    pub fn scope<'a>(&'a self, step: Step, work: Option<&'a Assignment>) -> StepScope<'a> {
        let run = &self.run;
        // The step's shim keeps the heartbeat going, where the user may be working too.
        let is_watched = self.lane == LaneId::CHECKOUT && self.handle.workdir.has_jobs();
        StepScope {
            home: run.home.root(),
            run: &run.id,
            step,
            id: self.step.id,
            project: &run.origin.project,
            dir: &self.dir,
            operator: &self.operator_env,
            subject: work.map(|work| &work.subject),
            attempt: work.map(|work| work.number),
            identity: ralph_git::turn_identity(&run.home.checkout_state(&run.id, self.lane)),
            heartbeat: is_watched.then(|| run.heartbeat().file().to_owned()),
        }
    }
}
