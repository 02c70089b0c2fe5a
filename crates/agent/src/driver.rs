//! Running one turn of any agent, from its start until its last process has gone.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ralph_ipc::turn::{Outage, OutageKind};
use ralph_process::{Exit, Leash, Log, Owner, SpawnError, Tree};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::adapter::{self, Wire, acp};
use crate::event::Event;
use crate::listener::Listener;
use crate::meter::Meter;
use crate::outage::{Cause, Evidence, Failure};
use crate::prepare::prepare;
use crate::transcript::Transcript;
use crate::{Ending, Pulse, Report, Turn, launch};

/// After its final event an agent has this long to exit by itself, and then [`LAST_GRACE`] from TERM to KILL.
const LINGER: Duration = Duration::from_millis(2500);
const LAST_GRACE: Duration = Duration::from_secs(2);
/// How long an ACP agent has to answer a cancellation, or to exit once it has hung up.
const COURTESY: Duration = Duration::from_millis(500);

/// Why the driver stopped waiting.
enum Stop {
    Exited,
    /// It has not exited since its final event.
    Lingered,
    /// The ACP client has finished.
    HungUp(Option<Failure>),
    Interrupted(Ending),
}

/// Runs one turn. Every process that it started has gone on return.
pub async fn run(turn: &Turn, owner: &Owner, leash: &Leash, pulse: &watch::Sender<Pulse>) -> Report {
    let log =
        Log::open(&turn.log).await.inspect_err(|error| tracing::warn!(%error, "a turn has no log")).ok();
    let prepared = prepare(turn).await;
    let (turn, adapter) = (&prepared.turn, adapter::of(turn.agent.protocol));
    let program = launch::program(turn, adapter.as_ref(), nix::unistd::geteuid().is_root());
    let mut listener = Listener::new(Transcript::new(adapter, &turn.dir), &turn.env, log, pulse);
    listener.transcript.meter = Meter::new(&turn.agent);
    for notice in prepared.notices {
        listener.transcript.apply(Event::Notice(notice), Timestamp::now());
    }
    let ending = match Tree::spawn(owner, &program, leash).await {
        Ok(tree) => drive(tree, turn, leash, pulse, &mut listener).await,
        Err(error) => unstarted(&error),
    };
    listener.transcript.note(&ending);
    let report =
        Report { ending, usage: listener.transcript.meter.usage(), allowance: listener.transcript.allowance };
    listener.close().await;
    report
}

async fn drive(
    mut tree: Tree,
    turn: &Turn,
    leash: &Leash,
    pulse: &watch::Sender<Pulse>,
    listener: &mut Listener<'_>,
) -> Ending {
    let shim = leash.shim();
    let stop = attend(&mut tree, turn, leash, pulse, listener).await;
    let exit = listener.until(end(tree, shim.filter(|_| !matches!(stop, Stop::Interrupted(_))))).await;
    listener.detach().await;

    let transcript = &mut listener.transcript;
    match stop {
        Stop::Interrupted(ending) => return ending,
        Stop::Exited => transcript.exited(exit, Timestamp::now()),
        Stop::HungUp(Some(failure)) => transcript.apply(Event::Failed(failure), Timestamp::now()),
        Stop::HungUp(None) | Stop::Lingered => {}
    }
    match transcript.outcome(turn, exit) {
        Ok(message) => Ending::Finished { message },
        Err(evidence) => judge(*evidence, turn).await,
    }
}

