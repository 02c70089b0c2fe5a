//! Answering one client.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use ralph_ipc::request::{Access, ExecutorRequest, Refusal, Reply, Runs, Sender};
use ralph_ipc::socket::{self, Connection, Peer};
use ralph_ipc::{DaemonKind, Home, daemon};
use ralph_model::planning::Response;
use ralph_model::power::{Authority, Power};
use ralph_model::settings::RunOptions;
use ralph_model::status::{RunStatus, State};
use ralph_model::{Env, Event, RunId, VoteId, text};
use serde_json::{Value, to_value};

use super::{Daemon, feed};
use crate::blocking;
use crate::decide::Request;
use crate::driver::Command;

const MAX_GUIDANCE: usize = 2_000;
const MAX_VIA: usize = 200;

pub async fn serve(daemon: Arc<Daemon>, mut client: Connection) {
    if let Err(error) = converse(&daemon, &mut client).await
        && !error
            .downcast_ref::<socket::Error>()
            .is_some_and(socket::Error::is_gone)
    {
        tracing::warn!("dropped a client: {error:#}");
    }
}

async fn converse(daemon: &Arc<Daemon>, client: &mut Connection) -> Result<()> {
    let peer = client.peer()?;
    let request: ExecutorRequest = client.take_request().await?;
    if let ExecutorRequest::Follow { run, after } = request {
        client.send(&Reply::Ok(())).await?;
        let is_committee = usize::from(run.is_none() && is_committee(&daemon.shared.home, peer));
        daemon
            .attendance
            .send_modify(|committee| committee.following += is_committee);
        let followed = feed::follow(daemon, client, run, after).await;
        daemon
            .attendance
            .send_modify(|committee| committee.following -= is_committee);
        return followed;
    }

    daemon.requests.send_modify(|count| *count += 1);
    let reply = match admit(&daemon.shared.home, peer, request.access()).await {
        Ok(()) => answer(daemon, peer, request).await,
        Err(error) => {
            tracing::warn!("refused a request from process {}: {error}", peer.pid);
            Err(error)
        }
    };
    let sent = client
        .send(&reply.map_err(|error| Refusal(format!("{error:#}"))))
        .await;
    daemon.requests.send_modify(|count| *count -= 1);
    Ok(sent?)
}

fn is_committee(home: &Home, peer: Peer) -> bool {
    daemon::pid(home, DaemonKind::Committee) == Some(peer.pid)
}

async fn admit(home: &Home, peer: Peer, access: Access) -> Result<()> {
    let root = home.root().to_owned();
    let is_contained = || blocking(move || Ok(ralph_process::is_contained(peer.pid, &root)));
    match access {
        Access::Read => {}
        Access::Committee => ensure!(is_committee(home, peer), "only the committee may send this"),
        Access::Turn => ensure!(
            is_contained().await?,
            "this works only inside an agent's turn"
        ),
        Access::Control => {
            ensure!(
                !is_contained().await?,
                "an agent or a gate cannot control the runs that it is part of; to give up, end your final message \
                 with <blocked>why</blocked>"
            );
        }
    }
    Ok(())
}

