//! `ralph completions` and `ralph man`: the command line's definition, for shells and for `man`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::client::Client;
use crate::commands::command_line::Cli;
use crate::output;

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct CompletionsCommand {
    shell: clap_complete::Shell,
}

impl CompletionsCommand {
    pub async fn run(self, _: &Client) -> Result<()> {
        // The generator panics if a write fails, as one to a closed pipe would.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "ralph", &mut script);
        output::write(String::from_utf8(script)?);
        Ok(())
    }
}

/// Write a manual page for each command into a folder
#[derive(clap::Args)]
pub struct ManCommand {
    /// Such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl ManCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let write = move |Client { dir, .. }| {
            let folder = dir.join(self.folder);
            fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("cannot write to {}", folder.display()))
        };
        client.blocking(write).await
    }
}
