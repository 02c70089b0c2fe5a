//! When a light program is cut short: it is no longer wanted, it makes no progress, or it takes too long.

use std::fmt;
use std::time::{Duration, Instant};

use procfs::FromRead;
use procfs::process::Io;
use ralph_model::policy::Deadline;

use crate::Leash;
use crate::blocking::Scope;
use crate::process::{self, Process};

/// How long a program may still run once its leash is cancelled or frozen.
const TIME_TO_FINISH: Duration = Duration::from_secs(1);
const MEASURE_EVERY: Duration = Duration::from_secs(1);

/// Why a program was ended. It reads after the program's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cut {
    #[error("was cancelled")]
    Cancelled,
    #[error("{0}")]
    Hung(Hang),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hang {
    limit: Limit,
    /// The names of the programs that it had started.
    children: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Limit {
    Stall(Duration),
    Total(Duration),
}

impl fmt::Display for Hang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            Limit::Stall(limit) => write!(f, "made no progress for {} s", limit.as_secs_f32())?,
            Limit::Total(limit) => write!(f, "did not finish in {} s", limit.as_secs_f32())?,
        }
        if self.children.is_empty() {
            Ok(())
        } else {
            write!(f, ", waiting for {}", self.children.join(" > "))
        }
    }
}

pub(super) struct Watch<'a> {
    scope: &'a Scope,
    deadline: Deadline,
    is_cleanup: bool,
    started: Instant,
    unwanted_since: Option<Instant>,
    progressed: Instant,
    measured: (Instant, Work),
}

impl<'a> Watch<'a> {
    /// Fails if the program may not start.
    pub fn new(scope: &'a Scope, deadline: Deadline) -> Result<Self, Cut> {
        if let Some(earlier) = scope.leash.as_ref().and_then(Leash::cut) {
            return Err(earlier.clone());
        } else if scope.abandoned.is_cancelled() {
            return Err(Cut::Cancelled);
        }
        let now = Instant::now();
        let is_cleanup = scope.leash.as_ref().is_some_and(Leash::is_cancelled);
        Ok(Self {
            scope,
            deadline: if is_cleanup {
                deadline.hurried()
            } else {
                deadline
            },
            is_cleanup,
            started: now,
            unwanted_since: None,
            progressed: now,
            measured: (now, Work::default()),
        })
    }

    /// Fails if the program `pid` is to be ended now.
    pub fn check(&mut self, pid: u32) -> Result<(), Cut> {
        let hung = |limit| {
            Cut::Hung(Hang {
                limit,
                children: children(pid),
            })
        };
        let cut = if self.is_unwanted() {
            Some(Cut::Cancelled)
        } else {
            self.exceeded(pid).map(hung)
        };
        let Some(cut) = cut else { return Ok(()) };
        self.scope
            .leash
            .iter()
            .for_each(|leash| leash.note_cut(cut.clone()));
        Err(cut)
    }

    fn is_unwanted(&mut self) -> bool {
        let is_held =
            |leash: &Leash| !self.is_cleanup && (leash.is_cancelled() || leash.is_frozen());
        let is_held = self.scope.leash.as_ref().is_some_and(is_held);
        self.unwanted_since = is_held.then(|| self.unwanted_since.unwrap_or_else(Instant::now));
        self.scope.abandoned.is_cancelled()
            || self
                .unwanted_since
                .is_some_and(|since| since.elapsed() >= TIME_TO_FINISH)
    }

    fn exceeded(&mut self, pid: u32) -> Option<Limit> {
        let Deadline { stall, total } = self.deadline;
        let (at, before) = self.measured;
        if self.started.elapsed() >= total {
            return Some(Limit::Total(total));
        } else if at.elapsed() < MEASURE_EVERY {
            return None;
        }
        let now = Instant::now();
        let work = Work::of(pid);
        self.measured = (now, work);
        if work.is_progress_from(before) {
            self.progressed = now;
        }
        (now - self.progressed >= stall).then_some(Limit::Stall(stall))
    }
}

/// What a program has done so far.
#[derive(Clone, Copy, Debug, Default)]
struct Work {
    /// Its own. A filter that spins is no use to it.
    cpu: Duration,
    /// Whether it wants a CPU or waits for a disk, as on a loaded machine.
    is_active: bool,
    /// By its whole tree, to files and pipes. A download counts so.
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
            cpu: Duration::from_millis(
                (stat.utime + stat.stime) * 1000 / procfs::ticks_per_second(),
            ),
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

/// Names alone, since arguments may hold secrets.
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
