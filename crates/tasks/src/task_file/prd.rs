//! Stories as data: `prd.json` in the shapes that Ralph tools and their users give it, YAML lists, and the files of
//! beads and Task Master.

mod bookkeeping;
pub mod change;
mod head;
mod keys;
mod lists;
mod markers;
pub mod proposed;
mod rewrite;
mod story;
mod style;
mod surroundings;
mod tags;
mod topics;
mod tracker;
mod unread;

use std::path::Path;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use ralph_model::plan::{Layout, Story};
use ralph_model::text;

use self::keys::Field;
use self::markers::{Marker, Vocabulary};
pub use self::rewrite::Document;
use self::story::Fields;
use self::tracker::{Omitted, Tracker};
use super::outline::{Addition, Outline, StoryDraft, StoryEntry, too_many_stories};
use super::{MAX_STORIES, priority};
use crate::edit::Edit;
use crate::error::{Problem, Result, named};
use crate::syntax::jsonc::{self, Member};
use crate::syntax::{Editor, Syntax};

/// A story that waits for the whole file's vocabulary to be known.
struct RawStory<'a> {
    object: &'a Value<'a>,
    list: usize,
    fields: Fields<'a>,
    markers: Vec<Marker<'a>>,
    story: Story,
    derived_id: bool,
}

impl<'a> RawStory<'a> {
    fn of(member: Member<'a>, list: usize) -> Result<Self> {
        let fields = Fields::of(member)?;
        let (mut story, derived_id) = fields.story()?;
        let markers = markers::read(&fields)?;
        story.research = topics::research(&fields);
        story.exploration = topics::exploration(&fields);
        story.details = unread::details(&fields, &story);
        story.done = markers.first().is_some_and(|marker| marker.done);
        Ok(Self {
            object: member.value,
            list,
            fields,
            markers,
            story,
            derived_id,
        })
    }

    fn priority(&self) -> Option<Member<'a>> {
        self.fields.stated(Field::Priority)
    }

    fn rank(&self) -> Option<f64> {
        priority::of_value(jsonc::scalar(self.priority()?.value)?)
    }

    fn into_draft(self, vocabulary: &Vocabulary, tracker: Option<Tracker>) -> StoryDraft {
        let entry = StoryEntry {
            span: jsonc::span(self.object),
            derived_id: self.derived_id,
            digest: self.fields.digest(),
            switches: vocabulary.switches(&self.markers, self.object),
        };
        let rank = self.rank().unwrap_or(f64::INFINITY);
        // beads sorts its file by id, and its ids are hashes.
        let created =
            keys::scalar(self.object, "createdat").filter(|_| tracker == Some(Tracker::Beads));
        StoryDraft {
            rank,
            created: created.and_then(|created| created.parse().ok()),
            ..StoryDraft::new(self.story, entry, self.list)
        }
    }
}

/// Returns which of the file's lists holds the stories.
pub fn layout(file: &Path, text: &str, project: Option<&Path>) -> Result<Layout> {
    // Parsing a large file twice is slow, and most have no tags.
    if !text.contains("\"tasks\"") {
        return Ok(Layout::Plain);
    }
    let text = &*jsonc::unfenced(text);
    Ok(tags::choose(&jsonc::parse(text)?, file, project)?.map_or(Layout::Plain, Layout::Tag))
}

pub fn outline(text: &str, syntax: Syntax, tag: Option<&str>) -> Result<Outline> {
    let text = &*jsonc::unfenced(text);
    let root = syntax.parse(text)?;
    let scope = tags::scope(&root, tag)?;
    let other_tags = || tags::left_out(&root, tag?);
    let listing =
        lists::find(scope, syntax).map_err(|no_stories| other_tags().unwrap_or(no_stories))?;
    if let Some((excess, _)) = listing.stories.get(MAX_STORIES) {
        return Err(too_many_stories(excess.start));
    }
    let mut outline = Outline {
        plan: head::read(&[listing.holder, scope]),
        ..Outline::default()
    };
    let tag_name = tag.filter(|&tag| tag != tags::DEFAULT).map(str::to_owned);
    outline.plan.name = outline.plan.name.or(tag_name);
    let mut around = surroundings::read(scope, &listing, &outline.plan);
    let beside_tags = tags::beside(&root, tag).filter_map(|it| head::detail(&outline.plan, it));
    outline.plan.details = beside_tags.chain(around.of_plan).collect();

    let tracker = Tracker::of(syntax, tag.is_some(), &listing.stories);
    let mut raw_stories = Vec::with_capacity(listing.stories.len());
    let mut omitted = Omitted::default();
    for &(member, list) in &listing.stories {
        match tracker.and_then(|tracker| tracker.omission(member.value)) {
            Some(omission) => omitted.add(member.value, omission),
            None => match RawStory::of(member, list) {
                Ok(raw) => raw_stories.push(raw),
                Err(fault) => outline.faults.push(fault),
            },
        }
    }
    let markers = raw_stories.iter().flat_map(|raw| &raw.markers);
    outline
        .faults
        .extend(markers::check_counts(markers.clone()).err());
    let vocabulary = Vocabulary::of(text, Editor::new(syntax, text, &root), tracker, markers);

    outline.warnings = listing.warnings;
    outline.warnings.extend(other_tags());
    outline.warnings.extend(conflicts(&raw_stories));
    outline.warnings.extend(unknown_priorities(&raw_stories));
    outline
        .warnings
        .extend(unused_gates(listing.holder, &raw_stories));
    for raw in raw_stories {
        let mut draft = raw.into_draft(&vocabulary, tracker);
        let belongs_to = around.of_stories.remove(&draft.entry.span.start);
        draft.story.details.extend(belongs_to);
        if omitted.ids.contains_key(&draft.story.id) {
            outline.faults.push(repeats_omitted(&draft));
        } else {
            outline.drafts.push(draft);
        }
    }
    if let Some(tracker) = tracker {
        tracker.link(&mut outline.drafts, &listing.stories, &mut omitted);
        outline.warnings.extend(omitted.warning());
    }
    if outline.drafts.is_empty() && outline.faults.is_empty() {
        let none = || {
            Problem::at(
                scope.start(),
                "every story is cancelled or deleted",
                syntax.example(),
            )
        };
        return Err(omitted.warning().unwrap_or_else(none));
    }
    let is_story = |member: &Member| {
        let listed = listing
            .stories
            .binary_search_by_key(&member.start, |(story, _)| story.start);
        listed.is_ok_and(|n| std::ptr::eq(listing.stories[n].0.value, member.value))
            && !omitted.offsets.contains(&member.value.start())
    };
    outline.frame = jsonc::digest(&root, &is_story);
    Ok(outline)
}

