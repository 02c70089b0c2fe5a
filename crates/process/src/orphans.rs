//! Ending processes that no shim will end.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use procfs::process::Stat;
use rustix::process::Signal;

use crate::blocking::blocking;
use crate::process::{self, Process};
use crate::signals::{self, GRACE, KILL_TIMEOUT};

const POLL: Duration = Duration::from_millis(5);

/// The processes that pass a test, with their descendants and the sessions that they lead.
pub(crate) struct Orphans<F> {
    is_orphan: F,
    /// Remembered, since one that has cleared its environment is found only through relatives, which may die first.
    known: Vec<Process>,
}

impl<F: Fn(&Stat) -> bool> Orphans<F> {
    pub fn new(is_orphan: F) -> Self {
        Self {
            is_orphan,
            known: Vec::new(),
        }
    }

    /// Sends TERM, then KILL after a grace period, and returns how many processes there were. It blocks.
    pub fn end(self) -> usize {
        self.end_within(GRACE)
    }

    pub fn end_within(mut self, grace: Duration) -> usize {
        signals::terminate(|| self.find());
        let found = self.known.len();
        if found > 0 && !signals::wait_until(grace, POLL, || self.have_gone()) {
            self.kill();
        }
        found
    }

    pub fn kill(mut self) {
        let gone = signals::wait_until(KILL_TIMEOUT, POLL, || {
            let found = signals::freeze(|| self.find());
            signals::signal(&found, Signal::KILL).len() == found.len()
        });
        if !gone || !self.known.is_empty() {
            let pids: Vec<_> = self.known.iter().map(|process| process.pid).collect();
            tracing::warn!(?pids, "these processes cannot be killed");
        }
    }

    fn have_gone(&mut self) -> bool {
        // Searching the machine is slow, so it waits until those already known have gone.
        !self.known.iter().any(|process| process.is_alive()) && self.find().is_empty()
    }

    fn find(&mut self) -> Vec<Process> {
        let known: HashSet<_> = self.known.drain(..).collect();
        let this = std::process::id().cast_signed();
        let (mut found, mut others): (Vec<_>, Vec<_>) = process::all()
            .filter(|stat| stat.pid != this && process::is_live(stat))
            .partition(|stat| known.contains(&Process::of(stat)) || (self.is_orphan)(stat));
        let mut next = 0;
        while let Some(parent) = found.get(next).map(|stat| stat.pid) {
            found.extend(
                others.extract_if(.., |stat| stat.ppid == parent || stat.session == parent),
            );
            next += 1;
        }
        self.known = found.iter().map(Process::of).collect();
        self.known.clone()
    }
}

/// Kills one process, and returns once it has gone.
pub async fn kill(pid: u32) -> io::Result<()> {
    blocking(move || {
        let Some(process) = Process::find(pid) else {
            return Ok(());
        };
        process.signal(Signal::KILL)?;
        if signals::wait_until(KILL_TIMEOUT, POLL, || !process.is_alive()) {
            return Ok(());
        }
        let message = format!("process {pid} is stuck in the kernel");
        Err(io::Error::new(io::ErrorKind::TimedOut, message))
    })
    .await
}
