//! `ralph demo`

use std::time::Duration;

use anyhow::Result;
use console::style;
use ralph_executor::sandbox::require_usable;
use ralph_ipc::Home;
use ralph_model::Settings;
use ralph_model::settings::SandboxSettings;

use super::report::ReportCommand;
use crate::client::Client;
use crate::demo::{self, Behaviour, DemoProject};
use crate::exit::{CtrlC, Exit};
use crate::live_view::LiveView;
use crate::{output, render};

/// Several times what the demo takes on a busy machine.
const LIMIT: Duration = Duration::from_mins(3);

const INTRODUCTION: &str = "\
The agent in this demo is a script, not a model. It will claim success falsely,
then hang, then delete a test. Everything else is the real Ralph.
";

/// Watch a whole supervised run in a temporary folder. Needs no key or network
#[derive(clap::Args)]
pub struct DemoCommand {
    /// Keep the folder, to look around afterwards
    #[arg(long)]
    keep: bool,
}

impl DemoCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let mut ctrl_c = CtrlC::listen()?;
        output::say(INTRODUCTION);
        let script = [
            Behaviour::FalseClaim,
            Behaviour::Stall,
            Behaviour::DeletedTest,
        ];
        let mut env = demo::without_git_variables(&client.env);
        let for_git = env.clone();
        let create = move |client: Client| {
            // The agent is Ralph's own script, which alone may do without a sandbox that this machine lacks.
            let mut settings = Settings {
                sandbox: Some(SandboxSettings::default()),
                ..Settings::default()
            };
            if require_usable(&settings, &client.dir, &for_git).is_err() {
                settings.sandbox = None;
            }
            DemoProject::create(&script, &settings, &for_git)
        };
        let mut demo_project = client.blocking(create).await?;

        // Nothing of the user's is read or written: no state, no configuration, no agent.
        env.retain(|name| !name.starts_with("XDG_") && !name.starts_with("RALPH_"));
        env.set("HOME", demo_project.root().to_string_lossy());
        let client = Client {
            home: Home::at(demo_project.root().join("state")),
            env,
            dir: demo_project.project(),
            ..client.clone()
        };

        let outcome = ctrl_c.or(run_and_follow(&client)).await;
        client.shut_down().await?;
        let exit = outcome.unwrap_or(Ok(Exit::CTRL_C))?;
        if exit != Exit::CTRL_C {
            show_report(&client).await?;
        }
        if self.keep {
            demo_project.keep();
            let home = render::path(client.home.root());
            let dir = render::path(&client.dir);
            output::say(format!(
                "\nKept. Try: cd '{dir}' && RALPH_HOME='{home}' ralph stories"
            ));
        }
        Ok(exit)
    }
}

async fn run_and_follow(client: &Client) -> Result<Exit> {
    let mut options = client.options();
    options.timeout = Some(LIMIT);
    LiveView::new(client, client.start(options).await?, 0)
        .follow_to_end()
        .await
}

async fn show_report(client: &Client) -> Result<()> {
    output::paragraph(style("What `ralph report` shows on Monday morning:\n").dim());
    ReportCommand::plain().run(client).await
}
