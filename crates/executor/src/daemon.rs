//! The executor's process: starting up, the main loop with its heartbeat, and shutting down when
//! idle or asked to.

mod cleanup;
mod committee_watchdog;
mod crash_marker;
mod feed;
mod queue_host;
mod registry;
mod requests;
mod step_requests;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use committee_watchdog::{CommitteePresence, CommitteeWatchdog};
use feed::Pulse;
use queue_host::QueueHost;
use ralph_ipc::daemon::{DaemonSignal, Health, Host, RestartedBy};
use ralph_ipc::socket::{Connection, Listener};
use ralph_ipc::{DaemonKind, Home};
use ralph_process::TreeOwner;
use ralph_queue::Queue;
use registry::Registry;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::live_turns::LiveTurns;
use crate::notices::Dispatcher;
use crate::shared::Shared;
use crate::shared_limits::SharedLimits;
use crate::step_socket::ConfinedStep;
use crate::store::Journal;
use crate::{blocking, disk, failpoint};

/// How long a self-started executor stays with nothing to do, in case another command follows.
const LINGER: Duration = Duration::from_secs(2);
/// How much longer it waits for a committee that is not there to read the last records.
const LINGER_FOR_COMMITTEE: Duration = Duration::from_secs(10);
/// How long runs get to shut down: enough to end a process tree (five seconds) and release the
/// checkout.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);
/// The most bytes of how a person has reached Ralph, for the log.
const MAX_VIA: usize = 200;

/// What the main loop and every connection share.
struct Daemon {
    shared: Arc<Shared>,
    runs: Registry,
    queue: Queue,
    committee_presence: watch::Sender<CommitteePresence>,
    pulse: watch::Sender<Pulse>,
    /// How many requests are being answered, followers aside.
    requests: watch::Sender<usize>,
}

pub async fn serve(home: Home, mut host: Host) -> Result<()> {
    let served = serve_until_shutdown(&home, &mut host).await;
    // These block, but nothing else runs any more, and an exit must not wait for a free thread.
    if served.is_err() {
        // If the journal failed for lack of space, the next executor has room to say so.
        disk::free_reserve(&home);
    } else {
        crash_marker::note_clean_exit(&home);
    }
    served
}

async fn serve_until_shutdown(home: &Home, host: &mut Host) -> Result<()> {
    let opened = home.clone();
    let restarted_by = host.restarted_by;
    let (journal, limits, crashed) = blocking(move || {
        failpoint::arm(&opened);
        disk::check(&opened, opened.root());
        opened
            .link_binary()
            .context("cannot put `ralph` on agents' PATH")?;
        let journal = Arc::new(Journal::open(&opened)?);
        let limits = SharedLimits::open(&journal)?;
        Ok((
            journal,
            limits,
            crash_marker::note_start(&opened, restarted_by),
        ))
    })
    .await?;
    let (opened, store) = (home.clone(), journal.archive.store().clone());
    let (queue, queue_driver) = blocking(move || Queue::open(&opened, &store)).await?;
    let (failed, mut failures) = mpsc::unbounded_channel();
    let owner = TreeOwner::new(home.root(), DaemonKind::Executor.name());
    let shutdown = CancellationToken::new();
    let notices = Dispatcher::new(
        home.clone(),
        journal.clone(),
        owner.clone(),
        shutdown.clone(),
    );
    let (step_clients, from_steps) = mpsc::unbounded_channel();
    let shared = Arc::new(Shared {
        home: home.clone(),
        journal,
        limits,
        owner,
        turns: LiveTurns::default(),
        step_clients,
        notices: Arc::new(notices),
        supervised: watch::Sender::new(false),
        suspects: Arc::new(Semaphore::new(1)),
        shutdown,
    });
    let daemon = Arc::new(Daemon {
        runs: Registry::new(shared.clone(), queue.clone(), failed),
        queue,
        shared,
        committee_presence: watch::Sender::default(),
        pulse: watch::Sender::default(),
        requests: watch::Sender::default(),
    });
    daemon.runs.recover(crashed).await?;
    let listener = Listener::bind(home, DaemonKind::Executor)
        .await
        .context("cannot open the executor's socket")?;
    (host.report)(Health::Ready);
    tracing::info!("the executor is ready");

    let mut clients = JoinSet::new();
    let mut watchdog = CommitteeWatchdog::new(home.clone(), host.restarted_by);
    tokio::select! {
        () = main_loop(&daemon, host, &listener, &mut clients, &mut watchdog) => {}
        () = serve_steps(&daemon, from_steps) => {}
        () = cleanup::run_periodically(daemon.shared.clone()) => {}
        Err(error) = queue_driver.run(QueueHost(daemon.clone()), daemon.shared.journal.synced()) => return Err(error),
        Some(error) = failures.recv() => return Err(error),
    }

    tracing::info!("the executor is shutting down");
    (host.report)(Health::Stopping);
    drop(listener);
    let committee = *daemon.committee_presence.borrow();
    watchdog.shut_down(committee).await;
    daemon.shared.shutdown.cancel();
    daemon.pulse.send_modify(|pulse| pulse.goodbye = true);
    timeout(SHUTDOWN_TIMEOUT, daemon.runs.all_gone())
        .await
        .context("a run did not shut down in time")?;
    timeout(Duration::from_secs(1), clients.join_all())
        .await
        .ok();
    daemon.shared.notices.close().await;
    failures.try_recv().map_or(Ok(()), Err)
}

