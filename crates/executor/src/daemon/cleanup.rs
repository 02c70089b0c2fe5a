//! Removing old output and saved work from time to time, by the default retention.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use ralph_ipc::request::Runs;

use crate::blocking;
use crate::retention::{Disposition, RetentionPolicy, Sweep};
use crate::shared::Shared;

/// How often live runs' output is measured.
const LIVE_EVERY: Duration = Duration::from_mins(5);
/// How often everything else is swept, however often the executor starts.
const ALL_EVERY: Duration = Duration::from_hours(24);

pub async fn run_periodically(shared: Arc<Shared>) {
    let mut last_sweep = Timestamp::now();
    let mut jumped_ahead = None;
    loop {
        let shared = shared.clone();
        let now = Timestamp::now();
        if Duration::try_from(last_sweep.duration_until(now)).is_ok_and(|gap| gap > ALL_EVERY) {
            jumped_ahead = Some(Instant::now());
        }
        last_sweep = now;
        // A clock that is wrong would make everything look old, so it gets a day to be put right.
        let trusts_clock = jumped_ahead.is_none_or(|at| at.elapsed() >= ALL_EVERY);
        if let Err(error) = blocking(move || sweep_once(&shared, now, trusts_clock)).await {
            tracing::warn!("cannot remove old output: {error:#}");
        }
        tokio::time::sleep(LIVE_EVERY).await;
    }
}

fn sweep_once(shared: &Shared, now: Timestamp, trusts_clock: bool) -> Result<()> {
    let sweep = Sweep {
        home: &shared.home,
        policy: RetentionPolicy::default(),
        now,
        dry_run: false,
    };
    let stamp = shared.home.root().join("tidied");
    let since = stamp
        .metadata()
        .and_then(|file| file.modified())
        .ok()
        .and_then(|time| time.elapsed().ok());
    let mut runs = shared.journal.status(&Runs::All)?;
    let report = if !trusts_clock || since.is_some_and(|since| since < ALL_EVERY) {
        runs.retain(|run| !run.state.has_ended());
        sweep.output(&runs)
    } else {
        let report = sweep.everything(&runs, &ralph_process::current_env());
        fs::write(stamp, format!("{}\n", sweep.now)).ok();
        report
    };
    for freed in &report.output {
        tracing::info!(
            "removed {} bytes of old output of run {}",
            freed.bytes,
            freed.run
        );
    }
    for work in report
        .refs
        .iter()
        .filter(|work| work.disposition == Disposition::Removed)
    {
        tracing::info!(
            "removed {} in {}, which was commit {}",
            work.name,
            work.project.display(),
            work.commit
        );
    }
    for error in report.errors {
        tracing::warn!("{error}");
    }
    Ok(())
}
