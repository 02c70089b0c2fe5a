//! The queue as the executor's requests reach it.

mod items;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use ralph_forge::Forge;
use ralph_ipc::{Home, random};
use ralph_model::event::Launch;
use ralph_model::finish::FinishMode;
use ralph_model::queue::{NewItem, QueueStatus, QueuedFinish, Trigger};
use ralph_model::status::RunState;
use ralph_model::{Env, ItemId, RunId, text};
use ralph_process::try_blocking;
use ralph_store::Store;
use tokio::sync::{mpsc, oneshot, watch};

use self::items::{checked, for_later_runs, new_item, require_pull_target};
use crate::decide::{self, State, World};
use crate::driver::{Driver, Message};
use crate::executor::Executor;
use crate::item::{Change, Origin, Stage, Task, Work};
use crate::jobs::forge_settings;
use crate::store::Environments;

const GONE: &str = "the executor is shutting down; try again";

#[derive(Clone)]
pub struct Queue {
    home: Home,
    driver: mpsc::UnboundedSender<Message>,
    has_work: watch::Receiver<bool>,
}

impl Queue {
    /// Reads the queue from the executor's store. Blocking.
    pub fn open(home: &Home, store: &Store) -> Result<(Self, Driver)> {
        let (driver, messages) = mpsc::unbounded_channel();
        let (sender, has_work) = watch::channel(false);
        let home = home.clone();
        let opened = Driver::open(&home, store, messages, sender)?;
        Ok((
            Self {
                home,
                driver,
                has_work,
            },
            opened,
        ))
    }

    /// Follows whether the daemons have to stay up for the queue.
    pub fn has_work(&self) -> watch::Receiver<bool> {
        self.has_work.clone()
    }

    pub fn note_run_at_rest(&self, run: RunId) {
        self.driver.send(Message::RunAtRest(run)).ok();
    }

    pub async fn status(&self, project: Option<PathBuf>) -> Result<QueueStatus> {
        self.read(move |state, world| decide::status(state, world, project.as_deref()))
            .await
    }

    pub async fn queued_finish(&self, run: RunId) -> Result<QueuedFinish> {
        self.read(move |state, world| decide::queued_finish(state, world, &run))
            .await
    }

    pub async fn add(
        &self,
        executor: impl Executor,
        id: ItemId,
        new: NewItem,
        env: Env,
    ) -> Result<()> {
        ensure!(
            text::is_plain_id(id.as_str()),
            "an item's id must be a short word"
        );
        let after = match &new.trigger {
            Trigger::Once { after, .. } => after.clone(),
            Trigger::Every { .. } | Trigger::Label(_) => None,
        };
        let coming_branch = self
            .read(move |state, _| state.get(&after?)?.options.branch.clone())
            .await?;
        let (keyed, plain) = (self.home.clone(), env.clone());
        let check = move || {
            checked(
                &executor,
                id,
                new,
                coming_branch,
                &plain,
                &keyed.with_keys(&plain),
            )
        };
        let item = try_blocking(check).await??;
        self.order(Some(env), |state, world| decide::add(state, world, item))
            .await
    }

    /// Has the queue see to what follows a run that a command is about to make, if anything does.
    pub async fn follow(
        &self,
        run: &RunId,
        launch: &Launch,
        title: String,
        env: &Env,
    ) -> Result<()> {
        let is_work = launch.options.input.is_own_work() && !launch.nothing_to_do;
        if !is_work || launch.settings.finish.is_none() && launch.options.issue.is_none() {
            return Ok(());
        }
        let task = Task::new(Origin::Command, Stage::Working { run: run.clone() });
        let options = for_later_runs(launch.options.clone(), env);
        let (project, plain) = (launch.project.clone(), env.clone());
        let make = move || {
            new_item(
                random::item_id(),
                &project,
                &title,
                options,
                task.into(),
                &plain,
            )
        };
        let item = try_blocking(make).await??;
        self.order(Some(env.clone()), |state, world| {
            decide::add(state, world, item)
        })
        .await
    }

    /// Tells the queue that a command has made `run` to finish the run `work`.
    pub async fn note_finishing(&self, work: RunId, run: RunId) -> Result<()> {
        self.order(None, move |state, world| {
            Ok(decide::take_over(state, world, &work, run))
        })
        .await
    }

    /// Has a pull request opened for a done run.
    pub async fn open_pull(
        &self,
        executor: impl Executor,
        id: ItemId,
        run: RunId,
        base: Option<String>,
        env: Env,
    ) -> Result<()> {
        let (home, plain) = (self.home.clone(), env.clone());
        let check = move || {
            let status = executor
                .status(&run)?
                .with_context(|| format!("there is no run {run}"))?;
            ensure!(
                status.state == RunState::Done,
                "run {run} is {}, and only a done run can be finished",
                status.state
            );
            let options = for_later_runs(executor.options(&run)?, &plain);
            let base = base.or(status.base);
            let mode = FinishMode::Pr;
            let task = Task::new(
                Origin::Command,
                Stage::Ready(Work {
                    run,
                    mode,
                    base: base.clone(),
                }),
            );
            let item = new_item(
                id,
                &status.project,
                &status.title,
                options,
                task.into(),
                &plain,
            )?;
            let forge = Forge::open(&item.project, &item.forge, &home.with_keys(&plain))?;
            require_pull_target(&forge, base.as_ref()).map(|()| item)
        };
        let item = try_blocking(check).await??;
        self.order(Some(env), |state, world| decide::add(state, world, item))
            .await
    }

    pub async fn remove(&self, id: ItemId) -> Result<()> {
        self.order(None, move |state, _| decide::remove(state, &id))
            .await
    }

    pub async fn resume(&self, id: ItemId, env: Env) -> Result<()> {
        let (wanted, plain) = (id.clone(), env.clone());
        let item = self
            .read(move |state, _| state.find(&wanted).cloned())
            .await?;
        let item = item.map_err(|why| anyhow!(why))?;
        let forge =
            try_blocking(move || forge_settings(&item.project, &item.options, &plain)).await??;
        let name = Environments::name_of(&env);
        self.order(Some(env), move |state, world| {
            decide::resume(state, &id, &name, &forge, world.now)
        })
        .await
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&State, &World) -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let read = move |state: &State, world: &World| drop(reply.send(read(state, world)));
        self.driver.send(Message::Read(Box::new(read))).ok();
        answer.await.context(GONE)
    }

    async fn order(
        &self,
        env: Option<Env>,
        decide: impl FnOnce(&State, &World) -> Result<Vec<Change>, String> + Send + 'static,
    ) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        let decide = Box::new(decide);
        self.driver.send(Message::Order { decide, env, reply }).ok();
        answer.await.context(GONE)?.map_err(|why| anyhow!(why))
    }
}
