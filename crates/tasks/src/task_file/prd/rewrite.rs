//! Changing what a `prd.json` says, one splice at a time.

use jiff::Timestamp;
use jsonc_parser::ast::Value;
use ralph_model::StoryId;
use ralph_model::plan::{Layout, Story};
use serde_json::{Value as Json, json};

use super::change::Place;
use super::keys::{self, Field};
use super::lists::{self, Listing};
use super::proposed::{self, JsonFields};
use super::story::texts_of;
use super::style::{Style, property};
use super::tags;
use crate::edit::{self, Edit, Side};
use crate::error::{Result, no_story};
use crate::syntax::jsonc::{self, Member};
use crate::syntax::{Editor, Syntax};
use crate::task_file::keywords::Folded;
use crate::task_file::outline::{self, StoryDraft};

/// A file under revision. Its dependencies are not checked, so a story may name one that comes later.
#[derive(Debug)]
pub struct Document {
    text: String,
    syntax: Syntax,
    layout: Layout,
}

/// The document as it is before one splice.
struct Parsed<'a> {
    root: &'a Value<'a>,
    listing: Listing<'a>,
    drafts: &'a [StoryDraft],
    editor: Editor<'a>,
}

impl Document {
    pub fn new(text: &str, syntax: Syntax, layout: &Layout) -> Self {
        Self {
            text: text.to_owned(),
            syntax,
            layout: layout.clone(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns the stories in the order of work, with their dependencies as they are written.
    pub fn stories(&self) -> Result<Vec<Story>> {
        let mut drafts = self.drafts()?;
        outline::sort(&mut drafts);
        Ok(drafts.into_iter().map(|draft| draft.story).collect())
    }

    pub fn set_researched(&mut self, id: &StoryId, is_done: bool) -> Result<()> {
        self.set(id, Field::Researched, "researchCompleted", |_| {
            is_done.into()
        })
    }

    fn set_explored(&mut self, id: &StoryId, is_done: bool) -> Result<()> {
        self.set(id, Field::Explored, "explorationCompleted", |_| {
            is_done.into()
        })
    }

    pub fn note_exploration(&mut self, id: &StoryId, result: &str) -> Result<()> {
        self.set_explored(id, true)?;
        self.splice(|parsed| {
            let story = parsed.story(id)?;
            let key = parsed.style(&story).spell("explorationResult");
            let old = with_key(story.value, "explorationresult");
            Ok(parsed.editor.put(story.value, old, &key, &result.into()))
        })
    }

    /// Opens those of a story's topics that are settled `now`, and were open `earlier`.
    pub fn reopen_topics(&mut self, now: &Story, earlier: &Story) -> Result<()> {
        if now.research.is_empty() && !earlier.research.is_empty() {
            self.set_researched(&now.id, false)?;
        }
        if now.exploration.is_empty() && !earlier.exploration.is_empty() {
            self.set_explored(&now.id, false)?;
        }
        Ok(())
    }

    /// Writes down an id that was derived, so that it outlasts a new title or place.
    pub fn pin_id(&mut self, id: &StoryId) -> Result<()> {
        let is_derived = |draft: &StoryDraft| draft.story.id == *id && draft.entry.derived_id;
        if self.drafts()?.iter().any(is_derived) {
            self.set_id(id, id)?;
        }
        Ok(())
    }

    pub fn set_id(&mut self, id: &StoryId, new: &StoryId) -> Result<()> {
        self.set(id, Field::Id(0), "id", |style| style.id(new))
    }

    /// Sets those of a story's texts that are given.
    pub fn set_texts(
        &mut self,
        id: &StoryId,
        title: Option<&String>,
        description: Option<&String>,
        role: Option<&String>,
    ) -> Result<()> {
        for (field, key, text) in [
            (Field::Title(0), "title", title),
            (Field::Description, "description", description),
            (Field::Role, "role", role),
        ] {
            if let Some(text) = text {
                self.set(id, field, key, |_| json!(text))?;
            }
        }
        Ok(())
    }

    pub fn set_dependencies(&mut self, id: &StoryId, others: &[StoryId]) -> Result<()> {
        self.splice(|parsed| {
            let story = parsed.story(id)?;
            let further = keys::all(story.value, Field::Dependencies).skip(1);
            Ok(Vec::from_iter(
                further.map(|list| parsed.editor.replace(&list, &json!([]))),
            ))
        })?;
        self.set(id, Field::Dependencies, "dependsOn", |style| {
            style.ids(others)
        })
    }

    pub fn add_criterion(&mut self, id: &StoryId, text: &str) -> Result<()> {
        self.splice(|parsed| {
            let story = parsed.story(id)?;
            let style = parsed.style(&story);
            let old = property(&story, Field::Criteria);
            let criterion = style.criterion(text);
            let key = style.key(Field::Criteria, "acceptanceCriteria");
            Ok(match old {
                Some(lone)
                    if lone.value.as_array().is_none() && !texts_of(lone.value).is_empty() =>
                {
                    Some(
                        parsed
                            .editor
                            .replace(&lone, &json!([jsonc::to_json(lone.value), criterion])),
                    )
                }
                _ => parsed.editor.push(story.value, old, &key, &criterion),
            })
        })
    }

    /// Removes the criterion as often as the story has it.
    pub fn remove_criterion(&mut self, id: &StoryId, text: &str) -> Result<()> {
        let story = self.stories()?.into_iter().find(|story| story.id == *id);
        let criteria = story.ok_or_else(|| no_story(id))?.criteria;
        for _ in criteria.iter().filter(|other| *other == text) {
            self.splice(|parsed| {
                let mut lists = keys::all(parsed.story(id)?.value, Field::Criteria);
                let edits = lists.find_map(|list| match texts_of(list.value) == [text] {
                    true => Some(vec![parsed.editor.replace(&list, &json!([]))]),
                    false => parsed.remove_text(list.value, text),
                });
                Ok(edits.unwrap_or_default())
            })?;
        }
        Ok(())
    }

    /// Returns the keys of a story that Ralph only passes on.
    pub fn details(&self, id: &StoryId) -> Result<JsonFields> {
        self.read(|parsed| Ok(proposed::details(parsed.story(id)?.value)))
    }

    /// Gives a story those of `details` whose keys it lacks.
    pub fn add_details(&mut self, id: &StoryId, details: &JsonFields) -> Result<()> {
        if details.is_empty() {
            return Ok(());
        }
        self.splice(|parsed| {
            let story = parsed.story(id)?.value;
            let new = details
                .iter()
                .filter(|(key, _)| jsonc::property(story, |old| old == *key).is_none());
            Ok(Vec::from_iter(new.filter_map(|(key, value)| {
                parsed.editor.put(story, None, key, value)
            })))
        })
    }

    /// Adds `story`, open.
    pub fn add(&mut self, story: &Story, (side, neighbour): &Place) -> Result<()> {
        self.splice(|parsed| {
            // The last open story is the least likely to be marked as begun.
            let model = parsed.drafts.iter().rfind(|draft| !draft.story.done);
            let model = parsed.story(model.map_or(neighbour, |draft| &draft.story.id))?;
            let object = parsed.style(&model).story(story);
            let neighbour = parsed.story(neighbour)?;
            let key = story.id.as_str();
            Ok([parsed.editor.insert(&neighbour, *side, key, &object)])
        })?;
        let is_marked = |new: &StoryDraft| new.story.id == story.id && new.story.done;
        if let Some(added) = self.drafts()?.into_iter().find(is_marked) {
            outline::set_switches(&mut self.text, &mut [added.entry], 0, false);
        }
        self.share_priority(&story.id, neighbour)
    }

    pub fn reorder(&mut self, id: &StoryId, (side, neighbour): &Place) -> Result<()> {
        let text = self.text.clone();
        self.splice(|parsed| {
            let story = parsed.story(id)?;
            let list = jsonc::parent(parsed.root, &story);
            let key = story.key.unwrap_or(id.as_str());
            let object = &text[jsonc::span(story.value)];
            let neighbour = parsed.story(neighbour)?;
            let copy = parsed.editor.insert_text(&neighbour, *side, key, object);
            let mut siblings = jsonc::members(list).map(|member| member.start);
            let pair = match side {
                Side::Before => (story.start, neighbour.start),
                Side::After => (neighbour.start, story.start),
            };
            if siblings.any(|start| start == pair.0) && siblings.next() == Some(pair.1) {
                return Ok(Vec::new());
            }
            Ok([vec![copy], parsed.editor.remove(list, &story)].concat())
        })?;
        self.share_priority(id, neighbour)
    }

    /// Gives a story its neighbour's priority. The position then decides, so no other story is renumbered.
    fn share_priority(&mut self, id: &StoryId, neighbour: &StoryId) -> Result<()> {
        self.splice(|parsed| {
            let story = parsed.story(id)?;
            let ours = property(&story, Field::Priority);
            let Some(theirs) = property(&parsed.story(neighbour)?, Field::Priority) else {
                let removal = ours.map(|ours| parsed.editor.remove(story.value, &ours));
                return Ok(removal.unwrap_or_default());
            };
            let value = jsonc::to_json(theirs.value);
            let edit = parsed.editor.put(story.value, ours, theirs.name(), &value);
            Ok(Vec::from_iter(edit))
        })
    }

    /// Adds to the `changeLog`, unless the file has no place for one or uses that key for something else.
    pub fn log(&mut self, now: Timestamp, id: &StoryId, action: &str, reason: &str) -> Result<()> {
        self.splice(|parsed| {
            let listing = &parsed.listing;
            let style = Style::new(listing.stories.iter().map(|(story, _)| *story));
            let entry = json!({
                "timestamp": format!("{now:.0}"),
                style.spell("storyId"): style.id(id),
                "action": action,
                "reason": reason,
            });
            let key = style.spell("changeLog");
            Ok(match with_key(listing.holder, "changelog") {
                _ if listing.is_bare() => None,
                Some(other) if !matches!(other.value, Value::Array(_) | Value::NullKeyword(_)) => {
                    None
                }
                log => parsed.editor.push(listing.holder, log, &key, &entry),
            })
        })
    }

    fn set(
        &mut self,
        id: &StoryId,
        field: Field,
        usual_key: &str,
        value: impl FnOnce(&Style) -> Json,
    ) -> Result<()> {
        self.splice(|parsed| {
            let story = parsed.story(id)?;
            let style = parsed.style(&story);
            let old = property(&story, field);
            let key = style.key(field, usual_key);
            Ok(parsed.editor.put(story.value, old, &key, &value(&style)))
        })
    }

    fn drafts(&self) -> Result<Vec<StoryDraft>> {
        let mut outline = super::outline(&self.text, self.syntax, self.layout.tag())?;
        outline.number_repeated_ids();
        let fault = outline.faults.into_iter().next();
        fault.map_or(Ok(outline.drafts), Err)
    }

    fn splice<E: IntoIterator<Item = Edit>>(
        &mut self,
        edits: impl FnOnce(&Parsed) -> Result<E>,
    ) -> Result<()> {
        let edits = self.read(edits)?;
        self.text = edit::apply(&self.text, Vec::from_iter(edits));
        Ok(())
    }

    fn read<T>(&self, read: impl FnOnce(&Parsed) -> Result<T>) -> Result<T> {
        let drafts = self.drafts()?;
        let text = jsonc::unfenced(&self.text);
        let root = &self.syntax.parse(&text)?;
        let listing = lists::find(tags::scope(root, self.layout.tag())?, self.syntax)?;
        read(&Parsed {
            root,
            listing,
            drafts: &drafts,
            editor: Editor::new(self.syntax, &text, root),
        })
    }
}

impl<'a> Parsed<'a> {
    fn story(&self, id: &StoryId) -> Result<Member<'a>> {
        let draft = self.drafts.iter().find(|draft| draft.story.id == *id);
        draft
            .and_then(|draft| jsonc::member_at(self.root, draft.entry.span.start))
            .ok_or_else(|| no_story(id))
    }

    /// Returns the style of `model`, completed by that of the other stories.
    fn style(&self, model: &Member<'a>) -> Style<'a> {
        Style::new(
            std::iter::once(*model).chain(self.listing.stories.iter().map(|(story, _)| *story)),
        )
    }

    /// Removes the outermost element of an array in `value` that says `text` and no more.
    fn remove_text(&self, value: &Value, text: &str) -> Option<Vec<Edit>> {
        jsonc::members(value).find_map(|member| match texts_of(member.value) {
            texts if texts == [text] && member.key.is_none() => {
                Some(self.editor.remove(value, &member))
            }
            texts if texts.iter().any(|other| other == text) => {
                self.remove_text(member.value, text)
            }
            _ => None,
        })
    }
}

fn with_key<'a>(object: &'a Value<'a>, folded: &str) -> Option<Member<'a>> {
    jsonc::property(object, |key| Folded::new(key).as_str() == folded)
}
