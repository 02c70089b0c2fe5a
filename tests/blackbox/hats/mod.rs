//! Hats, their presets, and lifecycle hooks.

mod events;
mod lifecycle_hooks;
mod presets;

use crate::support::Project;

impl Project {
    /// Makes the run's agent one that runs the first of `cases`, as in a shell's `case`, that fits
    /// its hat.
    pub fn hat_agent(&self, cases: &str) -> &Self {
        self.agent(&format!(
            "echo $RALPH_HAT >> \"$SCRATCH/hats\"\ncase ${{RALPH_HAT}}:$RALPH_STEP in\n{cases}\nesac"
        ))
    }

    /// Returns the hat of each call so far, joined by spaces.
    pub fn hat_turns(&self) -> String {
        self.noted("hats").unwrap_or_default().replace('\n', " ")
    }
}
