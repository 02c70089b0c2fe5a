//! OpenCode: `opencode run --format json`, with a plugin of Ralph's that adds the `ralph_` lines.

mod plugin;

use std::io;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempPath;

use super::{Adapter, CommandLine, dollars, http_status, string, sum, whole_message};
use crate::event::{self, AgentEvent, Call, Fingerprint};
use crate::outage::{AgentError, Cause};
use crate::tokens::{ModelCall, Spend, Tokens};
use crate::turn::Turn;

#[derive(Default)]
pub struct Opencode {
    step: LatestStep,
    plugin: Plugin,
}

/// How the main session's latest step stands.
#[derive(Default)]
enum LatestStep {
    #[default]
    Working,
    /// The model has stopped. It also does so after the summary of a compaction.
    Stopped,
    /// If the context has overflowed, OpenCode compacts it and goes on.
    Failed(AgentError),
}

/// What the plugin has reported of the main session.
#[derive(Clone, Copy, Default, PartialEq)]
enum Plugin {
    #[default]
    NotLoaded,
    Busy,
    Idle,
}

impl Adapter for Opencode {
    fn complete(&self, command: &mut CommandLine<'_>) {
        command.ensure(&["run"], &[]);
        command.ensure(&["--format", "json"], &[]);
        command.ensure(&["--auto"], &[]);
        // Without a title it spends a model call on making one up.
        command.ensure(&["--title", "Ralph"], &[]);
        command.ensure_model(&["-m"]);
    }

    fn instrument(&self, turn: &mut Turn) -> io::Result<Option<TempPath>> {
        plugin::install(&mut turn.env, turn.log.parent().unwrap_or(&turn.log)).map(Some)
    }

    fn decode(&mut self, line: &Value, events: &mut Vec<AgentEvent>) {
        let part = &line["part"];
        match string(&line["type"]) {
            // Each retry starts the step again, so this is no sign of work.
            "step_start" => self.resume(events),
            // After a compaction, OpenCode itself tells the model to go on.
            "text" if part["synthetic"] == true => self.resume(events),
            "text" => events.extend(whole_message(&part["text"])),
            "tool_use" => self.tool(part, events),
            "step_finish" => {
                events.push(model_call(line));
                if part["reason"] == "stop" && !matches!(self.step, LatestStep::Failed(_)) {
                    self.step = LatestStep::Stopped;
                    events.extend(self.settled());
                }
            }
            "error" => {
                self.step = LatestStep::Failed(failure(&line["error"]));
                events.extend(self.settled());
            }
            "ralph_loaded" => self.plugin = Plugin::Busy,
            "ralph_streaming" => events.push(AgentEvent::Generating),
            "ralph_calling" => {
                events.push(AgentEvent::Generating);
                events.extend(event::waiting(string(&line["id"]), line));
            }
            "ralph_step" => events.extend([model_call(line), AgentEvent::Working]),
            "ralph_idle" => {
                self.plugin = Plugin::Idle;
                events.extend(self.settled());
            }
            _ => events.push(AgentEvent::Working),
        }
    }

    fn exited(&mut self, code: i32) -> Option<AgentEvent> {
        self.ending()
            .or((code == 0).then_some(AgentEvent::Done(None)))
    }
}

impl Opencode {
    fn resume(&mut self, events: &mut Vec<AgentEvent>) {
        self.step = LatestStep::Working;
        events.push(AgentEvent::Resumed);
    }

    /// Returns how the turn ends if nothing follows.
    fn ending(&self) -> Option<AgentEvent> {
        match &self.step {
            LatestStep::Working => None,
            LatestStep::Stopped => Some(AgentEvent::Done(None)),
            LatestStep::Failed(failure) => Some(AgentEvent::Failed(failure.clone())),
        }
    }

    /// The stream and the plugin print in no fixed order, so the turn is over once both have said so.
    fn settled(&self) -> Option<AgentEvent> {
        self.ending().filter(|_| self.plugin != Plugin::Busy)
    }

