//! YAML as the tree that JSON gives, with the place of every value, and edits in its block style.
//!
//! Nothing here knows about stories.

use std::ops::Range;

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, StructureStyle};
use jsonc_parser::ast::{
    Array, BooleanLit, NullKeyword, NumberLit, Object, ObjectProp, ObjectPropName, StringLit, Value,
};
use jsonc_parser::common::{Range as Span, Ranged};
use serde_json::{Value as Json, json};

use super::jsonc::{self, MAX_DEPTH, Member};
use crate::edit::{self, Edit, Side};
use crate::error::{Problem, Result};

const QUOTE: &str = "Put quotes around the value";

pub fn parse(text: &str) -> Result<Value<'_>> {
    let mut builder = Builder {
        text,
        events: Parser::new_from_str(text),
        closed_at: 0,
    };
    let documents = builder
        .nodes(0)
        .map_err(|problem| no_break_space(text).unwrap_or(problem))?;
    let mut documents = documents
        .into_iter()
        .filter(|document| !jsonc::is_null(document));
    let root = documents
        .next()
        .ok_or_else(|| Problem::new("the file is empty but for comments", "Add the stories"))?;
    if let Some(second) = documents.next() {
        return Err(Problem::at(
            second.start(),
            "a second document starts here",
            "Remove the `---` above it",
        ));
    }
    jsonc::check(&root, 1)?;
    Ok(root)
}

/// Reports a no-break space where YAML needs a plain one. They look alike, so the parser's message would not help.
fn no_break_space(text: &str) -> Option<Problem> {
    let has_one =
        |line: &str| line.contains(":\u{a0}") || edit::indentation(line).contains('\u{a0}');
    let (offset, _) = edit::lines(text).find(|(_, line)| has_one(line))?;
    Some(Problem::at(
        offset,
        "invalid YAML: this line has a no-break space",
        "Type a plain space there",
    ))
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    /// The offset of the latest closing bracket.
    closed_at: usize,
}

