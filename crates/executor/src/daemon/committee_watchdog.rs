//! Starting the committee, and replacing one that has stopped answering. No run advances without
//! one.

use std::time::Duration;

use ralph_ipc::daemon::{self, RestartedBy};
use ralph_ipc::{DaemonKind, Home};
use tokio::process::Child;
use tokio::time::Instant;

use crate::blocking;

/// Nobody can vote on a committee that does not answer, so after this long it is simply replaced.
const REPLACE_AFTER: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_millis(50);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

/// What the executor knows of the committee.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CommitteePresence {
    /// How many of its connections follow the journal.
    pub following: usize,
    /// The process that made the latest of those connections.
    pub pid: u32,
    /// How long ago its last heartbeat came, counted in the executor's beats.
    pub silent_for: Duration,
    /// The last record that it has read.
    pub cursor: u64,
    pub busy: bool,
}

impl CommitteePresence {
    pub fn is_present(&self, silence: Duration) -> bool {
        self.following > 0 && self.silent_for <= silence
    }
}

pub struct CommitteeWatchdog {
    home: Home,
    restarted_by: RestartedBy,
    child: Option<Child>,
    back_off: Duration,
    not_before: Instant,
    /// How long the committee had been silent when it was last killed.
    killed_at: Duration,
}

impl CommitteeWatchdog {
    pub fn new(home: Home, restarted_by: RestartedBy) -> Self {
        Self {
            home,
            restarted_by,
            child: None,
            back_off: Duration::ZERO,
            not_before: Instant::now() + restarted_by.peer_start_delay(),
            killed_at: Duration::ZERO,
        }
    }

    /// Whether the committee that was started here cannot use its store, which no restart would
    /// fix.
    pub fn has_given_up(&mut self) -> bool {
        self.child.as_mut().is_some_and(daemon::was_refused)
    }

    /// Starts or replaces the committee if need be, and returns when to check again.
    pub async fn check(
        &mut self,
        committee: &CommitteePresence,
        has_runs: bool,
    ) -> Option<Instant> {
        let starting = self
            .child
            .as_mut()
            .is_some_and(|child| matches!(child.try_wait(), Ok(None)));
        self.killed_at = self.killed_at.min(committee.silent_for);
        if committee.silent_for > self.killed_at + REPLACE_AFTER {
            self.killed_at = committee.silent_for;
            self.kill().await;
        }
        if committee.following > 0 {
            // A committee that dies right after connecting gets the same back-off as one that
            // never connects.
            if Instant::now() > self.not_before + Duration::from_secs(1) {
                self.back_off = Duration::ZERO;
            }
            return None;
        }
        let is_left_to_others = self.restarted_by == RestartedBy::Systemd
            || (self.restarted_by == RestartedBy::Foreground && !has_runs);
        if is_left_to_others || self.has_given_up() {
            return None;
        }
        if !starting && Instant::now() >= self.not_before && self.needs_starting().await {
            self.back_off = (self.back_off * 2).clamp(POLL, LONGEST_BACK_OFF);
            self.not_before = Instant::now() + self.back_off;
            self.child = daemon::spawn(&self.home, DaemonKind::Committee)
                .inspect_err(|error| tracing::error!("cannot start the committee: {error}"))
                .ok();
        }
        Some(self.not_before.max(Instant::now() + POLL))
    }

    /// Ends a committee that is still starting, since it would miss the goodbye and restart the
    /// executor.
    pub async fn shut_down(self, committee: CommitteePresence) {
        if let Some(mut child) = self.child.filter(|_| committee.following == 0) {
            child.kill().await.ok();
        }
    }

    /// Whether the committee is down, and systemd is not going to start it.
    async fn needs_starting(&self) -> bool {
        let home = self.home.clone();
        let is_managed = blocking(move || Ok(daemon::is_managed(&home)));
        committee_pid(&self.home).await.is_none() && matches!(is_managed.await, Ok(false))
    }

    async fn kill(&self) {
        if let Some(pid) = committee_pid(&self.home).await {
            tracing::warn!(
                "the committee (process {pid}) has been silent for a minute; replacing it"
            );
            if let Err(error) = ralph_process::kill(pid).await {
                tracing::error!("cannot end the committee: {error}");
            }
        }
    }
}

/// The process that holds the committee's lock, if one does.
pub async fn committee_pid(home: &Home) -> Option<u32> {
    let home = home.clone();
    let pid = blocking(move || Ok(daemon::pid(&home, DaemonKind::Committee)));
    pid.await.ok().flatten()
}
