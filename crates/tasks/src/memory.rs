//! What a project's agents have learnt, in ralph-orchestrator's `memories.md`.

mod document;
mod relevance;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use ralph_files::encoding::{decode_lossy, normalize_newlines};
use ralph_files::shared_file::{Error, Relay, SharedFile, fresh_id, have_same_text};
use ralph_files::state_files::MEMORIES;
use ralph_model::memory::{MemoryFilter, MemoryKind};
use ralph_model::text;
use serde::Serialize;

pub use self::relevance::{recall, search, within};

const MAX_BYTES: usize = 4_000;
const MAX_TAGS: usize = 12;
/// Marks the entries that Ralph wrote, which alone it prunes.
const LESSON_TAG: &str = "ralph-lesson";
const LESSONS_KEPT: usize = 100;
/// How many lessons about one task and one kind of setback are kept.
const ALIKE_LESSONS_KEPT: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Memory {
    pub id: String,
    #[serde(rename = "memory_type")]
    pub kind: MemoryKind,
    pub content: String,
    pub tags: Vec<String>,
    /// An entry that was typed by hand may have none.
    pub created: Option<Date>,
}

impl Memory {
    pub fn passes(&self, filter: &MemoryFilter, today: Date) -> bool {
        let has = |sought: &String| {
            self.tags
                .iter()
                .any(|tag| tag.to_lowercase() == sought.trim().to_lowercase())
        };
        let age = self
            .created
            .map(|created| today.duration_since(created).as_hours() / 24);
        (filter.kinds.is_empty() || filter.kinds.contains(&self.kind))
            && (filter.tags.is_empty() || filter.tags.iter().any(has))
            && filter
                .recent_days
                .zip(age)
                .is_none_or(|(days, age)| age <= days.into())
    }

    /// Returns the entry as it stands in the file.
    pub fn markdown(&self) -> String {
        document::entry(self)
    }

    /// Returns whether Ralph wrote the entry.
    pub fn is_lesson(&self) -> bool {
        self.tags.iter().any(|tag| tag == LESSON_TAG)
    }
}

/// Returns the entries of a memory file's text, oldest first.
pub fn parse(text: &str) -> Vec<Memory> {
    let mut memories: Vec<_> = document::entries(text)
        .into_iter()
        .map(|entry| entry.memory)
        .collect();
    memories.sort_by_cached_key(|memory| (memory.created, document::id_time(&memory.id)));
    memories
}

/// Returns the entries of a committed version of the memory file, oldest first.
pub fn parse_file(bytes: &[u8]) -> Vec<Memory> {
    parse(&normalize_newlines(&decode_lossy(bytes)))
}

/// Returns `memories` as the text of a file.
pub fn markdown(memories: &[&Memory]) -> String {
    let section = |kind: MemoryKind| {
        let entries = memories.iter().filter(|memory| memory.kind == kind);
        let entries: String = entries
            .map(|memory| format!("\n{}", memory.markdown()))
            .collect();
        (!entries.is_empty()).then(|| format!("\n## {}\n{entries}", kind.section()))
    };
    "# Memories\n".to_owned()
        + &MemoryKind::ALL
            .into_iter()
            .filter_map(section)
            .collect::<String>()
}

pub fn today() -> Date {
    jiff::ZonedDateTime::now().date()
}

/// One project's memory file.
#[derive(Clone)]
pub struct Memories {
    root: PathBuf,
    file: SharedFile,
}

