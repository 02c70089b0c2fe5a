//! Reading when a limit resets out of an error message.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan};
use regex::{Captures, Regex, regex};

use super::regexes::pattern;

/// Times are stated to the minute or the hour, and resets come late. One this recent has just passed.
const JUST_PAST: SignedDuration = SignedDuration::from_hours(1);

const CUE: &str = r"(?:reset(?:s|ting)?|try again|retry(?:[ -]?after|delay)?|available(?: again)?|regain access|until|wait)";
const AMOUNT: &str = r"(\d+(?:\.\d+)?|\ban?\b) ?(ms|milliseconds?|weeks?|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|[dhms])";
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// Returns the reset that `error` states. It may be in the past.
pub fn stated_in(error: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    epoch(error)
        .or_else(|| now.checked_add(wait(error)?).ok())
        .or_else(|| calendar(error, now, zone))
}

/// Converts a count of seconds or of milliseconds since 1970.
pub fn from_epoch(count: i64) -> Option<Timestamp> {
    let per_second = if count > 100_000_000_000 { 1000 } else { 1 };
    Timestamp::from_second(count / per_second).ok()
}

/// Reads `limit reached|1753077600`, `"resets_at":1753077600`.
fn epoch(error: &str) -> Option<Timestamp> {
    let epoch = regex!(r"(?i)(?:\||resets?[ _]?at)[[:^word:]]{0,4}([0-9]{10}|[0-9]{13})\b");
    from_epoch(epoch.captures(error)?[1].parse().ok()?)
}

/// Reads `try again in 5 days 22 hours`, `reset after 4h28m20s`, `Retry-After: 30`.
fn wait(error: &str) -> Option<SignedDuration> {
    static SPAN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"{CUE}\W+(?:in |after )?(?:about |~)?(?<span>(?:{AMOUNT}(?:,? (?:and )?)?)+)\b"
        ))
    });
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(AMOUNT));
    let bare = regex!(r"(?i)(?:resets_in_seconds|retry[-_]after)[[:^word:]]{1,4}([0-9]+)");
    let seconds = match SPAN.captures(error) {
        Some(found) => PART
            .captures_iter(&found["span"])
            .map(|part| {
                part[1].parse().unwrap_or(1.0) * unit_seconds(&part[2].to_ascii_lowercase())
            })
            .sum(),
        None => bare.captures(error)?[1].parse().ok()?,
    };
    SignedDuration::try_from_secs_f64(seconds).ok()
}

fn unit_seconds(unit: &str) -> f64 {
    match unit.as_bytes() {
        b"ms" | [b'm', b'i', b'l', ..] => 0.001,
        [b'm', ..] => 60.0,
        [b'h', ..] => 3600.0,
        [b'd', ..] => 86_400.0,
        [b'w', ..] => 604_800.0,
        _ => 1.0,
    }
}

