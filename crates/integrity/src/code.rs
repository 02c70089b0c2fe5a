//! Source text with its comments and strings masked, so that neither is taken for code.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

pub type Span = Range<usize>;

/// A comment or string that a lexer finds, with its length in bytes.
pub enum Masked {
    Comment(usize),
    Literal(usize),
}

/// Finds a comment or string at the start of the remaining text (the second argument), given the
/// masked code before it.
pub type Lexer = fn(&[u8], &[u8]) -> Option<Masked>;

pub struct Code {
    pub text: String,
    /// ASCII, as long as `text`. Comments are blank, and every string is `"~~~"` on one line.
    pub masked: String,
    word_counts: OnceCell<HashMap<String, usize>>,
}

impl Code {
    pub fn new(text: String, lexer: Lexer) -> Self {
        let mut masked = Vec::with_capacity(text.len());
        while let Some(rest @ [first, ..]) = text.as_bytes().get(masked.len()..) {
            match lexer(&masked, rest) {
                Some(Masked::Comment(length)) => {
                    masked.extend(
                        rest.iter()
                            .take(length)
                            .map(|&b| if b == b'\n' { b } else { b' ' }),
                    );
                }
                Some(Masked::Literal(length)) if length.min(rest.len()) >= 2 => {
                    masked.push(b'"');
                    masked.resize(masked.len() + length.min(rest.len()) - 2, b'~');
                    masked.push(b'"');
                }
                _ if *first == b'"' => masked.push(b' '),
                _ => masked.push(if first.is_ascii() { *first } else { b'x' }),
            }
        }
        Self {
            masked: masked.into_iter().map(char::from).collect(),
            text,
            word_counts: OnceCell::new(),
        }
    }

    pub fn all(&self) -> Span {
        0..self.masked.len()
    }

    pub fn source(&self, span: &Span) -> &str {
        self.text.get(span.clone()).unwrap_or_default()
    }

    pub fn code(&self, span: &Span) -> &str {
        self.masked.get(span.clone()).unwrap_or_default()
    }

    /// Returns the offset after the bracket that closes the one at `open`, or the end of the text.
    pub fn close(&self, open: usize) -> usize {
        let mut depth = 0;
        for (at, byte) in self.masked.bytes().enumerate().skip(open) {
            depth += nesting(byte);
            if depth <= 0 {
                return at + 1;
            }
        }
        self.masked.len()
    }

    /// Returns the words, strings and signs in `span`, each with its place, less those that
    /// formatters add and remove.
    pub fn tokens(&self, span: &Span) -> Vec<(usize, &str)> {
        let bytes = self.masked.as_bytes();
        let mut at = span.start;
        let mut tokens = Vec::new();
        while let Some(rest @ [first, ..]) = bytes.get(at..span.end) {
            let length = match first {
                b'"' => 2 + rest[1..].iter().take_while(|&&b| b == b'~').count(),
                _ => rest.iter().take_while(|&&b| is_word(b)).count().max(1),
            };
            if !first.is_ascii_whitespace() && !b",;".contains(first) {
                tokens.push((at, self.source(&(at..at + length))));
            }
            at += length;
        }
        tokens
    }

    /// Returns a text that is equal for two spans that differ only in layout, comments and the kind
    /// of quotes.
    pub fn fingerprint(&self, span: &Span) -> String {
        self.tokens(span)
            .iter()
            .map(|(_, token)| token.replace('\'', "\"") + " ")
            .collect()
    }

    /// Counts how often `word` occurs in the code.
    pub fn mentions(&self, word: &str) -> usize {
        let count_all = || {
            let mut counts = HashMap::new();
            for word in self
                .masked
                .split(|c: char| !is_word(c as u8))
                .filter(|word| !word.is_empty())
            {
                *counts.entry(word.to_owned()).or_default() += 1;
            }
            counts
        };
        self.word_counts
            .get_or_init(count_all)
            .get(word)
            .copied()
            .unwrap_or(0)
    }
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub fn nesting(byte: u8) -> isize {
    isize::from(b"([{".contains(&byte)) - isize::from(b")]}".contains(&byte))
}

/// Returns the length of `rest` up to the end of its line.
pub fn line_length(rest: &[u8]) -> usize {
    rest.iter().take_while(|&&b| b != b'\n').count()
}

/// Returns the length of `rest` through the first `end` at or after `from`.
pub fn through(rest: &[u8], from: usize, end: &[u8]) -> usize {
    (from..rest.len())
        .find(|&at| rest[at..].starts_with(end))
        .map_or(rest.len(), |at| at + end.len())
}

/// Returns the string that `rest` opens with `quote`, if it is closed. A backslash escapes.
pub fn quoted(rest: &[u8], quote: &[u8], many_lines: bool) -> Option<Masked> {
    let mut at = quote.len();
    loop {
        match rest.get(at..)? {
            tail if tail.starts_with(quote) => return Some(Masked::Literal(at + quote.len())),
            [b'\n', ..] if !many_lines => return None,
            [b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}

pub fn slash_comment(rest: &[u8]) -> Option<Masked> {
    match rest {
        [b'/', b'/', ..] => Some(Masked::Comment(line_length(rest))),
        [b'/', b'*', ..] => Some(Masked::Comment(through(rest, 2, b"*/"))),
        _ => None,
    }
}

/// Returns `text` with each span replaced. Of two that overlap, the one that starts first wins.
pub fn splice(text: &str, mut edits: Vec<(Span, String)>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let mut result = String::new();
    let mut done = 0;
    for (span, replacement) in edits {
        if let Some(kept) = text.get(done..span.start) {
            result.push_str(kept);
            result.push_str(&replacement);
            done = span.end;
        }
    }
    result + text.get(done..).unwrap_or_default()
}
