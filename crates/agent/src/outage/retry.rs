//! When to try an agent again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::turn::OutageKind;

/// A stated reset can move, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_hours(3);
/// No allowance is counted over more than a month, so a reset beyond this is a mistake.
const FARTHEST_RESET: Duration = Duration::from_hours(24 * 35);

/// Returns when to try again after the `failures_in_a_row`th outage, counted from 1. `seed` picks the jitter.
pub fn retry_at(kind: OutageKind, failures_in_a_row: u32, now: Timestamp, seed: u64) -> Timestamp {
    let chance = chance(seed, failures_in_a_row);
    let doubling = |first: Duration, most: Duration| {
        let doubled =
            first.saturating_mul(2u32.saturating_pow(failures_in_a_row.saturating_sub(1)));
        doubled.min(most).mul_f64(0.8 + 0.4 * chance)
    };
    let quickly = doubling(Duration::from_secs(2), Duration::from_mins(5));
    let slowly = doubling(Duration::from_mins(1), Duration::from_mins(20));
    let wait = match kind {
        OutageKind::Transient => quickly,
        OutageKind::NeedsPerson | OutageKind::UsageLimit { resets_at: None } => slowly,
        OutageKind::UsageLimit {
            resets_at: Some(reset),
        } => match Duration::try_from(now.duration_until(reset)) {
            Err(_past) => quickly,
            Ok(left) if left > FARTHEST_RESET => slowly,
            Ok(left) if left > LONGEST_WAIT => LONGEST_WAIT,
            Ok(left) => left + Duration::from_secs_f64(1.0 + 4.0 * chance),
        },
    };
    now.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Returns a number from 0 to 1 that depends only on its arguments.
fn chance(seed: u64, failures: u32) -> f64 {
    let mut hasher = DefaultHasher::new();
    (seed, failures).hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}
