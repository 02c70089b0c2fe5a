//! Compiling regular expressions that ignore letter case and are put together from parts, which `regex!` cannot do.

use regex::{Regex, RegexSet};

pub fn pattern(source: &str) -> Regex {
    Regex::new(&caseless_ascii(source)).expect("the pattern is a tested constant")
}

/// Compiles a set. It keeps no capture groups, which for long patterns would take megabytes.
pub fn any_of(sources: impl IntoIterator<Item = String>) -> RegexSet {
    RegexSet::new(sources.into_iter().map(|source| caseless_ascii(&source)))
        .expect("the patterns are tested constants")
}

/// Ignores case, and replaces Unicode's word and digit classes. Those are large, and a daemon keeps each use of one
/// for good.
fn caseless_ascii(source: &str) -> String {
    format!("(?i){source}")
        .replace(r"\w", "[[:word:]]")
        .replace(r"\W", "[[:^word:]]")
        .replace(r"\d", "[0-9]")
}
