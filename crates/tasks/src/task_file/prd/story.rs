//! What one JSON object says as a story.

use jsonc_parser::ast::Value;

use ralph_model::plan::Story;
use ralph_model::{StoryId, text};

use super::keys::{self, Field, get};
use super::{bookkeeping, tracker};
use crate::error::{Problem, Result};
use crate::syntax::jsonc::{self, Member};
use crate::task_file::keywords::Folded;
use crate::task_file::outline::derive_id;

const MAX_ID_BYTES: usize = 256;
/// The length of a title that is taken from a description.
const TITLE_BYTES: usize = 120;

/// A story's properties, each with its meaning. Keys may differ from one story to the next.
#[derive(Debug)]
pub struct Fields<'a> {
    member: Member<'a>,
    fields: Vec<(Field, Member<'a>)>,
}

impl<'a> Fields<'a> {
    pub fn of(member: Member<'a>) -> Result<Self> {
        let mut fields = Vec::from_iter(keys::fields(member.value));
        fields.sort_by_key(|(field, _)| *field);
        for [(field, first), (_, second)] in fields.array_windows() {
            if *field != Field::Other && first.name().eq_ignore_ascii_case(second.name()) {
                return Err(jsonc::duplicate_key(*second));
            }
        }
        Ok(Self { member, fields })
    }

    pub fn all(&self, meaning: Field) -> impl Iterator<Item = Member<'a>> {
        self.fields
            .iter()
            .filter(move |(field, _)| *field == meaning)
            .map(|(_, property)| *property)
    }

    pub fn in_file_order(&self) -> Vec<(Field, Member<'a>)> {
        let mut fields = self.fields.clone();
        fields.sort_by_key(|(_, property)| property.start);
        fields
    }

    /// Returns the first property for `field` that is neither null nor empty.
    pub fn stated(&self, field: Field) -> Option<Member<'a>> {
        self.all(field)
            .find(|p| !jsonc::is_null(p.value) && jsonc::scalar(p.value) != Some(""))
    }

    /// Returns the story, open, and whether its id had to be derived.
    pub fn story(&self) -> Result<(Story, bool)> {
        let id = self.id()?;
        let titles = self
            .fields
            .iter()
            .filter(|(field, _)| matches!(field, Field::Title(_)));
        let mut titles = titles
            .filter_map(|(_, p)| jsonc::scalar(p.value))
            .filter(|t| !t.is_empty());
        let stated_title = titles.next();
        let mut paragraphs: Vec<_> = titles.map(str::to_owned).collect();
        paragraphs.extend(self.texts(Field::Description));
        let description = paragraphs.join("\n");

        let title = match (stated_title, id) {
            (Some(title), _) => title.to_owned(),
            (None, _) if !description.is_empty() => text::line(&description, TITLE_BYTES),
            (None, Some(id)) if self.fields.iter().any(|(field, _)| *field != Field::Other) => {
                id.to_owned()
            }
            (None, _) => {
                let remedy = r#"Write it like this: {"title": "…", "passes": false}"#;
                return Err(Problem::at(
                    self.member.start,
                    "this story has no title or description",
                    remedy,
                ));
            }
        };
        let story = Story {
            role: self.role(),
            description: if description == title {
                String::new()
            } else {
                description
            },
            criteria: self.texts(Field::Criteria),
            notes: self.texts(Field::Notes).join("\n"),
            depends_on: self.dependencies()?,
            batch: self
                .all(Field::Batch)
                .find_map(|p| jsonc::scalar(p.value)?.parse().ok())
                .unwrap_or(0),
            ..Story::new(id.map_or_else(|| derive_id(&title), StoryId::from), title)
        };
        Ok((story, id.is_none()))
    }

    /// Returns a digest of everything but the markers, its criteria's too, and the notes.
    pub fn digest(&self) -> u64 {
        let is_progress = |field: Field| field.is_marker() || field == Field::Stamp;
        let fixed = self
            .fields
            .iter()
            .filter(|(field, _)| !is_progress(*field) && *field != Field::Notes);
        let parts = fixed.map(|(field, p)| {
            // In a key that Ralph does not know, `status` may mean anything.
            let is_inner_progress = |member: &Member| {
                *field != Field::Other && member.key.map(Field::of).is_some_and(is_progress)
            };
            jsonc::hash((p.name(), jsonc::digest(p.value, &is_inner_progress)))
        });
        parts.fold(0, u64::wrapping_add)
    }

    pub fn id(&self) -> Result<Option<&'a str>> {
        let stated = self.stated(Field::Id(0)).or(self.stated(Field::Id(1)));
        let (offset, id) = match (stated, self.member.key) {
            (Some(property), _) => (property.start, jsonc::scalar(property.value)),
            (None, Some(key)) if !key.trim().is_empty() => (self.member.start, Some(key.trim())),
            (None, _) => return Ok(None),
        };
        match id {
            Some(id) if id.len() <= MAX_ID_BYTES && !id.contains('\0') => Ok(Some(id)),
            _ => Err(Problem::at(
                offset,
                "this id cannot be used",
                format!("Write a number, or a string of at most {MAX_ID_BYTES} bytes without NUL"),
            )),
        }
    }

    pub fn role(&self) -> Option<String> {
        let role = jsonc::scalar(self.all(Field::Role).next()?.value)?;
        (!role.is_empty()).then(|| role.to_lowercase())
    }

    pub fn texts(&self, field: Field) -> Vec<String> {
        self.all(field)
            .flat_map(|property| texts_of(property.value))
            .collect()
    }

    pub fn dependencies(&self) -> Result<Vec<StoryId>> {
        let mut names = Vec::new();
        for property in self.all(Field::Dependencies) {
            match property.value {
                Value::Array(array) => {
                    let counts = |it: &&Value| !jsonc::is_null(it) && !tracker::is_loose_link(it);
                    for element in array.elements.iter().filter(counts) {
                        names.push(reference(element).ok_or_else(|| not_ids(property))?);
                    }
                }
                Value::NullKeyword(_) => {}
                value => {
                    let list = jsonc::scalar(value).ok_or_else(|| not_ids(property))?;
                    names.extend(list.split(','));
                }
            }
        }
        let is_nothing = |name: &str| matches!(&*name.to_lowercase(), "" | "-" | "none" | "n/a");
        let names = names.into_iter().map(str::trim);
        Ok(names
            .filter(|name| !is_nothing(name))
            .map(StoryId::from)
            .collect())
    }
}

