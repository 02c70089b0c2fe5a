//! Finding the headings, code fences and comments of Markdown as people type it.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::edit;

/// The level of a line in bold that serves as a heading.
pub const BOLD: usize = 7;

#[derive(Debug)]
pub struct Line<'a> {
    pub offset: usize,
    /// The line without its ending.
    pub text: &'a str,
    pub kind: Kind,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    /// An empty line, a rule, or a heading's underline.
    Blank,
    Prose,
    /// A line of a fenced code block, the fences included.
    Code,
    Comment,
    Heading(Heading),
}

#[derive(Debug, PartialEq)]
pub struct Heading {
    pub level: usize,
    /// The words without emphasis or links.
    pub text: String,
}

pub struct Markdown<'a> {
    pub lines: Vec<Line<'a>>,
    /// The offset of a code fence or comment that never ends.
    pub unclosed: Option<usize>,
}

impl Line<'_> {
    /// Returns the heading that this line is, unless it is only in bold, or is indented under a list item.
    pub fn true_heading(&self) -> Option<&Heading> {
        match &self.kind {
            Kind::Heading(heading) if heading.level < BOLD && indent_width(self.text) < 2 => {
                Some(heading)
            }
            _ => None,
        }
    }
}

impl<'a> Markdown<'a> {
    /// Classifies each line. The parser gets the lines without their indentation, which people type too loosely
    /// for it to mean code, or to say where a code fence ends.
    pub fn parse(text: &'a str) -> Self {
        let mut lines = Vec::new();
        let mut flush = String::new();
        let mut starts = Vec::new();
        for (offset, text) in edit::lines(text) {
            starts.push(flush.len());
            let block = after_bullet(text).filter(|rest| opens_block(rest));
            let bare = block.unwrap_or(text).trim();
            match split_heading(bare) {
                Some((level, words)) => flush.extend([&bare[..level], " ", words, "\n"]),
                None => flush.extend([bare, "\n"]),
            }
            let kind = if bare.is_empty() {
                Kind::Blank
            } else {
                Kind::Prose
            };
            lines.push(Line { offset, text, kind });
        }

        let mut unclosed = None;
        let mut events = Parser::new(&flush).into_offset_iter();
        while let Some((event, span)) = events.next() {
            let first = starts.partition_point(|&start| start <= span.start) - 1;
            let block = &mut lines[first..starts.partition_point(|&start| start < span.end)];
            let source = flush[span.clone()].trim_end();
            let is_whole_line = span.start == starts[first];
            match event {
                Event::Start(Tag::CodeBlock(_)) if is_whole_line => {
                    if block.len() == 1 || !source.ends_with(&source[..3]) {
                        unclosed = Some(block[0].offset);
                    }
                    block.iter_mut().for_each(|line| line.kind = Kind::Code);
                }
                Event::Start(Tag::HtmlBlock) if is_whole_line && source.starts_with("<!--") => {
                    if !source.contains("-->") {
                        unclosed = Some(block[0].offset);
                    }
                    block.iter_mut().for_each(|line| line.kind = Kind::Comment);
                }
                Event::Rule if is_whole_line => block[0].kind = Kind::Blank,
                // Three dashes under a line are seldom meant to make it a heading.
                Event::Start(Tag::Heading { .. }) if source.ends_with("\n---") => {
                    block[block.len() - 1].kind = Kind::Blank;
                }
                Event::Start(Tag::Heading { level, .. }) if is_whole_line && block.len() <= 2 => {
                    let text = plain_text(&mut events, TagEnd::Heading(level));
                    let level = level as usize;
                    block.iter_mut().for_each(|line| line.kind = Kind::Blank);
                    block[0].kind = Kind::Heading(Heading { level, text });
                }
                Event::Start(Tag::Strong)
                    if block[0].text.trim().trim_end_matches(':') == source =>
                {
                    let text = plain_text(&mut events, TagEnd::Strong);
                    block[0].kind = Kind::Heading(Heading { level: BOLD, text });
                }
                _ => {}
            }
        }
        Self { lines, unclosed }
    }
}

/// Returns the lines, code and comments aside, under the first heading that says `title` with any number or ornament.
pub fn section<'a>(text: &'a str, title: &str) -> Option<Vec<Line<'a>>> {
    let mut lines = Markdown::parse(text).lines.into_iter();
    let level = lines.find_map(|line| {
        let heading = line.true_heading()?;
        let words = heading.text.split(['(', ':']).next()?;
        let words = words.trim_matches(|c: char| !c.is_alphabetic());
        words.eq_ignore_ascii_case(title).then_some(heading.level)
    })?;
    let body = lines
        .take_while(|line| line.true_heading().is_none_or(|other| other.level > level))
        .filter(|line| !matches!(line.kind, Kind::Code | Kind::Comment));
    Some(body.collect())
}

/// Splits a line that looks like a heading into its level and its words. `##Task 1` is meant as one too.
pub fn split_heading(line: &str) -> Option<(usize, &str)> {
    let words = line.trim_start_matches('#');
    let level = line.len() - words.len();
    (level > 1 || (level == 1 && words.starts_with(char::is_whitespace)))
        .then(|| (level, words.trim()))
}

pub fn is_fence(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("```") || line.starts_with("~~~")
}

/// Returns whether `text` begins a code block or a comment.
pub fn opens_block(text: &str) -> bool {
    is_fence(text) || text.starts_with("<!--")
}

pub fn indent_width(line: &str) -> usize {
    edit::indentation(line)
        .chars()
        .map(|c| if c == '\t' { 4 } else { 1 })
        .sum()
}

/// Returns what follows `- `, `* `, `+ `, `1. ` or `1) `.
pub fn after_bullet(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let bullets: &[char] = if after_digits.len() < line.len() {
        &['.', ')']
    } else {
        &['-', '*', '+', '•', '–']
    };
    let rest = after_digits.strip_prefix(bullets)?;
    rest.starts_with(|c: char| c.is_whitespace() || c == '[')
        .then(|| rest.trim_start())
}

/// Returns the words of the events up to `end`.
fn plain_text<'a>(
    events: &mut impl Iterator<Item = (Event<'a>, Range<usize>)>,
    end: TagEnd,
) -> String {
    let mut text = String::new();
    for (event, _) in events.take_while(|(event, _)| *event != Event::End(end)) {
        match event {
            Event::Code(code) => text.extend(["`", &code, "`"]),
            Event::InlineHtml(html) if html.starts_with("<!--") => {}
            Event::Text(words) | Event::InlineHtml(words) => text.push_str(&words),
            _ => {}
        }
    }
    text.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_reaches_to_the_next_true_heading_and_skips_code_and_comments() {
        let text = "```\n# Gates\n```\n##**2. Gates** (all)\r\n- a\n<!--\n- b\n-->\n\
                    ~~~\n## c\n~~~\n**d**\n### e\n\nOther\n=====\n- f\n";
        let lines = section(text, "gates").unwrap();
        let lines: Vec<_> = lines.iter().map(|line| line.text).collect();
        assert_eq!(lines, ["- a", "**d**", "### e", ""]);
    }

    #[test]
    fn an_indented_shell_comment_ends_no_section() {
        let lines = section("## Gates\n- a\n\n    # why\n- b\n", "gates").unwrap();
        assert_eq!(lines.last().unwrap().text, "- b");
    }
}
