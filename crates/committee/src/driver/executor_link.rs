//! The committee's dealings with the executor: following it, attending, delivering, and restarting it.

use std::time::Duration;

use ralph_ipc::daemon::{self, Keeper};
use ralph_ipc::request::{Feed, Follow, Heartbeat, Refusal, Request};
use ralph_ipc::socket::{self, Connection};
use ralph_ipc::{DaemonKind, Home};
use ralph_model::power::Effect;
use tokio::process::Child;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::Message;
use crate::blocking;
use crate::decide::FeedEvent;
use crate::watch::activity;

/// How often an executor that is on its way is looked for.
const SOON: Duration = Duration::from_millis(10);
/// How often one that systemd has yet to start is looked for.
const NOW_AND_THEN: Duration = Duration::from_millis(250);
/// An executor that lasts this long has not failed to start.
const STEADY: Duration = Duration::from_secs(10);
/// How many short lives in a row are put down to bad luck.
const FREE_RESTARTS: u32 = 8;
const RESTART_LIMIT: Duration = Duration::from_secs(90);

#[derive(Clone, Copy)]
pub struct Attendance {
    pub cursor: u64,
    pub busy: bool,
}

/// Sends the latest attendance each time that it is set. One that is lost is made up for at the next beat.
pub async fn attend(home: Home, mut attendance: watch::Receiver<Attendance>) {
    while attendance.changed().await.is_ok() {
        let Attendance { cursor, busy } = *attendance.borrow_and_update();
        socket::call(&home, &Heartbeat { cursor, busy }).await.ok();
    }
}

/// Passes on the executor's journal after `cursor`, through all of its restarts.
pub async fn follow(home: Home, keeper: Keeper, cursor: u64, post: mpsc::Sender<Message>) {
    let started_at = Instant::now();
    let mut follower = Follower {
        home,
        keeper,
        cursor,
        post,
        short_lives: 0,
        started_at,
        child: None,
        is_wanted: true,
    };
    let mut failures = 0;
    loop {
        let Some(pid) = daemon::pid(&follower.home, DaemonKind::Executor) else {
            if follower.has_given_up().await {
                tracing::error!("the executor cannot use its store, so there is nothing to watch");
                return follower.tell(Message::Leave).await;
            }
            follower.bring_up().await;
            failures = 0;
            continue;
        };
        follower
            .tell(Message::FeedEvent(FeedEvent::Found(pid)))
            .await;
        match follower.listen(&mut failures).await {
            Ok(()) if keeper == Keeper::Peer => return follower.tell(Message::Leave).await,
            Ok(()) => {
                follower.is_wanted = false;
                follower.tell(Message::FeedEvent(FeedEvent::Lost)).await;
            }
            Err(error) if error.is_gone() => {}
            Err(error) => tracing::warn!("cannot follow the executor: {error}"),
        }
        // Quickly while it may be starting or dying, and ever less often if it is just not listening.
        failures += 1;
        sleep(SOON * (1 + failures / 10).min(500)).await;
    }
}

struct Follower {
    home: Home,
    keeper: Keeper,
    cursor: u64,
    post: mpsc::Sender<Message>,
    short_lives: u32,
    started_at: Instant,
    /// The executor that it last started.
    child: Option<Child>,
    /// In the foreground: whether an executor is to be started, unless it turns out that no run is live.
    is_wanted: bool,
}

impl Follower {
    async fn tell(&self, message: Message) {
        self.post.send(message).await.ok();
    }

    async fn subscribe(&self, after: u64) -> Result<Connection, socket::Error> {
        let mut feed = Connection::open(&self.home, DaemonKind::Executor).await?;
        feed.ask(&Follow { run: None, after }).await?;
        self.tell(Message::Connected).await;
        Ok(feed)
    }

