//! Ralph with the real agent CLIs, against a scripted model. These tests are opt-in:
//!
//! ```sh
//! cargo test --test real_agents -- --ignored
//! ```
//!
//! Each installs what it needs from npm, then runs [cut off](isolation) from the network and from
//! your logins.
#![cfg(test)]
#![expect(
    clippy::disallowed_methods,
    reason = "these tests start programs as an outsider does"
)]

#[path = "../support/mod.rs"]
pub mod support;

mod agents;
mod harness;
mod isolation;
mod model;
mod sample_plan;

mod background;
mod budgets;
mod hats;
#[cfg(feature = "fleet")]
mod on_a_worker;
mod one_story;
mod planning;
mod prompts;
mod stalls;
mod supervision;
mod usage_limits;
