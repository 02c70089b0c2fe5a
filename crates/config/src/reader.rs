//! Reads the values of a configuration file as the types that their keys call for.

mod table;

use std::cell::RefCell;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use ralph_model::quantity;
use ralph_model::text::shown;

pub use self::table::Table;
use crate::error::{Error, Location, Placed, Result, normalized, suggestion};
use crate::yaml::{self, Node, Value};

/// Stands for a name of the user's own, such as a hat's.
pub const ANY: &str = "*";

/// The file that is being read.
pub struct ConfigFile<'a> {
    name: &'a str,
    /// The folder that the file's relative paths start from.
    pub root: &'a Path,
    warnings: RefCell<Vec<(usize, String)>>,
    /// Each key that a reader has asked for, after its table's prefix.
    pub asked: RefCell<Vec<(String, String)>>,
}

impl<'a> ConfigFile<'a> {
    pub fn new(name: &'a str, root: &'a Path) -> Self {
        Self {
            name,
            root,
            warnings: RefCell::default(),
            asked: RefCell::default(),
        }
    }

    pub fn place(&self, line: usize) -> Location {
        Location::new(format!("{}:{line}", self.name))
    }

    pub fn warn(&self, line: usize, message: impl fmt::Display) {
        self.warnings
            .borrow_mut()
            .push((line, self.place(line).warning(message)));
    }

    pub fn parse(&self, text: &str) -> Result<Node> {
        yaml::parse(text).map_err(|error| self.place(error.line).error(error.message))
    }

    /// Takes the warnings, in the order of their lines.
    pub fn take_warnings(&self) -> impl Iterator<Item = String> {
        let mut warnings = self.warnings.take();
        warnings.sort();
        warnings.into_iter().map(|(_, warning)| warning)
    }
}

