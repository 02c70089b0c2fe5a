//! Building a store from exported votes, patrols and records.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use jiff::Timestamp;
use ralph_ipc::Home;
use ralph_model::status::PatrolEntry;
use ralph_model::vote::VoteEntry;
use ralph_model::{Event, Record, RunId};

use super::CommitteeStore;
use crate::decide::PendingWrites;
use crate::decide::supervised_run::SupervisedRun;
use crate::decide::vote_log::{self, LogEntry};

/// A new store that is being filled. Every call blocks.
pub struct Restore {
    store: CommitteeStore,
    /// The runs that have not ended so far.
    runs: BTreeMap<RunId, SupervisedRun>,
    cursor: u64,
}

impl Restore {
    pub fn begin(staging: &Home) -> Result<Self> {
        Ok(Self {
            store: CommitteeStore::open(staging)?,
            runs: BTreeMap::new(),
            cursor: 0,
        })
    }

    pub fn vote(&self, entry: Box<VoteEntry>) -> Result<()> {
        Ok(self.store.write_entry(&LogEntry::Vote(entry))?)
    }

    pub fn patrol(&self, entry: PatrolEntry) -> Result<()> {
        Ok(self.store.write_entry(&LogEntry::Patrol(entry))?)
    }

    /// Folds `record` into its run's view alone: what the record called for was done before the export.
    pub fn record(&mut self, record: Box<Record>) -> Result<()> {
        self.cursor = record.seq;
        let known = match self.runs.remove(&record.run) {
            None => self.store.closed_run(&record.run)?,
            live => live,
        };
        let run = match (known, &record.event) {
            (Some(mut run), _) => {
                run.view.fold(&record, record.at);
                run
            }
            (None, Event::RunCreated(launch)) => {
                SupervisedRun::new(&record, launch, Timestamp::now(), &mut rand::make_rng())
            }
            (None, _) => bail!("run {} was never created", record.run),
        };
        if run.is_closed() {
            self.store.closed.put(record.run.as_str(), &run)?;
        } else {
            self.runs.insert(record.run.clone(), run);
        }
        if vote_log::entry_id(&record).is_some() {
            self.store.write_entry(&LogEntry::Order(record))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        // No imported run has an open vote, so this withdraws those that the log shows as open.
        self.store.recover(Timestamp::now())?;
        let runs = self.runs.into_values().collect();
        Ok(self.store.write(&PendingWrites {
            log_entries: Vec::new(),
            runs,
            cursor: self.cursor,
        })?)
    }
}