    fn tool(&self, part: &Value, events: &mut Vec<AgentEvent>) {
        let id = string(&part["callID"]);
        let tool = string(&part["tool"]);
        let state = &part["state"];
        let output = Fingerprint::of([
            &state["output"],
            &state["error"],
            &state["metadata"]["exit"],
        ]);
        events.push(AgentEvent::Call(Call::new(id, tool, &state["input"])));
        events.push(AgentEvent::returned(id, output));
        if tool == "task" && self.plugin == Plugin::NotLoaded {
            let notice = "That subagent's tokens are not counted, since OpenCode did not load Ralph's plugin.";
            events.push(AgentEvent::Notice(notice.to_owned()));
        }
    }
}

fn model_call(line: &Value) -> AgentEvent {
    let part = &line["part"];
    let counts = &part["tokens"];
    let tokens = Tokens {
        input: sum(counts, &["input"]),
        cache_read: counts["cache"]["read"].as_u64(),
        cache_write: sum(&counts["cache"], &["write"]),
        output: sum(counts, &["output", "reasoning"]),
    };
    let model = string(&line["model"]);
    let spend = Spend {
        tokens,
        cost_usd: dollars(&part["cost"]),
    };
    AgentEvent::ModelCall(ModelCall::new(string(&part["id"]), model, spend))
}

fn failure(error: &Value) -> AgentError {
    let name = string(&error["name"]);
    let data = &error["data"];
    let status = http_status(&data["statusCode"]);
    let dropped = status.is_none() && data["isRetryable"] == true;
    let body: Value = serde_json::from_str(string(&data["responseBody"])).unwrap_or_default();
    let codes = [
        name,
        string(&body["error"]["type"]),
        string(&body["error"]["code"]),
    ];
    let retry_after = string(&data["responseHeaders"]["retry-after"]).parse().ok();
    AgentError {
        cause: codes
            .into_iter()
            .find_map(Cause::of_code)
            .or(dropped.then_some(Cause::Transient)),
        status,
        retry_after: body["error"]["resets_in_seconds"]
            .as_u64()
            .or(retry_after)
            .map(Duration::from_secs),
        ..AgentError::new(data["message"].as_str().unwrap_or(name))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Whether the turn is over after each of `lines`.
    fn is_over(lines: &[&str]) -> Vec<bool> {
        let mut opencode = Opencode::default();
        let mut events = Vec::new();
        let after = |kind: &&str| {
            opencode.decode(
                &json!({"type": kind, "part": {"reason": "stop", "synthetic": true}}),
                &mut events,
            );
            let last = events.iter().rfind(|event| {
                matches!(
                    event,
                    AgentEvent::Done(_) | AgentEvent::Failed(_) | AgentEvent::Resumed
                )
            });
            last.is_some_and(|event| *event != AgentEvent::Resumed)
        };
        lines.iter().map(after).collect()
    }

    #[test]
    fn the_summary_of_a_compaction_does_not_end_the_turn() {
        assert_eq!(
            is_over(&["step_finish", "text", "step_finish"]),
            [true, false, true]
        );
        assert_eq!(
            is_over(&["ralph_loaded", "step_finish", "ralph_idle"]),
            [false, false, true]
        );
        assert_eq!(
            is_over(&["ralph_loaded", "ralph_idle", "step_finish"]),
            [false, false, true]
        );
    }

    #[test]
    fn an_error_ends_the_turn_only_once_the_session_is_idle() {
        assert_eq!(
            is_over(&["ralph_loaded", "error", "step_start"]),
            [false; 3]
        );
        assert_eq!(
            is_over(&["ralph_loaded", "error", "ralph_idle"]),
            [false, false, true]
        );
        assert_eq!(
            is_over(&["ralph_loaded", "ralph_idle", "error"]),
            [false, false, true]
        );
        assert_eq!(is_over(&["error"]), [true]);
    }
}
