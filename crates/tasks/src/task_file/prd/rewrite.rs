//! Changing what a `prd.json` says, one splice at a time.

use jiff::Timestamp;
use jsonc_parser::ast::{ObjectProp, Value};
use ralph_model::StoryId;
use ralph_model::plan::{Layout, Story};
use serde_json::{Value as Json, json};

use super::change::Place;
use super::keys::Field;
use super::lists::{self, Listing};
use super::story::texts_of;
use super::style::{Style, property};
use super::tags;
use crate::edit::{self, Edit, Side};
use crate::error::{Problem, no_story};
use crate::syntax::jsonc::{self, Member};
use crate::syntax::{Editor, Syntax};
use crate::task_file::keywords::Folded;
use crate::task_file::outline::{self, Draft};

/// A file under revision. Its dependencies are not checked, so a story may name one that comes later.
#[derive(Debug)]
pub struct Document {
    text: String,
    syntax: Syntax,
    layout: Layout,
}

/// The document as it is before one splice.
struct Scene<'a> {
    root: &'a Value<'a>,
    listing: Listing<'a>,
    drafts: &'a [Draft],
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

    /// In the order of work, with their dependencies as they are written.
    pub fn stories(&self) -> Result<Vec<Story>, Problem> {
        let mut drafts = self.drafts()?;
        outline::sort(&mut drafts);
        Ok(drafts.into_iter().map(|draft| draft.story).collect())
    }

    pub fn note_research(&mut self, id: &StoryId) -> Result<(), Problem> {
        self.set(id, Field::Researched, "researchCompleted", |_| true.into())
    }

    pub fn note_exploration(&mut self, id: &StoryId, result: &str) -> Result<(), Problem> {
        self.set(id, Field::Explored, "explorationCompleted", |_| true.into())?;
        self.splice(|scene| {
            let story = scene.story(id)?;
            let key = scene.style(&story).spell("explorationResult");
            Ok(scene.put(
                story.value,
                with_key(story.value, "explorationresult"),
                &key,
                &result.into(),
            ))
        })
    }

    /// Opens those of a story's topics that are settled `now`, and were open `earlier`.
    pub fn reopen_topics(&mut self, now: &Story, earlier: &Story) -> Result<(), Problem> {
        if now.research.is_empty() && !earlier.research.is_empty() {
            self.set(&now.id, Field::Researched, "researchCompleted", |_| {
                false.into()
            })?;
        }
        if now.exploration.is_empty() && !earlier.exploration.is_empty() {
            self.set(&now.id, Field::Explored, "explorationCompleted", |_| {
                false.into()
            })?;
        }
        Ok(())
    }

    /// Writes down an id that was derived, so that it outlasts a new title or place.
    pub fn pin_id(&mut self, id: &StoryId) -> Result<(), Problem> {
        let is_derived = self
            .drafts()?
            .iter()
            .any(|draft| draft.story.id == *id && draft.entry.derived_id);
        if is_derived {
            self.set_id(id, id)
        } else {
            Ok(())
        }
    }

    pub fn set_id(&mut self, id: &StoryId, new: &StoryId) -> Result<(), Problem> {
        self.set(id, Field::Id(0), "id", |style| style.id(new))
    }

    pub fn set_title(&mut self, id: &StoryId, title: &str) -> Result<(), Problem> {
        self.set(id, Field::Title(0), "title", |_| title.into())
    }

    pub fn set_description(&mut self, id: &StoryId, description: &str) -> Result<(), Problem> {
        self.set(id, Field::Description, "description", |_| {
            description.into()
        })
    }

    pub fn set_role(&mut self, id: &StoryId, role: &str) -> Result<(), Problem> {
        self.set(id, Field::DaemonKind, "role", |_| role.into())
    }

    pub fn set_dependencies(&mut self, id: &StoryId, others: &[StoryId]) -> Result<(), Problem> {
        self.splice(|scene| {
            let story = scene.story(id)?;
            let further = all(&story, Field::Dependencies).skip(1);
            Ok(further
                .map(|list| scene.editor.replace(&list, &json!([])))
                .collect())
        })?;
        self.set(id, Field::Dependencies, "dependsOn", |style| {
            style.ids(others)
        })
    }

    pub fn add_criterion(&mut self, id: &StoryId, text: &str) -> Result<(), Problem> {
        self.splice(|scene| {
            let story = scene.story(id)?;
            let style = scene.style(&story);
            let old = property(&story, Field::Criteria);
            let criterion = style.criterion(text);
            if let Some(list) = old.filter(|old| old.value.as_array().is_some()) {
                return Ok(vec![scene.editor.push(&list.into(), &criterion)]);
            }
            let lone = old
                .filter(|old| !texts_of(&old.value).is_empty())
                .map(|old| jsonc::to_json(&old.value));
            let list = lone.into_iter().chain([criterion]).collect();
            Ok(scene.put(
                story.value,
                old,
                &style.key(Field::Criteria, "acceptanceCriteria"),
                &list,
            ))
        })
    }

    /// Removes it as often as the story has it.
    pub fn remove_criterion(&mut self, id: &StoryId, text: &str) -> Result<(), Problem> {
        let story = self
            .stories()?
            .into_iter()
            .find(|story| story.id == *id)
            .ok_or_else(|| no_story(id))?;
        story
            .criteria
            .iter()
            .filter(|other| *other == text)
            .try_for_each(|_| {
                self.splice(|scene| {
                    let story = scene.story(id)?;
                    let edits =
                        all(&story, Field::Criteria).find_map(|list| match texts_of(list.value) {
                            texts if texts == [text] => {
                                Some(vec![scene.editor.replace(&list, &json!([]))])
                            }
                            _ => scene.remove_text(list.value, text),
                        });
                    Ok(edits.unwrap_or_default())
                })
            })
    }

    /// Adds `story`, open.
    pub fn add(&mut self, story: &Story, (side, neighbour): &Place) -> Result<(), Problem> {
        self.splice(|scene| {
            // The last open story is the least likely to be marked as begun.
            let model = scene.drafts.iter().rfind(|draft| !draft.story.done);
            let model = scene.story(model.map_or(neighbour, |draft| &draft.story.id))?;
            let object = scene.style(&model).story(story);
            Ok(vec![scene.editor.insert(
                &scene.story(neighbour)?,
                *side,
                story.id.as_str(),
                &object,
            )])
        })?;
        if let Some(added) = self
            .drafts()?
            .into_iter()
            .find(|new| new.story.id == story.id && new.story.done)
        {
            outline::set_switches(&mut self.text, &mut [added.entry], 0, false);
        }
        self.share_priority(&story.id, neighbour)
    }

    pub fn reorder(&mut self, id: &StoryId, (side, neighbour): &Place) -> Result<(), Problem> {
        let text = self.text.clone();
        self.splice(|scene| {
            let story = scene.story(id)?;
            let list = jsonc::parent(scene.root, &story);
            let key = story.key.unwrap_or(id.as_str());
            let object = &text[jsonc::span(story.value)];
            let copy = scene
                .editor
                .insert_text(&scene.story(neighbour)?, *side, key, object);
            let mut siblings = jsonc::members(list).map(|member| member.start);
            let pair = match side {
                Side::Before => (story.start, scene.story(neighbour)?.start),
                Side::After => (scene.story(neighbour)?.start, story.start),
            };
            if siblings.any(|start| start == pair.0) && siblings.next() == Some(pair.1) {
                return Ok(Vec::new());
            }
            Ok(std::iter::once(copy)
                .chain(scene.editor.remove(list, &story))
                .collect())
        })?;
        self.share_priority(id, neighbour)
    }

    /// Among equal priorities the position decides, so no other story has to be renumbered.
    fn share_priority(&mut self, id: &StoryId, neighbour: &StoryId) -> Result<(), Problem> {
        self.splice(|scene| {
            let story = scene.story(id)?;
            Ok(
                match (
                    property(&story, Field::Priority),
                    property(&scene.story(neighbour)?, Field::Priority),
                ) {
                    (ours, Some(theirs)) => scene.put(
                        story.value,
                        ours,
                        theirs.name.as_str(),
                        &jsonc::to_json(&theirs.value),
                    ),
                    (Some(ours), None) => scene.editor.remove(story.value, &ours.into()),
                    (None, None) => Vec::new(),
                },
            )
        })
    }

    /// Adds to the `changeLog`, unless the file has no place for one or uses that key for something else.
    pub fn log(
        &mut self,
        now: Timestamp,
        id: &StoryId,
        action: &str,
        reason: &str,
    ) -> Result<(), Problem> {
        self.splice(|scene| {
            let listing = &scene.listing;
            let style = Style::new(listing.stories.iter().map(|(story, _)| *story));
            let entry = json!({
                "timestamp": format!("{now:.0}"),
                style.spell("storyId"): style.id(id),
                "action": action,
                "reason": reason,
            });
            Ok(match with_key(listing.holder, "changelog") {
                _ if listing.is_bare() => Vec::new(),
                Some(log) if log.value.as_array().is_some() => {
                    vec![scene.editor.push(&log.into(), &entry)]
                }
                Some(other) if other.value.as_null_keyword().is_none() => Vec::new(),
                log => scene.put(
                    listing.holder,
                    log,
                    &style.spell("changeLog"),
                    &json!([entry]),
                ),
            })
        })
    }

    fn set(
        &mut self,
        id: &StoryId,
        field: Field,
        usual_key: &str,
        value: impl FnOnce(&Style) -> Json,
    ) -> Result<(), Problem> {
        self.splice(|scene| {
            let story = scene.story(id)?;
            let style = scene.style(&story);
            Ok(scene.put(
                story.value,
                property(&story, field),
                &style.key(field, usual_key),
                &value(&style),
            ))
        })
    }

    fn drafts(&self) -> Result<Vec<Draft>, Problem> {
        let mut outline = super::outline(&self.text, self.syntax, self.layout.tag())?;
        outline.name_stories();
        outline
            .faults
            .into_iter()
            .next()
            .map_or(Ok(outline.drafts), Err)
    }

    fn splice(
        &mut self,
        edits: impl FnOnce(&Scene) -> Result<Vec<Edit>, Problem>,
    ) -> Result<(), Problem> {
        let drafts = self.drafts()?;
        let text = jsonc::unfenced(&self.text);
        let root = &self.syntax.parse(&text)?;
        let listing = lists::find(tags::scope(root, self.layout.tag())?, self.syntax)?;
        let edits = edits(&Scene {
            root,
            listing,
            drafts: &drafts,
            editor: Editor::new(self.syntax, &text, root),
        })?;
        self.text = edit::apply(&self.text, edits);
        Ok(())
    }
}

