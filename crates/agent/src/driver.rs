//! Running one turn of any agent, from its start until its last process has gone.

use std::future::pending;
use std::io::ErrorKind;
use std::pin::pin;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ralph_model::operator_env::missing_secret;
use ralph_model::settings::Protocol;
use ralph_model::step::{StepEnding, StepReading, StepResult};
use ralph_process::{
    Exit, Finish, JobControl, Log, ProcessTree, Program, SpawnError, TreeOwner, blocking,
    try_blocking,
};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::adapter::acp;
use crate::event::AgentEvent;
use crate::launch;
use crate::outage::{AgentError, ApparentEnding, Cause, Evidence, file_changes};
use crate::output_reader::OutputReader;
use crate::prepare::prepare;
use crate::refusals::Traces;
use crate::transcript::Transcript;
use crate::turn::Turn;

/// After its final event an agent has this long to exit by itself, and then [`KILL_GRACE`] from TERM to KILL.
const EXIT_GRACE: Duration = Duration::from_millis(2500);
const KILL_GRACE: Duration = Duration::from_secs(2);
/// How long an ACP agent has to answer a cancellation, or to exit once it has closed the connection.
const ACP_GRACE: Duration = Duration::from_millis(500);

/// Why the driver stopped waiting.
enum Stop {
    Exited,
    /// The agent has sent its final event, but has not exited.
    Lingered,
    /// The ACP client has finished.
    SessionClosed(Option<AgentError>),
    Interrupted(StepEnding),
}

/// Starts agents for one step.
pub struct AgentRunner<'a> {
    pub owner: &'a TreeOwner,
    pub job_control: &'a JobControl,
    pub readings: &'a watch::Sender<StepReading>,
}

impl AgentRunner<'_> {
    /// Starts the agent once. Every process that it started has gone on return.
    pub async fn run(&self, turn: &Turn) -> (StepResult, Transcript) {
        let began = Instant::now();
        let log = Log::open(&turn.log, &turn.mask)
            .await
            .inspect_err(|error| tracing::warn!(%error, "a turn has no log"))
            .ok();
        let unprepared = turn.clone();
        let prepared = blocking(move || prepare(unprepared)).await;
        let mut transcript = Transcript::new(turn);
        for notice in prepared.notices {
            transcript.apply(AgentEvent::Notice(notice), Timestamp::now());
        }
        let mut reader = OutputReader::new(transcript, &prepared.turn.env, log, self.readings);
        let program = launch::program(&prepared.turn, nix::unistd::geteuid().is_root());
        let ending = match &prepared.prompt_files {
            Ok(_) => self.drive(&prepared.turn, &program, &mut reader).await,
            Err(error) => unanswered(
                Cause::NeedsPerson,
                &format!("the prompt cannot be written to the temporary folder: {error}"),
            ),
        };
        reader.transcript.log_ending(&ending);
        let transcript = reader.close().await;
        let mut result = StepResult {
            usage: transcript.meter.final_usage(),
            quota_usage: transcript.quota_usage,
            ..StepResult::new(ending, began.elapsed())
        };
        if turn.policy.sandbox.is_some() {
            let (turn, absent, output) = (prepared.turn, prepared.absent, transcript.all_output());
            result = blocking(move || {
                let traces = Traces {
                    output: &output,
                    command: "",
                    refused_hosts: program.refused_hosts(),
                };
                result.refusals = traces.refusals(&turn.policy, &turn.env, &turn.dir);
                result.was_denied_write = traces.show_denied_write();
                result.notices = absent.set_aside();
                result
            })
            .await;
        }
        (result, transcript)
    }

    async fn drive(
        &self,
        turn: &Turn,
        program: &Program,
        reader: &mut OutputReader<'_>,
    ) -> StepEnding {
        if let Some(variable) = turn.agent.words().find_map(|word| missing_secret(word)) {
            let why = format!(
                "a secret in the agent's command is no longer stored; set {variable} to it, and resume"
            );
            return unanswered(Cause::NeedsPerson, &why);
        }

        let start = Timestamp::now();
        let began = Instant::now();
        let mut tree = match ProcessTree::spawn(self.owner, program, self.job_control).await {
            Ok(tree) => tree,
            Err(error) => return not_started(&error),
        };
        let shim = self.job_control.shim();
        let stop = self.wait_for_stop(&mut tree, turn, reader).await;
        let lasted = began.elapsed();
        let shim = shim.filter(|_| !matches!(stop, Stop::Interrupted(_)));
        let exit = reader.until(end(tree, shim)).await;
        reader.detach().await;

        let transcript = &mut reader.transcript;
        let now = Timestamp::now();
        match stop {
            _ if exit.is_over_limit() => {
                return StepEnding::failed(format!("{} {exit}", turn.agent.name));
            }
            // Half of `stall` is enough, since the committee's clock starts a little before this one.
            Stop::Interrupted(ending)
                if ending == StepEnding::TimedOut || lasted >= turn.stall / 2 =>
            {
                let evidence = transcript.evidence(ApparentEnding::Interrupted(ending), turn, exit);
                return classify(*evidence, turn, start).await;
            }
            Stop::Interrupted(ending) => return ending,
            Stop::Exited => transcript.exited(exit, now),
            Stop::SessionClosed(Some(failure)) => {
                transcript.apply(AgentEvent::Failed(failure), now)
            }
            Stop::SessionClosed(None) | Stop::Lingered => {}
        }
        match transcript.outcome(turn, exit) {
            Ok(message) => StepEnding::Finished { message },
            Err(evidence) => classify(*evidence, turn, start).await,
        }
    }

    /// Gives the agent its prompt, and reads its output until it is time to end the tree.
    async fn wait_for_stop(
        &self,
        tree: &mut ProcessTree,
        turn: &Turn,
        reader: &mut OutputReader<'_>,
    ) -> Stop {
        let is_acp = turn.agent.protocol == Protocol::Acp;
        let cancel = CancellationToken::new();
        let lines = reader.attach(tree);
        let stdin = tree.stdin.take();
        // Only an ACP session ever returns.
        let mut session = pin!(async {
            match stdin {
                Some(stdin) if is_acp => {
                    let readings = self.readings.subscribe();
                    return acp::client::run_session(turn, stdin, lines, readings, &cancel).await;
                }
                // An agent need not read its prompt.
                Some(mut stdin) if launch::prompt_argument(turn).is_none() => {
                    stdin.write_all(turn.prompt.as_bytes()).await.ok();
                }
                unused => drop(unused),
            }
            pending().await
        });
        let first = async {
            tokio::select! {
                biased;
                finish = tree.wait() => match finish {
                    Finish::Exited(_) => Stop::Exited,
                    Finish::Cancelled => Stop::Interrupted(StepEnding::Cancelled),
                    Finish::TimedOut => Stop::Interrupted(StepEnding::TimedOut),
                },
                () = self.exit_overdue() => Stop::Lingered,
                failure = &mut session => Stop::SessionClosed(failure),
            }
        };
        let stop = reader.until(first).await;
        reader.drain().await;
        let finished = reader.transcript.is_finished();
        match stop {
            Stop::Exited => reader.program_exited(),
            Stop::Interrupted(_) if finished => return Stop::Lingered,
            Stop::Interrupted(_) if is_acp => {
                cancel.cancel();
                reader.until(timeout(ACP_GRACE, session)).await.ok();
            }
            Stop::SessionClosed(None) if !finished => {
                // If the agent is dying, its own exit says why.
                let exit = reader.until(timeout(ACP_GRACE, tree.exited())).await;
                if exit.is_err() {
                    let name = &turn.agent.name;
                    let why = format!("{name} broke off the ACP conversation without a result");
                    return Stop::SessionClosed(Some(AgentError::new(&why)));
                }
            }
            _ => {}
        }
        stop
    }

    /// Returns [`EXIT_GRACE`] after a final event that stays final.
    async fn exit_overdue(&self) {
        let mut readings = self.readings.subscribe();
        let mut finished_is =
            async |value| drop(readings.wait_for(|it| it.finished == value).await);
        loop {
            finished_is(true).await;
            tokio::select! {
                () = self.job_control.sleep(EXIT_GRACE) => return,
                () = finished_is(false) => {}
            }
        }
    }
}

