//! YAML as a tree of bounded size that remembers its lines.
//!
//! Scalars stay text: the key decides what a value means, so `promise: 1.10` and `command: true`
//! are safe.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, StrInput};

use self::Value::{List, Map, Null, Text};

/// What a document may grow to once its aliases are written out, in bytes.
const MAX_EXPANDED: usize = 8 << 20;
const MAX_DEPTH: usize = 32;
/// The most items in one list or table.
const MAX_ITEMS: usize = 1000;

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

impl Node {
    /// Returns the value of `key`, if this is a table that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Map(entries) = &self.value else {
            return None;
        };
        entries
            .iter()
            .find(|entry| entry.key == key)
            .map(|entry| &entry.node)
    }

    /// Returns this node's text, or all the texts in its lists.
    pub fn texts(&self) -> Vec<&str> {
        match &self.value {
            Text(text) => vec![text],
            List(items) => items.iter().flat_map(Self::texts).collect(),
            Null | Map(_) => Vec::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<MapEntry>),
}

#[derive(Clone, Debug)]
pub struct MapEntry {
    pub key: String,
    pub line: usize,
    pub node: Node,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

fn syntax_error(line: usize, message: impl Into<String>) -> SyntaxError {
    SyntaxError {
        line,
        message: message.into(),
    }
}

pub fn parse(text: &str) -> Result<Node, SyntaxError> {
    // The parser takes one for the end of the text, and would drop the rest in silence.
    if let Some(line) = text.lines().position(|line| line.contains('\0')) {
        return Err(syntax_error(
            line + 1,
            "this line holds a zero byte; remove it",
        ));
    }
    let mut builder = NodeBuilder {
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        size: 0,
    };
    let mut document = Node {
        line: 1,
        value: Null,
    };
    while let Some(node) = builder.node(0)? {
        match (&document.value, &node.value) {
            (_, Null) => {}
            (Null, _) => document = node,
            _ => {
                return Err(syntax_error(
                    node.line,
                    "a second document starts here; remove the `---` above it",
                ));
            }
        }
    }
    Ok(document)
}

pub fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~") || plain.eq_ignore_ascii_case("null")
}

struct NodeBuilder<'text> {
    events: Parser<'text, StrInput<'text>>,
    anchors: HashMap<usize, Node>,
    size: usize,
}

impl NodeBuilder<'_> {
    /// Returns the next node, or `None` at the end of what holds it.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, SyntaxError> {
        while let Some(next) = self.events.next() {
            let (event, span) = next.map_err(|error| {
                let remedy =
                    "check the indentation, and put quotes around a value with `: ` or brackets";
                syntax_error(
                    error.marker().line(),
                    format!("this is not valid YAML ({}); {remedy}", error.info()),
                )
            })?;
            let line = span.start.line();
            self.grow(0, depth, line)?;
            // `! grep …` would lose its `!`, and the gate would mean the opposite.
            if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                return Err(syntax_error(
                    line,
                    "YAML drops a leading `!`; put quotes around the value",
                ));
            }
            let value = match &event {
                Event::Scalar {
                    value,
                    style: ScalarStyle::Plain { .. },
                    ..
                } if is_null(value) => Null,
                Event::Scalar { value, .. } => Text(value.to_string()),
                Event::SequenceStart { .. } => List(self.list(depth + 1)?),
                Event::MappingStart { .. } => Map(self.map(depth + 1)?),
                Event::Alias { anchor_id, .. } => {
                    return self.alias(*anchor_id, depth, line).map(Some);
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ => continue,
            };
            if matches!(&value, List(items) if items.len() > MAX_ITEMS)
                || matches!(&value, Map(entries) if entries.len() > MAX_ITEMS)
            {
                return Err(syntax_error(
                    line,
                    format!("this has over {MAX_ITEMS} items; shorten it"),
                ));
            }
            let node = Node { line, value };
            if let Some(anchor) = event.anchor_id() {
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>, SyntaxError> {
        std::iter::from_fn(|| self.node(depth).transpose()).collect()
    }

    fn map(&mut self, depth: usize) -> Result<Vec<MapEntry>, SyntaxError> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        while let Some(Node { line, value }) = self.node(depth)? {
            let Text(key) = value else {
                return Err(syntax_error(
                    line,
                    "a key must be a word; put quotes around a value with braces or `: `",
                ));
            };
            let node = self.node(depth)?.unwrap_or(Node { line, value: Null });
            if key != "<<" {
                entries.push(MapEntry { key, line, node });
            } else if let List(tables) = node.value {
                merged.extend(tables);
            } else {
                merged.push(Node { line, ..node });
            }
        }
        merge(entries, merged)
    }

    fn alias(&mut self, anchor: usize, depth: usize, line: usize) -> Result<Node, SyntaxError> {
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or_else(|| {
            syntax_error(line, "this alias is inside what it stands for; remove it")
        })?;
        let (size, height) = measure(&node);
        self.grow(size, depth + height, line)?;
        Ok(node)
    }

    fn grow(&mut self, size: usize, depth: usize, line: usize) -> Result<(), SyntaxError> {
        self.size += size;
        if self.size > MAX_EXPANDED {
            let limit = MAX_EXPANDED >> 20;
            return Err(syntax_error(
                line,
                format!("aliases expand this file to over {limit} MiB; use fewer"),
            ));
        }
        if depth > MAX_DEPTH {
            return Err(syntax_error(
                line,
                format!("this is nested over {MAX_DEPTH} levels deep; flatten it"),
            ));
        }
        Ok(())
    }
}

/// Applies YAML's `<<`: a table's own keys win, then those of the earlier `tables`.
fn merge(mut entries: Vec<MapEntry>, tables: Vec<Node>) -> Result<Vec<MapEntry>, SyntaxError> {
    let mut keys: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    for table in tables {
        let Map(more) = table.value else {
            return Err(syntax_error(
                table.line,
                "`<<` merges tables only; give it one, or a list of them",
            ));
        };
        entries.extend(
            more.into_iter()
                .filter(|entry| keys.insert(entry.key.clone())),
        );
    }
    Ok(entries)
}

/// Returns the bytes that a copy of `node` takes, and how many levels it has below it.
fn measure(node: &Node) -> (usize, usize) {
    let own = size_of::<MapEntry>();
    let add = |(size, height): (usize, usize), key: &str, child| {
        let (child_size, child_height) = measure(child);
        (size + key.len() + child_size, height.max(child_height + 1))
    };
    match &node.value {
        Null => (own, 0),
        Text(text) => (own + text.len(), 0),
        List(items) => items.iter().fold((own, 0), |sum, item| add(sum, "", item)),
        Map(entries) => entries
            .iter()
            .fold((own, 0), |sum, entry| add(sum, &entry.key, &entry.node)),
    }
}
