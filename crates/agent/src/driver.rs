//! Running one turn of any agent, from its start until its last process has gone.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ralph_model::env::missing_secret;
use ralph_model::step::{StepEnding, StepReading, StepResult};
use ralph_process::{Exit, Finish, Leash, Log, Owner, SpawnError, Tree};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::adapter::{self, acp};
use crate::event::Event;
use crate::launch;
use crate::outage::{Cause, Close, Evidence, Failure, file_changes};
use crate::output_reader::Listener;
use crate::prepare::prepare;
use crate::transcript::{Heard, Transcript};
use crate::transport::Wire;
use crate::turn::Turn;
use crate::usage::Meter;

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
    Interrupted(StepEnding),
}

/// Starts the agent once. Every process that it started has gone on return.
pub async fn run(
    turn: &Turn,
    owner: &Owner,
    leash: &Leash,
    pulse: &watch::Sender<StepReading>,
) -> (StepResult, Heard) {
    let began = Instant::now();
    let log = Log::open(&turn.log, &turn.mask)
        .await
        .inspect_err(|error| tracing::warn!(%error, "a turn has no log"))
        .ok();
    let prepared = prepare(turn).await;
    let transcript = Transcript::new(adapter::of(turn.agent.protocol), &turn.dir)
        .expecting(turn.reply, &turn.prompt)
        .masking(&turn.mask);
    let mut listener = Listener::new(transcript, &prepared.turn.env, log, pulse);
    listener.transcript.meter = Meter::new(&turn.agent);
    for notice in prepared.notices {
        listener
            .transcript
            .apply(Event::Notice(notice), Timestamp::now());
    }
    let ending = match &prepared.attachment {
        Ok(_) => drive(&prepared.turn, owner, leash, pulse, &mut listener).await,
        Err(error) => {
            let words = format!("the prompt cannot be written to the temporary folder: {error}");
            unanswered(&Failure::of(Cause::NeedsPerson, &words))
        }
    };
    listener.transcript.note(&ending);
    let result = StepResult {
        ending,
        usage: listener.transcript.meter.final_usage(),
        allowance: listener.transcript.allowance,
        elapsed: began.elapsed(),
        last_output: String::new(),
        was_unclear: false,
    };
    let heard = listener.transcript.heard();
    listener.close().await;
    (result, heard)
}

async fn drive(
    turn: &Turn,
    owner: &Owner,
    leash: &Leash,
    pulse: &watch::Sender<StepReading>,
    listener: &mut Listener<'_>,
) -> StepEnding {
    if let Some(variable) = turn
        .agent
        .command
        .iter()
        .chain(&turn.agent.args)
        .find_map(|word| missing_secret(word))
    {
        let words = format!(
            "a secret in the agent's command is no longer stored; set {variable} to it, and resume"
        );
        return unanswered(&Failure::of(Cause::NeedsPerson, &words));
    }
    let adapter = adapter::of(turn.agent.protocol);
    let program = launch::program(turn, adapter.as_ref(), nix::unistd::geteuid().is_root());
    let start = Timestamp::now();
    let began = Instant::now();
    let mut tree = match Tree::spawn(owner, &program, leash).await {
        Ok(tree) => tree,
        Err(error) => return unstarted(&error),
    };
    let shim = leash.shim();
    let stop = attend(&mut tree, turn, leash, pulse, listener).await;
    let lasted = began.elapsed();
    let exit = listener
        .until(end(
            tree,
            shim.filter(|_| !matches!(stop, Stop::Interrupted(_))),
        ))
        .await;
    listener.detach().await;

    let transcript = &mut listener.transcript;
    match stop {
        // The committee's clock starts a little before this one.
        Stop::Interrupted(ending) if ending == StepEnding::TimedOut || lasted >= turn.stall / 2 => {
            return judge(
                *transcript.evidence(Close::Interrupted(ending), turn, exit),
                turn,
                start,
            )
            .await;
        }
        Stop::Interrupted(ending) => return ending,
        Stop::Exited => transcript.exited(exit, Timestamp::now()),
        Stop::HungUp(Some(failure)) => transcript.apply(Event::Failed(failure), Timestamp::now()),
        Stop::HungUp(None) | Stop::Lingered => {}
    }
    match transcript.outcome(turn, exit) {
        Ok(message) => StepEnding::Finished { message },
        Err(evidence) => judge(*evidence, turn, start).await,
    }
}

