//! A Markdown document as lines, each with what the parser says that it is.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::checkbox::{self, Checkbox};
use crate::edit;
use crate::error::Problem;

const MAX_LINES: usize = 200_000;
/// The level of a line in bold that serves as a heading.
pub const BOLD: usize = 7;

#[derive(Debug)]
pub struct Page<'a> {
    pub lines: Vec<Line<'a>>,
    /// The offset of a code fence or comment that never ends.
    unclosed: Option<usize>,
}

#[derive(Debug)]
pub struct Line<'a> {
    pub offset: usize,
    pub text: &'a str,
    pub kind: Kind<'a>,
    pub purpose: Purpose,
    /// The index of the nearest heading that the line is under, other than one over criteria or in bold.
    pub section: Option<usize>,
}

#[derive(Debug)]
pub enum Kind<'a> {
    /// Empty, or a rule.
    Blank,
    Prose,
    /// In a code fence or a comment.
    Literal,
    Heading(Heading),
    Checkbox(Checkbox<'a>),
}

#[derive(Debug)]
pub struct Heading {
    pub level: usize,
    /// Without emphasis or links.
    pub text: String,
}

/// What the headings above a line say that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Unknown,
    Work,
    /// How to tell that work is done.
    Criteria,
    /// Checks of the work, or of the plan itself.
    Checks,
    /// Not to be built: what is out of scope, open questions and the like.
    Aside,
}

impl Heading {
    /// In lower case: `tasks` of `Implementation Tasks`.
    pub fn last_word(&self) -> String {
        self.text
            .rsplit(|c: char| !c.is_alphabetic())
            .find(|word| !word.is_empty())
            .unwrap_or_default()
            .to_lowercase()
    }
}

impl Purpose {
    pub fn of(label: &str) -> Self {
        let label = label.to_lowercase();
        let words = |text: &str| {
            let words = text
                .split(|c: char| !c.is_alphabetic())
                .filter(|word| !word.is_empty());
            format!(" {} ", words.collect::<Vec<_>>().join(" "))
        };
        let all = words(&label);
        let head = words(label.split([':', '(']).next().unwrap_or_default());
        let any = |phrases: &str, test: &dyn Fn(&str) -> bool| {
            phrases
                .split(',')
                .any(|phrase| test(&format!(" {phrase} ")))
        };
        let says = |phrases| any(phrases, &|phrase| all.contains(phrase));
        // `Implementation plan` is over work, and `Add a plan picker` need not be.
        let is = |phrases| any(phrases, &|phrase| head.ends_with(phrase));
        if says(
            "acceptance criteria,success criteria,completion criteria,exit criteria,done criteria",
        ) || says("definition of done,done when,complete when")
            || matches!(all.trim(), "acceptance" | "criteria")
        {
            Self::Criteria
        } else if says("validation checklist,verification checklist")
            || matches!(all.trim(), "validation" | "verification")
        {
            Self::Checks
        } else if is("out of scope,non goals,open questions,success metrics")
            || all.starts_with(" post completion ")
        {
            Self::Aside
        } else if is("tasks,todo,todos,to do,plan,backlog,stories,steps,roadmap,task list")
            || says("phase,priority,milestone")
            || all.starts_with(" tasks ")
        {
            Self::Work
        } else {
            Self::Unknown
        }
    }
}

impl<'a> Line<'a> {
    pub fn heading(&self) -> Option<&Heading> {
        if let Kind::Heading(heading) = &self.kind {
            Some(heading)
        } else {
            None
        }
    }

    pub fn checkbox(&self) -> Option<&Checkbox<'a>> {
        if let Kind::Checkbox(checkbox) = &self.kind {
            Some(checkbox)
        } else {
            None
        }
    }

    pub fn is_title(&self) -> bool {
        self.heading().is_some_and(|heading| heading.level == 1)
    }

    pub fn is_prose(&self) -> bool {
        matches!(self.kind, Kind::Prose)
    }

    pub fn may_be_work(&self) -> bool {
        matches!(self.purpose, Purpose::Work | Purpose::Unknown)
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.kind, Kind::Blank) || self.text.trim().is_empty()
    }

    pub fn end(&self) -> usize {
        self.offset + self.text.len()
    }
}

