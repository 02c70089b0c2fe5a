//! Says in one line what went wrong.

use ralph_model::text;

use super::blocks::{self, Block};
use super::lines::{self, Kind, Line};

const LINE_BYTES: usize = 300;

/// Returns the message of the first failure in `output`, if one is recognised. It is never a runner's closing line.
pub fn first_failure(output: &str) -> Option<String> {
    let lines = lines::read(output);
    let blocks = blocks::find(&lines);
    let block = blocks.iter().min_by_key(|block| block.rank)?;
    let mut words = Vec::from_iter(block.heading.map(|at| &*lines[at].text));
    match place(&lines, block) {
        Some(at) => words.extend(message(&lines[at..block.lines.end])),
        None => words.extend(outline(&lines[block.opening..block.lines.end])),
    }
    Some(text::line(&words.join(" "), LINE_BYTES))
}

/// Returns the line of `block` at which its message starts.
pub fn place(lines: &[Line], block: &Block) -> Option<usize> {
    if lines[block.opening].kind == Kind::Error {
        return Some(block.opening);
    }
    // Of a chain of Python's exceptions, the last is the one that failed the test.
    let is_link = |at: &usize| {
        lines[*at].text.ends_with(" exception occurred:")
            || lines[*at].text.ends_with(" the following exception:")
    };
    let start = block.lines.clone().rfind(is_link);
    let mut rest = start.unwrap_or(block.lines.start)..block.lines.end;
    let exception = rest.clone().find(|&at| lines[at].kind == Kind::Exception);
    exception.or_else(|| rest.find(|&at| lines[at].kind == Kind::Error))
}

/// Returns the first of `lines`, with what completes it.
fn message<'a>(lines: &'a [Line]) -> Vec<&'a str> {
    let mut rest = lines
        .iter()
        .filter(|line| line.kind != Kind::Blank)
        .peekable();
    let Some(first) = rest.next() else {
        return Vec::new();
    };
    let text = first.text.trim();
    let mut words = match text {
        // TAP's message is YAML.
        "error: |-" => Vec::from_iter(rest.next().map(|line| &*line.text)),
        _ => vec![text.strip_prefix("E   ").unwrap_or(text)],
    };
    // rspec quotes the test's source first.
    if text.starts_with("Failure/Error: ") && rest.peek().is_some() {
        words = Vec::from_iter(rest.next().map(|line| &*line.text));
    }
    if words.last().is_some_and(|text| text.ends_with(':')) {
        words.extend(rest.next().map(|line| &*line.text));
    }
    let values = rest.take_while(|line| line.is_compared_value());
    words.extend(values.take(2).map(|line| &*line.text));
    words
}

/// Returns the opening of a failure that has no message of a known form, and the lines most likely to explain it.
fn outline<'a>(lines: &'a [Line]) -> Vec<&'a str> {
    let has_words = |line: &&Line| line.text.contains(char::is_alphanumeric);
    let mut lines = lines.iter().filter(has_words);
    let Some(first) = lines.next() else {
        return Vec::new();
    };
    let mut words = vec![first.text.trim_matches(['_', '-', ' '])];
    match first.kind {
        Kind::Title => words.extend(lines.take(3).map(|line| &*line.text)),
        Kind::Banner => words.extend(lines.next_back().map(|line| &*line.text)),
        // Such as a traceback, which ends in its exception.
        _ if first.text.ends_with(':') => {
            let said = lines.find(|line| line.indent() == 0);
            words.extend(said.map(|line| &*line.text));
        }
        _ => {}
    }
    words
}
