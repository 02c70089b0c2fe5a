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

/// Returns `text` as it reads, but so that a forge finds no mention of a person or an issue in it.
pub fn without_references(text: &str) -> String {
    const ZERO_WIDTH_SPACE: char = '\u{200b}';
    let mut safe = String::with_capacity(text.len());
    let mut before = ' ';
    for (at, c) in text.char_indices() {
        safe.push(c);
        let rest = &text[at + c.len_utf8()..];
        let ends_with = |word: &str| {
            let start = safe.len().saturating_sub(word.len());
            safe.as_bytes()[start..].eq_ignore_ascii_case(word.as_bytes())
        };
        let may_refer = match c {
            '@' => !before.is_ascii_alphanumeric(),
            '#' => !rest.starts_with('#'),
            '!' => rest.starts_with(|next: char| next.is_ascii_digit()),
            '&' => rest.starts_with("commat;") || rest.starts_with("num;"),
            '-' => ends_with("gh-"),
            '/' => ["/issues/", "/pull/", "/pulls/"].into_iter().any(ends_with),
            _ => false,
        };
        if may_refer
            && rest.starts_with(|next: char| !next.is_whitespace() && next != ZERO_WIDTH_SPACE)
        {
            safe.push(ZERO_WIDTH_SPACE);
        }
        before = c;
    }
    safe
}
