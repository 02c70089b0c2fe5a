//! What does not change about a run while a job lasts, and where the run's state is kept.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use ralph_git::{ConfigGuard, HeartbeatFile, LastActive, Repo};
use ralph_ipc::Home;
use ralph_model::query::QueryAnswer;
use ralph_model::sandbox::Sandbox;
use ralph_model::{Event, LaneId, RunId, Settings, StepId, text};
use tokio::sync::{Mutex, Semaphore};

use crate::decide::Assignment;
use crate::run::Origin;
use crate::write_file;

pub struct RunFacts {
    pub id: RunId,
    pub origin: Arc<Origin>,
    /// The settings, with their secrets put back.
    pub settings: Arc<Settings>,
    pub home: Home,
    /// Held while one of the run's `exclusive` gates is running. Those that wait get it in the order that they came.
    pub exclusive_gate: Arc<Mutex<()>>,
    /// A permit for each core. Worktrees that are made a few at a time let the first turns start sooner.
    pub worktree_makers: Arc<Semaphore>,
    /// A permit for each lane that may use a thread, and so run git, at one time.
    pub lane_threads: Arc<Semaphore>,
}

impl RunFacts {
    /// Whether the run was started with `--worktree`, and so leaves the project's own folder to the user.
    pub fn has_own_worktree(&self) -> bool {
        self.origin.options.worktree
    }

    /// Returns what every step of the run is confined to, if anything.
    pub fn sandbox(&self) -> Option<Sandbox> {
        Sandbox::of(&self.settings, self.home.root())
    }

    /// Returns the event that records `settings`, if they differ from the run's.
    pub fn settings_changed(&self, settings: Settings) -> Option<Event> {
        let settings = Box::new(settings);
        (*settings != *self.settings).then_some(Event::RunConfigured { settings })
    }

    /// Returns a name under `refs/ralph/` for work of this run.
    pub fn rescue_name(&self, about: &str, why: &str) -> String {
        format!("{}/{}-{why}", self.id, text::slug(about))
    }

    /// Returns such a name for the attempt at `work`.
    pub fn attempt_ref(&self, work: &Assignment, why: &str) -> String {
        self.rescue_name(work.subject.name(), &format!("{why}-{}", work.attempt))
    }

    /// Returns the run's record of git's configuration and hooks, which all lanes share.
    pub fn git_setup<'a>(&self, repo: &'a Repo) -> ConfigGuard<'a> {
        ConfigGuard::of(repo, &self.checkout_state())
    }

    /// Returns the heartbeat that runs while a job is at work in the checkout.
    pub fn heartbeat(&self) -> HeartbeatFile {
        HeartbeatFile::of(&self.checkout_state())
    }

    /// Returns when a job was last at work in the checkout. For a run that was stored without a heartbeat, the
    /// time of the last prompt or output stands in.
    pub fn last_active(&self) -> LastActive {
        self.heartbeat().last().unwrap_or_else(|| {
            let logs = fs::read_dir(self.home.logs(&self.id)).into_iter().flatten();
            let written = logs.filter_map(|log| log.ok()?.metadata().ok()?.modified().ok());
            LastActive::Working(written.max().unwrap_or(SystemTime::UNIX_EPOCH))
        })
    }

    /// Stores the answer that an agent gave in `step`, which is too long for the journal.
    pub fn save_answer(&self, step: StepId, document: &str) -> Result<QueryAnswer> {
        let path = self.home.answer(&self.id, step);
        write_file(&path, document)?;
        fs::File::open(&path)
            .and_then(|file| file.sync_all())
            .with_context(|| format!("cannot sync {}", path.display()))?;
        Ok(QueryAnswer::Document(step))
    }

    pub fn read_answer(&self, step: StepId) -> Result<String> {
        let path = self.home.answer(&self.id, step);
        fs::read_to_string(&path)
            .with_context(|| format!("cannot read an agent's answer in {}", path.display()))
    }

    fn checkout_state(&self) -> PathBuf {
        self.home.checkout_state(&self.id, LaneId::CHECKOUT)
    }
}
