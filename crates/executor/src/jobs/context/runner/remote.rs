//! Running a step on a worker. The lane's folder stays here: the step gets its files, and its changes are then made in
//! it, so that all that follows is as on one machine.

mod observer;
mod recall;
mod receive;
mod send;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use ralph_fleet::{Fleet, GaveUp, Observer, Outgoing, Timing, server};
use ralph_model::fleet::DispatchState;
use ralph_model::step::{StepAction, StepEnding, StepReading, StepResult, StepSpec};
use ralph_model::turn::Usage;
use ralph_model::{Oid, StepId};
use ralph_process::JobControl;
use tokio::sync::watch;

use self::observer::StepObserver;
use super::Runner;
use crate::blocking;
use crate::failure::{Cancelled, SetupError};
use crate::jobs::context::notice;

const WORK_NOT_FETCHED: &str = "a turn was ended while its worker or the exchange could not be reached, so what it had done is not here";

/// What a job needs to send its programs to workers.
#[derive(Clone)]
pub struct Remote {
    pub fleet: Arc<Fleet>,
    /// The entry that first announced the job. It is an earlier one if the job attaches to what is out already.
    first: StepId,
    /// What the journal has counted already of the job's usage.
    counted: Usage,
    /// How many programs the job has sent.
    sent: Arc<AtomicU32>,
    /// The base and the tree that the programs get in place of the lane's. They then change nothing here.
    pub(super) files: Option<(Oid, Oid)>,
    pub(super) passes_on: PassesOn,
    /// The tip of the run's branch.
    tip: Option<Oid>,
}

/// The files on which a gate is known to pass. A worker on which it fails there too is at fault, and the work is not.
#[derive(Clone, Copy)]
pub enum PassesOn {
    Unknown,
    Checkpoint,
    /// Those that it is being run on.
    These,
}

impl Remote {
    pub fn new(fleet: Arc<Fleet>, first: StepId, counted: Usage, tip: Option<Oid>) -> Self {
        Self {
            fleet,
            first,
            counted,
            sent: Arc::default(),
            files: None,
            passes_on: PassesOn::Unknown,
            tip,
        }
    }
}

impl Runner {
    pub(super) async fn run_remote(
        &self,
        remote: &Remote,
        spec: StepSpec,
        readings: &watch::Sender<StepReading>,
    ) -> Result<StepResult> {
        let number = remote.sent.fetch_add(1, Ordering::Relaxed);
        let folder = self
            .run
            .home
            .parcels(&self.run.id)
            .join(format!("{}-{number}", remote.first));
        let result = self
            .send_and_receive(remote, spec, number, &folder, readings)
            .await;
        blocking(move || Ok(ralph_git::remove_folder(&folder)?)).await?;
        let mut result = result?;
        result.usage = result.usage.beyond(remote.counted);
        self.conclude(result).await
    }

    /// `folder` is for the repository that has the parcels.
    async fn send_and_receive(
        &self,
        remote: &Remote,
        spec: StepSpec,
        number: u32,
        folder: &Path,
        readings: &watch::Sender<StepReading>,
    ) -> Result<StepResult> {
        let job_control = &self.step.job_control;
        let (log, is_turn) = (spec.log.clone(), matches!(spec.action, StepAction::Turn(_)));
        let (this, own, folder) = (self.clone(), remote.clone(), folder.to_owned());
        let pack = move |_: &_| this.pack(&own, spec, number, &folder);
        let packed = self.handle.blocking(pack).await?;
        let timing = self.timing(remote);
        let outgoing = Outgoing {
            fleet: remote.fleet.clone(),
            name: packed.name,
            exchange: packed.exchange,
            parcel: packed.parcel,
            base: packed.base,
            timing,
            may_be_out: remote.first != self.step.id,
            log,
            job_control: job_control.clone(),
        };
        let observer = StepObserver::new(self, readings, remote.counted, timing);
        let returned = outgoing.dispatch(&observer).await;
        self.turns.measure(self.step.id, None);
        let Some(returned) = returned.map_err(blame_setup)? else {
            if is_turn && remote.files.is_none() && observer.has_run() {
                self.step.events.send([notice(WORK_NOT_FETCHED)]);
            }
            let mut result = StepResult::new(StepEnding::Cancelled, Duration::ZERO);
            result.usage = readings.borrow().usage;
            result.usage += remote.counted;
            return Ok(result);
        };
        if remote.files.is_some() {
            return Ok(returned.message.result);
        }
        // While the run is paused, the checkout is a person's.
        let thawed = job_control.admit().await;
        if thawed.is_err() && job_control.is_frozen() && self.handle.is_checkout() {
            observer.dispatched(DispatchState::Detached);
            bail!(Cancelled);
        }
        let this = self.clone();
        let receive = move |_: &_| this.receive(&outgoing.exchange, returned);
        let received = self.handle.blocking(receive);
        // A cancellation must not leave half of the changes.
        JobControl::default().scope(received).await
    }

    fn timing(&self, remote: &Remote) -> Timing {
        Timing {
            lost_after: remote.fleet.settings.lost_after,
            stall: self.run.settings.committee.stall,
        }
    }
}

fn blame_setup(error: anyhow::Error) -> anyhow::Error {
    match error.is::<GaveUp>() || error.is::<server::Error>() {
        true => SetupError(error.to_string()).into(),
        false => error,
    }
}
