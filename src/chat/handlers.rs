//! Carrying out each chat command, with the request that the CLI would make.

use anyhow::{Context, Result, ensure};
use ralph_model::StoryId;
use ralph_model::plan::Story;
use ralph_model::power::Power;
use ralph_model::settings::RunInput;

use super::channel::Message;
use super::command::{BotCommand, HELP, first_word};
use super::sent_messages::{MessageIntent, SentMessages, ShownRun};
use super::{notices, replies};
use crate::client::Client;
use crate::render::Clock;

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
        let run = run.context("this project has no run; /ralph TEXT plans one")?;
        client.past_reviews(run).await
    };
    let as_seen = async |intent| {
        let run = newest().await?;
        let subject = sent.subject(client, &run, message, intent).await?;
        anyhow::Ok((client.having_seen(Some(subject)), run))
    };
    let order = async |power| {
        let (client, run) = as_seen(MessageIntent::Order).await?;
        let effect = client.order(&run, power, None, String::new()).await?;
        anyhow::Ok(replies::effect(&run, effect))
    };
    let respond = async |answer| {
        let (client, run) = as_seen(MessageIntent::Answer).await?;
        client.respond(&run, answer).await
    };
    let command = match command {
        BotCommand::Answer(_) | BotCommand::FreeText(_) if let Ok(run) = newest().await => {
            // A planner's questions are answered with words such as `1A`, which could be a story's id too.
            let stories = match command {
                BotCommand::Answer(_) if !run.state.needs_a_person() => {
                    client.history(&run).await?.plan.stories
                }
                _ => Vec::new(),
            };
            aimed_at_story(command, &stories, sent.story_replied_to(message))?
        }
        command => command,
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
            format!(
                "No run is waiting for an answer. A blocked story takes /ralph answer STORY TEXT.\n\n{HELP}"
            )
        }
        BotCommand::Answer(text) | BotCommand::FreeText(text) => {
            respond(Some(text)).await?;
            "Taken. The plan will follow.".to_owned()
        }
        BotCommand::AnswerStory(story, text) => {
            let (client, run) = as_seen(MessageIntent::Order).await?;
            replies::effect(&run, client.answer(&run, story, text).await?)
        }
        BotCommand::Accept(story) => {
            let (client, run) = as_seen(MessageIntent::Order).await?;
            replies::effect(&run, client.accept(&run, story, String::new()).await?)
        }
        BotCommand::Inbox => replies::needs(&newest().await?),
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

/// Makes an answer a story's if it begins with a story's id, or else if it replies to a story's notice.
fn aimed_at_story(
    command: BotCommand,
    stories: &[Story],
    replied_to: Option<StoryId>,
) -> Result<BotCommand> {
    if let BotCommand::Answer(words) = &command {
        let (first, text) = first_word(words);
        let is_named = |id: &&StoryId| {
            id.as_str()
                .eq_ignore_ascii_case(first.trim_end_matches([':', ',']))
        };
        if let Some(story) = stories.iter().map(|story| &story.id).find(is_named) {
            ensure!(!text.is_empty(), "say more: /ralph answer STORY TEXT");
            return Ok(BotCommand::AnswerStory(story.clone(), text.to_owned()));
        }
    }
    Ok(match (command, replied_to) {
        (BotCommand::Answer(text) | BotCommand::FreeText(text), Some(story)) => {
            BotCommand::AnswerStory(story, text)
        }
        (command, _) => command,
    })
}
