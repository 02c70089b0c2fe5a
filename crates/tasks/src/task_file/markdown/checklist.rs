//! A plan whose checkboxes are its stories: `fix_plan.md`, and the `tasks.md` of spec-kit, Kiro and OpenSpec.

use std::collections::HashMap;

use ralph_model::StoryId;
use ralph_model::plan::{Layout, Story};

use super::checkbox::{self, Checkbox, Number, bare_note};
use super::page::{Line, Page, Purpose, is_phase};
use super::{digest_wording, unused_boxes};
use crate::edit::{self, Edit};
use crate::syntax::markdown::{self, Heading};
use crate::task_file::outline::{self, Outline, StoryDraft, StoryEntry};
use crate::task_file::priority;

struct Reader<'a> {
    page: &'a Page<'a>,
    layout: &'a Layout,
    tick: &'a str,
    outline: Outline,
    /// The headings that the line is under.
    headings: Vec<&'a Heading>,
    section: usize,
    /// The indentation and index of each box that the line may be nested in.
    parents: Vec<(usize, usize)>,
    /// The index of the latest box with each number. `2.0` is `2`.
    numbers: HashMap<&'a str, usize>,
    /// The section of the latest box, if that may run beside others.
    parallel_in: Option<usize>,
    /// For each draft, the priority that its headings give.
    ranks: Vec<Option<f64>>,
    /// Numbered phases are an order, whatever priority their headings state.
    has_phases: bool,
    unused: Vec<&'a Line<'a>>,
    outside: Vec<&'a Line<'a>>,
}

/// Returns the stories, and the lines that are part of none.
pub fn outline<'a>(page: &'a Page<'a>, layout: &'a Layout) -> (Outline, Vec<&'a Line<'a>>) {
    let headings = page.lines.iter().filter_map(Line::heading);
    // In the plain layout, which stored runs have, priority alone decides.
    let keeps_order = *layout != Layout::Plain;
    let mut reader = Reader {
        page,
        layout,
        tick: page.tick(),
        outline: Outline::default(),
        headings: Vec::new(),
        section: 0,
        parents: Vec::new(),
        numbers: HashMap::new(),
        parallel_in: None,
        ranks: Vec::new(),
        has_phases: keeps_order && headings.filter(|heading| is_phase(&heading.text)).count() > 1,
        unused: Vec::new(),
        outside: Vec::new(),
    };
    for line in page.lines.iter().filter(|line| !line.is_blank()) {
        reader.leave_boxes(markdown::indent_width(line.text));
        match &line.checkbox {
            Some(checkbox) => reader.checkbox(line, checkbox),
            None => reader.other(line),
        }
    }
    let mut outline = reader.outline;
    let ranks = reader.ranks;
    let remedy = "To have one done, move it among the tasks";
    outline
        .warnings
        .extend(unused_boxes(reader.unused.into_iter(), remedy));
    if !(is_numbered(layout) || (keeps_order && is_in_order(&ranks))) {
        for (draft, rank) in outline.drafts.iter_mut().zip(ranks) {
            draft.rank = rank.unwrap_or(priority::MEDIUM);
        }
    }
    (outline, reader.outside)
}

impl<'a> Reader<'a> {
    fn checkbox(&mut self, line: &'a Line<'a>, checkbox: &Checkbox<'a>) {
        let is_numbered = is_numbered(self.layout);
        let number = Number::of(checkbox.title).filter(|_| is_numbered);
        let is_unused = match self.layout {
            Layout::Plain => false,
            Layout::Checklist => line.purpose == Purpose::Aside,
            _ => !line.may_be_work() && number.is_none(),
        };
        if is_unused && self.parents.is_empty() {
            self.unused.push(line);
            return self.other(line);
        }
        // Kiro's signs for a task that is under way, or queued.
        let is_begun = *self.layout == Layout::Kiro && matches!(checkbox.sign, "-" | "~");
        let Some(done) = checkbox.done.or(is_begun.then_some(false)) else {
            return self.outline.faults.push(checkbox.unclear(line.offset));
        };
        let by_number = || {
            self.numbers
                .get(number.as_ref()?.id.rsplit_once('.')?.0)
                .copied()
        };
        let parent = self
            .parents
            .last()
            .map(|&(_, index)| index)
            .or_else(by_number);
        let index = self.outline.drafts.len();
        self.parents
            .push((markdown::indent_width(line.text), index));

        let mut story = match (&number, checkbox::leading_id(checkbox.title)) {
            (Some(number), _) => Story::new(number.id, number.title),
            (None, Some(id)) => Story::new(StoryId::from(id), checkbox.title),
            (None, None) => Story::new(outline::derive_id(checkbox.title), checkbox.title),
        };
        story.done = done;
        story.notes = bare_note(checkbox.note).to_owned();
        let section = self.page.heading_over(line);
        let section = section
            .filter(|heading| is_numbered && heading.level > 1)
            .map(|heading| &heading.text);
        let whole = parent
            .map(|parent| &self.outline.drafts[parent].story.title)
            .or(section);
        story.description = whole.map_or_else(String::new, |whole| outline::part_of(whole, ""));
        if is_numbered {
            story.batch = self.batch(number.as_ref().is_some_and(|number| number.is_parallel));
        }
        self.numbers.extend(
            number.map(|number| (number.id.strip_suffix(".0").unwrap_or(number.id), index)),
        );

        let entry = StoryEntry {
            span: line.offset..line.end(),
            derived_id: true,
            digest: digest_wording(0, checkbox.title),
            switches: vec![checkbox.switch(line.offset, done, self.tick)],
        };
        let mut ranked = self
            .headings
            .iter()
            .rev()
            .filter(|heading| !(self.has_phases && is_phase(&heading.text)));
        self.ranks
            .push(ranked.find_map(|heading| priority::of_heading(&heading.text)));
        self.outline.drafts.push(StoryDraft {
            parent,
            ..StoryDraft::new(story, entry, self.section)
        });
    }

