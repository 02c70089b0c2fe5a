//! Having the executor die at a boundary between recording and acting. Only a debug build can.

use std::fs;

use ralph_ipc::Home;

use super::Project;

impl Project {
    /// The executor will die at the `n`th boundary that it comes to.
    pub fn fail_at(&self, n: usize) -> &Self {
        Home::at(&self.state).create().expect("a state folder");
        self.write(self.state.join("failpoint"), n.to_string())
    }

    /// That boundary's name, or `None` if the run had fewer.
    pub fn failed_at(&self) -> Option<String> {
        fs::read_to_string(self.state.join("failpoint.hit")).ok()
    }
}

/// Plays a run for every `stride`th boundary from `first`, and returns the names of those that it had.
pub fn sweep(first: usize, stride: usize, crash_at: fn(usize) -> Option<String>) -> Vec<String> {
    (first..)
        .step_by(stride)
        .inspect(|n| eprintln!("crashing at boundary {n}"))
        .map_while(crash_at)
        .collect()
}
