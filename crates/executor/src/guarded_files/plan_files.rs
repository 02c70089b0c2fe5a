//! A plan's files, which come and go during a run, but only by Ralph's hand or a person's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ralph_git::Repo;
use ralph_model::Oid;
use ralph_model::planning::Workspace;
use ralph_tasks::TaskFile;

use super::GuardedFiles;

pub fn of(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
    workspace
        .documents()
        .into_iter()
        .chain(workspace.vision_check())
        .chain([workspace.tasks.clone()])
}

/// Takes the task file out of `files`. One that is no task file stays, to be copied before it is replaced.
pub fn take_stories(
    workspace: &Workspace,
    files: &mut BTreeMap<PathBuf, Vec<u8>>,
) -> Option<TaskFile> {
    let stories = TaskFile::parse(&workspace.tasks, files.get(&workspace.tasks)?.clone()).ok()?;
    files.remove(&workspace.tasks);
    Some(stories)
}

impl GuardedFiles {
    pub fn workspace(&self) -> Option<&Workspace> {
        self.scope.input.workspace()
    }

    pub fn file(&self, path: &Path) -> Option<&[u8]> {
        self.files().remove(path)
    }

    /// Replaces a file, or removes it.
    pub fn put(&mut self, path: &Path, bytes: Option<Vec<u8>>) -> Result<()> {
        let others = self.files().into_iter().filter(|(other, _)| other != path);
        let files = others
            .map(|(other, bytes)| (other, bytes.to_vec()))
            .chain(bytes.map(|it| (path.into(), it)));
        *self = Self::from_files(&self.root, &self.scope, files.collect())?;
        Ok(())
    }

    /// The same, with those of a plan's files that differ between two commits as `to` has them.
    pub fn with_plan_moved(&self, repo: &Repo, from: &Oid, to: &Oid) -> Result<Self> {
        let mut moved = self.clone();
        for path in self.workspace().into_iter().flat_map(of) {
            let name = path.to_string_lossy();
            let wanted = repo.blob(to, &name)?;
            if repo.blob(from, &name)? != wanted {
                moved.put(&path, wanted)?;
            }
        }
        Ok(moved)
    }
}
