//! Any agent that speaks the Agent Client Protocol, version 1.
//!
//! This is the listening half: what the agent's messages mean. The talking half is [`client`].

pub mod client;

use std::collections::VecDeque;

use ralph_model::text;
use serde_json::Value;

use super::claude::background_tasks::Tasks;
use super::{Adapter, claude, dollars, http_status, string, sum};
use crate::event::{self, Call, Event, Fingerprint};
use crate::outage::{Cause, Failure};
use crate::tokens::{Spend, Tokens};
use crate::transport::Wire;

const AUTHENTICATION_REQUIRED: i64 = -32000;
const OPEN_TOOLS: usize = 256;

#[derive(Default)]
pub struct Acp {
    message_id: Value,
    tools: VecDeque<Tool>,
    /// Codex's adapter may announce an error, word it as a message, and then end the turn as if all were well.
    system_error: Option<String>,
    /// Claude's adapter answers the prompt at the first result, whatever goes on in the background.
    tasks: Tasks,
    /// The prompt has had its response.
    stopped: bool,
}

/// A tool call, which an agent describes bit by bit.
#[derive(Default)]
struct Tool {
    id: String,
    announced: bool,
    input: Fingerprint,
    streamed: Fingerprint,
    output: Fingerprint,
}

impl Adapter for Acp {
    fn wire(&self) -> Wire {
        Wire::Acp
    }

    fn decode(&mut self, line: &Value, events: &mut Vec<Event>) {
        match string(&line["method"]) {
            "session/update" => self.update(&line["params"]["update"], events),
            "session/request_permission" => self.tool(&line["params"]["toolCall"], events),
            "_claude/sdkMessage" => self.claude_message(&line["params"]["message"], events),
            "" if line["result"]["stopReason"].is_string() => self.stop(&line["result"], events),
            "" if sum(&line["result"], &["protocolVersion"]) > 1 => {
                let version = &line["result"]["protocolVersion"];
                let words = format!(
                    "the agent speaks version {version} of ACP; use a release that speaks version 1"
                );
                events.push(Event::Failed(Failure::of(Cause::NeedsPerson, &words)));
            }
            // The turn cannot do without any of the requests that Ralph makes.
            "" if line["error"].is_object() && !line["id"].is_null() => {
                events.push(Event::Failed(failure(&line["error"])));
            }
            _ => {}
        }
    }
}