/// Reads `resets 1am`, `resets May 5 at 9pm (America/New_York)`, `try again at Jul 23rd, 2026 4:15 AM`, or RFC 3339.
fn calendar(error: &str, now: Timestamp, local: &TimeZone) -> Option<Timestamp> {
    static WHEN: LazyLock<Regex> = LazyLock::new(|| {
        let months = MONTHS.join("|");
        let weekdays = WEEKDAYS.join("|");
        pattern(&format!(
            r"(?x) (?-x:{CUE}) (?:_?at)? \W+ (?:(?:at|on|after)\W+)?
              (?: (?:today | (?<tomorrow>tomorrow) | (?<weekday>{weekdays})[a-z]*) ,?\s* )?
              (?: (?<iso>\d{{4}}-\d\d-\d\d) T?
                | (?<month>{months})[a-z]*\.?\s+ (?<day>\d\d?) (?:st|nd|rd|th)? \b (?:,?\s+(?<year>\d{{4}}))? )?
              ,?\s* (?:at\s+)?
              (?: (?<hour>\d\d?) (?: :(?<minute>\d\d) (?: :(?<second>\d\d) (?:\.\d+)? )? )?
                  (?: \s* (?<half>[ap])\.?m\b\.? )? )?
              \s* \(? (?<zone> [a-z]+(?:/[\w+-]+)+ | (?:utc|gmt)?[+-]\d\d?(?::?\d\d)? | [a-z]{{1,4}}\b )?"
        ))
    });
    WHEN.captures_iter(error).find_map(|found| {
        let zone = match found.name("zone").map(|name| name.as_str()) {
            // Guessing at a zone that this system does not know could be wrong by hours.
            Some(name) if name.contains('/') => region(name)?,
            name => name.and_then(abbreviation).unwrap_or_else(|| local.clone()),
        };
        let time = time_of_day(&found)?;
        let (dates, slack) = dates(&found, zone.to_datetime(now).date())?;
        let mut moments = dates
            .into_iter()
            .filter_map(|date| zone.to_timestamp(date.to_datetime(time)).ok());
        moments.find(|moment| moment.duration_until(now) <= slack)
    })
}

fn number<T: std::str::FromStr>(found: &Captures<'_>, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

fn position(found: &Captures<'_>, name: &str, among: &[&str]) -> Option<i8> {
    let word = found.name(name)?.as_str();
    let at = among.iter().position(|it| it.eq_ignore_ascii_case(word))?;
    at.try_into().ok()
}

fn time_of_day(found: &Captures<'_>) -> Option<Time> {
    let Some(hour) = number::<i8>(found, "hour") else {
        let date = found.name("iso").or(found.name("month"));
        return date.map(|_| Time::midnight());
    };
    let minute = number(found, "minute");
    let hour = match position(found, "half", &["a", "p"]) {
        Some(half) if hour <= 12 => hour % 12 + 12 * half,
        // A bare number is no time.
        _ => minute.and(Some(hour))?,
    };
    let second = number(found, "second").unwrap_or(0);
    Time::new(hour, minute.unwrap_or(0), second, 0).ok()
}

/// Returns the dates that may be meant, in order, and how long ago the one that is meant may be.
fn dates(found: &Captures<'_>, today: Date) -> Option<(Vec<Date>, SignedDuration)> {
    if found.name("iso").is_some() {
        return Some((vec![number(found, "iso")?], SignedDuration::MAX));
    }
    if let Some(month) = position(found, "month", &MONTHS) {
        let day = number(found, "day")?;
        let (years, slack) = match number::<i16>(found, "year") {
            Some(year) => (year..=year, SignedDuration::MAX),
            None => (
                today.year() - 1..=today.year() + 1,
                SignedDuration::from_hours(24 * 180),
            ),
        };
        let dates = years.filter_map(|year| Date::new(year, month + 1, day).ok());
        return Some((dates.collect(), slack));
    }
    let is_tomorrow = found.name("tomorrow").is_some();
    let first = if is_tomorrow { 1 } else { -1 };
    let weekday = position(found, "weekday", &WEEKDAYS);
    let days = (first..=7).filter_map(|ahead: i32| today.checked_add(ahead.days()).ok());
    let on_that_day =
        |date: &Date| weekday.is_none_or(|day| date.weekday().to_monday_zero_offset() == day);
    Some((days.filter(on_that_day).collect(), JUST_PAST))
}

/// Finds a zone by name. JavaScript still uses names that some systems have moved to an optional package.
fn region(name: &str) -> Option<TimeZone> {
    const RENAMED: [(&str, &str); 9] = [
        ("Asia/Calcutta", "Asia/Kolkata"),
        ("Asia/Katmandu", "Asia/Kathmandu"),
        ("Asia/Rangoon", "Asia/Yangon"),
        ("Asia/Saigon", "Asia/Ho_Chi_Minh"),
        ("Europe/Kiev", "Europe/Kyiv"),
        ("America/Buenos_Aires", "America/Argentina/Buenos_Aires"),
        ("America/Cordoba", "America/Argentina/Cordoba"),
        ("America/Indianapolis", "America/Indiana/Indianapolis"),
        ("America/Louisville", "America/Kentucky/Louisville"),
    ];
    TimeZone::get(name).ok().or_else(|| {
        let (_, current) = RENAMED.iter().find(|(old, _)| *old == name)?;
        TimeZone::get(current).ok()
    })
}

/// Reads `UTC`, `PDT`, `GMT+5:30`, `-0700`.
fn abbreviation(name: &str) -> Option<TimeZone> {
    let name = name.to_ascii_uppercase();
    let minutes = match name.trim_start_matches("UTC").trim_start_matches("GMT") {
        "" | "Z" => 0,
        "PT" => return region("America/Los_Angeles"),
        "ET" => return region("America/New_York"),
        "PST" => -8 * 60,
        "PDT" | "MST" => -7 * 60,
        "MDT" => -6 * 60,
        "CDT" | "EST" => -5 * 60,
        "EDT" => -4 * 60,
        "CET" | "BST" => 60,
        "CEST" => 2 * 60,
        "JST" | "KST" => 9 * 60,
        offset => match offset.replace(':', "").parse::<i32>().ok()? {
            hours if offset.len() <= 3 => hours * 60,
            both => both / 100 * 60 + both % 100,
        },
    };
    Offset::from_seconds(minutes * 60).ok().map(TimeZone::fixed)
}
