//! Puts a step's output on this machine's clock.

use jiff::Timestamp;
use ralph_model::step::StepReading;

/// Dates output by when it was first heard of. The committee distrusts a date from before its last look, and would count
/// such output only from its next.
#[derive(Default)]
pub struct Restamp {
    /// The worker's date of the latest output, and this machine's.
    latest: Option<(Timestamp, Timestamp)>,
}

impl Restamp {
    pub fn apply(&mut self, reading: &mut StepReading, now: Timestamp) {
        let Some(theirs) = reading.last_output else {
            return;
        };
        self.latest.take_if(|(known, _)| *known != theirs);
        let (_, ours) = *self.latest.get_or_insert((theirs, now));
        reading.last_output = Some(ours);
        let shift = |until: Timestamp| ours.checked_add(until.duration_since(theirs)).ok();
        reading.waits_until = reading.waits_until.and_then(shift);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_dated_once_and_a_tools_timeout_moves_with_it() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut restamp = Restamp::default();
        let dates = [(5, 100), (5, 110), (24, 120)].map(|(output, now)| {
            let mut reading = StepReading {
                last_output: Some(at(output)),
                waits_until: Some(at(65)),
                ..StepReading::default()
            };
            restamp.apply(&mut reading, at(now));
            [reading.last_output, reading.waits_until].map(|it| it.unwrap().as_second())
        });
        assert_eq!(dates, [[100, 160], [100, 160], [120, 161]]);
    }
}
