//! A lane's open folder: git's view of it, and the true contents of the guarded files in it.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;
use ralph_git::{Checkout, RefState};
use ralph_model::event::Dispute;
use ralph_model::{Event, Oid};

use super::{LaneHandle, notices};
use crate::guarded_files::GuardedFiles;
use crate::lock;
use ralph_model::trailers::RUN_TRAILER;

pub struct Workdir {
    pub checkout: Checkout,
    pub guarded: GuardedFiles,
    /// The commit that `guarded` belongs to.
    base: Oid,
}

/// Keeps a lane's [`Workdir`] open between jobs, and lets one of them use it at a time.
#[derive(Clone, Default)]
pub struct SharedWorkdir {
    open: Arc<Mutex<Option<Workdir>>>,
    /// How many jobs are at work in the lane's folder.
    jobs: Arc<AtomicUsize>,
}

impl SharedWorkdir {
    /// Counts a job as at work, and returns whether it is the only one.
    pub fn enter(&self) -> bool {
        self.jobs.fetch_add(1, Ordering::SeqCst) == 0
    }

    /// Stops counting a job, and returns whether it was the last.
    pub fn exit(&self) -> bool {
        self.jobs.fetch_sub(1, Ordering::SeqCst) == 1
    }

    pub fn has_jobs(&self) -> bool {
        self.jobs.load(Ordering::SeqCst) > 0
    }

    /// Runs `work` on the workdir as its last user left it. Returns `None` if that failed, which closes it.
    pub fn if_open<T>(&self, work: impl FnOnce(&mut Workdir) -> T) -> Option<T> {
        lock(&self.open).as_mut().map(work)
    }

    /// Keeps other jobs from using the workdir until `work` returns.
    pub fn while_locked<T>(&self, work: impl FnOnce() -> T) -> T {
        let _locked = lock(&self.open);
        work()
    }
}

impl LaneHandle {
    /// Runs [`Self::lock_workdir`] off the runtime.
    pub async fn with_workdir<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &mut Workdir) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|lane| lane.lock_workdir(|workdir| work(lane, workdir)))
            .await
    }

    /// Runs `work` on the lane's workdir. Fails with [`ralph_git::Error::ChangedByOthers`] instead if someone else
    /// has moved the run's refs.
    pub fn lock_workdir<T>(&self, work: impl FnOnce(&mut Workdir) -> Result<T>) -> Result<T> {
        self.lock_workdir_unchecked(|workdir| {
            if self.is_checkout() && self.is_owned {
                workdir.checkout.require_own_refs(self.base()?)?;
            }
            work(workdir)
        })
    }

    /// Runs `work` on the lane's workdir, which is opened again if it is closed, is not at the journal's base, or was
    /// opened for another sandbox.
    pub fn lock_workdir_unchecked<T>(
        &self,
        work: impl FnOnce(&mut Workdir) -> Result<T>,
    ) -> Result<T> {
        let mut open = lock(&self.workdir.open);
        let current = open
            .take()
            .filter(|it| Some(&it.base) == self.base.as_ref())
            .filter(|it| it.checkout.repo().sandbox() == self.run.sandbox().as_ref());
        let mut workdir = current.map_or_else(|| Workdir::reopen(self), Ok)?;
        self.configure_screening(&mut workdir.checkout)?;
        workdir.checkout.restore_pruned()?;
        let result = work(&mut workdir);
        self.report_notes(&mut workdir.checkout);
        let result = result?;
        workdir.checkout.pin()?;
        *open = Some(workdir);
        Ok(result)
    }

    /// Gives the lane a new workdir at the commit `base`, and saves `guarded` for that commit.
    pub fn open_workdir(&self, checkout: Checkout, guarded: GuardedFiles, base: Oid) -> Result<()> {
        guarded.save(&self.guarded_dir(), &base, self.base.as_ref())?;
        *lock(&self.workdir.open) = Some(Workdir {
            checkout,
            guarded,
            base,
        });
        Ok(())
    }

    /// Closes the workdir and returns its checkout, whichever commit that is at.
    pub fn close_workdir(&self) -> Result<Checkout> {
        let open = lock(&self.workdir.open).take();
        open.map_or_else(|| self.reopen_checkout(), |workdir| Ok(workdir.checkout))
    }

    fn reopen_checkout(&self) -> Result<Checkout> {
        let guarded_paths = self.run.origin.guarded().paths();
        let state = self.checkout_state();
        Ok(Checkout::reopen(
            self.repo()?,
            &state,
            &self.branch(),
            guarded_paths,
        )?)
    }
}

impl Workdir {
    fn reopen(lane: &LaneHandle) -> Result<Self> {
        let checkout = lane.reopen_checkout()?;
        let base = lane.base()?.clone();
        let guarded = match lane.saved_guarded() {
            Err(error) if is_lost(&error) => {
                tracing::warn!(
                    "taking the guarded files as they are, but for their markers: {error:#}"
                );
                let mut guarded = lane.found_guarded()?;
                for story in lane.plan.iter().flat_map(|plan| &plan.stories) {
                    guarded.mark(&story.id, story.done)?;
                }
                guarded
            }
            saved => saved?,
        };
        let mut workdir = Self {
            checkout,
            guarded,
            base,
        };
        if lane.is_owned {
            workdir.undo_unrecorded_commit(lane)?;
        }
        Ok(workdir)
    }

