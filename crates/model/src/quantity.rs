//! Durations, counts and amounts as people write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::text::shown;

/// The largest duration and count, far below where adding to a time or a count could overflow.
pub const MAX_DURATION: Duration = Duration::from_hours(365 * 24);
pub const MAX_COUNT: u32 = 1_000_000_000;

/// Parses `500ms`, `90s`, `1h30m`, `2 days`, or a bare number of seconds. At most a year.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = match number(text) {
        Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        None => span(&text.trim().to_lowercase()),
    };
    duration
        .filter(|duration| *duration <= MAX_DURATION)
        .ok_or_else(|| {
            format!(
                "{} is not a duration of up to 365 days; write one like `90s`, `10m` or `2h`",
                shown(text)
            )
        })
}

/// Parses a time limit in another tool's key or flag, where more seconds than a year has are a year.
pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    if is_beyond(text, MAX_DURATION.as_secs_f64()) {
        Ok(MAX_DURATION)
    } else {
        parse_duration(text)
    }
}

/// Whether `text` is a number above `most`. Tools with no word for "no limit" are given one such as 999999999.
pub fn is_beyond(text: &str, most: f64) -> bool {
    number(text).is_some_and(|number| number > most)
}

fn span(text: &str) -> Option<Duration> {
    let span: Span = text.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours())
        .ok()?
        .try_into()
        .ok()
}

pub fn time_limit(duration: Duration) -> Result<Duration, String> {
    if (Duration::from_millis(1)..=MAX_DURATION).contains(&duration) {
        Ok(duration)
    } else {
        Err("a time limit must be from 1ms to 365 days".to_owned())
    }
}

pub fn number(text: &str) -> Option<f64> {
    text.trim()
        .replace('_', "")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

fn whole(number: f64, most: f64) -> Option<u64> {
    ((0.0..=most).contains(&number) && number.fract() == 0.0).then_some(number as u64)
}

/// `1.000` is a thousand to some and one to others.
fn may_be_grouped(text: &str) -> bool {
    text.split_once('.')
        .is_some_and(|(_, decimals)| decimals.len() == 3 && decimals.parse::<u16>().is_ok())
}

pub fn count(text: &str) -> Option<u32> {
    let number = number(text).filter(|_| !may_be_grouped(text))?;
    whole(number, MAX_COUNT.into())?.try_into().ok()
}

pub fn tokens(text: &str) -> Option<u64> {
    let scaled =
        |suffix: [char; 2], scale: f64| Some((number(text.strip_suffix(suffix)?)? * scale).round());
    let plain = number(text).filter(|_| !may_be_grouped(text));
    let number = plain
        .or_else(|| scaled(['k', 'K'], 1e3))
        .or_else(|| scaled(['m', 'M'], 1e6))?;
    whole(number, 1e15).filter(|tokens| *tokens > 0)
}

/// Parses `512M`, `1.5 GB` or `8GiB`, all in powers of 1024. A bare number could be in any unit, so it is none.
pub fn bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let text = text.trim_end_matches('b').trim_end_matches('i');
    let scaled = |(suffix, shift): (char, u32)| {
        let digits = text.strip_suffix(suffix)?;
        let number = number(digits).filter(|_| !may_be_grouped(digits.trim()))?;
        Some(number * (1_u64 << shift) as f64)
    };
    let units = [('k', 10), ('m', 20), ('g', 30), ('t', 40)];
    whole(units.into_iter().find_map(scaled)?.round(), 1e15)
}

pub fn dollars(text: &str) -> Option<f64> {
    number(text.strip_prefix('$').unwrap_or(text)).filter(|dollars| *dollars > 0.0)
}

/// Parses `80%` or `0.8`. A bare `1` could be all or a hundredth, so it is neither.
pub fn share(text: &str) -> Option<f64> {
    let share = match text.strip_suffix('%') {
        Some(percent) => number(percent)? / 100.0,
        None => number(text).filter(|share| *share < 1.0)?,
    };
    (share > 0.0 && share <= 1.0).then_some(share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_needs_a_unit_and_a_number_that_can_be_read_in_one_way() {
        let sizes = [
            "512M", "1.5 GB", "8GiB", "8g", "8", "1.000G", "1,5G", "-1G", "G",
        ];
        let known = [512 << 20, 3 << 29, 8 << 30, 8 << 30].map(Some);
        assert_eq!(sizes.map(bytes)[..], [&known[..], &[None; 5]].concat());
    }
}
