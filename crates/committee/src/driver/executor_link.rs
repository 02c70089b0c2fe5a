//! The committee's link to the executor: following its journal, heartbeats, delivering decisions, and restarts.

use std::time::Duration;

use ralph_ipc::daemon::{self, RestartedBy};
use ralph_ipc::request::{Feed, Follow, Heartbeat, Refusal, Request};
use ralph_ipc::socket::{self, Connection};
use ralph_ipc::{DaemonKind, Home};
use ralph_model::power::Effect;
use ralph_process::blocking;
use tokio::process::Child;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::DriverMessage;
use crate::decide::FeedEvent;
use crate::decide::ballot_count::ExecutorId;
use crate::watch::list_turns;

/// How often an executor that is starting is looked for.
const QUICK_POLL: Duration = Duration::from_millis(10);
/// How often an executor that systemd has yet to start is looked for.
const SLOW_POLL: Duration = Duration::from_millis(250);
/// An executor that exits within this time has failed to start.
const EARLY_EXIT: Duration = Duration::from_secs(10);
/// How many early exits in a row are followed by a restart without a delay.
const FREE_RESTARTS: u32 = 8;
const RESTART_LIMIT: Duration = Duration::from_secs(90);

/// Sends the latest heartbeat each time that it is set. A lost one is made up for by the next.
pub async fn send_heartbeats(home: Home, mut latest: watch::Receiver<Heartbeat>) {
    while latest.changed().await.is_ok() {
        let heartbeat = latest.borrow_and_update().clone();
        socket::call(&home, &heartbeat).await.ok();
    }
}

/// Passes on the executor's journal after `cursor`, through all of its restarts.
pub async fn follow(
    home: Home,
    restarted_by: RestartedBy,
    cursor: u64,
    driver: mpsc::Sender<DriverMessage>,
) {
    let mut follower = JournalReader {
        home,
        restarted_by,
        cursor,
        driver,
        early_exits: 0,
        started_at: Instant::now(),
        child: None,
        should_start: true,
    };
    let mut failures = 0;
    loop {
        let Some(pid) = daemon::pid(&follower.home, DaemonKind::Executor) else {
            if follower.was_refused_its_store().await {
                tracing::error!("the executor cannot use its store, so there is nothing to watch");
                return follower.send(DriverMessage::Stop).await;
            }
            follower.start_executor().await;
            failures = 0;
            continue;
        };
        follower
            .send(DriverMessage::Feed(FeedEvent::Found(ExecutorId(pid))))
            .await;
        match follower.listen(&mut failures).await {
            Ok(()) if restarted_by == RestartedBy::Peer => {
                return follower.send(DriverMessage::Stop).await;
            }
            Ok(()) => {
                follower.should_start = false;
                follower.send(DriverMessage::Feed(FeedEvent::Lost)).await;
            }
            Err(error) if error.is_gone() => {}
            Err(error) => tracing::warn!("cannot follow the executor: {error}"),
        }
        // Retry quickly while the executor may be starting or exiting, and ever less often after that.
        failures += 1;
        sleep(QUICK_POLL * (1 + failures / 10).min(500)).await;
    }
}

struct JournalReader {
    home: Home,
    restarted_by: RestartedBy,
    cursor: u64,
    driver: mpsc::Sender<DriverMessage>,
    early_exits: u32,
    started_at: Instant,
    /// The executor that the committee last started.
    child: Option<Child>,
    /// In the foreground: whether an executor is to be started, unless it turns out that no run is live.
    should_start: bool,
}

impl JournalReader {
    async fn send(&self, message: DriverMessage) {
        self.driver.send(message).await.ok();
    }

    async fn subscribe(&self, after: u64) -> Result<Connection, socket::Error> {
        let mut feed = Connection::open(&self.home, DaemonKind::Executor).await?;
        feed.ask(&Follow { run: None, after }).await?;
        self.send(DriverMessage::Connected).await;
        Ok(feed)
    }

