//! The work that a run leaves uncommitted. It is listed in the repository, so that the next run does not take it
//! for a person's, whichever state folder that run has.

use std::collections::BTreeSet;
use std::fs;

use ralph_model::{Oid, RunId};
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, fields, names};
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::trees::Entry;

const RECORD: &str = "unfinished.json";

#[derive(Serialize, Deserialize)]
struct Record {
    run: RunId,
    files: Vec<Left>,
}

#[derive(Serialize, Deserialize)]
struct Left {
    path: GitPath,
    /// The blob that was committed there.
    committed: Option<Oid>,
    /// The mode and blob that the attempt left. None if it deleted the file.
    left: Option<(u32, Oid)>,
}

/// What is still uncommitted of an earlier run's work.
#[derive(Debug)]
pub struct Unfinished {
    pub run: RunId,
    /// The files that are just as it left them.
    pub(crate) intact: BTreeSet<GitPath>,
    /// Those that have been edited since.
    pub edited: Vec<String>,
}

impl Unfinished {
    pub fn files(&self) -> Vec<String> {
        names(&self.intact)
    }
}

impl Repo {
    /// Lists the changes from `base` to `tree` as work that `run` has not finished.
    pub fn record_unfinished(&self, run: &RunId, base: &Oid, tree: &Oid) -> Result<()> {
        let file = self.record_file(RECORD);
        let edits = self.edits(base, tree)?.into_iter();
        let files: Vec<_> = edits
            .map(|edit| Left {
                path: edit.path,
                committed: edit.old.map(|old| old.oid),
                left: edit.new.map(|new| (new.mode, new.oid)),
            })
            .collect();
        if files.is_empty() {
            return disk::remove(&file);
        }
        file.parent().map_or(Ok(()), fs::create_dir_all).at(&file)?;
        disk::save(
            &file,
            &Record {
                run: run.clone(),
                files,
            },
        )
    }

    pub fn unfinished(&self) -> Result<Option<Unfinished>> {
        let file = self.record_file(RECORD);
        if !disk::exists(&file) {
            return Ok(None);
        }
        let Record { run, mut files } = disk::load(&file)?;
        let status = self
            .git("status --porcelain -z -uall --no-renames --ignore-submodules=dirty")
            .bytes()?;
        let uncommitted: BTreeSet<_> = fields(&status).filter_map(|entry| entry.get(3..)).collect();
        files.retain(|file| uncommitted.contains(file.path.bytes()));

        let differing = self.differing(&files)?;
        let head = self.head()?;
        let mut intact = BTreeSet::new();
        let mut edited = Vec::new();
        for Left {
            path,
            committed,
            left,
        } in files
        {
            let is_there = disk::exists(&self.root.join(&path));
            if is_there == left.is_some() && !differing.contains(&path) {
                intact.insert(path);
            } else if let Some(head) = head.as_ref().filter(|_| is_there && left.is_some())
                // Once a person has committed the file, what they do to it next is theirs alone.
                && self.entry(head, &path)?.map(|entry| entry.oid) == committed
            {
                edited.push(path.to_string());
            }
        }
        Ok(
            (!intact.is_empty() || !edited.is_empty()).then_some(Unfinished {
                run,
                intact,
                edited,
            }),
        )
    }

    /// Those of `files` that are not as they were left. This needs none of their objects, which `git gc` may take.
    fn differing(&self, files: &[Left]) -> Result<BTreeSet<GitPath>> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let index = Index::new(self, folder.path().join("index"));
        let entries: Vec<_> = files
            .iter()
            .filter_map(|file| {
                file.left
                    .clone()
                    .map(|(mode, oid)| (&file.path, Entry { mode, oid }))
            })
            .collect();
        index.set(entries.iter().map(|(path, entry)| (*path, Some(entry))))?;
        Ok(index.git("ls-files -z -m").paths()?.into_iter().collect())
    }
}
