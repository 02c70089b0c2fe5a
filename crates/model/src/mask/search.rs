//! Finding secrets as programs print them: escaped for JSON, a shell or Markdown, coloured in part, or cut short.
//!
//! Backslashes count for nothing on either side, so one comparison covers any depth of escaping.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use self::Match::{Absent, EndsAt, Undecided};
use crate::secrets::{SecretValue, has_common_prefix};
use crate::text::ELLIPSIS;

const ESCAPE: u8 = 0x1b;
/// The most bytes of backslashes and colour codes between two characters of a secret.
const LONGEST_GAP: usize = 64;
/// Fewer characters beside an ellipsis are taken for ordinary text.
const SHORTEST_PART: usize = 6;
/// Like [`SHORTEST_PART`], for the start of a secret that begins as many do, such as `https://` or `sk-ant-`.
const SHORTEST_COMMON_PART: usize = 9;

/// A secret in a text.
#[derive(Debug)]
pub struct Found<'a> {
    pub span: Range<usize>,
    /// The name of the secret's variable.
    pub name: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Only whole secrets count.
    File,
    /// A part of one beside an ellipsis counts too.
    Text,
    /// Like `Text`, and more may follow.
    Stream,
}

struct Secret {
    name: String,
    chars: Vec<char>,
    first_byte: u8,
    /// Whether its first character may be written with a backslash.
    may_begin_escaped: bool,
    shortest_start: usize,
}

pub struct Search {
    /// Longest first, so that no part of one is left because another begins like it.
    secrets: Vec<Secret>,
    /// The bytes that a match can begin with.
    starts: [bool; 256],
}

enum Match {
    /// It ends at this offset.
    EndsAt(usize),
    /// The text ends before that can be told.
    Undecided,
    Absent,
}

impl FromIterator<SecretValue> for Search {
    fn from_iter<I: IntoIterator<Item = SecretValue>>(values: I) -> Self {
        let mut search = Self::default();
        let mut seen = BTreeSet::new();
        for SecretValue { name, value } in values {
            let plain = value.replace('\\', "");
            let Some(first_byte) = plain.bytes().next().filter(|_| seen.insert(plain.clone()))
            else {
                continue;
            };
            let may_begin_escaped = !first_byte.is_ascii_alphanumeric();
            let shortest_start = if has_common_prefix(&plain) {
                SHORTEST_COMMON_PART
            } else {
                SHORTEST_PART
            };
            search.starts[usize::from(first_byte)] = true;
            search.starts[usize::from(ELLIPSIS.as_bytes()[0])] = true;
            search.starts[usize::from(b'\\')] |= may_begin_escaped;
            let chars = plain.chars().collect();
            search.secrets.push(Secret {
                name,
                chars,
                first_byte,
                may_begin_escaped,
                shortest_start,
            });
        }
        search
            .secrets
            .sort_by_key(|secret| Reverse(secret.chars.len()));
        search
    }
}

impl Default for Search {
    fn default() -> Self {
        Self {
            secrets: Vec::new(),
            starts: [false; 256],
        }
    }
}

impl Search {
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// The names of the secrets' variables.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(|secret| secret.name.as_str())
    }

    /// The secrets in `bytes`, and how many of the bytes are settled. In a stream, the rest may begin one.
    pub fn scan(&self, bytes: &[u8], scope: Scope) -> (Vec<Found<'_>>, usize) {
        let mut found = Vec::new();
        let mut at = if self.is_empty() { bytes.len() } else { 0 };
        while at < bytes.len() {
            if !self.starts[bytes[at] as usize] {
                at += 1;
                continue;
            }
            match self.at_start_of(&bytes[at..], scope) {
                Some((_, Undecided)) => break,
                Some((secret, EndsAt(length))) => {
                    found.push(Found {
                        span: at..at + length,
                        name: &secret.name,
                    });
                    at += length;
                }
                _ => at += 1,
            }
        }
        (found, at)
    }

    fn at_start_of(&self, text: &[u8], scope: Scope) -> Option<(&Secret, Match)> {
        for secret in &self.secrets {
            match secret.at_start_of(text, scope) {
                Absent => {}
                Undecided if scope != Scope::Stream => {}
                outcome => return Some((secret, outcome)),
            }
        }
        None
    }
}

impl Secret {
    fn at_start_of(&self, text: &[u8], scope: Scope) -> Match {
        let may_be_cut = scope != Scope::File;
        if text[0] == self.first_byte || (text[0] == b'\\' && self.may_begin_escaped) {
            return sequence(
                &self.chars,
                text,
                0,
                may_be_cut.then_some(self.shortest_start),
            );
        }
        let after = match literal(ELLIPSIS.as_bytes(), text, 0) {
            _ if !may_be_cut => return Absent,
            EndsAt(after) => after,
            outcome => return outcome,
        };
        let endings =
            (1..=self.chars.len().saturating_sub(SHORTEST_PART)).map(|cut| &self.chars[cut..]);
        let mut outcomes = endings.map(|ending| sequence(ending, text, after, None));
        outcomes
            .find(|outcome| !matches!(outcome, Absent))
            .unwrap_or(Absent)
    }
}

/// Whether `text` has `chars` from `at` on. With `shortest`, that many of them before an ellipsis will do.
fn sequence(chars: &[char], text: &[u8], mut at: usize, shortest: Option<usize>) -> Match {
    for (count, &expected) in chars.iter().enumerate() {
        at = match character(expected, text, at) {
            EndsAt(end) => end,
            Absent if shortest.is_some_and(|shortest| count >= shortest) => {
                return match literal(ELLIPSIS.as_bytes(), text, at) {
                    EndsAt(_) => EndsAt(at),
                    outcome => outcome,
                };
            }
            outcome => return outcome,
        };
    }
    EndsAt(at)
}

/// Whether `expected` comes next, after any backslashes and colour codes.
fn character(expected: char, text: &[u8], from: usize) -> Match {
    let mut at = from;
    let mut is_in_code = false;
    while at - from <= LONGEST_GAP {
        match text.get(at) {
            None => return Undecided,
            Some(&ESCAPE) => is_in_code = true,
            Some(byte) if is_in_code && (byte.is_ascii_digit() || b"[;".contains(byte)) => {}
            Some(byte) if is_in_code && byte.is_ascii_alphabetic() => is_in_code = false,
            Some(b'\\') => {}
            Some(b'u')
                if at > from && text[at - 1] == b'\\' && !expected.is_ascii_alphanumeric() =>
            {
                return unicode_escape(expected, text, at);
            }
            Some(_) => return literal(expected.encode_utf8(&mut [0; 4]).as_bytes(), text, at),
        }
        at += 1;
    }
    Absent
}

/// Matches an escape such as `\u0026` or `\ud83d\ude00`, from the first `u` on.
fn unicode_escape(expected: char, text: &[u8], at: usize) -> Match {
    let units: Vec<_> = expected
        .encode_utf16(&mut [0; 2])
        .iter()
        .map(|unit| format!("u{unit:04x}"))
        .collect();
    let escape = units.join("\\");
    let written = text[at..text.len().min(at + escape.len())].to_ascii_lowercase();
    match literal(escape.as_bytes(), &written, 0) {
        EndsAt(length) => EndsAt(at + length),
        outcome => outcome,
    }
}

fn literal(expected: &[u8], text: &[u8], at: usize) -> Match {
    match &text[at..] {
        rest if rest.starts_with(expected) => EndsAt(at + expected.len()),
        rest if expected.starts_with(rest) => Undecided,
        _ => Absent,
    }
}
