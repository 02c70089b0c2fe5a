//! A plan in which a task or story heading is one story, and its boxes are its criteria: ralphex's, and PRDs.

mod label;

use std::collections::HashSet;

use ralph_model::plan::Story;
use ralph_model::text;
use regex::{Match, regex};

use self::label::Label;
use super::checkbox::{Checkbox, Number, bare_note};
use super::page::{Line, Page, Purpose, last_word};
use super::{digest_wording, unused_boxes};
use crate::edit::{self, Edit};
use crate::error::Problem;
use crate::syntax::jsonc;
use crate::syntax::markdown::{self, BOLD, Heading, Kind};
use crate::task_file::details;
use crate::task_file::keywords::means_done;
use crate::task_file::outline::{self, Outline, StoryDraft, StoryEntry, Switch};

/// Begins a line that holds an agent's note, which is no part of what the story asks for.
const NOTE: &str = "Note from the agent: ";

/// A story's heading and what is under it.
#[derive(Debug)]
pub struct Section<'a> {
    /// The index of the heading's line.
    index: usize,
    line: &'a Line<'a>,
    heading: &'a Heading,
    /// Without the lines of the stories in it.
    body: Vec<&'a Line<'a>>,
    /// Where it ends, or the first story in it begins.
    end: usize,
    parent: Option<usize>,
    has_parts: bool,
}

impl<'a> Section<'a> {
    pub fn checkboxes(&self) -> impl Iterator<Item = (&'a Line<'a>, &'a Checkbox<'a>)> {
        self.body
            .iter()
            .filter_map(|&line| Some((line, line.checkbox.as_ref()?)))
    }

    fn has_checkboxes(&self) -> bool {
        self.checkboxes().next().is_some()
    }

    /// Returns whether the section would be a story even as the only one.
    pub fn stands_alone(&self) -> bool {
        let is_numbered = Label::of(&self.heading.text).id.is_some();
        own_box(self.line).is_some() || (is_numbered && self.has_checkboxes())
    }

    fn is_set_aside(&self) -> bool {
        status(self).is_some_and(|(_, word)| means_set_aside(word.as_str()))
    }

    fn is_ended_by(&self, line: &Line, heading: &Heading, is_story: bool) -> bool {
        let is_its_criteria = heading.level == self.heading.level
            && line.purpose == Purpose::Criteria
            && !self.has_checkboxes();
        heading.level <= self.heading.level
            && (is_story || (heading.level != BOLD && !is_its_criteria))
    }
}

/// Returns the sections that are stories.
pub fn find<'a>(page: &'a Page<'a>) -> Vec<Section<'a>> {
    let kind = |heading: &Heading| Label::of(&heading.text).kind;
    // `AC-1` under `Acceptance criteria` is one of them.
    let is_labelled = |line: &Line, heading: &Heading| {
        let is_criterion =
            line.purpose == Purpose::Criteria && Purpose::of(&heading.text) != Purpose::Criteria;
        kind(heading).is_some_and(|kind| !is_criterion || label::always_names_work(&kind))
    };
    let labelled = split(page, |_, line, heading| {
        own_box(line).is_some() || is_labelled(line, heading)
    });
    // Beside `US-1` with boxes, `FR-1` or `Story 1` without any is prose.
    let with_boxes = labelled.iter().filter(|section| section.has_checkboxes());
    let kinds: HashSet<_> = with_boxes.map(|section| kind(section.heading)).collect();
    let unlabelled = if kinds.is_empty() {
        unlabelled_stories(page)
    } else {
        HashSet::new()
    };
    let is_story = |section: &&Section| {
        let kind = kind(section.heading);
        let has_story_kind = match kinds.is_empty() {
            true => {
                unlabelled.is_empty() && kind.is_some_and(|kind| label::always_names_work(&kind))
            }
            false => kinds.contains(&kind),
        };
        own_box(section.line).is_some()
            || (has_story_kind && (section.has_checkboxes() || !section.has_parts))
    };
    let stories: HashSet<_> = labelled
        .iter()
        .filter(is_story)
        .map(|section| section.index)
        .collect();
    split(page, |index, _, _| {
        stories.contains(&index) || unlabelled.contains(&index)
    })
}

