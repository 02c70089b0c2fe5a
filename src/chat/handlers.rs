//! Each command, as the request that the CLI would make, and its reply.

use anyhow::{Context, Result};
use ralph_ipc::request::Sender;
use ralph_model::power::Power;
use ralph_model::settings::{Input, RunOptions};
use ralph_model::vote::VoteFilter;

use super::channel::Message;
use super::command::{Command, HELP};
use super::sent_messages::{Shown, View};
use super::{notices, replies};
use crate::client::Client;
use crate::render::{self, Clock};

/// Returns the reply, and the run that it shows, if it shows one.
pub async fn obey(
    client: &Client,
    command: Command,
    message: &Message,
    shown: &Shown,
) -> Result<(String, Option<View>)> {
    let sender = Sender {
        via: Some(format!("in chat, by user {}", message.user)),
        subject: None,
    };
    let client = &Client {
        sender,
        ..client.clone()
    };
    let newest = async || {
        client
            .find(None)
            .await?
            .context("this project has no run; /ralph TEXT plans one")
    };
    let as_seen = async |is_answer| {
        let run = newest().await?;
        let subject = shown.subject(client, &run, message, is_answer).await?;
        anyhow::Ok((client.having_seen(Some(subject)), run))
    };
    let order = async |power| {
        let (client, run) = as_seen(false).await?;
        let effect = client.order(&run, power, None, String::new()).await?;
        anyhow::Ok(format!("Run {}: {}", run.id, render::prose(effect.done)))
    };
    let respond = async |answer, reply: &str| {
        let (client, run) = as_seen(true).await?;
        client.respond(&run, answer).await.map(|_| reply.to_owned())
    };
    let reply = match command {
        Command::Help => HELP.to_owned(),
        Command::Plan(text) => {
            let input = Input::Plan {
                text,
                source: None,
                project: false,
                yes: false,
            };
            let run = client
                .start(RunOptions {
                    input,
                    ..client.options()
                })
                .await?;
            format!("Planning, as run {run}. Questions will follow.")
        }
        Command::Remark(_) if !newest().await.is_ok_and(|run| run.state.needs_a_person()) => {
            format!("No run is waiting for an answer.\n\n{HELP}")
        }
        Command::Answer(text) | Command::Remark(text) => {
            respond(Some(text), "Taken. The plan will follow.").await?
        }
        Command::Approve => {
            respond(
                None,
                "Approved. The work begins, and its end will be told here.",
            )
            .await?
        }
        Command::Pause => order(Power::Pause { review_at: None }).await?,
        Command::Stop => order(Power::Stop).await?,
        Command::Resume => order(Power::Resume { retry: None }).await?,
        Command::Guide(text) => {
            let (client, run) = as_seen(false).await?;
            client.guide(&run, &text).await?;
            format!("The next turns of run {} will be told.", run.id)
        }
        Command::Status => {
            let run = newest().await?;
            let view = View::of(client, &run, run.seq).await?;
            let mut texts = notices::plan_of(client, &run).await?;
            texts.push(replies::status(&run, &Clock::system()));
            return Ok((texts.join("\n\n"), Some(view)));
        }
        Command::Votes => {
            let filter = VoteFilter {
                runs: Some(vec![newest().await?.id]),
                ..VoteFilter::default()
            };
            replies::votes(&client.votes(filter).await?, &Clock::system())
        }
    };
    Ok((reply, None))
}