    /// Returns `Ok` at the executor's goodbye.
    async fn listen(&mut self, failures: &mut u32) -> Result<(), socket::Error> {
        // The last record read is asked for again. Without it, the cursor would hide all that comes next.
        let mut is_same_journal = self.cursor == 0;
        let mut feed = self.subscribe(self.cursor.saturating_sub(1)).await?;
        self.should_start = true;
        loop {
            let event = match feed.receive().await? {
                Feed::Record(record) if record.seq == self.cursor => {
                    is_same_journal = true;
                    continue;
                }
                Feed::Beat if !is_same_journal => {
                    let cursor = self.cursor;
                    tracing::warn!(
                        "the journal has no record {cursor}, so it is read from its start"
                    );
                    self.cursor = 0;
                    is_same_journal = true;
                    self.send(DriverMessage::Feed(FeedEvent::NewJournal)).await;
                    feed = self.subscribe(0).await?;
                    continue;
                }
                Feed::Record(record) => {
                    self.cursor = record.seq;
                    FeedEvent::Record(record)
                }
                Feed::Beat => FeedEvent::Heartbeat,
                Feed::Goodbye => return Ok(()),
            };
            *failures = 0;
            self.send(DriverMessage::Feed(event)).await;
        }
    }

    /// Returns whether the last executor started could not use its store, which no restart would fix.
    async fn was_refused_its_store(&mut self) -> bool {
        let Some(mut child) = self.child.take() else {
            return false;
        };
        // The executor's lock is free a moment before the process can be reaped.
        timeout(QUICK_POLL, child.wait()).await.ok();
        daemon::was_refused(&mut child)
    }

    async fn is_started_by_others(&mut self) -> bool {
        if self.restarted_by == RestartedBy::Foreground {
            let home = self.home.clone();
            self.should_start =
                self.should_start && blocking(move || daemon::has_live_run(&home)).await;
            if !self.should_start
                || self.started_at.elapsed() < self.restarted_by.peer_start_delay()
            {
                return true;
            }
        }
        self.restarted_by == RestartedBy::Systemd || daemon::is_managed(&self.home)
    }

    /// Starts an executor, or gives others a moment to.
    async fn start_executor(&mut self) {
        self.send(DriverMessage::Feed(FeedEvent::Lost)).await;
        if self.is_started_by_others().await {
            return sleep(SLOW_POLL).await;
        }
        self.early_exits = if self.started_at.elapsed() < EARLY_EXIT {
            self.early_exits + 1
        } else {
            0
        };
        if let Some(excess) = self.early_exits.checked_sub(FREE_RESTARTS) {
            sleep(SLOW_POLL * (1 << excess.min(7))).await;
        }
        tracing::warn!("the executor is down; starting it");
        self.started_at = Instant::now();
        match daemon::spawn(&self.home, DaemonKind::Executor) {
            Ok(mut child) => {
                while daemon::pid(&self.home, DaemonKind::Executor).is_none()
                    && timeout(QUICK_POLL, child.wait()).await.is_err()
                {}
                self.child = Some(child);
            }
            Err(error) => tracing::error!("cannot start the executor: {error}"),
        }
    }
}

/// Makes a request until it is answered, and returns the refusal if that is the answer.
pub async fn deliver(home: &Home, request: &impl Request<Response = ()>) -> Option<String> {
    let mut pause = QUICK_POLL;
    loop {
        match socket::call(home, request).await {
            Ok(()) | Err(socket::Error::Refused(Refusal::AlreadyUsed)) => return None,
            Err(socket::Error::Refused(Refusal::Failed(why))) => {
                tracing::warn!("the executor refused the committee: {why}");
                return Some(why);
            }
            Err(_) => sleep(pause).await,
        }
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}

/// Kills the executor `hung` if it is still running, and returns once another answers. Starting that one is up
/// to [`follow`] or systemd.
pub async fn restart(home: &Home, hung: Option<ExecutorId>) -> Result<Effect, String> {
    let current = || daemon::pid(home, DaemonKind::Executor);
    let replace = async {
        if let Some(ExecutorId(pid)) = hung
            && current() == Some(pid)
        {
            tracing::warn!("killing the executor, process {pid}");
            ralph_process::kill(pid)
                .await
                .map_err(|error| format!("cannot kill process {pid}: {error}"))?;
        }
        loop {
            if list_turns(home).await.is_some()
                && let Some(pid) = current()
            {
                let done = format!("restarted the executor, which is now process {pid}");
                return Ok(Effect { done, undo: None });
            }
            sleep(QUICK_POLL * 5).await;
        }
    };
    let log = home.daemon_log(DaemonKind::Executor);
    let timed_out = |_| format!("no new executor has answered; see {}", log.display());
    timeout(RESTART_LIMIT, replace).await.map_err(timed_out)?
}
