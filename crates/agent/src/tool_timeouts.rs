//! The timeouts within which an agent may be silent.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;

/// Calls that may be waited for at once. Some never return.
const OPEN_CALLS: usize = 256;

#[derive(Default)]
pub struct ToolTimeouts {
    calls: VecDeque<(String, Timestamp)>,
    /// Background commands count only while the model has nothing else to do: a server that it has left
    /// running must not hide a request that hangs.
    background: Option<Timestamp>,
}

impl ToolTimeouts {
    /// Starts waiting for a call. Of several timeouts for one call, the first counts.
    pub fn called(&mut self, id: String, timeout: Duration, now: Timestamp) {
        if !self.calls.iter().any(|(known, _)| *known == id) {
            self.calls.truncate(OPEN_CALLS);
            self.calls
                .push_front((id, now.checked_add(timeout).unwrap_or(now)));
        }
    }

    pub fn returned(&mut self, id: &str) {
        self.calls.retain(|(known, _)| known != id);
    }

    /// Records that the model has stopped, and waits for background commands if they have a `timeout`.
    pub fn idle(&mut self, timeout: Option<Duration>, now: Timestamp) {
        self.calls.clear();
        self.background = timeout.and_then(|timeout| now.checked_add(timeout).ok());
    }

    pub fn woken(&mut self) {
        self.background = None;
    }

    pub fn until(&self) -> Option<Timestamp> {
        let deadlines = self.calls.iter().map(|(_, deadline)| *deadline);
        deadlines.chain(self.background).max()
    }
}
