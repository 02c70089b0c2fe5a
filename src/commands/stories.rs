//! `ralph stories`

use anyhow::Result;

use super::NO_RUNS;
use super::shared_args::RunArg;
use crate::client::Client;
use crate::inbox::commands::Commands;
use crate::output;
use crate::render::{self, Clock};
use crate::report::stories;

/// List the plan's stories, each with its state, attempts, cost and commit
#[derive(clap::Args)]
pub struct StoriesCommand {
    #[command(flatten)]
    which: RunArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl StoriesCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        if client.find_run(self.which.id()).await?.is_none() {
            output::say(if self.json { "[]" } else { NO_RUNS });
            return Ok(());
        }
        let run = client.run_with_stories(self.which.id()).await?;
        let (run, history) = client.masked_with_history(&run).await?;
        let rows = stories::rows(&run, &history);
        if self.json {
            return output::json(&rows);
        }
        let ralph = Commands {
            run: self.which.id().map(|_| &run.id),
        };
        if rows.is_empty() {
            let (id, report) = (&run.id, ralph.plain("report"));
            output::say(format!("Run {id} has no stories. `{report}` sums it up."));
            return Ok(());
        }
        output::say(render::stories::table(&rows, output::width()));
        output::paragraph(render::status::totals(&run, &Clock::system()));
        let diff = ralph.plain("diff");
        output::say(format!("`{diff} STORY` shows a story's changes."));
        Ok(())
    }
}
