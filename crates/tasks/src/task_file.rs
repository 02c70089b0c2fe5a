//! Task files: reading their stories whatever their shape, and editing them in place.
//!
//! A format's reader (`prd`, `markdown`) turns text into an `Outline`, which remembers where each
//! story and marker is. Every change is a splice of that text, so all other bytes stay as they were.

mod dependencies;
mod details;
mod format;
mod keywords;
mod markdown;
mod outline;
mod prd;
mod priority;
mod reconcile;
mod revise;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use jiff::Timestamp;
use ralph_model::StoryId;
use ralph_model::plan::{Layout, Plan};

pub(crate) use self::format::Format;
pub use self::format::{holds_stories, is_json};
pub use self::markdown::{has_same_wording, is_named_as_a_task};
use self::outline::{Outline, StoryEntry};
use self::prd::Document;
pub(crate) use self::prd::proposed::{plan_fields, story_fields};
pub use self::reconcile::Reconciled;
pub use self::revise::{Removal, Revised, Revision};
use crate::error::{self, Error, Problem, Result};
use crate::input::{self, decode};
use crate::syntax::jsonc;

/// The size of the largest file of stories.
pub const MAX_BYTES: usize = 8 << 20;
/// The most stories in one file.
pub const MAX_STORIES: usize = 10_000;

/// A valid task file. Clones share their contents until one is marked.
#[derive(Clone, Debug)]
pub struct TaskFile(Arc<Parsed>);

#[derive(Clone, Debug)]
struct Parsed {
    shown: PathBuf,
    text: String,
    /// The bytes that were read, if they had a byte order mark. An edit makes the file plain UTF-8.
    encoded: Option<Vec<u8>>,
    plan: Plan,
    /// One for each of the plan's stories, in the same order.
    entries: Vec<StoryEntry>,
    /// See [`Outline::frame`].
    frame: u64,
    warnings: Vec<String>,
}

impl TaskFile {
    /// Reads `file`, which is relative to `root`.
    pub fn read(root: &Path, file: &Path) -> Result<Self, Error> {
        let bytes = input::read(&root.join(file), MAX_BYTES)
            .map_err(|problem| problem.in_file(file, ""))?;
        Self::build(file, bytes, |text| {
            Format::of(file).layout(file, text, Some(root))
        })
    }

    /// Parses a task file. `shown` gives the format, and is how messages name the file.
    pub fn parse(shown: &Path, bytes: Vec<u8>) -> Result<Self, Error> {
        Self::build(shown, bytes, |text| {
            Format::of(shown).layout(shown, text, None)
        })
    }

    /// Works like [`Self::parse`], with the layout that a run began with.
    ///
    /// Each of a run's lanes reads the same file, and there may be hundreds. So the result shares its contents with the
    /// one before, if that is alike and still in use.
    pub fn parse_as(shown: &Path, bytes: Vec<u8>, layout: &Layout) -> Result<Self, Error> {
        static LAST: Mutex<Option<(Layout, Weak<Parsed>)>> = Mutex::new(None);
        let last = || LAST.lock().unwrap_or_else(PoisonError::into_inner);
        let known = last().clone().filter(|(used, _)| used == layout);
        let known = known.and_then(|(_, parsed)| parsed.upgrade()).map(Self);
        if let Some(file) = known.filter(|it| it.0.shown == shown && it.bytes() == bytes) {
            return Ok(file);
        }
        let file = Self::build(shown, bytes, |_| Ok(layout.clone()))?;
        *last() = Some((layout.clone(), Arc::downgrade(&file.0)));
        Ok(file)
    }

    fn build(
        shown: &Path,
        bytes: Vec<u8>,
        layout: impl FnOnce(&str) -> Result<Layout>,
    ) -> Result<Self, Error> {
        let text = decode(&bytes, MAX_BYTES).map_err(|problem| problem.in_file(shown, ""))?;
        let located = |problem: Problem| problem.in_file(shown, &text);
        let Outline {
            mut plan,
            mut drafts,
            frame,
            faults,
            warnings,
        } = layout(&text)
            .and_then(|layout| Format::of(shown).outline(&text, &layout))
            .map_err(located)?;
        if let Some(fault) = faults.into_iter().next() {
            return Err(located(fault));
        }
        dependencies::resolve(&mut drafts, &text).map_err(located)?;

        outline::sort(&mut drafts);
        let entries;
        (plan.stories, entries) = drafts
            .into_iter()
            .map(|draft| (draft.story, draft.entry))
            .unzip();
        let warnings = warnings
            .into_iter()
            .map(|warning| located(warning).to_string())
            .collect();
        let encoded = (bytes != text.as_bytes()).then_some(bytes);
        let shown = shown.to_owned();
        Ok(Self(Arc::new(Parsed {
            shown,
            text,
            encoded,
            plan,
            entries,
            frame,
            warnings,
        })))
    }

