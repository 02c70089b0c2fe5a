//! Reads the wall clock beside the steady one, to tell when it has jumped.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::time::{Jump, after};

/// The two clocks may differ by this much between readings without that being a jump.
const TOLERANCE: Duration = Duration::from_millis(100);

pub struct ClockReading {
    wall: Timestamp,
    steady: Instant,
}

impl ClockReading {
    /// Reads both clocks at one moment, and again if the thread was held up between them.
    pub fn read() -> Self {
        loop {
            let steady = Instant::now();
            let wall = Timestamp::now();
            if steady.elapsed() < TOLERANCE / 2 {
                return Self { wall, steady };
            }
        }
    }

    pub fn now(&self) -> Timestamp {
        self.wall
    }

    /// Moves on to a later reading, and returns the jump between the two if there was one.
    pub fn advance(&mut self, later: Self) -> Option<Jump> {
        let expected = after(self.wall, later.steady.duration_since(self.steady));
        *self = later;
        let jump = Jump {
            from: expected,
            to: self.wall,
        };
        (jump.to.duration_since(jump.from).unsigned_abs() > TOLERANCE).then_some(jump)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_steady_clock_does_not_explain_is_a_jump() {
        let start = Instant::now();
        let at = |second| Timestamp::from_second(second).unwrap();
        let reading = |wall, steady| ClockReading {
            wall: at(wall),
            steady: start + Duration::from_secs(steady),
        };
        let mut clock = reading(100, 0);
        let jumps = [(700, 600), (5000, 601), (50, 602), (51, 603)].map(|(wall, steady)| {
            clock
                .advance(reading(wall, steady))
                .map(|jump| (jump.from, jump.to))
        });
        assert_eq!(
            jumps,
            [
                None,
                Some((at(701), at(5000))),
                Some((at(5001), at(50))),
                None
            ]
        );
    }
}
