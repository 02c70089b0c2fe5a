//! Carrying out each chat command, with the request that the CLI would make.

use anyhow::{Context, Result};
use ralph_model::power::Power;
use ralph_model::settings::RunInput;

use super::channel::Message;
use super::command::{BotCommand, HELP};
use super::sent_messages::{MessageIntent, SentMessages, ShownRun};
use super::{notices, replies};
use crate::client::Client;
use crate::render::{self, Clock};

pub struct ChatReply {
    pub text: String,
    pub shows: Option<ShownRun>,
}

impl From<String> for ChatReply {
    fn from(text: String) -> Self {
        Self { text, shows: None }
    }
}

pub async fn handle(
    client: &Client,
    command: BotCommand,
    message: &Message,
    sent: &SentMessages,
) -> Result<ChatReply> {
    let client = &mut client.clone();
    client.sender.via = Some(format!("in chat, by user {}", message.user));
    let newest = async || {
        let run = client.find_run(None).await?;
        run.context("this project has no run; /ralph TEXT plans one")
    };
    let as_seen = async |intent| {
        let run = newest().await?;
        let subject = sent.subject(client, &run, message, intent).await?;
        anyhow::Ok((client.having_seen(Some(subject)), run))
    };
    let order = async |power| {
        let (client, run) = as_seen(MessageIntent::Order).await?;
        let effect = client.order(&run, power, None, String::new()).await?;
        anyhow::Ok(format!("Run {}: {}", run.id, render::prose(effect.done)))
    };
    let respond = async |answer| {
        let (client, run) = as_seen(MessageIntent::Answer).await?;
        client.respond(&run, answer).await
    };
    let text = match command {
        BotCommand::Help => HELP.to_owned(),
        BotCommand::Plan(text) => {
            let mut options = client.options();
            options.input = RunInput::Plan {
                text,
                source: None,
                project: false,
                yes: false,
            };
            let run = client.start(options).await?;
            format!("Planning, as run {run}. Questions will follow.")
        }
        BotCommand::FreeText(_) if !newest().await.is_ok_and(|run| run.state.needs_a_person()) => {
            format!("No run is waiting for an answer.\n\n{HELP}")
        }
        BotCommand::Answer(text) | BotCommand::FreeText(text) => {
            respond(Some(text)).await?;
            "Taken. The plan will follow.".to_owned()
        }
        BotCommand::Approve => {
            respond(None).await?;
            "Approved. The work begins, and its end will be reported here.".to_owned()
        }
        BotCommand::Pause => order(Power::Pause { review_at: None }).await?,
        BotCommand::Stop => order(Power::Stop).await?,
        BotCommand::Resume => order(Power::Resume { retry: None }).await?,
        BotCommand::Guide(text) => {
            let (client, run) = as_seen(MessageIntent::Order).await?;
            client.guide(&run, &text, None, false).await?;
            format!("The next turns of run {} will be told.", run.id)
        }
        BotCommand::Status => {
            let run = newest().await?;
            let shows = Some(ShownRun::of(client, &run, run.seq).await?);
            let mut parts = notices::plan_excerpts(client, &run).await?;
            parts.push(replies::status(&run, &Clock::system()));
            let text = parts.join("\n\n");
            return Ok(ChatReply { text, shows });
        }
        BotCommand::Votes => {
            let votes = client.votes_of(&newest().await?.id).await?;
            replies::votes(&votes, &Clock::system())
        }
    };
    Ok(text.into())
}
