//! Telling one target of one run. The journal is the outbox, and a bookmark says how much of it has gone out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ralph_ipc::request::Runs;
use ralph_model::Record;
use ralph_model::notify::Target;
use ralph_model::status::RunStatus;
use ralph_notify::{Audience, Failure, Mailbox, Notice, Sieve, Tries};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::blocking;
use crate::shared::Shared;

/// How long records gather before they are read, so that a busy executor is not read after at every one.
const GATHER: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Courier {
    pub shared: Arc<Shared>,
    pub mailbox: Mailbox,
    pub audience: Arc<Audience>,
    pub target: Target,
}

#[derive(Clone, Serialize, Deserialize)]
struct Bookmark {
    after: u64,
    sieve: Sieve,
}

struct Reading {
    page: Vec<Record>,
    run: RunStatus,
    /// A run that is being resumed has one while it still counts as ended.
    has_driver: bool,
}

impl Courier {
    /// Returns `true` once the run has ended and all is told. When recalled, it still makes one try at
    /// what there is, but waits for nothing.
    pub async fn carry(self, recall: CancellationToken) -> Result<bool> {
        let this = self.clone();
        let found = blocking(move || Ok(this.mailbox.bookmark(&this.target))).await?;
        let mut mark = found.unwrap_or(Bookmark {
            after: self.audience.since,
            sieve: Sieve::default(),
        });
        self.save(&mark).await;
        let mut synced = self.shared.journal.synced();
        loop {
            let is_recalled = recall.is_cancelled();
            let head = *synced.borrow_and_update();
            let Some(Reading {
                page,
                run,
                has_driver,
            }) = self.read(mark.after, head).await?
            else {
                return Ok(true);
            };
            for record in &page {
                mark.after = record.seq;
                let Some(notice) = mark.sieve.sift(record, &run) else {
                    continue;
                };
                if !self.deliver(&notice, &recall).await {
                    return Ok(false);
                }
                // Only now, so that a crash repeats a notice and never loses one.
                self.save(&mark).await;
            }
            if !has_driver && mark.after >= run.seq {
                return Ok(true);
            } else if page.is_empty() && is_recalled {
                self.save(&mark).await;
                return Ok(false);
            } else if page.is_empty() {
                // A driver goes without a record.
                if !run.state.has_ended() {
                    recall.run_until_cancelled(synced.changed()).await;
                }
                recall.run_until_cancelled(sleep(GATHER)).await;
            }
        }
    }

    async fn read(&self, after: u64, head: u64) -> Result<Option<Reading>> {
        let shared = self.shared.clone();
        let run = self.mailbox.run.clone();
        blocking(move || {
            let has_driver = shared.journal.archive.live_runs()?.contains(&run);
            let mut page = shared.journal.archive.records(Some(&run), after)?;
            page.retain(|record| record.seq <= head);
            Ok(shared
                .journal
                .status(&Runs::One(run))?
                .pop()
                .map(|run| Reading {
                    page,
                    run,
                    has_driver,
                }))
        })
        .await
    }

    /// Says whether it is done with the notice. If not, that is left for the next courier.
    async fn deliver(&self, notice: &Notice, recall: &CancellationToken) -> bool {
        let mut tries = Tries::default();
        while let Err(failure) = self
            .audience
            .send(&self.target, notice, &self.shared.owner)
            .await
        {
            // What ends the executor may have ended the command too.
            if self.shared.leaving.is_cancelled() && matches!(failure, Failure::Passing { .. }) {
                return false;
            }
            let Some(wait) = tries.failed(&self.target, notice, &failure) else {
                break;
            };
            if recall.run_until_cancelled(sleep(wait)).await.is_none() {
                return false;
            }
        }
        true
    }

    /// A full disk is no reason to stay silent, least of all about itself.
    async fn save(&self, mark: &Bookmark) {
        let this = self.clone();
        let mark = mark.clone();
        if let Err(error) =
            blocking(move || Ok(this.mailbox.set_bookmark(&this.target, &mark)?)).await
        {
            tracing::warn!(
                "a restart may repeat a notice of run {}: {error}",
                self.mailbox.run
            );
        }
    }
}