#[derive(Clone)]
pub struct Field<'a> {
    pub source: &'a ConfigFile<'a>,
    /// Such as `limits.attempts`.
    pub path: String,
    pub line: usize,
    pub node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn place(&self) -> Location {
        self.source.place(self.line)
    }

    pub fn placed<T>(&self, value: T) -> Placed<T> {
        Placed {
            value,
            place: self.place(),
        }
    }

    /// Returns an error at this value. `predicate` continues a sentence that starts with the key.
    pub fn error(&self, predicate: impl fmt::Display) -> Error {
        self.place()
            .error(format!("{} {predicate}", shown(&self.path)))
    }

    pub fn warn(&self, predicate: impl fmt::Display) {
        self.source
            .warn(self.line, format!("{} {predicate}", shown(&self.path)));
    }

    /// Warns that this key, or each key directly under it, does nothing.
    pub fn warn_ignored(&self) {
        let warn = |line, path: &str| {
            self.source
                .warn(line, format!("{} has no effect here", shown(path)))
        };
        match &self.node.value {
            Value::Map(entries) if !entries.is_empty() => {
                for entry in entries {
                    warn(entry.line, &format!("{}.{}", self.path, entry.key));
                }
            }
            _ => warn(self.line, &self.path),
        }
    }

    pub fn warn_overridden(&self) {
        self.warn("has no effect, since another key in this file sets the same thing");
    }

    fn expected(&self, expectation: &str) -> Error {
        let found = match &self.node.value {
            Value::Null => "nothing".to_owned(),
            Value::Text(text) => shown(text),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a table".to_owned(),
        };
        self.error(format!("must be {expectation}, not {found}"))
    }

    pub fn is_table(&self) -> bool {
        matches!(self.node.value, Value::Map(_))
    }

    pub fn scalar(&self) -> Option<&'a str> {
        match &self.node.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Whether the value is one of these keywords.
    pub fn is(&self, keywords: &[&str]) -> bool {
        self.scalar().is_some_and(|text| {
            keywords
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text.trim()))
        })
    }

    pub fn table(&self) -> Result<Table<'a>> {
        match &self.node.value {
            Value::Map(entries) => Table::new(self.source, format!("{}.", self.path), entries),
            _ => Err(self.expected("a table of `key: value`")),
        }
    }

    /// Returns the items of a list. Any other value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let Value::List(nodes) = &self.node.value else {
            return vec![self.clone()];
        };
        let item = |node: &'a Node| Self {
            node,
            line: node.line,
            ..self.clone()
        };
        nodes.iter().map(item).collect()
    }

    /// Reads each of [`Self::items`].
    pub fn each<T>(&self, read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        self.items().iter().map(read).collect()
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.each(Self::text)
    }

    /// Returns `None` for an empty text, which [`Self::text`] refuses.
    pub fn optional_text(&self) -> Result<Option<String>> {
        (!self.is(&[""])).then(|| self.text()).transpose()
    }

    /// Returns text exactly as it was written, which may be empty.
    fn word(&self) -> Result<&'a str> {
        match self.scalar() {
            Some(text) if text.contains('\0') => Err(self.error("holds a zero byte; remove it")),
            Some(text) => Ok(text),
            None => Err(self.expected("text (in quotes, if it has brackets or `: `)")),
        }
    }

    pub fn text(&self) -> Result<String> {
        match self.word()?.trim() {
            "" => Err(self.error("is empty; give it a value, or remove it")),
            text => Ok(text.to_owned()),
        }
    }

    /// Reads a list of words, or a string that `split` turns into one.
    pub fn words(
        &self,
        split: impl FnOnce(&str) -> Result<Vec<String>, String>,
    ) -> Result<Vec<String>> {
        match &self.node.value {
            Value::Text(_) => split(self.word()?).map_err(|predicate| self.error(predicate)),
            Value::List(_) => self.each(|item| item.word().map(str::to_owned)),
            _ => Err(self.expected("a list of words, or a string of them")),
        }
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let chosen = choices
            .iter()
            .find(|(name, _)| normalized(name) == normalized(&text));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.error(format!(
                "cannot be {}; {}",
                shown(&text),
                suggestion(&text, &names)
            ))
        })
    }

    pub fn boolean(&self) -> Result<bool> {
        if self.is(&["true", "yes", "on"]) {
            Ok(true)
        } else if self.is(&["false", "no", "off"]) {
            Ok(false)
        } else {
            Err(self.expected("`true` or `false`"))
        }
    }

    fn parsed<T>(&self, expectation: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.scalar()
            .and_then(|text| parse(text.trim()))
            .ok_or_else(|| self.expected(expectation))
    }

    pub fn count_in(&self, range: RangeInclusive<u32>) -> Result<u32> {
        let expectation = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(&expectation, |text| {
            quantity::count(text).filter(|count| range.contains(count))
        })
    }

    pub fn count(&self) -> Result<u32> {
        self.count_in(1..=quantity::MAX_COUNT)
    }

    pub fn tokens(&self) -> Result<u64> {
        self.parsed(
            "a whole number above 0, such as `500000`, `500k` or `2M`",
            quantity::tokens,
        )
    }

    pub fn memory(&self) -> Result<u64> {
        self.parsed("a size from 1M to 900T, such as `512M` or `8G`", |text| {
            quantity::bytes(text).filter(|bytes| *bytes >= 1 << 20)
        })
    }

    pub fn dollars(&self) -> Result<f64> {
        self.parsed(
            "an amount above 0, such as `20` or `2.50`",
            quantity::dollars,
        )
    }

    pub fn share(&self) -> Result<f64> {
        self.parsed(
            "a share above 0% and up to 100%, such as `80%`",
            quantity::share,
        )
    }

    /// Reads a duration that has a unit, since a bare `30` could be minutes or seconds.
    pub fn duration(&self) -> Result<Duration> {
        if self.scalar().and_then(quantity::number).is_some() {
            return Err(self.expected("a duration with a unit, such as `90s`, `10m` or `2h`"));
        }
        self.seconds()
    }

    /// Reads a duration, which is in seconds unless it has a unit.
    pub fn seconds(&self) -> Result<Duration> {
        let text = self
            .scalar()
            .ok_or_else(|| self.expected("a duration, such as `90s`, `10m` or `2h`"))?;
        quantity::parse_seconds(text)
            .and_then(quantity::time_limit)
            .map_err(|cause| self.error(format!("is wrong: {cause}")))
    }

    /// Reads a limit that `none` lifts.
    pub fn or_none<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        if self.is(&["none", "off", "unlimited"]) {
            Ok(None)
        } else {
            read(self).map(Some)
        }
    }
}
