//! The run's branch as an order finds it, with what the user has yet to commit.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ralph_files::state_files;
use ralph_git::{Repo, TreeEditor};
use ralph_model::{LaneId, Oid, text};

use super::commits;
use crate::guarded_files::{GuardedFiles, is_under};
use crate::jobs::context::{LaneHandle, RecordedPlan, RunFacts, Workdir};
use crate::run::{CheckoutOwnership, Run};
use ralph_model::trailers::STORY_TRAILER;

#[derive(Clone)]
pub struct Branch {
    pub run: Arc<RunFacts>,
    pub plan: RecordedPlan,
    pub repo: Repo,
    pub tip: Oid,
    /// The tree of `tip`, with the edits that taking the checkout back would commit for the user.
    pub files: Oid,
    pub guarded: GuardedFiles,
    /// Whether an attempt has its work in the checkout.
    pub has_attempt: bool,
    guarded_paths: Vec<PathBuf>,
    scratch: PathBuf,
}

impl Branch {
    /// Reads the branch, whoever has the checkout, and changes nothing in the project.
    pub fn as_found(lane: &LaneHandle, run: &Run) -> Result<Self> {
        let origin = &run.origin;
        // The worktree of a run that is done has gone.
        let is_there = lane.dir.join(".git").exists();
        let repo = if is_there {
            lane.repo()?
        } else {
            lane.project_repo()?
        };
        let on_disk = || GuardedFiles::read(repo.root(), &origin.guarded());
        let saved = || lane.saved_guarded().or_else(|_| on_disk());
        let left = match &run.ownership {
            CheckoutOwnership::Owned => {
                let guarded = saved()?;
                return Self::new(lane, run, repo, lane.base()?.clone(), guarded);
            }
            CheckoutOwnership::Released { tree, .. } => Some(tree),
            CheckoutOwnership::Unprepared => None,
        };
        let tip = repo.resolve(&format!("refs/heads/{}", origin.branch))?;
        let tip = match tip.or_else(|| lane.base.clone()) {
            Some(tip) => tip,
            None => repo.resolve("HEAD")?.context("the run has no branch yet")?,
        };
        let is_checked_out = is_there && repo.current_branch()?.as_ref() == Some(&origin.branch);
        let guarded = if is_checked_out { on_disk()? } else { saved()? };
        let mut branch = Self::new(lane, run, repo, tip, guarded)?;
        if is_checked_out {
            let editor = branch.editor();
            branch.files =
                editor.with_edits_on_disk(&branch.tip, left, |path| !branch.is_guarded(path))?;
        }
        Ok(branch)
    }

    pub fn in_workdir(lane: &LaneHandle, workdir: &Workdir, run: &Run) -> Result<Self> {
        let repo = workdir.checkout.repo().clone();
        let tip = lane.base()?.clone();
        Self::new(lane, run, repo, tip, workdir.guarded.clone())
    }

    fn new(
        lane: &LaneHandle,
        run: &Run,
        repo: Repo,
        tip: Oid,
        guarded: GuardedFiles,
    ) -> Result<Self> {
        let scratch = lane.run.home.run(&run.id).join("orders");
        fs::create_dir_all(&scratch)
            .with_context(|| format!("cannot write to {}", scratch.display()))?;
        Ok(Self {
            run: lane.run.clone(),
            plan: RecordedPlan::of(run),
            files: repo.tree_of(&tip)?,
            repo,
            tip,
            guarded,
            has_attempt: run.work_in(LaneId::CHECKOUT).is_some(),
            guarded_paths: run.origin.guarded().paths(),
            scratch,
        })
    }

    pub fn editor(&self) -> TreeEditor<'_> {
        TreeEditor::new(&self.repo, &self.scratch)
    }

    pub fn clone_dir(&self) -> PathBuf {
        self.scratch.join("clone")
    }

    pub fn has_edits(&self) -> Result<bool> {
        Ok(self.files != self.repo.tree_of(&self.tip)?)
    }

    pub fn is_guarded(&self, path: impl AsRef<Path>) -> bool {
        is_under(&self.guarded_paths, &path) || state_files::include(path)
    }

    /// Applies `change` to `tree`. Also returns the files that conflict, Ralph's own aside.
    pub fn apply(&self, tree: &Oid, change: (Oid, Oid)) -> Result<(Oid, Vec<String>)> {
        let (tree, mut conflicts) = self.editor().apply(tree, &[change])?;
        conflicts.retain(|path| !self.is_guarded(path));
        Ok((tree, conflicts))
    }

    /// Returns the files that differ between two trees, Ralph's own aside.
    pub fn differing(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let paths = self.repo.changes(from, to)?.into_iter().map(|it| it.path);
        Ok(paths.filter(|path| !self.is_guarded(path)).collect())
    }

    /// Returns the checkpoint of the story `name`, or else the commit of that name.
    pub fn find(&self, name: &str) -> Result<Oid> {
        let Self { repo, tip, .. } = self;
        let stories = self.guarded.stories();
        let is_story = stories.iter().any(|it| it.id.as_str() == name);
        let to = match commits::checkpoint_of(repo, tip, &name.into()) {
            found if is_story => found?.id,
            // The story's PRD has been archived.
            Ok(checkpoint) if self.plan.planning.is_some() => checkpoint.id,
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
            self.run.origin.branch
        );
        Ok(to)
    }
}
