//! Freezing and ending a set of processes that may be growing meanwhile. All of it blocks.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::process::Process;

/// From TERM to KILL.
pub(crate) const GRACE: Duration = Duration::from_secs(5);
/// How long to wait after KILL. What outlasts it is stuck in the kernel, or is another user's.
pub(crate) const KILL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to try to stop processes that wake each other, or fork faster than they are found.
const FREEZE_TIMEOUT: Duration = Duration::from_secs(2);

/// Stops all that `find` finds, until it finds nothing new and nothing runs. Returns the processes.
pub(crate) fn freeze(mut find: impl FnMut() -> Vec<Process>) -> Vec<Process> {
    let mut found = Vec::new();
    let mut stopped = HashSet::new();
    wait_until(FREEZE_TIMEOUT, Duration::from_micros(200), || {
        found = find();
        // What was stopped before this search cannot have forked behind its back.
        if found.iter().all(|process| stopped.contains(process)) {
            return true;
        }
        // What may not be signalled is not worth waiting for.
        let refused = signal(&found, Signal::STOP);
        stopped = found
            .iter()
            .copied()
            .filter(|one| refused.contains(one) || one.is_stopped())
            .collect();
        false
    });
    found
}

/// Continues the processes, children first, so that no shell wakes to find its job stopped.
pub(crate) fn thaw(processes: &[Process]) {
    signal(processes.iter().rev(), Signal::CONT);
}

/// Sends TERM to the set while it is frozen, so that no child being forked misses it.
pub(crate) fn terminate(find: impl FnMut() -> Vec<Process>) {
    let processes = freeze(find);
    signal(&processes, Signal::TERM);
    thaw(&processes);
}

/// Signals the processes, and returns those that this user may not signal.
pub(crate) fn signal<'a>(
    processes: impl IntoIterator<Item = &'a Process>,
    signal: Signal,
) -> Vec<Process> {
    processes
        .into_iter()
        .copied()
        .filter(|process| process.signal(signal).is_err())
        .collect()
}

/// Whether `done` came true within `limit`.
pub(crate) fn wait_until(limit: Duration, pause: Duration, mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !done() {
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(pause);
    }
    true
}
