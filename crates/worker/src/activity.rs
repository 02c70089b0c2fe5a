//! One step's activity: heartbeats while the step runs, and then its outcome.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ralph_fleet::Timing;
use ralph_fleet::messages::{LogTail, Outcome, Progress, Ticket};
use ralph_fleet::server::{Server, Task, Wanted};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::live_step::LiveStep;
use crate::{Machine, fetch};

/// A heartbeat repeats the output of so many before it, since the executor may miss some.
const BEATS_REPEATED: usize = 3;
const MAX_TAIL: u64 = 64 << 10;

/// Runs the step of `task`, and returns once every process of it has gone.
pub async fn see_through(
    server: &Server,
    machine: &Arc<Machine>,
    task: &Task,
    live: &Arc<LiveStep>,
) -> Outcome {
    let ticket: Ticket = match serde_json::from_value(task.input.clone()) {
        Ok(ticket) => ticket,
        Err(error) => {
            let why = format!(
                "cannot read the step ({error}); install the same version of Ralph everywhere"
            );
            let outcome = Outcome::Unfit { why, parcel: None };
            complete(server, task, &outcome, Duration::from_secs(10)).await;
            return outcome;
        }
    };
    let log = machine.workspaces.new_log();
    let keep_alive = async {
        tokio::select! {
            why = beat(server, task, live, ticket.timing, &log) => tracing::warn!("ending {}, since {why}", task.id),
            never = live.follow_freezes() => match never {},
        }
        live.unwanted.cancel();
        live.job_control.cancel();
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = fetch::run(machine, &ticket, &task.id, live, &log) => outcome,
        never = keep_alive => never,
    };
    match &outcome {
        Outcome::Done { .. } => tracing::info!("{} is done", task.id),
        Outcome::Stopped => tracing::info!("{} was stopped", task.id),
        Outcome::Unfit { why, .. } => tracing::warn!("{} goes back: this worker {why}", task.id),
        Outcome::CutOff { why } => tracing::warn!("{} goes back: {why}", task.id),
    }
    if !live.unwanted.is_cancelled() {
        complete(server, task, &outcome, ticket.timing.lost_after).await;
    }
    ralph_process::blocking(move || fs::remove_file(log).ok()).await;
    outcome
}

async fn complete(server: &Server, task: &Task, outcome: &Outcome, patience: Duration) {
    let completed = timeout(patience, async {
        while server.complete(task, &json!(outcome)).await.is_err() {
            sleep(Duration::from_millis(250)).await;
        }
    });
    if completed.await.is_err() {
        tracing::warn!(
            "the server has not taken the outcome of {}, and will send it out again",
            task.id
        );
    }
}

/// Sends heartbeats until nobody would take the step's result, and returns why.
async fn beat(
    server: &Server,
    task: &Task,
    live: &LiveStep,
    timing: Timing,
    log: &Path,
) -> &'static str {
    let mut sent = Progress::default();
    let mut heard_at = Instant::now();
    let mut log_lengths = VecDeque::from([0]);
    loop {
        let is_asked = timeout(timing.busy_beat() / 4, live.news.notified())
            .await
            .is_ok();
        if live.renewed().elapsed() > timing.lease() && !live.job_control.is_cancelled() {
            tracing::warn!("ending {}, since its executor has gone silent", task.id);
            live.job_control.cancel();
        }
        let current = live.progress();
        // The committee counts a turn's silence only from when it has a reading of its processes.
        let is_urgent = is_asked || current.tree.is_some() != sent.tree.is_some();
        if !is_urgent && heard_at.elapsed() < timing.busy_beat() {
            continue;
        }
        let (path, from) = (log.to_owned(), log_lengths[0]);
        let tail = ralph_process::blocking(move || read_tail(&path, from))
            .await
            .unwrap_or_default();
        let length = tail.offset + tail.bytes.len() as u64;
        let progress = Progress {
            beat: sent.beat + 1,
            log: tail,
            ..current
        };
        let last_change = |it: &Progress| it.tree.as_ref().and_then(|tree| tree.last_change);
        let has_news = log_lengths.back() != Some(&length)
            || progress.reading != sent.reading
            || last_change(&progress) != last_change(&sent);
        if !is_urgent && !has_news && heard_at.elapsed() < timing.idle_beat() {
            continue;
        }
        let deadline = heard_at + timing.lost_after;
        match timeout_at(deadline, server.heartbeat(task, &json!(progress))).await {
            Ok(Ok(Wanted::Yes)) => {}
            Ok(Ok(Wanted::Cancelled)) => live.job_control.cancel(),
            Ok(Ok(Wanted::No)) => return "the server has given it up",
            Ok(Err(_)) if Instant::now() < deadline => continue,
            Ok(Err(_)) | Err(_) => return "the server has been out of reach for too long",
        }
        (sent, heard_at) = (progress, Instant::now());
        log_lengths.push_back(length);
        if log_lengths.len() > BEATS_REPEATED {
            log_lengths.pop_front();
        }
    }
}

/// Reads the log from the offset `from`, or as much of its end as a heartbeat takes. Blocking.
fn read_tail(log: &Path, from: u64) -> io::Result<LogTail> {
    let mut file = File::open(log)?;
    let offset = from.max(file.metadata()?.len().saturating_sub(MAX_TAIL));
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    file.take(MAX_TAIL).read_to_end(&mut bytes)?;
    Ok(LogTail { offset, bytes })
}
