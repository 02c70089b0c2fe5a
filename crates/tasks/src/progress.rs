//! `progress.txt`, as snarktank/ralph keeps it: patterns on top, then one entry after another.
//!
//! Agents may edit the patterns and add notes anywhere. Every other line is history, and stays.

mod archive;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ralph_files::encoding::{DecodeError, decode, decode_edited};
use ralph_model::text;

pub use self::archive::{Archived, archive_if_new_branch, is_archive_of, last_branch_file};
use crate::syntax::markdown::{Kind, Markdown};

const PATTERNS: &str = "## Codebase Patterns";
const SEPARATOR: &str = "---";
const MAX_FILES_LISTED: usize = 40;

/// Returns what is written under `## Codebase Patterns`, in at most `budget` bytes.
pub fn patterns(text: &str, budget: usize) -> String {
    let text = &text.replace('\r', "\n");
    // An agent that can only append starts a second section.
    let lines = pattern_sections(text).flat_map(|body| text[body].lines());
    let all = lines
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n");
    if all.len() <= budget {
        return all;
    }
    // The oldest are the most general, and the newest are about the work at hand.
    let half = budget.saturating_sub(1) / 2;
    let mut ends = format!("{}\n{}", text::head(&all, half), text::tail(&all, half));
    ends.truncate(ends.floor_char_boundary(budget));
    ends
}

/// The record of one finished story or task.
#[derive(Clone, Copy, Debug)]
pub struct ProgressEntry<'a> {
    pub date: jiff::civil::DateTime,
    pub id: &'a str,
    pub title: &'a str,
    /// The agent's own words.
    pub summary: &'a str,
    pub files: &'a [String],
}

/// Returns `notes` with one more entry.
pub fn append(notes: &[u8], entry: &ProgressEntry) -> Result<String, DecodeError> {
    Ok(with_entry(&decode(notes)?, entry))
}

fn with_entry(text: &str, entry: &ProgressEntry) -> String {
    let mut lines = vec![
        format!(
            "## {} - {}",
            entry.date.strftime("%Y-%m-%d %H:%M"),
            text::line(entry.id, 256)
        ),
        format!("- {}", text::line(entry.title, 200)),
    ];
    if !entry.files.is_empty() {
        let listed: Vec<_> = entry
            .files
            .iter()
            .take(MAX_FILES_LISTED)
            .map(|file| text::line(file, 200))
            .collect();
        let more = match entry.files.len() - listed.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        lines.push(format!("- Files changed: {}{more}", listed.join(", ")));
    }
    // Quoted, no line of the agent's can pass for a heading or a separator.
    let summary = text::printable(entry.summary);
    let summary = summary
        .trim()
        .split_terminator(['\n', '\u{2028}', '\u{2029}']);
    lines.extend(summary.map(|line| format!("> {line}").trim_end().to_owned()));

    let mut log = if text.trim().is_empty() {
        frame("")
    } else {
        text.to_owned()
    };
    push_block(&mut log, lines.iter().map(String::as_str));
    log
}

/// Returns what to keep after a turn that began with `kept` and left `found` (`None`: there is no file),
/// and whether something that was lost had to be restored.
pub fn reconcile(kept: Option<&[u8]>, found: Option<&[u8]>) -> (Option<Vec<u8>>, bool) {
    let is_blank = |notes| decode(notes).is_ok_and(|text| text.trim().is_empty());
    let Some(kept) = kept.filter(|kept| found != Some(kept) && !is_blank(kept)) else {
        return (found.map(Vec::from), false);
    };
    let Some(found) = found else {
        return (Some(kept.into()), true);
    };
    let (Ok(ours), Ok(theirs)) = (decode(kept), decode_edited(kept, found)) else {
        // Bytes that are not text cannot be merged, so one version is kept whole.
        let is_lost = !has_lines_of(found, kept);
        return (Some(if is_lost { kept } else { found }.into()), is_lost);
    };

    let ours = Parts::of(&ours);
    let theirs = Parts::of(&theirs);
    let has_patterns = theirs.patterns().next().is_some() || ours.patterns().next().is_none();
    if has_patterns && theirs.has_history_of(&ours) {
        return (Some(theirs.text.into()), false);
    }
    (Some(restore(&ours, &theirs).into()), true)
}

