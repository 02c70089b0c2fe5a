//! The turns that are running now, over all runs. The committee's watchers ask for their activity.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ralph_ipc::request::TurnActivity;
use ralph_model::step::{StepReading, TreeReading};
use ralph_model::{LaneId, RunId, StepId};
use ralph_process::JobControl;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::lock;

#[derive(Clone, Default)]
pub struct LiveTurns(Arc<Mutex<BTreeMap<StepId, LiveTurn>>>);

pub struct LiveTurn {
    pub run: RunId,
    pub lane: LaneId,
    pub job_control: JobControl,
    pub readings: watch::Receiver<StepReading>,
    pub remote: Option<RemoteReading>,
}

/// What a worker has measured of a turn.
pub struct RemoteReading {
    pub tree: TreeReading,
    /// From then on it shows only that the worker is silent, which is no stall of the agent's.
    pub stale_at: Instant,
}

impl LiveTurns {
    pub fn insert(&self, step: StepId, turn: LiveTurn) {
        lock(&self.0).insert(step, turn);
    }

    /// Does nothing for a step that is no turn.
    pub fn measure(&self, step: StepId, reading: Option<RemoteReading>) {
        if let Some(turn) = lock(&self.0).get_mut(&step) {
            turn.remote = reading;
        }
    }

    pub fn remove(&self, step: StepId) {
        lock(&self.0).remove(&step);
    }

    pub fn activity(&self) -> Vec<TurnActivity> {
        let describe = |(turn, live): (&StepId, &LiveTurn)| {
            let reading = live.readings.borrow();
            let is_working = !reading.finished && !live.job_control.is_cancelled();
            let remote = live
                .remote
                .as_ref()
                .filter(|it| is_working && Instant::now() < it.stale_at);
            TurnActivity {
                remote: remote.map(|it| it.tree.clone()),
                run: live.run.clone(),
                lane: live.lane,
                turn: *turn,
                shim: live.job_control.shim().filter(|_| is_working),
                last_output: reading.last_output,
                waits_until: reading.waits_until,
                repeats: reading.repeat.as_ref().map_or(0, |repeat| repeat.times),
            }
        };
        lock(&self.0).iter().map(describe).collect()
    }
}
