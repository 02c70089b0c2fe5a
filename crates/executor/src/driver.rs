//! The one loop that acts for a run: take in what happened, decide, record, sync, and only then act.

mod clock_jump;
mod environment;
mod run_loop;
mod stopwatch;
mod thought_log;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use environment::Environment;
use ralph_ipc::Home;
use ralph_model::{Env, Event, LaneId, StepId};
use ralph_process::{Cut, Leash, Owner};
pub use run_loop::{Command, Input};
use run_loop::{Ledger, Outcome};
use stopwatch::Stopwatch;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::decide::{self, Action, Job, Slot};
use crate::jobs::{self, CheckoutLane, Context, SharedWorkdir, Turns};
use crate::notices::Post;
use crate::run::{Custody, Life, Run};
use crate::store::Journal;
use crate::{blocking, failpoint};

/// How often a wait looks at the wall clock, which moves during a suspend while timers do not.
const WALL_CLOCK_CHECK: Duration = Duration::from_secs(2);
const DISK_CHECK: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(500);

/// What all of an executor's runs share.
pub struct Shared {
    pub home: Home,
    pub journal: Journal,
    pub owner: Owner,
    pub turns: Turns,
    pub post: Post,
    /// Whether a live committee is following the journal.
    pub supervised: watch::Receiver<bool>,
    /// Its one permit is the turn of a run that is suspected of crashing the executor.
    pub suspects: Arc<Semaphore>,
    pub leaving: CancellationToken,
}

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
        commands,
        noted,
        notes,
        tasks: JoinSet::new(),
        leashes: BTreeMap::new(),
        workdirs: BTreeMap::new(),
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
    /// Events that jobs report while they are still running.
    noted: mpsc::UnboundedSender<Event>,
    notes: mpsc::UnboundedReceiver<Event>,
    tasks: JoinSet<Input>,
    leashes: BTreeMap<Slot, Leash>,
    workdirs: BTreeMap<LaneId, SharedWorkdir>,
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
        let own_checkout = run
            .origin
            .options
            .worktree
            .then(|| self.shared.home.worktree(&run.id, LaneId::CHECKOUT));
        let checkout = CheckoutLane {
            dir: own_checkout.unwrap_or_else(|| run.origin.project.clone()),
            tip: run.checkout().map(|checkout| checkout.base.clone()),
            tree: run.checkout().map(|checkout| checkout.tree.clone()),
            in_flight: run
                .work()
                .filter_map(|(_, work)| work.subject.story_id().cloned())
                .collect(),
            workdir: self.workdirs.entry(LaneId::CHECKOUT).or_default().clone(),
            owned: run.custody == Custody::Owned,
        };
        let mut context = Context {
            shared: self.shared.clone(),
            run: run.id.clone(),
            origin: run.origin.clone(),
            settings: env.restore_secrets(run.settings.clone()),
            base: run.lanes.get(&lane).map(|lane| lane.base.clone()),
            tree: run.tree_in(lane).cloned(),
            plan: run.workflow.board().map(|board| board.plan.clone()),
            planning: run.workflow.planning().cloned().map(Arc::new),
            operator_env: env.clone(),
            dir: if lane == LaneId::CHECKOUT {
                checkout.dir.clone()
            } else {
                self.shared.home.worktree(&run.id, lane)
            },
            lane,
            step,
            leash,
            workdir: self.workdirs.entry(lane).or_default().clone(),
            noted: self.noted.clone(),
            checkout,
        };
        self.tasks.spawn(async move {
            let leash = context.leash.clone();
            let with_keys = blocking(move || {
                context.operator_env = context.shared.home.with_keys(&context.operator_env);
                Ok(Arc::new(context))
            });
            let result = leash
                .scope(async { jobs::run(job, with_keys.await?).await })
                .await;
            failpoint::pass("acted");
            match (result, leash.cut()) {
                // As after a crash, the job is started again if it is still wanted.
                (Err(_), Some(Cut::Cancelled)) => Input::Finished(slot, Ok(Vec::new())),
                (Err(error), Some(Cut::Hung(_))) => Input::Hung(slot, format!("{error:#}")),
                (result, _) => {
                    if result.is_err() {
                        tokio::time::sleep(PAUSE_AFTER_FAULT).await;
                    }
                    Input::Finished(slot, result)
                }
            }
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
                if let Input::Finished(slot, _) | Input::Hung(slot, _) = &input {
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
