//! Claude Code's background tasks. It prints a result while they run, and wakes the model when one has news.

use std::time::Duration;

use serde_json::Value;

use crate::adapter::{items, string};
use crate::event::{Event, LONGEST_TIMEOUT};

/// After this long, a command for which the model set no timeout is moved to the background.
const COMMAND_TIMEOUT: Duration = Duration::from_mins(2);
/// The type of a task that is a shell command or a monitor.
const COMMAND: &str = "local_bash";

#[derive(Default)]
pub struct Tasks {
    running: usize,
    has_command: bool,
    /// One has ended since the model was last asked, so it will be asked again.
    has_news: bool,
}

impl Tasks {
    /// Reads any message of Claude Code's that is not part of the conversation itself.
    pub fn decode(&mut self, line: &Value) -> Option<Event> {
        let command_runs = || Event::Waiting {
            id: string(&line["tool_use_id"]).to_owned(),
            timeout: COMMAND_TIMEOUT,
        };
        match (string(&line["type"]), string(&line["subtype"])) {
            ("system", "background_tasks_changed") => {
                let tasks = || {
                    items(&line["tasks"])
                        .iter()
                        .filter(|task| task["ambient"] != true)
                };
                self.has_news |= tasks().count() < self.running;
                self.running = tasks().count();
                self.has_command = tasks().any(|task| task["task_type"] == COMMAND);
                Some(Event::Working)
            }
            ("system", "init") => {
                self.has_news = false;
                Some(Event::Woken)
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
                (line["event"]["type"] == "content_block_delta").then_some(Event::Generating)
            }
            // These come from a timer, whether or not anything happens.
            ("keep_alive" | "tool_progress", _) => None,
            _ => Some(Event::Working),
        }
    }

    /// What a successful result means at this moment.
    pub fn result(&self, message: Option<String>) -> Event {
        if self.running == 0 && !self.has_news {
            return Event::Done(message);
        }
        // The list does not give a command's timeout, but Claude Code ends the command at it.
        Event::Interim {
            message,
            timeout: self.has_command.then_some(LONGEST_TIMEOUT),
        }
    }
}
