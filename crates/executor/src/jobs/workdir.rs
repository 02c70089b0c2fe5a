//! A run's hold on its checkout: git's side of it, and the files that Ralph keeps there.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;
use ralph_git::{Checkout, Refs};
use ralph_model::{LaneId, Oid};

use super::commit::RUN_TRAILER;
use super::{Context, outside_changes, worktrees};
use crate::guarded_files::GuardedFiles;
use crate::lock;

pub struct Workdir {
    pub checkout: Checkout,
    pub guarded: GuardedFiles,
    /// The commit that `guarded` belongs to.
    base: Oid,
}

/// Opened when first needed, and again whenever it may no longer match the journal.
#[derive(Clone, Default)]
pub struct SharedWorkdir {
    workdir: Arc<Mutex<Option<Workdir>>>,
    /// How many jobs are at work in the lane's folder.
    workers: Arc<AtomicUsize>,
}

impl SharedWorkdir {
    /// Fails with [`ralph_git::Error::ChangedByOthers`] rather than work on refs that someone else has moved.
    pub(super) fn with<T>(
        &self,
        cx: &Context,
        work: impl FnOnce(&mut Workdir) -> Result<T>,
    ) -> Result<T> {
        self.unchecked(cx, |workdir| {
            if cx.lane == LaneId::CHECKOUT && cx.checkout.owned {
                workdir.checkout.require_own_refs(cx.base()?)?;
            }
            work(workdir)
        })
    }

    /// True if no other job is at work.
    pub(super) fn enter(&self) -> bool {
        self.workers.fetch_add(1, Ordering::SeqCst) == 0
    }

    /// True if no other job is at work.
    pub(super) fn exit(&self) -> bool {
        self.workers.fetch_sub(1, Ordering::SeqCst) == 1
    }

    pub(super) fn has_workers(&self) -> bool {
        self.workers.load(Ordering::SeqCst) > 0
    }

    pub(super) fn unchecked<T>(
        &self,
        cx: &Context,
        work: impl FnOnce(&mut Workdir) -> Result<T>,
    ) -> Result<T> {
        let mut kept = lock(&self.workdir);
        let mut workdir = match kept
            .take()
            .filter(|workdir| Some(&workdir.base) == cx.base.as_ref())
        {
            Some(workdir) => workdir,
            None => Workdir::reopen(cx)?,
        };
        super::secrets::configure(cx, &mut workdir.checkout)?;
        workdir.checkout.restore_pruned()?;
        let result = work(&mut workdir);
        super::secrets::report(cx, &mut workdir.checkout);
        let result = result?;
        workdir.checkout.pin()?;
        *kept = Some(workdir);
        Ok(result)
    }

    /// Does `work` at the workdir as the last job left it, unless that job failed.
    pub(super) fn if_open<T>(&self, work: impl FnOnce(&mut Workdir) -> T) -> Option<T> {
        lock(&self.workdir).as_mut().map(work)
    }

    /// Does `work` while no job is at this workdir.
    pub(super) fn excluding<T>(&self, work: impl FnOnce() -> T) -> T {
        let _held = lock(&self.workdir);
        work()
    }

    pub(super) fn put(&self, workdir: Workdir) {
        *lock(&self.workdir) = Some(workdir);
    }

    /// Git's side alone, whichever commit it is at.
    pub(super) fn take_checkout(&self, cx: &Context) -> Result<Checkout> {
        let kept = lock(&self.workdir).take();
        kept.map_or_else(|| reopen_checkout(cx), |workdir| Ok(workdir.checkout))
    }
}

fn reopen_checkout(cx: &Context) -> Result<Checkout> {
    let repo = worktrees::open(cx)?;
    let guarded_paths = cx.origin.guarded().paths();
    Ok(Checkout::reopen(
        repo,
        &cx.checkout_state(),
        &cx.branch(),
        guarded_paths,
    )?)
}

impl Workdir {
    /// A workdir at the commit `base`, as of which `guarded` is the truth.
    pub fn new(cx: &Context, checkout: Checkout, guarded: GuardedFiles, base: Oid) -> Result<Self> {
        guarded.save(&guard_dir(cx), &base, cx.base.as_ref())?;
        Ok(Self {
            checkout,
            guarded,
            base,
        })
    }

