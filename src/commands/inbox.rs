//! `ralph inbox`

use anyhow::Result;
use ralph_ipc::request::Runs;

use super::shared_args::non_blank;
use crate::client::Client;
use crate::output;
use crate::render::{self, Clock};

/// Show what needs you in every project, the most urgent first, each with the command that settles it
#[derive(clap::Args)]
pub struct InboxCommand {
    /// Leave this item as it is, and list it no more. The start of its id will do
    #[arg(long, value_name = "ID", value_parser = non_blank, conflicts_with = "json")]
    dismiss: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl InboxCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        if let Some(id) = self.dismiss {
            let item = client.dismiss(&id).await?;
            let unchanged = match item.own_run() {
                Some(run) => format!("Run {}", render::name(run)),
                None => "The queue".to_owned(),
            };
            output::say(format!(
                "Dismissed {} ({}: {}). {unchanged} is as it was.",
                item.id,
                item.kind.label(),
                render::inbox::subject(&item),
            ));
            return Ok(());
        }
        let mut runs = client.runs(Runs::All).await?;
        let items = client
            .whole_inbox(&runs, &client.queue(None).await?)
            .await?;
        runs.retain(|run| {
            run.state.needs_a_person() && items.iter().any(|item| item.is_about(&run.id))
        });
        client.note_shown(&runs).await;
        if self.json {
            return output::json(&items);
        }
        output::say(render::inbox::list(
            &items,
            &Clock::system(),
            output::width(),
        ));
        Ok(())
    }
}
