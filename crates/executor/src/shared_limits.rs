//! Keeps what limits all runs together: the day's spend, and the usage limits that runs have met.

use std::sync::Mutex;

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use ralph_model::settings::DailyLimits;
use ralph_model::turn::Usage;
use ralph_store::Table;
use tokio::sync::watch;

use crate::decide::{DaySpend, Hold, Sighting, UsageLimits};
use crate::lock;
use crate::store::Journal;

/// The one key of each table.
const KEY: &str = "all";

/// It is changed only within [`Journal::write`], so in the journal's order, and is synced with the journal.
pub struct SharedLimits {
    spend: Mutex<DaySpend>,
    usage_limits: Mutex<UsageLimits>,
    stored_spend: Table<DaySpend>,
    stored_usage_limits: Table<UsageLimits>,
    changed: watch::Sender<()>,
}

impl SharedLimits {
    /// Blocking.
    pub fn open(journal: &Journal) -> Result<Self> {
        let stored_spend: Table<DaySpend> = journal.table("day_spend");
        let stored_usage_limits = journal.table("usage_limits");
        let mut spend = stored_spend.get(KEY)?.unwrap_or_default();
        if spend.catch_up(Timestamp::now()) {
            stored_spend.put(KEY, &spend)?;
        }
        Ok(Self {
            spend: Mutex::new(spend),
            usage_limits: Mutex::new(stored_usage_limits.get(KEY)?.unwrap_or_default()),
            stored_spend,
            stored_usage_limits,
            changed: watch::Sender::new(()),
        })
    }

    /// Returns the hold, if all runs together have reached one of `limits` today in `zone`. It does no I/O.
    pub fn day_spent(&self, limits: &DailyLimits, zone: &TimeZone, now: Timestamp) -> Option<Hold> {
        let mut spend = lock(&self.spend);
        spend.catch_up(now);
        spend.hold(limits, zone, now)
    }

    pub fn usage_limits(&self) -> UsageLimits {
        lock(&self.usage_limits).clone()
    }

    /// Follows every change.
    pub fn changed(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Books the change of a run's total. Blocking.
    pub fn book(&self, before: Usage, after: Usage, zone: &TimeZone, now: Timestamp) -> Result<()> {
        let mut spend = lock(&self.spend);
        spend.book(before, after, zone, now);
        let booked = spend.clone();
        drop(spend);
        self.changed.send_replace(());
        let stored = self.stored_spend.put(KEY, &booked);
        stored.context("cannot record the day's spend")
    }

    /// Takes in what the record `seq` says of a usage limit. Blocking.
    pub fn note(&self, sighting: Sighting, seq: u64) -> Result<()> {
        let mut limits = lock(&self.usage_limits);
        if limits.apply(sighting, seq) {
            let stored = self.stored_usage_limits.put(KEY, &limits);
            stored.context("cannot record a usage limit")?;
            self.changed.send_replace(());
        }
        Ok(())
    }
}
