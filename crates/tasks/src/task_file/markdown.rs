//! Plans in Markdown, whose stories are checkboxes (`checklist`) or sections (`sections`).

mod checkbox;
mod checklist;
mod introduction;
mod layout;
mod page;
mod plan_or_task;
mod sections;
mod surroundings;

use std::collections::HashMap;

use ralph_model::StoryId;
use ralph_model::plan::Layout;
use regex::regex;

pub use self::layout::layout;
use self::page::{Line, Page};
pub use self::plan_or_task::{holds_stories, is_named_as_a_task};
use super::outline::{self, Addition, Outline, StoryDraft, StoryEntry};
use super::{MAX_STORIES, dependencies};
use crate::edit::{self, Edit, Side};
use crate::error::Problem;
use crate::syntax::markdown;

pub fn outline(text: &str, layout: &Layout) -> Result<Outline, Problem> {
    let page = Page::parse(text)?;
    let (mut outline, outside) = match layout {
        Layout::Sections => sections::outline(&page),
        _ => checklist::outline(&page, layout),
    };
    if let Some(excess) = outline.drafts.get(MAX_STORIES) {
        return Err(outline::too_many_stories(excess.entry.span.start));
    }
    outline.warnings.extend(page.warnings());
    if outline.drafts.is_empty() && outline.faults.is_empty() {
        let none = || {
            Problem::at(
                0,
                "no stories found",
                "Write each as a checkbox: `- [ ] What to do`",
            )
        };
        return Err(outline.warnings.pop().unwrap_or_else(none));
    }
    let start = outline
        .drafts
        .first()
        .map_or(0, |draft| draft.entry.span.start);
    let above = &page.lines[..page.lines.partition_point(|line| line.offset < start)];
    outline.plan = introduction::read(above);
    surroundings::add(&mut outline, &page, &outside);
    if *layout != Layout::Plain {
        add_stated_dependencies(&mut outline.drafts);
    }
    Ok(outline)
}

/// Follows `(depends on T003, T004)` and `**Dependencies:** US-1` for as long as they name stories.
fn add_stated_dependencies(drafts: &mut [StoryDraft]) {
    let lead =
        regex!(r"(?im)(?:^[-*_\s]*|\()(?:depends on|dependencies|blocked by)[*_:\s]+([^()\n]+)");
    let known: HashMap<_, _> = drafts
        .iter()
        .enumerate()
        .map(|(index, draft)| (dependencies::loose(draft.story.id.as_str()), index))
        .collect();
    let find = |word: &str| {
        ["", "task-", "story-"]
            .iter()
            .find_map(|kind| known.get(&format!("{kind}{word}")))
    };
    for index in 0..drafts.len() {
        let StoryDraft { story, parent, .. } = &drafts[index];
        let text = format!("{}\n{}", story.title, story.description).to_lowercase();
        if !text.contains("depend") && !text.contains("blocked by") {
            continue;
        }
        let mut others = Vec::new();
        for list in lead.captures_iter(&text).filter_map(|found| found.get(1)) {
            let words = list
                .as_str()
                .split([' ', ','])
                .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
            let words = words.filter(|word| {
                !matches!(*word, "" | "and" | "task" | "tasks" | "story" | "stories")
            });
            others.extend(words.map_while(find).copied());
        }
        // What a story is part of waits for the story.
        others.retain(|&other| other != index && Some(other) != *parent);
        let others: Vec<StoryId> = others
            .iter()
            .map(|&other| drafts[other].story.id.clone())
            .collect();
        drafts[index].story.depends_on = others;
    }
}

/// Returns an edit to `text` that keeps what the story's text `theirs` has added, as a note of the story at `ours`.
/// There is none if anything was taken away.
pub fn copy_notes(layout: &Layout, text: &str, ours: &StoryEntry, theirs: &str) -> Option<Edit> {
    match layout {
        Layout::Sections => sections::copy_notes(text, ours, theirs),
        _ => checklist::copy_notes(text, ours, theirs),
    }
}

/// Returns edits to `text` that bring stories over from `found`.
pub fn copy_stories(layout: &Layout, text: &str, found: &str, additions: &[Addition]) -> Vec<Edit> {
    let newline = edit::newline(text);
    let gap = newline.repeat(if *layout == Layout::Sections { 2 } else { 1 });
    let copy = |addition: &Addition| {
        let lines: Vec<_> = edit::lines(&found[addition.draft.entry.span.clone()])
            .map(|(_, line)| line)
            .collect();
        let story = lines.join(newline);
        let span = &addition.neighbour.span;
        match addition.side {
            Side::Before => Edit::insert(span.start, format!("{story}{gap}")),
            Side::After => Edit::insert(span.end, format!("{gap}{story}")),
        }
    };
    additions.iter().map(copy).collect()
}

/// Returns whether two versions of a document differ only in what a formatter changes.
pub fn has_same_wording(one: &str, other: &str) -> bool {
    one.lines().fold(0, digest_wording) == other.lines().fold(0, digest_wording)
}

/// Continues `digest` over a `line`. It leaves out what a formatter changes: spaces, the bullet, escapes, the sign
/// for emphasis, and the length of a table's rule.
fn digest_wording(digest: u64, line: &str) -> u64 {
    let is_rule = line.contains('|') && !line.contains(char::is_alphanumeric);
    let words = markdown::after_bullet(line).unwrap_or(line).chars();
    let kept = words.filter(|&c| !(c.is_whitespace() || c == '\\' || (is_rule && c == '-')));
    let kept = kept.map(|c| if c == '*' { '_' } else { c });
    kept.fold(digest, |digest, c| {
        (digest ^ u64::from(c)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// Warns of open boxes that are not run, since they are no part of any story.
fn unused_boxes<'a>(lines: impl Iterator<Item = &'a Line<'a>>, remedy: &str) -> Option<Problem> {
    let mut open = lines.filter(|line| {
        line.checkbox
            .as_ref()
            .is_some_and(|checkbox| checkbox.done != Some(true))
    });
    let first = open.next()?;
    let cause = match open.count() {
        0 => "this box belongs to no story, and is not run".to_owned(),
        more => format!("this box and {more} more belong to no story, and are not run"),
    };
    Some(Problem::at(first.offset, cause, remedy))
}
