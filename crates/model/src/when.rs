//! Times as people type them.

use std::time::Duration;

use jiff::civil::{Date, Time, Weekday};
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::quantity;
use crate::text::shown;

const FARTHEST: Duration = Duration::from_hours(366 * 24);
const EXAMPLES: &str = "`07:00`, `Mon 7am`, `tomorrow 07:00`, `2027-01-04 07:00` or `in 2h`";
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// Returns the instant that `text` names in the zone of `now`. A time of day, alone or with a weekday, is the next
/// such time. One with a date or `today` may have passed. A time that a change to summer time skips comes that much
/// later.
pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let Some(at) = instant(text.trim(), now) else {
        return Err(format!(
            "{} is not a time that can be read in one way; write one like {EXAMPLES}",
            shown(text)
        ));
    };
    let ahead = Duration::try_from(now.timestamp().duration_until(at));
    if ahead.is_ok_and(|ahead| ahead > FARTHEST) {
        return Err(format!(
            "{} is more than a year ahead; give an earlier time",
            shown(text)
        ));
    }
    Ok(at)
}

fn instant(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Ok(at) = text.parse() {
        return Some(at);
    }
    let mut text = text.to_lowercase();
    // The `T` between a date and its time.
    if text.get(..10).and_then(date).is_some() && text[10..].starts_with('t') {
        text.replace_range(10..11, " ");
    }
    let words = text.split_whitespace().map(|it| it.trim_end_matches(','));
    let words = Vec::from_iter(words.filter(|word| !matches!(*word, "at" | "on")));
    match words[..] {
        ["in", ref span @ ..] => {
            let span = Some(span.join(" ")).filter(|it| quantity::number(it).is_none())?;
            let span = quantity::parse_duration(&span).ok()?;
            now.timestamp().checked_add(span).ok()
        }
        // With a day, it could be that day's start or its end.
        ["midnight"] => next(now, Time::midnight(), None),
        [day, ref time @ ..] if let Some(at) = on_day(day, time, now) => Some(at),
        [ref time @ .., day] if let Some(at) = on_day(day, time, now) => Some(at),
        _ => next(now, time_of_day(&words)?, None),
    }
}

fn on_day(day: &str, time: &[&str], now: &ZonedDateTime) -> Option<Timestamp> {
    let time = time_of_day(time)?;
    let date = match day {
        "today" => now.date(),
        "tomorrow" => now.date().tomorrow().ok()?,
        _ if let Some(weekday) = weekday(day) => return next(now, time, Some(weekday)),
        _ => date(day)?,
    };
    now.time_zone().to_timestamp(date.to_datetime(time)).ok()
}

/// Returns the first instant after `now` at which the clocks show `time`, on `weekday` if one is given.
fn next(now: &ZonedDateTime, time: Time, weekday: Option<Weekday>) -> Option<Timestamp> {
    let zone = now.time_zone();
    let days = now.date().series(Span::new().days(1)).take(8);
    days.filter(|day| weekday.is_none_or(|weekday| day.weekday() == weekday))
        .map(|day| zone.to_ambiguous_timestamp(day.to_datetime(time)))
        .flat_map(|showings| [showings.compatible(), showings.later()])
        .flatten()
        .find(|at| *at > now.timestamp())
}

fn date(word: &str) -> Option<Date> {
    word.parse().ok().filter(|_| word.len() == 10)
}

fn weekday(word: &str) -> Option<Weekday> {
    let is_meant = |name: &&str| word.len() >= 3 && name.starts_with(word);
    let offset = WEEKDAYS.iter().position(is_meant)?;
    Weekday::from_monday_zero_offset(offset.try_into().ok()?).ok()
}

