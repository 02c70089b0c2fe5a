//! Waiting for conditions, never for a guessed time.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it can allow for a very busy machine.
const PATIENCE: Duration = Duration::from_mins(1);

/// What `look` finds, or `None` once patience has run out.
pub(super) fn poll<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let found = look();
        if found.is_some() || began.elapsed() > PATIENCE {
            return found;
        }
        // Most looks start a process, and take the processor from what is waited for.
        sleep((began.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(200)));
    }
}

/// Waits until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(look) else {
        panic!("waited {PATIENCE:?} for {what}")
    };
    found
}

/// Waits until `holds` does.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
