//! The daemon's loop: apply what has happened, let the committee decide, store that, and only then act.

mod clock;
mod executor_link;
mod jobs;
mod requests;

use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_ipc::daemon::{DaemonSignal, Health, Host};
use ralph_ipc::request::Heartbeat;
use ralph_ipc::socket::Listener;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::{Event, Record, RunId};
use ralph_process::blocking;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::clock::ClockReading;
use self::jobs::Jobs;
use self::requests::RequestServer;
use crate::decide::supervised_run::Unsaved;
use crate::decide::{Committee, FeedEvent, PendingWrites};
use crate::store::CommitteeStore;
use crate::time::{Jump, between};

/// How many messages may wait, and how many are applied before the committee advances.
const BATCH: usize = 256;
/// How long what the journal would bring back may stay unsaved.
const SAVE_EVERY: Duration = Duration::from_secs(10);
/// How long to wait when nothing at all is due.
const IDLE: Duration = Duration::from_hours(1);

/// A boxed future, so that the runtime's task code is compiled once for all tasks with the same output.
type RunTask<T> = Pin<Box<dyn Future<Output = T> + Send>>;
/// A client's request, which the loop applies to the committee at the given time.
type Call = Box<dyn FnOnce(&mut Committee, Timestamp) -> SendReply + Send>;
type SendReply = Box<dyn FnOnce() + Send + Sync>;

enum DriverMessage {
    /// The executor has accepted the committee as a follower.
    Connected,
    Feed(FeedEvent),
    /// A patrol may be due.
    Wake,
    /// A call, and the run that has to be loaded for it.
    Call(Option<RunId>, Call),
    Stop,
}

/// Runs the committee until it is told to stop, or a self-started executor says goodbye.
pub async fn serve(home: Home, host: Host) -> Result<()> {
    let store_home = home.clone();
    let (store, (cursor, runs)) = blocking(move || {
        let store = CommitteeStore::open(&store_home)?;
        let recovered = store.recover(Timestamp::now())?;
        anyhow::Ok((store, recovered))
    })
    .await?;
    let clock = ClockReading::read();
    let committee = Committee::new(cursor, runs, clock.now(), rand::make_rng());
    let socket = home.socket(DaemonKind::Committee);
    let listener = Listener::bind(&home, DaemonKind::Committee)
        .await
        .with_context(|| format!("cannot listen on {}", socket.display()))?;
    let mut driver = Driver {
        jobs: Jobs::new(home.clone(), &committee).await,
        host,
        clock,
        committee,
        store,
        heartbeat: watch::Sender::new(Heartbeat { cursor, busy: true }),
        cursor: watch::Sender::new(cursor),
        next_patrol: watch::Sender::new(None),
        unwritten: None,
        saved_at: Instant::now(),
        todo: AfterSave::default(),
    };

    let (sender, inbox) = mpsc::channel(BATCH);
    let server = RequestServer {
        home: home.clone(),
        store: driver.store.clone(),
        driver: sender.clone(),
        cursor: driver.cursor.subscribe(),
    };
    let follow = executor_link::follow(
        home.clone(),
        driver.host.restarted_by,
        cursor,
        sender.clone(),
    );
    let heartbeats = executor_link::send_heartbeats(home, driver.heartbeat.subscribe());
    // A full inbox wakes the loop anyway.
    let wake = move || _ = sender.try_send(DriverMessage::Wake);
    let tasks: [RunTask<()>; 4] = [
        Box::pin(follow),
        Box::pin(heartbeats),
        Box::pin(ralph_ipc::alarm::run(driver.next_patrol.subscribe(), wake)),
        Box::pin(server.serve(listener)),
    ];

    (driver.host.report)(Health::Ready);
    tracing::info!("the committee has started, and reads the journal after record {cursor}");
    let outcome = driver.run(inbox, JoinSet::from_iter(tasks)).await;
    let stopped = driver.stop().await;
    outcome.and(stopped)
}

struct Driver {
    host: Host,
    clock: ClockReading,
    committee: Committee,
    store: CommitteeStore,
    jobs: Jobs,
    heartbeat: watch::Sender<Heartbeat>,
    /// The committee's cursor, for requests that wait for it.
    cursor: watch::Sender<u64>,
    next_patrol: watch::Sender<Option<Timestamp>>,
    /// Changes that could not be written to a full disk.
    unwritten: Option<PendingWrites>,
    saved_at: Instant,
    todo: AfterSave,
}

/// What the latest messages have left to do once their changes are stored.
#[derive(Default)]
struct AfterSave {
    replies: Vec<SendReply>,
    heartbeat: bool,
    stop: bool,
}

impl Driver {
    async fn run(
        &mut self,
        mut inbox: mpsc::Receiver<DriverMessage>,
        mut tasks: JoinSet<()>,
    ) -> Result<()> {
        let mut messages = Vec::new();
        loop {
            let wait = self.act().await?;
            if std::mem::take(&mut self.todo).stop {
                return Ok(());
            }
            (self.host.report)(Health::Alive);
            tokio::select! {
                Some(signal) = self.host.signals.recv() => self.handle_signal(signal).await,
                _ = inbox.recv_many(&mut messages, BATCH) => {}
                finished = self.jobs.next_report() => {
                    if let (run, Some(report)) = finished? {
                        let now = self.now();
                        self.committee.handle_report(&run, report, now);
                    }
                }
                Some(ended) = tasks.join_next() => ended.context("a task of the committee failed")?,
                () = tokio::time::sleep(wait.min(self.host.alive_every.unwrap_or(IDLE))) => {}
            }
            for message in messages.drain(..) {
                self.handle_message(message).await?;
            }
        }
    }

