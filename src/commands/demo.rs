//! `ralph demo`

use std::time::Duration;

use anyhow::Result;
use console::style;
use ralph_ipc::Home;
use ralph_model::Settings;
use ralph_model::settings::RunOptions;
use ralph_model::vote::VoteFilter;

use crate::client::Client;
use crate::demo::{self, Part, Scratch};
use crate::exit::{CtrlC, Exit};
use crate::live_view::Screen;
use crate::output;
use crate::render::{self, Clock};

/// Several times what the demo takes on a busy machine.
const LIMIT: Duration = Duration::from_mins(3);

const INTRODUCTION: &str = "\
The agent in this demo is a script, not a model. It will claim success falsely,
then hang, then delete a test. Everything else is the real Ralph.
";

/// Watch a whole supervised run in a temporary folder. Needs no key or network
#[derive(Debug, clap::Args)]
pub struct Demo {
    /// Keep the folder, to look around afterwards
    #[arg(long)]
    keep: bool,
}

impl Demo {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let mut ctrl_c = CtrlC::listen()?;
        output::say(INTRODUCTION);
        let parts = [Part::FalseClaim, Part::Stall, Part::DeletedTest];
        let mut env = demo::away_from_repositories(&client.env);
        let for_git = env.clone();
        let mut scratch = client
            .blocking(move |_| Scratch::create(&parts, &Settings::default(), &for_git))
            .await?;

        // Nothing of the user's is read or written: no state, no configuration, no agent.
        env.retain(|name| !name.starts_with("XDG_") && !name.starts_with("RALPH_"));
        env.set("HOME", scratch.root().to_string_lossy());
        let client = Client {
            home: Home::at(scratch.root().join("state")),
            env,
            dir: scratch.project(),
            ..client.clone()
        };

        let played = ctrl_c.or(play(&client)).await;
        client.shut_down().await?;
        let exit = played.unwrap_or(Ok(Exit::CTRL_C))?;
        if exit != Exit::CTRL_C {
            show_votes(&client).await?;
        }
        if self.keep {
            scratch.keep();
            let home = render::path(client.home.root());
            let dir = render::path(&client.dir);
            output::say(format!(
                "\nKept. Try: cd '{dir}' && RALPH_HOME='{home}' ralph logs"
            ));
        }
        Ok(exit)
    }
}

async fn play(client: &Client) -> Result<Exit> {
    let options = RunOptions {
        dir: client.dir.clone(),
        timeout: Some(LIMIT),
        ..RunOptions::default()
    };
    let mut screen = Screen::new(client, client.start(options).await?);
    let ending = screen.follow().await?;
    screen.close().await.map(|()| Exit::of(ending.state))
}

async fn show_votes(client: &Client) -> Result<()> {
    let votes = client.votes(VoteFilter::default()).await?;
    output::say(format!(
        "\n{}",
        style("The vote log, as `ralph votes` shows it").bold()
    ));
    output::say(render::votes::table(
        &votes,
        &Clock::system(),
        output::width(),
    ));
    Ok(())
}
