//! Which leftovers the gates may have depended on. That decides only whether they are run again without them.
//!
//! The kernel reports a file that is opened. It does not report one that is only looked for, or whose compiled
//! form is cached, but then something has its name, or a wildcard for it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use ignore::gitignore::Gitignore;
use inotify::{Inotify, WatchMask};

use super::Leftovers;
use crate::checkout::Checkout;
use crate::disk;
use crate::error::Result;
use crate::gitignore::compile;
use crate::path::{GitPath, names};

/// With more leftovers than this, all are suspects.
const MOST_WATCHED: usize = 2_000;
/// Of files that no program imports by the name without its extension.
const DOCUMENTS: [&str; 10] = [
    "txt", "md", "log", "bak", "orig", "patch", "pdf", "png", "jpg", "zip",
];

pub(super) struct Watch {
    inotify: Inotify,
    paths: BTreeMap<i32, GitPath>,
}

impl Watch {
    pub fn start<'a>(root: &Path, paths: impl Iterator<Item = &'a GitPath>) -> io::Result<Self> {
        let mut watch = Self {
            inotify: Inotify::init()?,
            paths: BTreeMap::new(),
        };
        for path in paths {
            if watch.paths.len() == MOST_WATCHED {
                return Err(ErrorKind::QuotaExceeded.into());
            }
            let place = root.join(path);
            // Every search for tests opens each folder, so only writing to one counts.
            let used = if disk::is_folder(&place) {
                WatchMask::CREATE | WatchMask::MOVED_TO
            } else {
                WatchMask::OPEN
            };
            let id = watch
                .inotify
                .watches()
                .add(&place, used | WatchMask::ONESHOT)?;
            watch
                .paths
                .insert(id.get_watch_descriptor_id(), path.clone());
        }
        Ok(watch)
    }

    fn used(mut self) -> io::Result<BTreeSet<GitPath>> {
        let mut used = BTreeSet::new();
        let mut buffer = [0; 4096];
        loop {
            match self.inotify.read_events(&mut buffer) {
                Ok(events) => {
                    used.extend(events.filter_map(|event| {
                        self.paths.remove(&event.wd.get_watch_descriptor_id())
                    }));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(used),
                Err(error) => return Err(error),
            }
        }
    }
}

impl Checkout {
    /// The leftovers that have been used since they were found, or that `commands` or a tracked file name.
    pub fn suspects(&self, leftovers: &mut Leftovers, commands: &str) -> Result<Vec<String>> {
        let Some(Ok(used)) = leftovers.watch.take().map(Watch::used) else {
            return Ok(names(leftovers.paths()));
        };
        let words_for = |path: &GitPath| {
            let folders = leftovers
                .folders
                .iter()
                .filter(|folder| path.is_within(folder));
            folders.chain([path]).flat_map(words).collect::<Vec<_>>()
        };
        let wanted: BTreeSet<_> = leftovers.paths().flat_map(words_for).collect();
        let grep = self
            .index
            .git("grep -I -F -w -o -h --no-color --no-line-number --no-column -f -");
        let mentions = grep
            .input(Vec::from_iter(wanted).join("\n"))
            .answer()?
            .unwrap_or_default();
        let mentions: BTreeSet<_> = mentions.lines().collect();
        // A name that had to be escaped cannot be searched for.
        let is_named = |word: &String| {
            word.contains("\\x") || mentions.contains(word.as_str()) || has_word(commands, word)
        };
        let wildcards = wildcards(commands);
        Ok(names(leftovers.paths().filter(|path| {
            used.contains(*path)
                || words_for(path).iter().any(is_named)
                || wildcards
                    .matched_path_or_any_parents(path, false)
                    .is_ignore()
        })))
    }
}

/// The words of `commands` such as `data/*.csv`, as patterns for any folder, since a command may change to one.
fn wildcards(commands: &str) -> Gitignore {
    let words = commands.split(|c: char| c.is_whitespace() || "'\"`;&|()<>=".contains(c));
    let words = words.filter(|word| word.contains('*') && word.contains(char::is_alphanumeric));
    compile(
        &words
            .map(|word| format!("**/{}", word.trim_start_matches("./")))
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

/// As `grep -w` has it.
fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part)
    })
}

/// What a script or a program may call `path`.
fn words(path: &GitPath) -> Vec<String> {
    let text = path.to_string();
    let mut parts = text.rsplit('/');
    let name = parts.next().unwrap_or_default();
    let folder = parts.next();
    let module = name.split_once('.').filter(|(stem, rest)| {
        !stem.is_empty()
            && !DOCUMENTS
                .iter()
                .any(|extension| rest.rsplit('.').next() == Some(extension))
    });
    let mut words = vec![name.to_owned()];
    words.extend(
        module
            .into_iter()
            .flat_map(|(stem, rest)| [stem.to_owned(), format!("*.{rest}")]),
    );
    words.extend(folder.map(|folder| format!("{folder}/*")));
    words
}
