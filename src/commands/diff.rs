//! `ralph diff`

use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use ralph_model::status::RunStatus;
use ralph_model::{StoryId, text};

use super::shared_args::RunArg;
use crate::client::Client;
use crate::inbox::commands::Commands;
use crate::report::RunHistory;
use crate::report::diffs::Diff;
use crate::report::stories::{self, StoryState};
use crate::{output, render};

/// Show a run's changes, or one story's, whether it is done or not
///
/// In a pipe or a file, the output is a whole patch that `git apply` takes.
#[derive(clap::Args)]
pub struct DiffCommand {
    /// The story's id [default: all that the run has committed]
    story: Option<StoryId>,
    /// The work that `ralph accept` would take, even if the story has a later draft
    #[arg(long, requires = "story")]
    set_aside: bool,
    /// List the changed files instead
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    which: RunArg,
}

impl DiffCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let run = match self.story {
            Some(_) => client.run_with_stories(self.which.id()).await?,
            None => client.run_to_show(self.which.id()).await?,
        };
        let history = client.history(&run).await?;
        let (candidates, if_none) = self.candidates(&run, &history)?;
        let (repo, Some(diff)) = client.find_diff(&run, candidates).await? else {
            output::aside(if_none);
            return Ok(());
        };
        if let Some(caption) = render::diff::caption(&diff) {
            output::aside(caption);
        }
        let Diff { from, to, .. } = diff;
        client
            .blocking(move |client| {
                if self.stat {
                    let stat = repo.diff_stat(&from, &to, output::width().unwrap_or(160))?;
                    output::say(text::printable(&stat));
                } else if io::stdout().is_terminal() {
                    let patch = repo.readable_patch(&from, &to)?;
                    let patch = String::from_utf8_lossy(&patch);
                    output::say(render::diff::coloured(&client.mask().text(&patch)));
                } else {
                    write_exactly(&repo.whole_patch(&from, &to)?)?;
                }
                Ok(())
            })
            .await
    }

    /// Returns the diffs that may be meant, the best first, and what to say if none changes anything.
    fn candidates(&self, run: &RunStatus, history: &RunHistory) -> Result<(Vec<Diff>, String)> {
        let Some(story) = &self.story else {
            let whole = Vec::from_iter(history.diffs.of_run().cloned());
            return Ok((whole, format!("Run {} has committed no change.", run.id)));
        };
        let rows = stories::rows(run, history);
        let diffs = match self.set_aside {
            true => vec![stories::set_aside(run, history, story)?],
            false => stories::diffs(run, history, story),
        };
        let row = rows.iter().find(|row| row.id == story);
        // A story that has left the plan may still have had work done.
        let state = row.map(|row| row.state);
        let state = state.or((!diffs.is_empty()).then_some(StoryState::Dropped));
        let state = state.with_context(|| {
            let list = Commands::naming(&run.id).plain("stories");
            let story = text::shown(story.as_str());
            format!("run {} has no story {story}; `{list}` lists them", run.id)
        })?;
        let why = match state {
            StoryState::Done if diffs.is_empty() => {
                "was not done by this run; `ralph status` lists earlier ones"
            }
            StoryState::Running => {
                "has nothing to show until its turn ends; `ralph watch` follows it"
            }
            _ => "has changed nothing",
        };
        Ok((diffs, format!("{} {why}.", render::name(story))))
    }
}

/// A patch need not be UTF-8. A reader that has gone, as `head` does, is no failure.
fn write_exactly(patch: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(patch).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
