//! The one loop that acts for a run: take in what happened, decide, record, sync, and only then act.

mod clock_jump;
mod environment;
mod input;
mod run_loop;
mod stopwatch;
mod thought_log;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use environment::Environment;
pub use input::{Command, Input};
use ralph_model::{Env, Event, LaneId, StepId};
use ralph_process::Leash;
use run_loop::{Ledger, Outcome};
use stopwatch::Stopwatch;
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};
use tokio::task::JoinSet;

use crate::decide::{self, Action, Job, Slot};
use crate::failure::{FailureCause, JobFailure};
use crate::jobs::Jobs;
use crate::run::{Life, Run};
use crate::shared::Shared;
use crate::{blocking, failpoint};

/// How often a wait looks at the wall clock, which moves during a suspend while timers do not.
const WALL_CLOCK_CHECK: Duration = Duration::from_secs(2);
const DISK_CHECK: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(500);

/// Drives `run` until it is at rest or the executor leaves. An error means that the journal cannot be
/// written, so nothing further may be done.
pub async fn drive(
    shared: Arc<Shared>,
    run: Run,
    mut input: Input,
    commands: mpsc::Receiver<Command>,
) -> Result<()> {
    let (noted, notes) = mpsc::unbounded_channel();
    let mut driver = Driver {
        stopwatch: Stopwatch::stopped_at(run.spent.worked),
        supervised: shared.supervised.clone(),
        shared: shared.clone(),
        jobs: Jobs::new(shared.clone(), noted),
        commands,
        notes,
        tasks: JoinSet::new(),
        leashes: BTreeMap::new(),

        turn: None,
    };
    let mut ledger = Box::new(blocking(move || Ok(Ledger::new(shared, run))).await?);
    loop {
        let worked = driver.stopwatch.elapsed();
        let supervised = *driver.supervised.borrow_and_update();
        let supervised = supervised && !driver.waits_for_turn(&ledger.run);
        let outcome;
        (ledger, outcome) = blocking(move || {
            let outcome = ledger.take_in(input, worked, supervised)?;
            Ok((ledger, outcome))
        })
        .await?;
        driver.act(&ledger, outcome).await;

        if driver.tasks.is_empty() && ledger.is_finished() && driver.commands.is_empty() {
            // Whoever sends from now on finds the channel closed, and starts a new driver.
            driver.commands.close();
            return blocking(move || ledger.close()).await;
        }
        input = driver.next_input(&ledger).await?;
    }
}

struct Driver {
    shared: Arc<Shared>,
    supervised: watch::Receiver<bool>,
    commands: mpsc::Receiver<Command>,
    jobs: Jobs,
    /// Events that jobs report while they are still running.
    notes: mpsc::UnboundedReceiver<Event>,
    tasks: JoinSet<Input>,
    leashes: BTreeMap<Slot, Leash>,

    stopwatch: Stopwatch,
    turn: Option<OwnedSemaphorePermit>,
}

impl Driver {
    async fn act(&mut self, ledger: &Ledger, outcome: Outcome) {
        for (action, step) in outcome.actions {
            match action {
                Action::Record(_) => {}
                Action::Start(slot, job) => {
                    self.start(&ledger.run, ledger.env.variables(), slot, *job, step)
                }
                Action::Cancel(slot) => self.leashes.get(&slot).into_iter().for_each(Leash::cancel),
                Action::Freeze => {
                    for leash in self.leashes.values() {
                        leash.freeze().await;
                    }
                }
                Action::Thaw => {
                    for leash in self.leashes.values() {
                        leash.thaw().await;
                    }
                }
            }
        }
        self.stopwatch
            .run_if(!self.tasks.is_empty() && ledger.run.life == Life::Live);
        outcome.replies.into_iter().for_each(|reply| reply());
    }

    fn start(&mut self, run: &Run, env: &Env, slot: Slot, job: Job, step: StepId) {
        let leash = Leash::default();
        self.leashes.insert(slot, leash.clone());
        let lane = match slot {
            Slot::Lane(lane) => lane,
            Slot::Run => LaneId::CHECKOUT,
        };
        let job = self.jobs.start(job, run, env, lane, step, leash.clone());
        self.tasks.spawn(async move {
            let result = leash.scope(job).await;
            failpoint::pass("acted");
            let result = result.map_err(|error| JobFailure::of(&error, leash.interruption()));
            if let Err(failure) = &result
                && !matches!(failure.cause, FailureCause::Cancelled | FailureCause::Hung)
            {
                tokio::time::sleep(PAUSE_AFTER_FAULT).await;
            }
            Input::Finished(slot, result)
        });
    }

    async fn next_input(&mut self, ledger: &Ledger) -> Result<Input> {
        self.turn.take_if(|_| !decide::runs_alone(&ledger.run));
        let alarm = self.alarm(ledger);
        let waits_for_turn = self.waits_for_turn(&ledger.run);
        Ok(tokio::select! {
            biased;
            Some(event) = self.notes.recv() => Input::Noted(Box::new(event)),
            Some(command) = self.commands.recv() => Input::Command(command),
            Some(joined) = self.tasks.join_next() => {
                let input = joined?;
                if let Input::Finished(slot, _)  = &input {
                    self.leashes.remove(slot);
                }
                input
            }
            Ok(turn) = self.shared.suspects.clone().acquire_owned(), if waits_for_turn => {
                self.turn = Some(turn);
                Input::Nothing
            }
            Ok(()) = self.supervised.changed() => Input::Nothing,
            () = self.shared.leaving.cancelled(), if !ledger.is_leaving() => Input::Nothing,
            () = tokio::time::sleep(alarm.unwrap_or_default()), if alarm.is_some() => Input::Nothing,
        })
    }

    fn waits_for_turn(&self, run: &Run) -> bool {
        decide::runs_alone(run) && self.turn.is_none()
    }

    /// When to decide again if nothing happens.
    fn alarm(&self, ledger: &Ledger) -> Option<Duration> {
        let run = &ledger.run;
        let live = run.life == Life::Live && !ledger.is_leaving();
        let time_limit = decide::time_left(run, self.stopwatch.elapsed())
            .filter(|_| self.stopwatch.is_running());
        let retry = run
            .outages
            .waiting
            .as_ref()
            .filter(|_| live)
            .map(|waiting| {
                let left = Duration::try_from(jiff::Timestamp::now().duration_until(waiting.until));
                left.map_or(WALL_CLOCK_CHECK, |left| left.min(WALL_CLOCK_CHECK))
            });
        // A job that the limit must wait for would otherwise have this spin.
        let time_limit = time_limit.map(|left| left.max(Duration::from_millis(50)));
        [time_limit, retry, (!run.has_ended()).then_some(DISK_CHECK)]
            .into_iter()
            .flatten()
            .min()
    }
}
