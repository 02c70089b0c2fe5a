//! A run's working time, on a clock that stands still during a suspend.

use std::time::{Duration, Instant};

pub struct Stopwatch {
    before: Duration,
    since: Option<Instant>,
}

impl Stopwatch {
    pub fn stopped_at(elapsed: Duration) -> Self {
        Self {
            before: elapsed,
            since: None,
        }
    }

    pub fn run_if(&mut self, working: bool) {
        *self = Self {
            before: self.elapsed(),
            since: working.then(Instant::now),
        };
    }

    pub fn is_running(&self) -> bool {
        self.since.is_some()
    }

    pub fn elapsed(&self) -> Duration {
        self.before + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
