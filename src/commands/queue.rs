//! `ralph queue`

mod add;

use anyhow::{Result, bail, ensure};

use super::shared_args::non_blank;
use crate::client::{Client, has_entries};
use crate::exit::UsageError;
use crate::output;
use crate::render::status::RunListing;
use crate::render::{self, Clock};

const ROWS_SHOWN: usize = 50;

/// Queue work for the daemons, or list what is queued
///
/// Without a subcommand, it lists this project's items in their order, and the pull requests that Ralph follows.
#[derive(clap::Args)]
pub struct QueueCommand {
    /// Every project's items
    #[arg(long)]
    all: bool,
    /// Print all the items as JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    order: Option<QueueOrder>,
}

#[derive(clap::Subcommand)]
enum QueueOrder {
    Add(Box<add::AddCommand>),
    /// Take an item out of the queue, or stop following a pull request. A run under way goes on
    Remove {
        /// Its id, or the start of it
        #[arg(value_name = "ID", value_parser = non_blank)]
        item: String,
    },
    /// Start the daemons, so that the queue goes on; or have one item that needs you go on now
    Resume {
        /// The item's id, or the start of it. Its runs then get your present environment
        #[arg(value_name = "ID", value_parser = non_blank)]
        item: Option<String>,
    },
}

impl QueueCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let done = match self.order {
            None => return self.list(client).await,
            // The parser's own rule for this would refuse `-d` too.
            Some(_) if self.all || self.json => bail!(UsageError(
                "--all and --json are for the list; leave them out".to_owned()
            )),
            Some(QueueOrder::Add(add)) => return add.run(client).await,
            Some(QueueOrder::Remove { item }) => client.remove_item(&item).await?,
            Some(QueueOrder::Resume { item: Some(item) }) => client.resume_item(&item).await?,
            Some(QueueOrder::Resume { item: None }) => client.resume_queue().await?.to_owned(),
        };
        output::say(done);
        Ok(())
    }

    async fn list(self, client: &Client) -> Result<()> {
        ensure!(
            !client.is_confined(),
            "the queue cannot be read from inside the sandbox; `ralph status` shows this run"
        );
        let (queue, listing) = match self.all {
            true => (client.queue(None).await?, RunListing::AllProjects),
            false => (client.project_queue().await?, RunListing::OneProject),
        };
        let is_held_up = client.is_held_up(&queue);
        if self.json {
            if is_held_up {
                output::aside(render::queue::HELD_UP);
            }
            return output::json(&queue.items);
        }
        if !has_entries(&queue) {
            output::say(render::queue::empty(listing));
            return Ok(());
        }
        let (clock, width) = (Clock::system(), output::width());
        output::say(render::queue::list(
            &queue, listing, ROWS_SHOWN, &clock, width,
        ));
        if is_held_up {
            output::paragraph(render::queue::HELD_UP);
        }
        Ok(())
    }
}
