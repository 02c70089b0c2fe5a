//! The loop that acts for one run: it takes in what happened, decides, records, syncs, and only
//! then acts. This half runs the jobs and waits for the next input; `run_loop` does the blocking
//! part.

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
pub use environment::RunEnv;
use futures_util::future::join_all;
pub use input::{DriverInput, RunRequest};
use ralph_model::{Event, LaneId, StepId};
use ralph_process::JobControl;
use run_loop::{PassOutput, RunLoop};
use stopwatch::Stopwatch;
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};
use tokio::task::JoinSet;

use crate::decide::{self, Action, Job, Slot};
use crate::failure::{FailureCause, JobFailure};
use crate::jobs::Jobs;
use crate::run::{Lifecycle, Run};
use crate::shared::Shared;
use crate::{blocking, failpoint};

/// How often a wait looks at the wall clock, which moves during a suspend while timers do not.
const WALL_CLOCK_CHECK: Duration = Duration::from_secs(2);
const DISK_CHECK: Duration = Duration::from_secs(5);
const CHORES_TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Drives `run` until it is inactive or the executor shuts down. An error means that the journal
/// cannot be written, so nothing further may be done.
pub async fn drive(
    shared: Arc<Shared>,
    run: Run,
    mut input: DriverInput,
    commands: mpsc::Receiver<RunRequest>,
) -> Result<()> {
    let (job_event_sender, job_events) = mpsc::unbounded_channel();
    let mut driver = Driver {
        stopwatch: Stopwatch::stopped_at(run.spent.worked),
        supervised: shared.supervised.subscribe(),
        limits_changed: shared.limits.changed(),
        shared: shared.clone(),
        jobs: Jobs::new(shared.clone(), job_event_sender),
        commands,
        job_events,
        reported: Vec::new(),
        tasks: JoinSet::new(),
        job_controls: BTreeMap::new(),
        suspect_permit: None,
        restarted_at: matches!(input, DriverInput::Restarted { .. }).then_some(StepId(run.seq + 1)),
        chores: JoinSet::new(),
    };
    let mut run_loop = Box::new(blocking(move || Ok(RunLoop::new(shared, run))).await?);
    loop {
        let worked = driver.stopwatch.elapsed();
        let supervised = *driver.supervised.borrow_and_update();
        let supervised = supervised && !driver.needs_permit(&run_loop.run);
        driver.limits_changed.mark_unchanged();
        let reported = driver.take_reported();
        let output;
        (run_loop, output) = blocking(move || {
            let output = run_loop.pass(reported, input, worked, supervised)?;
            Ok((run_loop, output))
        })
        .await?;
        let is_cut_short = output.is_cut_short;
        driver.act(&run_loop, output).await;

        if driver.tasks.is_empty() && run_loop.is_finished() && driver.commands.is_empty() {
            // Whoever sends from now on finds the channel closed, and starts a new driver.
            driver.commands.close();
            if run_loop.run.has_ended() {
                driver
                    .chores
                    .spawn(driver.jobs.delete_parcels(&run_loop.run));
            }
            blocking(move || run_loop.close()).await?;
            tokio::time::timeout(CHORES_TIMEOUT, driver.chores.join_all())
                .await
                .ok();
            return Ok(());
        }
        input = driver.next_input(&run_loop, is_cut_short).await?;
    }
}

struct Driver {
    shared: Arc<Shared>,
    supervised: watch::Receiver<bool>,
    limits_changed: watch::Receiver<()>,
    commands: mpsc::Receiver<RunRequest>,
    jobs: Jobs,
    /// Events that jobs report while they are still running.
    job_events: mpsc::UnboundedReceiver<Event>,
    /// Those of them that have been received, and not yet recorded.
    reported: Vec<Event>,
    tasks: JoinSet<DriverInput>,
    job_controls: BTreeMap<Slot, JobControl>,
    stopwatch: Stopwatch,
    /// Held while this run is the one suspect of crashing the executor that may start steps.
    suspect_permit: Option<OwnedSemaphorePermit>,
    /// The first entry since a crash, until the steps that the crash has left on a fleet are dealt with.
    restarted_at: Option<StepId>,
    /// Tidying up on the fleet, which nothing waits for but the driver's own end.
    chores: JoinSet<()>,
}

