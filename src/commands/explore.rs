//! `ralph explore`

use anyhow::{Result, ensure};
use ralph_model::plan::Topic;
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::text;

use super::follow::start;
use crate::client::Client;
use crate::exit::{Exit, UsageError};

const MAX_APPROACHES: usize = 10;

/// Settle a question by building rival approaches side by side, and merge the best
///
/// Each is built in a worktree of its own and must pass the gates. Three judges rank those that do. The
/// others are saved under refs/ralph/, and a comparison is written to exploration/.
#[derive(clap::Args)]
pub struct ExploreCommand {
    /// What is to be settled, in quotes
    question: String,
    /// The rivals, separated by commas [default: an agent proposes them]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    approaches: Vec<String>,
    /// Return once the run has started
    #[arg(long)]
    detach: bool,
    /// The agent to use, such as claude, codex, gemini or opencode
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Commit uncommitted changes first, instead of refusing to start
    #[arg(long)]
    allow_dirty: bool,
    /// Work in a worktree of the run's own, and leave this checkout alone
    #[arg(long)]
    worktree: bool,
}

impl ExploreCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let mut approaches = Vec::new();
        for name in self.approaches.iter().map(|name| text::line(name, 200)) {
            if !name.is_empty() && !approaches.contains(&name) {
                approaches.push(name);
            }
        }
        ensure!(
            approaches.len() <= MAX_APPROACHES,
            UsageError(format!(
                "all approaches are built at once, so name at most {MAX_APPROACHES}"
            ))
        );
        let options = RunOptions {
            input: RunInput::Explore(Topic {
                question: self.question,
                approaches,
            }),
            agent: self.agent,
            allow_dirty: self.allow_dirty,
            worktree: self.worktree,
            ..client.options()
        };
        start(client, options, self.detach).await
    }
}
