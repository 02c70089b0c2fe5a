//! Follows one try of a step: passes its heartbeats on, and its job's freezes, thaws and cancellation back.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::fleet::DispatchState;
use ralph_model::turn::Usage;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::log_copy::LogCopy;
use crate::messages::{Control, Outcome, Phase, Progress};
use crate::observer::{Observer, PATIENCE, cut_off, until_it_works};
use crate::restamp::Restamp;
use crate::server::{self, ActivityState, Cursor, NewActivity, TaskQueue};
use crate::{Outgoing, why_none_fits};

/// How soon a control that has had no effect is sent again.
const RESEND: Duration = Duration::from_secs(1);
/// How long a cancelled job waits for its worker: enough to end a process tree (five seconds) and push the work.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Ending {
    Completed {
        worker: String,
        outcome: Outcome,
    },
    Lost {
        worker: String,
    },
    /// No worker is to blame: the executor has ended it, or it has waited too long, or the server has forgotten it.
    Withdrawn,
}

/// The latest that is known of the try.
#[derive(Clone, Default)]
struct Seen {
    is_queued: bool,
    worker: Option<String>,
    /// With an empty log.
    progress: Progress,
}

pub struct Follower<'a, O> {
    step: &'a Outgoing,
    id: &'a str,
    /// What the step's earlier tries have used.
    used_before: Usage,
    observer: &'a O,
    seen: watch::Sender<Seen>,
    log: Arc<Mutex<LogCopy>>,
}

impl<'a, O: Observer> Follower<'a, O> {
    pub fn new(step: &'a Outgoing, id: &'a str, used_before: Usage, observer: &'a O) -> Self {
        Self {
            step,
            id,
            used_before,
            observer,
            seen: watch::Sender::default(),
            log: Arc::new(Mutex::new(LogCopy::new(step.log.clone()))),
        }
    }

    /// `is_first` is false if the user has been told why an earlier try came back, which then still explains the wait.
    pub async fn follow(&self, is_first: bool) -> Ending {
        tokio::select! {
            ending = self.observe() => ending,
            () = self.cancel_with_job() => {
                self.step.fleet.abandon(self.id, self.step.timing.lease());
                Ending::Withdrawn
            }
            never = self.steer() => match never {},
            never = self.explain_queueing(is_first) => match never {},
        }
    }

    /// What the try had used at its last heartbeat.
    pub fn usage(&self) -> Usage {
        self.seen.borrow().progress.reading.usage
    }

    pub async fn complete_log(&self, whole: Vec<u8>) {
        self.write_log(|log| log.complete(whole)).await;
    }

    pub async fn remark(&self, text: String) {
        self.write_log(move |log| log.remark(&text)).await;
    }

    /// Output is not worth a failed step.
    async fn write_log(&self, write: impl FnOnce(&mut LogCopy) -> io::Result<()> + Send + 'static) {
        let log = self.log.clone();
        let written = ralph_process::blocking(move || {
            write(&mut log.lock().unwrap_or_else(PoisonError::into_inner))
        });
        if let Err(cause) = written.await {
            tracing::warn!(%cause, "some output is missing from a log");
        }
    }

    async fn observe(&self) -> Ending {
        let cursor = Mutex::new(Cursor::default());
        let describe = || async {
            // After a failure it starts afresh, since the server may have forgotten what the cursor names.
            let mut own =
                std::mem::take(&mut *cursor.lock().unwrap_or_else(PoisonError::into_inner));
            let state = async {
                self.step
                    .fleet
                    .server()
                    .await?
                    .describe(self.id, &mut own)
                    .await
            };
            let state = state.await.map_err(|error| error.to_string())?;
            *cursor.lock().unwrap_or_else(PoisonError::into_inner) = own;
            Ok(state)
        };
        let mut restamp = Restamp::default();
        loop {
            match until_it_works(describe, self.observer).await {
                None => {}
                Some(ActivityState::Queued) => self.seen.send_modify(|seen| seen.is_queued = true),
                Some(ActivityState::Running { worker, details }) => {
                    self.hear(worker, details, &mut restamp).await
                }
                Some(ActivityState::Completed { worker, result }) => {
                    return match serde_json::from_value(result) {
                        Ok(outcome) => Ending::Completed { worker, outcome },
                        Err(_) => Ending::Lost { worker },
                    };
                }
                Some(ActivityState::Lost { worker, details }) => {
                    self.hear(worker.clone(), details, &mut restamp).await;
                    return Ending::Lost { worker };
                }
                Some(ActivityState::Unknown | ActivityState::Withdrawn) => {
                    return Ending::Withdrawn;
                }
            }
        }
    }