    /// Takes back a commit of this run that a crash kept out of the journal. The job then makes it again, so there
    /// is only one way to finish a commit.
    fn undo_unrecorded_commit(&mut self, lane: &LaneHandle) -> Result<()> {
        let Some(head) = self.checkout.head()?.filter(|head| *head != self.base) else {
            return Ok(());
        };
        let repo = self.checkout.repo();
        let runs = repo.trailers(&format!("{head}^!"), RUN_TRAILER)?;
        if runs.iter().all(|(_, run)| run != lane.run.id.as_str())
            || repo.resolve(&format!("{head}^"))?.as_ref() != Some(&self.base)
        {
            return Ok(());
        }
        if !lane.is_checkout() {
            self.checkout.uncommit(&self.base)?;
            self.guarded.write()?;
        } else if self.checkout.ref_state(&self.base)? == RefState::Own {
            let mut theirs = self.newer_guarded_files(lane, lane.run.last_active().until());
            if let Ok(committed) = lane.guarded_at(&head) {
                let unlike_commit = committed.changed_files();
                theirs.retain(|path| unlike_commit.contains(path));
            }
            let tree = lane.tree.as_ref().unwrap_or(&head);
            self.checkout.undo_commit(&self.base, &head, tree)?;
            self.guarded.write_except(&theirs)?;
        }
        Ok(())
    }

    /// Returns the commit that the workdir is at, which a job may have moved on from its lane's base.
    pub fn base(&self) -> Oid {
        self.base.clone()
    }

    /// Moves to the commit `base`, with `guarded` as the true contents of the guarded files.
    ///
    /// The copy is stored under that commit, so it takes effect exactly when the journal names the commit. After a
    /// crash before then, the old copy still applies.
    pub fn set_base(&mut self, lane: &LaneHandle, base: Oid, guarded: GuardedFiles) -> Result<()> {
        guarded.save(&lane.guarded_dir(), &base, lane.base.as_ref())?;
        self.base = base;
        self.guarded = guarded;
        Ok(())
    }

    /// Returns the guarded files that differ from Ralph's copy and were changed after `since`.
    pub fn newer_guarded_files(&self, lane: &LaneHandle, since: SystemTime) -> Vec<PathBuf> {
        let mut changed = self.guarded.changed_files();
        changed.retain(|path| ralph_git::is_newer(&lane.dir.join(path), since));
        changed
    }

    /// Whether the files differ from those of the lane's base.
    pub fn has_work(&mut self, lane: &LaneHandle) -> Result<bool> {
        Ok(self.checkout.snapshot()? != self.checkout.repo().tree_of(lane.base()?)?)
    }

    /// Saves the lane's work under the ref `name`, if there is any, and resets to the commit `to`. Returns the ref
    /// and the tree after the reset.
    pub fn set_aside(
        &mut self,
        lane: &LaneHandle,
        name: &str,
        why: &str,
        to: &Oid,
    ) -> Result<(Option<String>, Oid)> {
        let base = lane.base()?;
        let loses_commits = to != base && !self.checkout.repo().is_ancestor(base, to)?;
        let saved = if loses_commits || self.has_work(lane)? {
            Some(self.checkout.rescue(name, why)?)
        } else {
            // A crash after the reset must not lose the name of what was saved before it.
            let earlier = format!("refs/ralph/{name}");
            self.checkout.repo().resolve(&earlier)?.map(|_| earlier)
        };
        let tree = self.checkout.reset(to)?;
        self.guarded.write()?;
        Ok((saved, tree))
    }

    /// Undoes changes to git's configuration and hooks. Call it before anything else that asks git.
    ///
    /// A `--worktree` run only reports changes, since they may well be the user's.
    pub fn restore_git_setup(&self, lane: &LaneHandle) -> Result<Vec<Event>> {
        let setup = lane.run.git_setup(self.checkout.repo());
        Ok(notices(if lane.run.has_own_worktree() {
            setup.report()?
        } else {
            setup.restore()?
        }))
    }

    /// Records for later runs which of the files are an agent's, and returns the event that leaves the checkout to
    /// the user.
    pub fn release(
        &self,
        lane: &LaneHandle,
        head: Oid,
        tree: Oid,
        dispute: Option<Dispute>,
    ) -> Result<Event> {
        if !lane.run.has_own_worktree() {
            let repo = self.checkout.repo();
            repo.record_unfinished(&lane.run.id, lane.base()?, &tree)?;
        }
        Ok(Event::CheckoutReleased {
            head,
            tree,
            dispute,
        })
    }
}

/// Whether Ralph's copy of the guarded files is gone or damaged for good. Any other failure to read it may be
/// transient.
fn is_lost(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    let cause = error.downcast_ref::<io::Error>();
    cause.is_none_or(|cause| matches!(cause.kind(), NotFound | InvalidData | UnexpectedEof))
}
