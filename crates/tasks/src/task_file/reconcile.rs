//! After a turn: keeping an agent's notes and new stories, and nothing else that it did to the file.
//!
//! What is kept is copied into our text; the agent's copy is never taken as it is.

mod pairing;

use std::collections::HashSet;

use ralph_files::encoding;
use ralph_model::plan::Story;
use ralph_model::{StoryId, text};

use self::pairing::Pairing;
use super::outline::{Addition, Outline, StoryDraft, StoryEntry};
use super::{Format, MAX_BYTES, TaskFile, dependencies, markdown, prd};
use crate::edit::{self, Edit, Side};
use crate::error::{Problem, named};
use crate::input::decode;

/// The most stories that one turn may add.
const MAX_ADDED: usize = 200;
/// The most invalid stories that are reported one by one.
const MAX_REPORTED: usize = 5;

#[derive(Clone, Debug)]
pub struct Reconciled {
    /// The file as it was, with the story's own notes, and the valid new stories, open.
    pub file: TaskFile,
    /// The agent marked its own story.
    pub claimed: bool,
    pub added: Vec<StoryId>,
    /// What was put back, in sentences. Marking its own story is not among them, nor is mere layout.
    pub undone: Vec<String>,
}

impl TaskFile {
    /// Returns what to keep of the file as it was `found` (`None`: deleted) after a turn on the story `own`.
    pub fn reconcile(&self, found: Option<&[u8]>, own: Option<&StoryId>) -> Reconciled {
        let unchanged = |undone| Reconciled {
            file: self.clone(),
            claimed: false,
            added: Vec::new(),
            undone,
        };
        let name = self.0.shown.display();
        let found = match found {
            Some(bytes) if bytes == self.bytes() => return unchanged(Vec::new()),
            Some(bytes) => bytes,
            None => return unchanged(vec![format!("{name} was deleted, and was put back.")]),
        };
        let format = Format::of(&self.0.shown);
        let compare = || -> Result<_, Problem> {
            let text = decode(
                encoding::decode_edited(self.bytes(), found)?.as_bytes(),
                MAX_BYTES,
            )?;
            let outline = format.outline(&text, &self.plan().layout)?;
            Ok(Comparison::new(self, format, &outline, &text).resolve(own))
        };
        match compare() {
            Ok(reconciled) => reconciled,
            Err(problem) => unchanged(vec![format!(
                "{name} was garbled ({}), and was put back.",
                problem.cause
            )]),
        }
    }
}

struct Comparison<'a> {
    file: &'a TaskFile,
    format: Format,
    /// In the order of the file.
    ours: Vec<(&'a Story, &'a StoryEntry)>,
    theirs: &'a Outline,
    found: &'a str,
    pairing: Pairing,
}

impl<'a> Comparison<'a> {
    fn new(file: &'a TaskFile, format: Format, theirs: &'a Outline, found: &'a str) -> Self {
        let mut ours: Vec<_> = file.0.plan.stories.iter().zip(&file.0.entries).collect();
        ours.sort_by_key(|(_, entry)| entry.span.start);
        let pairing = Pairing::new(&ours, &theirs.drafts);
        Self {
            file,
            format,
            ours,
            theirs,
            found,
            pairing,
        }
    }

    fn resolve(&self, own: Option<&StoryId>) -> Reconciled {
        let own = self
            .ours
            .iter()
            .position(|(story, _)| Some(&story.id) == own);
        let own_pair = own.and_then(|own| Some((self.ours[own], self.counterpart(own)?)));
        let claimed = own_pair.is_some_and(|((story, entry), draft)| {
            // Any of a story's flags is a claim, but not some of its boxes.
            let has_new_flag =
                self.format != Format::Markdown && marks(&draft.entry) > marks(entry);
            !story.done && (draft.story.done || has_new_flag)
        });
        let notes = own_pair.and_then(|((story, entry), draft)| self.notes(story, entry, draft));
        let mut undone = self.report(own, notes.is_some());

        let mut refusals =
            Vec::from_iter(self.theirs.faults.iter().map(|fault| fault.cause.clone()));
        let additions = self.additions(&mut refusals);
        let notes = notes.unwrap_or_default();
        let (file, added) = self
            .build(notes.clone(), &additions)
            .unwrap_or_else(|cause| {
                refusals.push(cause);
                self.build(notes, &[])
                    .unwrap_or_else(|_| (self.file.clone(), Vec::new()))
            });
        let name = self.file.0.shown.display();
        let sentence = |cause| format!("An edit to {name} was not kept: {cause}.");
        undone.extend(refusals.iter().take(MAX_REPORTED).map(sentence));
        if refusals.len() > MAX_REPORTED {
            undone.push(format!("Nor were {} more.", refusals.len() - MAX_REPORTED));
        }
        Reconciled {
            file,
            claimed,
            added,
            undone,
        }
    }

