//! Runs, events and votes as text for people. The only I/O is [`Clock::system`].

pub mod billing;
pub mod committee;
pub mod diff;
pub mod event;
pub mod fleet;
pub mod hats;
mod headline;
pub mod inbox;
pub mod launch;
mod markdown;
pub mod planning;
mod power;
pub mod queue;
pub mod report;
pub mod status;
pub mod stories;
mod table;
#[cfg(test)]
pub mod tests;
pub mod votes;

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ralph_model::text;
use ralph_model::turn::Usage;

pub use self::headline::{has_headline, headline};
pub use self::power::power;
pub use self::table::{Table, hang};

/// The current time and the reader's time zone.
pub struct Clock {
    pub now: Timestamp,
    pub zone: TimeZone,
}

impl Clock {
    pub fn system() -> Self {
        Self {
            now: Timestamp::now(),
            zone: TimeZone::system(),
        }
    }

    /// `14:03:27`
    pub fn time(&self, at: Timestamp) -> String {
        self.format(at, "%H:%M:%S")
    }

    /// `Sat 19 Dec 14:03:27`
    pub fn date(&self, at: Timestamp) -> String {
        self.format(at, "%a %d %b %H:%M:%S")
    }

    /// `Sat 19 Dec 14:03`, or `Sat 19 Dec 2026 14:03` in another year.
    pub fn minute(&self, at: Timestamp) -> String {
        match self.format(at, "%Y") == self.format(self.now, "%Y") {
            true => self.format(at, "%a %d %b %H:%M"),
            false => self.format(at, "%a %d %b %Y %H:%M"),
        }
    }

    /// `in 2h 5m`, `3m ago`
    pub fn relative(&self, at: Timestamp) -> String {
        let gap = seconds(at.duration_since(self.now).unsigned_abs());
        if at > self.now {
            format!("in {gap}")
        } else {
            format!("{gap} ago")
        }
    }

    pub fn since(&self, at: Timestamp) -> Duration {
        self.now.duration_since(at).try_into().unwrap_or_default()
    }

    fn format(&self, at: Timestamp, pattern: &str) -> String {
        at.to_zoned_datetime(self.zone.clone())
            .strftime(pattern)
            .to_string()
    }
}

/// Formats a duration without milliseconds, which would flicker.
pub fn seconds(span: Duration) -> String {
    if span.as_secs() == 0 {
        "0s".to_owned()
    } else {
        text::duration(span)
    }
}

/// Makes a user's or agent's name for something, such as a title, one short printable line.
pub fn name(untrusted: impl Display) -> String {
    text::line(&untrusted.to_string(), 120)
}

/// Makes a user's or agent's sentences one printable line.
pub fn prose(untrusted: impl Display) -> String {
    text::line(&untrusted.to_string(), 1000)
}

pub fn path(path: impl AsRef<Path>) -> String {
    prose(path.as_ref().display())
}

/// Returns `value` after `prefix`, or nothing if there is no value.
pub fn optional(prefix: &str, value: Option<impl Display>) -> String {
    value.map_or_else(String::new, |value| format!("{prefix}{value}"))
}

/// Returns `text` if `condition` holds, and otherwise nothing.
pub fn only_if(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

/// Returns the last `count` of `items`.
pub fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

/// `$1.20, 45k tokens`, or `None` for an agent that reports neither.
pub fn spend(usage: &Usage) -> Option<String> {
    let cost = (usage.cost_usd > 0.0).then(|| usage.cost());
    let count = Some(usage.tokens()).filter(|&count| count > 0);
    let tokens = count.map(|count| tokens(count) + " tokens");
    let parts: Vec<_> = cost.into_iter().chain(tokens).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// `9500`, `62k`, `14M`: a number of tokens, rounded to the nearest.
pub fn tokens(count: u64) -> String {
    let rounded = |unit: u64| count.saturating_add(unit / 2) / unit;
    match count {
        ..10_000 => count.to_string(),
        10_000..9_999_500 => format!("{}k", rounded(1000)),
        _ => format!("{}M", rounded(1_000_000)),
    }
}