/// Ends the tree. Given its shim, kills it after [`KILL_GRACE`], which is for an agent that has given its result.
async fn end(tree: ProcessTree, shim: Option<u32>) -> Exit {
    let mut ended = pin!(tree.end());
    let hurry = async {
        sleep(KILL_GRACE).await;
        let left = try_blocking(move || shim.and_then(ralph_process::sample)).await;
        let processes = left.iter().flatten().flat_map(|left| &left.processes);
        let kills = Vec::from_iter(processes.map(|process| ralph_process::kill(process.pid)));
        futures_util::future::join_all(kills).await;
    };
    tokio::select! {
        exit = &mut ended => exit,
        () = hurry => ended.await,
    }
}

/// Decides whether a turn with no clear result finished, failed or met an outage.
async fn classify(mut evidence: Evidence, turn: &Turn, start: Timestamp) -> StepEnding {
    let tz = turn.env.get("TZ").map(str::to_owned);
    let dir = turn.dir.clone();
    let log = turn.log.clone();
    // Time zones are read from disk too.
    try_blocking(move || {
        let zone = TimeZone::try_system_with_tz_env(tz.as_deref().map(str::as_bytes))
            .unwrap_or(TimeZone::UTC);
        let ending = evidence.ending(Timestamp::now(), &zone);
        // The files are searched only if they could make a difference.
        let may_differ = matches!(ending, StepEnding::Out(_)) && !evidence.worked;
        if may_differ && file_changes::any_since(start, &dir, &log) {
            evidence.worked = true;
            return evidence.ending(Timestamp::now(), &zone);
        }
        ending
    })
    .await
    .unwrap_or_else(|error| StepEnding::failed(error.to_string()))
}

fn not_started(error: &SpawnError) -> StepEnding {
    use ErrorKind::{ArgumentListTooLong, ExecutableFileBusy, OutOfMemory, WouldBlock};
    let cause = match error {
        SpawnError::Cancelled => return StepEnding::Cancelled,
        SpawnError::Io(cause) => match cause.kind() {
            ArgumentListTooLong => Cause::Work,
            WouldBlock | OutOfMemory | ExecutableFileBusy => Cause::Transient,
            _ => Cause::NeedsPerson,
        },
        _ => Cause::NeedsPerson,
    };
    unanswered(cause, &error.to_string())
}

fn unanswered(cause: Cause, why: &str) -> StepEnding {
    AgentError::of(cause, why).classify(false, Timestamp::now(), &TimeZone::UTC)
}