/// Returns the headings that are stories by their place, if there are several: those with boxes under `Acceptance
/// criteria`, and numbered ones under `Tasks` whose boxes have no numbers of their own.
fn unlabelled_stories(page: &Page) -> HashSet<usize> {
    let is_story = |(line, checkbox): (&Line, &Checkbox)| {
        let index = line.section?;
        let heading = page.lines[index]
            .heading()
            .filter(|heading| heading.level > 1)?;
        let is_listed = || {
            let above = page.heading_over(&page.lines[index])?;
            Some(above.level > 1 && matches!(&*last_word(above), "tasks" | "stories" | "steps"))
        };
        let is_numbered =
            || Number::of(&heading.text).is_some() && Number::of(checkbox.title).is_none();
        (line.purpose == Purpose::Criteria || (is_listed() == Some(true) && is_numbered()))
            .then_some(index)
    };
    let headings: HashSet<_> = page.checkboxes().filter_map(is_story).collect();
    if headings.len() > 1 {
        headings
    } else {
        HashSet::new()
    }
}

fn split<'a>(
    page: &'a Page<'a>,
    is_story: impl Fn(usize, &Line, &Heading) -> bool,
) -> Vec<Section<'a>> {
    let mut sections = Vec::<Section>::new();
    let mut open = Vec::<usize>::new();
    for (index, line) in page.lines.iter().enumerate() {
        if let Some(heading) = line.heading() {
            let is_emphasis =
                heading.level == BOLD && open.iter().any(|&n| sections[n].heading.level < BOLD);
            let is_story = !is_emphasis && is_story(index, line, heading);
            while open
                .pop_if(|n| sections[*n].is_ended_by(line, heading, is_story))
                .is_some()
            {}
            if is_story {
                let parent = open.last().copied();
                if let Some(parent) = parent {
                    sections[parent].has_parts = true;
                }
                open.push(sections.len());
                sections.push(Section {
                    index,
                    line,
                    heading,
                    body: Vec::new(),
                    end: line.end(),
                    parent,
                    has_parts: false,
                });
                continue;
            }
        }
        if let Some(section) = open.last().map(|&n| &mut sections[n]) {
            section.body.push(line);
            if !line.is_blank() && !section.has_parts {
                section.end = line.end();
            }
        }
    }
    sections
}

/// Returns the stories, and the lines that are part of none.
pub fn outline<'a>(page: &'a Page<'a>) -> (Outline, Vec<&'a Line<'a>>) {
    let sections = find(page);
    let tick = page.tick();
    let mut outline = Outline::default();
    let mut draft_of = Vec::with_capacity(sections.len());
    let mut set_aside = Vec::new();
    for section in &sections {
        let parent = section.parent.and_then(|parent| draft_of[parent]);
        draft_of.push(match draft(section, tick, &mut outline.warnings) {
            Ok(draft) if !draft.story.done && section.is_set_aside() => {
                set_aside.push((section.line.offset, draft.story.id));
                outline.frame = jsonc::hash((outline.frame, draft.entry.digest));
                None
            }
            Ok(mut draft) => {
                if let Some(parent) = section.parent {
                    let whole = Label::of(&sections[parent].heading.text).title;
                    draft.story.description = outline::part_of(whole, &draft.story.description);
                }
                if Label::of(&section.heading.text).is_a_step() {
                    draft.story.batch = outline.drafts.len() as u32 + 1;
                }
                outline.drafts.push(StoryDraft { parent, ..draft });
                Some(outline.drafts.len() - 1)
            }
            Err(fault) => {
                outline.faults.push(fault);
                None
            }
        });
    }
    outline.warnings.truncate(1);
    if let Some(&(offset, _)) = set_aside.first() {
        let ids: Vec<_> = set_aside.iter().map(|(_, id)| id.as_str()).collect();
        let cause = format!(
            "work that is deferred or cancelled is not run: {}",
            text::first_few(&ids)
        );
        outline.warnings.push(Problem::at(
            offset,
            cause,
            "To have it done, change its status",
        ));
    }
    let lines = sections
        .iter()
        .flat_map(|section| section.body.iter().chain([&section.line]));
    let in_stories: HashSet<_> = lines.map(|line| line.offset).collect();
    let frame = || {
        page.lines
            .iter()
            .filter(|line| !line.is_blank() && !in_stories.contains(&line.offset))
    };
    outline.frame = frame().fold(outline.frame, |digest, line| {
        digest_wording(digest, line.text)
    });
    outline.warnings.extend(unused_boxes(
        frame(),
        "To have one done, move it under a task's heading",
    ));
    (outline, frame().collect())
}