/// Returns whether `later` has every line of `earlier`, in order and byte for byte.
fn has_lines_of(later: &[u8], earlier: &[u8]) -> bool {
    let lines =
        |bytes| <[u8]>::split(bytes, |byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    let mut remaining = lines(later);
    later.starts_with(earlier) || lines(earlier).all(|old| remaining.any(|line| line == old))
}

/// Returns all of ours, with the patterns and notes that are new in theirs. A turn that lost history may have
/// lost patterns with it, so here none counts as deleted on purpose.
fn restore(ours: &Parts, theirs: &Parts) -> String {
    let newline = newline(ours.text);
    let known: HashSet<_> = ours.patterns().collect();
    let added = theirs.patterns().filter(|line| !known.contains(line));
    let added: String = added.flat_map(|line| [line, newline]).collect();
    let mut log = match &ours.body {
        _ if added.is_empty() => ours.text.to_owned(),
        Some(body) => {
            let before = ours.text[..body.end].trim_end();
            let after = &ours.text[body.end..];
            format!("{before}{newline}{added}{newline}{after}")
        }
        None => format!(
            "{PATTERNS}{newline}{added}{newline}{SEPARATOR}{newline}{}",
            ours.text
        ),
    };

    let mut unseen: HashMap<&str, usize> = HashMap::new();
    ours.history()
        .chain(ours.patterns())
        .for_each(|line| *unseen.entry(line).or_default() += 1);
    let mut is_new = |line: &str| match unseen.get_mut(line) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => line != SEPARATOR && !is_patterns_heading(line),
    };
    let notes: Vec<_> = theirs.history().filter(|line| is_new(line)).collect();
    if !notes.is_empty() {
        push_block(&mut log, notes.into_iter());
    }
    log
}

/// A file's lines, told apart at its first section of patterns.
struct Parts<'a> {
    text: &'a str,
    body: Option<Range<usize>>,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Self {
        Self {
            text,
            body: pattern_sections(text).next(),
        }
    }

    fn patterns(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        written_lines(&self.text[self.body.clone().unwrap_or_default()])
    }

    fn has_history_of(&self, earlier: &Parts) -> bool {
        let mut lines = self.history();
        earlier.history().all(|old| lines.any(|line| line == old))
    }

    fn history(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let body = self.body.clone().unwrap_or_default();
        written_lines(&self.text[..body.start]).chain(written_lines(&self.text[body.end..]))
    }
}

fn written_lines(text: &str) -> impl Iterator<Item = &str> {
    // A turn that prepends to the file leaves its byte order mark at the start of a later line.
    text.lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim_end())
        .filter(|line| !line.is_empty())
}

/// Returns the body of each section of patterns. It ends at a separator, or a heading that is not a subheading.
fn pattern_sections(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    let headings = text.split_inclusive('\n').filter_map(move |line| {
        offset += line.len();
        is_patterns_heading(line).then_some(offset)
    });
    headings.map(|start| {
        // These end the section even in a code fence, which may have been left open.
        let is_inside = |line: &&str| line.trim_end() != SEPARATOR && !line.starts_with("## ");
        let lines = text[start..].split_inclusive('\n').take_while(is_inside);
        let body = &text[start..start + lines.map(str::len).sum::<usize>()];
        let mut lines = Markdown::parse(body).lines.into_iter();
        let title = lines.find(|line| line.text.starts_with("# ") && line.kind != Kind::Code);
        start..start + title.map_or(body.len(), |title| title.offset)
    })
}

fn is_patterns_heading(line: &str) -> bool {
    let line = line.trim_end().trim_end_matches(':');
    line.eq_ignore_ascii_case(PATTERNS)
}

/// Returns a file with these patterns and no entries.
fn frame(patterns: &str) -> String {
    let lines: String = written_lines(patterns)
        .flat_map(|line| [line, "\n"])
        .collect();
    format!("{PATTERNS}\n{lines}\n{SEPARATOR}\n")
}

/// Appends `lines` and a separator.
fn push_block<'a>(log: &mut String, lines: impl Iterator<Item = &'a str>) {
    let newline = newline(log);
    if !log.ends_with('\n') {
        log.push_str(newline);
    }
    // Or else lines without a heading would be read as more patterns.
    if log.lines().next_back() != Some(SEPARATOR) {
        log.extend([SEPARATOR, newline]);
    }
    log.push_str(newline);
    log.extend(lines.chain([SEPARATOR]).flat_map(|line| [line, newline]));
}

fn newline(text: &str) -> &'static str {
    if text
        .split_once('\n')
        .is_some_and(|(line, _)| line.ends_with('\r'))
    {
        "\r\n"
    } else {
        "\n"
    }
}
