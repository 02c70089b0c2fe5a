//! Each daemon's watch for the other's absence, which no journal can record.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::request::{GetCommitteeStatus, ListTurns};
use ralph_ipc::{DaemonKind, Home, socket};
use ralph_model::RunId;
use ralph_model::notify::Target;
use ralph_process::Owner;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use crate::{Audience, Mailbox, Notice, Tries};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// A daemon is missing after a run's own silence, but not before a restart could have brought it back.
const SOONEST: Duration = Duration::from_secs(4);
const LATEST: Duration = Duration::from_secs(30);

/// Tells each live run's audience when the daemon that is not `own` stays away, once for each absence.
pub async fn look_out(home: Home, own: DaemonKind) -> Infallible {
    let other = if own == DaemonKind::Executor {
        DaemonKind::Committee
    } else {
        DaemonKind::Executor
    };
    let owner = Owner::new(home.root(), own.name());
    // Counted in looks, so that time in which this process stood still is not held against the other.
    let mut away = Duration::ZERO;
    // The runs that are being told of this absence. A mailbox notes it only afterwards, so no crash loses the notice.
    let mut in_flight = BTreeSet::<RunId>::new();
    loop {
        sleep(LOOK_EVERY).await;
        let place = home.clone();
        let live = spawn_blocking(move || live_mailboxes(&place))
            .await
            .unwrap_or_default();
        if live.is_empty() {
            away = Duration::ZERO;
            continue;
        }
        away = match timeout(LOOK_EVERY, answers(&home, other)).await {
            Ok(true) => Duration::ZERO,
            Ok(false) => away + LOOK_EVERY,
            Err(_) => away + LOOK_EVERY * 2,
        };
        if away.is_zero() {
            in_flight.clear();
        }
        let unaware = spawn_blocking(move || unaware(live, other, away))
            .await
            .unwrap_or_default();
        for (mailbox, audience) in unaware {
            if in_flight.insert(mailbox.run.clone()) {
                tokio::spawn(tell_all(mailbox, audience, other, away, owner.clone()));
            }
        }
    }
}

async fn tell_all(
    mailbox: Mailbox,
    audience: Audience,
    daemon: DaemonKind,
    away: Duration,
    owner: Owner,
) {
    let notice = Notice::missing(
        daemon,
        away,
        &mailbox.run,
        &audience.project,
        Timestamp::now(),
    );
    let tell = |target: &Target| {
        insist(
            audience.clone(),
            target.clone(),
            notice.clone(),
            owner.clone(),
        )
    };
    audience
        .targets
        .iter()
        .map(tell)
        .collect::<JoinSet<_>>()
        .join_all()
        .await;
    spawn_blocking(move || mailbox.note_missing(daemon))
        .await
        .ok();
}

fn live_mailboxes(home: &Home) -> Vec<(Mailbox, Audience)> {
    Mailbox::all(home)
        .into_iter()
        .filter(|(mailbox, _)| home.run_env(&mailbox.run).exists())
        .collect()
}

/// Those who have yet to be told that `daemon` is missing.
fn unaware(
    mut live: Vec<(Mailbox, Audience)>,
    daemon: DaemonKind,
    away: Duration,
) -> Vec<(Mailbox, Audience)> {
    live.retain(|(mailbox, audience)| {
        if away.is_zero() {
            mailbox.note_present(daemon);
        }
        away > audience.silence.clamp(SOONEST, LATEST) && !mailbox.knows_missing(daemon)
    });
    live
}

async fn answers(home: &Home, daemon: DaemonKind) -> bool {
    match daemon {
        DaemonKind::Executor => socket::call(home, &ListTurns).await.is_ok(),
        DaemonKind::Committee => socket::call(home, &GetCommitteeStatus(None)).await.is_ok(),
    }
}

async fn insist(audience: Audience, target: Target, notice: Notice, owner: Owner) {
    let mut tries = Tries::default();
    while let Err(failure) = audience.tell(&target, &notice, &owner).await
        && let Some(wait) = tries.failed(&target, &notice, &failure)
    {
        sleep(wait).await;
    }
}