fn draft(
    section: &Section,
    tick: &str,
    warnings: &mut Vec<Problem>,
) -> Result<StoryDraft, Problem> {
    let label = Label::of(&section.heading.text);
    let mut story = Story::new(
        label.id.unwrap_or_else(|| outline::derive_id(label.title)),
        label.title,
    );
    let switch = |(line, checkbox): (&Line, &Checkbox)| match checkbox.done {
        Some(done) => Ok(checkbox.switch(line.offset, done, tick)),
        None => Err(checkbox.unclear(line.offset)),
    };
    let own_box = own_box(section.line)
        .map(|checkbox| switch((section.line, &checkbox)))
        .transpose()?;
    let mut switches = section
        .checkboxes()
        .map(switch)
        .collect::<Result<Vec<_>, _>>()?;
    let own = if switches.is_empty() {
        markers(section, own_box, tick)
    } else {
        Vec::from_iter(own_box)
    };
    story.done = own.first().map_or_else(
        || switches.iter().all(|switch| switch.is_done),
        |own| own.is_done,
    );
    let says_done =
        status(section).is_some_and(|(_, word)| means_done(word.as_str()) == Some(true));
    if !story.done && (says_done || done_mark(section.line).is_some()) {
        let cause = format!("{} is called done, and its open box counts", story.id);
        warnings.push(Problem::at(
            section.line.offset,
            cause,
            "Tick its boxes if it is done",
        ));
    }

    let mut digest = digest_wording(jsonc::hash(story.id.as_str()), label.title);
    let mut prose = Vec::new();
    let mut notes = Vec::new();
    let mut box_indent = None;
    for line in &section.body {
        let indent = markdown::indent_width(line.text);
        box_indent = box_indent.filter(|outer| line.is_blank() || indent >= outer + 2);
        let is_here = |own: &&Switch| (line.offset..line.end()).contains(&own.span.start);
        if let Some(status) = own.iter().find(is_here) {
            let remark = line
                .text
                .get(status.span.end - line.offset..)
                .unwrap_or_default();
            let remark = remark.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '(');
            story
                .details
                .extend(details::detail("Status", remark.trim_end()));
            continue;
        } else if let Some(note) = line.text.strip_prefix(NOTE) {
            notes.push(note.trim());
            continue;
        }
        match (&line.checkbox, story.criteria.last_mut()) {
            (Some(checkbox), _) => {
                story.criteria.push(checkbox.title.to_owned());
                notes.extend(Some(bare_note(checkbox.note)).filter(|note| !note.is_empty()));
                box_indent = Some(indent);
            }
            _ if line.kind == Kind::Blank => {
                prose.push("");
                continue;
            }
            (_, Some(criterion)) if box_indent.is_some() => {
                criterion.extend(["\n  ", line.text.trim()])
            }
            _ => prose.push(line.text.trim_end()),
        }
        digest = digest_wording(
            digest,
            line.checkbox
                .as_ref()
                .map_or(line.text, |checkbox| checkbox.title),
        );
    }
    prose.dedup_by(|next, previous| next.is_empty() && previous.is_empty());
    // The label of the criteria, which are listed apart.
    while prose
        .pop_if(|line| line.is_empty() || is_criteria_label(line))
        .is_some()
    {}
    story.description = prose.join("\n").trim().to_owned();
    story.notes = notes.join("\n");
    switches.extend(own);
    let entry = StoryEntry {
        span: section.line.offset..section.end,
        derived_id: true,
        digest,
        switches,
    };
    Ok(StoryDraft::new(story, entry, 0))
}

fn is_criteria_label(line: &str) -> bool {
    line.split_whitespace().count() <= 3 && Purpose::of(line) == Purpose::Criteria
}

/// Returns where a heading's words begin in its line.
fn words_start(line: &str) -> usize {
    regex!(r"^\s*(\*\*|__)?#*\s*")
        .find(line)
        .map_or(0, |marks| marks.end())
}

