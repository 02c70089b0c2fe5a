//! The folds of the runs that were last looked at, so that each record is read only once.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use ralph_executor::thoughts::{Narrator, Thought};
use ralph_ipc::DaemonKind;
use ralph_model::standing_guidance::StandingGuidance;
use ralph_model::status::RunStatus;
use ralph_model::{Record, RunId};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::client::Client;
use crate::render::has_headline;
use crate::report::RunHistory;

const RUNS_KEPT: usize = 8;
const HEADLINES_KEPT: usize = 12;
const THOUGHTS_KEPT: usize = 200;
/// So many records can be folded without a noticeable wait.
const RECENT_RECORDS: u64 = 1000;
const PARTS: u64 = 20;
const PARTS_AT_ONCE: usize = 3;

#[derive(Default)]
pub struct FoldedRun {
    /// Whether the fold lacks the run's beginning, and so its plan and its totals.
    pub is_partial: bool,
    pub history: RunHistory,
    pub guidance: StandingGuidance,
    /// The latest of the records that `ralph watch` shows, each with the work that it is about.
    pub headlines: VecDeque<(Record, Option<String>)>,
    /// The latest of the thought log, the newest first.
    pub thoughts: VecDeque<Thought>,
    narrator: Narrator,
}

impl FoldedRun {
    /// Folds the latest records alone, to be shown while the rest are read.
    pub async fn recent(client: &Client, run: &RunStatus) -> Result<Self> {
        let mut folded = Self {
            is_partial: true,
            ..Self::default()
        };
        let after = run.seq.saturating_sub(RECENT_RECORDS);
        client.replay(run, after, |it| folded.apply(it)).await?;
        Ok(folded)
    }

    /// Reads a long journal in parts, some at once, so that the executor and this process do not wait for each other.
    async fn catch_up(&mut self, client: &Client, run: &RunStatus) -> Result<()> {
        let after = self.history.seq.max(run.first_seq.saturating_sub(1));
        let behind = run.seq.saturating_sub(after);
        // The store itself admits one reader.
        if behind <= RECENT_RECORDS || client.pid(DaemonKind::Executor).is_none() {
            return client.replay(run, after, |it| self.apply(it)).await;
        }
        let length = behind.div_ceil(PARTS).max(RECENT_RECORDS);
        let read = |part: u64| async move {
            let start = after + part * length;
            let mut until = run.clone();
            until.seq = run.seq.min(start + length);
            let mut records = Vec::new();
            let replayed = client.replay(&until, start, |it| records.push(it)).await;
            replayed.map(|()| records)
        };
        let mut parts = stream::iter(0..PARTS).map(read).buffered(PARTS_AT_ONCE);
        while let Some(records) = parts.next().await {
            records?.into_iter().for_each(|record| self.apply(record));
        }
        Ok(())
    }

    pub fn apply(&mut self, record: Record) {
        self.history.apply(&record);
        self.guidance.apply(&record);
        if let Some(thought) = self.narrator.observe(&record) {
            self.thoughts.push_front(thought);
            self.thoughts.truncate(THOUGHTS_KEPT);
        }
        // The history has observed this event already, and a second time changes nothing.
        let label = self.history.lanes.label(&record.event);
        if has_headline(&record.event) {
            self.headlines.push_front((record, label));
            self.headlines.truncate(HEADLINES_KEPT);
        }
    }
}

/// Whether folding the run from its beginning may take a noticeable time.
pub fn is_long(run: &RunStatus) -> bool {
    run.first_seq + RECENT_RECORDS < run.seq
}

/// The most recently used first.
#[derive(Default)]
pub struct RunCache(Mutex<VecDeque<(RunId, Arc<Mutex<FoldedRun>>)>>);

impl RunCache {
    /// Returns the run's fold, up to its status at least. Others wait for it, so it must not be held while a browser
    /// is written to.
    pub async fn fold(
        &self,
        client: &Client,
        run: &RunStatus,
    ) -> Result<OwnedMutexGuard<FoldedRun>> {
        let mut folded = self.entry(&run.id).await.lock_owned().await;
        folded.catch_up(client, run).await?;
        Ok(folded)
    }

    pub async fn is_far_behind(&self, run: &RunStatus) -> bool {
        let folded = self.entry(&run.id).await;
        folded
            .try_lock()
            .map_or(true, |folded| folded.history.seq + RECENT_RECORDS < run.seq)
    }

    async fn entry(&self, run: &RunId) -> Arc<Mutex<FoldedRun>> {
        let mut kept = self.0.lock().await;
        let index = kept.iter().position(|(id, _)| id == run);
        let found = index.and_then(|index| kept.remove(index));
        let folded = found.map(|(_, folded)| folded).unwrap_or_default();
        kept.push_front((run.clone(), folded.clone()));
        kept.truncate(RUNS_KEPT);
        folded
    }
}
