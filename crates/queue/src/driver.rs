//! The loop that runs the queue: it looks at the runs, decides, stores, and only then starts a job.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use ralph_ipc::{Home, alarm, random};
use ralph_model::{Env, ItemId, RunId};
use ralph_process::try_blocking;
use ralph_store::Store;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::decide::{self, Action, Failure, Job, Outcome, RunView, State, World};
use crate::executor::Executor;
use crate::item::{Change, Item, Stage};
use crate::jobs::JobContext;
use crate::store::{Environments, QueueStore};

/// How often the runs are looked at while they are busy.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// The longest wait, after which a change of the user's limits or of the day is noticed.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// How long the stored items wait for the order that the executor may have been started for, such as to remove the first.
const START_DELAY: Duration = Duration::from_millis(500);

type Reader = Box<dyn FnOnce(&State, &World) + Send>;
type Decision = Box<dyn FnOnce(&State, &World) -> Result<Vec<Change>, String> + Send>;

pub enum Message {
    Read(Reader),
    /// `env` is saved first, for the changed items to name.
    Order {
        decide: Decision,
        env: Option<Env>,
        reply: oneshot::Sender<Result<(), String>>,
    },
    /// The run no longer has a driver, and may have ended.
    RunAtRest(RunId),
}

/// The half of the queue that [`Queue::open`](crate::Queue::open) leaves to be run.
pub struct Driver {
    home: Home,
    store: QueueStore,
    envs: Environments,
    state: State,
    world: World,
    messages: mpsc::UnboundedReceiver<Message>,
    has_work: watch::Sender<bool>,
    jobs: JoinSet<(ItemId, Result<Outcome, Failure>)>,
}

impl Driver {
    /// Blocking.
    pub(crate) fn open(
        home: &Home,
        store: &Store,
        messages: mpsc::UnboundedReceiver<Message>,
        has_work: watch::Sender<bool>,
    ) -> Result<Self> {
        let store = QueueStore::new(store);
        let state = store.recover()?;
        has_work.send_replace(state.items().any(|item| !item.is_done()));
        let envs = Environments::new(home);
        envs.keep_only(&envs_in_use(&state));
        Ok(Self {
            home: home.clone(),
            store,
            envs,
            state,
            world: World::new(Timestamp::now(), random::run_id()),
            messages,
            has_work,
            jobs: JoinSet::new(),
        })
    }

    /// Runs until it is dropped. `journal` changes whenever a run does. An error means that the store cannot be used.
    pub async fn run<E: Executor>(
        mut self,
        executor: E,
        mut journal: watch::Receiver<u64>,
    ) -> Result<()> {
        let (set_alarm, due) = watch::channel(None);
        let (ring, mut rung) = mpsc::channel(1);
        let mut alarms = JoinSet::new();
        alarms.spawn(alarm::run(due, move || _ = ring.try_send(())));
        if self
            .state
            .tasks()
            .any(|(_, task)| task.stage == Stage::Waiting)
        {
            self.look(&executor).await?;
            let start = Instant::now() + START_DELAY;
            while let Ok(Some(message)) = timeout_at(start, self.messages.recv()).await {
                self.handle(message).await?;
            }
        }
        let mut ended_job = None;
        loop {
            journal.mark_unchanged();
            self.look(&executor).await?;
            if let Some((id, result)) = ended_job.take() {
                self.after_job(&id, result).await?;
            }
            self.act(&executor).await?;
            let has_work = decide::has_work(&self.state, &self.world);
            self.has_work
                .send_if_modified(|was| std::mem::replace(was, has_work) != has_work);

            let wake_at = decide::wake_at(&self.state, &self.world);
            let wait = wake_at.map(|at| {
                Timestamp::now()
                    .duration_until(at)
                    .try_into()
                    .unwrap_or_default()
            });
            let wait = wait.unwrap_or(LONGEST_WAIT);
            let far = wake_at.filter(|_| wait > LONGEST_WAIT);
            set_alarm.send_if_modified(|due| std::mem::replace(due, far) != far);
            let has_tasks = self.state.tasks().next().is_some();
            let next_look = Instant::now() + LOOK_EVERY;
            let runs_change = async {
                sleep_until(next_look).await;
                journal.changed().await
            };
            tokio::select! {
                Some(message) = self.messages.recv() => self.handle(message).await?,
                Some(ended) = self.jobs.join_next() => ended_job = Some(ended?),
                Ok(()) = runs_change, if has_tasks => {}
                Some(()) = rung.recv() => {}
                () = sleep(wait.min(LONGEST_WAIT)), if has_work => {}
            }
        }
    }

