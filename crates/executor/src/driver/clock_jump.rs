//! Detecting that the wall clock has been set back, which would delay whatever is due.
//!
//! A jump ahead needs nothing. It looks like a suspend, and at worst an agent is tried again too
//! early.

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// A smaller jump is drift, or the time between the readings of the two clocks.
const SMALLEST_JUMP: Duration = Duration::from_secs(2);

/// Both clocks, at the last reading.
pub struct ClockJumpDetector {
    wall: Timestamp,
    steady: Instant,
}

impl ClockJumpDetector {
    /// `wall` is the last time on record, so that a jump while the executor was down is seen too.
    pub fn last_read(wall: Timestamp) -> Self {
        Self {
            wall,
            steady: Instant::now(),
        }
    }

    /// Takes a new reading, and says how far the wall clock has gone back since the last.
    pub fn read(&mut self, wall: Timestamp, steady: Instant) -> Option<Duration> {
        let expected = self
            .wall
            .checked_add(steady - self.steady)
            .unwrap_or(Timestamp::MAX);
        *self = Self { wall, steady };
        Duration::try_from(wall.duration_until(expected))
            .ok()
            .filter(|back| *back >= SMALLEST_JUMP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_jump_back_is_reported_and_only_once() {
        let mut clock = ClockJumpDetector::last_read(Timestamp::from_second(1_000).unwrap());
        let start = clock.steady;
        let jumps = [(1_010, 10), (5_000, 20), (1_030, 30), (1_040, 40)].map(|(wall, steady)| {
            clock.read(
                Timestamp::from_second(wall).unwrap(),
                start + Duration::from_secs(steady),
            )
        });
        assert_eq!(jumps, [None, None, Some(Duration::from_secs(3_980)), None]);
    }
}