/// Returns the box in `### [ ] US-1: Log in`.
fn own_box<'a>(heading: &Line<'a>) -> Option<Checkbox<'a>> {
    let start = words_start(heading.text);
    let stands_apart = heading.text[start..]
        .split_once(']')?
        .1
        .starts_with(char::is_whitespace);
    Checkbox::at(heading.text, start).filter(|_| stands_apart)
}

/// Returns a `✅` or `(done)` in a heading, as a marker.
fn done_mark(heading: &Line) -> Option<Switch> {
    let line = heading.text;
    let found = label::done_mark(line)?;
    let start = words_start(line);
    // After the title, what follows the mark belongs to it.
    let span = match found.start() <= start {
        true => start..line.len() - line[found.end()..].trim_start().len(),
        false => found.start()..line.trim_end().trim_end_matches(['*', '_']).len(),
    };
    let mark = line.get(span.clone())?;
    let span = heading.offset + span.start..heading.offset + span.end;
    Some(Switch::new(span, true, mark, ""))
}

/// Returns a line such as `Status: todo`, and its word.
fn status<'a>(section: &Section<'a>) -> Option<(&'a Line<'a>, Match<'a>)> {
    let status =
        regex!(r"(?i)^[-*_\s]*status[*_]*:[^a-z]*([a-z]+(?:[ _-](?:progress|started|do)\b)?)");
    let prose = section.body.iter().filter(|line| line.is_prose());
    let mut stated = prose.filter_map(|&line| Some((line, status.captures(line.text)?.get(1)?)));
    stated.find(|(_, word)| means_done(word.as_str()).is_some() || means_set_aside(word.as_str()))
}

fn means_set_aside(status: &str) -> bool {
    let words = [
        "cancelled",
        "canceled",
        "deferred",
        "skipped",
        "dropped",
        "wontfix",
    ];
    words.iter().any(|word| status.eq_ignore_ascii_case(word))
}

/// Returns the markers of a story without criteria, the one that decides first: a box or a mark in its heading, and its
/// status. Failing those, a box that the heading will get.
fn markers(section: &Section, own_box: Option<Switch>, tick: &str) -> Vec<Switch> {
    let status = status(section).and_then(|(line, word)| {
        let is_done = means_done(word.as_str())?;
        let span = line.offset + word.start()..line.offset + word.end();
        let other = if is_done { "todo" } else { "done" };
        Some(Switch::new(span, is_done, word.as_str(), other))
    });
    let in_heading = own_box.or_else(|| done_mark(section.line));
    let mut markers: Vec<_> = in_heading.into_iter().chain(status).collect();
    if markers.is_empty() {
        let start = section.line.offset + words_start(section.line.text);
        markers.push(Switch::new(start..start, false, "", &format!("[{tick}] ")));
    }
    markers
}

/// Returns an edit to `text` that appends to the story at `ours` what its text `theirs` has added under the heading.
pub fn copy_notes(text: &str, ours: &StoryEntry, theirs: &str) -> Option<Edit> {
    let body = |section| {
        edit::lines(section)
            .skip(1)
            .map(|(_, line)| words(line))
            .filter(|line| !line.is_empty())
    };
    let mut unseen = body(&text[ours.span.clone()]).peekable();
    let mut added = Vec::new();
    for line in body(theirs) {
        match unseen.peek().and_then(|ours| line.strip_prefix(ours)) {
            Some(rest) if !rest.starts_with(char::is_alphanumeric) => {
                unseen.next();
                added.push(bare_note(rest));
            }
            _ => added.push(line.strip_prefix(NOTE).unwrap_or(line)),
        }
    }
    added.retain(|note| note.contains(char::is_alphanumeric));
    let note = format!("{}{NOTE}{}", edit::newline(text).repeat(2), added.join(" "));
    (unseen.next().is_none() && !added.is_empty()).then(|| Edit::insert(ours.span.end, note))
}

/// Returns a line without its bullet and box.
fn words(line: &str) -> &str {
    let words = markdown::after_bullet(line).unwrap_or(line);
    let unboxed = Checkbox::of_item(line).and_then(|_| words.split_once(']'));
    unboxed.map_or(words, |(_, words)| words).trim()
}
