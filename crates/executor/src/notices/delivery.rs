//! Delivering one run's notices to one target. The journal is the outbox, and a bookmark says how
//! much of it has been sent.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ralph_ipc::request::Runs;
use ralph_model::Record;
use ralph_model::notify::NotifyTarget;
use ralph_model::status::RunStatus;
use ralph_notify::{DeliveryState, Notice, NoticeFilter, Recipients, Retries, SendError};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Dispatcher;
use crate::blocking;

/// How long new records collect before they are read, so that a busy run costs few reads.
const BATCH_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Delivery {
    pub dispatcher: Arc<Dispatcher>,
    pub delivery_state: DeliveryState,
    pub recipients: Arc<Recipients>,
    pub target: NotifyTarget,
}

#[derive(Clone, Serialize, Deserialize)]
struct Bookmark {
    after: u64,
    #[serde(rename = "sieve")]
    filter: NoticeFilter,
}

struct Page {
    records: Vec<Record>,
    run: RunStatus,
    /// Whether the run has a driver. One that is being resumed does, while it still counts as
    /// ended.
    has_driver: bool,
}

impl Delivery {
    /// Returns `true` once the run has ended and all is sent. When cancelled, it still tries each
    /// pending notice once, but waits for nothing.
    pub async fn run(self, cancel: CancellationToken) -> Result<bool> {
        let this = self.clone();
        let found = blocking(move || Ok(this.delivery_state.bookmark(&this.target))).await?;
        let mut bookmark = found.unwrap_or(Bookmark {
            after: self.recipients.since,
            filter: NoticeFilter::default(),
        });
        self.save(&bookmark).await;
        let mut synced = self.dispatcher.journal.synced();
        loop {
            let is_cancelled = cancel.is_cancelled();
            let head = *synced.borrow_and_update();
            let Some(Page {
                records,
                run,
                has_driver,
            }) = self.read(bookmark.after, head).await?
            else {
                return Ok(true);
            };
            for record in &records {
                bookmark.after = record.seq;
                let Some(notice) = bookmark.filter.select_notice(record, &run) else {
                    continue;
                };
                if !self.deliver(&notice, &cancel).await {
                    return Ok(false);
                }
                // Saved only after sending, so that a crash repeats a notice and never loses one.
                self.save(&bookmark).await;
            }
            if !has_driver && bookmark.after >= run.seq {
                return Ok(true);
            } else if records.is_empty() && is_cancelled {
                self.save(&bookmark).await;
                return Ok(false);
            } else if records.is_empty() {
                // No record marks the end of a driver, so an ended run is polled.
                if !run.state.has_ended() {
                    cancel.run_until_cancelled(synced.changed()).await;
                }
                cancel.run_until_cancelled(sleep(BATCH_DELAY)).await;
            }
        }
    }

    async fn read(&self, after: u64, head: u64) -> Result<Option<Page>> {
        let journal = self.dispatcher.journal.clone();
        let run = self.delivery_state.run.clone();
        blocking(move || {
            let has_driver = journal.archive.live_runs()?.contains(&run);
            let mut records = journal.archive.records(Some(&run), after)?;
            records.retain(|record| record.seq <= head);
            let run = journal.status(&Runs::One(run))?.pop();
            Ok(run.map(|run| Page {
                records,
                run,
                has_driver,
            }))
        })
        .await
    }

    /// Returns whether the notice was sent or given up. If not, it is left for the next delivery.
    async fn deliver(&self, notice: &Notice, cancel: &CancellationToken) -> bool {
        let mut tries = Retries::default();
        let owner = &self.dispatcher.owner;
        while let Err(failure) = self.recipients.send(&self.target, notice, owner).await {
            // What ends the executor may have ended the command too.
            if self.dispatcher.shutdown.is_cancelled()
                && matches!(failure, SendError::Transient { .. })
            {
                return false;
            }
            let Some(wait) = tries.failed(&self.target, notice, &failure) else {
                break;
            };
            if cancel.run_until_cancelled(sleep(wait)).await.is_none() {
                return false;
            }
        }
        true
    }

    /// Saves the bookmark. A failure is only logged, since a full disk must not stop the notice
    /// about it.
    async fn save(&self, bookmark: &Bookmark) {
        let this = self.clone();
        let bookmark = bookmark.clone();
        let saved =
            blocking(move || Ok(this.delivery_state.set_bookmark(&this.target, &bookmark)?));
        if let Err(error) = saved.await {
            let run = &self.delivery_state.run;
            tracing::warn!("a restart may repeat a notice of run {run}: {error}");
        }
    }
}