    pub fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// Returns warnings about what is ambiguous in the file, or has no effect.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.encoded.as_deref().unwrap_or(self.0.text.as_bytes())
    }

    /// Marks a story done, or reopens it, in the file's own words.
    pub fn mark(&mut self, story: &StoryId, done: bool) -> Result<(), Error> {
        let index = self.position(story)?;
        if self.0.plan.stories[index].done != done {
            self.set_markers(&[index], done);
        }
        Ok(())
    }

    /// Returns whether `other` has the same stories with the same links, and in JSON or YAML the same values
    /// throughout. Whether Markdown has the same words is for [`Self::reconcile`] to say.
    pub fn is_arranged_like(&self, other: &Self) -> bool {
        let links = |file: &Self| -> Vec<_> {
            let stories = file.plan().stories.iter();
            stories
                .map(|story| (story.id.clone(), story.depends_on.clone(), story.batch))
                .collect()
        };
        let values = |file: &Self| {
            let Format::Data(syntax) = Format::of(&file.0.shown) else {
                return None;
            };
            syntax
                .parse(&jsonc::unfenced(&file.0.text))
                .ok()
                .map(|root| jsonc::digest(&root, &|_| false))
        };
        links(self) == links(other) && values(self) == values(other)
    }

    /// Records that a story's topics have been researched.
    pub fn note_research(&mut self, story: &StoryId) -> Result<(), Error> {
        self.rewrite(story, |document| document.set_researched(story, true))
    }

    /// Records that a story's topics have been explored, and what came of it.
    pub fn note_exploration(&mut self, story: &StoryId, result: &str) -> Result<(), Error> {
        self.rewrite(story, |document| document.note_exploration(story, result))
    }

    /// Opens again the topics that were still open in an `earlier` version of the plan.
    pub fn reopen_topics(&mut self, earlier: &Plan) -> Result<(), Error> {
        for then in &earlier.stories {
            let had_topics = !then.research.is_empty() || !then.exploration.is_empty();
            if had_topics && let Ok(position) = self.position(&then.id) {
                let now = self.0.plan.stories[position].clone();
                self.rewrite(&now.id, |document| document.reopen_topics(&now, then))?;
            }
        }
        Ok(())
    }

    /// Gives a story one more criterion, and logs why. One that is there already is no error.
    pub fn add_criterion(
        &mut self,
        story: &StoryId,
        criterion: &str,
        reason: &str,
        now: Timestamp,
    ) -> Result<(), Error> {
        if self.has_criterion(story, criterion)? {
            return Ok(());
        }
        self.rewrite(story, |document| {
            document.add_criterion(story, criterion)?;
            let reason = format!("Added the criterion \"{criterion}\": {reason}");
            document.log(now, story, "modified", &reason)
        })
    }

    /// Takes a criterion from a story, and logs why. One that is gone already is no error.
    pub fn remove_criterion(
        &mut self,
        story: &StoryId,
        criterion: &str,
        reason: &str,
        now: Timestamp,
    ) -> Result<(), Error> {
        if !self.has_criterion(story, criterion)? {
            return Ok(());
        }
        self.rewrite(story, |document| {
            document.remove_criterion(story, criterion)?;
            let reason = format!("Removed the criterion \"{criterion}\": {reason}");
            document.log(now, story, "modified", &reason)
        })
    }

    fn has_criterion(&self, story: &StoryId, criterion: &str) -> Result<bool, Error> {
        let criteria = &self.0.plan.stories[self.position(story)?].criteria;
        Ok(criteria.iter().any(|other| other == criterion))
    }

    fn position(&self, id: &StoryId) -> Result<usize, Error> {
        let position = self.0.plan.stories.iter().position(|story| story.id == *id);
        position.ok_or_else(|| error::no_story(id).in_file(&self.0.shown, ""))
    }

    /// Applies `edit` to a file of data. Markdown stays as it is: its stories have no topics, and no review changes
    /// them.
    fn rewrite(
        &mut self,
        story: &StoryId,
        edit: impl FnOnce(&mut Document) -> Result<()>,
    ) -> Result<(), Error> {
        self.position(story)?;
        if let Format::Data(syntax) = Format::of(&self.0.shown) {
            let mut document = Document::new(&self.0.text, syntax, &self.0.plan.layout);
            edit(&mut document)
                .map_err(|problem| problem.in_file(&self.0.shown, document.text()))?;
            *self = self.with_text(document.text())?;
        }
        Ok(())
    }

    fn with_text(&self, text: &str) -> Result<Self, Error> {
        Self::parse_as(&self.0.shown, text.into(), &self.0.plan.layout)
    }

    fn set_markers(&mut self, stories: &[usize], done: bool) {
        let file = Arc::make_mut(&mut self.0);
        for &index in stories {
            file.plan.stories[index].done = done;
            outline::set_switches(&mut file.text, &mut file.entries, index, done);
        }
        file.encoded = None;
    }
}
