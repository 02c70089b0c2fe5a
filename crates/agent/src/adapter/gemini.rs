//! Gemini CLI: `gemini --output-format stream-json`.

pub mod usage;

use serde_json::Value;

use super::{Adapter, CommandLine, string};
use crate::event::{AgentEvent, Call, Fingerprint};
use crate::outage::{AgentError, Cause};

/// How much of a message's start is kept to recognise a replay.
const OPENING_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Gemini {
    /// When the CLI retries it streams the current message again from its start.
    opening: String,
    replayed: usize,
    /// The latest error event. For a reply that it cannot use, the result says no more than that it failed.
    bad_reply: Option<String>,
    failure: Option<AgentError>,
}

impl Adapter for Gemini {
    fn complete(&self, command: &mut CommandLine<'_>) {
        command.ensure(&["--output-format", "stream-json"], &["-o"]);
        command.ensure(&["--approval-mode", "yolo"], &["--yolo", "-y"]);
        command.ensure(&["--skip-trust"], &[]);
        command.ensure_model(&["-m"]);
    }

    fn decode(&mut self, line: &Value, events: &mut Vec<AgentEvent>) {
        events.extend(usage::decode(line));
        let id = string(&line["tool_id"]);
        match string(&line["type"]) {
            "message" if line["role"] == "assistant" => {
                events.push(self.piece(string(&line["content"])))
            }
            "tool_use" => {
                self.opening.clear();
                self.replayed = 0;
                let tool = string(&line["tool_name"]);
                events.push(AgentEvent::Call(Call::new(id, tool, &line["parameters"])));
            }
            "tool_result" => {
                let output = Fingerprint::of([&line["output"], &line["error"]]);
                events.push(AgentEvent::returned(id, output));
            }
            "error" => {
                let words = string(&line["message"]).to_owned();
                self.bad_reply = (line["severity"] == "error").then(|| words.clone());
                events.push(AgentEvent::Notice(words));
            }
            "result" => {
                let failure =
                    (line["status"] != "success").then(|| self.failure_of(&line["error"]));
                self.failure.clone_from(&failure);
                events.push(failure.map_or(AgentEvent::Done(None), AgentEvent::Failed));
            }
            _ => events.push(AgentEvent::Working),
        }
    }

    fn exited(&mut self, code: i32) -> Option<AgentEvent> {
        let failure = self.failure.take();
        Some(AgentEvent::Failed(match code {
            // Its login, sandbox, settings, and trust in the folder.
            41 | 44 | 52 | 55 => AgentError {
                cause: Some(Cause::NeedsPerson),
                ..failure.unwrap_or_default()
            },
            // An HTTP status, modulo 256.
            145 | 147 | 173 | 244..=248 => AgentError {
                status: u16::try_from(code + 256).ok(),
                ..failure?
            },
            _ => return None,
        }))
    }
}

impl Gemini {
    fn failure_of(&self, error: &Value) -> AgentError {
        match &self.bad_reply {
            Some(words) if error.is_null() => AgentError::of(Cause::Work, words),
            _ => AgentError {
                cause: Cause::in_fields(error, &["type"]),
                ..AgentError::new(string(&error["message"]))
            },
        }
    }

    fn piece(&mut self, text: &str) -> AgentEvent {
        let replayed = [self.replayed, 0]
            .into_iter()
            .find(|&at| self.opening[at..].starts_with(text));
        // A short piece may well match by chance.
        if let Some(at) = replayed.filter(|at| at + text.len() >= 8) {
            self.replayed = at + text.len();
            return AgentEvent::Replay(text.to_owned());
        }
        self.replayed = 0;
        if self.opening.len() < OPENING_BYTES {
            self.opening.push_str(text);
        }
        AgentEvent::Text(text.to_owned())
    }
}
