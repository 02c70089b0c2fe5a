//! Sending each run's notices to its targets, in tasks that never hold the run up.

mod delivery;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use ralph_config::Config;
use ralph_ipc::Home;
use ralph_ipc::home::with_key_file;
use ralph_model::policy::Policy;
use ralph_model::settings::RunOptions;
use ralph_model::{Env, RunId, Settings};
use ralph_notify::{DeliveryState, Recipients};
use ralph_process::TreeOwner;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::delivery::Delivery;
use crate::store::Journal;
use crate::{blocking, launch, lock};

/// How long an executor that is shutting down waits for a notice that is being sent.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Dispatcher {
    home: Home,
    journal: Arc<Journal>,
    owner: TreeOwner,
    shutdown: CancellationToken,
    /// Locked while a run's delivery state is written or removed, since the run may be resumed just
    /// as the notice of its end has been sent.
    tasks: Mutex<BTreeMap<RunId, RunTask>>,
    active: watch::Sender<usize>,
    closing: CancellationToken,
}

/// The task that delivers one run's notices to all its targets.
struct RunTask {
    cancel: CancellationToken,
    handle: JoinHandle<()>,
}

/// A run whose configuration has just been read.
pub struct Configured<'a> {
    pub run: &'a RunId,
    pub project: &'a Path,
    pub options: &'a RunOptions,
    pub settings: &'a Settings,
    pub env: &'a Env,
    /// Notices are sent only for the records after this one.
    pub since: u64,
}

impl Dispatcher {
    pub fn new(
        home: Home,
        journal: Arc<Journal>,
        owner: TreeOwner,
        shutdown: CancellationToken,
    ) -> Self {
        Self {
            home,
            journal,
            owner,
            shutdown,
            tasks: Mutex::default(),
            active: watch::Sender::new(0),
            closing: CancellationToken::new(),
        }
    }

    /// Follows how many runs have notices still to be sent.
    pub fn active(&self) -> watch::Receiver<usize> {
        self.active.subscribe()
    }

    /// Ends all deliveries. What is not sent soon stays in the journal, for the next executor.
    pub async fn close(&self) {
        self.closing.cancel();
        let mut active = self.active();
        let finished = active.wait_for(|runs| *runs == 0);
        timeout(CLOSE_TIMEOUT, finished).await.ok();
    }

    /// Saves a run's targets, to which [`Self::start`] then delivers. Blocking.
    pub fn set_targets(&self, configured: &Configured) {
        if let Err(error) = self.save_targets(configured) {
            tracing::warn!("run {} may send no notices: {error:#}", configured.run);
        }
    }

    fn save_targets(&self, configured: &Configured) -> Result<()> {
        let Configured {
            run, options, env, ..
        } = *configured;
        let root = launch::project_root(&options.dir);
        let config = Config::load_with(&root, options.config.as_deref(), env)?;
        let (targets, _) = config.notify(&with_key_file(env));
        let delivery_state = DeliveryState::of(&self.home, run);
        let tasks = lock(&self.tasks);
        tasks.get(run).inspect(|earlier| earlier.cancel.cancel());
        if targets.is_empty() {
            return Ok(delivery_state.remove()?);
        }
        let policy = Policy::notifier().in_run(self.home.root(), run);
        Ok(delivery_state.save_recipients(&Recipients {
            targets,
            project: configured.project.to_owned(),
            env: policy.environment(&self.home.with_keys(env)),
            since: configured.since,
            silence: configured.settings.committee.silence(),
        })?)
    }

    /// Starts delivering a run's notices, once any earlier task for the run has ended. Blocking.
    pub fn start(self: &Arc<Self>, run: &RunId) {
        let delivery_state = DeliveryState::of(&self.home, run);
        let Some(recipients) = delivery_state.load_recipients() else {
            return;
        };
        let mut tasks = lock(&self.tasks);
        tasks.retain(|_, task| !task.handle.is_finished());
        let earlier = tasks.remove(run);
        let cancel = self.closing.child_token();
        let delivering = self
            .clone()
            .deliver(delivery_state, Arc::new(recipients), cancel.clone());
        let active = self.active.clone();
        active.send_modify(|runs| *runs += 1);
        let handle = tokio::spawn(async move {
            if let Some(earlier) = earlier {
                earlier.cancel.cancel();
                earlier.handle.await.ok();
            }
            if let Err(error) = delivering.await {
                tracing::warn!("some notices are left for the next executor: {error:#}");
            }
            active.send_modify(|runs| *runs -= 1);
        });
        tasks.insert(run.clone(), RunTask { cancel, handle });
    }

    /// Starts delivering what an earlier executor left unsent. Blocking.
    pub fn recover(self: &Arc<Self>) {
        for (delivery_state, _) in DeliveryState::all(&self.home) {
            self.start(&delivery_state.run);
        }
    }

    /// Delivers to each target at its own pace, and removes the run's state once all is sent.
    async fn deliver(
        self: Arc<Self>,
        delivery_state: DeliveryState,
        recipients: Arc<Recipients>,
        cancel: CancellationToken,
    ) -> Result<()> {
        let mut deliveries = JoinSet::new();
        for target in recipients.targets.iter().cloned() {
            let delivery = Delivery {
                dispatcher: self.clone(),
                delivery_state: delivery_state.clone(),
                recipients: recipients.clone(),
                target,
            };
            deliveries.spawn(delivery.run(cancel.clone()));
        }
        let mut all_sent = anyhow::Ok(true);
        while let Some(joined) = deliveries.join_next().await {
            let sent = joined.unwrap_or_else(|panic| Err(panic.into()));
            all_sent = all_sent.and_then(|others| Ok(sent? && others));
        }
        blocking(move || {
            let _locked = lock(&self.tasks);
            if all_sent? && delivery_state.load_recipients().as_ref() == Some(&*recipients) {
                delivery_state.remove()?;
            }
            Ok(())
        })
        .await
    }
}