    async fn hear(&self, worker: String, details: Option<Value>, restamp: &mut Restamp) {
        let mut progress: Progress = details
            .and_then(|it| serde_json::from_value(it).ok())
            .unwrap_or_default();
        match &progress.phase {
            Phase::Fetching => {}
            Phase::Running => self.observer.dispatched(DispatchState::Running {
                worker: worker.clone(),
            }),
            Phase::CutOff { why } => self.observer.dispatched(cut_off(&worker, why)),
        }
        let tail = std::mem::take(&mut progress.log);
        if progress.beat != self.seen.borrow().progress.beat {
            let mut reading = progress.reading.clone();
            reading.usage += self.used_before;
            restamp.apply(&mut reading, Timestamp::now());
            self.observer.heard(reading, progress.tree.take());
        }
        self.seen.send_replace(Seen {
            is_queued: false,
            worker: Some(worker),
            progress,
        });
        if self
            .log
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .lacks(&tail)
        {
            self.write_log(move |log| log.extend(&tail)).await;
        }
    }

    /// Says why no worker has taken the try, while none has.
    async fn explain_queueing(&self, mut tells_of_busy_workers: bool) -> Infallible {
        let fleet = &self.step.fleet;
        while self.seen.borrow().worker.is_none() {
            sleep(PATIENCE).await;
            if self.seen.borrow().is_queued
                && let Ok(workers) = fleet.workers().await
                && self.seen.borrow().is_queued
            {
                if let Some(why) = why_none_fits(&workers, &fleet.settings.temporal) {
                    tells_of_busy_workers = true;
                    self.observer.dispatched(DispatchState::Waiting { why });
                } else if tells_of_busy_workers {
                    self.observer.dispatched(DispatchState::Queued);
                }
            }
        }
        std::future::pending().await
    }

    /// Keeps the try as its job wants it, renews its lease, and replies to its requests.
    async fn steer(&self) -> Infallible {
        let job = &self.step.job_control;
        let renewal = self.step.timing.lease() / 4;
        let mut changes = self.seen.subscribe();
        let mut running = Some(job.running_elsewhere());
        let mut replies = BTreeMap::new();
        // The lease that an earlier executor gave may be nearly over.
        let mut renew_at = Instant::now()
            + if self.step.may_be_out {
                Duration::ZERO
            } else {
                renewal
            };
        let mut last_sent = None;
        loop {
            let Seen {
                is_queued,
                worker,
                progress,
            } = changes.borrow_and_update().clone();
            replies.retain(|number, _| progress.requests.contains_key(number));
            for (number, request) in progress.requests {
                if let Entry::Vacant(entry) = replies.entry(number) {
                    entry.insert(self.observer.reply(request).await);
                }
            }
            let is_frozen = job.is_frozen();
            match is_frozen && progress.is_frozen {
                true => running = None,
                false => _ = running.get_or_insert_with(|| job.running_elsewhere()),
            }
            let mut wake_at = Instant::now() + RESEND;
            match worker {
                // A worker that took it now would start it unfrozen. It is sent out again after the thaw.
                None if is_queued && is_frozen => {
                    async { self.step.fleet.server().await?.terminate(self.id).await }
                        .await
                        .ok();
                }
                None => wake_at += renewal,
                Some(worker) => {
                    let wish = (is_frozen, Vec::from_iter(replies.keys().copied()));
                    let is_unmet = is_frozen != progress.is_frozen || !replies.is_empty();
                    let is_sent = matches!(&last_sent, Some((sent, at)) if *sent == wish && Instant::now() < *at + RESEND);
                    if (is_unmet && !is_sent) || Instant::now() >= renew_at {
                        let sent = self.control(&worker, is_frozen, replies.clone()).await;
                        renew_at = Instant::now() + if sent.is_ok() { renewal } else { RESEND };
                        last_sent = Some((wish, Instant::now()));
                    }
                    if !is_unmet {
                        wake_at = renew_at;
                    }
                }
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = job.until_frozen_is(!is_frozen) => {}
                () = sleep_until(wake_at) => {}
            }
        }
    }

    async fn control(
        &self,
        worker: &str,
        is_frozen: bool,
        replies: BTreeMap<u32, Value>,
    ) -> server::Result<()> {
        let control = Control {
            activity: self.id.to_owned(),
            is_frozen,
            replies,
        };
        let activity = NewActivity {
            id: &format!("control/{}/{}", self.id, Timestamp::now().as_nanosecond()),
            queue: TaskQueue::Controls(worker),
            input: serde_json::json!(control),
            expires_after: self.step.timing.lost_after,
            lost_after: self.step.timing.lost_after,
        };
        self.step.fleet.server().await?.start(activity).await
    }

    /// Once the job is cancelled, has the worker end the try. Returns when its result is no longer worth waiting for.
    async fn cancel_with_job(&self) {
        let job = &self.step.job_control;
        job.cancelled().await;
        let cancel = async { self.step.fleet.server().await?.cancel(self.id).await };
        if !matches!(timeout(PATIENCE, cancel).await, Ok(Ok(()))) {
            return;
        }
        let wake_worker = async {
            let worker = self.seen.borrow().worker.clone();
            if let Some(worker) = worker {
                self.control(&worker, job.is_frozen(), BTreeMap::new())
                    .await
                    .ok();
            }
            std::future::pending::<()>().await;
        };
        timeout(CANCEL_TIMEOUT, wake_worker).await.ok();
    }
}
