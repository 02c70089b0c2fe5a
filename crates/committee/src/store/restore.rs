//! Building a store from exported votes, patrols and records.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;
use jiff::Timestamp;
use ralph_ipc::Home;
use ralph_model::status::PatrolEntry;
use ralph_model::vote::VoteEntry;
use ralph_model::{Event, Record, RunId};

use super::Ledger;
use crate::decide::Changes;
use crate::decide::case::Case;
use crate::decide::log::{self, Minute};

/// A new store that is being filled. Every call blocks.
pub struct Restore {
    ledger: Ledger,
    /// Those of runs that have not ended so far.
    cases: BTreeMap<RunId, Case>,
    cursor: u64,
}

impl Restore {
    pub fn begin(draft: &Home) -> Result<Self> {
        Ok(Self {
            ledger: Ledger::open(draft)?,
            cases: BTreeMap::new(),
            cursor: 0,
        })
    }

    pub fn vote(&self, entry: Box<VoteEntry>) -> Result<()> {
        Ok(self.ledger.write_minute(&Minute::Vote(entry))?)
    }

    pub fn patrol(&self, entry: PatrolEntry) -> Result<()> {
        Ok(self.ledger.write_minute(&Minute::Patrol(entry))?)
    }

    /// Only a case's view takes it in: what it called for at the time has been done.
    pub fn record(&mut self, record: Box<Record>) -> Result<()> {
        self.cursor = record.seq;
        match (&record.event, self.cases.entry(record.run.clone())) {
            (_, Entry::Occupied(case)) => case.into_mut().view.fold(&record, record.at),
            (Event::RunCreated(launch), Entry::Vacant(place)) => {
                place.insert(Case::new(
                    &record,
                    launch,
                    Timestamp::now(),
                    &mut rand::make_rng(),
                ));
            }
            (_, Entry::Vacant(place)) => {
                if let Some(case) = self.ledger.closed_case(&record.run)? {
                    place.insert(case).view.fold(&record, record.at);
                }
            }
        }
        if let Entry::Occupied(case) = self.cases.entry(record.run.clone())
            && case.get().is_closed()
        {
            self.ledger
                .closed
                .put(record.run.as_str(), &case.remove())?;
        }
        if log::line_of(&record).is_some() {
            self.ledger.write_minute(&Minute::Order(record))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        // No case has a sitting, so this withdraws the votes that were open.
        self.ledger.recover(Timestamp::now())?;
        let cases = self.cases.into_values().collect();
        Ok(self.ledger.write(&Changes {
            minutes: Vec::new(),
            cases,
            cursor: self.cursor,
        })?)
    }
}
