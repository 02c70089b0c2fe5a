//! The edge: each job does one thing to the world and reports it as events.
//!
//! A crash may cut any job short, and it is then run again, so each is safe to repeat. This file only hands each job
//! the parts of its [`context`] that it needs.

mod base_gates;
mod check_order;
mod command;
mod commit;
mod config_version;
mod configure;
mod context;
mod finish;
mod fleet_link;
mod gates;
mod handover;
mod history;
mod lifecycle_hooks;
mod memory;
mod outside_changes;
mod own_commit;
mod preview;
mod prompts;
mod query;
mod redact;
mod research_files;
mod set_aside;
mod snapshot;
mod train;
mod turn;
mod turn_runner;
mod untracked_files;
mod update_plan;
mod workdir_use;
mod worktrees;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::thread::available_parallelism;

use anyhow::{Context, Result};
use ralph_model::turn::Usage;
use ralph_model::work::WorkItem;
use ralph_model::{Env, Event, LaneId, Settings, StepId, StoryId};
use ralph_process::JobControl;
use tokio::sync::{Mutex, Semaphore, mpsc};

pub use self::check_order::plan_digest;
use self::context::{
    EventSender, LaneHandle, RecordedPlan, Remote, RunFacts, Runner, SharedWorkdir, StepHandle,
    Workdir,
};
use self::fleet_link::FleetLink;
use self::gates::{baseline, test_audit, verify};
use self::outside_changes::CheckoutWatch;
pub use self::preview::preview;
use self::prompts::Prompts;
use self::workdir_use::WorkdirUse;
use self::worktrees::{dependencies, rebuild};
use crate::blocking;
use crate::decide::{Job, Trial};
use crate::launch::Rereading;
use crate::notices::Configured;
use crate::run::{Change, Run};
use crate::shared::Shared;
use crate::workflow::FinishStep;

/// How many files an event lists.
const FILES_NAMED: usize = 50;
/// How many of a run's lanes may do blocking work at once. Hundreds would use up the daemon's threads and descriptors.
const LANE_THREADS: usize = 16;

/// Starts the jobs of one run, and keeps its lanes' workdirs open between them.
pub struct Jobs {
    shared: Arc<Shared>,
    events: EventSender,
    workdirs: BTreeMap<LaneId, SharedWorkdir>,
    exclusive_gate: Arc<Mutex<()>>,
    fleet: FleetLink,
    worktree_makers: Arc<Semaphore>,
    lane_threads: Arc<Semaphore>,
    /// The stories in flight as the latest job was told them, for later jobs to share.
    in_flight: Arc<[StoryId]>,
}

impl Jobs {
    /// What jobs report while they are still running goes to `events`.
    pub fn new(shared: Arc<Shared>, events: mpsc::UnboundedSender<Event>) -> Self {
        Self {
            shared,
            events: EventSender(events),
            workdirs: BTreeMap::new(),
            exclusive_gate: Arc::default(),
            fleet: FleetLink::default(),
            lane_threads: Arc::new(Semaphore::new(LANE_THREADS)),
            in_flight: Arc::default(),
            worktree_makers: Arc::new(Semaphore::new(
                available_parallelism().map_or(1, usize::from),
            )),
        }
    }

    /// Returns a future that does `job` in `lane`, going by `run` as it is now. `env` is the operator's.
    pub fn start(
        &mut self,
        job: Job,
        run: &Run,
        env: &Env,
        lane: LaneId,
        step: StepId,
        job_control: JobControl,
    ) -> impl Future<Output = Result<Vec<Event>>> + use<> {
        let shared = self.shared.clone();
        let env = Arc::new(env.clone());
        let facts = Arc::new(self.facts(run, &env));
        let fleet = self.fleet.clone();
        let announced = run.remote_steps.of(lane).filter(|_| job.step().is_some());
        let (first, counted) =
            announced.map_or((step, Usage::default()), |it| (it.first, it.counted_before));
        let mut handle = |id| {
            let workdir = self.workdirs.entry(id).or_default().clone();
            let events = self.events.clone();
            LaneHandle::new(id, run, facts.clone(), workdir, env.clone(), events)
        };
        let mut lane = handle(lane);
        let mut main = handle(LaneId::CHECKOUT);
        let mut plan = RecordedPlan::of(run);
        if plan.in_flight != self.in_flight {
            self.in_flight = plan.in_flight;
        }
        plan.in_flight = self.in_flight.clone();
        let step = StepHandle {
            id: step,
            job_control,
            events: self.events.clone(),
        };
        async move {
            let env = blocking(move || Ok(Arc::new(facts.home.with_keys(&env)))).await?;
            lane.set_env(env.clone());
            main.set_env(env.clone());
            let remote = fleet
                .get(&lane.run, &env)
                .map(|it| Remote::new(it, first, counted, main.base.clone()));
            let runner = Runner::new(&lane, step, env, remote, &shared);
            with_precautions(job, &lane, &main, &runner, plan, shared).await
        }
    }

