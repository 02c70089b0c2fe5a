//! A user's project as Ralph sees it: configuration, task files, notes, tests and git.
//!
//! Everything here blocks, so the daemons call it off their runtime.

#[macro_use]
mod pattern;

pub mod agenda;

pub mod bend;

pub mod bystanders;

pub mod commit_message;

pub mod config;

pub mod encoding;

pub mod git;

mod makefile;

pub mod memory;

pub mod progress;

pub mod prompt;

pub mod roadmap;

mod shared_file;

mod shell;

pub mod source;

pub mod tasks;
