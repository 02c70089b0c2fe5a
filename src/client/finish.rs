//! Issues in and pull requests out, for the commands that do one at a time.

use anyhow::{Result, ensure};
use ralph_executor::Archive;
use ralph_forge::Forge;
use ralph_ipc::random;
use ralph_ipc::request::{GetQueuedFinish, OpenPull};
use ralph_model::RunId;
use ralph_model::queue::QueuedFinish;
use ralph_model::settings::{RunInput, RunOptions};

use super::Client;

impl Client {
    /// Returns `options` with the text of an issue as their task. The person who names an issue vouches for it.
    pub async fn with_issue(&self, options: RunOptions, number: u64) -> Result<RunOptions> {
        let (root, env) = (self.project().await?, self.env_with_keys().await?);
        self.blocking(move |_| {
            let settings = ralph_queue::forge_settings(&root, &options, &env)?;
            let issue = Forge::open(&root, &settings, &env)?.issue(number)?;
            ensure!(
                issue.is_open,
                "issue {number} is closed; open it again, or give the task as text"
            );
            Ok(RunOptions {
                input: RunInput::Text(ralph_queue::issue_task(number, &issue.title, &issue.body)),
                issue: Some(number),
                from_forge: true,
                ..options
            })
        })
        .await
    }

    /// Has the queue check a done run's work on `base`, push it and open a pull request.
    pub async fn open_pull(&self, run: &RunId, base: String) -> Result<()> {
        let request = OpenPull {
            id: random::item_id(),
            run: run.clone(),
            base: Some(base),
            env: self.env_for_run()?,
        };
        self.ask_executor(&request, async || Ok(None)).await
    }

    pub async fn queued_finish(&self, run: &RunId) -> Result<QueuedFinish> {
        let stored = || {
            let run = run.clone();
            self.blocking(move |client| {
                let archive = Archive::open(&client.home)?;
                archive.map_or(Ok(QueuedFinish::Over), |it| it.queued_finish(&run))
            })
        };
        self.read(&GetQueuedFinish(run.clone()), stored).await
    }
}
