//! Waiting for conditions, never for a guessed time.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it can allow for a very busy machine.
const TIMEOUT: Duration = Duration::from_mins(1);

/// Calls `probe` until it returns something. Returns `None` after [`TIMEOUT`].
pub(super) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || began.elapsed() > TIMEOUT {
            return found;
        }
        // Most probes start a process, which takes CPU time from what is waited for.
        sleep((began.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(200)));
    }
}

/// Waits until `probe` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(probe) else {
        panic!("waited {TIMEOUT:?} for {what}")
    };
    found
}

/// Waits until `condition` is true.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}
