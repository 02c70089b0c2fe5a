//! The text of a memory file. It is read leniently, and an edit touches no line but its entry's.

use std::collections::HashMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use ralph_model::memory::MemoryKind;
use ralph_model::text;
use regex::regex;

use super::Memory;
use crate::edit;
use crate::syntax::markdown::{self, Kind, Markdown};

const PRETTIER_ON: &str = "<!-- prettier-ignore-end -->";

pub struct LocatedMemory {
    pub memory: Memory,
    span: Range<usize>,
}

enum Line<'a> {
    Blank,
    /// The file's title, a rule, a comment, a merge conflict's marker.
    Decoration,
    Section(MemoryKind),
    Heading(&'a str),
    /// The inside of `<!-- tags: … | created: … -->`.
    Details(&'a str),
    Bullet(&'a str),
    Words(&'a str),
}

/// An entry whose lines are being read.
#[derive(Default)]
struct OpenEntry<'a> {
    id: Option<&'a str>,
    /// Without a heading, a blank line or the next bullet ends it.
    has_heading: bool,
    lines: Vec<&'a str>,
    details: Option<&'a str>,
    span: Range<usize>,
}

/// Returns each line's span, and what the line is.
fn lines(text: &str) -> impl Iterator<Item = (Range<usize>, Line<'_>)> {
    // Each entry is parsed by itself, so that a fence or comment that is never closed swallows no other.
    let is_start =
        |line| matches!(classify(line), Line::Heading(title) if title.starts_with("mem-"));
    let starts = edit::lines(text).filter_map(|(offset, line)| is_start(line).then_some(offset));
    let ends: Vec<_> = starts.chain([text.len()]).collect();
    let mut next = 0;
    ends.into_iter().flat_map(move |end| {
        let start = std::mem::replace(&mut next, end);
        let lines = Markdown::parse(&text[start..end]).lines.into_iter();
        lines.map(move |markdown::Line { offset, text, kind }| {
            let line = match (classify(text.trim_end()), kind) {
                (line @ Line::Details(_), _) => line,
                (Line::Bullet(words), _) if markdown::opens_block(words) => Line::Bullet(words),
                (_, Kind::Comment) => Line::Decoration,
                (_, Kind::Code) => Line::Words(text.trim_end()),
                (line, _) => line,
            };
            let offset = start + offset;
            (offset..end.min(offset + text.len() + 1), line)
        })
    })
}

fn classify(line: &str) -> Line<'_> {
    let bare = line.trim_start();
    let comment = bare
        .strip_prefix("<!--")
        .map(|inside| inside.trim_end_matches("-->").trim());
    let is_details = |inside: &&str| {
        detail(inside, "tags")
            .or(detail(inside, "created"))
            .is_some()
    };
    let is_rule = bare.len() >= 3 && bare.chars().all(|c| "-=*_".contains(c));

    if bare.is_empty() {
        Line::Blank
    } else if let Some(details) = comment.filter(is_details) {
        Line::Details(details)
    } else if is_rule || line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>") {
        Line::Decoration
    } else if let Some((level, title)) = markdown::split_heading(bare) {
        let title = title.trim_end_matches(" #").trim_matches(['*', '`']);
        let word = title.trim_matches(|c: char| !c.is_alphabetic());
        match (word.parse().ok(), level) {
            _ if title.starts_with("mem-") => Line::Heading(title),
            (Some(kind), _) => Line::Section(kind),
            (None, 1) => Line::Decoration,
            (None, 2) => Line::Section(MemoryKind::Context),
            (None, _) => Line::Heading(title),
        }
    } else if let Some(quoted) = bare.strip_prefix('>') {
        Line::Words(quoted.strip_prefix([' ', '\u{a0}']).unwrap_or(quoted))
    } else if let Some(bullet) = regex!(r"^([-*+•]|[0-9]+[.)])[ \t]").find(line) {
        Line::Bullet(line[bullet.end()..].trim())
    } else {
        Line::Words(line)
    }
}

fn detail<'a>(details: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = details.split('|').filter_map(|pair| pair.split_once(':'));
    pairs
        .find(|(name, _)| name.trim().eq_ignore_ascii_case(key))
        .map(|(_, value)| value.trim())
}

/// Returns the entries in the order of the file.
pub fn entries(text: &str) -> Vec<LocatedMemory> {
    let mut entries = Vec::new();
    let mut kind = MemoryKind::Pattern;
    let mut open: Option<OpenEntry> = None;
    for (span, line) in lines(text) {
        let goes_on = open.as_ref().is_some_and(|entry| match line {
            Line::Details(_) => entry.details.is_none(),
            // Details that come before the words do not end the entry.
            _ if entry.details.is_some() && !entry.lines.is_empty() => false,
            Line::Words(_) => true,
            Line::Blank | Line::Bullet(_) => entry.has_heading,
            Line::Decoration | Line::Section(_) | Line::Heading(_) => false,
        });
        if !goes_on {
            entries.extend(open.take().and_then(|entry| entry.finish(kind)));
        }
        let new = || OpenEntry {
            span: span.clone(),
            ..OpenEntry::default()
        };
        match line {
            Line::Section(section) => kind = section,
            Line::Decoration => {}
            Line::Blank => match &mut open {
                Some(entry) if !entry.lines.is_empty() => entry.lines.push(""),
                _ => {}
            },
            Line::Heading(title) => {
                let (id, rest) = match title.split_once([' ', '\t', ':']).unwrap_or((title, "")) {
                    (id, rest) if id.starts_with("mem-") => (Some(id), rest.trim()),
                    _ => (None, title),
                };
                let lines = [rest].into_iter().filter(|rest| !rest.is_empty()).collect();
                open = Some(OpenEntry {
                    id,
                    has_heading: true,
                    lines,
                    ..new()
                });
            }
            Line::Details(details) => {
                let entry = open.get_or_insert_with(new);
                entry.details = Some(details);
                entry.span.end = span.end;
            }
            Line::Bullet(words) | Line::Words(words) => {
                let entry = open.get_or_insert_with(new);
                let keeps_bullet = entry.has_heading && matches!(line, Line::Bullet(_));
                let words = if keeps_bullet {
                    &text[span.clone()]
                } else {
                    words
                };
                entry.lines.push(words.trim_end());
                entry.span.end = span.end;
            }
        }
    }
    entries.extend(open.and_then(|entry| entry.finish(kind)));

    // An entry that was copied and reworded still has the original's id.
    let mut uses = HashMap::new();
    for LocatedMemory { memory, .. } in &mut entries {
        let times = uses.entry(memory.id.clone()).or_insert(0);
        *times += 1;
        if *times > 1 {
            memory.id = format!("{}-{times}", memory.id);
        }
    }
    entries
}

