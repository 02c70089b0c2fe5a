//! Takes the branch and the lane's files to what an order has worked out.

use anyhow::Result;
use ralph_model::{Event, LaneId, Oid, text};

use super::rewrite::{BranchUpdate, Rewrite};
use super::{commits, current_order};
use crate::jobs::context::{LaneHandle, RecordedPlan, Workdir, notice};
use crate::run::Run;

/// Applies the order that `run` has in hand to one lane.
pub struct Apply<'a> {
    pub lane: &'a LaneHandle,
    pub workdir: &'a mut Workdir,
    pub run: &'a Run,
}

impl Apply<'_> {
    /// Applies `rewrite` in place of all work in flight.
    pub fn rewind(&mut self, rewrite: Rewrite) -> Result<Vec<Event>> {
        let from = self.lane.base()?.clone();
        let theirs = rewrite.kept.clone();
        // With no attempt in the checkout, what is uncommitted there is no work of the run's.
        let (saved, mut events) = match self.run.work_in(LaneId::CHECKOUT) {
            Some(_) => (self.reset(rewrite)?.0, Vec::new()),
            None => self.under_work(rewrite)?,
        };
        let Self { workdir, run, .. } = self;
        let base = workdir.base();
        let tree = workdir.checkout.snapshot()?;
        let stories = workdir.guarded.stories();
        let mut done = Vec::from_iter(stories.iter().filter(|it| it.done).map(|it| it.id.clone()));
        if run.workflow.planning().is_some() {
            let archived =
                commits::stories_done(workdir.checkout.repo(), &base, &run.id)?.into_iter();
            done.extend(archived.filter(|id| stories.iter().all(|story| story.id != *id)));
        }
        events.push(Event::RunRewound {
            from,
            base,
            tree,
            done,
            saved,
            theirs,
        });
        events.extend(self.plan_changed()?);
        Ok(events)
    }

    /// Applies `rewrite`, and keeps the checkout's uncommitted work on top of it. Also returns the ref that holds what
    /// left the checkout.
    pub fn under_work(&mut self, rewrite: Rewrite) -> Result<(Option<String>, Vec<Event>)> {
        let (saved, work) = self.reset(rewrite)?;
        let Self { lane, workdir, .. } = self;
        let parent = lane.base()?;
        let mut events = Vec::new();
        if work != workdir.checkout.repo().tree_of(parent)? {
            let conflicts = workdir.checkout.replay(parent, &work, &workdir.base())?;
            if let Some(saved) = saved.as_ref().filter(|_| !conflicts.is_empty()) {
                let files = text::first_few(&conflicts);
                events.push(notice(&format!(
                    "the uncommitted changes to {files} no longer fit; `git show {saved}` has them"
                )));
            }
        }
        Ok((saved, events))
    }

    /// Takes the branch and the files to `rewrite`. Returns the ref that holds what left them, and the snapshot before.
    fn reset(&mut self, rewrite: Rewrite) -> Result<(Option<String>, Oid)> {
        let Self { lane, workdir, run } = self;
        let guarded = rewrite.guarded;
        let work = workdir.checkout.snapshot()?;
        let commit = match rewrite.update {
            BranchUpdate::Move(commit) => commit,
            BranchUpdate::Commit(message) => {
                // A crash may have left the branch elsewhere.
                workdir.checkout.uncommit(lane.base()?)?;
                guarded.write()?;
                let paths = guarded.committed_paths();
                let drafted = workdir
                    .checkout
                    .draft_commit(&rewrite.tree, &paths, &message);
                workdir.guarded.write()?;
                drafted?
            }
        };
        let order = &current_order(run)?.order;
        let action = order.power.action();
        let name = lane.run.rescue_name(action.name(), order.id.as_str());
        let why = "Keep what an order took out of the checkout";
        let (saved, _) = workdir.set_aside(lane, &name, why, &commit)?;
        guarded.write()?;
        workdir.set_base(lane, commit, guarded)?;
        Ok((saved, work))
    }

    pub fn plan_changed(&self) -> Result<Option<Event>> {
        let plan = RecordedPlan::of(self.run);
        let documents = plan.documents_changed(&self.workdir.guarded)?;
        Ok(documents.or_else(|| plan.stories_changed(&self.workdir.guarded)))
    }
}
