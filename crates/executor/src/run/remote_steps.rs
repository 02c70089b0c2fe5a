//! The steps that are out on a fleet. They outlive an executor, and the next one attaches to them.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::fleet::DispatchState;
use ralph_model::turn::{Step, Usage};
use ralph_model::{Event, LaneId, Record, StepId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteSteps(BTreeMap<LaneId, RemoteStep>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteStep {
    /// The entry that first announced it, which its activities are named after.
    pub first: StepId,
    step: Step,
    pub agent: Option<String>,
    pub dispatch: Option<DispatchState>,
    /// Whether a worker has begun it.
    pub has_run: bool,
    /// Whether its job has gone, as in a crash, and no other follows it yet.
    is_interrupted: bool,
    /// Whether the owner has given guidance since then, which its agent lacks.
    pub is_outdated: bool,
    /// What the journal has counted of its usage under earlier executors, and under this one.
    pub counted_before: Usage,
    counted: Usage,
}

impl RemoteStep {
    fn interrupt(&mut self) {
        self.is_interrupted = true;
        self.counted_before += std::mem::take(&mut self.counted);
    }
}

impl RemoteSteps {
    /// The turn in `lane` that no job follows, if it may have changed files.
    pub fn interrupted_turn(&self, lane: LaneId) -> Option<&RemoteStep> {
        let changes_files = |step| matches!(step, Step::Implement | Step::Hat | Step::Explore);
        self.0
            .get(&lane)
            .filter(|it| it.is_interrupted && changes_files(it.step))
    }

    pub fn of(&self, lane: LaneId) -> Option<&RemoteStep> {
        self.0.get(&lane).filter(|it| !it.is_interrupted)
    }

    /// Whether a step waits for a job to attach to it.
    pub fn has_interrupted(&self) -> bool {
        self.0.values().any(|it| it.is_interrupted)
    }

    /// Says what the fleet lacks, if every step waits for that.
    pub fn why_all_wait(&self) -> Option<&str> {
        let reasons = self.0.values().map(|it| match &it.dispatch {
            Some(DispatchState::Waiting { why }) if !it.is_interrupted => Some(why.as_str()),
            _ => None,
        });
        reasons.reduce(|first, other| other.and(first))?
    }

    /// The first entries of the steps that jobs follow.
    pub fn followed(&self) -> BTreeSet<StepId> {
        let followed = self.0.values().filter(|it| !it.is_interrupted);
        followed.map(|it| it.first).collect()
    }

    pub(super) fn apply(&mut self, record: &Record, has_fleet: bool) {
        match &record.event {
            Event::StepStarted { lane, step, agent } => {
                let earlier = self
                    .0
                    .remove(lane)
                    .filter(|it| it.is_interrupted && !it.is_outdated && it.step == *step);
                let started = RemoteStep {
                    first: earlier.as_ref().map_or(StepId(record.seq), |it| it.first),
                    step: *step,
                    dispatch: None,
                    agent: agent.clone(),
                    is_interrupted: false,
                    is_outdated: false,
                    has_run: earlier.as_ref().is_some_and(|it| it.has_run),
                    counted_before: earlier.map(|it| it.counted_before).unwrap_or_default(),
                    counted: Usage::default(),
                };
                self.0.extend(has_fleet.then_some((*lane, started)));
            }
            Event::StepDispatched { lane, dispatch } if let Some(step) = self.0.get_mut(lane) => {
                step.dispatch = Some(dispatch.clone());
                step.has_run |= matches!(dispatch, DispatchState::Running { .. });
                if *dispatch == DispatchState::Detached {
                    step.interrupt();
                }
            }
            Event::TurnSpending { lane, usage } if let Some(step) = self.0.get_mut(lane) => {
                step.counted = *usage
            }
            Event::RunInterrupted => self.0.values_mut().for_each(RemoteStep::interrupt),
            // With no step running, the lane takes its next turn for one that will be told.
            Event::GuidanceGiven(_) | Event::GuidanceRemoved { .. } => {
                self.0
                    .values_mut()
                    .for_each(|it| it.is_outdated |= it.is_interrupted);
            }
            event => self.0.retain(|lane, _| !event.ends_step(*lane)),
        }
    }
}
