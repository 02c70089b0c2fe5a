//! The runs that have a driver: starting a run, recovering runs after a restart, and passing
//! commands to them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ralph_ipc::request::{Reply, Runs};
use ralph_model::power::Power;
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::status::{RunState, RunStatus};
use ralph_model::{Env, RunId};
use ralph_queue::Queue;
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::driver::{self, DriverInput, RunEnv, RunRequest};
use crate::notices::Configured;
use crate::run::{Run, title_of};
use crate::shared::Shared;
use crate::{blocking, decide, launch};

const QUEUED_COMMANDS: usize = 32;

pub struct Registry {
    shared: Arc<Shared>,
    queue: Queue,
    /// Locked while a run is started or woken, so that two cannot take one checkout. It is never
    /// held while git runs.
    drivers: Mutex<BTreeMap<RunId, Handle>>,
    count: watch::Sender<usize>,
    /// Whether every process that an earlier executor left has been ended.
    swept: watch::Sender<bool>,
    failed: mpsc::UnboundedSender<anyhow::Error>,
}

/// Who asks for a new run.
#[derive(Clone, Copy, PartialEq)]
pub enum Starter {
    Command,
    Queue,
}

#[derive(Clone)]
struct Handle {
    commands: mpsc::Sender<RunRequest>,
    /// Cancelled once the driver has gone.
    gone: CancellationToken,
}

impl Registry {
    pub fn new(
        shared: Arc<Shared>,
        queue: Queue,
        failed: mpsc::UnboundedSender<anyhow::Error>,
    ) -> Self {
        Self {
            shared,
            queue,
            drivers: Mutex::default(),
            count: watch::Sender::new(0),
            swept: watch::Sender::new(false),
            failed,
        }
    }

    /// Follows the number of drivers.
    pub fn count(&self) -> watch::Receiver<usize> {
        self.count.subscribe()
    }

    pub async fn all_gone(&self) {
        self.count().wait_for(|count| *count == 0).await.ok();
    }

    /// Starts a driver for every run that was live when the previous executor went down.
    pub async fn recover(&self, crashed: bool) -> Result<()> {
        let owner = self.shared.owner.clone();
        let swept = self.swept.clone();
        tokio::spawn(async move {
            owner.sweep().await;
            swept.send_replace(true);
        });
        let shared = self.shared.clone();
        let runs = blocking(move || {
            let mut runs = Vec::new();
            for id in shared.journal.archive.live_runs()? {
                runs.extend(shared.journal.wake(&id)?);
            }
            shared.notices.recover();
            Ok(runs)
        })
        .await?;
        let mut drivers = self.drivers.lock().await;
        let suspects: Vec<_> = runs
            .iter()
            .map(|run| crashed && decide::is_suspect(run, &runs))
            .collect();
        for (run, is_suspect) in runs.into_iter().zip(suspects) {
            let first = if run.is_inactive() {
                DriverInput::Nothing
            } else {
                DriverInput::Restarted { is_suspect }
            };
            self.spawn(&mut drivers, run, first);
        }
        Ok(())
    }

    pub async fn start(&self, id: RunId, options: RunOptions, env: Env, by: Starter) -> Result<()> {
        let shared = self.shared.clone();
        let (launch, taken, options, env) = blocking(move || {
            let mut launch = launch::resolve(&options, &env)?;
            let taken = live_branches(&shared, &launch.project);
            if taken.contains(&launch.branch) {
                launch = launch::resolve_beside(&options, &env, &taken)?;
            }
            // First, or a live run's work would be reported as uncommitted changes.
            ensure_may_start(&shared, &launch.project, &launch.options)?;
            let warnings = launch::preflight(&launch, &env)?;
            launch.warnings.extend(warnings);
            Ok((launch, taken, options, env))
        })
        .await?;
        // First, so that no crash can leave a run that nothing will finish.
        if by == Starter::Command {
            self.queue
                .follow(&id, &launch, title_of(&launch.goal), &env)
                .await?;
        }

        let mut drivers = self.drivers.lock().await;
        self.ensure_not_shutting_down()?;
        let (shared, project) = (self.shared.clone(), launch.project.clone());
        let taken_now = blocking(move || Ok(live_branches(&shared, &project))).await?;
        // A run that has started meanwhile has chosen the same name. The queue knows of this one by now.
        if taken_now.contains(&launch.branch) && !taken.contains(&launch.branch) {
            drop(drivers);
            return Box::pin(self.start(id, options, env, Starter::Queue)).await;
        }
        let shared = self.shared.clone();
        let run = blocking(move || {
            ensure_may_start(&shared, &launch.project, &launch.options)?;
            let saved = RunEnv::create(&shared.home, &id, &env, launch);
            let launch = saved
                .with_context(|| format!("cannot write to {}", shared.home.runs().display()))?;
            shared.notices.set_targets(&Configured {
                run: &id,
                project: &launch.project,
                options: &options,
                settings: &launch.settings,
                env: &env,
                since: 0,
            });
            let run = shared.journal.create(&id, launch)?;
            shared.notices.start(&id);
            Ok(run)
        })
        .await?;
        self.spawn(&mut drivers, run, DriverInput::Nothing);
        Ok(())
    }

    /// Hands a command to a run's driver, and waits for its answer.
    pub async fn ask<T>(
        &self,
        id: &RunId,
        command: impl FnOnce(oneshot::Sender<Reply<T>>) -> RunRequest,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        self.send(id, command(answer)).await?;
        let reply = answered
            .await
            .map_err(|_| anyhow!("the executor stopped before it could answer; try again"));
        Ok(reply??)
    }

