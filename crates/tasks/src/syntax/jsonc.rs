//! JSON as people write it (comments, trailing commas), and edits that match the text around them.
//!
//! Nothing here knows about stories.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions};
use serde_json::Value as Json;

use crate::edit::{self, Edit, Side};
use crate::error::{Problem, Result, named};

pub const MAX_DEPTH: usize = 64;

/// Returns `text` with blanks for the Markdown fence that it may have been pasted with. Offsets stay valid.
pub fn unfenced(text: &str) -> Cow<'_, str> {
    let mut lines = edit::lines(text).filter(|(_, line)| !line.trim().is_empty());
    let is_fence = |(_, line): &(usize, &str)| super::markdown::is_fence(line);
    let Some(first) = lines.next().filter(is_fence) else {
        return text.into();
    };
    let mut text = text.to_owned();
    for (start, line) in [first].into_iter().chain(lines.last().filter(is_fence)) {
        text.replace_range(start..start + line.len(), &" ".repeat(line.len()));
    }
    text.into()
}

pub fn parse(text: &str) -> Result<Value<'_>> {
    let options = ParseOptions {
        allow_missing_commas: false,
        ..ParseOptions::default()
    };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(
        |error| {
            let offset = error.range().start;
            if matches!(error.kind(), ParseErrorKind::NestingDepthExceeded) {
                return too_deep(offset);
            }
            let what = error.kind().to_string().to_lowercase();
            let column = error.column_display();
            let cause = format!("invalid JSON at column {column}: {what}");
            Problem::at(
                offset,
                cause,
                "Look for a missing or stray quote, comma or bracket",
            )
        },
    )?;
    let root = parsed
        .value
        .ok_or_else(|| Problem::new("the file is empty but for comments", "Add the JSON"))?;
    check(&root, 1)?;
    Ok(root)
}

/// Refuses repeated keys, and nesting that is too deep.
pub fn check(value: &Value, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(too_deep(value.start()));
    }
    let mut keys = HashSet::new();
    if let Some(repeat) = properties(value).find(|p| !keys.insert(p.name())) {
        return Err(duplicate_key(repeat));
    }
    members(value).try_for_each(|member| check(member.value, depth + 1))
}

pub fn duplicate_key(property: Member) -> Problem {
    let cause = format!("duplicate key {}", named(property.name()));
    Problem::at(property.start, cause, "Keep one of the two")
}

pub fn too_deep(offset: usize) -> Problem {
    Problem::at(
        offset,
        format!("the nesting is over the limit of {MAX_DEPTH} levels"),
        "Flatten it",
    )
}

pub fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

/// An element of an array, or a property of an object.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    pub key: Option<&'a str>,
    pub value: &'a Value<'a>,
    /// Where its key starts, or else its value.
    pub start: usize,
}

impl<'a> Member<'a> {
    pub fn element(value: &'a Value) -> Self {
        Self {
            key: None,
            value,
            start: value.start(),
        }
    }

    /// Returns its key, or nothing for an element.
    pub fn name(&self) -> &'a str {
        self.key.unwrap_or_default()
    }
}

pub fn properties<'a>(value: &'a Value) -> impl Iterator<Item = Member<'a>> {
    value
        .as_object()
        .into_iter()
        .flat_map(|object| &object.properties)
        .map(|property| Member {
            key: Some(property.name.as_str()),
            value: &property.value,
            start: property.start(),
        })
}

/// Returns the first property of `object` whose key `is_key` accepts.
pub fn property<'a>(object: &'a Value<'a>, is_key: impl Fn(&str) -> bool) -> Option<Member<'a>> {
    properties(object).find(|p| is_key(p.name()))
}

pub fn is_null(value: &Value) -> bool {
    value.as_null_keyword().is_some()
}

pub fn members<'a>(value: &'a Value<'a>) -> impl Iterator<Item = Member<'a>> {
    let elements = value
        .as_array()
        .into_iter()
        .flat_map(|array| &array.elements);
    elements.map(Member::element).chain(properties(value))
}