impl<'a> Scene<'a> {
    fn story(&self, id: &StoryId) -> Result<Member<'a>, Problem> {
        let draft = self.drafts.iter().find(|draft| draft.story.id == *id);
        draft
            .and_then(|draft| jsonc::member_at(self.root, draft.entry.span.start))
            .ok_or_else(|| no_story(id))
    }

    /// The style of `model`, and where that is silent, of the other stories.
    fn style(&self, model: &Member<'a>) -> Style<'a> {
        Style::new(
            std::iter::once(*model).chain(self.listing.stories.iter().map(|(story, _)| *story)),
        )
    }

    /// Gives `old` the value, or adds it to `object` under `key`.
    fn put(&self, object: &Value, old: Option<&ObjectProp>, key: &str, value: &Json) -> Vec<Edit> {
        let added = |last| self.editor.insert(&last, Side::After, key, value);
        let edit = old.map(|old| self.editor.replace(&old.into(), value));
        edit.or_else(|| jsonc::members(object).last().map(added))
            .into_iter()
            .collect()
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

fn all<'a>(story: &Member<'a>, field: Field) -> impl Iterator<Item = Member<'a>> {
    jsonc::members(story.value).filter(move |member| member.key.map(Field::of) == Some(field))
}

fn with_key<'a>(object: &'a Value<'a>, folded: &str) -> Option<&'a ObjectProp<'a>> {
    jsonc::properties(object)
        .iter()
        .find(|p| Folded::new(p.name.as_str()).as_str() == folded)
}
