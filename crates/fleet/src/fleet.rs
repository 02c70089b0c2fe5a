//! One run's way to its fleet, and what its steps share.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ralph_git::{Exchange, Repo};
use ralph_model::fleet::{FleetSettings, ServerAddress};
use ralph_model::{Env, Oid, RunId, StepId, text};
use ralph_process::blocking;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep};

use crate::server::{self, Server};
use crate::transfers::Transfers;
use crate::{StepName, WorkerInfo};

const IDENTITY: &str = "ralph-executor";
/// How long a list of the workers is good for.
const POOL_AGE: Duration = Duration::from_secs(2);
/// The parcels of so many finished steps stay, for an executor that restarts. As many again are deleted together.
const PARCELS_KEPT: usize = 32;

pub struct Project {
    pub dir: PathBuf,
    /// The branch that the run has started from, if it is not the run's own.
    pub base_branch: Option<String>,
}

pub struct Fleet {
    pub settings: FleetSettings,
    pub env: Env,
    pub(crate) transfers: Transfers,
    run: RunId,
    project: Project,
    /// Where the repository for deleting parcels goes.
    scratch: PathBuf,
    server: OnceCell<Server>,
    pool: Mutex<Option<(Instant, Vec<WorkerInfo>)>>,
    /// Set once the exchange has the project's history, which no step's push then repeats.
    history: OnceCell<()>,
    /// The refs of finished steps, oldest first.
    finished: Mutex<VecDeque<String>>,
}

pub async fn workers(address: &ServerAddress, env: &Env) -> server::Result<Vec<WorkerInfo>> {
    Server::connect(address, IDENTITY, env)
        .await?
        .workers()
        .await
}

/// Fails unless both the server and the exchange can be reached. Returns the workers.
pub async fn check(
    settings: &FleetSettings,
    project: &Path,
    env: &Env,
) -> anyhow::Result<Vec<WorkerInfo>> {
    let workers = workers(&settings.temporal, env).await?;
    let (url, project, env) = (settings.exchange.clone(), project.to_owned(), env.clone());
    let checked = blocking(move || Exchange::check(&url, &project, &env)).await;
    checked.map_err(|error| anyhow::anyhow!(exchange_error(&settings.exchange, &error)))?;
    Ok(workers)
}

/// Puts a failed transfer in words.
pub fn exchange_error(url: &str, error: &ralph_git::Error) -> String {
    let cause = match error {
        ralph_git::Error::Failed { stderr, .. } => {
            // What follows is git's general advice, and ssh's warnings come before.
            let first = stderr
                .lines()
                .find(|line| !line.to_lowercase().starts_with("warning"));
            first
                .unwrap_or(stderr)
                .trim_start_matches("fatal: ")
                .to_owned()
        }
        other => other.to_string(),
    };
    format!(
        "the exchange {url} cannot be used ({}); it must be a bare repository that every machine may fetch from and push to",
        text::line(&cause, 300)
    )
}

impl Fleet {
    pub fn new(
        settings: FleetSettings,
        env: Env,
        run: RunId,
        project: Project,
        scratch: PathBuf,
    ) -> Arc<Self> {
        Arc::new(Self {
            settings,
            env,
            transfers: Transfers::new(),
            run,
            project,
            scratch,
            server: OnceCell::new(),
            pool: Mutex::default(),
            history: OnceCell::new(),
            finished: Mutex::default(),
        })
    }

    /// Once it has been reached, the client connects again by itself.
    pub(crate) async fn server(&self) -> server::Result<&Server> {
        let connect = || Server::connect(&self.settings.temporal, IDENTITY, &self.env);
        self.server.get_or_try_init(connect).await
    }

    pub(crate) async fn workers(&self) -> server::Result<Vec<WorkerInfo>> {
        let mut pool = self.pool.lock().await;
        if let Some((_, workers)) = pool.as_ref().filter(|(at, _)| at.elapsed() < POOL_AGE) {
            return Ok(workers.clone());
        }
        let workers = self.server().await?.workers().await?;
        *pool = Some((Instant::now(), workers.clone()));
        Ok(workers)
    }

