//! `ralph note`

use anyhow::{Context, Result, anyhow};
use ralph_ipc::request::AddNote;
use ralph_model::notes;

use crate::client::Client;
use crate::output;

/// Add to the thought log. For an agent, during its turn
#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct NoteCommand {
    /// What you are weighing
    #[arg(value_name = "TEXT", allow_hyphen_values = true)]
    weighing: Option<String>,
    /// One of the ways that you see; give it once for each
    #[arg(long = "option", value_name = "TEXT", allow_hyphen_values = true)]
    options: Vec<String>,
    /// The way that you take
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    choice: Option<String>,
    /// Your reason
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    why: Option<String>,
    /// What you will do next
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    next: Option<String>,
}

impl NoteCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (run, turn) = client.turn().context(
            "`ralph note` works only inside an agent's turn, and this is outside any; to tell a run something, use \
             `ralph guide` or `ralph memory add`",
        )?;
        let note = notes::Note {
            weighing: self.weighing.unwrap_or_default(),
            options: self.options,
            choice: self.choice.unwrap_or_default(),
            why: self.why.unwrap_or_default(),
            next: self.next.unwrap_or_default(),
        };
        note.check().map_err(|cause| anyhow!(cause))?;
        client.ask_in_turn(&AddNote { run, turn, note }).await?;
        output::say("Noted.");
        Ok(())
    }
}