fn repeats_omitted(draft: &StoryDraft) -> Problem {
    let cause = format!(
        "duplicate id {}: a deferred or cancelled story has it too",
        named(draft.story.id.as_str())
    );
    Problem::at(
        draft.entry.span.start,
        cause,
        "Give each story an id of its own",
    )
}

fn conflicts(raw_stories: &[RawStory]) -> Option<Problem> {
    let disagrees = |raw: &&RawStory| {
        raw.markers
            .iter()
            .any(|marker| marker.done != raw.story.done)
    };
    let conflicting: Vec<_> = raw_stories.iter().filter(disagrees).collect();
    let winner = conflicting.first()?.markers.first()?.property;
    let cause = format!(
        "the markers of {} disagree, and {} counts",
        ids(&conflicting),
        named(winner.name())
    );
    Some(Problem::at(winner.start, cause, "Change it if it is wrong"))
}

fn unknown_priorities(raw_stories: &[RawStory]) -> Option<Problem> {
    let is_unknown = |raw: &&RawStory| raw.priority().is_some() && raw.rank().is_none();
    let unknown: Vec<_> = raw_stories.iter().filter(is_unknown).collect();
    let offset = unknown.first()?.priority()?.start;
    let cause = format!(
        "the priority of {} is not understood, and counts as last",
        ids(&unknown)
    );
    Some(Problem::at(
        offset,
        cause,
        "Write a number, or critical, high, medium or low",
    ))
}

/// Warns that commands in the file are not run. An agent can write to it, so they are never Ralph's checks.
fn unused_gates(holder: &Value, raw_stories: &[RawStory]) -> Option<Problem> {
    let mut in_stories = raw_stories
        .iter()
        .flat_map(|raw| raw.fields.all(Field::Gates));
    let gates = keys::all(holder, Field::Gates)
        .next()
        .or_else(|| in_stories.next())?;
    let cause = format!("the checks in {} are not run", named(gates.name()));
    Some(Problem::at(
        gates.start,
        cause,
        "List the commands under `gates` in ralph.yml",
    ))
}

fn ids(raw_stories: &[&RawStory]) -> String {
    text::first_few(&Vec::from_iter(
        raw_stories.iter().map(|raw| raw.story.id.as_str()),
    ))
}

/// Returns edits to `text` that give the story at `ours` the notes that it has at `theirs` in `found`.
pub fn copy_notes(
    syntax: Syntax,
    text: &str,
    ours: &StoryEntry,
    found: &str,
    theirs: &StoryEntry,
) -> Option<Vec<Edit>> {
    let text = &*jsonc::unfenced(text);
    let found = &*jsonc::unfenced(found);
    let our_root = syntax.parse(text).ok()?;
    let their_root = syntax.parse(found).ok()?;
    let ours = jsonc::member_at(&our_root, ours.span.start)?.value;
    let theirs = jsonc::member_at(&their_root, theirs.span.start)?.value;
    let editor = Editor::new(syntax, text, &our_root);
    let edits = keys::all(theirs, Field::Notes).filter_map(|note| {
        let key = note.name();
        let value = jsonc::to_json(note.value);
        let old = jsonc::property(ours, |name| name.eq_ignore_ascii_case(key));
        let is_new = old.is_none_or(|old| jsonc::to_json(old.value) != value);
        editor.put(ours, old, key, &value).filter(|_| is_new)
    });
    Some(edits.collect())
}

/// Returns edits to `text` that bring stories over from `found`.
pub fn copy_stories(
    syntax: Syntax,
    text: &str,
    found: &str,
    additions: &[Addition],
) -> Option<Vec<Edit>> {
    let text = &*jsonc::unfenced(text);
    let found = &*jsonc::unfenced(found);
    let our_root = syntax.parse(text).ok()?;
    let their_root = syntax.parse(found).ok()?;
    let editor = Editor::new(syntax, text, &our_root);
    let copy = |addition: &Addition| {
        let neighbour = jsonc::member_at(&our_root, addition.neighbour.span.start)?;
        let story = jsonc::member_at(&their_root, addition.draft.entry.span.start)?;
        let key = story.key.unwrap_or(addition.draft.story.id.as_str());
        Some(editor.insert_record(&neighbour, addition.side, key, &jsonc::to_json(story.value)))
    };
    additions.iter().map(copy).collect()
}