    /// Returns the next story's batch. Numbered tasks go one by one, except neighbours that are marked as parallel.
    fn batch(&mut self, is_parallel: bool) -> u32 {
        let previous =
            std::mem::replace(&mut self.parallel_in, is_parallel.then_some(self.section));
        let latest = self
            .outline
            .drafts
            .last()
            .map_or(0, |draft| draft.story.batch);
        latest + u32::from(!is_parallel || previous != self.parallel_in)
    }

    /// Adds a line that is not a story to the box that it is indented under, or else to the frame.
    fn other(&mut self, line: &'a Line<'a>) {
        if let Some(&(_, index)) = self.parents.last() {
            let is_latest = index + 1 == self.outline.drafts.len();
            let StoryDraft { story, entry, .. } = &mut self.outline.drafts[index];
            if !story.description.is_empty() {
                story.description.push('\n');
            }
            story.description.push_str(line.text.trim());
            entry.digest = digest_wording(entry.digest, line.text);
            if is_latest {
                entry.span.end = line.end();
            }
            return;
        }
        self.outside.push(line);
        self.outline.frame = digest_wording(self.outline.frame, line.text);
        if let Some(heading) = line.heading() {
            self.section += 1;
            self.headings.retain(|outer| outer.level < heading.level);
            self.headings.push(heading);
        }
    }

    /// Closes the boxes that a line at `indent` is not nested in. One stray space does not nest a line.
    fn leave_boxes(&mut self, indent: usize) {
        self.parents.retain(|(outer, _)| indent >= outer + 2);
    }
}

fn is_numbered(layout: &Layout) -> bool {
    matches!(layout, Layout::Numbered | Layout::Kiro)
}

/// Returns whether the author has sorted the file by priority, so that a section without one is where it belongs.
fn is_in_order(ranks: &[Option<f64>]) -> bool {
    let mut stated = ranks.iter().flatten();
    stated.clone().is_sorted() && stated.clone().next() != stated.next_back()
}

/// Returns an edit to `text` that appends to the line at `ours` what the story's text `theirs` has added.
pub fn copy_notes(text: &str, ours: &StoryEntry, theirs: &str) -> Option<Edit> {
    let mut our_lines = edit::lines(&text[ours.span.clone()]).map(|(_, line)| line.trim_end());
    let mut their_lines = edit::lines(theirs).map(|(_, line)| line.trim_end());
    let our_line = our_lines.next()?;
    let their_line = their_lines.next()?;
    let our_item = Checkbox::of_item(our_line)?;
    let their_item = Checkbox::of_item(their_line)?;
    let words = |item: &Checkbox| format!("{}{}", item.title, item.note);
    let mut note = words(&their_item)
        .strip_prefix(&words(&our_item))?
        .to_owned();

    let mut unseen = our_lines
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .peekable();
    for line in their_lines.map(str::trim).filter(|line| !line.is_empty()) {
        if unseen.next_if_eq(&line).is_none() {
            note.extend([" ", markdown::after_bullet(line).unwrap_or(line)]);
        }
    }
    if unseen.next().is_some() {
        return None;
    }
    // The title, and with it the id, must read the same afterwards.
    if Checkbox::of_item(&format!("{our_line}{note}"))?.title != our_item.title {
        note = format!(" — note: {}", bare_note(&note));
    }
    Some(Edit::insert(ours.span.start + our_line.len(), note))
}
