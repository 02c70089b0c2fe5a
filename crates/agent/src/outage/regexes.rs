//! Compiling regular expressions that ignore letter case and are put together from parts, which `regex!` cannot do.

use regex::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

pub fn pattern(source: &str) -> Regex {
    RegexBuilder::new(&ascii(source))
        .case_insensitive(true)
        .build()
        .expect("the pattern is a tested constant")
}

/// Compiles a set. It keeps no capture groups, which for long patterns would take megabytes.
pub fn any_of(sources: impl IntoIterator<Item = String>) -> RegexSet {
    let mut set = RegexSetBuilder::new(sources.into_iter().map(|source| ascii(&source)));
    set.case_insensitive(true)
        .build()
        .expect("the patterns are tested constants")
}

/// Replaces Unicode's word and digit classes. They are large, and a daemon keeps each use of one for good.
fn ascii(source: &str) -> String {
    source
        .replace(r"\w", "[[:word:]]")
        .replace(r"\W", "[[:^word:]]")
        .replace(r"\d", "[0-9]")
}
