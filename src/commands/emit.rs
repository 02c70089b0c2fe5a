//! `ralph emit`

use std::io::{self, Read};

use anyhow::{Context, Result, anyhow};
use ralph_ipc::request::EmitEvent;
use ralph_model::hats::{self, HatEvent, MAX_PAYLOAD};

use crate::client::Client;
use crate::{output, render};

/// Publish an event. For an agent, during a hat's turn
#[derive(clap::Args)]
pub struct EmitCommand {
    /// One of the topics that the hat publishes
    topic: String,
    /// What the next hat should know; `-` reads it from standard input
    #[arg(allow_hyphen_values = true)]
    payload: Option<String>,
    /// Refuse a payload that is not JSON
    #[arg(short, long)]
    json: bool,
}

impl EmitCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (run, turn) = client.turn().context(
            "`ralph emit` works only inside a hat's turn, and this is outside any; to tell a run something, use \
             `ralph guide`",
        )?;
        let payload = match self.payload.unwrap_or_default() {
            dash if dash == "-" => client.blocking(|_| read_stdin()).await?,
            text => text,
        };
        hats::check_payload(&payload).map_err(|cause| anyhow!(cause))?;
        if self.json && !payload.is_empty() {
            serde_json::from_str::<serde::de::IgnoredAny>(&payload).map_err(|cause| {
                anyhow!("the payload is not JSON ({cause}); fix it, or leave out --json")
            })?;
        }
        let hat = client.env.get("RALPH_HAT").map(str::to_owned);
        let signal = HatEvent::new(&self.topic, payload);
        client
            .ask_in_turn(&EmitEvent {
                run,
                turn,
                hat,
                signal,
            })
            .await?;
        let topic = render::name(&self.topic);
        output::say(format!("Emitted {topic}. It goes out when your turn ends."));
        Ok(())
    }
}

/// Reads just past the size limit, so that a payload that is too long is refused.
fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_PAYLOAD as u64 + 2)
        .read_to_end(&mut bytes)
        .context("cannot read the payload")?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
}
