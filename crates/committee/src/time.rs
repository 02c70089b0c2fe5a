//! Arithmetic on wall-clock time that neither overflows nor goes negative.

use std::time::Duration;

use jiff::Timestamp;

pub fn after(start: Timestamp, span: Duration) -> Timestamp {
    start.checked_add(span).unwrap_or(Timestamp::MAX)
}

/// Returns the time from `start` to `end`, or zero if `end` comes first.
pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

/// Returns `base` doubled `times` times, but no more than eight times `base`.
pub fn doubled(base: Duration, times: u32) -> Duration {
    base.saturating_mul(1 << times.min(3))
}

/// The wall clock was set, or the machine was suspended: it reads `to` where it would have read `from`.
#[derive(Clone, Copy, Debug)]
pub struct Jump {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Jump {
    /// Moves one end of a wait with the clock, so that the wait lasts as long as on a steady clock.
    pub fn shift(self, time: &mut Timestamp) {
        *time = time
            .checked_add(self.to.duration_since(self.from))
            .unwrap_or(*time);
    }

    /// Moves a due time, which a jump ahead brings nearer and a jump back does not put off.
    pub fn shift_due(self, due: &mut Timestamp) {
        if self.to < self.from {
            self.shift(due);
        }
    }
}
