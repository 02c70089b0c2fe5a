//! The settings of a forge, and text that is safe to send to one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ForgeKind {
    Github,
    /// Forgejo too.
    Gitea,
}

/// What is left out is worked out from the project's remote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ForgeSettings {
    pub kind: Option<ForgeKind>,
    /// The address of the forge's web pages, such as `https://git.example.com`.
    pub url: Option<String>,
    /// How often the forge is asked for news.
    pub every: Duration,
}

impl Default for ForgeSettings {
    fn default() -> Self {
        Self {
            kind: None,
            url: None,
            every: Duration::from_mins(1),
        }
    }
}

const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// What comes before an issue's number in its address.
const NUMBERED_PATHS: [&str; 4] = ["/issues/", "/pull/", "/pulls/", "/discussions/"];
/// The named entities that stand for no part of a reference.
const PLAIN_ENTITIES: [&str; 5] = ["amp", "lt", "gt", "quot", "nbsp"];

/// Returns `text` as it reads, but so that a forge finds no mention of a person or an issue in it.
///
/// Code is treated like the rest, since forges differ on where it ends, and titles and commits have none.
pub fn without_references(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, rest) = (&text[..at], &text[at + c.len_utf8()..]);
        safe.push(c);
        if begins_reference(before, c, rest) {
            safe.push(ZERO_WIDTH_SPACE);
        }
    }
    safe
}

/// Whether `c` may be the sign of a reference that goes on in `rest`.
fn begins_reference(before: &str, c: char, rest: &str) -> bool {
    let next = rest.chars().next();
    let Some(next) = next.filter(|&it| !it.is_whitespace() && it != ZERO_WIDTH_SPACE) else {
        return false;
    };
    // Markdown drops a backslash before punctuation.
    let ends = |word: &str| {
        let written = before.chars().rev().take(2 * word.len());
        let mut written = [c].into_iter().chain(written.filter(|&it| it != '\\'));
        let mut letters = word.chars().rev();
        letters.all(|letter| {
            written
                .next()
                .is_some_and(|it| it.eq_ignore_ascii_case(&letter))
        })
    };
    match c {
        '@' => !before.ends_with(|it: char| it.is_ascii_alphanumeric()),
        '#' => before.ends_with('&') || !(next == '#' || next.is_ascii_alphabetic()),
        '!' => next.is_ascii_digit(),
        '-' => next.is_ascii_digit() && ends("gh-"),
        '/' => !next.is_ascii_alphabetic() && NUMBERED_PATHS.into_iter().any(ends),
        '&' => {
            let after = rest.trim_start_matches(|it: char| it.is_ascii_alphanumeric());
            let name = &rest[..rest.len() - after.len()];
            after.starts_with(';') && !name.is_empty() && !PLAIN_ENTITIES.contains(&name)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_a_reference_is_broken_once() {
        for marked in [
            "@|ada, (@|shop/team) and _@|ada_ or \\@|ada",
            "Closes #|1, fixes other/shop#|2, ##|3, #|*4* and !|5",
            "GH-|1 gh\\-|2",
            "https://example.com/a/b/issues/|1 /pull/|2 /Pulls\\/|3 /discussions/|%34",
            "&|commat;ada &|num;1 &#|64;ada &#|x40;ada /issues&|sol;1",
        ] {
            let safe = without_references(&marked.replace('|', ""));
            assert_eq!(safe.replace(ZERO_WIDTH_SPACE, "|"), marked);
            assert_eq!(without_references(&safe), safe);
        }
    }

    #[test]
    fn other_text_can_still_be_copied() {
        let text = "## Done!\nada@example.com, gh-pages, src/issues/list.rs, #include, a.md#top, a && b &lt; 任務 #";
        assert_eq!(without_references(text), text);
    }
}