async fn answer(daemon: &Arc<Daemon>, peer: Peer, request: ExecutorRequest) -> Result<Value> {
    let shared = daemon.shared.clone();
    let user = || blocking(move || Ok(peer.user()));
    Ok(match request {
        ExecutorRequest::Start {
            options,
            env,
            sender,
        } => start(daemon, *options, env, &sender).await?,
        ExecutorRequest::Status(runs) => to_value(status(daemon, runs).await?)?,
        ExecutorRequest::Events { run, after } => {
            to_value(blocking(move || shared.journal.archive.records(Some(&run), after)).await?)?
        }
        ExecutorRequest::Journal { after } => {
            to_value(blocking(move || shared.journal.archive.records(None, after)).await?)?
        }
        ExecutorRequest::Activity => to_value(shared.turns.activity())?,
        ExecutorRequest::Override {
            run,
            power,
            story,
            reason,
            env,
            sender,
        } => {
            let request = Request {
                id: VoteId::random(),
                power,
                story,
                user: user().await?,
                reason: logged_reason(&sender, &reason),
                response: None,
                subject: sender.subject.map(|subject| *subject),
            };
            to_value(
                daemon
                    .runs
                    .ask(&run, |answer| {
                        Command::Override(request.into(), env, answer)
                    })
                    .await?,
            )?
        }
        ExecutorRequest::Recovery { run } => {
            to_value(daemon.runs.ask(&run, Command::Recovery).await?)?
        }
        ExecutorRequest::Guide { run, text, sender } => {
            ensure!(
                text.len() <= MAX_GUIDANCE,
                "guidance goes into every prompt, so it is limited to {MAX_GUIDANCE} bytes; put the rest in a file, \
                 and name that"
            );
            let via = via(&sender)
                .map(|via| format!(" ({via})"))
                .unwrap_or_default();
            guide(
                daemon,
                &run,
                Authority::Operator {
                    user: user().await? + &via,
                },
                &text,
            )
            .await?
        }
        ExecutorRequest::Answer {
            run,
            text,
            env,
            sender,
        } => {
            respond(
                daemon,
                &run,
                user().await?,
                sender,
                Response::Words(text::printable(text.trim())),
                env,
            )
            .await?
        }
        ExecutorRequest::Approve { run, env, sender } => {
            respond(daemon, &run, user().await?, sender, Response::Approval, env).await?
        }
        ExecutorRequest::Emit {
            run,
            turn,
            hat,
            signal,
        } => to_value(
            daemon
                .runs
                .ask(&run, |answer| Command::Emit(turn, hat, signal, answer))
                .await?,
        )?,
        ExecutorRequest::Note { run, turn, note } => to_value(
            daemon
                .runs
                .ask(&run, |answer| Command::Think(turn, Box::new(note), answer))
                .await?,
        )?,
        ExecutorRequest::Advise { run, member, text } => {
            guide(daemon, &run, Authority::Member(member), &text).await?
        }
        ExecutorRequest::PauseStuck { run, reason } => {
            note(daemon, &run, Event::PauseStuck { reason }).await?
        }
        ExecutorRequest::Spent { run, member, usage } => {
            note(daemon, &run, Event::MemberSpent { member, usage }).await?
        }
        ExecutorRequest::VoteWaiting { run, wait } => {
            note(daemon, &run, Event::VoteWaiting { wait }).await?
        }
        ExecutorRequest::MemberOut {
            run,
            member,
            agent,
            message,
        } => {
            note(
                daemon,
                &run,
                Event::MemberOut {
                    member,
                    agent,
                    message,
                },
            )
            .await?
        }
        ExecutorRequest::Decide(decision) => {
            let run = decision.proposal().run.clone();
            to_value(
                daemon
                    .runs
                    .ask(&run, |answer| Command::Decide(decision, answer))
                    .await?,
            )?
        }
        ExecutorRequest::Attend { cursor, busy } => {
            daemon.attendance.send_modify(|committee| {
                committee.cursor = cursor;
                committee.busy = busy;
                committee.unanswered = Duration::ZERO;
            });
            Value::Null
        }
        ExecutorRequest::Shutdown => {
            shared.leaving.cancel();
            Value::Null
        }
        ExecutorRequest::Follow { .. } => bail!("following is no request with one answer"),
    })
}

async fn start(daemon: &Daemon, options: RunOptions, env: Env, sender: &Sender) -> Result<Value> {
    let run = daemon.runs.start(options, env).await?;
    if let Some(via) = via(sender) {
        note(
            daemon,
            &run,
            Event::Notice {
                text: format!("the run was asked for {via}"),
            },
        )
        .await?;
    }
    Ok(to_value(run)?)
}

async fn status(daemon: &Daemon, runs: Runs) -> Result<Vec<RunStatus>> {
    let shared = daemon.shared.clone();
    let mut found = blocking(move || shared.journal.status(&runs)).await?;
    if !*daemon.shared.supervised.borrow() {
        for run in found
            .iter_mut()
            .filter(|run| run.state == State::Running && run.reason.is_empty())
        {
            "waiting for the committee, since no step starts without it"
                .clone_into(&mut run.reason);
            if run.active.is_empty() {
                run.state = State::Waiting;
            }
        }
    }
    Ok(found)
}

async fn guide(daemon: &Daemon, run: &RunId, by: Authority, guidance: &str) -> Result<Value> {
    let text = text::printable(&text::head(guidance.trim(), MAX_GUIDANCE));
    ensure!(
        !text.is_empty(),
        "the guidance is empty; say what the next turns should know"
    );
    note(daemon, run, Event::GuidanceGiven { by, text }).await
}

/// A response resumes the run, so the person's edits and configuration are taken up as they are on any resume.
async fn respond(
    daemon: &Daemon,
    run: &RunId,
    user: String,
    sender: Sender,
    response: Response,
    env: Env,
) -> Result<Value> {
    let id = VoteId::random();
    let power = Power::Resume { retry: None };
    let reason = logged_reason(&sender, &response.to_string());
    let subject = sender.subject.map(|subject| *subject);
    let request = Request {
        id,
        power,
        story: None,
        user,
        reason,
        response: Some(response),
        subject,
    };
    Ok(to_value(
        daemon
            .runs
            .ask(run, |answer| {
                Command::Override(request.into(), Some(env), answer)
            })
            .await?,
    )?)
}

fn via(sender: &Sender) -> Option<String> {
    sender.via.as_ref().map(|via| text::line(via, MAX_VIA))
}

/// `reason` for the vote log. Who gave it comes first, since a long one is cut.
fn logged_reason(sender: &Sender, reason: &str) -> String {
    match via(sender) {
        Some(via) if reason.is_empty() => via,
        Some(via) => format!("{via}: {reason}"),
        None => reason.to_owned(),
    }
}

async fn note(daemon: &Daemon, run: &RunId, event: Event) -> Result<Value> {
    Ok(to_value(
        daemon
            .runs
            .ask(run, |answer| Command::Note(Box::new(event), answer))
            .await?,
    )?)
}
