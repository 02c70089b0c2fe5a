//! Keeping a committee there: no run advances without one.

use std::time::Duration;

use ralph_ipc::daemon::{self, Keeper};
use ralph_ipc::{DaemonKind, Home};
use tokio::process::Child;
use tokio::time::Instant;

/// Nobody can vote on a committee that does not answer, so after this long it is simply replaced.
const WEDGED: Duration = Duration::from_mins(1);
const LOOK_AGAIN: Duration = Duration::from_millis(50);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

/// What the executor has heard from the committee.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attendance {
    /// How many of its connections follow the journal.
    pub following: usize,
    /// The beats since it last attended, as time.
    pub unanswered: Duration,
    pub cursor: u64,
    pub busy: bool,
}

impl Attendance {
    pub fn is_present(&self, silence: Duration) -> bool {
        self.following > 0 && self.unanswered <= silence
    }
}

pub struct Minder {
    home: Home,
    keeper: Keeper,
    child: Option<Child>,
    back_off: Duration,
    not_before: Instant,
    /// How long it had been silent when it was last killed.
    killed_at: Duration,
}

impl Minder {
    pub fn new(home: Home, keeper: Keeper) -> Self {
        let back_off = Duration::ZERO;
        let killed_at = Duration::ZERO;
        Self {
            home,
            keeper,
            child: None,
            back_off,
            not_before: Instant::now() + keeper.head_start(),
            killed_at,
        }
    }

    /// Whether the committee that it started was refused its store, which no restart would mend.
    pub fn has_given_up(&mut self) -> bool {
        self.child.as_mut().is_some_and(daemon::was_refused)
    }

    /// Starts or replaces the committee if need be, and says when to look again.
    pub async fn mind(&mut self, committee: &Attendance, has_runs: bool) -> Option<Instant> {
        let starting = self
            .child
            .as_mut()
            .is_some_and(|child| matches!(child.try_wait(), Ok(None)));
        self.killed_at = self.killed_at.min(committee.unanswered);
        if committee.unanswered > self.killed_at + WEDGED {
            self.killed_at = committee.unanswered;
            self.kill().await;
        }
        if committee.following > 0 {
            // One that dies as soon as it has connected is backed off from like one that never does.
            if Instant::now() > self.not_before + Duration::from_secs(1) {
                self.back_off = Duration::ZERO;
            }
            return None;
        }
        let is_left_to_others =
            self.keeper == Keeper::Systemd || (self.keeper == Keeper::Foreground && !has_runs);
        if is_left_to_others || self.has_given_up() {
            return None;
        }
        let down = !starting && daemon::pid(&self.home, DaemonKind::Committee).is_none();
        if down && !daemon::is_managed(&self.home) && Instant::now() >= self.not_before {
            self.back_off = (self.back_off * 2).clamp(LOOK_AGAIN, LONGEST_BACK_OFF);
            self.not_before = Instant::now() + self.back_off;
            self.child = daemon::spawn(&self.home, DaemonKind::Committee)
                .inspect_err(|error| tracing::error!("cannot start the committee: {error}"))
                .ok();
        }
        Some(self.not_before.max(Instant::now() + LOOK_AGAIN))
    }

    /// A committee that is still starting would miss the goodbye, and bring the executor back.
    pub async fn leave(self, committee: Attendance) {
        if let Some(mut child) = self.child.filter(|_| committee.following == 0) {
            child.kill().await.ok();
        }
    }

    async fn kill(&self) {
        if let Some(pid) = daemon::pid(&self.home, DaemonKind::Committee) {
            tracing::warn!(
                "the committee (process {pid}) has been silent for a minute; replacing it"
            );
            if let Err(error) = ralph_process::kill(pid).await {
                tracing::error!("cannot end the committee: {error}");
            }
        }
    }
}
