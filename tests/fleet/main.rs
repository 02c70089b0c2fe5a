//! Runs on workers, through a real Temporal server: `cargo test --features fleet --test fleet`.
#![cfg(test)]
#![expect(
    clippy::disallowed_methods,
    reason = "these tests start programs as an outsider does"
)]

#[path = "../support/mod.rs"]
pub mod support;

mod bad_input;
mod committee;
mod failures;
mod many_steps;
mod secrets;
mod soak;
mod steps;
mod tls;

use support::Project;

impl Project {
    /// Returns what the run's `step.dispatched` events say, a line each.
    fn dispatches(&self) -> String {
        let events = self.events("step.dispatched").into_iter();
        Vec::from_iter(events.map(|event| event.payload)).join("\n")
    }

    fn await_dispatch(&self, text: &str) {
        support::until(text, || self.dispatches().contains(text));
    }
}