/// Gives the agent its prompt, and listens until it is time to end the tree.
async fn attend(
    tree: &mut Tree,
    turn: &Turn,
    leash: &Leash,
    pulse: &watch::Sender<Pulse>,
    listener: &mut Listener<'_>,
) -> Stop {
    let (wire, cancel) = (listener.transcript.wire(), CancellationToken::new());
    let heard = listener.attach(tree);
    let mut talking = pin!(talk(wire, turn, tree.stdin.take(), heard, &cancel));
    let first = async {
        tokio::select! {
            biased;
            _ = tree.exited() => Stop::Exited,
            () = leash.cancelled() => Stop::Interrupted(Ending::Cancelled),
            () = leash.sleep(turn.limit) => Stop::Interrupted(Ending::TimedOut),
            () = lingered(pulse.subscribe(), leash) => Stop::Lingered,
            failure = &mut talking => Stop::HungUp(failure),
        }
    };
    let stop = listener.until(first).await;
    listener.drain().await;
    let finished = listener.transcript.is_finished();
    match stop {
        Stop::Exited => listener.program_exited(),
        Stop::Interrupted(_) if finished => return Stop::Lingered,
        Stop::Interrupted(_) if wire == Wire::Acp => {
            cancel.cancel();
            listener.until(timeout(COURTESY, talking)).await.ok();
        }
        Stop::HungUp(None) if !finished => {
            // If it is dying, its own exit says why.
            let exit = listener.until(timeout(COURTESY, tree.exited())).await;
            if exit.is_err() {
                let words = format!("{} broke off the ACP conversation without a result", turn.agent.name);
                return Stop::HungUp(Some(Failure::of(Cause::Work, &words)));
            }
        }
        _ => {}
    }
    stop
}

/// Only an ACP conversation ever returns.
async fn talk(
    wire: Wire,
    turn: &Turn,
    stdin: Option<pipe::Sender>,
    heard: mpsc::UnboundedReceiver<String>,
    cancel: &CancellationToken,
) -> Option<Failure> {
    match stdin {
        Some(stdin) if wire == Wire::Acp => return acp::client::converse(turn, stdin, heard, cancel).await,
        // An agent need not read its prompt.
        Some(mut stdin) if launch::prompt_argument(turn).is_none() => {
            stdin.write_all(turn.prompt.as_bytes()).await.ok();
        }
        unused => drop(unused),
    }
    pending().await
}

/// Returns [`LINGER`] after a final event that stays final.
async fn lingered(mut pulse: watch::Receiver<Pulse>, leash: &Leash) {
    let mut turns = async |finished| drop(pulse.wait_for(|pulse| pulse.finished == finished).await);
    loop {
        turns(true).await;
        tokio::select! {
            () = leash.sleep(LINGER) => return,
            () = turns(false) => {}
        }
    }
}

/// Ends the tree. Given its shim, cuts the usual grace short: the agent has had its say.
async fn end(tree: Tree, shim: Option<u32>) -> Exit {
    let mut ended = pin!(tree.end());
    let hurry = async {
        sleep(LAST_GRACE).await;
        let left = spawn_blocking(move || shim.and_then(ralph_process::sample)).await.ok().flatten();
        let kills =
            left.iter().flat_map(|left| &left.processes).map(|process| ralph_process::kill(process.pid));
        futures_util::future::join_all(kills.collect::<Vec<_>>()).await;
    };
    tokio::select! {
        exit = &mut ended => exit,
        () = hurry => ended.await,
    }
}

async fn judge(evidence: Evidence, turn: &Turn) -> Ending {
    let tz = turn.env.get("TZ").map(str::to_owned);
    // Time zones are read from disk.
    let judged = spawn_blocking(move || {
        let zone =
            TimeZone::try_system_with_tz_env(tz.as_deref().map(str::as_bytes)).unwrap_or(TimeZone::UTC);
        evidence.ending(Timestamp::now(), &zone)
    });
    judged.await.unwrap_or_else(|error| Ending::Failed { reason: error.to_string() })
}

fn unstarted(error: &SpawnError) -> Ending {
    let is_shortage = |cause: &io::Error| {
        matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::OutOfMemory | ErrorKind::ExecutableFileBusy)
    };
    let kind = match error {
        SpawnError::Cancelled => return Ending::Cancelled,
        SpawnError::Io(cause) if cause.kind() == ErrorKind::ArgumentListTooLong => {
            return Ending::Failed { reason: error.to_string() };
        }
        SpawnError::Io(cause) if is_shortage(cause) => OutageKind::Passing,
        _ => OutageKind::NeedsPerson,
    };
    Ending::Out(Outage { kind, message: ralph_ipc::text::line(&error.to_string(), 600) })
}
