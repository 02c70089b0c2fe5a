//! Carrying each run's notices to its targets, beside the run and never in its way.

mod delivery;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use ralph_config::Config;
use ralph_ipc::home::with_key_file;
use ralph_model::policy::Policy;
use ralph_model::settings::RunOptions;
use ralph_model::{Env, RunId, Settings};
use ralph_notify::{Audience, Mailbox};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::delivery::Courier;
use crate::shared::Shared;
use crate::{blocking, lock, project_root};

/// How long an executor that is leaving waits for a notice that is on its way.
const LAST_CALL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Post {
    /// Held while a mailbox is written or removed, since a run may be resumed just as its end has been told.
    rounds: Mutex<BTreeMap<RunId, Round>>,
    out: watch::Sender<usize>,
    closing: CancellationToken,
}

/// The couriers of one run, one for each of its targets.
struct Round {
    recall: CancellationToken,
    task: JoinHandle<()>,
}

impl Post {
    /// Follows how many runs have notices still to come.
    pub fn out(&self) -> watch::Receiver<usize> {
        self.out.subscribe()
    }

    /// What would take longer stays in the journal, for the next executor.
    pub async fn close(&self) {
        self.closing.cancel();
        timeout(LAST_CALL, self.out().wait_for(|rounds| *rounds == 0))
            .await
            .ok();
    }
}

/// A run whose configuration has just been read.
pub struct Configured<'a> {
    pub run: &'a RunId,
    pub project: &'a Path,
    pub options: &'a RunOptions,
    pub settings: &'a Settings,
    pub env: &'a Env,
    /// The last record that is no news.
    pub since: u64,
}

/// Sets who is told of a run, which [`dispatch`] then begins to do. Blocking.
pub fn address(
    shared: &Shared,
    Configured {
        run,
        project,
        options,
        settings,
        env,
        since,
    }: Configured,
) {
    let write = || -> Result<()> {
        let config =
            Config::load_with(&project_root(&options.dir), options.config.as_deref(), env)?;
        let (targets, _) = config.notify(&with_key_file(env));
        let mailbox = Mailbox::of(&shared.home, run);
        let rounds = lock(&shared.post.rounds);
        rounds.get(run).inspect(|earlier| earlier.recall.cancel());
        if targets.is_empty() {
            return Ok(mailbox.remove()?);
        }
        let project = project.to_owned();
        let silence = settings.committee.silence();
        let policy = Policy::notifier().in_run(shared.home.root(), run);
        let env = policy.environment(&shared.home.with_keys(env));
        Ok(mailbox.save_recipients(&Audience {
            targets,
            project,
            env,
            since,
            silence,
        })?)
    };
    if let Err(error) = write() {
        tracing::warn!("run {run} may send no notices: {error:#}");
    }
}

/// Sends out a run's couriers, once any earlier ones are back. Blocking.
pub fn dispatch(shared: &Arc<Shared>, run: &RunId) {
    let mailbox = Mailbox::of(&shared.home, run);
    let Some(audience) = mailbox.load_recipients() else {
        return;
    };
    let mut rounds = lock(&shared.post.rounds);
    rounds.retain(|_, round| !round.task.is_finished());
    let earlier = rounds.remove(run);
    let recall = shared.post.closing.child_token();
    let shared = shared.clone();
    let recalled = recall.clone();
    shared.post.out.send_modify(|rounds| *rounds += 1);
    let task = tokio::spawn(async move {
        if let Some(earlier) = earlier {
            earlier.recall.cancel();
            earlier.task.await.ok();
        }
        if let Err(error) = make_round(shared.clone(), mailbox, audience, recalled).await {
            tracing::warn!("some notices are left for the next executor: {error:#}");
        }
        shared.post.out.send_modify(|rounds| *rounds -= 1);
    });
    rounds.insert(run.clone(), Round { recall, task });
}

/// Takes up what an earlier executor had yet to tell. Blocking.
pub fn recover(shared: &Arc<Shared>) {
    for (mailbox, _) in Mailbox::all(&shared.home) {
        dispatch(shared, &mailbox.run);
    }
}

async fn make_round(
    shared: Arc<Shared>,
    mailbox: Mailbox,
    audience: Audience,
    recall: CancellationToken,
) -> Result<()> {
    let audience = Arc::new(audience);
    let mut couriers = JoinSet::new();
    for target in audience.targets.iter().cloned() {
        let shared = shared.clone();
        let mailbox = mailbox.clone();
        let audience = audience.clone();
        couriers.spawn(
            Courier {
                shared,
                mailbox,
                audience,
                target,
            }
            .carry(recall.clone()),
        );
    }
    let mut all_told = anyhow::Ok(true);
    while let Some(back) = couriers.join_next().await {
        let told = back.unwrap_or_else(|panic| Err(panic.into()));
        all_told = all_told.and_then(|others| Ok(told? && others));
    }
    blocking(move || {
        let _alone = lock(&shared.post.rounds);
        if all_told?
            && mailbox
                .load_recipients()
                .is_some_and(|found| found == *audience)
        {
            mailbox.remove()?;
        }
        Ok(())
    })
    .await
}
