//! Splicing text, and finding one's way in its lines whichever way they end.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn insert(offset: usize, text: String) -> Self {
        Self {
            span: offset..offset,
            text,
        }
    }

    pub fn remove(span: Range<usize>) -> Self {
        let text = String::new();
        Self { span, text }
    }
}

/// Returns `text` after `edits`, which must not overlap. Insertions at one offset keep their order.
pub fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| edit.span.start);
    let mut edited = String::with_capacity(text.len());
    let mut copied = 0;
    for edit in edits {
        edited.push_str(&text[copied..edit.span.start]);
        edited.push_str(&edit.text);
        copied = edit.span.end;
    }
    edited + &text[copied..]
}

/// Returns each line's offset and its text, without the line ending.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let length = rest
            .bytes()
            .position(|byte| matches!(byte, b'\r' | b'\n'))
            .unwrap_or(rest.len());
        let line = (start, &rest[..length]);
        start += length + 1 + usize::from(rest[length..].starts_with("\r\n"));
        Some(line)
    })
}

/// Returns the line, from 1, that holds `offset`.
pub fn line_number(text: &str, offset: usize) -> usize {
    lines(text)
        .take_while(|&(start, _)| start <= offset)
        .count()
        .max(1)
}

/// Returns how the first line ends.
pub fn newline(text: &str) -> &'static str {
    match text.find(['\r', '\n']).map(|end| &text.as_bytes()[end..]) {
        Some([b'\r', b'\n', ..]) => "\r\n",
        Some([b'\r', ..]) => "\r",
        _ => "\n",
    }
}

pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t', '\u{a0}']).len()]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}