impl Acp {
    fn update(&mut self, update: &Value, events: &mut Vec<Event>) {
        match string(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                let piece = string(&update["content"]["text"]);
                if let Some(words) = &mut self.system_error {
                    *words = text::tail(&format!("{words}{piece}"), 4096).into_owned();
                }
                if self.message_id != update["messageId"] {
                    self.message_id = update["messageId"].clone();
                    events.push(Event::EndOfMessage);
                }
                events.push(Event::Text(piece.to_owned()));
            }
            "agent_thought_chunk" => events.push(Event::Generating),
            "tool_call" | "tool_call_update" => self.tool(update, events),
            "usage_update" => {
                if update["cost"]["currency"] == "USD" {
                    let cost_usd = dollars(&update["cost"]["amount"]);
                    events.push(Event::Total(Spend {
                        cost_usd,
                        ..Spend::default()
                    }));
                }
                events.extend(
                    claude::allowance(&update["_meta"]["_claude/rateLimit"]).map(Event::Allowance),
                );
            }
            "session_info_update" => {
                let codex = &update["_meta"]["codex"];
                if let Some(status) = codex["threadStatus"]["type"]
                    .as_str()
                    .filter(|&status| status != "idle")
                {
                    self.system_error = (status == "systemError").then(String::new);
                }
                events.extend(
                    codex["error"]["message"]
                        .as_str()
                        .map(|retry| Event::Notice(retry.to_owned())),
                );
            }
            _ => events.push(Event::Working),
        }
    }

    /// One of Claude Code's own messages, which the [`client`] asks its adapter to pass on.
    fn claude_message(&mut self, message: &Value, events: &mut Vec<Event>) {
        events.extend(claude::usage::decode(message));
        if message["type"] != "result" {
            events.extend(self.tasks.decode(message));
        } else if self.stopped {
            events.push(if claude::is_error(message) {
                Event::Failed(claude::error_of(message, Failure::default()))
            } else {
                self.tasks.result(claude::message_of(message))
            });
        }
    }

    fn tool(&mut self, update: &Value, events: &mut Vec<Event>) {
        let id = string(&update["toolCallId"]);
        let input = &update["rawInput"];
        let known = self
            .tools
            .iter()
            .position(|tool| tool.id == id)
            .and_then(|at| self.tools.remove(at));
        // Some agents first send a placeholder, and the real title with the input.
        let placeholder = known.is_none()
            && update["status"] == "pending"
            && input.is_object()
            && event::subject(input).is_none();
        // Claude's adapter may say more of a call that is over, such as why it was refused.
        let afterword = update["sessionUpdate"] == "tool_call_update"
            && update["title"].is_null()
            && input.is_null();
        if known.is_none() && afterword {
            return events.push(Event::Working);
        }
        let mut tool = known.unwrap_or_else(|| Tool {
            id: id.to_owned(),
            ..Tool::default()
        });
        tool.absorb(update);

        events.push(Event::Working);
        if !tool.announced && !placeholder {
            tool.announced = true;
            let title = update["title"]
                .as_str()
                .or(event::subject(input))
                .unwrap_or("a tool");
            events.push(Event::Call(Call::new(id, title, &Value::Null)));
        }
        events.extend(event::waiting(id, input));
        if matches!(string(&update["status"]), "completed" | "failed") {
            let output = Fingerprint::of([tool.input, tool.streamed, tool.output]);
            events.push(Event::Returned {
                id: tool.id,
                output,
            });
        } else {
            self.tools.truncate(OPEN_TOOLS);
            self.tools.push_front(tool);
        }
    }

    fn stop(&mut self, response: &Value, events: &mut Vec<Event>) {
        self.stopped = true;
        // Agents disagree on whether the input counts what was cached, but not on the total.
        let usage = &response["usage"];
        let [input, read, written, output, total] = [
            "inputTokens",
            "cachedReadTokens",
            "cachedWriteTokens",
            "outputTokens",
            "totalTokens",
        ]
        .map(|key| sum(usage, &[key]));
        let input = total.saturating_sub(output).max(input);
        events.push(Event::Total(
            Tokens::within(input, read, written, output).into(),
        ));
        events.push(
            match (self.system_error.take(), string(&response["stopReason"])) {
                (Some(words), _) => Event::Failed(Failure::new(&words)),
                (None, "end_turn") => self.tasks.result(None),
                (None, other) => Event::Failed(Failure::of(
                    Cause::Work,
                    &format!("the agent stopped: {other}"),
                )),
            },
        );
    }
}

impl Tool {
    fn absorb(&mut self, update: &Value) {
        if let Some(input) = update.get("rawInput") {
            self.input = input.into();
        }
        if let Some(output) = update.get("content").or(update.get("rawOutput")) {
            // A terminal is named after the call; what it shows comes as deltas.
            let is_terminal = output[0]["type"] == "terminal";
            self.output = if is_terminal {
                &update["rawOutput"]
            } else {
                output
            }
            .into();
        }
        if let Some(delta) = update["_meta"]["terminal_output_delta"].get("data") {
            self.streamed = self.streamed.and(delta);
        }
    }
}

fn failure(error: &Value) -> Failure {
    let data = &error["data"];
    let codes = [
        "errorKind",
        "errorName",
        "codexErrorInfo",
        "codex_error_info",
    ];
    let logged_out = (error["code"] == AUTHENTICATION_REQUIRED).then_some(Cause::NeedsPerson);
    let detail = data["message"]
        .as_str()
        .or(data["details"].as_str())
        .or(data.as_str());
    let summary = string(&error["message"]);
    let words = match detail {
        Some(detail) if summary != "Internal error" => format!("{summary}: {detail}"),
        _ => detail
            .unwrap_or(summary)
            .trim_start_matches("Internal error: ")
            .to_owned(),
    };
    Failure {
        // Outside ACP that code is JSON-RPC's "some server error", and agents use it as that too.
        cause: codes
            .iter()
            .find_map(|key| Cause::of_code(string(&data[key])))
            .or(logged_out.filter(|_| summary.to_ascii_lowercase().contains("auth"))),
        status: http_status(&error["code"]).or((data["errorKind"] == "rate_limit").then_some(429)),
        ..Failure::new(&words)
    }
}
