//! The `ralph` binary, tested from outside. It is one test binary, because linking is slow.
#![cfg(test)]
#![expect(
    clippy::disallowed_methods,
    reason = "these tests start programs as an outsider does"
)]

#[path = "../support/mod.rs"]
pub mod support;

mod checks;
mod committee;
mod daemons;
mod forge;
mod format_1;
mod git;
mod hats;
mod notify;
mod planning;
mod prompts;
mod queue_commands;
mod recovery;
mod runners;
mod runs;
mod sandbox;
mod setup;
mod stored;
mod web;
