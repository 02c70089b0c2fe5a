//! Ending a tree without the help of its shim.

use std::collections::HashSet;
use std::time::Duration;

use procfs::process::Stat;
use rustix::process::Signal;

use crate::process::{self, Process};
use crate::signals::{self, GRACE, PATIENCE};

const LOOK_AGAIN: Duration = Duration::from_millis(5);

/// The processes that pass a test, with their descendants and the sessions that they lead.
pub(crate) struct Strays<F> {
    is_stray: F,
    /// Remembered, since one that has cleared its environment is known only by kin who may die first.
    known: Vec<Process>,
}

impl<F: Fn(&Stat) -> bool> Strays<F> {
    pub fn new(is_stray: F) -> Self {
        Self {
            is_stray,
            known: Vec::new(),
        }
    }

    /// TERM, a while, KILL. It blocks, and returns how many there were.
    pub fn end(self) -> usize {
        self.end_within(GRACE)
    }

    pub fn end_within(mut self, grace: Duration) -> usize {
        signals::terminate(|| self.find());
        let found = self.known.len();
        if found > 0 && !signals::wait_until(grace, LOOK_AGAIN, || self.have_gone()) {
            self.kill();
        }
        found
    }

    pub fn kill(mut self) {
        let gone = signals::wait_until(PATIENCE, LOOK_AGAIN, || {
            let found = signals::freeze(|| self.find());
            signals::signal(&found, Signal::KILL).len() == found.len()
        });
        if !gone || !self.known.is_empty() {
            let pids: Vec<_> = self.known.iter().map(|process| process.pid).collect();
            tracing::warn!(?pids, "these processes cannot be killed");
        }
    }

    fn have_gone(&mut self) -> bool {
        // Searching the machine is dear, so it waits until those already known have gone.
        !self.known.iter().any(|process| process.is_alive()) && self.find().is_empty()
    }

    fn find(&mut self) -> Vec<Process> {
        let known: HashSet<_> = self.known.drain(..).collect();
        let this = std::process::id().cast_signed();
        let (mut found, mut others): (Vec<_>, Vec<_>) = process::all()
            .filter(|stat| stat.pid != this && process::is_live(stat))
            .partition(|stat| known.contains(&Process::of(stat)) || (self.is_stray)(stat));
        let mut next = 0;
        while let Some(elder) = found.get(next).map(|stat| stat.pid) {
            found.extend(others.extract_if(.., |stat| stat.ppid == elder || stat.session == elder));
            next += 1;
        }
        self.known = found.iter().map(Process::of).collect();
        self.known.clone()
    }
}