/// Returns the member, at any depth, whose value starts at `offset`.
pub fn member_at<'a>(root: &'a Value<'a>, offset: usize) -> Option<Member<'a>> {
    let member = members(root).find(|member| span(member.value).contains(&offset))?;
    if member.value.start() == offset {
        Some(member)
    } else {
        member_at(member.value, offset)
    }
}

/// Returns the array or object, at any depth, that holds `member`.
pub fn parent<'a>(root: &'a Value<'a>, member: &Member) -> &'a Value<'a> {
    let holds = |outer: &Member| {
        !std::ptr::eq(outer.value, member.value) && span(outer.value).contains(&member.start)
    };
    members(root)
        .find(holds)
        .map_or(root, |outer| parent(outer.value, member))
}

/// Returns a string, trimmed, or a number as it is written.
pub fn scalar<'a>(value: &'a Value<'a>) -> Option<&'a str> {
    match value {
        Value::StringLit(string) => Some(string.value.trim()),
        Value::NumberLit(number) => Some(number.value),
        _ => None,
    }
}

pub fn to_json(value: &Value) -> Json {
    match value {
        Value::StringLit(string) => string.value.as_ref().into(),
        Value::NumberLit(number) => number
            .value
            .parse()
            .map_or_else(|_| number.value.into(), Json::Number),
        Value::BooleanLit(boolean) => boolean.value.into(),
        Value::NullKeyword(_) => Json::Null,
        Value::Array(array) => array.elements.iter().map(to_json).collect(),
        Value::Object(_) => properties(value)
            .map(|property| (property.name(), to_json(property.value)))
            .collect(),
    }
}

/// Returns a digest of the meaning, which outlasts reformatting and sorted keys. Members to `skip` do not count.
pub fn digest(value: &Value, skip: &impl Fn(&Member) -> bool) -> u64 {
    let parts = members(value)
        .filter(|member| !skip(member))
        .map(|member| (member.key, digest(member.value, skip)));
    match value {
        Value::StringLit(string) => hash(&string.value),
        Value::NumberLit(number) => hash(number.value.parse().map(f64::to_bits).ok()),
        Value::BooleanLit(boolean) => hash(boolean.value),
        Value::NullKeyword(_) => 0,
        Value::Array(_) => parts.fold(1, |all, (_, part)| hash((all, part))),
        Value::Object(_) => parts.map(hash).fold(2, u64::wrapping_add),
    }
}

