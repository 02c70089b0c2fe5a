//! The run's branch as an order finds it, with what a person has yet to commit.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use ralph_files::state_files;
use ralph_git::{Repo, TreeEditor};
use ralph_model::{LaneId, Oid, text};

use super::commits;
use crate::guarded_files::GuardedFiles;
use crate::jobs::commit::STORY_TRAILER;
use crate::jobs::workdir::{Workdir, saved_guarded_files};
use crate::jobs::{Context, worktrees};
use crate::run::{Custody, Run};

#[derive(Clone)]
pub struct Branch {
    pub(super) repo: Repo,
    pub(super) tip: Oid,
    /// The tree of `tip`, with the edits that taking the checkout back would commit for a person.
    pub(super) files: Oid,
    pub guarded: GuardedFiles,
    /// Whether an attempt has its work in the checkout.
    pub(super) has_attempt: bool,
    guarded_paths: Vec<PathBuf>,
    scratch: PathBuf,
}

impl Branch {
    /// Only reads, whoever has the checkout.
    pub fn as_found(cx: &Context, run: &Run) -> Result<Self> {
        let origin = &cx.origin;
        // The worktree of a run that is done has gone.
        let is_there = cx.dir.join(".git").exists();
        let repo = if is_there {
            worktrees::open(cx)?
        } else {
            Repo::open(&origin.project, &cx.operator_env)?
        };
        let on_disk = || GuardedFiles::read(repo.root(), &origin.guarded());
        let left = match &run.custody {
            Custody::Owned => {
                let guarded = saved_guarded_files(cx).or_else(|_| on_disk())?;
                return Self::new(cx, run, repo, cx.base()?.clone(), guarded);
            }
            Custody::Released { tree, .. } => Some(tree),
            _ => None,
        };
        let tip = match repo
            .resolve(&format!("refs/heads/{}", origin.branch))?
            .or_else(|| cx.base.clone())
        {
            Some(tip) => tip,
            None => repo.resolve("HEAD")?.context("the run has no branch yet")?,
        };
        let is_checked_out = is_there && repo.current_branch()?.as_ref() == Some(&origin.branch);
        let guarded = if is_checked_out {
            on_disk()?
        } else {
            saved_guarded_files(cx).or_else(|_| on_disk())?
        };
        let mut branch = Self::new(cx, run, repo, tip, guarded)?;
        if is_checked_out {
            branch.files = branch
                .editor()
                .with_edits_on_disk(&branch.tip, left, |path| !branch.is_guarded(path))?;
        }
        Ok(branch)
    }

    pub(super) fn in_workdir(cx: &Context, workdir: &Workdir, run: &Run) -> Result<Self> {
        Self::new(
            cx,
            run,
            workdir.checkout.repo().clone(),
            cx.base()?.clone(),
            workdir.guarded.clone(),
        )
    }

    fn new(cx: &Context, run: &Run, repo: Repo, tip: Oid, guarded: GuardedFiles) -> Result<Self> {
        let scratch = cx.shared.home.run(&cx.run).join("orders");
        fs::create_dir_all(&scratch)
            .with_context(|| format!("cannot write to {}", scratch.display()))?;
        let files = repo.tree_of(&tip)?;
        let has_attempt = run.work_in(LaneId::CHECKOUT).is_some();
        Ok(Self {
            repo,
            tip,
            files,
            guarded,
            has_attempt,
            guarded_paths: cx.origin.guarded().paths(),
            scratch,
        })
    }

    pub(super) fn editor(&self) -> TreeEditor<'_> {
        TreeEditor::new(&self.repo, &self.scratch)
    }

    pub(super) fn clone_dir(&self) -> PathBuf {
        self.scratch.join("clone")
    }

    pub(super) fn has_edits(&self) -> Result<bool> {
        Ok(self.files != self.repo.tree_of(&self.tip)?)
    }

    pub(super) fn is_guarded(&self, path: impl AsRef<Path>) -> bool {
        self.guarded_paths
            .iter()
            .any(|ours| path.as_ref().starts_with(ours))
            || state_files::include(path)
    }

    /// The files that differ between two trees, Ralph's own aside.
    pub(super) fn differing(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let paths = self
            .repo
            .changes(from, to)?
            .into_iter()
            .map(|change| change.path);
        Ok(paths.filter(|path| !self.is_guarded(path)).collect())
    }

    /// The checkpoint of the story `name`, or else the commit of that name.
    pub(super) fn find(&self, cx: &Context, name: &str) -> Result<Oid> {
        let repo = &self.repo;
        let tip = &self.tip;
        let is_story = self
            .guarded
            .plan()
            .is_some_and(|plan| plan.stories.iter().any(|it| it.id.as_str() == name));
        let to = match commits::checkpoint_of(repo, tip, &name.into()) {
            found if is_story => found?.id,
            // Its PRD has been archived.
            Ok(checkpoint) if cx.planning.is_some() => checkpoint.id,
            _ => repo.resolve(name)?.with_context(|| {
                let name = text::line(name, 100);
                format!(
                    "`{name}` is neither a story of this run nor a commit; `git log` shows the checkpoints"
                )
            })?,
        };
        ensure!(
            repo.is_ancestor(&to, tip)?
                || repo.is_ancestor(tip, &to)?
                || !repo.trailers(&format!("{to}^!"), STORY_TRAILER)?.is_empty(),
            "commit {} is neither in the history of {} nor a checkpoint; `git log` shows those that are",
            to.short(),
            cx.origin.branch
        );
        Ok(to)
    }
}
