//! Amp: `amp -x --stream-json`, which prints a subset of Claude Code's stream.

use serde_json::Value;

use super::claude::Claude;
use super::{Adapter, CommandLine};
use crate::event::AgentEvent;

#[derive(Default)]
pub struct Amp(Claude);

impl Adapter for Amp {
    fn complete(&self, command: &mut CommandLine<'_>) {
        command.ensure(&["--dangerously-allow-all"], &[]);
        command.ensure(&["--stream-json"], &[]);
        command.ensure(&["-x"], &["--execute"]);
    }

    fn decode(&mut self, line: &Value, events: &mut Vec<AgentEvent>) {
        self.0.decode(line, events);
    }
}