impl Driver {
    async fn act(&mut self, run_loop: &RunLoop, output: PassOutput) {
        for (action, step) in output.actions {
            match action {
                Action::Record(_) => {}
                Action::Start(slot, job) => self.start(run_loop, slot, *job, step),
                Action::Cancel(slot) => self
                    .job_controls
                    .get(&slot)
                    .into_iter()
                    .for_each(JobControl::cancel),
                Action::Freeze => {
                    _ = join_all(self.job_controls.values().map(JobControl::freeze)).await
                }
                Action::Thaw => {
                    for job_control in self.job_controls.values() {
                        job_control.thaw().await;
                    }
                }
            }
        }
        let run = &run_loop.run;
        let is_settled = !run.remote_steps.has_interrupted() || run.lifecycle != Lifecycle::Live;
        if let Some(before) = self.restarted_at.take_if(|_| is_settled) {
            self.chores
                .spawn(self.jobs.end_orphans(run, run_loop.env.variables(), before));
        }
        self.stopwatch
            .run_if(!self.tasks.is_empty() && run_loop.run.lifecycle == Lifecycle::Live);
        output.replies.into_iter().for_each(|reply| reply());
    }

    fn start(&mut self, run_loop: &RunLoop, slot: Slot, job: Job, step: StepId) {
        let job_control = JobControl::default();
        self.job_controls.insert(slot, job_control.clone());
        let lane = match slot {
            Slot::Lane(lane) => lane,
            Slot::Run => LaneId::CHECKOUT,
        };
        let job = self.jobs.start(
            job,
            &run_loop.run,
            run_loop.env.variables(),
            lane,
            step,
            job_control.clone(),
        );
        self.tasks.spawn(async move {
            let result = job_control.scope(job).await;
            failpoint::pass("acted");
            let result = result.map_err(|error| JobFailure::of(&error, job_control.interruption()));
            if let Err(failure) = &result
                && !matches!(failure.cause, FailureCause::Cancelled | FailureCause::Hung)
            {
                tokio::time::sleep(RETRY_DELAY).await;
            }
            DriverInput::JobFinished(slot, result)
        });
    }

    /// Takes all that jobs have reported. One pass records it together, so a busy run needs no more passes than a quiet
    /// one, and a job's events come before its end.
    fn take_reported(&mut self) -> Vec<Event> {
        let waiting = std::iter::from_fn(|| self.job_events.try_recv().ok());
        self.reported.drain(..).chain(waiting).collect()
    }

    /// With `is_due`, it does not wait.
    async fn next_input(&mut self, run_loop: &RunLoop, is_due: bool) -> Result<DriverInput> {
        self.suspect_permit
            .take_if(|_| !decide::runs_alone(&run_loop.run));
        let next_check = self.next_check(run_loop);
        let needs_permit = self.needs_permit(&run_loop.run);
        let run = &run_loop.run;
        let follows_limits =
            run.outages.waiting.is_some() || !run.settings.limits.daily.is_unlimited();
        Ok(tokio::select! {
            biased;
            Some(command) = self.commands.recv() => DriverInput::RunRequest(command),
            Some(joined) = self.tasks.join_next() => {
                let input = joined?;
                if let DriverInput::JobFinished(slot, _)  = &input {
                    self.job_controls.remove(slot);
                }
                input
            }
            Ok(suspect_permit) = self.shared.suspects.clone().acquire_owned(), if needs_permit => {
                self.suspect_permit = Some(suspect_permit);
                DriverInput::Nothing
            }
            () = std::future::ready(()), if is_due => DriverInput::Nothing,
            1.. = self.job_events.recv_many(&mut self.reported, 1) => DriverInput::Nothing,
            Ok(()) = self.supervised.changed() => DriverInput::Nothing,
            Ok(()) = self.limits_changed.changed(), if follows_limits => DriverInput::Nothing,
            () = self.shared.shutdown.cancelled(), if !run_loop.is_shutting_down() => DriverInput::Nothing,
            () = tokio::time::sleep(next_check.unwrap_or_default()), if next_check.is_some() => DriverInput::Nothing,
        })
    }

    fn needs_permit(&self, run: &Run) -> bool {
        decide::runs_alone(run) && self.suspect_permit.is_none()
    }

    /// How long to wait before deciding again, if nothing happens.
    fn next_check(&self, run_loop: &RunLoop) -> Option<Duration> {
        let run = &run_loop.run;
        let live = run.lifecycle == Lifecycle::Live && !run_loop.is_shutting_down();
        let time_limit = decide::time_left(run, self.stopwatch.elapsed())
            .filter(|_| self.stopwatch.is_running());
        let waiting = run.outages.waiting.as_ref().filter(|_| live);
        let retry = waiting.map(|waiting| {
            let left = Duration::try_from(jiff::Timestamp::now().duration_until(waiting.until));
            left.map_or(WALL_CLOCK_CHECK, |left| left.min(WALL_CLOCK_CHECK))
        });
        // Without a minimum, the loop would spin while the time limit waits for a job to end.
        let time_limit = time_limit.map(|left| left.max(Duration::from_millis(50)));
        [time_limit, retry, (!run.has_ended()).then_some(DISK_CHECK)]
            .into_iter()
            .flatten()
            .min()
    }
}