    /// Brings the runs and the limits up to date. A run at rest is read once.
    async fn look<E: Executor>(&mut self, executor: &E) -> Result<()> {
        let awaited: HashSet<RunId> = self
            .state
            .tasks()
            .filter_map(|(_, task)| task.run().cloned())
            .collect();
        self.world
            .runs
            .retain(|id, run| run.state.has_ended() && awaited.contains(id));
        let Some(newest) = self.state.items().rfind(|item| !item.is_done()) else {
            return Ok(());
        };
        let unknown = Vec::from_iter(
            awaited
                .into_iter()
                .filter(|id| !self.world.runs.contains_key(id)),
        );
        let env = newest.env.clone();
        let (executor, envs) = (executor.clone(), self.envs.clone());
        let (runs, limits) = try_blocking(move || {
            let mut runs = executor.live_runs();
            for id in unknown {
                if runs.iter().all(|live| live.id != id) {
                    runs.extend(executor.status(&id)?);
                }
            }
            let limits = envs.load(&env).and_then(|env| executor.limits(&env));
            anyhow::Ok((runs, limits))
        })
        .await??;
        self.world
            .runs
            .extend(runs.iter().map(|run| (run.id.clone(), RunView::from(run))));
        // No run can start with a configuration that cannot be read, and the item that tries reports why.
        self.world.limits = limits.unwrap_or_default();
        Ok(())
    }

    async fn act<E: Executor>(&mut self, executor: &E) -> Result<()> {
        loop {
            self.world.now = Timestamp::now();
            match decide::next(&self.state, &self.world) {
                None => return Ok(()),
                Some(Action::Save(changes)) => self.save(changes).await?,
                Some(Action::Start(id, job)) => self.start(executor, id, *job),
            }
        }
    }

    fn start<E: Executor>(&mut self, executor: &E, id: ItemId, job: Job) {
        let Some(item) = self.state.get(&id) else {
            return;
        };
        let context = JobContext {
            executor: executor.clone(),
            home: self.home.clone(),
            envs: self.envs.clone(),
            item: item.clone(),
        };
        self.world.jobs.insert(id.clone(), job.clone());
        self.jobs.spawn(async move { (id, context.run(job).await) });
    }

    async fn after_job(&mut self, id: &ItemId, result: Result<Outcome, Failure>) -> Result<()> {
        let job = self.world.jobs.remove(id);
        self.world.now = Timestamp::now();
        // A person may have removed it meanwhile.
        let Some(item) = self.state.get(id) else {
            return Ok(());
        };
        log(item, &result);
        if job.is_some_and(|job| job.is_poll()) {
            let delay = decide::poll_delay(item, self.world.now);
            self.world.polls.insert(id.clone(), delay);
        }
        self.save(decide::after_job(&self.state, &self.world, item, result))
            .await
    }

    async fn handle(&mut self, message: Message) -> Result<()> {
        self.world.now = Timestamp::now();
        match message {
            Message::Read(read) => read(&self.state, &self.world),
            Message::RunAtRest(run) => _ = self.world.runs.remove(&run),
            Message::Order { decide, env, reply } => {
                let mut decided = decide(&self.state, &self.world);
                if let (Ok(_), Some(env)) = (&decided, env) {
                    let envs = self.envs.clone();
                    let saved = try_blocking(move || envs.save(&env)).await?;
                    decided = saved.map_err(|error| format!("{error:#}")).and(decided);
                }
                let answer = match decided {
                    Ok(changes) => {
                        for change in &changes {
                            self.world.polls.remove(change.id());
                        }
                        Ok(self.save(changes).await?)
                    }
                    Err(why) => Err(why),
                };
                // So that the executor does not exit between the reply and the next pass.
                self.has_work.send_replace(true);
                reply.send(answer).ok();
            }
        }
        Ok(())
    }

    async fn save(&mut self, changes: Vec<Change>) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let store = self.store.clone();
        let changes = try_blocking(move || store.save(&changes).map(|()| changes)).await??;
        self.world.new_run = random::run_id();
        let mut frees_env = false;
        for change in changes {
            let id = change.id().clone();
            let env_of = |state: &State| state.get(&id).map(|item| item.env.clone());
            let before = env_of(&self.state);
            self.state.apply(change);
            frees_env |= before.is_some() && before != env_of(&self.state);
        }
        self.world
            .polls
            .retain(|id, _| self.state.get(id).is_some());
        if frees_env {
            let (envs, in_use) = (self.envs.clone(), envs_in_use(&self.state));
            try_blocking(move || envs.keep_only(&in_use)).await?;
        }
        Ok(())
    }
}

fn envs_in_use(state: &State) -> HashSet<String> {
    let names: HashSet<_> = state.items().map(|item| &item.env).collect();
    names.into_iter().cloned().collect()
}

fn log(item: &Item, result: &Result<Outcome, Failure>) {
    let id = &item.id;
    match (result, item.task().map(|task| &task.stage)) {
        (Ok(Outcome::Started), Some(Stage::Working { run } | Stage::Finishing { run, .. })) => {
            tracing::info!("{id} has started run {run}");
        }
        (Ok(Outcome::Withdrawn(why)), _) => tracing::info!("{id} leaves the queue, as {why}"),
        (Ok(Outcome::Opened { url, .. }), _) => tracing::info!("{id} has opened {url}"),
        (
            Err(
                Failure::Error(_, why)
                | Failure::Overtaken(why)
                | Failure::RateLimited { text: why, .. },
            ),
            _,
        ) => {
            tracing::warn!("{id} will be tried again: {why}");
        }
        _ => {}
    }
}
