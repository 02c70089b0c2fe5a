//! `ralph chat`

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::chat::Telegram;
use crate::client::Client;
use crate::exit::{self, Exit, UsageError};
use crate::{chat, output};

/// Plan and steer this project's runs from Telegram
///
/// RALPH_CHAT_TOKEN is the bot's token, and RALPH_CHAT_USERS lists the ids of the users who may use it. Both
/// come from the environment or from keys.env in Ralph's state folder.
#[derive(clap::Args)]
pub struct ChatCommand;

impl ChatCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let env = client.env_with_keys().await?;
        let keys = client.home.keys();
        let place = format!("Variables go in the environment, or in {}", keys.display());
        let telegram = Telegram::new(&env).map_err(|why| UsageError(format!("{why}. {place}")))?;

        let listed = env.get("RALPH_CHAT_USERS").unwrap_or_default();
        let mut users: Vec<_> = listed.split([',', ' ']).map(str::to_owned).collect();
        users.retain(|id| !id.is_empty());
        if users.iter().any(|id| id.parse::<u64>().is_err()) {
            bail!(UsageError(
                "RALPH_CHAT_USERS takes numeric user ids, not names. Leave it empty and write to the bot, and \
                 your id is printed here"
                    .to_owned()
            ));
        } else if users.is_empty() {
            output::warning(
                "RALPH_CHAT_USERS is empty, so every message is ignored. Write to the bot, and your id is printed here",
            );
        }
        exit::until_ctrl_c(chat::serve(client, Arc::new(telegram), &users)).await
    }
}
