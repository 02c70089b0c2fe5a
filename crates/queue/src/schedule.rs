//! When a cron line is due, in a time zone.

use chrono::DateTime;
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use ralph_model::text;

const MAX_BYTES: usize = 200;
const EXAMPLE: &str = "give minute, hour, day, month and weekday, such as \"30 2 * * 1-5\"";

/// Each local time that the line names is due once. One that summer time skips is due as the clocks go forward, and
/// one that it repeats is due the first time.
#[derive(Clone, Debug)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    /// `zone` is an IANA name or a POSIX rule.
    pub fn new(cron: &str, zone: &str) -> Result<Self, String> {
        let shown = text::line(cron, 60);
        let refuse = |why: &str| format!("`{shown}` is no schedule: {why}; {EXAMPLE}");
        let fields = Vec::from_iter(cron.split_whitespace());
        if cron.len() > MAX_BYTES {
            return Err(refuse(&format!("it has over {MAX_BYTES} bytes")));
        } else if fields.len() != 5 && !matches!(fields[..], [name] if name.starts_with('@')) {
            let count = text::count(fields.len(), "field", "fields");
            return Err(refuse(&format!("it has {count}, not five")));
        }
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .build();
        let cron = parser.parse(&fields.join(" "));
        let cron = cron
            .map_err(|error| refuse(text::line(&error.to_string(), 200).trim_end_matches('.')))?;
        let zone = TimeZone::get(zone)
            .or_else(|_| TimeZone::posix(zone))
            .map_err(|_| {
                let zone = text::line(zone, 60);
                format!("there is no time zone `{zone}`; set TZ to a name such as Europe/Berlin")
            })?;
        let schedule = Self { cron, zone };
        match schedule.next_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(schedule),
            None => Err(refuse("no such day ever comes")),
        }
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        // The line is matched against local times as if they were UTC, which has no gaps and no repeats.
        let local = time.as_second() + i64::from(self.zone.to_offset(time).seconds());
        let mut local = DateTime::from_timestamp(local, 0)?;
        loop {
            local = self.cron.find_next_occurrence(&local, false).ok()?;
            let due = self.instant(Timestamp::from_second(local.timestamp()).ok()?)?;
            if due > time {
                return Some(due);
            }
        }
    }

    /// Returns the first instant at which the zone's clocks have reached what UTC's show at `local`.
    fn instant(&self, local: Timestamp) -> Option<Timestamp> {
        let found = self
            .zone
            .to_ambiguous_timestamp(Offset::UTC.to_datetime(local));
        let earlier = found.earlier().ok()?;
        match found.offset() {
            AmbiguousOffset::Gap { .. } => Some(self.zone.following(earlier).next()?.timestamp()),
            AmbiguousOffset::Unambiguous { .. } | AmbiguousOffset::Fold { .. } => Some(earlier),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

    fn next_three(cron: &str, zone: &str, from: &str) -> Vec<String> {
        let schedule = Schedule::new(cron, zone).unwrap();
        let times = std::iter::successors(from.parse().ok(), |time| schedule.next_after(*time));
        times.skip(1).take(3).map(|time| time.to_string()).collect()
    }

    #[test]
    fn a_time_that_summer_time_skips_is_due_as_the_clocks_go_forward() {
        assert_eq!(
            next_three("30 2 * * *", BERLIN, "2027-03-27T00:00:00Z"),
            [
                "2027-03-27T01:30:00Z",
                "2027-03-28T01:00:00Z",
                "2027-03-29T00:30:00Z"
            ]
        );
    }

    #[test]
    fn a_time_that_comes_twice_is_due_once() {
        assert_eq!(
            next_three("30 2 * * *", BERLIN, "2027-10-30T00:00:00Z"),
            [
                "2027-10-30T00:30:00Z",
                "2027-10-31T00:30:00Z",
                "2027-11-01T01:30:00Z"
            ]
        );
        let in_the_second_pass = next_three("30 2 * * *", BERLIN, "2027-10-31T01:10:00Z");
        assert_eq!(in_the_second_pass[0], "2027-11-01T01:30:00Z");
    }

    #[test]
    fn a_line_reads_as_in_a_crontab() {
        let next = |cron| next_three(cron, "UTC", "2027-01-02T12:00:00.5Z");
        for sunday in [
            "0 9 * * 0",
            "0 9 * * 7",
            " 0\t9 * *  sun\r\n",
            "0\u{a0}9 * * SUN",
        ] {
            assert_eq!(next(sunday)[0], "2027-01-03T09:00:00Z", "{sunday}");
        }
        assert_eq!(next("@daily")[0], "2027-01-03T00:00:00Z");
        assert_eq!(
            next("0 0 5 * mon"),
            [
                "2027-01-04T00:00:00Z",
                "2027-01-05T00:00:00Z",
                "2027-01-11T00:00:00Z"
            ]
        );
    }

    #[test]
    fn a_bad_line_is_refused_with_its_cause() {
        for (cron, cause) in [
            ("61 * * * *", "is no schedule"),
            ("0 0 2 * * *", "6 fields"),
            ("", "0 fields"),
            ("daily", "1 field"),
            ("@reboot", "is no schedule"),
            ("*/0 * * * *", "is no schedule"),
            ("0 0 30 2 *", "no such day"),
        ] {
            let error = Schedule::new(cron, "UTC").unwrap_err();
            assert!(error.contains(cause), "{cron}: {error}");
        }
        assert!(
            Schedule::new("* * * * *", "Mars/Base")
                .unwrap_err()
                .contains("time zone")
        );
    }
}