impl<'a> Page<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Problem> {
        if let Some((offset, _)) = edit::lines(text).nth(MAX_LINES) {
            let cause = format!("the file goes over the limit of {MAX_LINES} lines here");
            return Err(Problem::at(
                offset,
                cause,
                "Split it, or take out what is done",
            ));
        }
        let line = |(offset, text): (usize, &'a str)| {
            let plain = if text.trim().is_empty() {
                Kind::Blank
            } else {
                Kind::Prose
            };
            let kind = Checkbox::of_item(text).map_or(plain, Kind::Checkbox);
            Line {
                offset,
                text,
                kind,
                purpose: Purpose::Unknown,
                section: None,
            }
        };
        let mut page = Self {
            lines: edit::lines(text).map(line).collect(),
            unclosed: None,
        };
        page.find_blocks();
        page.find_purposes();
        Ok(page)
    }

    pub fn checkboxes(&self) -> impl Iterator<Item = (&Line<'a>, &Checkbox<'a>)> + Clone {
        self.lines
            .iter()
            .filter_map(|line| Some((line, line.checkbox()?)))
    }

    /// The heading of the line's [section](Line::section).
    pub fn heading_over(&self, line: &Line) -> Option<&Heading> {
        self.lines[line.section?].heading()
    }

    /// How the file ticks a box.
    pub fn tick(&self) -> &'a str {
        let ticked = self
            .checkboxes()
            .find(|(_, checkbox)| checkbox.done == Some(true));
        ticked.map_or("x", |(_, checkbox)| checkbox.sign.trim())
    }

    /// What may have been meant as a story, and cannot be one.
    pub fn doubts(&self) -> impl Iterator<Item = Problem> + use<> {
        let is_stray = |line: &&Line| line.is_prose() && checkbox::has_stray_box(line.text);
        let stray = self.lines.iter().find(is_stray).map(|line| {
            let remedy = "To have it done, write `- [ ] What to do`";
            Problem::at(line.offset, "this box is not read as a story", remedy)
        });
        stray.into_iter().chain(self.hidden_boxes())
    }

    /// A code fence or comment that never ends, and has boxes after it.
    pub fn hidden_boxes(&self) -> Option<Problem> {
        let offset = self.unclosed?;
        let is_hidden =
            |line: &Line| line.offset > offset && Checkbox::of_item(line.text).is_some();
        let cause = "this code fence or comment never ends, so no box after it counts";
        self.lines
            .iter()
            .any(is_hidden)
            .then(|| Problem::at(offset, cause, "Close it"))
    }

    /// The parser is given the lines without their indentation. In a plan that shows what belongs to a task, and
    /// it is typed too loosely to mean code, or to say where a code fence ends.
    fn find_blocks(&mut self) {
        let mut flush = String::new();
        let mut starts = Vec::with_capacity(self.lines.len());
        for line in &self.lines {
            starts.push(flush.len());
            let block = checkbox::after_bullet(line.text).filter(|rest| opens_literal(rest));
            let text = block.unwrap_or(line.text).trim();
            let (marks, words) = text.split_at(text.len() - text.trim_start_matches('#').len());
            // `##Task 1`, and one with a no-break space, are meant as headings.
            let is_heading =
                marks.len() > 1 || (marks.len() == 1 && words.starts_with(char::is_whitespace));
            flush.extend([
                marks,
                if is_heading { " " } else { "" },
                words.trim_start(),
                "\n",
            ]);
        }
        let lines_of = |span: &Range<usize>| {
            starts.partition_point(|&start| start <= span.start) - 1
                ..starts.partition_point(|&start| start < span.end)
        };
        let mut events = Parser::new(&flush).into_offset_iter();
        while let Some((event, span)) = events.next() {
            let lines = lines_of(&span);
            let source = flush[span.clone()].trim_end();
            let first = lines.start;
            let is_whole_line = span.start == starts[lines.start];
            match event {
                Event::Start(Tag::CodeBlock(_)) if is_whole_line => {
                    self.set_literal(
                        lines.clone(),
                        lines.len() > 1 && source.ends_with(&source[..3]),
                    );
                }
                Event::Start(Tag::HtmlBlock) if source.starts_with("<!--") => {
                    self.set_literal(lines, source.contains("-->"));
                }
                Event::Rule if is_whole_line => self.lines[first].kind = Kind::Blank,
                // Three dashes under a line are seldom meant to make it a heading.
                Event::Start(Tag::Heading { .. }) if source.ends_with("\n---") => {
                    self.lines[lines.end - 1].kind = Kind::Blank;
                }
                Event::Start(Tag::Heading { level, .. }) if is_whole_line && lines.len() <= 2 => {
                    let text = plain_text(&mut events, TagEnd::Heading(level));
                    self.set_heading(
                        first,
                        Heading {
                            level: level as usize,
                            text,
                        },
                    );
                    self.lines[first + 1..lines.end]
                        .iter_mut()
                        .for_each(|underline| underline.kind = Kind::Blank);
                }
                Event::Start(Tag::Strong)
                    if self.lines[first].text.trim().trim_end_matches(':') == source =>
                {
                    self.set_heading(
                        first,
                        Heading {
                            level: BOLD,
                            text: plain_text(&mut events, TagEnd::Strong),
                        },
                    );
                }
                _ => {}
            }
        }
    }

    fn set_literal(&mut self, lines: Range<usize>, is_closed: bool) {
        if !is_closed {
            self.unclosed = Some(self.lines[lines.start].offset);
        }
        self.lines[lines]
            .iter_mut()
            .for_each(|line| line.kind = Kind::Literal);
    }

    fn set_heading(&mut self, index: usize, heading: Heading) {
        if let kind @ Kind::Prose = &mut self.lines[index].kind {
            *kind = Kind::Heading(heading);
        }
    }

    fn find_purposes(&mut self) {
        /// The level of a line such as `Acceptance criteria:` or `<success_criteria>`.
        const LABEL: usize = BOLD + 1;
        struct Outer {
            index: usize,
            level: usize,
            purpose: Purpose,
            /// The headings under it group criteria. Those under `Stories and acceptance criteria` are stories.
            has_only_criteria: bool,
        }
        let title = self.lines.iter().position(Line::is_title);
        let mut above: Vec<Outer> = Vec::new();
        for (index, line) in self.lines.iter_mut().enumerate() {
            let label = match &line.kind {
                _ if checkbox::indent_width(line.text) >= 2 => None,
                Kind::Heading(heading) => Some((heading.level, heading.text.as_str())),
                Kind::Prose if line.text.trim_end().ends_with([':', '>']) => {
                    Some((LABEL, line.text))
                }
                _ => None,
            };
            if let Some((level, label)) = label {
                above.retain(|outer| outer.level < level);
                let purpose = match Purpose::of(label) {
                    Purpose::Unknown
                        if above.last().is_some_and(|outer| outer.has_only_criteria) =>
                    {
                        Purpose::Criteria
                    }
                    // "# Open questions" may be what the whole document is about.
                    purpose if title == Some(index) && purpose != Purpose::Work => Purpose::Unknown,
                    purpose => purpose,
                };
                let has_only_criteria =
                    purpose == Purpose::Criteria && !label.to_lowercase().contains("stories");
                above.push(Outer {
                    index,
                    level,
                    purpose,
                    has_only_criteria,
                });
            }
            let mut purposes = above.iter().rev().map(|outer| outer.purpose);
            line.purpose = purposes
                .find(|&purpose| purpose != Purpose::Unknown)
                .unwrap_or(Purpose::Unknown);
            let is_section = |outer: &&Outer| {
                outer.index < index && outer.level < BOLD && outer.purpose != Purpose::Criteria
            };
            line.section = above.iter().rfind(is_section).map(|outer| outer.index);
        }
    }
}

/// `Phase 2: Storage`
pub fn is_phase(title: &str) -> bool {
    let mut words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let kinds = ["phase", "step", "stage", "milestone", "sprint"];
    words
        .next()
        .is_some_and(|word| kinds.iter().any(|kind| word.eq_ignore_ascii_case(kind)))
        && words
            .next()
            .is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit()))
}

fn opens_literal(text: &str) -> bool {
    ["```", "~~~", "<!--"]
        .iter()
        .any(|start| text.starts_with(start))
}

/// The words of the events up to `end`.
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
