//! Building a store from exported votes, patrols and records.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use jiff::Timestamp;
use ralph_ipc::Home;
use ralph_model::status::PatrolEntry;
use ralph_model::vote::VoteEntry;
use ralph_model::{Event, Record, RunId};

use super::Ledger;
use crate::decide::Changes;
use crate::decide::supervised_run::Case;
use crate::decide::vote_log::{self, Minute};

/// A new store that is being filled. Every call blocks.
pub struct Restore {
    store: Ledger,
    /// The runs that have not ended so far.
    cases: BTreeMap<RunId, Case>,
    cursor: u64,
}

impl Restore {
    pub fn begin(staging: &Home) -> Result<Self> {
        Ok(Self {
            store: Ledger::open(staging)?,
            cases: BTreeMap::new(),
            cursor: 0,
        })
    }

    pub fn vote(&self, entry: Box<VoteEntry>) -> Result<()> {
        Ok(self.store.write_minute(&Minute::Vote(entry))?)
    }

    pub fn patrol(&self, entry: PatrolEntry) -> Result<()> {
        Ok(self.store.write_minute(&Minute::Patrol(entry))?)
    }

    /// Folds `record` into its run's view alone: what the record called for was done before the export.
    pub fn record(&mut self, record: Box<Record>) -> Result<()> {
        self.cursor = record.seq;
        let known = match self.cases.remove(&record.run) {
            None => self.store.closed_case(&record.run)?,
            live => live,
        };
        let case = match (known, &record.event) {
            (Some(mut case), _) => {
                case.view.fold(&record, record.at);
                case
            }
            (None, Event::RunCreated(launch)) => {
                Case::new(&record, launch, Timestamp::now(), &mut rand::make_rng())
            }
            (None, _) => bail!("run {} was never created", record.run),
        };
        if case.is_closed() {
            self.store.closed.put(record.run.as_str(), &case)?;
        } else {
            self.cases.insert(record.run.clone(), case);
        }
        if vote_log::line_of(&record).is_some() {
            self.store.write_minute(&Minute::Order(record))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        // No imported run has an open vote, so this withdraws those that the log shows as open.
        self.store.recover(Timestamp::now())?;
        let cases = self.cases.into_values().collect();
        Ok(self.store.write(&Changes {
            minutes: Vec::new(),
            cases,
            cursor: self.cursor,
        })?)
    }
}