    fn reopen(cx: &Context) -> Result<Self> {
        let checkout = reopen_checkout(cx)?;
        let base = cx.base()?.clone();
        let guarded = saved_guarded_files(cx).or_else(|error| {
            if !is_lost(&error) {
                return Err(error);
            }
            tracing::warn!(
                "taking the guarded files as they are, but for their markers: {error:#}"
            );
            let mut guarded = GuardedFiles::read(&cx.dir, &cx.origin.guarded())?;
            let mut stories = cx.plan.iter().flat_map(|plan| &plan.stories);
            stories
                .try_for_each(|story| guarded.mark(&story.id, story.done))
                .map(|()| guarded)
        })?;
        let mut workdir = Self {
            checkout,
            guarded,
            base,
        };
        if cx.checkout.owned || cx.lane != LaneId::CHECKOUT {
            workdir.forget_unrecorded_commit(cx)?;
        }
        Ok(workdir)
    }

    /// A commit that the journal never heard of is taken back and made again, so there is one way to finish it.
    fn forget_unrecorded_commit(&mut self, cx: &Context) -> Result<()> {
        let repo = self.checkout.repo();
        if let Some(head) = self.checkout.head()?.filter(|head| *head != self.base)
            && repo
                .trailers(&format!("{head}^!"), RUN_TRAILER)?
                .iter()
                .any(|(_, run)| run == cx.run.as_str())
            && repo.resolve(&format!("{head}^"))?.as_ref() == Some(&self.base)
        {
            if cx.lane != LaneId::CHECKOUT {
                self.checkout.uncommit(&self.base)?;
                self.guarded.write()?;
            } else if self.checkout.whose_refs(&self.base)? == Refs::Own {
                let committed =
                    GuardedFiles::load(&guard_dir(cx), &head, &cx.dir, &cx.origin.guarded()).ok();
                let mut theirs =
                    self.newer_guarded_files(cx, outside_changes::last_active(cx).until());
                let unlike_commit = committed.map(|guarded| guarded.changed_files());
                theirs.retain(|path| {
                    unlike_commit
                        .as_ref()
                        .is_none_or(|paths| paths.contains(path))
                });
                self.checkout.take_back(
                    &self.base,
                    &head,
                    cx.checkout.tree.as_ref().unwrap_or(&head),
                )?;
                self.guarded.write_except(&theirs)?;
            }
        }
        Ok(())
    }

    pub fn base(&self) -> Oid {
        self.base.clone()
    }

    /// The guarded files that have changed after `since`, and are not as they should be.
    pub fn newer_guarded_files(&self, cx: &Context, since: SystemTime) -> Vec<PathBuf> {
        let mut changed = self.guarded.changed_files();
        changed.retain(|path| ralph_git::is_newer(&cx.dir.join(path), since));
        changed
    }

    /// Makes `guarded` the truth as of the commit `base`. It is stored under that commit, so it comes into force
    /// exactly when the journal names the commit, and a crash before then leaves the old truth standing.
    pub fn keep(&mut self, cx: &Context, base: Oid, guarded: GuardedFiles) -> Result<()> {
        guarded.save(&guard_dir(cx), &base, cx.base.as_ref())?;
        self.base = base;
        self.guarded = guarded;
        Ok(())
    }

    /// Saves the work in the tree, if there is any, and goes to the commit `to`. Returns the ref and the tree.
    pub fn set_aside(
        &mut self,
        cx: &Context,
        name: &str,
        why: &str,
        to: &Oid,
    ) -> Result<(Option<String>, Oid)> {
        let base = cx.base()?;
        let repo = self.checkout.repo().clone();
        let worth_saving = (to != base && !repo.is_ancestor(base, to)?)
            || self.checkout.snapshot()? != repo.tree_of(base)?;
        // A crash after the reset must not lose the name of what was saved before it.
        let saved = match worth_saving {
            true => Some(self.checkout.rescue(name, why)?),
            false => {
                let earlier = format!("refs/ralph/{name}");
                repo.resolve(&earlier)?.map(|_| earlier)
            }
        };
        let tree = self.checkout.reset(to)?;
        self.guarded.write()?;
        Ok((saved, tree))
    }
}

/// The lane's guarded files as of its base.
pub fn saved_guarded_files(cx: &Context) -> Result<GuardedFiles> {
    GuardedFiles::load(&guard_dir(cx), cx.base()?, &cx.dir, &cx.origin.guarded())
}

/// Whether a saved guard is gone or damaged for good. Any other failure to read it may pass.
fn is_lost(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    let cause = error.downcast_ref::<io::Error>();
    cause.is_none_or(|cause| matches!(cause.kind(), NotFound | InvalidData | UnexpectedEof))
}

fn guard_dir(cx: &Context) -> PathBuf {
    cx.state_dir().join("guarded")
}