impl OpenEntry<'_> {
    fn finish(self, kind: MemoryKind) -> Option<LocatedMemory> {
        let content =
            Some(normalize(&self.lines.join("\n"))).filter(|content| !content.is_empty())?;
        let id = match self.id {
            Some(id) => text::line(id, 80),
            None => format!("mem-0-{:08x}", text::digest(content.as_bytes()) as u32),
        };
        let detail = |key| detail(self.details?, key);
        let tags = [detail("tags").unwrap_or_default().to_owned()];
        let stated = detail("created")
            .and_then(|date| Date::strptime("%Y-%m-%d", date.replace(['/', '.'], "-")).ok());
        let created =
            stated.or_else(|| Some(id_time(&id)?.0.to_zoned_datetime(TimeZone::UTC).date()));
        Some(LocatedMemory {
            memory: Memory {
                id,
                kind,
                content,
                tags: normalize_tags(&tags),
                created,
            },
            span: self.span,
        })
    }
}

/// Returns when an id was made, and the suffix that orders the ids of one second.
pub fn id_time(id: &str) -> Option<(Timestamp, String)> {
    let (second, rest) = id.strip_prefix("mem-")?.split_once('-')?;
    Some((
        Timestamp::from_second(second.parse().ok().filter(|second| *second > 0)?).ok()?,
        rest.to_owned(),
    ))
}

/// Returns `content` as it will read back.
pub fn normalize(content: &str) -> String {
    let printable = text::printable(content);
    printable
        .trim()
        .lines()
        .map(str::trim_end)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Returns the tags without repeats, and without what would end the comment that they stand in.
pub fn normalize_tags(tags: &[String]) -> Vec<String> {
    let mut unique = Vec::new();
    for tag in tags.iter().flat_map(|tag| tag.split([',', ';'])) {
        let tag = text::line(&tag.replace(['|', '<', '>'], " "), 60);
        if !tag.is_empty() && !unique.contains(&tag) {
            unique.push(tag);
        }
    }
    unique
}

/// Returns an empty memory. Prettier would reflow its entries, and fail a gate for them, even if git ignores the file.
pub fn blank(hide_from_prettier: bool) -> String {
    let sections = MemoryKind::ALL
        .map(|kind| format!("\n## {}\n", kind.section()))
        .concat();
    if hide_from_prettier {
        format!("# Memories\n\n<!-- prettier-ignore-start -->\n{sections}\n{PRETTIER_ON}\n")
    } else {
        format!("# Memories\n{sections}")
    }
}

pub fn entry(memory: &Memory) -> String {
    let quoted: String = memory
        .content
        .lines()
        .map(|line| format!("> {line}").trim_end().to_owned() + "\n")
        .collect();
    let created = memory
        .created
        .map(|date| format!(" | created: {date}"))
        .unwrap_or_default();
    format!(
        "### {}\n{quoted}<!-- tags: {}{created} -->\n",
        memory.id,
        memory.tags.join(", ")
    )
}

/// Adds `memory` at the end of its section, which is made if need be.
pub fn insert(text: &mut String, memory: &Memory) {
    if !text.ends_with('\n') {
        text.push('\n');
    }
    let is_named = |span: &Range<usize>| {
        text[span.clone()]
            .to_lowercase()
            .contains(memory.kind.name())
    };
    let mut end = None;
    let mut is_inside = false;
    for (span, line) in lines(text) {
        match line {
            Line::Section(kind) => is_inside = kind == memory.kind && is_named(&span),
            Line::Blank | Line::Decoration => continue,
            _ => {}
        }
        end = if is_inside { Some(span.end) } else { end };
    }
    match end {
        Some(end) => text.insert_str(end, &format!("\n{}", entry(memory))),
        None => text.push_str(&format!(
            "\n## {}\n\n{}",
            memory.kind.section(),
            entry(memory)
        )),
    }
}

pub fn remove(text: &mut String, is_removed: impl Fn(&Memory) -> bool) {
    for LocatedMemory { span, .. } in entries(text)
        .into_iter()
        .rev()
        .filter(|entry| is_removed(&entry.memory))
    {
        let is_set_off = text[..span.start].ends_with("\n\n")
            && matches!(text[span.end..].chars().next(), None | Some('\n'));
        text.replace_range(span.start - usize::from(is_set_off)..span.end, "");
    }
}