    fn counterpart(&self, ours: usize) -> Option<&'a StoryDraft> {
        self.pairing.theirs_of[ours].map(|index| &self.theirs.drafts[index])
    }

    fn notes(&self, story: &Story, ours: &StoryEntry, theirs: &StoryDraft) -> Option<Vec<Edit>> {
        let text = &self.file.0.text;
        match self.format {
            Format::Data(_) if story.notes == theirs.story.notes => None,
            Format::Data(syntax) => prd::copy_notes(syntax, text, ours, self.found, &theirs.entry),
            Format::Markdown => {
                let theirs = &self.found[theirs.entry.span.clone()];
                markdown::copy_notes(&self.file.plan().layout, text, ours, theirs)
                    .map(|edit| vec![edit])
            }
        }
    }

    /// Describes what was done to the existing stories, and to the text around them.
    fn report(&self, own: Option<usize>, kept_notes: bool) -> Vec<String> {
        let mut removed = Vec::new();
        let mut marked = Vec::new();
        let mut changed = Vec::new();
        for (index, (story, entry)) in self.ours.iter().enumerate() {
            let Some(draft) = self.counterpart(index) else {
                removed.push(story.id.as_str());
                continue;
            };
            let is_own = own == Some(index);
            if !is_own && (draft.story.done != story.done || marks(&draft.entry) != marks(entry)) {
                marked.push(story.id.as_str());
            }
            let is_changed = match self.format {
                // There, notes are part of the story's own lines, and kept only if nothing else changed.
                Format::Markdown if is_own && kept_notes => false,
                _ => {
                    draft.entry.digest != entry.digest
                        || (!is_own && draft.story.notes != story.notes)
                }
            };
            if is_changed {
                changed.push(story.id.as_str());
            }
        }
        let name = self.file.0.shown.display();
        let lists = [
            (removed, "the removal of"),
            (marked, "the new marker of"),
            (changed, "the changes to"),
        ];
        let mut undone: Vec<_> = (lists.iter().filter(|(ids, _)| !ids.is_empty()))
            .map(|(ids, what)| format!("Undid {what} {} in {name}.", text::first_few(ids)))
            .collect();
        if !self.pairing.theirs_of.iter().flatten().is_sorted() {
            undone.push(format!("Undid the new order of the stories in {name}."));
        }
        if self.theirs.frame != self.file.0.frame {
            undone.push(format!("Undid the changes to {name} outside its stories."));
        }
        undone
    }

    /// Returns the new stories that can be kept, in the order of the file.
    fn additions(&self, refusals: &mut Vec<String>) -> Vec<Addition<'a>> {
        let drafts = &self.theirs.drafts;
        let mut waiting: Vec<_> = (0..drafts.len())
            .filter(|&n| self.pairing.ours_of[n].is_none())
            .collect();
        if waiting.is_empty() {
            return Vec::new();
        }
        if waiting.len() > MAX_ADDED {
            refusals.push(format!(
                "it adds {} stories, and one turn may add {MAX_ADDED}",
                waiting.len()
            ));
            return Vec::new();
        }
        let mut names: HashSet<_> = self
            .ours
            .iter()
            .flat_map(|(story, _)| dependencies::loose_names(story))
            .collect();
        let mut accepted = Vec::new();
        // A story is taken once all that it depends on is, which no story in a cycle ever is.
        while let Some(next) = waiting
            .iter()
            .position(|&n| missing(&drafts[n].story, &names).is_none())
        {
            let index = waiting.remove(next);
            let story = &drafts[index].story;
            let [id, title] = dependencies::loose_names(story);
            if names.contains(&id) || (drafts[index].entry.derived_id && names.contains(&title)) {
                refusals.push(format!(
                    "the new story {} repeats the id or title of another",
                    named(story.id.as_str())
                ));
            } else {
                names.extend([id, title]);
                accepted.push(index);
            }
        }
        refusals.extend(waiting.iter().filter_map(|&n| {
            let story = &drafts[n].story;
            let id = named(story.id.as_str());
            let other = named(missing(story, &names)?.as_str());
            Some(format!(
                "the new story {id} depends on {other}, which is unknown, invalid or in a cycle"
            ))
        }));
        accepted.sort_unstable();
        accepted
            .into_iter()
            .filter_map(|index| self.place(index))
            .collect()
    }

    /// Puts a new story beside the nearest story of ours, if possible one in the same list.
    fn place(&self, index: usize) -> Option<Addition<'a>> {
        let drafts = &self.theirs.drafts;
        let known = |side| move |n: usize| Some((drafts[n].list, self.pairing.ours_of[n]?, side));
        let previous = (0..index).rev().find_map(known(Side::After));
        let next = (index..drafts.len()).find_map(known(Side::Before));
        let draft = &drafts[index];
        let in_its_list = [previous, next]
            .into_iter()
            .flatten()
            .find(|(list, ..)| *list == draft.list);
        let (ours, side) = match in_its_list.or(previous).or(next) {
            Some((_, ours, side)) => (ours, side),
            None => (self.ours.len().checked_sub(1)?, Side::After),
        };
        Some(Addition {
            draft,
            neighbour: self.ours[ours].1,
            side,
        })
    }

    /// Returns our file with these edits and stories, and the stories' ids. The error says why they do not fit.
    fn build(
        &self,
        mut edits: Vec<Edit>,
        additions: &[Addition],
    ) -> Result<(TaskFile, Vec<StoryId>), String> {
        let old = &self.file.0;
        let conflict = || "the new stories or notes would change those that were there".to_owned();
        if !additions.is_empty() {
            edits.extend(match self.format {
                Format::Data(syntax) => prd::copy_stories(syntax, &old.text, self.found, additions)
                    .ok_or_else(conflict)?,
                Format::Markdown => {
                    markdown::copy_stories(&old.plan.layout, &old.text, self.found, additions)
                }
            });
        }
        if edits
            .iter()
            .all(|edit| edit.span.is_empty() && edit.text.is_empty())
        {
            return Ok((self.file.clone(), Vec::new()));
        }
        let text = edit::apply(&old.text, edits);
        let mut file = self
            .file
            .with_text(&text)
            .map_err(|error| error.cause().to_owned())?;

        let identity =
            |(story, entry): (&Story, &StoryEntry)| (story.id.clone(), story.done, entry.digest);
        let mut expected: HashSet<_> = self.ours.iter().copied().map(identity).collect();
        let stories = file.0.plan.stories.iter().zip(&file.0.entries).enumerate();
        let new: Vec<_> = stories
            .filter(|(_, pair)| !expected.remove(&identity(*pair)))
            .map(|(n, _)| n)
            .collect();
        if !expected.is_empty() || new.len() != additions.len() {
            return Err(conflict());
        }
        file.set_markers(&new, false);
        let added = new
            .iter()
            .map(|&index| file.0.plan.stories[index].id.clone())
            .collect();
        Ok((file, added))
    }
}

/// Returns how many of a story's markers say done.
fn marks(entry: &StoryEntry) -> usize {
    entry
        .switches
        .iter()
        .filter(|switch| switch.is_done)
        .count()
}

fn missing<'a>(story: &'a Story, names: &HashSet<String>) -> Option<&'a StoryId> {
    story
        .depends_on
        .iter()
        .find(|other| !names.contains(&dependencies::loose(other.as_str())))
}
