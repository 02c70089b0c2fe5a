//! What it takes to start a step's programs: agents, gates, hooks and `setup`.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use ralph_model::policy::StepScope;
use ralph_model::step::{StepReading, StepResult, StepSpec};
use ralph_model::turn::Step;
use ralph_model::{Env, LaneId};
use ralph_process::TreeOwner;
use tokio::sync::watch;

use super::lane::{LaneHandle, SharedWorkdir};
use super::run_facts::RunFacts;
use super::step::StepHandle;
use crate::decide::Assignment;
use crate::live_turns::LiveTurns;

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
    /// Tells whether the lane's heartbeat is running.
    workdir: SharedWorkdir,
}

impl Runner {
    pub fn new(
        lane: &LaneHandle,
        step: StepHandle,
        operator_env: Arc<Env>,
        owner: TreeOwner,
        turns: LiveTurns,
    ) -> Self {
        Self {
            run: lane.run.clone(),
            step,
            lane: lane.id,
            dir: lane.dir.clone(),
            operator_env,
            owner,
            turns,
            workdir: lane.workdir.clone(),
        }
    }

    /// Returns a runner for the same step in another lane.
    pub fn in_lane(&self, lane: &LaneHandle) -> Self {
        Self {
            lane: lane.id,
            workdir: lane.workdir.clone(),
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

    /// Runs `spec` on this machine. Every turn and command of a run goes through here.
    pub async fn run_step(
        &self,
        spec: StepSpec,
        readings: &watch::Sender<StepReading>,
    ) -> io::Result<StepResult> {
        let mut env = Env::clone(&self.operator_env);
        let spec = spec.without_secrets(&mut env);
        ralph_agent::run_step(&spec, &env, &self.owner, &self.step.job_control, readings).await
    }

    pub fn is_cancelled(&self) -> bool {
        self.step.job_control.is_cancelled()
    }

    pub fn log(&self) -> PathBuf {
        self.run.home.step_log(&self.run.id, self.step.id)
    }

    /// Returns what the policies of the step's programs depend on.
    pub fn scope<'a>(&'a self, step: Step, work: Option<&'a Assignment>) -> StepScope<'a> {
        let run = &self.run;
        // The step's shim keeps the heartbeat going, where the user may be working too.
        let is_watched = self.lane == LaneId::CHECKOUT && self.workdir.has_jobs();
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
