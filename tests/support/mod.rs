//! A scratch project, scripted agents and the `ralph` binary, driven from outside as a user would.
//!
//! ```ignore
//! let p = Project::new();
//! p.stories(2).agent("work; claim");
//! p.run(&[]).exits(DONE);
//! assert_eq!(p.checkpoints(), ["S1", "S2"]);
//! ```
//!
//! A test binary declares this as `pub mod support`, since none uses all of it. `prelude.sh` has
//! the shell functions that scripts call.

mod command;
mod conda;
mod failpoints;
mod fleet;
mod git;
mod gitea;
mod github;
mod planner;
mod processes;
mod project;
mod records;
mod sandbox;
mod script;
mod server;
mod temporal;
mod wait;

pub use command::{BLOCKED, DONE, ERROR, LIMIT, NEEDS_YOU, Output, Running, STOPPED, USAGE};
pub use failpoints::sweep;
pub use fleet::Fleet;
pub use gitea::Gitea;
pub use github::{Fault, GitHub};
pub use planner::{ARCHITECTURE, VISION, findings, prd_of, roadmap_of};
pub use processes::{is_alive, kill_together, signal};
pub use project::Project;
pub use records::{Ballot, Event, Vote};
pub use sandbox::real_pid;
pub use script::Call;
pub use server::{Request, Response, Server};
pub use temporal::Temporal;
pub use wait::{eventually, until};

/// Asserts that `text` has each of `parts` in it, and shows it if not.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Asserts that `text` has none of `parts` in it.
#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

/// Encodes `text` as Windows saves it: UTF-16, little-endian, with a byte order mark.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

/// Returns a port of 127.0.0.1 below those that the system hands out, so that it is still free when a server restarts.
pub fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| rand::random_range(20_000..32_000_u16));
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    ports.take(100).find(is_free).expect("a free port")
}

/// Returns the seed of a long random test: `SOAK_SEED`, or else 1.
pub fn soak_seed() -> u64 {
    std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().expect("a number in SOAK_SEED"))
}