impl<'a> Builder<'a> {
    /// Returns the nodes up to the end of what holds them.
    fn nodes(&mut self, depth: usize) -> Result<Vec<Value<'a>>> {
        let mut nodes = Vec::new();
        while let Some(next) = self.events.next() {
            let (event, span) = next.map_err(|error| {
                let remedy =
                    "Check the indentation, and put quotes around a value with `: ` or brackets";
                Problem::at(
                    self.offset(error.marker()),
                    format!("invalid YAML: {}", error.info()),
                    remedy,
                )
            })?;
            let span = self.offset(&span.start)..self.offset(&span.end);
            if depth > MAX_DEPTH {
                return Err(jsonc::too_deep(span.start));
            } else if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                return Err(Problem::at(span.start, "YAML drops a leading `!`", QUOTE));
            }
            nodes.push(match event {
                Event::Scalar { value, style, .. } => self.scalar(&value, &style, span),
                Event::SequenceStart { style, .. } => {
                    let elements = self.nodes(depth + 1)?;
                    let mut range = self.range(span.start, style, &elements);
                    if style == StructureStyle::Block {
                        range.start = self.text[..range.start].rfind('-').unwrap_or(range.start);
                    }
                    Value::Array(Array { range, elements })
                }
                Event::MappingStart { style, .. } => {
                    let nodes = self.nodes(depth + 1)?;
                    Value::Object(self.object(span.start, style, nodes)?)
                }
                Event::Alias { .. } => {
                    let cause =
                        "an alias shares its value, so that one story could not be marked alone";
                    return Err(Problem::at(span.start, cause, "Write the value out"));
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    self.closed_at = span.start;
                    break;
                }
                _ => continue,
            });
        }
        Ok(nodes)
    }

    fn offset(&self, marker: &Marker) -> usize {
        self.text
            .floor_char_boundary(marker.byte_offset().unwrap_or(self.text.len()))
    }

    fn scalar(&self, value: &str, style: &ScalarStyle, span: Range<usize>) -> Value<'a> {
        let source = self.text.get(span.clone()).unwrap_or_default().trim_end();
        let range = Span::new(span.start, span.start + source.len());
        // `1.10` and `007` are ids, and stay as they are written.
        let is_number = || {
            value
                .parse::<serde_json::Number>()
                .is_ok_and(|number| number.to_string() == source)
        };
        match (style, value) {
            (ScalarStyle::Plain { implicit: true, .. }, _) => Value::NullKeyword(NullKeyword {
                range: Span::new(span.start, span.start),
            }),
            (ScalarStyle::Plain { .. }, "~" | "null" | "Null" | "NULL") => {
                Value::NullKeyword(NullKeyword { range })
            }
            (ScalarStyle::Plain { .. }, "true" | "True" | "TRUE" | "false" | "False" | "FALSE") => {
                Value::BooleanLit(BooleanLit {
                    range,
                    value: value.eq_ignore_ascii_case("true"),
                })
            }
            (ScalarStyle::Plain { .. }, _) if is_number() => Value::NumberLit(NumberLit {
                range,
                value: source,
            }),
            _ => Value::StringLit(StringLit {
                range,
                value: value.trim_end().to_owned().into(),
            }),
        }
    }

    fn object(
        &self,
        start: usize,
        style: StructureStyle,
        mut nodes: Vec<Value<'a>>,
    ) -> Result<Object<'a>> {
        for pair in nodes.chunks_exact_mut(2) {
            // A value that is left out is right after its colon.
            if let [key, Value::NullKeyword(null)] = pair
                && null.range.start == null.range.end
            {
                let rest = self.text[key.end()..].trim_start_matches([' ', '\t']);
                let end = rest
                    .strip_prefix(':')
                    .map_or(key.end(), |rest| self.text.len() - rest.len());
                null.range = Span::new(end, end);
            }
        }
        let range = self.range(start, style, &nodes);
        let mut nodes = nodes.into_iter();
        let mut properties = Vec::new();
        while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
            let range = Span::new(key.start(), value.end());
            let name = match key {
                Value::StringLit(name) => name,
                Value::Array(_) | Value::Object(_) => {
                    return Err(Problem::at(key.start(), "a key must be a word", QUOTE));
                }
                _ => StringLit {
                    range: key.range(),
                    value: self.text[jsonc::span(&key)].into(),
                },
            };
            properties.push(ObjectProp {
                range,
                name: ObjectPropName::String(name),
                value,
            });
        }
        Ok(Object { range, properties })
    }

    /// Returns a list's or map's span. A block reaches from its first node to the end of its last line.
    fn range(&self, start: usize, style: StructureStyle, nodes: &[Value]) -> Span {
        match (style, nodes.first().zip(nodes.last())) {
            (StructureStyle::Block, Some((first, last))) => {
                Span::new(first.start(), line_end(self.text, last.end()))
            }
            _ => Span::new(start, self.text.ceil_char_boundary(self.closed_at + 1)),
        }
    }
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\r', '\n']).map_or(0, |end| end + 1)
}

fn line_end(text: &str, offset: usize) -> usize {
    text[offset..]
        .find(['\r', '\n'])
        .map_or(text.len(), |length| offset + length)
}