/// Parses `7:00`, `07:00:30`, `7am`, `7:30 pm` or `noon`.
fn time_of_day(words: &[&str]) -> Option<Time> {
    let text = match words {
        ["noon"] => "12:00".to_owned(),
        [_] | [_, "am" | "pm"] => words.concat(),
        _ => return None,
    };
    let (digits, half) = match (text.strip_suffix("am"), text.strip_suffix("pm")) {
        (Some(digits), _) => (digits, Some(0)),
        (_, Some(digits)) => (digits, Some(12)),
        _ => (text.as_str(), None),
    };
    let number = |(place, part): (usize, &str)| {
        let is_plain = part.bytes().all(|byte| byte.is_ascii_digit());
        let fits = part.len() == 2 || (place == 0 && part.len() == 1);
        part.parse::<i8>().ok().filter(|_| is_plain && fits)
    };
    let numbers: Option<Vec<_>> = digits.split(':').enumerate().map(number).collect();
    let (hour, minute, second) = match numbers?[..] {
        [hour] if half.is_some() => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match half {
        Some(half) => (1..=12).contains(&hour).then_some(hour % 12 + half)?,
        None => hour,
    };
    Time::new(hour, minute, second, 0).ok()
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    /// In central Europe, whose clocks change on 28 March and 31 October 2027.
    fn read(text: &str, now: &str) -> Result<String, String> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = ZonedDateTime::new(now.parse().unwrap(), zone);
        parse(text, &now).map(|at| at.strftime("%m-%d %H:%M").to_string())
    }

    /// 13:00 there.
    const SATURDAY: &str = "2027-01-02T12:00Z";

    #[test]
    fn each_form_names_its_instant() {
        for (texts, utc) in [
            (
                "07:00|7:00|7am|7 AM|07:00:00|tomorrow 07:00|7am tomorrow",
                "01-03 06:00",
            ),
            (
                "Mon 07:00|monday at 7am|MON, 7:00|07:00 on Mon|2027-01-04 07:00|2027-01-04T07:00|\
                 2027-01-04T06:00:00Z|2027-01-04 15:00+09:00| Mon\u{a0}07:00 ",
                "01-04 06:00",
            ),
            ("in 2h|in 2 hours|In 1h 60m|3pm|Sat 15:00", "01-02 14:00"),
            ("13:00", "01-03 12:00"),
            ("Sat 13:00", "01-09 12:00"),
            ("midnight|12am|0:00", "01-02 23:00"),
            ("noon|12pm", "01-03 11:00"),
            ("today 07:00|2027-01-02 07:00", "01-02 06:00"),
        ] {
            for text in texts.split('|') {
                assert_eq!(read(text, SATURDAY).as_deref(), Ok(utc), "{text}");
            }
        }
    }

    #[test]
    fn what_could_mean_two_things_or_nothing_is_refused_with_examples() {
        let texts = "|7|0700|7.30|7:5|01/02|01/02/2027 07:00|Mon|tomorrow|2027-01-04|Mon midnight|t 07:00|24:00|\
                     13pm|0am|7:60|2027-02-30 07:00|in 2|in|in -1h|2h|Mon Tue 07:00|07:00 UTC|+7:00|1 2:00|明日の朝七時に";
        for text in texts.split('|') {
            let error = read(text, SATURDAY).unwrap_err();
            assert!(error.contains("`Mon 7am`"), "{text}: {error}");
        }
        let error = read("2072-01-04 07:00", SATURDAY).unwrap_err();
        assert!(error.contains("more than a year ahead"), "{error}");
    }

    #[test]
    fn a_time_of_day_follows_the_clocks_when_they_change() {
        for (text, now, utc) in [
            ("Mon 07:00", "2027-03-26T12:00Z", "03-29 05:00"),
            ("tomorrow 07:00", "2027-03-27T12:00Z", "03-28 05:00"),
            ("in 24h", "2027-03-27T12:00Z", "03-28 12:00"),
            // It is skipped in spring, and comes twice in autumn.
            ("02:30", "2027-03-27T12:00Z", "03-28 01:30"),
            ("02:30", "2027-10-30T12:00Z", "10-31 00:30"),
            ("02:30", "2027-10-31T00:45Z", "10-31 01:30"),
            ("Mon 07:00", "2027-10-29T12:00Z", "11-01 06:00"),
        ] {
            assert_eq!(read(text, now).as_deref(), Ok(utc), "{text} at {now}");
        }
    }
}
