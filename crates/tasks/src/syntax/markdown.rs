//! As much of Markdown as finding a document's sections and lists takes.

use crate::edit;

/// The lines outside fenced code, each with its offset.
pub fn prose(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut open: Option<&str> = None;
    edit::lines(text).filter(move |(_, line)| {
        let was_open = open.is_some();
        match (open, fence(line)) {
            (Some(opening), Some((marks, ""))) if marks.starts_with(opening) => open = None,
            (None, Some((marks, _))) => open = Some(marks),
            _ => {}
        }
        !was_open && open.is_none()
    })
}

/// A fence's marks, and what follows them.
pub fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = line
        .chars()
        .next()
        .filter(|mark| matches!(mark, '`' | '~'))?;
    let (marks, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (marks.len() >= 3 && !rest.contains('`')).then_some((marks, rest))
}

/// A heading's level and words.
pub fn heading(line: &str) -> Option<(usize, &str)> {
    let words = line.trim_start_matches('#');
    let level = line.len() - words.len();
    (level > 0 && words.starts_with([' ', '\t'])).then(|| (level, words.trim()))
}

/// The lines of prose under the first heading that says `title`, whatever number or ornament it has.
pub fn section<'a>(text: &'a str, title: &str) -> Option<Vec<(usize, &'a str)>> {
    let mut lines = prose(text);
    let level = lines.find_map(|(_, line)| {
        let (level, words) = heading(line)?;
        let words = words
            .split(['(', ':'])
            .next()?
            .trim_matches(|c: char| !c.is_alphabetic());
        words.eq_ignore_ascii_case(title).then_some(level)
    })?;
    Some(
        lines
            .take_while(|(_, line)| heading(line).is_none_or(|(other, _)| other > level))
            .collect(),
    )
}

/// What follows the bullet or number, and any checkbox, of a list item that is not nested.
pub fn item(line: &str) -> Option<&str> {
    let line = line.strip_prefix(' ').unwrap_or(line);
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if unnumbered.len() < line.len() {
        &['.', ')']
    } else {
        &['-', '*', '+']
    };
    let words = unnumbered
        .strip_prefix(marks)?
        .strip_prefix([' ', '\t'])?
        .trim();
    Some(
        ["[ ]", "[x]", "[X]"]
            .iter()
            .find_map(|tick| words.strip_prefix(tick))
            .unwrap_or(words)
            .trim(),
    )
}

/// The code span that `text` begins with, and what follows it.
pub fn code_span(text: &str) -> Option<(&str, &str)> {
    let inside = text.trim_start_matches('`');
    let marks = Some(&text[..text.len() - inside.len()]).filter(|marks| !marks.is_empty())?;
    inside
        .split_once(marks)
        .map(|(code, rest)| (code.trim(), rest))
}