/// Reads the id in `"US-1"`, `1`, `{"id": "US-1"}` or beads' `{"depends_on_id": "US-1"}`.
fn reference<'a>(value: &'a Value<'a>) -> Option<&'a str> {
    let id = jsonc::property(value, |key| matches!(Field::of(key), Field::Id(_)));
    let id = get(value, &["dependsonid"]).or(id.map(|id| id.value));
    jsonc::scalar(id.unwrap_or(value))
}

fn not_ids(property: Member) -> Problem {
    Problem::at(
        property.start,
        "these dependencies are not story ids",
        r#"Write a list like ["US-1", "US-2"]"#,
    )
}

/// Returns the sentences in a string, a list, or objects like `{text, completed}` and `{given, when, then}`.
pub fn texts_of(value: &Value) -> Vec<String> {
    if let Some(text) = jsonc::scalar(value).filter(|text| !text.is_empty()) {
        return vec![text.to_owned()];
    } else if let Value::Array(array) = value {
        return array.elements.iter().flat_map(texts_of).collect();
    }
    let mut parts = Vec::new();
    for property in jsonc::properties(value) {
        let key = property.name();
        let inner = match property.value {
            Value::BooleanLit(boolean) => vec![boolean.value.to_string()],
            value => texts_of(value),
        };
        if Folded::new(key).as_str() == "assertions" {
            return inner;
        }
        match Field::of(key) {
            _ if inner.is_empty() => {}
            Field::Title(_) | Field::Description => parts.extend(inner),
            Field::Id(_) | Field::Priority | Field::Dependencies | Field::Stamp => {}
            _ if bookkeeping::is_progress(&property) => {}
            _ => parts.push(format!("{key}: {}", inner.join("; "))),
        }
    }
    Vec::from_iter((!parts.is_empty()).then(|| parts.join("; ")))
}
