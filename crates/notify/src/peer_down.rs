//! Reporting that the other daemon is down, which no journal can record.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use ralph_ipc::request::{GetCommitteeStatus, ListTurns};
use ralph_ipc::{DaemonKind, Home, socket};
use ralph_model::notify::NotifyTarget;
use ralph_process::{TreeOwner, blocking};
use tokio::time::{sleep, timeout};

use crate::{DeliveryState, Notice, Recipients, Retries};

const CHECK_EVERY: Duration = Duration::from_secs(2);
/// A daemon is missing after a run's own silence, but not before a restart could have brought it back.
const SOONEST: Duration = Duration::from_secs(4);
const LATEST: Duration = Duration::from_secs(30);

type NotifiedRuns = Vec<(DeliveryState, Recipients)>;

/// Sends each live run's recipients one notice whenever the daemon that is not `own` stays down.
pub async fn report_peer_down(home: Home, own: DaemonKind) -> Infallible {
    let peer = match own {
        DaemonKind::Executor => DaemonKind::Committee,
        DaemonKind::Committee => DaemonKind::Executor,
    };
    let owner = TreeOwner::new(home.root(), own.name());
    // Counted in checks, so that time in which this process stood still is not held against its peer.
    let mut down_for = Duration::ZERO;
    // The runs whose notice is being sent. It is recorded on disk only afterwards, so that no crash loses it.
    let mut in_flight = BTreeSet::new();
    loop {
        sleep(CHECK_EVERY).await;
        let for_thread = home.clone();
        let live = blocking(move || live_runs(&for_thread)).await;
        if live.is_empty() {
            down_for = Duration::ZERO;
            continue;
        }
        down_for = match timeout(CHECK_EVERY, answers(&home, peer)).await {
            Ok(true) => Duration::ZERO,
            Ok(false) => down_for + CHECK_EVERY,
            Err(_) => down_for + CHECK_EVERY * 2,
        };
        if down_for.is_zero() {
            in_flight.clear();
        }
        for (state, recipients) in blocking(move || due(live, peer, down_for)).await {
            if !in_flight.insert(state.run.clone()) {
                continue;
            }
            let notice = Notice::daemon_missing(
                peer,
                down_for,
                &state.run,
                &recipients.project,
                Timestamp::now(),
            );
            let owner = owner.clone();
            tokio::spawn(async move {
                let send = |target| send_with_retries(&recipients, target, &notice, &owner);
                join_all(recipients.targets.iter().map(send)).await;
                // If this fails, a restart only repeats the notice.
                blocking(move || fs::write(state.down_marker(peer), "").ok()).await;
            });
        }
    }
}

fn live_runs(home: &Home) -> NotifiedRuns {
    let mut runs = DeliveryState::all(home);
    runs.retain(|(state, _)| home.run_env(&state.run).exists());
    runs
}

/// The runs that are due a notice that `daemon` is down.
fn due(mut live: NotifiedRuns, daemon: DaemonKind, down_for: Duration) -> NotifiedRuns {
    live.retain(|(state, recipients)| {
        if down_for.is_zero() {
            fs::remove_file(state.down_marker(daemon)).ok();
        }
        down_for > recipients.silence.clamp(SOONEST, LATEST) && !state.down_marker(daemon).exists()
    });
    live
}

async fn answers(home: &Home, daemon: DaemonKind) -> bool {
    match daemon {
        DaemonKind::Executor => socket::call(home, &ListTurns).await.is_ok(),
        DaemonKind::Committee => socket::call(home, &GetCommitteeStatus(None)).await.is_ok(),
    }
}

async fn send_with_retries(
    recipients: &Recipients,
    target: &NotifyTarget,
    notice: &Notice,
    owner: &TreeOwner,
) {
    let mut tries = Retries::default();
    while let Err(failure) = recipients.send(target, notice, owner).await
        && let Some(wait) = tries.failed(target, notice, &failure)
    {
        sleep(wait).await;
    }
}