    pub async fn reload(&self) {
        for handle in self.drivers.lock().await.values() {
            handle.commands.try_send(RunRequest::Reload).ok();
        }
    }

    async fn send(&self, id: &RunId, mut command: RunRequest) -> Result<()> {
        if let RunRequest::Override(request, Some(env), _) = &command
            && (request.power.continues_run() || matches!(request.power, Power::Repair { .. }))
        {
            let env = env.clone();
            self.check(id, move |_, run| launch::require_unmerged_branch(run, &env))
                .await?;
        }
        loop {
            let mut drivers = self.drivers.lock().await;
            if command.takes_the_checkout() {
                self.check(id, |shared, run| match run.in_worktree {
                    true => Ok(()),
                    false => ensure_free(shared, &run.project, Some(&run.id)),
                })
                .await?;
            }
            let live = drivers.get(id).filter(|it| !it.gone.is_cancelled());
            let Some(handle) = live.cloned() else {
                return self.wake(&mut drivers, id, command).await;
            };
            drop(drivers);
            let Err(unsent) = handle.commands.send(command).await else {
                return Ok(());
            };
            command = unsent.0;
            handle.gone.cancelled().await;
        }
    }

    fn ensure_not_shutting_down(&self) -> Result<()> {
        ensure!(
            !self.shared.shutdown.is_cancelled(),
            "the executor is shutting down; try again"
        );
        Ok(())
    }

    /// Runs a blocking check on a run, if there is such a run.
    async fn check(
        &self,
        id: &RunId,
        check: impl Fn(&Shared, &RunStatus) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let shared = self.shared.clone();
        let runs = Runs::One(id.clone());
        blocking(move || {
            let found = shared.journal.status(&runs)?;
            found.iter().try_for_each(|run| check(&shared, run))
        })
        .await
    }

    async fn wake(
        &self,
        drivers: &mut BTreeMap<RunId, Handle>,
        id: &RunId,
        command: RunRequest,
    ) -> Result<()> {
        self.ensure_not_shutting_down()?;
        let shared = self.shared.clone();
        let to_wake = id.clone();
        let Some(run) = blocking(move || shared.journal.wake(&to_wake)).await? else {
            bail!("there is no run {id}; `ralph status --all` lists them");
        };
        // The channel is new, so the command is there before the driver's first pass.
        self.spawn(drivers, run, DriverInput::Nothing)
            .try_send(command)
            .map_err(|_| anyhow!("the driver of run {id} did not accept the command"))
    }

    fn spawn(
        &self,
        drivers: &mut BTreeMap<RunId, Handle>,
        run: Run,
        first: DriverInput,
    ) -> mpsc::Sender<RunRequest> {
        let (commands, receiver) = mpsc::channel(QUEUED_COMMANDS);
        let id = run.id.clone();
        let shared = self.shared.clone();
        let failed = self.failed.clone();
        let count = self.count.clone();
        let (queue, at_rest) = (self.queue.clone(), id.clone());
        let mut swept = self.swept.subscribe();
        count.send_modify(|count| *count += 1);
        let gone = CancellationToken::new();
        let driving = gone.clone().drop_guard();
        tokio::spawn(async move {
            let _driving = driving;
            swept.wait_for(|swept| *swept).await.ok();
            if let Err(error) = driver::drive(shared, run, first, receiver).await {
                failed.send(error).ok();
            }
            queue.note_run_at_rest(at_rest);
            count.send_modify(|count| *count -= 1);
        });
        drivers.retain(|_, handle| !handle.gone.is_cancelled());
        let handle = Handle {
            commands: commands.clone(),
            gone,
        };
        drivers.insert(id, handle);
        commands
    }
}

fn live_runs(shared: &Shared, project: &Path) -> impl Iterator<Item = RunStatus> {
    let runs = shared
        .journal
        .live_status(&Runs::Project(project.to_owned()));
    runs.into_iter().filter(|run| !run.state.has_ended())
}

fn live_branches(shared: &Shared, project: &Path) -> Vec<String> {
    live_runs(shared, project).map(|run| run.branch).collect()
}

fn ensure_may_start(shared: &Shared, project: &Path, options: &RunOptions) -> Result<()> {
    if !options.worktree {
        ensure_free(shared, project, None)?;
    }
    if let RunInput::Finish(request) = &options.input
        && let Some(other) =
            live_runs(shared, project).find(|run| run.finishes() == Some(&request.run))
    {
        bail!(
            "run {0} is finishing run {1} already; `ralph watch --run {0}` follows it, and `ralph stop --run {0}` ends it",
            other.id,
            request.run
        );
    }
    // A plan's files are in the checkout before it is approved, where a bare `ralph run` would find them.
    if options.input == RunInput::Discover
        && let Some(run) = shared
            .journal
            .status(&Runs::Project(project.to_owned()))?
            .first()
        && run.state == RunState::NeedsApproval
    {
        bail!(
            "the plan of run {} is not approved yet; `ralph approve` begins its work, and `ralph stop` sets it aside",
            run.id
        );
    }
    Ok(())
}

/// Refuses a second run in a checkout.
fn ensure_free(shared: &Shared, project: &Path, except: Option<&RunId>) -> Result<()> {
    match live_runs(shared, project).find(|run| !run.in_worktree && Some(&run.id) != except) {
        Some(run) => bail!(
            "run {} is {} in {}, and a checkout has one run at a time; `ralph watch` follows it, and `ralph stop` \
             ends it, and `ralph run --worktree` starts another beside it",
            run.id,
            run.state,
            project.display()
        ),
        None => Ok(()),
    }
}
