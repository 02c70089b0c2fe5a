//! When a light program is interrupted: its job is cancelled or frozen, it stalls, or it takes too long.

use std::time::{Duration, Instant};

use procfs::FromRead;
use procfs::process::Io;
use ralph_model::policy::Deadline;

use crate::JobControl;
use crate::blocking::Scope;
use crate::outcome::{Hang, Interruption, Limit};
use crate::process::{self, Process};

/// How long a program may still run once its job is cancelled or frozen.
const TIME_TO_FINISH: Duration = Duration::from_secs(1);
const MEASURE_EVERY: Duration = Duration::from_secs(1);

/// Decides when a running program is to be ended.
pub(super) struct Watch<'a> {
    scope: &'a Scope,
    deadline: Deadline,
    is_cleanup: bool,
    started: Instant,
    halted_since: Option<Instant>,
    progressed: Instant,
    measured_at: Instant,
    work: Work,
}

impl<'a> Watch<'a> {
    /// Fails if the program may not start.
    pub fn new(scope: &'a Scope, deadline: Deadline) -> Result<Self, Interruption> {
        let job_control = scope.job_control.as_ref();
        if let Some(earlier) = job_control.and_then(JobControl::interruption) {
            return Err(earlier.clone());
        } else if scope.abandoned.is_cancelled() {
            return Err(Interruption::Cancelled);
        }
        let now = Instant::now();
        let is_cleanup = job_control.is_some_and(JobControl::is_cancelled);
        Ok(Self {
            scope,
            deadline: if is_cleanup {
                deadline.hurried()
            } else {
                deadline
            },
            is_cleanup,
            started: now,
            halted_since: None,
            progressed: now,
            measured_at: now,
            work: Work::default(),
        })
    }

    /// Fails if the program `pid` is to be ended now.
    pub fn check(&mut self, pid: u32) -> Result<(), Interruption> {
        let interruption = if self.should_cancel() {
            Interruption::Cancelled
        } else if let Some(limit) = self.exceeded(pid) {
            let children = children(pid);
            Interruption::Hung(Hang { limit, children })
        } else {
            return Ok(());
        };
        if let Some(job_control) = &self.scope.job_control {
            job_control.set_interruption(interruption.clone());
        }
        Err(interruption)
    }

    fn should_cancel(&mut self) -> bool {
        let is_halted = |job_control: &JobControl| {
            !self.is_cleanup && (job_control.is_cancelled() || job_control.is_frozen())
        };
        let is_halted = self.scope.job_control.as_ref().is_some_and(is_halted);
        self.halted_since = is_halted.then(|| self.halted_since.unwrap_or_else(Instant::now));
        self.scope.abandoned.is_cancelled()
            || self
                .halted_since
                .is_some_and(|since| since.elapsed() >= TIME_TO_FINISH)
    }

    fn exceeded(&mut self, pid: u32) -> Option<Limit> {
        let Deadline { stall, total } = self.deadline;
        if self.started.elapsed() >= total {
            return Some(Limit::Total(total));
        } else if self.measured_at.elapsed() < MEASURE_EVERY {
            return None;
        }
        let now = Instant::now();
        let work = Work::of(pid);
        if work.is_progress_from(self.work) {
            self.progressed = now;
        }
        self.measured_at = now;
        self.work = work;
        (now - self.progressed >= stall).then_some(Limit::Stall(stall))
    }
}

/// What a program has done so far.
#[derive(Clone, Copy, Default)]
struct Work {
    /// The program's own CPU time. A filter that spins is no progress.
    cpu: Duration,
    /// Whether it wants a CPU or waits for a disk, as on a loaded machine.
    is_active: bool,
    /// The bytes that its whole tree has written to files and pipes, as a download does.
    written: u64,
}

impl Work {
    fn of(pid: u32) -> Self {
        let Some(stat) = process::stat(pid) else {
            return Self::default();
        };
        let tree = Process::of(&stat)
            .descendants()
            .into_iter()
            .map(|stat| stat.pid)
            .chain([stat.pid]);
        Self {
            cpu: process::cpu_time(stat.utime + stat.stime),
            is_active: matches!(stat.state, 'R' | 'D'),
            written: tree
                .filter_map(|pid| Io::from_file(format!("/proc/{pid}/io")).ok())
                .map(|io| io.wchar)
                .sum(),
        }
    }

    /// The thresholds are above what a loop that only polls does in a second.
    fn is_progress_from(self, before: Self) -> bool {
        self.cpu >= before.cpu + Duration::from_millis(50)
            || self.written >= before.written + 1024
            || (self.is_active && before.is_active)
    }
}

/// The names of the first processes below `pid`, without their arguments, which may hold secrets.
fn children(pid: u32) -> Vec<String> {
    let tree = Process::find(pid)
        .map(Process::descendants)
        .unwrap_or_default();
    tree.iter()
        .filter(|stat| process::is_live(stat))
        .take(5)
        .map(|stat| stat.comm.escape_debug().collect())
        .collect()
}
