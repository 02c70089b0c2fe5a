//! A plan in Markdown as lines, each with its checkbox and what its headings say that it is for.

use super::checkbox::{self, Checkbox};
use crate::edit;
use crate::error::Problem;
use crate::syntax::markdown::{self, BOLD, Heading, Kind, Markdown};
use crate::task_file::keywords;

const MAX_LINES: usize = 200_000;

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
    pub kind: Kind,
    pub checkbox: Option<Checkbox<'a>>,
    pub purpose: Purpose,
    /// The index of the nearest heading that the line is under, other than one over criteria or in bold.
    pub section: Option<usize>,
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

/// Returns a heading's last word in lower case: `tasks` of `Implementation Tasks`.
pub fn last_word(heading: &Heading) -> String {
    let word = keywords::words(&heading.text).next_back();
    word.unwrap_or_default().to_lowercase()
}

impl Purpose {
    pub fn of(label: &str) -> Self {
        let label = label.to_lowercase();
        let words = |text| format!(" {} ", Vec::from_iter(keywords::words(text)).join(" "));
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

impl Line<'_> {
    pub fn heading(&self) -> Option<&Heading> {
        match &self.kind {
            Kind::Heading(heading) => Some(heading),
            _ => None,
        }
    }

    pub fn is_title(&self) -> bool {
        self.heading().is_some_and(|heading| heading.level == 1)
    }

    pub fn is_prose(&self) -> bool {
        self.kind == Kind::Prose && self.checkbox.is_none()
    }

    pub fn may_be_work(&self) -> bool {
        matches!(self.purpose, Purpose::Work | Purpose::Unknown)
    }

    pub fn is_blank(&self) -> bool {
        self.kind == Kind::Blank || self.text.trim().is_empty()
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
        let Markdown { lines, unclosed } = Markdown::parse(text);
        let line = |markdown::Line { offset, text, kind }| {
            let may_have_box = matches!(kind, Kind::Prose | Kind::Heading(_));
            let checkbox = Checkbox::of_item(text).filter(|_| may_have_box);
            Line {
                offset,
                text,
                kind: if checkbox.is_some() {
                    Kind::Prose
                } else {
                    kind
                },
                checkbox,
                purpose: Purpose::Unknown,
                section: None,
            }
        };
        let lines = lines.into_iter().map(line).collect();
        let mut page = Self { lines, unclosed };
        page.find_purposes();
        Ok(page)
    }

    pub fn checkboxes(&self) -> impl Iterator<Item = (&Line<'a>, &Checkbox<'a>)> + Clone {
        self.lines
            .iter()
            .filter_map(|line| Some((line, line.checkbox.as_ref()?)))
    }

    /// Returns the heading of the line's [section](Line::section).
    pub fn heading_over(&self, line: &Line) -> Option<&Heading> {
        self.lines[line.section?].heading()
    }

    /// Returns how the file ticks a box.
    pub fn tick(&self) -> &'a str {
        let ticked = self
            .checkboxes()
            .find(|(_, checkbox)| checkbox.done == Some(true));
        ticked.map_or("x", |(_, checkbox)| checkbox.sign.trim())
    }

    /// Returns warnings about boxes that may have been meant as stories, and cannot be.
    pub fn warnings(&self) -> impl Iterator<Item = Problem> + use<> {
        let is_stray = |line: &&Line| line.is_prose() && checkbox::has_stray_box(line.text);
        let stray = self.lines.iter().find(is_stray).map(|line| {
            let remedy = "To have it done, write `- [ ] What to do`";
            Problem::at(line.offset, "this box is not read as a story", remedy)
        });
        stray.into_iter().chain(self.hidden_boxes())
    }

    /// Reports a code fence or comment that never ends, and has boxes after it.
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
                _ if markdown::indent_width(line.text) >= 2 => None,
                Kind::Heading(heading) => Some((heading.level, heading.text.as_str())),
                _ if line.is_prose() && line.text.trim_end().ends_with([':', '>']) => {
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

/// Returns whether `title` begins like `Phase 2: Storage`.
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
