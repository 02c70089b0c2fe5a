//! A YAML table whose every key is accounted for: read, warned of, or refused.

use std::collections::HashMap;

use ralph_model::text::shown;

use super::{ANY, ConfigFile, Field};
use crate::error::{Error, Result, nearest, normalized, suggestion};
use crate::yaml::{MapEntry, Node, Value};

pub struct Table<'a> {
    source: &'a ConfigFile<'a>,
    /// The path to this table with a final dot, or nothing at the top.
    prefix: String,
    unread: Vec<&'a MapEntry>,
    /// The keys that were asked for, here and in sections below. Suggestions come from them.
    known: Vec<String>,
    /// How many of them a message lists. The rest are other tools'.
    listed: usize,
}

impl<'a> Table<'a> {
    pub fn root(source: &'a ConfigFile<'a>, document: &'a Node) -> Result<Self> {
        match &document.value {
            Value::Null => Self::new(source, String::new(), &[]),
            Value::Map(entries) => Self::new(source, String::new(), entries),
            Value::Text(_) | Value::List(_) => Err(source
                .place(document.line)
                .error("expected lines of `key: value`, such as `agent: claude`")),
        }
    }

    pub fn new(
        source: &'a ConfigFile<'a>,
        prefix: String,
        entries: &'a [MapEntry],
    ) -> Result<Self> {
        let mut lines = HashMap::new();
        for entry in entries {
            if let Some(first) = lines.insert(normalized(&entry.key), entry.line) {
                let key = shown(&format!("{prefix}{}", entry.key));
                let message = format!("{key} is already set on line {first}; keep one of the two");
                return Err(source.place(entry.line).error(message));
            }
        }
        Ok(Self {
            source,
            prefix,
            unread: entries.iter().collect(),
            known: Vec::new(),
            listed: usize::MAX,
        })
    }

    /// Keys that are asked for from here on are understood, but not advertised.
    pub fn end_own_keys(&mut self) {
        self.listed = self.known.len();
    }

    pub fn has(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    fn position(&self, key: &str) -> Option<usize> {
        let key = normalized(key);
        self.unread
            .iter()
            .position(|entry| normalized(&entry.key) == key)
    }

    fn field(&self, entry: &'a MapEntry) -> Field<'a> {
        Field {
            source: self.source,
            path: format!("{}{}", self.prefix, entry.key),
            line: entry.line,
            node: &entry.node,
        }
    }

    fn record_request(&self, key: &str) {
        let request = (self.prefix.clone(), key.to_owned());
        self.source.asked.borrow_mut().push(request);
    }

    /// Takes the value of `key`. A key with no value counts as absent.
    pub fn take(&mut self, key: &str) -> Option<Field<'a>> {
        self.known.push(key.to_owned());
        self.record_request(key);
        let entry = self.unread.remove(self.position(key)?);
        (!matches!(entry.node.value, Value::Null)).then(|| self.field(entry))
    }

    /// Takes the value of `key` if `accepts` it, and otherwise leaves it for another reader.
    pub fn take_if(
        &mut self,
        key: &str,
        accepts: impl FnOnce(&Field<'a>) -> bool,
    ) -> Option<Field<'a>> {
        accepts(&self.field(self.unread[self.position(key)?]))
            .then(|| self.take(key))
            .flatten()
    }

    /// Takes every key that has a value, from a table whose keys the user chooses.
    pub fn take_all(&mut self) -> Vec<(&'a str, Field<'a>)> {
        self.record_request(ANY);
        let entries = std::mem::take(&mut self.unread).into_iter();
        let set = entries.filter(|entry| !matches!(entry.node.value, Value::Null));
        set.map(|entry| (entry.key.as_str(), self.field(entry)))
            .collect()
    }

    pub fn read<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(key).as_ref().map(read).transpose()
    }

    pub fn read_or_default<T: Default>(
        &mut self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<T> {
        self.read(key, read).map(Option::unwrap_or_default)
    }

    /// Reads another tool's `key` into `slot`, unless a key of the same meaning has filled it.
    pub fn fill<T>(
        &mut self,
        slot: &mut Option<T>,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<()> {
        match self.take(key) {
            Some(field) if slot.is_some() => field.warn_overridden(),
            Some(field) => *slot = Some(read(&field)?),
            None => {}
        }
        Ok(())
    }

    /// Returns the table under `key`, which is empty if there is none.
    pub fn open(&mut self, key: &str) -> Result<Self> {
        let prefix = format!("{}{key}.", self.prefix);
        self.take(key).map_or_else(
            || Self::new(self.source, prefix, &[]),
            |field| field.table(),
        )
    }

    /// Reads the table under `key`, and refuses the keys that `read` leaves in it.
    pub fn section<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut section = self.open(key)?;
        let value = read(&mut section)?;
        self.known
            .extend(section.known.iter().map(|inner| format!("{key}.{inner}")));
        section.finish().map(|()| value)
    }

    /// Warns of each of `keys` that is set.
    pub fn ignore(&mut self, keys: &[&str]) {
        for key in keys {
            if let Some(position) = self.position(key) {
                let entry = self.unread.remove(position);
                self.field(entry).warn_ignored();
            }
        }
    }

    /// Refuses a key that nobody asked for.
    pub fn finish(self) -> Result<()> {
        self.unread
            .first()
            .map_or(Ok(()), |entry| Err(self.unknown(entry)))
    }

    /// Refuses an unknown key only if it looks like a typo, and warns of the rest. This is for the
    /// files of tools that ignore unknown keys.
    pub fn finish_leniently(self) -> Result<()> {
        for entry in &self.unread {
            if nearest(&entry.key, &self.known()).is_some() {
                return Err(self.unknown(entry));
            }
            self.field(entry).warn_ignored();
        }
        Ok(())
    }

    fn known(&self) -> Vec<&str> {
        self.known.iter().map(String::as_str).collect()
    }

    fn unknown(&self, entry: &'a MapEntry) -> Error {
        let known = self.known();
        let candidates = match nearest(&entry.key, &known) {
            Some(near) => vec![near],
            None => known
                .into_iter()
                .take(self.listed)
                .filter(|path| !path.contains('.'))
                .collect(),
        };
        self.field(entry).error(format!(
            "is not a known key; {}",
            suggestion(&entry.key, &candidates)
        ))
    }
}
