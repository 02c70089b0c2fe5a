//! Cutting a stream into JSON lines, in bounded memory however long a line is.

mod shrink;

use std::borrow::Cow;

use regex::{Captures, regex};
use serde_json::Value;

use self::shrink::Shrinker;

/// A line up to this long is read exactly as it is.
const INTACT: usize = 256 << 10;

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Json(Value),
    /// All or part of a line that does not start like a JSON object, with its newline.
    Plain(&'a [u8]),
    /// It started like JSON, but is broken or too long even when shortened.
    Unreadable,
}

/// Where in a line the stream is.
#[derive(Default)]
pub enum Lines {
    #[default]
    AtStart,
    InPlain,
    InJson(Vec<u8>),
    InLongJson(Shrinker),
}

impl Lines {
    pub fn push(&mut self, mut bytes: &[u8], mut each: impl FnMut(Line<'_>)) {
        while !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes);
            let (piece, rest) = bytes.split_at(end.map_or(bytes.len(), |at| at + 1));
            self.extend(piece, &mut each);
            if end.is_some() {
                self.end_line(&mut each);
            }
            bytes = rest;
        }
    }

    /// Ends the current line, since the last line of a stream needs no newline.
    pub fn end_line(&mut self, mut each: impl FnMut(Line<'_>)) {
        let json = match std::mem::take(self) {
            Self::AtStart | Self::InPlain => return,
            Self::InJson(line) => parse(&line),
            Self::InLongJson(shrinker) => shrinker.finish().and_then(|line| parse(&line)),
        };
        each(json.map_or(Line::Unreadable, Line::Json));
    }

    fn extend(&mut self, piece: &[u8], mut each: impl FnMut(Line<'_>)) {
        if let Self::AtStart = self {
            let is_json = piece.trim_ascii_start().starts_with(b"{");
            *self = if is_json {
                Self::InJson(Vec::new())
            } else {
                Self::InPlain
            };
        }
        match self {
            Self::AtStart | Self::InPlain => each(Line::Plain(piece)),
            Self::InJson(line) if line.len() + piece.len() <= INTACT => {
                line.extend_from_slice(piece)
            }
            Self::InJson(line) => {
                let mut shrinker = Shrinker::default();
                shrinker.push(line);
                shrinker.push(piece);
                *self = Self::InLongJson(shrinker);
            }
            Self::InLongJson(shrinker) => shrinker.push(piece),
        }
    }
}

fn parse(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line)
        .or_else(|_| serde_json::from_str(&repair(&String::from_utf8_lossy(line))))
        .ok()
}

/// Replaces raw control characters, and the half surrogate pairs that JavaScript leaves when it cuts a string.
fn repair(line: &str) -> Cow<'_, str> {
    let flaws = regex!(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..|[\x00-\x1f]");
    flaws.replace_all(line, |found: &Captures<'_>| {
        found.get(1).map_or(" ", |valid| valid.as_str()).to_owned()
    })
}

#[cfg(test)]
mod tests;
