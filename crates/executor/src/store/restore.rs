//! Building a store from exported records.

use std::collections::BTreeSet;
use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use ralph_git::Checkout;
use ralph_ipc::Home;
use ralph_model::power::Authority;
use ralph_model::{Event, LaneId, Record, RunId, StepId, text};

use super::Journal;
use crate::run::{CheckoutOwnership, Lifecycle, Run, WorktreeState};
use crate::write_file;

/// A new store that is being filled. Every call blocks.
pub struct Restore {
    journal: Journal,
    staging: Home,
    runs: BTreeSet<RunId>,
    answers: BTreeSet<(RunId, StepId)>,
}

impl Restore {
    pub fn begin(staging: &Home) -> Result<Self> {
        Ok(Self {
            journal: Journal::open(staging)?,
            staging: staging.clone(),
            runs: BTreeSet::new(),
            answers: BTreeSet::new(),
        })
    }

    pub fn record(&mut self, record: &Record) -> Result<()> {
        let Record { seq, run, .. } = record;
        let store = &self.journal.archive.store;
        let due = store.last_seq() + 1;
        ensure!(
            *seq == due,
            "event {seq} stands where {due} should; lines are missing or out of order"
        );
        if let Event::RunCreated(_) = record.event {
            // The id names a folder and git refs.
            let id = text::line(run.as_str(), 80);
            ensure!(
                text::slug(run.as_str()) == run.as_str(),
                "`{id}` is not a run's id"
            );
            let is_new = self.runs.insert(run.clone());
            ensure!(is_new, "run {run} is created a second time");
        }
        self.require_created(run)?;
        store.append(run.as_str(), |_| record)?;
        Ok(())
    }

    /// Takes the document that an agent gave in `step`.
    pub fn answer(&mut self, run: &RunId, step: StepId, document: &str) -> Result<()> {
        self.require_created(run)?;
        ensure!(
            self.answers.insert((run.clone(), step)),
            "the answer of step {step} is given a second time"
        );
        let file = self.staging.answer(run, step);
        write_file(&file, document)?;
        Ok(File::open(&file)?.sync_all()?)
    }

    fn require_created(&self, run: &RunId) -> Result<()> {
        let id = text::line(run.as_str(), 80);
        ensure!(self.runs.contains(run), "run `{id}` was never created");
        Ok(())
    }

    /// Makes the store fit to be moved to `home`, and returns the runs that had to be paused for that.
    pub fn finish(self, home: &Home, user: &str) -> Result<Vec<RunId>> {
        let mut paused = Vec::new();
        for id in &self.runs {
            let run = self.journal.wake(id)?;
            let mut run = run.with_context(|| format!("run {id} has no events"))?;
            let mut events = handover_events(&run, user);
            if events
                .iter()
                .any(|event| matches!(event, Event::RunPaused { .. }))
            {
                paused.push(id.clone());
            }
            events.extend(worktree_removals(&run));
            let worked = run.spent.worked;
            self.journal.write(&mut run, worked, &mut 0, |writer| {
                events
                    .into_iter()
                    .try_for_each(|event| writer.append(event))
            })?;
            Checkout::forget(&home.checkout_state(id, LaneId::CHECKOUT))?;
            if run.is_inactive() {
                self.journal.put_to_rest(&run)?;
            } else {
                self.journal.archive.snapshots.put(&run)?;
            }
        }
        for (run, step) in &self.answers {
            let file = home.answer(run, *step);
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::rename(self.staging.answer(run, *step), file)?;
        }
        self.journal.archive.store.sync()?;
        Ok(paused)
    }
}

/// Returns the events that pause a live run and release its checkout. The run may still go on where it was
/// exported, so it must not start by itself.
fn handover_events(run: &Run, user: &str) -> Vec<Event> {
    if run.is_inactive() {
        return Vec::new();
    }
    let mut events = vec![Event::RunInterrupted];
    let is_paused = matches!(
        run.lifecycle,
        Lifecycle::Paused {
            by: Authority::Operator { .. },
            ..
        }
    );
    if !is_paused && !matches!(run.lifecycle, Lifecycle::Ending(_) | Lifecycle::Ended(_)) {
        let by = Authority::Operator {
            user: user.to_owned(),
        };
        events.push(Event::RunPaused {
            by,
            reason: "it was imported".to_owned(),
            review_at: None,
        });
    }
    if let (CheckoutOwnership::Owned, Some(lane)) = (&run.ownership, run.checkout()) {
        events.push(Event::CheckoutReleased {
            head: lane.base.clone(),
            tree: lane.tree.clone(),
            dispute: None,
        });
    }
    events
}

/// Returns the events that forget the run's worktrees, which stayed in the exported state folder.
fn worktree_removals(run: &Run) -> impl Iterator<Item = Event> {
    let is_worktree = |id: LaneId| id != LaneId::CHECKOUT || run.origin.options.worktree;
    let built = run.lanes.iter().filter(move |(id, lane)| {
        is_worktree(**id) && lane.worktree_state != WorktreeState::Absent
    });
    built.map(|(id, _)| Event::WorktreeRemoved {
        lane: *id,
        saved: None,
    })
}