/// Gives the agent its prompt, and listens until it is time to end the tree.
async fn attend(
    tree: &mut Tree,
    turn: &Turn,
    leash: &Leash,
    pulse: &watch::Sender<StepReading>,
    listener: &mut Listener<'_>,
) -> Stop {
    let wire = listener.transcript.wire();
    let cancel = CancellationToken::new();
    let heard = listener.attach(tree);
    let mut talking = pin!(talk(
        wire,
        turn,
        tree.stdin.take(),
        heard,
        pulse.subscribe(),
        &cancel
    ));
    let first = async {
        tokio::select! {
            biased;
            finish = tree.wait() => match finish {
                Finish::Exited(_) => Stop::Exited,
                Finish::Cancelled => Stop::Interrupted(StepEnding::Cancelled),
                Finish::TimedOut => Stop::Interrupted(StepEnding::TimedOut),
            },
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
                let words = format!(
                    "{} broke off the ACP conversation without a result",
                    turn.agent.name
                );
                return Stop::HungUp(Some(Failure::new(&words)));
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
    pulse: watch::Receiver<StepReading>,
    cancel: &CancellationToken,
) -> Option<Failure> {
    match stdin {
        Some(stdin) if wire == Wire::Acp => {
            return acp::client::converse(turn, stdin, heard, pulse, cancel).await;
        }
        // An agent need not read its prompt.
        Some(mut stdin) if launch::prompt_argument(turn).is_none() => {
            stdin.write_all(turn.prompt.as_bytes()).await.ok();
        }
        unused => drop(unused),
    }
    pending().await
}

/// Returns [`LINGER`] after a final event that stays final.
async fn lingered(mut pulse: watch::Receiver<StepReading>, leash: &Leash) {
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
        let left = spawn_blocking(move || shim.and_then(ralph_process::sample))
            .await
            .ok()
            .flatten();
        let kills = left
            .iter()
            .flat_map(|left| &left.processes)
            .map(|process| ralph_process::kill(process.pid));
        futures_util::future::join_all(kills.collect::<Vec<_>>()).await;
    };
    tokio::select! {
        exit = &mut ended => exit,
        () = hurry => ended.await,
    }
}

async fn judge(mut evidence: Evidence, turn: &Turn, start: Timestamp) -> StepEnding {
    let tz = turn.env.get("TZ").map(str::to_owned);
    let dir = turn.dir.clone();
    let log = turn.log.clone();
    // Time zones are read from disk too.
    let judged = spawn_blocking(move || {
        let zone = TimeZone::try_system_with_tz_env(tz.as_deref().map(str::as_bytes))
            .unwrap_or(TimeZone::UTC);
        let ending = evidence.ending(Timestamp::now(), &zone);
        // The files are searched only if they could make a difference.
        if matches!(ending, StepEnding::Out(_))
            && !evidence.worked
            && file_changes::any_since(start, &dir, &log)
        {
            evidence.worked = true;
            return evidence.ending(Timestamp::now(), &zone);
        }
        ending
    });
    judged
        .await
        .unwrap_or_else(|error| StepEnding::failed(error.to_string()))
}

fn unstarted(error: &SpawnError) -> StepEnding {
    let is_shortage = |cause: &io::Error| {
        matches!(
            cause.kind(),
            ErrorKind::WouldBlock | ErrorKind::OutOfMemory | ErrorKind::ExecutableFileBusy
        )
    };
    let cause = match error {
        SpawnError::Cancelled => return StepEnding::Cancelled,
        SpawnError::Io(cause) if cause.kind() == ErrorKind::ArgumentListTooLong => Cause::Work,
        SpawnError::Io(cause) if is_shortage(cause) => Cause::Passing,
        _ => Cause::NeedsPerson,
    };
    unanswered(&Failure::of(cause, &error.to_string()))
}

fn unanswered(failure: &Failure) -> StepEnding {
    failure.classify(false, Timestamp::now(), &TimeZone::UTC)
}
