//! Passes what is heard of a remote step on to the journal, the committee and the daemon.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};
use ralph_fleet::{Observer, Timing};
use ralph_ipc::request::{AddNote, EmitEvent, ExecutorRequest, Refusal, Reply};
use ralph_ipc::socket::Connection;
use ralph_model::Event;
use ralph_model::fleet::DispatchState;
use ralph_model::step::{StepReading, TreeReading};
use ralph_model::turn::Usage;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::jobs::context::Runner;
use crate::live_turns::RemoteReading;
use crate::lock;

/// A reply goes through the server, which takes 2 MiB at most.
const MAX_REPLY: usize = 128 << 10;

pub struct StepObserver<'a> {
    runner: &'a Runner,
    readings: &'a watch::Sender<StepReading>,
    /// What the journal has counted already of the step's usage.
    counted: Usage,
    timing: Timing,
    dispatch: Mutex<Option<DispatchState>>,
    has_run: AtomicBool,
}

impl<'a> StepObserver<'a> {
    pub fn new(
        runner: &'a Runner,
        readings: &'a watch::Sender<StepReading>,
        counted: Usage,
        timing: Timing,
    ) -> Self {
        Self {
            runner,
            readings,
            counted,
            timing,
            dispatch: Mutex::default(),
            has_run: AtomicBool::new(false),
        }
    }

    /// Whether a worker was at work on the step's latest try.
    pub fn has_run(&self) -> bool {
        self.has_run.load(Ordering::Relaxed)
    }

    /// Has the daemon serve `request` as if it had come through a confined step's socket.
    async fn forward(&self, request: Value) -> Result<Value> {
        let mut request = serde_json::from_value(request)?;
        match &mut request {
            // The step knows itself by the entry that first announced it.
            ExecutorRequest::EmitEvent(EmitEvent { turn, .. })
            | ExecutorRequest::AddNote(AddNote { turn, .. }) => {
                *turn = self.runner.step.id;
            }
            ExecutorRequest::Follow(_) | ExecutorRequest::WriteSharedFile(_) => {
                bail!("this does not work on a worker")
            }
            _ => {}
        }
        let (mut client, served) = Connection::pair()?;
        self.runner.pass_on(served);
        let reply = client.forward(&request).await?;
        ensure!(
            reply.to_string().len() <= MAX_REPLY,
            "the reply is too long to be sent to a worker"
        );
        Ok(reply)
    }
}

impl Observer for StepObserver<'_> {
    fn dispatched(&self, dispatch: DispatchState) {
        let Runner {
            step, lane, turns, ..
        } = self.runner;
        if lock(&self.dispatch).replace(dispatch.clone()).as_ref() == Some(&dispatch) {
            return;
        }
        if let DispatchState::Running { .. } | DispatchState::Returned { .. } = dispatch {
            self.has_run.store(
                matches!(dispatch, DispatchState::Running { .. }),
                Ordering::Relaxed,
            );
        }
        if !matches!(dispatch, DispatchState::Running { .. }) {
            turns.measure(step.id, None);
        }
        step.events.send([Event::StepDispatched {
            lane: *lane,
            dispatch,
        }]);
    }

    fn heard(&self, mut reading: StepReading, tree: Option<TreeReading>) {
        reading.usage = reading.usage.beyond(self.counted);
        self.readings.send_replace(reading);
        let stale_at = Instant::now() + self.timing.stale_after();
        let measured = tree.map(|tree| RemoteReading { tree, stale_at });
        self.runner.turns.measure(self.runner.step.id, measured);
    }

    async fn reply(&self, request: Value) -> Value {
        let refusal =
            |error: anyhow::Error| json!(Reply::<()>::Err(Refusal::Failed(format!("{error:#}"))));
        self.forward(request).await.unwrap_or_else(refusal)
    }
}
