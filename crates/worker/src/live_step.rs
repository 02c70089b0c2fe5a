//! What a running step shares with its heartbeats and its controls.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use ralph_fleet::messages::{Control, Phase, Progress};
use ralph_model::step::{StepReading, TreeReading};
use ralph_process::JobControl;
use serde_json::Value;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::lock;

/// How many of a step's requests may wait for the executor. All go into each heartbeat.
const MAX_REQUESTS: usize = 8;

pub struct LiveStep {
    pub job_control: JobControl,
    pub readings: watch::Sender<StepReading>,
    pub tree: Mutex<Option<TreeReading>>,
    /// Cancelled once nobody would take the step's result.
    pub unwanted: CancellationToken,
    /// Asks for a heartbeat now.
    pub news: Notify,
    phase: Mutex<Phase>,
    should_be_frozen: watch::Sender<bool>,
    is_frozen: Mutex<bool>,
    /// When the executor was last heard from.
    renewed: Mutex<Instant>,
    requests: Mutex<BTreeMap<u32, (Value, oneshot::Sender<Value>)>>,
    next_request: AtomicU32,
}

impl LiveStep {
    pub fn new() -> Self {
        Self {
            job_control: JobControl::default(),
            readings: watch::Sender::default(),
            tree: Mutex::default(),
            unwanted: CancellationToken::new(),
            news: Notify::new(),
            phase: Mutex::default(),
            should_be_frozen: watch::Sender::default(),
            is_frozen: Mutex::default(),
            renewed: Mutex::new(Instant::now()),
            requests: Mutex::default(),
            next_request: AtomicU32::new(0),
        }
    }

    pub fn enter(&self, phase: Phase) {
        *lock(&self.phase) = phase;
        self.news.notify_one();
    }

    pub fn obey(&self, control: Control) {
        *lock(&self.renewed) = Instant::now();
        self.should_be_frozen.send_replace(control.is_frozen);
        for (number, reply) in control.replies {
            if let Some((_, client)) = lock(&self.requests).remove(&number) {
                client.send(reply).ok();
            }
        }
        self.news.notify_one();
    }

    pub fn renewed(&self) -> Instant {
        *lock(&self.renewed)
    }

    /// Freezes and thaws the step as its controls say.
    pub async fn follow_freezes(&self) -> Infallible {
        let mut wish = self.should_be_frozen.subscribe();
        loop {
            let should_be_frozen = *wish.borrow_and_update();
            if should_be_frozen != self.job_control.is_frozen() {
                match should_be_frozen {
                    true => self.job_control.freeze().await,
                    false => self.job_control.thaw().await,
                }
                *lock(&self.is_frozen) = should_be_frozen;
                self.news.notify_one();
            }
            wish.changed().await.ok();
        }
    }

    /// Passes a request on to the executor, and waits for its reply. Gives `None` if too many wait already.
    pub async fn ask_executor(&self, request: Value) -> Option<Value> {
        let (client, reply) = oneshot::channel();
        {
            let mut requests = lock(&self.requests);
            if requests.len() >= MAX_REQUESTS {
                return None;
            }
            requests.insert(
                self.next_request.fetch_add(1, Ordering::Relaxed),
                (request, client),
            );
        }
        self.news.notify_one();
        reply.await.ok()
    }

    /// All of a heartbeat but its number and the log.
    pub fn progress(&self) -> Progress {
        let requests = lock(&self.requests);
        Progress {
            phase: lock(&self.phase).clone(),
            reading: self.readings.borrow().clone(),
            tree: lock(&self.tree).clone(),
            is_frozen: *lock(&self.is_frozen),
            requests: requests
                .iter()
                .map(|(number, (request, _))| (*number, request.clone()))
                .collect(),
            ..Progress::default()
        }
    }
}
