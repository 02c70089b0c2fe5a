//! A worker's process: starting up, taking steps and controls, and shutting down.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::{File, TryLockError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ralph_fleet::messages::{Control, Outcome};
use ralph_fleet::server::{ANNOUNCE_EVERY, Server, Task, TaskQueue};
use ralph_fleet::{VERSION, WorkerInfo};
use ralph_ipc::Home;
use ralph_ipc::daemon::{DaemonSignal, Health, Host};
use ralph_model::fleet::ServerAddress;
use ralph_model::{Env, text};
use ralph_process::TreeOwner;
use ralph_watch::FileWatcher;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::exchanges::Exchanges;
use crate::live_step::LiveStep;
use crate::workspaces::Workspaces;
use crate::{Machine, Options, activity, blocking, lock};

/// How long a server that is just starting is waited for. Once it has been reached, it is waited for without end.
const SERVER_STARTUP: Duration = Duration::from_secs(10);
/// The wait before a failed call to the server is made again.
const RETRY: Duration = Duration::from_millis(500);
/// A worker that has refused a step leaves the next to the others for this long, and longer each time.
const HOLD_BACK: Duration = Duration::from_secs(1);
const LONGEST_HOLD_BACK: Duration = Duration::from_secs(10);
/// How long steps get to end (five seconds) and to push what they have.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

struct Worker {
    name: String,
    server: Server,
    machine: Arc<Machine>,
    slots: u32,
    free_slots: Arc<Semaphore>,
    /// The steps that it runs, by their activities' ids.
    steps: watch::Sender<BTreeMap<String, Arc<LiveStep>>>,
    /// How many steps in a row it has refused.
    refusals: Mutex<u32>,
}

/// Runs steps until `host` says to stop.
pub async fn serve(options: Options, home: Home, env: Env, mut host: Host) -> Result<()> {
    let name = format!(
        "{}:{}",
        nix::unistd::gethostname()?.to_string_lossy(),
        std::process::id()
    );
    let owner = TreeOwner::new(home.root(), "worker");
    let (own_home, given) = (home.clone(), options.exchanges);
    let (_lock, exchanges) =
        blocking(move || Ok((take(&own_home)?, Exchanges::load(&own_home, given)?))).await?;
    owner.clone().install();
    owner.sweep().await;
    let machine = blocking(move || {
        ralph_git::require_installed(&env)?;
        Ok(Arc::new(Machine {
            workspaces: Workspaces::empty(home.workspaces())?,
            watcher: FileWatcher::new(home.root()),
            home,
            env,
            owner,
            exchanges,
        }))
    })
    .await?;
    (host.report)(Health::Ready);

    let server = tokio::select! {
        server = connect(&options.temporal, &name, &machine) => server?,
        () = until_stopped(&mut host) => return Ok(()),
    };
    let slots = text::count(options.slots as usize, "slot", "slots");
    tracing::info!(
        "worker {name} takes steps from {}, with {slots}",
        options.temporal
    );
    let worker = Arc::new(Worker {
        name,
        server,
        machine,
        slots: options.slots,
        free_slots: Arc::new(Semaphore::new(options.slots as usize)),
        steps: watch::Sender::default(),
        refusals: Mutex::new(0),
    });
    tokio::select! {
        () = until_stopped(&mut host) => {}
        never = worker.take_steps() => match never {},
        never = worker.take_controls() => match never {},
        never = worker.announce() => match never {},
    }
    (host.report)(Health::Stopping);
    worker.shut_down().await;
    Ok(())
}

/// Takes the state folder for this worker alone, for as long as the result lives. Blocking.
fn take(home: &Home) -> Result<File> {
    let path = home.root().join("worker.lock");
    let file = home.create().and_then(|()| File::create(&path));
    let file = file.with_context(|| format!("cannot write {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!(
            "another worker uses {}; give that one more `--slots`, or this one another RALPH_HOME",
            home.root().display()
        ),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", path.display()))
        }
    }
}

async fn until_stopped(host: &mut Host) {
    while host.signals.recv().await == Some(DaemonSignal::Reload) {}
}

