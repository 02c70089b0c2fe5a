//! An attempt's changes, with each file read at most once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Error, Result};
use ralph_files::encoding;
use ralph_model::settings::Gate;
use ralph_model::tree::{Blob, ChangeKind, FileChange};

use crate::test_paths;

/// The project's files, by their paths from its root. A file that is not there is no error.
pub trait ProjectFiles {
    /// Reads a file as it was at the last checkpoint.
    fn before(&self, path: &str) -> Result<Blob>;
    /// Reads a file as the attempt left it.
    fn after(&self, path: &str) -> Result<Blob>;
    /// Returns the lines of the last checkpoint that have any of `texts`, each after its file's path.
    fn search_before(&self, texts: &[&str]) -> Result<Vec<(String, String)>>;
}

/// What was red without the attempt, and is green with it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WasRed {
    pub tests: bool,
    /// A gate that named no failed test, such as a linter.
    pub gate: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    After,
}

pub struct AttemptFiles<'a> {
    changes: BTreeMap<&'a str, ChangeKind>,
    pub gates: &'a [Gate],
    source: &'a dyn ProjectFiles,
    read: RefCell<HashMap<(Side, String), Blob>>,
    /// The first read that failed. It voids the whole result, so callers need not pass each error
    /// on.
    failure: RefCell<Option<Error>>,
}

impl<'a> AttemptFiles<'a> {
    pub fn new(changes: &'a [FileChange], gates: &'a [Gate], source: &'a dyn ProjectFiles) -> Self {
        Self {
            changes: changes
                .iter()
                .filter(|change| !test_paths::is_third_party(&change.path))
                .map(|change| (change.path.as_str(), change.kind))
                .collect(),
            gates,
            source,
            read: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    /// Fails if any read has.
    pub fn require_complete(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn record_failure<T: Default>(&self, read: Result<T>) -> T {
        read.unwrap_or_else(|error| {
            self.failure.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    pub fn search_before(&self, texts: &[&str]) -> Vec<(String, String)> {
        self.record_failure(self.source.search_before(texts))
    }

    /// Whether a gate's command has `word` as a word of its own, or as a path from some folder.
    pub fn gates_name(&self, word: &str) -> bool {
        self.gates.iter().any(|gate| names(&gate.command, word))
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.changes.keys().copied()
    }

    pub fn added(&self, path: &str) -> bool {
        matches!(self.changes.get(path), Some(ChangeKind::Added))
    }

    pub fn deleted(&self, path: &str) -> bool {
        matches!(self.changes.get(path), Some(ChangeKind::Deleted))
    }

    pub fn bytes(&self, side: Side, path: &str) -> Option<Vec<u8>> {
        let read = || match side {
            Side::Before if !self.added(path) => self.record_failure(self.source.before(path)),
            Side::After if !self.deleted(path) => self.record_failure(self.source.after(path)),
            _ => Blob::Absent,
        };
        self.read
            .borrow_mut()
            .entry((side, path.to_owned()))
            .or_insert_with(read)
            .clone()
            .content()
    }

    /// Returns the modified or deleted files that were needed and are too large to read.
    pub fn too_large(&self) -> BTreeSet<String> {
        self.read
            .borrow()
            .iter()
            .filter(|(_, blob)| **blob == Blob::TooLarge)
            .map(|((_, path), _)| path)
            .filter(|path| self.changes.contains_key(path.as_str()) && !self.added(path))
            .cloned()
            .collect()
    }

    pub fn text(&self, side: Side, path: &str) -> Option<String> {
        let bytes = self.bytes(side, path)?;
        Some(encoding::decode_lossy(&bytes).into_owned())
    }

    /// Returns the entry that undoes the change to `path`, or `None` if the old file is too large
    /// to read.
    pub fn undo(&self, path: &str) -> Option<(String, Option<Vec<u8>>)> {
        let old = if self.added(path) {
            None
        } else {
            Some(self.bytes(Side::Before, path)?)
        };
        Some((path.to_owned(), old))
    }
}

/// Whether `word` is a word of `commands`, or is the end of a path there.
pub fn names(commands: &str, word: &str) -> bool {
    let mut words = commands.split(|c: char| c.is_whitespace() || "\"';&|()=,".contains(c));
    words.any(|it| {
        it.strip_suffix(word)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    })
}
