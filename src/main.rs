//! The `ralph` binary: arguments in, text out. What a run does is decided in the crates behind it.

mod chat;
mod client;
mod commands;
mod demo;
#[cfg(test)]
mod docs_tests;
mod exit;
mod inbox;
mod live_view;
mod log_tail;
mod output;
mod render;
mod report;
mod source;
mod web;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use crate::client::Client;
use crate::exit::Exit;

fn main() -> ExitCode {
    let argv: Vec<OsString> = std::env::args_os().collect();
    let first = argv.get(1);
    if first.is_some_and(|arg| arg == ralph_process::SHIM_ARG) {
        return ralph_process::shim_main();
    }
    exit::conclude(run(argv))
}

fn run(argv: Vec<OsString>) -> Result<Exit> {
    let cli = commands::command_line::parse(argv)?;
    let client = Client::new(cli.working_dir.as_deref())?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(cli.command.run(&client));
    // Dropping the runtime would wait for blocking work whose result nobody wants any more.
    runtime.shutdown_background();
    outcome
}
