//! The work that a run leaves uncommitted. It is listed in the repository, so that the next run does not take it
//! for the user's, whichever state folder that run has.

use std::collections::BTreeSet;
use std::fs;

use ralph_model::{Oid, RunId};
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, names};
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::status::STATUS;
use crate::repo::trees::{Edit, TreeEntry};

const RECORD: &str = "unfinished.json";

#[derive(Serialize, Deserialize)]
struct LeftFiles {
    run: RunId,
    files: Vec<LeftFile>,
}

#[derive(Serialize, Deserialize)]
struct LeftFile {
    path: GitPath,
    /// The blob that was committed at the path.
    committed: Option<Oid>,
    /// The mode and blob that the attempt left. None if it deleted the file.
    left: Option<(u32, Oid)>,
}

/// What is still uncommitted of an earlier run's work.
#[derive(Debug)]
pub struct UnfinishedWork {
    pub run: RunId,
    /// The files that are exactly as the run left them.
    intact: BTreeSet<GitPath>,
    /// The files that have been edited since.
    pub edited: Vec<String>,
}

impl UnfinishedWork {
    pub fn files(&self) -> Vec<String> {
        names(&self.intact)
    }
}

impl Repo {
    /// Lists the changes from `base` to `tree` as work that `run` has not finished.
    pub fn record_unfinished(&self, run: &RunId, base: &Oid, tree: &Oid) -> Result<()> {
        let file = self.record_file(RECORD);
        let left_file = |edit: Edit| LeftFile {
            path: edit.path,
            committed: edit.old.map(|old| old.oid),
            left: edit.new.map(|new| (new.mode, new.oid)),
        };
        let files: Vec<_> = self.edits(base, tree)?.into_iter().map(left_file).collect();
        if files.is_empty() {
            return disk::remove(&file);
        }
        file.parent().map_or(Ok(()), fs::create_dir_all).at(&file)?;
        let run = run.clone();
        disk::save(&file, &LeftFiles { run, files })
    }

    pub fn unfinished(&self) -> Result<Option<UnfinishedWork>> {
        let Some(LeftFiles { run, mut files }) = disk::load_if_present(&self.record_file(RECORD))?
        else {
            return Ok(None);
        };
        let uncommitted = BTreeSet::from_iter(self.status(STATUS)?);
        files.retain(|file| uncommitted.contains(&file.path));

        let differing = self.differing(&files)?;
        let head = self.head()?;
        let mut intact = BTreeSet::new();
        let mut edited = Vec::new();
        for file in files {
            let is_there = self.exists(&file.path);
            if is_there == file.left.is_some() && !differing.contains(&file.path) {
                intact.insert(file.path);
            } else if is_there
                && file.left.is_some()
                && let Some(head) = &head
            {
                // Once the user has committed the file, later edits to it are only the user's.
                if self.entry(head, &file.path)?.map(|entry| entry.oid) == file.committed {
                    edited.push(file.path.to_string());
                }
            }
        }
        let is_any_left = !intact.is_empty() || !edited.is_empty();
        Ok(is_any_left.then_some(UnfinishedWork {
            run,
            intact,
            edited,
        }))
    }

    /// Returns the files that are exactly as an earlier run left them.
    pub(crate) fn unfinished_files(&self) -> Result<BTreeSet<GitPath>> {
        Ok(self.unfinished()?.map(|it| it.intact).unwrap_or_default())
    }

    /// Returns those of `files` that are not as they were left. It needs none of their objects, which `git gc` may
    /// remove.
    fn differing(&self, files: &[LeftFile]) -> Result<BTreeSet<GitPath>> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let index = Index::new(self, folder.path().join("index"));
        let addition = |file: &LeftFile| {
            let (mode, oid) = file.left.clone()?;
            Some(Edit {
                path: file.path.clone(),
                old: None,
                new: Some(TreeEntry { mode, oid }),
            })
        };
        index.apply(&Vec::from_iter(files.iter().filter_map(addition)))?;
        index.modified()
    }
}
