//! Guessing which leftovers the gates depended on. That decides only whether the gates are run again without them.
//!
//! The kernel reports a file that is opened. It does not report one that is only looked for, or whose compiled form
//! is cached, but then a command or a tracked file has its name, or a wildcard for it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use ignore::gitignore::Gitignore;
use inotify::{Inotify, WatchDescriptor, WatchMask};

use super::Leftovers;
use crate::checkout::Checkout;
use crate::disk;
use crate::error::Result;
use crate::gitignore::{compile, covers};
use crate::path::{GitPath, names};

/// With more leftovers than this, all count as used.
const MAX_WATCHED: usize = 2_000;
/// The extensions of files that no program imports by the name without its extension.
const DOCUMENTS: &str = "txt md log bak orig patch pdf png jpg zip";

pub(super) struct Watch {
    inotify: Inotify,
    watched: BTreeMap<WatchDescriptor, GitPath>,
}

impl Watch {
    pub fn start<'a>(root: &Path, paths: impl Iterator<Item = &'a GitPath>) -> io::Result<Self> {
        let inotify = Inotify::init()?;
        let mut watched = BTreeMap::new();
        for path in paths {
            if watched.len() == MAX_WATCHED {
                return Err(ErrorKind::QuotaExceeded.into());
            }
            let place = root.join(path);
            // Every search for tests opens each folder, so only writing to one counts.
            let used = if disk::is_folder(&place) {
                WatchMask::CREATE | WatchMask::MOVED_TO
            } else {
                WatchMask::OPEN
            };
            let id = inotify.watches().add(&place, used | WatchMask::ONESHOT)?;
            watched.insert(id, path.clone());
        }
        Ok(Self { inotify, watched })
    }

    fn used(mut self) -> io::Result<BTreeSet<GitPath>> {
        let mut used = BTreeSet::new();
        let mut buffer = [0; 4096];
        loop {
            match self.inotify.read_events(&mut buffer) {
                Ok(events) => {
                    used.extend(events.filter_map(|event| self.watched.remove(&event.wd)));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(used),
                Err(error) => return Err(error),
            }
        }
    }
}

impl Checkout {
    /// Returns the leftovers that have been used since they were found, or that `commands` or a tracked file name.
    pub fn suspects(&self, leftovers: &mut Leftovers, commands: &str) -> Result<Vec<String>> {
        let Some(Ok(used)) = leftovers.watch.take().map(Watch::used) else {
            return Ok(names(leftovers.paths()));
        };
        let words_for = |path: &GitPath| {
            let folders = leftovers.folders.iter().filter(|it| path.is_within(it));
            folders.chain([path]).flat_map(words).collect::<Vec<_>>()
        };
        let sought: BTreeSet<_> = leftovers.paths().flat_map(words_for).collect();
        const GREP: &str = "grep -I -F -w -o -h --no-color --no-line-number --no-column -f -";
        let grep = self
            .index
            .git(GREP)
            .input(Vec::from_iter(sought).join("\n"));
        let mentions = grep.answer()?.unwrap_or_default();
        let mentions: BTreeSet<_> = mentions.lines().collect();
        // A name that had to be escaped cannot be searched for.
        let is_named = |word: &String| {
            word.contains("\\x") || mentions.contains(word.as_str()) || has_word(commands, word)
        };
        let wildcards = wildcards(commands);
        Ok(names(leftovers.paths().filter(|path| {
            used.contains(*path)
                || words_for(path).iter().any(is_named)
                || covers(&wildcards, path, false)
        })))
    }
}

/// Returns the words of `commands` such as `data/*.csv`, as patterns for any folder, since a command may change to one.
fn wildcards(commands: &str) -> Gitignore {
    let words = commands.split(|c: char| c.is_whitespace() || "'\"`;&|()<>=".contains(c));
    let words = words.filter(|word| word.contains('*') && word.contains(char::is_alphanumeric));
    let patterns = words.map(|word| format!("**/{}\n", word.trim_start_matches("./")));
    compile(&patterns.collect::<String>())
}

/// Whether `text` has `word` in the sense of `grep -w`.
fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part)
    })
}

/// Returns the words by which a script or a program may refer to `path`.
fn words(path: &GitPath) -> Vec<String> {
    let text = path.to_string();
    let mut parts = text.rsplit('/');
    let name = parts.next().unwrap_or_default();
    let folder = parts.next();
    let is_document = DOCUMENTS
        .split(' ')
        .any(|it| name.rsplit('.').next() == Some(it));
    let mut words = vec![name.to_owned()];
    if let Some((stem, rest)) = name.split_once('.')
        && !stem.is_empty()
        && !is_document
    {
        words.extend([stem.to_owned(), format!("*.{rest}")]);
    }
    words.extend(folder.map(|folder| format!("{folder}/*")));
    words
}
