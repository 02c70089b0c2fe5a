//! The syntax of the files, apart from their meaning. JSON, JSON lines and YAML share one tree and one editor.

pub mod jsonc;
pub mod markdown;
pub mod plain;
mod yaml;

use jsonc_parser::ast::{Array, ObjectPropName, Value};
use jsonc_parser::common::Range;
use serde_json::{Value as Json, json};

use self::jsonc::Member;
use crate::edit::{self, Edit, Side};
use crate::error::{Problem, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    /// One JSON value on each line. They are read as an array.
    JsonLines,
    Yaml,
}

impl Syntax {
    pub fn parse(self, text: &str) -> Result<Value<'_>> {
        match self {
            Self::Json => jsonc::parse(text),
            Self::JsonLines => parse_lines(text),
            Self::Yaml => yaml::parse(text),
        }
    }

    /// Returns the remedy for a file without stories.
    pub fn example(self) -> &'static str {
        match self {
            Self::Json => {
                r#"List them like this: {"userStories": [{"id": "US-1", "title": "…", "passes": false}]}"#
            }
            Self::JsonLines => {
                r#"Write each on a line like this: {"id": "a-1", "title": "…", "status": "open"}"#
            }
            Self::Yaml => "List them under `tasks:`, each as `- title: …`",
        }
    }
}

fn parse_lines(text: &str) -> Result<Value<'_>> {
    let parse = |(offset, line)| {
        let mut value = jsonc::parse(line).map_err(|problem| problem.within(offset))?;
        shift(&mut value, offset);
        Ok(value)
    };
    let is_record =
        |line: &str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("//");
    let mut lines = edit::lines(text)
        .filter(|(_, line)| is_record(line.trim()))
        .peekable();
    if let Some((offset, _)) = lines.next_if(|(_, line)| line.trim_start().starts_with('[')) {
        let cause = "this is a JSON array, and not one story to a line";
        return Err(Problem::at(offset, cause, "End the file's name in .json"));
    }
    let elements = lines.map(parse).collect::<Result<_>>()?;
    Ok(Value::Array(Array {
        range: Range::new(0, text.len()),
        elements,
    }))
}

/// Moves every span in `value` on `by` bytes.
fn shift(value: &mut Value, by: usize) {
    let move_on = |range: &mut Range| *range = Range::new(range.start + by, range.end + by);
    move_on(match value {
        Value::StringLit(string) => &mut string.range,
        Value::NumberLit(number) => &mut number.range,
        Value::BooleanLit(boolean) => &mut boolean.range,
        Value::NullKeyword(null) => &mut null.range,
        Value::Array(array) => {
            array
                .elements
                .iter_mut()
                .for_each(|element| shift(element, by));
            &mut array.range
        }
        Value::Object(object) => {
            for property in &mut object.properties {
                move_on(&mut property.range);
                move_on(match &mut property.name {
                    ObjectPropName::String(name) => &mut name.range,
                    ObjectPropName::Word(name) => &mut name.range,
                });
                shift(&mut property.value, by);
            }
            &mut object.range
        }
    });
}

/// Makes edits in a document's own syntax and layout. The methods are those of [`jsonc::Editor`].
#[derive(Debug)]
pub struct Editor<'a> {
    json: jsonc::Editor<'a>,
    yaml: Option<yaml::Editor<'a>>,
    /// For JSON lines: what ends a line.
    record_end: Option<&'static str>,
}

impl<'a> Editor<'a> {
    pub fn new(syntax: Syntax, text: &'a str, root: &Value) -> Self {
        Self {
            json: jsonc::Editor::new(text),
            yaml: (syntax == Syntax::Yaml).then(|| yaml::Editor::new(text, root)),
            record_end: (syntax == Syntax::JsonLines).then(|| edit::newline(text)),
        }
    }

    fn block(&self, member: &Member) -> Option<&yaml::Editor<'a>> {
        self.yaml.as_ref().filter(|yaml| yaml.is_in_block(member))
    }

    /// Returns the key that marks a story where the file has none.
    pub fn usual_marker(&self) -> &'static str {
        if self.yaml.is_some() {
            "completed"
        } else {
            "passes"
        }
    }

    /// Returns `json`, a word or a boolean, as it is written in the place of `old`.
    pub fn scalar(&self, json: String, old: Option<&Value>) -> String {
        self.yaml
            .as_ref()
            .map(|yaml| yaml.scalar(&json, old))
            .unwrap_or(json)
    }

    pub fn replace(&self, member: &Member, value: &Json) -> Edit {
        self.block(member).map_or_else(
            || self.json.replace(member, value),
            |yaml| yaml.replace(member, value),
        )
    }

    pub fn insert(&self, neighbour: &Member, side: Side, key: &str, value: &Json) -> Edit {
        match self.block(neighbour) {
            Some(yaml) => yaml.insert(neighbour, side, key, value),
            None => self.json.insert(neighbour, side, key, value),
        }
    }

    /// Works like [`Self::insert`], beside a member that may be a whole line of JSON lines.
    pub fn insert_record(&self, neighbour: &Member, side: Side, key: &str, value: &Json) -> Edit {
        match (self.record_end, side) {
            (None, _) => self.insert(neighbour, side, key, value),
            (Some(end), Side::Before) => Edit::insert(neighbour.start, format!("{value}{end}")),
            (Some(end), Side::After) => {
                Edit::insert(jsonc::span(neighbour.value).end, format!("{end}{value}"))
            }
        }
    }

    pub fn insert_text(&self, neighbour: &Member, side: Side, key: &str, value: &str) -> Edit {
        match self.block(neighbour) {
            Some(yaml) => yaml.insert_text(neighbour, side, key, value),
            None => self.json.insert_text(neighbour, side, key, value),
        }
    }

    /// Gives the property `old` of `object` the value, or else adds one under `key`. An empty object takes none.
    pub fn put(
        &self,
        object: &Value,
        old: Option<Member>,
        key: &str,
        value: &Json,
    ) -> Option<Edit> {
        Some(match old {
            Some(old) => self.replace(&old, value),
            None => self.insert(&jsonc::members(object).last()?, Side::After, key, value),
        })
    }

    /// Adds `value` at the end of the property `old` of `object` if that is an array, or else puts a new array there.
    pub fn push(
        &self,
        object: &Value,
        old: Option<Member>,
        key: &str,
        value: &Json,
    ) -> Option<Edit> {
        match old.and_then(|old| old.value.as_array()?.elements.last()) {
            Some(last) => Some(self.insert(&Member::element(last), Side::After, "", value)),
            None => self.put(object, old, key, &json!([value])),
        }
    }

    pub fn remove(&self, parent: &Value, member: &Member) -> Vec<Edit> {
        self.block(member).map_or_else(
            || self.json.remove(parent, member),
            |yaml| yaml.remove(parent, member),
        )
    }
}
