//! `ralph notify`

use anyhow::{Context, Result, ensure};
use console::style;
use futures_util::future::join_all;
use ralph_notify::{Notice, Recipients};
use ralph_process::TreeOwner;

use crate::client::Client;
use crate::exit::Exit;
use crate::output;

/// Send a test notice to each target of `notify:`, and print each result
#[derive(clap::Args)]
pub struct NotifyCommand;

impl NotifyCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let project = client.project().await?;
        let read = client.blocking(move |client| {
            let env = client.home.with_keys(&client.env);
            let (targets, warnings) = client.config(&project)?.notify(&env);
            let recipients = Recipients {
                targets,
                project,
                env,
                since: 0,
                silence: Default::default(),
            };
            Ok((recipients, warnings))
        });
        let (recipients, warnings) = read.await?;
        warnings.iter().for_each(output::warning);
        ensure!(
            !(recipients.targets.is_empty() && warnings.is_empty()),
            "there is nobody to tell; add `notify:` with a command or a webhook's address to \
             ~/.config/ralph/config.yml"
        );

        // A home of their own, so that a test creates nothing in the real one.
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let owner = TreeOwner::new(scratch.path(), "notify");
        let notice = Notice::test(&recipients.project, jiff::Timestamp::now());
        let targets = recipients.targets.iter();
        let outcomes = join_all(targets.map(|to| recipients.send(to, &notice, &owner))).await;
        for (target, outcome) in recipients.targets.iter().zip(&outcomes) {
            output::say(match outcome {
                Ok(()) => format!("{}    {target}", style("sent").green()),
                Err(failure) => format!("{}  {target}: {failure}", style("failed").red()),
            });
        }
        let all_sent = outcomes.iter().all(Result::is_ok);
        Ok(Exit::success_if(all_sent && warnings.is_empty()))
    }
}
