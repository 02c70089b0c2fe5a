//! The folds of the runs that were last looked at, so that each record is read only once.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use ralph_executor::thoughts::{Narrator, Thought};
use ralph_model::status::RunStatus;
use ralph_model::{Record, RunId};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::changes::Changes;
use crate::client::Client;
use crate::render::event::is_news;
use crate::report::{History, Lanes};

const RUNS_KEPT: usize = 8;
const NEWS_KEPT: usize = 12;
const THOUGHTS_KEPT: usize = 200;
/// This many records are folded before anyone gets impatient.
const GLIMPSE: u64 = 1000;

#[derive(Default)]
pub struct Journal {
    /// Whether it lacks the run's beginning, and so its plan and its totals.
    pub is_glimpse: bool,
    pub history: History,
    pub changes: Changes,
    /// The latest of the records that `ralph watch` shows, each with the work that it is about.
    pub news: VecDeque<(Record, Option<String>)>,
    /// The latest of the thought log, the newest first.
    pub thoughts: VecDeque<Thought>,
    narrator: Narrator,
    lanes: Lanes,
}

impl Journal {
    /// The fold of the latest records alone, to be shown while the rest are read.
    pub async fn glimpse(client: &Client, run: &RunStatus) -> Result<Self> {
        let mut journal = Self {
            is_glimpse: true,
            ..Self::default()
        };
        client
            .replay(run, run.seq.saturating_sub(GLIMPSE), |record| {
                journal.apply(record)
            })
            .await?;
        Ok(journal)
    }

    pub fn apply(&mut self, record: Record) {
        let story = self.history.apply(&record);
        self.changes.apply(&record, story.as_ref());
        if let Some(thought) = self.narrator.observe(&record) {
            self.thoughts.push_front(thought);
            self.thoughts.truncate(THOUGHTS_KEPT);
        }
        let label = self.lanes.label(&record.event);
        if is_news(&record.event) {
            self.news.push_front((record, label));
            self.news.truncate(NEWS_KEPT);
        }
    }
}

/// The most recently used first.
#[derive(Default)]
pub struct Journals(Mutex<VecDeque<(RunId, Arc<Mutex<Journal>>)>>);

impl Journals {
    /// The run's fold, up to its status at least. Others wait for it, so it must not be held while a browser
    /// is written to.
    pub async fn of(&self, client: &Client, run: &RunStatus) -> Result<OwnedMutexGuard<Journal>> {
        let mut journal = self.entry(&run.id).await.lock_owned().await;
        let after = journal.history.seq;
        client
            .replay(run, after, |record| journal.apply(record))
            .await?;
        Ok(journal)
    }

    pub async fn is_far_behind(&self, run: &RunStatus) -> bool {
        let journal = self.entry(&run.id).await;
        journal
            .try_lock()
            .map_or(true, |journal| journal.history.seq + GLIMPSE < run.seq)
    }

    async fn entry(&self, run: &RunId) -> Arc<Mutex<Journal>> {
        let mut kept = self.0.lock().await;
        let found = kept
            .iter()
            .position(|(id, _)| id == run)
            .and_then(|place| kept.remove(place));
        let journal = found.map(|(_, journal)| journal).unwrap_or_default();
        kept.push_front((run.clone(), journal.clone()));
        kept.truncate(RUNS_KEPT);
        journal
    }
}
