//! A line with a checkbox, and what its words say.
//!
//! Markdown's task lists know only `[ ]` and `[x]` in a well-formed list. People also type `-[]`, `• [✓]` and
//! `[/]`, and a task must not be lost to that.

use std::ops::Range;

use ralph_model::text;
use regex::regex;

use crate::error::{Problem, named};
use crate::syntax::markdown::after_bullet;
use crate::task_file::outline::Switch;

/// A line with a checkbox.
#[derive(Debug)]
pub struct Checkbox<'a> {
    /// Where the inside of the box is in the line.
    tick: Range<usize>,
    pub sign: &'a str,
    /// `None` for a sign such as `[-]`, which tools read differently.
    pub done: Option<bool>,
    pub title: &'a str,
    /// What was appended to the title, with its separator.
    pub note: &'a str,
}

impl<'a> Checkbox<'a> {
    /// Reads the box of a list item.
    pub fn of_item(line: &'a str) -> Option<Self> {
        Self::at(line, line.len() - after_bullet(line)?.len())
    }

    /// Reads the box that opens at the offset `start` of `line`.
    pub fn at(line: &'a str, start: usize) -> Option<Self> {
        let (sign, text) = line[start..].strip_prefix('[')?.split_once(']')?;
        let done = match sign.trim() {
            "" | "/" => Some(false),
            "x" | "X" | "✓" | "✔" | "✔\u{fe0f}" | "✅" => Some(true),
            "-" | "~" | "?" | "!" | ">" | "*" => None,
            _ => return None,
        };
        // `[x](url)` and `[x][1]` are links.
        if text.starts_with(['(', '[']) {
            return None;
        }
        let (title, note) = split_note(text.trim());
        (!title.is_empty()).then_some(Self {
            tick: start + 1..start + 1 + sign.len(),
            sign,
            done,
            title,
            note,
        })
    }

    /// Returns the box as a marker, in a line at `offset`. `tick` is how the file ticks a box.
    pub fn switch(&self, offset: usize, is_done: bool, tick: &str) -> Switch {
        let span = offset + self.tick.start..offset + self.tick.end;
        Switch::new(span, is_done, self.sign, if is_done { " " } else { tick })
    }

    pub fn unclear(&self, offset: usize) -> Problem {
        let cause = format!(
            "the box {} says neither done nor open",
            named(&format!("[{}]", self.sign))
        );
        Problem::at(offset, cause, "Write `[x]` or `[ ]`, or remove the box")
    }
}

/// A task's number, as spec-kit (`T012`), Kiro and OpenSpec (`2.`, `2.1`) write it before the title.
#[derive(Debug)]
pub struct Number<'a> {
    pub id: &'a str,
    /// `[P]` or `(P)` follows: the task may run beside its neighbours that have it too.
    pub is_parallel: bool,
    pub title: &'a str,
}

impl<'a> Number<'a> {
    pub fn of(title: &'a str) -> Option<Self> {
        let number = regex!(
            r"(?x) ^ (?: \\?\* \s+ )?  # Kiro's star for an optional task
                (?<bold> \*\* )? [\[`]?
                (?: (?<a> T-?[0-9]{1,6} (?: \.[0-9]{1,6} ){0,5} [a-z]? )
                  | (?: Task \s+ )? (?<b> [0-9]{1,4} (?: \.[0-9]{1,4} ){1,5} [a-z]? )
                  | Task \s+ (?<c> [0-9]{1,4} )
                  | (?<d> [0-9]{1,4} ) \\? [.)] )
                [\]`.:*]* \s+ (?: [-–—] \s+ )?
                (?<parallel> (?: \[P\] | \(P\) ) \s+ )?
                (?: \[ [A-Z-]* US [0-9]+ \] \s+ )?  # spec-kit's user story, which the heading names too"
        );
        let found = number.captures(title)?;
        let id = ["a", "b", "c", "d"]
            .iter()
            .find_map(|name| found.name(name))?
            .as_str();
        let rest = &title[found.get(0)?.end()..];
        let is_all_bold = found.name("bold").is_some() && rest.matches("**").count() == 1;
        let title = if is_all_bold {
            rest.trim_end_matches('*')
        } else {
            rest
        };
        Some(Self {
            id,
            is_parallel: found.name("parallel").is_some(),
            title,
        })
    }
}

/// Returns whether `c` can separate a note from the title.
fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, '-' | '–' | '—' | '(')
}

/// Splits `text` into a title and the note that was appended to it.
pub fn split_note(text: &str) -> (&str, &str) {
    let blanks = text.match_indices(char::is_whitespace).map(|(at, _)| at);
    let mut gaps = blanks.filter(|&at| !text[..at].ends_with(is_separator));
    text.split_at(gaps.find(|&at| is_note(&text[at..])).unwrap_or(text.len()))
}

/// Returns a note without its separator.
pub fn bare_note(note: &str) -> &str {
    let note = note
        .trim_start_matches(|c: char| c.is_whitespace() || "-–—:,.".contains(c))
        .trim_end();
    note.strip_prefix("note:").map_or(note, str::trim_start)
}

/// Returns whether `rest` is surely a note. Anything else after a dash may be part of the task.
fn is_note(rest: &str) -> bool {
    let words = rest.trim_start_matches(is_separator);
    if words.len() == rest.trim_start().len() || !words.starts_with(char::is_alphabetic) {
        return words.starts_with(['✅', '✓', '✔']);
    }
    let (first, after) = split_word(words);
    let (second, _) = split_word(after.trim_start());
    match first.to_lowercase().as_str() {
        "note" | "notes" => after.starts_with(':'),
        "done" | "completed" => {
            !after.starts_with('-') && matches!(second, "" | "in" | "on" | "by")
        }
        _ => false,
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| !c.is_alphabetic())
            .unwrap_or(text.len()),
    )
}

/// Returns whether a line that is not a list item has an open box near its start: quoted, say, or without a bullet.
pub fn has_stray_box(line: &str) -> bool {
    let start = line[..line.floor_char_boundary(24)]
        .split_once("[ ]")
        .map(|(start, _)| start);
    start.is_some_and(|start| {
        !text::printable(start).contains(|c: char| c.is_alphabetic() || c == '`')
    })
}

/// Returns `US-12` in `US-12: Title` or `**US-12** Title`.
pub fn leading_id(title: &str) -> Option<&str> {
    let word = title.split_whitespace().next()?;
    let id = word.trim_matches(['*', '`', '[', ']', ':']);
    (regex!(r"^[A-Z]{1,12}-[0-9][0-9.]{0,11}$").is_match(id) && id != word).then_some(id)
}
