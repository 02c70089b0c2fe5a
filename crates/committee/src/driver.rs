//! The daemon's loop: take in what has happened, let the mind advance, write it down, and only then act.

mod clock;
mod executor_link;
mod jobs;
mod patrol_timer;
mod requests;

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_ipc::daemon::{Health, Host, Signal};
use ralph_ipc::socket::Listener;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::{Event, Record, RunId};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::clock::Clock;
use self::executor_link::Attendance;
use self::jobs::Jobs;
use self::requests::{Call, RequestServer};
use crate::blocking;
use crate::decide::supervised_run::Unsaved;
use crate::decide::{Changes, Committee, FeedEvent};
use crate::store::CommitteeStore;
use crate::time::between;

/// How many messages may wait, and how many are taken in before the mind advances.
const BATCH: usize = 256;
/// How long what the journal would bring back may stay unsaved.
const SAVE_EVERY: Duration = Duration::from_secs(10);
/// How long to wait when nothing at all is due.
const IDLE: Duration = Duration::from_hours(1);

enum Message {
    /// The executor has accepted the committee as a follower.
    Connected,
    FeedEvent(FeedEvent),
    /// A patrol may be due.
    Alarm,
    Call(Call),
    Leave,
}

/// Runs the committee until it is told to stop, or a self-started executor says goodbye.
pub async fn serve(home: Home, host: Host) -> Result<()> {
    let place = home.clone();
    let (store, (cursor, runs)) = blocking(move || {
        let store = CommitteeStore::open(&place)?;
        store
            .recover(Timestamp::now())
            .map(|recovered| (store, recovered))
    })
    .await?;
    let clock = Clock::read();
    let committee = Committee::new(cursor, runs, clock.now(), rand::make_rng());
    let listener = Listener::bind(&home, DaemonKind::Committee)
        .await
        .with_context(|| {
            format!(
                "cannot listen on {}",
                home.socket(DaemonKind::Committee).display()
            )
        })?;
    let jobs = Jobs::new(home.clone(), &committee).await;

    let (post, inbox) = mpsc::channel(BATCH);
    let attendance = watch::Sender::new(Attendance { cursor, busy: true });
    let progress = watch::Sender::new(cursor);
    let alarm = watch::Sender::new(None);
    let server = RequestServer {
        home: home.clone(),
        store: store.clone(),
        post: post.clone(),
        progress: progress.subscribe(),
    };
    let mut helpers = JoinSet::new();
    helpers.spawn(executor_link::follow(
        home.clone(),
        host.keeper,
        cursor,
        post.clone(),
    ));
    helpers.spawn(executor_link::attend(home, attendance.subscribe()));
    helpers.spawn(patrol_timer::ring(alarm.subscribe(), post));
    helpers.spawn(server.serve(listener));

    (host.report)(Health::Ready);
    tracing::info!("the committee is sitting, from record {cursor}");
    let unwritten = None;
    let saved_at = Instant::now();
    let mut driver = Driver {
        host,
        clock,
        committee,
        store,
        jobs,
        attendance,
        progress,
        alarm,
        unwritten,
        saved_at,
        round: Round::default(),
    };
    let outcome = driver.sit(inbox, &mut helpers).await;
    drop(helpers);
    let left = driver.leave().await;
    outcome.and(left)
}

struct Driver {
    host: Host,
    clock: Clock,
    committee: Committee,
    store: CommitteeStore,
    jobs: Jobs,
    attendance: watch::Sender<Attendance>,
    /// The mind's cursor, for requests that wait for it.
    progress: watch::Sender<u64>,
    alarm: watch::Sender<Option<Timestamp>>,
    /// What a full disk would not take.
    unwritten: Option<Changes>,
    saved_at: Instant,
    round: Round,
}

/// What the messages of one turn of the loop have left to do once all is written down.
#[derive(Default)]
struct Round {
    replies: Vec<Box<dyn FnOnce() + Send + Sync>>,
    attend: bool,
    leave: bool,
}

impl Driver {
    async fn sit(
        &mut self,
        mut inbox: mpsc::Receiver<Message>,
        helpers: &mut JoinSet<()>,
    ) -> Result<()> {
        let mut messages = Vec::new();
        loop {
            let wait = self.act().await?;
            if std::mem::take(&mut self.round).leave {
                return Ok(());
            }
            (self.host.report)(Health::Alive);
            tokio::select! {
                Some(signal) = self.host.signals.recv() => self.obey(signal).await,
                _ = inbox.recv_many(&mut messages, BATCH) => {}
                finished = self.jobs.finished() => {
                    if let (run, Some(report)) = finished? {
                        let now = self.now();
                        self.committee.handle_report(&run, report, now);
                    }
                }
                Some(ended) = helpers.join_next() => ended.context("a task of the committee failed")?,
                () = tokio::time::sleep(wait.min(self.host.alive_every.unwrap_or(IDLE))) => {}
            }
            for message in messages.drain(..) {
                self.take_in(message).await?;
            }
        }
    }

