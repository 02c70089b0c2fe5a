//! Workers that take every step and run nothing. To the executor, each step is a turn that goes on until it is cancelled.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use ralph_fleet::messages::{LogTail, Outcome, Phase, Progress, Ticket};
use ralph_fleet::server::{ANNOUNCE_EVERY, Server, Task, TaskQueue, Wanted};
use ralph_fleet::{VERSION, WorkerInfo};
use ralph_model::Env;
use ralph_model::step::TreeReading;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::sleep;

const WORKERS: usize = 10;
const SLOTS: u32 = 100;
/// What an agent prints between two heartbeats.
const OUTPUT: usize = 1_000;
/// The development server begins to refuse calls if it is sent more than it can take.
static BEATS_AT_ONCE: Semaphore = Semaphore::const_new(4);

/// Dropping it ends them.
pub struct SimulatedWorkers {
    shared: Arc<Shared>,
    _alive: oneshot::Sender<()>,
}

#[derive(Default)]
struct Shared {
    steps: AtomicUsize,
    beats: AtomicUsize,
    is_beating: watch::Sender<bool>,
}

impl SimulatedWorkers {
    pub fn start(address: &str) -> Self {
        let address = address.parse().expect("an address");
        let (alive, dropped) = oneshot::channel();
        let shared = Arc::<Shared>::default();
        let own = shared.clone();
        let serve = async move {
            for number in 0..WORKERS {
                let name = format!("simulated:{number}");
                let server = Server::connect(&address, &name, &Env::default()).await;
                let server = server.expect("the server");
                tokio::spawn(announce(server.clone(), name.clone()));
                tokio::spawn(take_controls(server.clone(), name));
                tokio::spawn(take_steps(server, own.clone()));
            }
            dropped.await.ok();
        };
        thread::spawn(|| {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_all().build().expect("a runtime");
            runtime.block_on(serve);
        });
        Self {
            shared,
            _alive: alive,
        }
    }

    /// Until this is called, each step sends only its first heartbeat, which leaves the cores to the executor.
    pub fn begin_beating(&self) {
        self.shared.is_beating.send_replace(true);
    }

    /// How many steps they have taken.
    pub fn steps(&self) -> usize {
        self.shared.steps.load(Relaxed)
    }

    /// How many heartbeats the server has taken from them.
    pub fn beats(&self) -> usize {
        self.shared.beats.load(Relaxed)
    }
}

async fn announce(server: Server, name: String) {
    let worker = WorkerInfo {
        name,
        version: VERSION.to_owned(),
        slots: SLOTS,
        busy: 0,
    };
    loop {
        server.announce(&worker, true).await.ok();
        sleep(ANNOUNCE_EVERY).await;
    }
}

async fn next(server: &Server, queue: TaskQueue<'_>) -> Task {
    loop {
        match server.poll(queue).await {
            Ok(Some(task)) => return task,
            Ok(None) | Err(_) => sleep(Duration::from_millis(500)).await,
        }
    }
}

async fn take_controls(server: Server, name: String) {
    loop {
        let task = next(&server, TaskQueue::Controls(&name)).await;
        server.complete(&task, &Value::Null).await.ok();
    }
}

async fn take_steps(server: Server, shared: Arc<Shared>) {
    loop {
        let task = next(&server, TaskQueue::Steps).await;
        shared.steps.fetch_add(1, Relaxed);
        tokio::spawn(beat(server.clone(), task, shared.clone()));
    }
}

/// Each heartbeat has new output, more tokens and more CPU time, and repeats the output of two before it.
async fn beat(server: Server, task: Task, shared: Arc<Shared>) {
    let ticket: Ticket = serde_json::from_value(task.input.clone()).expect("a ticket");
    let mut progress = Progress {
        phase: Phase::Running,
        ..Progress::default()
    };
    loop {
        progress.beat += 1;
        let repeated = progress.beat.min(3);
        progress.log = LogTail {
            offset: (progress.beat - repeated) * OUTPUT as u64,
            bytes: format!("{:OUTPUT$}", "at work\n")
                .repeat(repeated as usize)
                .into(),
        };
        progress.reading.last_output = Some(Timestamp::now());
        progress.reading.usage.output_tokens += 250;
        progress.tree = Some(TreeReading {
            last_change: None,
            cpu: Duration::from_millis(progress.beat * 100),
            rss_bytes: 300 << 20,
            processes: vec!["4121 S 0:01 agent --print --output-format stream-json".into(); 3],
        });
        let turn = BEATS_AT_ONCE.acquire().await;
        match server.heartbeat(&task, &json!(progress)).await {
            Ok(Wanted::Yes) => _ = shared.beats.fetch_add(1, Relaxed),
            Ok(Wanted::Cancelled | Wanted::No) => break,
            Err(_) => {}
        }
        drop(turn);
        sleep(ticket.timing.idle_beat()).await;
        shared.is_beating.subscribe().wait_for(|it| *it).await.ok();
    }
    server.complete(&task, &json!(Outcome::Stopped)).await.ok();
}