    /// Returns a future that ends the steps on the run's fleet that began before the entry `before`, and that no job
    /// has attached to.
    pub fn end_orphans(
        &self,
        run: &Run,
        env: &Env,
        before: StepId,
    ) -> impl Future<Output = ()> + use<> {
        let (link, facts, env) = (self.fleet.clone(), self.facts(run, env), env.clone());
        let attached = run.remote_steps.followed();
        async move {
            let fleet =
                ralph_process::blocking(move || link.get(&facts, &facts.home.with_keys(&env)));
            if let Some(fleet) = fleet.await {
                fleet.end_orphans(before, attached).await;
            }
        }
    }

    /// Returns a future that deletes what the jobs of a run that has ended have left in its exchange.
    pub fn delete_parcels(&self, run: &Run) -> impl Future<Output = ()> + use<> {
        let used = self
            .fleet
            .used()
            .zip(run.checkout().map(|it| it.base.clone()));
        async move {
            if let Some((fleet, example)) = used {
                fleet.delete_parcels(example).await;
            }
        }
    }

    fn facts(&self, run: &Run, env: &Env) -> RunFacts {
        RunFacts {
            id: run.id.clone(),
            origin: run.origin.clone(),
            settings: env.restore_secrets(run.settings.clone()),
            home: self.shared.home.clone(),
            exclusive_gate: self.exclusive_gate.clone(),
            worktree_makers: self.worktree_makers.clone(),
            lane_threads: self.lane_threads.clone(),
        }
    }
}

/// Does `job` once its worktree is there, looking out for the user's changes and keeping the user's files safe.
async fn with_precautions(
    job: Job,
    lane: &LaneHandle,
    main: &LaneHandle,
    runner: &Runner,
    plan: RecordedPlan,
    shared: Arc<Shared>,
) -> Result<Vec<Event>> {
    let usage = WorkdirUse::of(&job);
    if usage != WorkdirUse::Removes
        && let Some(events) = rebuild::if_removed(lane, main, runner).await?
    {
        return Ok(events);
    }
    let watch = CheckoutWatch {
        checkout: main.clone(),
        plan: plan.clone(),
        step: runner.step.clone(),
    };
    let job = Box::pin(perform(job, lane, main.clone(), runner, plan, shared));
    let job = untracked_files::protect(lane, usage, job);
    watch.around(lane, usage, job).await
}