impl Memories {
    pub fn of(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            file: SharedFile::at(root.join(MEMORIES)),
        }
    }

    /// Has every change copied to `backup`, for [`Self::recover`].
    pub fn with_backup(mut self, backup: PathBuf) -> Self {
        self.file.backup = Some(backup);
        self
    }

    pub fn with_relay(mut self, relay: Option<Relay>) -> Self {
        self.file.relay = relay;
        self
    }

    /// Returns the entries, oldest first.
    pub fn list(&self) -> Result<Vec<Memory>, Error> {
        Ok(parse(&self.file.read()?))
    }

    /// Makes the file, unless there is one.
    pub fn init(&self) -> Result<(), Error> {
        self.update(|_| Ok(()))
    }

    /// Stores an entry. If the same words are there already, that entry is returned instead, with `false`.
    pub fn add(
        &self,
        kind: MemoryKind,
        content: &str,
        tags: &[String],
    ) -> Result<(Memory, bool), Error> {
        let content = document::normalize(content);
        let tags = document::normalize_tags(tags);
        let refusal = if content.is_empty() {
            "the memory is empty; say what later turns should know".to_owned()
        } else if content.len() > MAX_BYTES {
            format!(
                "the memory has {} bytes, and the limit is {MAX_BYTES}; shorten it, or name a file",
                content.len()
            )
        } else if tags.len() > MAX_TAGS {
            format!("a memory takes {MAX_TAGS} tags; keep those that someone would search for")
        } else {
            return self.update(|text| Ok(add(text, kind, content, tags)));
        };
        Err(Error::Refused(refusal))
    }

    /// Stores entries that are in another file already, and so are held to no limit.
    pub fn merge(&self, entries: Vec<Memory>) -> Result<(), Error> {
        if entries.is_empty() {
            return Ok(());
        }
        self.update(|text| {
            for entry in entries {
                let content = document::normalize(&entry.content);
                add(
                    text,
                    entry.kind,
                    content,
                    document::normalize_tags(&entry.tags),
                );
            }
            Ok(())
        })
    }

    pub fn delete(&self, id: &str) -> Result<Memory, Error> {
        // Looked up first, so that a refusal makes no folder.
        let memory = self.find(id)?;
        self.file.update(|text| {
            document::remove(text, |found| found.id == id);
            Ok(memory)
        })
    }

    pub fn find(&self, id: &str) -> Result<Memory, Error> {
        let missing = || {
            format!(
                "there is no memory `{}`; `ralph memory list` shows the ids",
                text::line(id, 80)
            )
        };
        self.list()?
            .into_iter()
            .find(|memory| memory.id == id)
            .ok_or_else(|| Error::Refused(missing()))
    }

    /// Removes Ralph's own lessons that have all of `tags`. If there are none, the file is left alone.
    pub fn unlearn(&self, tags: &[String]) -> Result<(), Error> {
        let tags = document::normalize_tags(tags);
        let is_stale = |it: &Memory| it.is_lesson() && tags.iter().all(|tag| it.tags.contains(tag));
        if !self.list()?.iter().any(is_stale) {
            return Ok(());
        }
        self.with_short_timeout().update(|text| {
            document::remove(text, is_stale);
            Ok(())
        })
    }

    /// Stores one of Ralph's own lessons, and lets the oldest go. It waits only briefly for other writers.
    pub fn learn(&self, lesson: &str, tags: &[String]) -> Result<(), Error> {
        let tags = document::normalize_tags(&[&[LESSON_TAG.to_owned()], tags].concat());
        self.with_short_timeout().update(|text| {
            add(
                text,
                MemoryKind::Fix,
                document::normalize(lesson),
                tags.clone(),
            );
            let lessons: Vec<_> = parse(text)
                .into_iter()
                .rev()
                .filter(Memory::is_lesson)
                .collect();
            let alike = lessons
                .iter()
                .filter(|lesson| lesson.tags == tags)
                .skip(ALIKE_LESSONS_KEPT);
            let mut stale: Vec<_> = alike.map(|lesson| &lesson.id).collect();
            let oldest = lessons.iter().skip(LESSONS_KEPT + stale.len());
            stale.extend(oldest.map(|lesson| &lesson.id));
            document::remove(text, |memory| stale.contains(&&memory.id));
            Ok(())
        })
    }

    /// Brings the backup up to date with edits by hand. Without a file it is kept, to bring that back.
    pub fn refresh_backup(&self) -> Result<(), Error> {
        if self.file.path.exists() {
            self.with_short_timeout().file.back_up()
        } else {
            Ok(())
        }
    }

    /// Restores the backup if the file has gone, or has been reset to the version that `committed` gives.
    pub fn recover(&self, committed: impl FnOnce() -> Option<Vec<u8>>) -> Result<bool, Error> {
        self.with_short_timeout()
            .file
            .recover(|found| committed().is_some_and(|committed| have_same_text(&committed, found)))
    }

    fn with_short_timeout(&self) -> Self {
        let mut copy = self.clone();
        copy.file.lock_timeout = Duration::from_secs(1);
        copy
    }

    fn update<T>(&self, change: impl FnOnce(&mut String) -> Result<T, Error>) -> Result<T, Error> {
        // If an agent has just removed the file, what it held comes back with this change.
        if !self.file.path.exists() {
            self.file.recover(|_| false)?;
        }
        self.file.update(|text| {
            if text.trim().is_empty() {
                *text = document::blank(self.uses_prettier());
            }
            change(text)
        })
    }

    fn uses_prettier(&self) -> bool {
        fs::read_to_string(self.root.join("package.json"))
            .is_ok_and(|package| package.contains("prettier"))
    }
}

fn add(text: &mut String, kind: MemoryKind, content: String, tags: Vec<String>) -> (Memory, bool) {
    if let Some(known) = parse(text)
        .into_iter()
        .find(|known| known.kind == kind && known.content == content)
    {
        return (known, false);
    }
    let memory = Memory {
        id: fresh_id("mem", Timestamp::now(), text),
        kind,
        content,
        tags,
        created: Some(today()),
    };
    document::insert(text, &memory);
    (memory, true)
}
