//! The `ralph` binary, tested from outside. It is one test binary, because linking is slow.
#![cfg(test)]
#![expect(
    clippy::disallowed_methods,
    reason = "these tests start programs as an outsider does"
)]

#[path = "../support/mod.rs"]
pub mod support;

mod bad_input;
mod belongings;
mod bent_tests;
mod blind_spots;
mod budgets;
mod chat;
mod claims;
mod containment;
mod crash_loops;
mod crashes;
mod daemons;
mod detection;
mod foreign;
mod format_1;
mod fresh_clones;
mod full_disk;
mod git_hooks;
mod hats;
mod hooks;
mod hung_git;
mod lifecycle;
mod limits;
mod members;
mod memory;
mod mishaps;
mod notices;
mod odd_text;
mod other_tools;
mod outages;
mod outset;
mod overrides;
mod parallel;
mod person;
mod plans;
mod power_cuts;
mod presets;
mod report;
mod roadmaps;
mod roles;
mod rollbacks;
mod secrets;
mod service;
mod setup_faults;
mod showcase;
mod sockets;
mod stored;
mod stories;
mod studies;
mod task_loops;
mod thought_log;
mod vandals;
mod votes;
mod watchers;
mod web;
mod whole_project;