/// Answers the clients that have come through the sockets of confined steps.
async fn serve_steps(
    daemon: &Arc<Daemon>,
    mut arriving: mpsc::UnboundedReceiver<(Connection, ConfinedStep)>,
) {
    let mut clients = JoinSet::new();
    while let Some((client, step)) = arriving.recv().await {
        while clients.try_join_next().is_some() {}
        clients.spawn(requests::serve(daemon.clone(), client, Some(step)));
    }
}

async fn main_loop(
    daemon: &Arc<Daemon>,
    host: &mut Host,
    listener: &Listener,
    clients: &mut JoinSet<()>,
    watchdog: &mut CommitteeWatchdog,
) {
    let mut committee_presence = daemon.committee_presence.subscribe();
    let mut requests = daemon.requests.subscribe();
    let mut runs = daemon.runs.count();
    let mut queue_has_work = daemon.queue.has_work();
    let mut silences = daemon.shared.journal.silence();
    let mut notices = daemon.shared.notices.active();
    let mut last_beat = Instant::now();
    let mut last_alive = Instant::now();
    let mut idle_since = Instant::now();
    loop {
        let now = Instant::now();
        let silence = *silences.borrow_and_update();
        if now >= last_beat + silence / 4 {
            last_beat = now;
            // Silence is counted in beats, so that the committee is not blamed for time in which
            // this process was suspended.
            daemon
                .committee_presence
                .send_modify(|committee| committee.silent_for += silence / 4);
            daemon.pulse.send_modify(|pulse| pulse.beats += 1);
        }
        let alive_at = host.alive_every.map(|every| last_alive + every);
        if alive_at.is_some_and(|at| now >= at) {
            last_alive = now;
            (host.report)(Health::Alive);
        }
        let committee = *committee_presence.borrow_and_update();
        let present = committee.is_present(silence);
        daemon
            .shared
            .supervised
            .send_if_modified(|was| std::mem::replace(was, present) != present);
        let has_runs = *runs.borrow_and_update() > 0;
        let check_at = watchdog.check(&committee, has_runs).await;
        let is_queued = *queue_has_work.borrow_and_update();
        if watchdog.has_given_up() {
            return tracing::error!(
                "the committee cannot use its store, and no run advances without it"
            );
        }

        let busy = has_runs || is_queued || (present && committee.busy);
        let read_all = committee.cursor >= *daemon.shared.journal.synced().borrow();
        let linger = if read_all {
            LINGER
        } else {
            LINGER + LINGER_FOR_COMMITTEE
        };
        let unfinished = *requests.borrow_and_update() + *notices.borrow_and_update();
        let may_exit = host.restarted_by == RestartedBy::Peer && !busy && unfinished == 0;
        if may_exit && now >= idle_since + linger {
            return;
        }

        let exit_at = may_exit.then_some(idle_since + linger);
        let alive_at = host.alive_every.map(|every| last_alive + every);
        let wake = [exit_at, alive_at, check_at]
            .into_iter()
            .flatten()
            .fold(last_beat + silence / 4, Instant::min);
        tokio::select! {
            connection = listener.accept() => drop(clients.spawn(requests::serve(daemon.clone(), connection, None))),
            Some(_) = clients.join_next() => {}
            signal = host.signals.recv() => match signal {
                Some(DaemonSignal::Reload) => daemon.runs.reload().await,
                Some(DaemonSignal::Stop) | None => return,
            },
            () = daemon.shared.shutdown.cancelled() => return,
            _ = committee_presence.changed() => {}
            _ = requests.changed(), if !busy => {}
            _ = notices.changed(), if !busy => {}
            _ = runs.changed() => {}
            Ok(()) = queue_has_work.changed() => {}
            _ = silences.changed() => {}
            () = sleep_until(wake) => {}
        }
        if busy {
            idle_since = Instant::now();
        }
    }
}