    /// Returns the time, after telling the committee of any jump of the clock.
    fn now(&mut self) -> Timestamp {
        if let Some(jump @ Jump { from, to }) = self.clock.advance(ClockReading::read()) {
            tracing::info!("the clock has jumped from {from:.0} to {to:.0}");
            self.committee.shift(jump);
        }
        self.clock.now()
    }

    async fn handle_signal(&mut self, signal: DaemonSignal) {
        match signal {
            DaemonSignal::Stop => self.todo.stop = true,
            DaemonSignal::Reload => {
                tracing::info!("reading environments again, and trying unreachable members");
                self.jobs.read_environments(&self.committee).await;
                let now = self.now();
                self.committee.retry_members(now);
            }
        }
    }

    async fn handle_message(&mut self, message: DriverMessage) -> Result<()> {
        match message {
            DriverMessage::Connected => self.todo.heartbeat = true,
            DriverMessage::Feed(FeedEvent::Record(record)) => self.handle_record(record).await?,
            DriverMessage::Feed(event) => {
                self.todo.heartbeat |= matches!(event, FeedEvent::Heartbeat);
                let now = self.now();
                self.committee.handle_feed(event, now);
            }
            DriverMessage::Call(run, call) => {
                if let Some(run) = run {
                    self.load(&run).await?;
                }
                let now = self.now();
                self.todo.replies.push(call(&mut self.committee, now));
            }
            DriverMessage::Wake => {}
            DriverMessage::Stop => self.todo.stop = true,
        }
        Ok(())
    }

    async fn handle_record(&mut self, record: Box<Record>) -> Result<()> {
        let id = record.run.clone();
        self.load(&id).await?;
        match record.event {
            Event::RunCreated(_) | Event::RunConfigured { .. } | Event::RunResumed { .. } => {
                self.jobs.read_environment(&id).await
            }
            Event::OrderAccepted(_) | Event::OrderObeyed { .. } | Event::OrderFailed { .. } => {
                self.todo.heartbeat = true
            }
            _ => {}
        }
        let now = self.now();
        if let Some(why) = self.committee.handle_feed(FeedEvent::Record(record), now) {
            tracing::info!("no vote on what a plan review asked for: {why}");
        }
        // The executor stays up until it knows that the last records of a run have been read.
        let run = self.committee.run(&id);
        self.todo.heartbeat |= run.is_none_or(|run| run.view.has_ended());
        Ok(())
    }

    /// Loads a closed run from the store, unless the committee has the run.
    async fn load(&mut self, id: &RunId) -> Result<()> {
        if self.committee.run(id).is_none() {
            let store = self.store.clone();
            let id = id.clone();
            if let Some(run) = blocking(move || store.closed_run(&id)).await? {
                self.committee.reopen(run);
            }
        }
        Ok(())
    }

    /// Decides, stores, and then acts. Returns how long to wait at most before doing so again.
    async fn act(&mut self) -> Result<Duration> {
        let advanced_at = self.now();
        self.committee.advance(advanced_at);
        let is_overdue = self.saved_at.elapsed() >= SAVE_EVERY;
        let must_save = match self.committee.unsaved() {
            Unsaved::Decisions => true,
            Unsaved::Recoverable => is_overdue,
            Unsaved::Nothing => is_overdue && self.unwritten.is_some(),
        };
        if must_save {
            self.save().await?;
        }
        if self.unwritten.is_none() {
            self.committee.forget_closed();
        }
        self.todo.replies.drain(..).for_each(|reply| reply());
        let now = self.now();
        if !self.todo.stop {
            self.jobs.reconcile(&self.committee, now);
        }
        let cursor = self.committee.cursor();
        let busy = self.committee.is_busy() || self.jobs.is_asking_members();
        if self.todo.heartbeat || self.heartbeat.borrow().busy != busy {
            self.heartbeat.send_replace(Heartbeat { cursor, busy });
        }
        self.cursor.send_replace(cursor);
        let due = self.committee.next_patrol();
        if *self.next_patrol.borrow() != due {
            self.next_patrol.send_replace(due);
        }
        // A deadline may have passed while the changes were being saved.
        let deadline = self.committee.next_deadline(advanced_at.min(now));
        Ok(deadline.map_or(IDLE, |deadline| between(now, deadline)))
    }

    /// Stores the changes. On a full disk it keeps them in memory, because the committee is needed most then.
    async fn save(&mut self) -> Result<()> {
        let mut changes = self.unwritten.take().unwrap_or_default();
        changes.append(self.committee.take_changes());
        let store = self.store.clone();
        let (written, changes) = blocking(move || (store.write(&changes), changes)).await;
        self.saved_at = Instant::now();
        match written {
            Err(error) if error.is_disk_full() => {
                tracing::warn!("the vote log is kept in memory for now: {error}");
                self.unwritten = Some(changes);
                Ok(())
            }
            written => Ok(written?),
        }
    }

    /// Ends the jobs and closes the store. Open votes and patrols go on at the next start.
    async fn stop(&mut self) -> Result<()> {
        (self.host.report)(Health::Stopping);
        for (run, report) in self.jobs.cancel_all().await {
            let now = self.now();
            self.committee.handle_report(&run, report, now);
        }
        tracing::info!("the committee has stopped");
        self.save().await?;
        let store = self.store.clone();
        blocking(move || store.close()).await;
        Ok(())
    }
}
