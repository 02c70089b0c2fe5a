//! The turns that are running now, over all runs. The committee's watchers ask for their activity.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ralph_ipc::request::TurnActivity;
use ralph_model::step::StepReading;
use ralph_model::{LaneId, RunId, StepId};
use ralph_process::JobControl;
use tokio::sync::watch;

use crate::lock;

#[derive(Clone, Default)]
pub struct LiveTurns(Arc<Mutex<BTreeMap<StepId, LiveTurn>>>);

pub struct LiveTurn {
    pub run: RunId,
    pub lane: LaneId,
    pub job_control: JobControl,
    pub readings: watch::Receiver<StepReading>,
}

impl LiveTurns {
    pub fn insert(&self, step: StepId, turn: LiveTurn) {
        lock(&self.0).insert(step, turn);
    }

    pub fn remove(&self, step: StepId) {
        lock(&self.0).remove(&step);
    }

    pub fn activity(&self) -> Vec<TurnActivity> {
        let describe = |(turn, live): (&StepId, &LiveTurn)| {
            let reading = live.readings.borrow();
            let is_working = !reading.finished && !live.job_control.is_cancelled();
            TurnActivity {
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
