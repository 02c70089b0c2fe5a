//! Claude Code's background tasks. It prints a result while they run, and wakes the model when one has news.

use std::time::Duration;

use serde_json::Value;

use crate::adapter::{items, string};
use crate::event::{AgentEvent, LONGEST_TIMEOUT};

/// After this long, a command for which the model set no timeout is moved to the background.
const COMMAND_TIMEOUT: Duration = Duration::from_mins(2);
/// The type of a task that is a shell command or a monitor.
const COMMAND: &str = "local_bash";

#[derive(Default)]
pub struct Tasks {
    running: usize,
    has_command: bool,
    /// Whether a task has ended since the model was last asked, so that the model will be asked again.
    has_news: bool,
}

impl Tasks {
    /// Reads any message of Claude Code's that is not part of the conversation itself.
    pub fn decode(&mut self, line: &Value) -> Option<AgentEvent> {
        let command_runs = || AgentEvent::Waiting {
            id: string(&line["tool_use_id"]).to_owned(),
            timeout: COMMAND_TIMEOUT,
        };
        match (string(&line["type"]), string(&line["subtype"])) {
            ("system", "background_tasks_changed") => {
                let listed = items(&line["tasks"]);
                let tasks = || listed.iter().filter(|task| task["ambient"] != true);
                self.has_news |= tasks().count() < self.running;
                self.running = tasks().count();
                self.has_command = tasks().any(|task| task["task_type"] == COMMAND);
                Some(AgentEvent::Working)
            }
            ("system", "init") => {
                self.has_news = false;
                Some(AgentEvent::Woken)
            }
            ("system", "status") if line["status"] == "requesting" => {
                self.has_news = false;
                None
            }
            ("system", "task_started")
                if line["task_type"] == COMMAND && line["is_backgrounded"] == false =>
            {
                Some(command_runs())
            }
            ("tool_progress", _) if line["tool_name"] == "Bash" => Some(command_runs()),
            // Each retry of a request opens a stream again, so only its content shows work.
            ("stream_event", _) => {
                (line["event"]["type"] == "content_block_delta").then_some(AgentEvent::Generating)
            }
            // These come from a timer, whether or not anything happens.
            ("keep_alive" | "tool_progress", _) => None,
            _ => Some(AgentEvent::Working),
        }
    }

    /// Returns what a successful result means at this moment.
    pub fn result(&self, message: Option<String>) -> AgentEvent {
        if self.running == 0 && !self.has_news {
            return AgentEvent::Done(message);
        }
        // The list does not give a command's timeout, but Claude Code ends the command at it.
        AgentEvent::Interim {
            message,
            timeout: self.has_command.then_some(LONGEST_TIMEOUT),
        }
    }
}
