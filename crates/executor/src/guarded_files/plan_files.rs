//! A plan's files, which come and go during a run, but only through Ralph or the user.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ralph_git::Repo;
use ralph_model::planning::{PlanFiles, PlanSnapshot};
use ralph_model::{Oid, Settings};
use ralph_tasks::TaskFile;
use ralph_tasks::roadmap::{self, RoadmapFile};

use super::{Files, GuardedFiles};

pub fn paths(workspace: &PlanFiles) -> impl Iterator<Item = PathBuf> {
    workspace
        .documents()
        .into_iter()
        .chain(workspace.vision_check())
        .chain([workspace.tasks.clone()])
}

/// Takes the task file out of `files`. One that is no task file stays, to be copied before it is replaced.
pub fn take_stories(workspace: &PlanFiles, files: &mut Files) -> Option<TaskFile> {
    let stories = TaskFile::parse(&workspace.tasks, files.get(&workspace.tasks)?.clone()).ok()?;
    files.remove(&workspace.tasks);
    Some(stories)
}

impl GuardedFiles {
    pub fn workspace(&self) -> Option<&PlanFiles> {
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

    /// Returns the files, with those of a plan's files that differ between two commits as `to` has them.
    pub fn with_plan_moved(&self, repo: &Repo, from: &Oid, to: &Oid) -> Result<Self> {
        let mut moved = self.clone();
        for path in self.workspace().into_iter().flat_map(paths) {
            let name = path.to_string_lossy();
            let target = repo.blob(to, &name)?;
            if repo.blob(from, &name)? != target {
                moved.put(&path, target)?;
            }
        }
        Ok(moved)
    }

    /// Returns what a written plan's files say. Fails with what is wrong with one.
    pub fn plan_snapshot(&self) -> Result<PlanSnapshot> {
        let workspace = self.require_workspace()?;
        let tasks = &workspace.tasks;
        let parse = |bytes: &[u8]| TaskFile::parse(tasks, bytes.to_vec());
        let stories = self.file(tasks).map(parse).transpose()?;
        if workspace.roadmap.is_none() {
            ensure!(stories.is_some(), missing(tasks));
            return Ok(PlanSnapshot {
                plan: stories.map(|file| file.plan().clone()),
                ..PlanSnapshot::default()
            });
        }
        let file = self.roadmap()?;
        let prd = stories.as_ref().and_then(|it| file.current_prd(it.bytes()));
        let mut roadmap = file.roadmap().clone();
        roadmap.done &= !file.is_outdated_by(&self.vision()?);
        Ok(PlanSnapshot {
            plan: prd.and(stories.as_ref()).map(|it| it.plan().clone()),
            prd: prd.map(|prd| prd.id.clone()),
            has_criteria: !self.success_criteria()?.is_empty(),
            roadmap: Some(roadmap),
        })
    }

    /// Gives `settings` the gates of the project's architecture, if it lists some and none are configured.
    pub fn apply_planned_gates(&self, settings: &mut Settings) -> Result<()> {
        if !settings.gates_configured
            && let Some(file) = self.workspace().and_then(PlanFiles::architecture)
            && let Some(architecture) = self.document(Some(file.clone()))?
        {
            let gates = roadmap::gates(&file, &architecture)?;
            if !gates.is_empty() {
                settings.gates = gates;
                settings.gates_detected = false;
            }
        }
        Ok(())
    }

    pub fn roadmap(&self) -> Result<RoadmapFile> {
        let file = self.require_workspace()?.main_file();
        let bytes = self.file(file).with_context(|| missing(file))?;
        Ok(RoadmapFile::parse(file, bytes)?)
    }

    pub fn success_criteria(&self) -> Result<Vec<String>> {
        Ok(roadmap::success_criteria(&self.vision()?))
    }

    /// Returns the text of the vision, which is empty if there is none.
    pub fn vision(&self) -> Result<String> {
        let file = self.require_workspace()?.vision();
        Ok(self.document(file)?.unwrap_or_default())
    }

    /// Returns the text of one of a plan's documents, if the plan has such a `file`.
    pub fn document(&self, file: Option<PathBuf>) -> Result<Option<String>> {
        let text = file.and_then(|file| Some(roadmap::document_text(&file, self.file(&file)?)));
        Ok(text.transpose()?)
    }

    fn require_workspace(&self) -> Result<&PlanFiles> {
        self.workspace().context("the run has no plan")
    }
}

fn missing(file: &Path) -> String {
    format!("{} is missing; put it back, or plan again", file.display())
}