    /// The time for the mind, which is told first if the clock has jumped.
    fn now(&mut self) -> Timestamp {
        if let Some(jump) = self.clock.advance(Clock::read()) {
            tracing::info!(
                "the clock has jumped from {:.0} to {:.0}",
                jump.from,
                jump.to
            );
            self.committee.shift(jump);
        }
        self.clock.now()
    }

    async fn obey(&mut self, signal: Signal) {
        match signal {
            Signal::Stop => self.round.leave = true,
            Signal::Reload => {
                tracing::info!("reading environments again, and trying unreachable members");
                self.jobs.read_environments(&self.committee).await;
                let now = self.now();
                self.committee.retry_members(now);
            }
        }
    }

    async fn take_in(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Connected => self.round.attend = true,
            Message::FeedEvent(FeedEvent::Record(record)) => self.read(record).await?,
            Message::FeedEvent(event) => {
                self.round.attend |= matches!(event, FeedEvent::Heartbeat);
                let now = self.now();
                self.committee.handle_feed(event, now);
            }
            Message::Call(call) => self.answer(call).await?,
            Message::Alarm => {}
            Message::Leave => self.round.leave = true,
        }
        Ok(())
    }

    async fn read(&mut self, record: Box<Record>) -> Result<()> {
        let run = record.run.clone();
        self.recall(&run).await?;
        match record.event {
            Event::RunCreated(_) | Event::RunConfigured { .. } | Event::RunResumed { .. } => {
                self.jobs.read_environment(&run).await
            }
            Event::OrderAccepted(_) | Event::OrderObeyed { .. } | Event::OrderFailed { .. } => {
                self.round.attend = true
            }
            _ => {}
        }
        let now = self.now();
        self.committee.handle_feed(FeedEvent::Record(record), now);
        // The executor stays until the last records of a run have been taken in.
        self.round.attend |= self
            .committee
            .supervised(&run)
            .is_none_or(|supervised| supervised.view.has_ended());
        Ok(())
    }

    /// Brings back the case of a run that had ended, if there is one.
    async fn recall(&mut self, run: &RunId) -> Result<()> {
        if self.committee.supervised(run).is_none() {
            let store = self.store.clone();
            let run = run.clone();
            if let Some(supervised) = blocking(move || store.closed_run(&run)).await? {
                self.committee.reopen(supervised);
            }
        }
        Ok(())
    }

    /// Returns how long to wait at most before coming round again.
    async fn act(&mut self) -> Result<Duration> {
        let now = self.now();
        self.committee.advance(now);
        let is_overdue = self.saved_at.elapsed() >= SAVE_EVERY;
        match self.committee.unsaved() {
            Unsaved::Decisions => self.save().await?,
            Unsaved::Recoverable if is_overdue => self.save().await?,
            Unsaved::Nothing if is_overdue && self.unwritten.is_some() => self.save().await?,
            _ => {}
        }
        if self.unwritten.is_none() {
            self.committee.forget_closed();
        }
        self.round.replies.drain(..).for_each(|reply| reply());
        let now = self.now();
        if !self.round.leave {
            self.jobs.reconcile(&self.committee, now);
        }
        let cursor = self.committee.cursor();
        let busy = self.committee.is_busy() || self.jobs.is_asking_members();
        if self.round.attend || self.attendance.borrow().busy != busy {
            self.attendance.send_replace(Attendance { cursor, busy });
        }
        self.progress.send_replace(cursor);
        let next_patrol = self.committee.next_patrol();
        self.alarm
            .send_if_modified(|set| std::mem::replace(set, next_patrol) != next_patrol);
        Ok(self
            .committee
            .next_deadline(now)
            .map_or(IDLE, |deadline| between(now, deadline)))
    }

    /// On a full disk the committee sits on from memory, because that is when it is needed.
    async fn save(&mut self) -> Result<()> {
        let newer = self.committee.take_changes();
        let changes = match self.unwritten.take() {
            Some(older) => older.followed_by(newer),
            None => newer,
        };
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

    /// Open votes and patrols stay in the store, and go on at the next start.
    async fn leave(&mut self) -> Result<()> {
        (self.host.report)(Health::Stopping);
        for (run, report) in self.jobs.cancel_all().await {
            let now = self.now();
            self.committee.handle_report(&run, report, now);
        }
        tracing::info!("the committee has risen");
        self.save().await?;
        let store = self.store.clone();
        blocking(move || store.close()).await;
        Ok(())
    }
}