/// Makes edits to the members of block lists and maps, at their own indentation.
#[derive(Debug)]
pub struct Editor<'a> {
    text: &'a str,
    newline: &'static str,
    /// The outermost lists and maps in brackets, in order.
    flows: Vec<Range<usize>>,
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a str, root: &Value) -> Self {
        let mut editor = Self {
            text,
            newline: edit::newline(text),
            flows: Vec::new(),
        };
        editor.find_flows(root);
        editor
    }

    fn find_flows(&mut self, value: &Value) {
        if matches!(value, Value::Array(_) | Value::Object(_))
            && self.text[value.start()..].starts_with(['[', '{'])
        {
            self.flows.push(jsonc::span(value));
        } else {
            jsonc::members(value).for_each(|member| self.find_flows(member.value));
        }
    }

    /// Returns whether `member` is outside all brackets. Inside them JSON's edits serve.
    pub fn is_in_block(&self, member: &Member) -> bool {
        let before = self.flows.partition_point(|flow| flow.start < member.start);
        self.flows[..before]
            .last()
            .is_none_or(|flow| flow.end <= member.start)
    }

    /// Returns `json`, a word or a boolean, quoted like `old`, whose place it takes.
    pub fn scalar(&self, json: &str, old: Option<&Value>) -> String {
        let word = json.trim_matches('"');
        match old.map(|old| self.text[jsonc::span(old)].chars().next()) {
            Some(Some('"')) => json.to_owned(),
            Some(Some('\'')) => format!("'{word}'"),
            Some(None) => format!(" {word}"),
            _ => word.to_owned(),
        }
    }

    pub fn replace(&self, member: &Member, value: &Json) -> Edit {
        let text = self.render(member, member.name(), value);
        // A comment after the old value would become part of a text of several lines.
        let end = member.value.end();
        let end = if text.contains(self.newline) {
            line_end(self.text, end)
        } else {
            end
        };
        Edit {
            span: self.start(member)..end,
            text,
        }
    }

    pub fn insert(&self, neighbour: &Member, side: Side, key: &str, value: &Json) -> Edit {
        self.place(neighbour, side, &self.render(neighbour, key, value))
    }

    pub fn insert_text(&self, neighbour: &Member, side: Side, key: &str, value: &str) -> Edit {
        let member = match neighbour.key {
            Some(_) if value.contains(['\r', '\n']) => {
                let indent = " ".repeat(self.column(neighbour.value.start()));
                format!("{key}:{}{indent}{value}", self.newline)
            }
            Some(_) => format!("{key}: {value}"),
            None => format!(
                "{}{value}",
                &self.text[self.start(neighbour)..neighbour.start]
            ),
        };
        self.place(neighbour, side, &member)
    }

    pub fn remove(&self, parent: &Value, member: &Member) -> Vec<Edit> {
        let start = self.start(member);
        let span = match jsonc::members(parent).find(|other| other.start > member.start) {
            Some(next) => start..self.start(&next),
            None => self.text[..start].trim_end().len()..line_end(self.text, member.value.end()),
        };
        vec![Edit::remove(span)]
    }

    /// Returns where a member's key or dash is.
    fn start(&self, member: &Member) -> usize {
        let dash = || self.text[..member.start].rfind('-');
        member
            .key
            .is_none()
            .then(dash)
            .flatten()
            .unwrap_or(member.start)
    }

    fn column(&self, offset: usize) -> usize {
        offset - line_start(self.text, offset)
    }

    /// Returns what comes between the lines of `member` and its siblings.
    fn gap(&self, member: &Member) -> String {
        format!(
            "{}{}",
            self.newline,
            " ".repeat(self.column(self.start(member)))
        )
    }

    fn place(&self, neighbour: &Member, side: Side, member: &str) -> Edit {
        let gap = self.gap(neighbour);
        match side {
            Side::Before => Edit::insert(self.start(neighbour), format!("{member}{gap}")),
            Side::After => Edit::insert(
                line_end(self.text, neighbour.value.end()),
                format!("{gap}{member}"),
            ),
        }
    }

    /// Returns `value` as a sibling of `model`, with its key or dash.
    fn render(&self, model: &Member, key: &str, value: &Json) -> String {
        let holder = if model.key.is_some() {
            json!({ key: value })
        } else {
            json!([value])
        };
        let yaml = serde_saphyr::to_string(&holder).expect("YAML can hold any JSON");
        yaml.trim_end()
            .lines()
            .collect::<Vec<_>>()
            .join(&self.gap(model))
    }
}