    /// Pushes a step's `parcel`, which is on top of `base`.
    pub(crate) async fn push(
        &self,
        exchange: &Exchange,
        name: &StepName,
        parcel: &Oid,
        base: &Oid,
    ) -> Result<(), String> {
        let push = async |commit: &Oid, name: String| {
            let (exchange, commit) = (exchange.clone(), commit.clone());
            let pushed = self.transfers.run(move || exchange.push(&commit, &name));
            pushed
                .await
                .map_err(|error| exchange_error(&self.settings.exchange, &error))
        };
        let project = text::digest(self.project.dir.as_os_str().as_encoded_bytes());
        let history = || push(base, format!("refs/ralph/projects/{project:016x}"));
        let history = || async {
            history().await?;
            let (exchange, base, folder) = (exchange.clone(), base.clone(), name.project_refs());
            let (dir, env, branch) = (
                self.project.dir.clone(),
                self.env.clone(),
                self.project.base_branch.clone(),
            );
            let pushed = self.transfers.run(move || {
                let refs = Repo::open(&dir, &env)?.refs_for_workers(&base, branch.as_deref())?;
                exchange.push_refs(&refs, &folder)
            });
            pushed
                .await
                .map_err(|error| exchange_error(&self.settings.exchange, &error))
        };
        self.history.get_or_try_init(history).await?;
        push(parcel, name.input_ref()).await
    }

    /// Notes that a step is over, and deletes the parcels of earlier ones now and then.
    pub(crate) async fn forget(self: &Arc<Self>, name: &StepName, example: &Oid) {
        let mut finished = self.finished.lock().await;
        finished.push_back(name.refs());
        if finished.len() >= 2 * PARCELS_KEPT {
            let old = finished.drain(..PARCELS_KEPT).collect();
            tokio::spawn(self.clone().delete(old, example.clone()));
        }
    }

    /// Deletes all of the run's parcels. `example` is any of its commits.
    pub async fn delete_parcels(self: Arc<Self>, example: Oid) {
        let all = vec![StepName::refs_of(&self.run)];
        self.delete(all, example).await;
    }

    async fn delete(self: Arc<Self>, refs: Vec<String>, example: Oid) {
        let this = self.clone();
        let deleted = this.transfers.run(move || -> anyhow::Result<()> {
            std::fs::create_dir_all(&self.scratch)?;
            let dir = tempfile::tempdir_in(&self.scratch)?;
            let exchange =
                Exchange::empty(dir.path(), &self.settings.exchange, &example, &self.env)?;
            Ok(exchange.delete_under(&refs)?)
        });
        if let Err(error) = deleted.await {
            tracing::warn!("cannot delete old parcels from the exchange: {error:#}");
        }
    }

    /// Ends the steps that an executor began before the journal's entry `before`, and that are not `attached` to.
    pub async fn end_orphans(self: Arc<Self>, before: StepId, attached: BTreeSet<StepId>) {
        let is_orphan = |id: &&String| {
            StepName::step_in(id, &self.run)
                .is_some_and(|step| step < before && !attached.contains(&step))
        };
        let end = async || -> server::Result<()> {
            let server = self.server().await?;
            let open = server.open_activities(&format!("{}/", self.run)).await?;
            for id in open.iter().filter(is_orphan) {
                server.cancel(id).await?;
            }
            Ok(())
        };
        if let Err(error) = end().await {
            tracing::warn!(
                "the steps that no job follows will end when their leases do, since {error}"
            );
        }
    }

    /// Keeps trying to close an activity that nobody follows any more, for as long as it could run.
    pub(crate) fn abandon(self: &Arc<Self>, id: &str, lease: Duration) {
        let (this, id) = (self.clone(), id.to_owned());
        tokio::spawn(tokio::time::timeout(lease, async move {
            while async { this.server().await?.terminate(&id).await }
                .await
                .is_err()
            {
                sleep(Duration::from_secs(1)).await;
            }
        }));
    }
}
