//! One change that a plan review asks for, read as leniently as a story is.

use jsonc_parser::ast::Value;
use ralph_model::StoryId;
use serde_json::Value as Json;

use super::keys::{Field, get, word};
use super::proposed::{self, JsonFields};
use super::story::{Fields, texts_of};
use crate::edit::Side;
use crate::error::{Problem, Result, named};
use crate::syntax::jsonc::{self, Member};
use crate::task_file::keywords::Folded;

const VERBS: &[&str] = &["action", "type", "op"];
const REASONS: &[&str] = &["reason", "why", "rationale"];

#[derive(Debug)]
pub struct StoryChange {
    pub action: ChangeKind,
    pub reason: String,
}

#[derive(Debug)]
pub enum ChangeKind {
    Modify(StoryId, Wording),
    Add(Wording, Option<Place>),
    Split(StoryId, Vec<Wording>),
    Reorder(StoryId, Place),
    Remove(StoryId),
}

pub type Place = (Side, StoryId);

/// As much of a story as the change states.
#[derive(Debug, Default, PartialEq)]
pub struct Wording {
    pub id: Option<StoryId>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub criteria: Option<Vec<String>>,
    pub depends_on: Option<Vec<StoryId>>,
    pub role: Option<String>,
    /// The keys that Ralph only passes on. They count for a new story alone.
    pub details: JsonFields,
}

impl StoryChange {
    pub fn read(json: &Json) -> Result<Self> {
        let text = json.to_string();
        let change = &jsonc::parse(&text)?;
        let verb = word(change, VERBS).ok_or_else(|| missing_key("action"))?;
        let nested = get(change, &["story", "newstory", "changes", "fields"])
            .filter(|v| v.as_object().is_some());
        let story = || {
            let id = word(change, &["storyid", "story", "id"])
                .or_else(|| word(nested?, &["id", "storyid"]));
            id.map(StoryId::from).ok_or_else(|| missing_key("storyId"))
        };
        let action = match Folded::new(verb).as_str() {
            "modify" | "modified" | "update" | "updated" | "edit" | "change" => {
                let wording = Wording {
                    id: None,
                    details: JsonFields::new(),
                    ..Wording::read(nested.unwrap_or(change))?
                };
                if wording == Wording::default() {
                    return Err(missing_key(
                        "title`, `description`, `acceptanceCriteria` or `dependsOn",
                    ));
                }
                ChangeKind::Modify(story()?, wording)
            }
            "add" | "added" | "create" | "insert" => {
                let mut wording = Wording::read(nested.unwrap_or(change))?;
                if nested.is_none() {
                    let own_keys = [VERBS, REASONS, &["before", "after"]].concat();
                    wording
                        .details
                        .retain(|key, _| !own_keys.contains(&Folded::new(key).as_str()));
                }
                ChangeKind::Add(wording, place(change)?)
            }
            "split" => ChangeKind::Split(story()?, parts(change)?),
            "reorder" | "reordered" | "move" | "moved" => ChangeKind::Reorder(
                story()?,
                place(change)?.ok_or_else(|| missing_key("before` or `after"))?,
            ),
            "remove" | "removed" | "delete" | "deleted" | "drop" | "dropped" => {
                ChangeKind::Remove(story()?)
            }
            _ => {
                return Err(fault(format!(
                    "{} is none of modify, add, split, reorder and remove",
                    named(verb)
                )));
            }
        };
        let reason = word(change, REASONS).ok_or_else(|| missing_key("reason"))?;
        Ok(Self {
            action,
            reason: reason.to_owned(),
        })
    }
}

impl Wording {
    fn read<'a>(value: &'a Value<'a>) -> Result<Self> {
        let fields = Fields::of(Member::element(value))?;
        let states = |field| fields.all(field).any(|p| !jsonc::is_null(p.value));
        Ok(Self {
            id: fields.id()?.map(StoryId::from),
            title: word(value, &["title", "name"]).map(str::to_owned),
            description: get(value, &["description"]).map(|value| texts_of(value).join("\n")),
            criteria: states(Field::Criteria).then(|| fields.texts(Field::Criteria)),
            depends_on: states(Field::Dependencies)
                .then(|| fields.dependencies())
                .transpose()?,
            role: fields.role(),
            details: proposed::details(value),
        })
    }
}

fn parts<'a>(change: &'a Value<'a>) -> Result<Vec<Wording>> {
    let parts = get(change, &["stories", "parts", "into", "newstories"]).and_then(Value::as_array);
    match parts.map(|parts| parts.elements.as_slice()) {
        Some(parts @ [_, _, ..]) if parts.iter().all(|part| part.as_object().is_some()) => {
            parts.iter().map(Wording::read).collect()
        }
        _ => Err(fault(
            "`stories` must list at least two stories, each as an object",
        )),
    }
}

fn place<'a>(change: &'a Value<'a>) -> Result<Option<Place>> {
    match (word(change, &["before"]), word(change, &["after"])) {
        (Some(_), Some(_)) => Err(fault("it has both `before` and `after`; give one")),
        (Some(id), None) => Ok(Some((Side::Before, id.into()))),
        (None, after) => Ok(after.map(|id| (Side::After, id.into()))),
    }
}

pub fn missing_key(key: &str) -> Problem {
    fault(format!("it has no `{key}`"))
}

/// Makes the error that tells an agent what is wrong with its change.
pub fn fault(cause: impl Into<String>) -> Problem {
    Problem::new(cause, "")
}