/// Makes edits in a document's own layout.
#[derive(Debug)]
pub struct Editor<'a> {
    text: &'a str,
    newline: &'static str,
    /// One level of indentation.
    step: &'a str,
    /// What follows a colon, and a comma within a line.
    space: &'static str,
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a str) -> Self {
        let code =
            edit::lines(text).filter(|(_, line)| line.trim_start().starts_with(['"', '{', '\'']));
        let step = code
            .map(|(_, line)| edit::indentation(line))
            .find(|step| !step.is_empty());
        let is_tight = text
            .split_once("\":")
            .is_some_and(|(_, rest)| !rest.starts_with(char::is_whitespace));
        let space = if is_tight { "" } else { " " };
        Self {
            text,
            newline: edit::newline(text),
            step: step.unwrap_or("  "),
            space,
        }
    }

    /// Gives `member` another value.
    pub fn replace(&self, member: &Member, value: &Json) -> Edit {
        Edit {
            span: span(member.value),
            text: self.render(value, self.own_line(member)),
        }
    }

    /// Adds a member beside `neighbour`. `key` is used if that is in an object.
    pub fn insert(&self, neighbour: &Member, side: Side, key: &str, value: &Json) -> Edit {
        let spans_lines = self.text[span(neighbour.value)].contains(['\r', '\n']);
        let indent = match neighbour.value {
            Value::Object(_) if spans_lines => Some(self.last_line_indent(neighbour)),
            Value::Object(_) => None,
            _ => self.own_line(neighbour),
        };
        self.insert_text(neighbour, side, key, &self.render(value, indent))
    }

    /// Works like [`Self::insert`], for a value that is already written out.
    pub fn insert_text(&self, neighbour: &Member, side: Side, key: &str, value: &str) -> Edit {
        let member = self.member(neighbour.key.map(|_| key), value);
        let gap = self.gap(self.own_line(neighbour));
        match side {
            Side::Before => Edit::insert(neighbour.start, format!("{member},{gap}")),
            Side::After => Edit::insert(neighbour.value.end(), format!(",{gap}{member}")),
        }
    }

    /// Takes `member` and one comma out of `parent`. Comments stay.
    pub fn remove(&self, parent: &Value, member: &Member) -> Vec<Edit> {
        let previous = members(parent)
            .take_while(|other| other.start < member.start)
            .last();
        let end = member.value.end();
        let own_comma = self.comma_after(end);
        let comma = own_comma.or_else(|| self.comma_after(previous?.value.end()));
        let after =
            self.text[own_comma.map_or(end, |comma| comma + 1)..].trim_start_matches([' ', '\t']);
        // A line end may be all that closes a comment before it, so it goes only with the whole line.
        let shares_line = self.own_line(member).is_some() && !after.starts_with(['\r', '\n']);
        let start = if shares_line {
            member.start
        } else {
            self.text[..member.start].trim_end().len()
        };
        let mut edits = vec![Edit::remove(start..end)];
        if let Some(comma) = comma {
            let opens_line = own_comma.is_some() && (shares_line || previous.is_none());
            edits.push(Edit::remove(
                comma..if opens_line {
                    self.text.len() - after.len()
                } else {
                    comma + 1
                },
            ));
        }
        edits
    }

    /// Returns the comma that is the next token after `offset`.
    fn comma_after(&self, offset: usize) -> Option<usize> {
        let mut scanner = Scanner::new(&self.text[offset..], &ScannerOptions::default());
        loop {
            match scanner.scan().ok()?? {
                Token::Comma => return Some(offset + scanner.token_start()),
                Token::CommentLine(_) | Token::CommentBlock(_) => {}
                _ => return None,
            }
        }
    }

    /// Returns the indentation of a member that starts its line.
    fn own_line(&self, member: &Member) -> Option<&'a str> {
        let before = self.text[..member.start].trim_end_matches([' ', '\t']);
        before
            .ends_with(['\r', '\n'])
            .then(|| &self.text[before.len()..member.start])
    }

    fn last_line_indent(&self, member: &Member) -> &'a str {
        let last_line = self.text[..member.value.end()].rsplit(['\r', '\n']).next();
        self.own_line(member)
            .unwrap_or_else(|| edit::indentation(last_line.unwrap_or_default()))
    }

    fn gap(&self, indent: Option<&str>) -> String {
        indent.map_or_else(
            || self.space.to_owned(),
            |indent| format!("{}{indent}", self.newline),
        )
    }

    fn member(&self, key: Option<&str>, value: &str) -> String {
        key.map_or_else(
            || value.to_owned(),
            |key| format!("{}:{}{value}", Json::from(key), self.space),
        )
    }

    /// Writes `value` over several lines from `indent`, or without an indent on a single line.
    fn render(&self, value: &Json, indent: Option<&str>) -> String {
        let inner = indent.map(|indent| format!("{indent}{}", self.step));
        let member = |key, value| self.member(key, &self.render(value, inner.as_deref()));
        let members: Vec<_> = match value {
            Json::Array(items) => items.iter().map(|item| member(None, item)).collect(),
            Json::Object(map) => map.iter().map(|(key, it)| member(Some(key), it)).collect(),
            scalar => return scalar.to_string(),
        };
        let [open, close] = if value.is_array() {
            ['[', ']']
        } else {
            ['{', '}']
        };
        let gap = self.gap(inner.as_deref());
        let body = members.join(&format!(",{gap}"));
        match indent {
            Some(_) if !members.is_empty() => {
                format!("{open}{gap}{body}{}{close}", self.gap(indent))
            }
            _ => format!("{open}{body}{close}"),
        }
    }
}

/// Hashes `value`, for comparing within one process only.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
