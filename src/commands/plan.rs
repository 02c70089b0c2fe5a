//! `ralph plan`, `ralph answer` and `ralph approve`

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::{Result, bail};
use ralph_model::StoryId;
use ralph_model::settings::{RunInput, RunOptions};

use super::command_line::is_word;
use super::shared_args::{RunArg, non_blank, own_words};
use super::{follow, run};
use crate::client::Client;
use crate::exit::{CtrlC, Exit, UsageError};
use crate::{output, render};

/// Turn a paragraph into a plan, and the plan into a run
///
/// Ralph asks a few questions, writes the plan and waits for `ralph approve`. No code is touched before that.
/// Exits with 6 while it needs answers or approval.
#[derive(clap::Args)]
pub struct PlanCommand {
    /// What you want, in quotes, or a file that says it
    #[arg(value_name = "TEXT|FILE")]
    request: OsString,
    /// Plan a whole project: vision, architecture and roadmap [default: one feature, unless there is no code]
    #[arg(long)]
    project: bool,
    /// Take the default answers and approve the plan, for unattended use
    #[arg(short, long)]
    yes: bool,
    /// Return once planning has started
    #[arg(long)]
    detach: bool,
    /// The agent to use, such as claude, codex, gemini or opencode
    #[arg(long, value_name = "NAME", value_parser = non_blank)]
    agent: Option<String>,
    /// Commit uncommitted changes first, instead of refusing to start
    #[arg(long)]
    allow_dirty: bool,
}

impl PlanCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        if let Some(word) = self.request.to_str()
            && is_word(word)
            && !client.dir.join(word).exists()
        {
            bail!(UsageError(format!(
                "`{word}` is no file, and too little to plan from; give a sentence in quotes"
            )));
        }
        let (text, source) = read_request(&self.request, client).await?;
        let options = RunOptions {
            input: RunInput::Plan {
                text,
                source,
                project: self.project,
                yes: self.yes,
            },
            agent: self.agent,
            allow_dirty: self.allow_dirty,
            ..client.options()
        };
        follow::start(client, options, self.detach).await
    }
}

/// Returns the text that is to be planned, and the file that it is from, if `request` names one.
pub async fn read_request(request: &OsStr, client: &Client) -> Result<(String, Option<PathBuf>)> {
    match run::input(request, &client.dir)? {
        RunInput::File(file) => {
            let file = client.dir.join(file);
            let read = move |_| Ok((ralph_tasks::read_text(&file)?, Some(file)));
            client.blocking(read).await
        }
        _ => Ok((request.to_string_lossy().into_owned(), None)),
    }
}

/// Answer a plan's questions or a blocked story, or have the plan revised; then follow the run
#[derive(clap::Args)]
pub struct AnswerCommand {
    /// Letters, words or both: "1A 2B, and keep it offline"
    #[arg(value_name = "TEXT", required = true, value_parser = |text: &str| non_blank(&own_words(text)?))]
    text: Vec<String>,
    /// Answer this blocked story. It reopens with its draft, and the other stories go on
    #[arg(long, value_name = "ID")]
    story: Option<StoryId>,
    #[command(flatten)]
    response: ResponseArgs,
}

impl AnswerCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let text = self.text.join(" ");
        let Some(story) = self.story else {
            return self.response.send(client, Some(text)).await;
        };
        let run = client.run_with_stories(self.response.which.id()).await?;
        let effect = client.answer(&run, story, text).await?;
        output::say(render::prose(effect.done));
        follow::after_order(client, &run, self.response.detach).await
    }
}

/// Approve a plan as its files are now; then follow the run
#[derive(clap::Args)]
pub struct ApproveCommand {
    #[command(flatten)]
    response: ResponseArgs,
}

impl ApproveCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        self.response.send(client, None).await
    }
}

#[derive(clap::Args)]
struct ResponseArgs {
    /// Return once the run goes on
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    which: RunArg,
}

impl ResponseArgs {
    async fn send(self, client: &Client, answer: Option<String>) -> Result<Exit> {
        let waiting = client.run_to_control(self.which.id()).await?;
        let seen = client.last_shown(&waiting).await?;
        if !self.detach {
            return follow::respond(client, seen, &waiting, answer, &mut CtrlC::listen()?).await;
        }
        follow::send_response(client, seen, &waiting, answer).await?;
        output::say(format!(
            "Run {} goes on in the background. `ralph watch` follows it.",
            waiting.id
        ));
        Ok(Exit::SUCCESS)
    }
}