/// Does `job` in `lane`. `main` is the run's own lane, which may be the same.
async fn perform(
    job: Job,
    lane: &LaneHandle,
    main: LaneHandle,
    runner: &Runner,
    plan: RecordedPlan,
    shared: Arc<Shared>,
) -> Result<Vec<Event>> {
    let step = runner.step.id;
    let prompts = |main, plan| {
        let mask = runner.operator_env.mask();
        Prompts::new(lane.clone(), main, plan, runner.step.clone(), mask)
    };
    let change: WorkdirJob = match job {
        Job::Prepare => return handover::prepare(lane, runner, plan).await,
        Job::Recover => return lane.blocking(handover::recover).await,
        Job::CheckOrder(run) => return check_order::check(lane, runner, &shared, run).await,
        Job::CreateWorktree { work, trial, .. } => {
            return create_worktree(lane, &main, runner, work, trial).await;
        }
        Job::RemoveWorktree | Job::Release { vacate: true, .. } => {
            return lane.blocking(move |it| worktrees::remove(it, step)).await;
        }
        Job::Hooks(hook_context) => return lifecycle_hooks::run(runner, hook_context).await,
        Job::Baseline { .. } | Job::Verify(_) if !dependencies::refresh(lane, runner).await? => {
            return Ok(Vec::new());
        }
        Job::Baseline { before_any_turn } => {
            return baseline::measure(lane, runner, before_any_turn).await;
        }
        Job::Turn {
            agent,
            work,
            prompt_context,
        } => {
            let prompts = prompts(main, plan);
            return match work.subject.clone() {
                WorkItem::Query(it) => {
                    query::ask(runner, prompts, agent, work, it, prompt_context).await
                }
                _ => turn::implement(lane, runner, prompts, agent, work, prompt_context).await,
            };
        }
        Job::Recall(turn) => return runner.recall(*turn).await,
        Job::Verify(work) => return verify::verify(lane, runner, work, &plan).await,
        Job::VerifyGuess(work) => return train::verify(lane, runner, work, &plan).await,
        Job::Rebase(landing) => return train::rebase(lane, &main, step, &plan, landing).await,
        Job::Audit(work) => return test_audit::audit(lane, runner, work, &plan).await,
        Job::Review {
            agent,
            work,
            review_context,
        } => {
            let prompts = prompts(main, plan);
            return turn::review(lane, runner, prompts, agent, work, review_context).await;
        }
        Job::Commit {
            work,
            commit_context,
        } => {
            return commit::commit(lane, main, runner, plan, work, commit_context).await;
        }

        Job::Release { own, .. } => {
            Box::new(move |lane, dir| handover::release(lane, dir, &plan, step, own.as_ref()))
        }
        Job::Adopt {
            head,
            tree,
            consent,
        } => Box::new(move |lane, dir| handover::adopt(lane, dir, &plan, head, tree, consent)),
        Job::Configure => configure_job(shared, runner, plan, Rereading::Resume),
        Job::Reload => {
            let configure = configure_job(shared, runner, plan, Rereading::Reload);
            Box::new(|lane, dir| Ok(configure::reload(dir, |dir| configure(lane, dir))))
        }
        Job::RewriteHistory(run) => {
            Box::new(move |lane, dir| history::carry_out(lane, dir, &shared.journal, step, &run))
        }
        Job::Amend(change) => {
            Box::new(move |lane, dir| update_plan::apply(lane, dir, &plan, step, change))
        }
        Job::Finish(step) => finish_job(runner, step),
        Job::Place(own, on) => Box::new(move |lane, dir| train::place(lane, dir, &main, &own, on)),
        Job::LeaveTrain(own) => Box::new(move |lane, dir| train::leave(lane, dir, own)),
        Job::Snapshot(work) => {
            Box::new(move |lane, dir| snapshot::snapshot(lane, dir, &plan, step, &work))
        }
        Job::SaveApproach {
            work,
            green,
            report,
        } => Box::new(move |lane, dir| set_aside::save_approach(lane, dir, work, green, report)),
        Job::Undo {
            work,
            setback,
            failed,
        } => Box::new(move |lane, dir| set_aside::undo(lane, dir, &work, setback, failed)),
        Job::Restore { work, draft } => {
            Box::new(move |lane, dir| set_aside::restore(lane, dir, &work, &draft))
        }
        Job::Block { work, reason } => {
            Box::new(move |lane, dir| set_aside::block(lane, dir, &work, reason))
        }
    };
    lane.with_workdir(change).await
}

/// With `trial`, the worktree counts as made only once the gates have been tried in it.
async fn create_worktree(
    lane: &LaneHandle,
    main: &LaneHandle,
    runner: &Runner,
    work: Change,
    trial: Option<Trial>,
) -> Result<Vec<Event>> {
    let events = worktrees::create(lane, main, runner, work).await?;
    let is_ready = match trial {
        Some(trial) => baseline::try_in_worktree(lane, main, runner, trial).await?,
        None => true,
    };
    Ok(if is_ready { events } else { Vec::new() })
}

/// A job that starts no program but git, and has the lane's workdir to itself from beginning to end.
type WorkdirJob = Box<dyn FnOnce(&LaneHandle, &mut Workdir) -> Result<Vec<Event>> + Send>;

fn finish_job(runner: &Runner, step: FinishStep) -> WorkdirJob {
    let env = runner.operator_env.clone();
    Box::new(move |lane, workdir| finish::carry_out(lane, workdir, &env, step))
}

fn configure_job(
    shared: Arc<Shared>,
    runner: &Runner,
    plan: RecordedPlan,
    why: Rereading,
) -> WorkdirJob {
    let env = runner.operator_env.clone();
    let step = runner.step.id;
    Box::new(move |lane, workdir| {
        let run = &lane.run;
        configure::configure(lane, workdir, &plan, &env, why, |settings: &Settings| {
            let configured = Configured {
                run: &run.id,
                project: &run.origin.project,
                options: &run.origin.options,
                settings,
                env: &env,
                since: step.0,
            };
            shared.notices.set_targets(&configured);
            shared.notices.start(&run.id);
        })
    })
}

/// Removes `path` with `remove`. It is no error if `path` is not there.
fn ignore_missing<'a>(remove: fn(&'a Path) -> io::Result<()>, path: &'a Path) -> Result<()> {
    match remove(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}
