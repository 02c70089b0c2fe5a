//! A task file as a format's reader sees it: the stories, and where in the text each one is.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use jiff::Timestamp;
use ralph_model::plan::{Plan, Story};
use ralph_model::{StoryId, text};

use super::MAX_STORIES;
use crate::edit::Side;
use crate::error::Problem;

const PART_OF: &str = "Part of: ";

#[derive(Debug, Default)]
pub struct Outline {
    /// The plan without its stories.
    pub plan: Plan,
    /// The stories in the order of the file.
    pub drafts: Vec<StoryDraft>,
    /// A digest of what the file says outside its stories.
    pub frame: u64,
    /// Why each story that is not among the drafts could not be read.
    pub faults: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

/// A story whose dependencies have not been checked.
#[derive(Debug)]
pub struct StoryDraft {
    pub story: Story,
    pub entry: StoryEntry,
    /// The story's priority. Lower goes first.
    pub rank: f64,
    /// Within a rank, the oldest goes first, and one without a date last.
    pub created: Option<Timestamp>,
    /// The list or section that it is in; only good for comparing with its neighbours'.
    pub list: usize,
    /// The draft, by index, that it is a part of, and that therefore waits for it.
    pub parent: Option<usize>,
}

impl StoryDraft {
    pub fn new(story: Story, entry: StoryEntry, list: usize) -> Self {
        Self {
            story,
            entry,
            rank: 0.0,
            created: None,
            list,
            parent: None,
        }
    }
}

/// Puts `drafts` in the order of work.
pub fn sort(drafts: &mut [StoryDraft]) {
    let age = |draft: &StoryDraft| draft.created.unwrap_or(Timestamp::MAX);
    drafts.sort_by(|a, b| a.rank.total_cmp(&b.rank).then_with(|| age(a).cmp(&age(b))));
}

/// Where and how a story is written in the file.
#[derive(Clone, Debug)]
pub struct StoryEntry {
    pub span: Range<usize>,
    /// Whether Ralph made the id, which then yields to one that the file states.
    pub derived_id: bool,
    /// A digest of all that the story says, markers and notes aside.
    pub digest: u64,
    pub switches: Vec<Switch>,
}

/// A marker, with its text for either state. One that the story lacks has an empty span.
#[derive(Clone, Debug)]
pub struct Switch {
    pub span: Range<usize>,
    pub is_done: bool,
    open: String,
    done: String,
}

impl Switch {
    /// Makes a marker that reads `same` in the state `is_done`, and `other` in the other state.
    pub fn new(span: Range<usize>, is_done: bool, same: &str, other: &str) -> Self {
        Self {
            span,
            is_done,
            open: if is_done { other } else { same }.to_owned(),
            done: if is_done { same } else { other }.to_owned(),
        }
    }
}

impl Outline {
    /// Numbers the derived ids that would clash, in the order of the file.
    pub fn number_repeated_ids(&mut self) {
        if !self.drafts.iter().any(|draft| draft.entry.derived_id) {
            return;
        }
        let stated = self.drafts.iter().filter(|draft| !draft.entry.derived_id);
        let mut taken: HashSet<StoryId> = stated.map(|draft| draft.story.id.clone()).collect();
        let mut uses = HashMap::new();
        for draft in self.drafts.iter_mut().filter(|it| it.entry.derived_id) {
            let base = draft.story.id.clone();
            while !taken.insert(draft.story.id.clone()) {
                let number = uses.entry(base.clone()).or_insert(1);
                *number += 1;
                draft.story.id = format!("{base}-{number}").into();
            }
        }
    }
}

/// Returns an id that depends on the title alone, so that it outlasts marks, notes and new neighbours.
pub fn derive_id(title: &str) -> StoryId {
    let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
    let hash = text::digest32(title.as_bytes());
    let slug = text::slug(&title);
    let words: Vec<_> = slug.split('-').take(4).collect();
    format!("{}-{:04x}", words.join("-"), (hash >> 16) ^ (hash & 0xffff)).into()
}

/// Returns the description of a story that is a part of the work called `whole`.
pub fn part_of(whole: &str, description: &str) -> String {
    let described = format!("{PART_OF}{}\n{description}", text::head(whole, 200));
    described.trim_end().to_owned()
}

/// Splits a description into the whole that [`part_of`] named in it, if any, and the rest.
pub fn split_part_of(description: &str) -> (Option<&str>, &str) {
    let Some(named) = description.strip_prefix(PART_OF) else {
        return (None, description);
    };
    let (whole, rest) = named.split_once('\n').unwrap_or((named, ""));
    (Some(whole), rest)
}

pub fn too_many_stories(offset: usize) -> Problem {
    let cause = format!("the file goes over the limit of {MAX_STORIES} stories here");
    Problem::at(offset, cause, "Split it, or take out what is done")
}

/// Rewrites every marker of `entries[index]`, and moves all spans along.
pub fn set_switches(text: &mut String, entries: &mut [StoryEntry], index: usize, done: bool) {
    for n in 0..entries[index].switches.len() {
        let switch = &mut entries[index].switches[n];
        let spelling = if done { &switch.done } else { &switch.open };
        let old = switch.span.clone();
        let new = old.start..old.start + spelling.len();
        text.replace_range(old.clone(), spelling);
        switch.is_done = done;
        if new == old {
            continue;
        }
        let shift = |span: &mut Range<usize>| {
            for offset in [&mut span.start, &mut span.end] {
                if *offset >= old.end {
                    *offset = *offset - old.end + new.end;
                }
            }
        };
        for entry in entries.iter_mut() {
            shift(&mut entry.span);
            entry
                .switches
                .iter_mut()
                .for_each(|switch| shift(&mut switch.span));
        }
        entries[index].switches[n].span = new;
    }
}

/// A story from an agent's copy of the file, and the story of ours that it goes next to.
#[derive(Debug)]
pub struct Addition<'a> {
    pub draft: &'a StoryDraft,
    pub neighbour: &'a StoryEntry,
    pub side: Side,
}