async fn connect(address: &ServerAddress, name: &str, machine: &Arc<Machine>) -> Result<Server> {
    let machine = machine.clone();
    let env = blocking(move || Ok(machine.home.with_keys(&machine.env))).await?;
    let began = Instant::now();
    loop {
        let checked = async {
            let server = Server::connect(address, name, &env).await?;
            server.workers().await.map(|_| server)
        };
        match checked.await {
            Err(error) if error.may_pass() && began.elapsed() < SERVER_STARTUP => {
                sleep(RETRY).await
            }
            other => return Ok(other?),
        }
    }
}

impl Worker {
    async fn take_steps(self: &Arc<Self>) -> Infallible {
        loop {
            let Ok(slot) = self.free_slots.clone().acquire_owned().await else {
                return std::future::pending().await;
            };
            let refusals = *lock(&self.refusals);
            sleep((HOLD_BACK * refusals).min(LONGEST_HOLD_BACK)).await;
            let task = self.next(TaskQueue::Steps).await;
            let step = Arc::new(LiveStep::new());
            self.steps
                .send_modify(|steps| _ = steps.insert(task.id.clone(), step.clone()));
            let this = self.clone();
            tokio::spawn(async move {
                let outcome =
                    activity::see_through(&this.server, &this.machine, &task, &step).await;
                let mut refusals = lock(&this.refusals);
                *refusals = match outcome {
                    Outcome::Unfit { .. } | Outcome::CutOff { .. } => refusals.saturating_add(1),
                    Outcome::Done { .. } | Outcome::Stopped => 0,
                };
                this.steps.send_modify(|steps| _ = steps.remove(&task.id));
                drop(slot);
            });
        }
    }

    async fn take_controls(self: &Arc<Self>) -> Infallible {
        loop {
            let task = self.next(TaskQueue::Controls(&self.name)).await;
            if let Ok(control) = serde_json::from_value::<Control>(task.input.clone()) {
                let step = self.steps.borrow().get(&control.activity).cloned();
                step.inspect(|step| step.obey(control));
            }
            // Nobody waits for this: the step's next heartbeat shows the effect.
            let this = self.clone();
            tokio::spawn(async move { this.server.complete(&task, &Value::Null).await });
        }
    }

    async fn next(&self, queue: TaskQueue<'_>) -> Task {
        loop {
            match self.server.poll(queue).await {
                Ok(Some(task)) => return task,
                Ok(None) => {}
                Err(_) => sleep(RETRY).await,
            }
        }
    }

    /// Tells the server that this worker is there, and the log when the server is not.
    async fn announce(&self) -> Infallible {
        let mut changes = self.steps.subscribe();
        let mut is_heard = true;
        loop {
            changes.mark_unchanged();
            let announced = self.server.announce(&self.info(), true).await;
            match &announced {
                Ok(()) if !is_heard => tracing::info!("the server is back"),
                Err(error) if is_heard => tracing::warn!("{error}"),
                _ => {}
            }
            is_heard = announced.is_ok();
            self.machine.workspaces.remove_unused();
            sleep(RETRY).await;
            if is_heard {
                timeout(ANNOUNCE_EVERY, changes.changed()).await.ok();
            }
        }
    }

    fn info(&self) -> WorkerInfo {
        WorkerInfo {
            name: self.name.clone(),
            version: VERSION.to_owned(),
            slots: self.slots,
            busy: u32::try_from(self.steps.borrow().len()).unwrap_or(u32::MAX),
        }
    }

    /// Ends the steps. Turns return their work so far, and all go to other workers.
    async fn shut_down(&self) {
        tracing::info!("the worker is shutting down");
        self.steps
            .borrow()
            .values()
            .for_each(|step| step.job_control.cancel());
        timeout(RETRY * 2, self.server.announce(&self.info(), false))
            .await
            .ok();
        let mut steps = self.steps.subscribe();
        timeout(SHUTDOWN_TIMEOUT, steps.wait_for(BTreeMap::is_empty))
            .await
            .ok();
    }
}