    /// Returns `Ok` at the executor's goodbye.
    async fn listen(&mut self, failures: &mut u32) -> Result<(), socket::Error> {
        // The last record read is asked for again. Without it, the cursor would hide all that comes next.
        let mut is_same_journal = self.cursor == 0;
        let mut feed = self.subscribe(self.cursor.saturating_sub(1)).await?;
        self.is_wanted = true;
        loop {
            let event = match feed.receive().await? {
                Feed::Record(record) if record.seq == self.cursor => {
                    is_same_journal = true;
                    continue;
                }
                Feed::Beat if !is_same_journal => {
                    tracing::warn!(
                        "the journal has no record {}, so it is read from its start",
                        self.cursor
                    );
                    self.cursor = 0;
                    is_same_journal = true;
                    self.tell(Message::FeedEvent(FeedEvent::NewJournal)).await;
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
            self.tell(Message::FeedEvent(event)).await;
        }
    }

    /// Whether the executor that it started was refused its store, which no restart would mend.
    async fn has_given_up(&mut self) -> bool {
        let Some(mut child) = self.child.take() else {
            return false;
        };
        // Its lock is free a moment before it can be reaped.
        timeout(SOON, child.wait()).await.ok();
        daemon::was_refused(&mut child)
    }

    async fn is_left_to_others(&mut self) -> bool {
        if self.keeper == Keeper::Foreground {
            let home = self.home.clone();
            self.is_wanted = self.is_wanted && blocking(move || daemon::has_live_run(&home)).await;
            if !self.is_wanted || self.started_at.elapsed() < self.keeper.head_start() {
                return true;
            }
        }
        self.keeper == Keeper::Systemd || daemon::is_managed(&self.home)
    }

    /// Starts an executor, or gives others a moment to.
    async fn bring_up(&mut self) {
        self.tell(Message::FeedEvent(FeedEvent::Lost)).await;
        if self.is_left_to_others().await {
            return sleep(NOW_AND_THEN).await;
        }
        self.short_lives = if self.started_at.elapsed() < STEADY {
            self.short_lives + 1
        } else {
            0
        };
        if let Some(excess) = self.short_lives.checked_sub(FREE_RESTARTS) {
            sleep(NOW_AND_THEN * (1 << excess.min(7))).await;
        }
        tracing::warn!("the executor is down; starting it");
        self.started_at = Instant::now();
        match daemon::spawn(&self.home, DaemonKind::Executor) {
            Ok(mut child) => {
                while daemon::pid(&self.home, DaemonKind::Executor).is_none()
                    && timeout(SOON, child.wait()).await.is_err()
                {}
                self.child = Some(child);
            }
            Err(error) => tracing::error!("cannot start the executor: {error}"),
        }
    }
}

/// Makes a request until it is answered, and returns the refusal if that is the answer.
pub async fn deliver(home: &Home, request: &impl Request<Response = ()>) -> Option<String> {
    let mut pause = SOON;
    loop {
        match socket::call(home, request).await {
            Ok(()) | Err(socket::Error::Refused(Refusal::AlreadyUsed)) => return None,
            Err(socket::Error::Refused(Refusal::Failed(why))) => return Some(why),
            Err(_) => sleep(pause).await,
        }
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}

/// Kills the executor `wedged` if it is still the one, and returns once another answers. Starting that one
/// is up to [`follow`] or systemd.
pub async fn restart(home: &Home, wedged: Option<u32>) -> Result<Effect, String> {
    let current = || daemon::pid(home, DaemonKind::Executor);
    let replace = async {
        if let Some(pid) = wedged.filter(|pid| current() == Some(*pid)) {
            tracing::warn!("killing the executor, process {pid}");
            ralph_process::kill(pid)
                .await
                .map_err(|error| format!("cannot kill process {pid}: {error}"))?;
        }
        loop {
            if let (Some(_), Some(pid)) = (activity(home).await, current()) {
                return Ok(Effect {
                    done: format!("restarted the executor, which is now process {pid}"),
                    undo: None,
                });
            }
            sleep(SOON * 5).await;
        }
    };
    timeout(RESTART_LIMIT, replace).await.unwrap_or_else(|_| {
        Err(format!(
            "no new executor has answered; see {}",
            home.daemon_log(DaemonKind::Executor).display()
        ))
    })
}
