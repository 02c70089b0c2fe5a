//! A lane as a job sees it: its folder, its base commit and its part of the state folder.

mod workdir;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use ralph_git::{Checkout, Repo, RunnableClone};
use ralph_model::plan::Plan;
use ralph_model::{Env, LaneId, Oid};

pub use self::workdir::{SharedWorkdir, Workdir};
use super::run_facts::RunFacts;
use super::step::{EventSender, notices};
use crate::blocking;
use crate::guarded_files::GuardedFiles;
use crate::run::{CheckoutOwnership, Run};

/// One lane, as the journal had it when the job began.
#[derive(Clone)]
pub struct LaneHandle {
    pub run: Arc<RunFacts>,
    pub id: LaneId,
    pub dir: PathBuf,
    /// The commit that the lane's work is on top of, once the run has a branch.
    pub base: Option<Oid>,
    /// The last snapshot of the lane's work.
    pub tree: Option<Oid>,
    /// The files that the folder should have, unless its worktree is yet to be made.
    pub expected_tree: Option<Oid>,
    /// False for a checkout that the user has.
    pub is_owned: bool,
    pub workdir: SharedWorkdir,
    /// The operator's environment, which git needs.
    env: Arc<Env>,
    /// Says which stories are done, should Ralph's copy of the task file be lost.
    plan: Option<Arc<Plan>>,
    events: EventSender,
}

impl LaneHandle {
    pub fn new(
        id: LaneId,
        run: &Run,
        facts: Arc<RunFacts>,
        workdir: SharedWorkdir,
        env: Arc<Env>,
        events: EventSender,
    ) -> Self {
        let recorded = run.lanes.get(&id);
        let dir = if id == LaneId::CHECKOUT && !facts.has_own_worktree() {
            run.origin.project.clone()
        } else {
            facts.home.worktree(&run.id, id)
        };
        Self {
            run: facts,
            id,
            dir,
            base: recorded.map(|lane| lane.base.clone()),
            tree: recorded.map(|lane| lane.tree.clone()),
            expected_tree: run.tree_in(id).cloned(),
            is_owned: id != LaneId::CHECKOUT || run.ownership == CheckoutOwnership::Owned,
            workdir,
            env,
            plan: run.workflow.backlog().map(|backlog| backlog.plan.clone()),
            events,
        }
    }

    pub fn set_env(&mut self, env: Arc<Env>) {
        self.env = env;
    }

    /// Returns the handle for the rest of a job that has moved the lane to the commit `base`.
    pub fn on(&self, base: Oid) -> Self {
        Self {
            base: Some(base),
            ..self.clone()
        }
    }

    /// Runs `work` off the runtime. Lanes take turns at that, but none holds up the run's own.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = match self.is_checkout() {
            true => None,
            false => Some(self.run.lane_threads.acquire().await?),
        };
        let lane = self.clone();
        blocking(move || work(&lane)).await
    }

    pub fn base(&self) -> Result<&Oid> {
        self.base.as_ref().context("the run has no branch yet")
    }

    /// Whether this is the run's own lane, which has the run's branch.
    pub fn is_checkout(&self) -> bool {
        self.id == LaneId::CHECKOUT
    }

    /// Whether the lane's folder is the project itself, rather than a worktree.
    pub fn is_project(&self) -> bool {
        self.dir == self.run.origin.project
    }

    /// Returns the run's branch, or for another lane a branch that lasts as long as its worktree.
    pub fn branch(&self) -> String {
        match self.id {
            LaneId::CHECKOUT => self.run.origin.branch.clone(),
            lane => format!("ralph-lane/{}-{lane}", self.run.id),
        }
    }

    /// Returns the folder of Ralph's own files about the lane.
    pub fn state_dir(&self) -> PathBuf {
        self.run.home.lane_state(&self.run.id, self.id)
    }

    /// Returns the folder in which the lane's [`Checkout`] keeps its state.
    pub fn checkout_state(&self) -> PathBuf {
        self.run.home.checkout_state(&self.run.id, self.id)
    }

    /// Returns the place for a throwaway clone of the lane.
    pub fn clone_dir(&self) -> PathBuf {
        self.run.home.review_clone(&self.run.id, self.id)
    }

    /// Makes the throwaway clone of `repo` for an agent that only reads. A worker has its own packages and builds.
    pub fn clone_for_agent(
        &self,
        repo: &Repo,
        base: &Oid,
        tree: Option<&Oid>,
    ) -> Result<RunnableClone> {
        let (dir, settings) = (self.clone_dir(), &self.run.settings);
        Ok(match settings.fleet {
            None => repo.runnable_clone(&dir, base, tree, &settings.copy, RunnableClone::TIME)?,
            Some(_) => repo.plain_clone(&dir, base, tree)?,
        })
    }

    /// Returns the file that exists once `setup` has run, and holds the commit that it last ran on.
    pub fn built_marker(&self) -> PathBuf {
        self.state_dir().join("built")
    }

    /// Whether the lane has a worktree that was set up to the end.
    pub fn is_built(&self) -> bool {
        self.built_marker().exists() && ralph_git::is_worktree(&self.dir)
    }

    pub fn mark_built(&self) -> Result<()> {
        let base = self.base.as_ref().or(self.run.origin.start.as_ref());
        let base = base.map_or("", Oid::as_str);
        Ok(fs::write(self.built_marker(), base)?)
    }

    pub fn open_repo(&self, root: &Path) -> Result<Repo> {
        Ok(Repo::open(root, &self.env)?.confined(self.run.sandbox())?)
    }

    pub fn project_repo(&self) -> Result<Repo> {
        self.open_repo(&self.run.origin.project)
    }

    /// Opens the repository in the lane's folder: the project itself, or a worktree of it.
    pub fn repo(&self) -> Result<Repo> {
        let project = self.project_repo()?;
        if self.is_project() {
            return Ok(project);
        }
        Ok(project.open_worktree(&self.dir)?)
    }

    /// Reads the guarded files from the lane's folder.
    pub fn found_guarded(&self) -> Result<GuardedFiles> {
        GuardedFiles::read(&self.dir, &self.run.origin.guarded())
    }

    /// Loads Ralph's copy of the guarded files as of the lane's base.
    pub fn saved_guarded(&self) -> Result<GuardedFiles> {
        self.guarded_at(self.base()?)
    }

    /// Loads Ralph's copy of the guarded files, or reads them from the folder if there is none.
    pub fn saved_or_found_guarded(&self) -> Result<GuardedFiles> {
        self.saved_guarded().or_else(|_| self.found_guarded())
    }

    fn guarded_at(&self, commit: &Oid) -> Result<GuardedFiles> {
        let scope = self.run.origin.guarded();
        GuardedFiles::load(&self.guarded_dir(), commit, &self.dir, &scope)
    }

    fn guarded_dir(&self) -> PathBuf {
        self.state_dir().join("guarded")
    }

    /// Tells `checkout` which secrets to keep out of snapshots, and which files are allowed all the same.
    pub fn configure_screening(&self, checkout: &mut Checkout) -> Result<()> {
        Ok(checkout.screen_with(&self.env, &self.run.settings.allow_files)?)
    }

    /// Tells the operator what `checkout` has kept out of snapshots or put back.
    pub fn report_notes(&self, checkout: &mut Checkout) {
        self.events.send(notices(checkout.take_notes()));
    }
}
