//! Fail points, which kill the executor at a boundary between recording and acting. Only a debug
//! build has them.

use std::fs;

use ralph_ipc::Home;

use super::Project;

impl Project {
    /// Makes the executor die at the `n`th boundary that it reaches.
    pub fn fail_at(&self, n: usize) -> &Self {
        Home::at(&self.state).create().expect("a state folder");
        self.write(self.state.join("failpoint"), n.to_string())
    }

    /// Returns the name of the boundary at which the executor died, or `None` if the run had too
    /// few.
    pub fn failed_at(&self) -> Option<String> {
        fs::read_to_string(self.state.join("failpoint.hit")).ok()
    }
}

/// Calls `crash_at` for every `stride`th boundary from `first`, until the run has no more. Returns
/// the boundaries' names.
pub fn sweep(first: usize, stride: usize, crash_at: fn(usize) -> Option<String>) -> Vec<String> {
    (first..)
        .step_by(stride)
        .inspect(|n| eprintln!("crashing at boundary {n}"))
        .map_while(crash_at)
        .collect()
}
