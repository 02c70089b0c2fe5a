//! Measures a turn for its heartbeats, as the committee would on its own machine.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use ralph_fleet::Timing;
use ralph_git::Repo;
use ralph_watch::{FileWatcher, TurnFiles};
use tokio::time::{Instant, sleep};

use crate::live_step::LiveStep;
use crate::lock;

/// Keeps [`LiveStep::tree`] current for a turn in `repo`.
pub async fn keep_measuring(
    live: &LiveStep,
    watcher: &Arc<FileWatcher>,
    repo: &Repo,
    timing: Timing,
) -> Infallible {
    let (watcher, root) = (watcher.clone(), repo.root().to_owned());
    let files =
        ralph_process::blocking(move || Arc::new(Mutex::new(TurnFiles::new(&watcher, &root))))
            .await;
    let mut last_change: Option<Timestamp> = None;
    let (mut signs, mut quiet_since) = ((None, None), Instant::now());
    loop {
        let reading = live.readings.borrow().clone();
        if std::mem::replace(&mut signs, (reading.last_output, last_change))
            != (reading.last_output, last_change)
        {
            quiet_since = Instant::now();
        }
        // Files matter only once an agent is quiet or repeats itself. Starting early leaves nothing to do at the deadline.
        let quiet = quiet_since.elapsed();
        let thorough = quiet >= timing.stall * 3 / 4 || reading.repeat.is_some();
        let files_matter = thorough || quiet >= timing.stall / 4;
        let shim = live.job_control.shim().filter(|_| !reading.finished);
        let (files, repo) = (files.clone(), repo.clone());
        let measured = ralph_process::blocking(move || {
            let mut tree = ralph_watch::read_processes(shim?)?;
            if files_matter {
                tree.last_change =
                    lock(&files).last_change(shim?, thorough, |_| Ok(repo.tracked_files()?));
            }
            Some(tree)
        });
        let mut tree = measured.await;
        if let Some(tree) = &mut tree {
            last_change = tree.last_change.or(last_change);
            tree.last_change = last_change;
        }
        let pause = if tree.is_some() {
            timing.idle_beat()
        } else {
            timing.busy_beat()
        };
        *lock(&live.tree) = tree;
        sleep(pause).await;
    }
}
