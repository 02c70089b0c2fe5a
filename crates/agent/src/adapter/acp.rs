//! Any agent that speaks the Agent Client Protocol, version 1.
//!
//! This module decodes the agent's messages. [`client`] sends Ralph's.

pub mod client;

use std::collections::VecDeque;

use ralph_model::text;
use serde_json::Value;

use super::claude::background_tasks::Tasks;
use super::{Adapter, claude, dollars, http_status, string, sum};
use crate::event::{self, AgentEvent, Call, Fingerprint};
use crate::outage::{AgentError, Cause};
use crate::tokens::{Spend, Tokens};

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
    /// Whether the prompt has had its response.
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
    fn decode(&mut self, line: &Value, events: &mut Vec<AgentEvent>) {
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
                events.push(AgentEvent::Failed(AgentError::of(
                    Cause::NeedsPerson,
                    &words,
                )));
            }
            // The turn cannot do without any of the requests that Ralph makes.
            "" if line["error"].is_object() && !line["id"].is_null() => {
                events.push(AgentEvent::Failed(failure(&line["error"])));
            }
            _ => {}
        }
    }
}

impl Acp {
    fn update(&mut self, update: &Value, events: &mut Vec<AgentEvent>) {
        match string(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                let piece = string(&update["content"]["text"]);
                if let Some(words) = &mut self.system_error {
                    *words = text::tail(&format!("{words}{piece}"), 4096).into_owned();
                }
                if self.message_id != update["messageId"] {
                    self.message_id = update["messageId"].clone();
                    events.push(AgentEvent::EndOfMessage);
                }
                events.push(AgentEvent::Text(piece.to_owned()));
            }
            "agent_thought_chunk" => events.push(AgentEvent::Generating),
            "tool_call" | "tool_call_update" => self.tool(update, events),
            "usage_update" => {
                if update["cost"]["currency"] == "USD" {
                    events.push(AgentEvent::Total(Spend {
                        cost_usd: dollars(&update["cost"]["amount"]),
                        ..Spend::default()
                    }));
                }
                let limit = &update["_meta"]["_claude/rateLimit"];
                events.extend(claude::quota_usage(limit).map(AgentEvent::QuotaUsage));
            }
            "session_info_update" => {
                let codex = &update["_meta"]["codex"];
                let status = codex["threadStatus"]["type"].as_str();
                if let Some(status) = status.filter(|&status| status != "idle") {
                    self.system_error = (status == "systemError").then(String::new);
                }
                let retry = &codex["error"]["message"];
                events.extend(retry.is_string().then(|| AgentEvent::notice(retry)));
            }
            _ => events.push(AgentEvent::Working),
        }
    }

    /// Decodes one of Claude Code's own messages, which the [`client`] asks its adapter to pass on.
    fn claude_message(&mut self, message: &Value, events: &mut Vec<AgentEvent>) {
        events.extend(claude::usage::decode(message));
        if message["type"] != "result" {
            events.extend(self.tasks.decode(message));
        } else if self.stopped {
            events.push(if claude::is_error(message) {
                AgentEvent::Failed(claude::error_of(message, AgentError::default()))
            } else {
                self.tasks.result(claude::message_of(message))
            });
        }
    }

    fn tool(&mut self, update: &Value, events: &mut Vec<AgentEvent>) {
        let id = string(&update["toolCallId"]);
        let input = &update["rawInput"];
        let at = self.tools.iter().position(|tool| tool.id == id);
        let known = at.and_then(|at| self.tools.remove(at));
        // Some agents first send a placeholder, and the real title with the input.
        let placeholder = known.is_none()
            && update["status"] == "pending"
            && input.is_object()
            && event::subject(input).is_none();
        // Claude's adapter may say more of a call that is over, such as why it was refused.
        let is_follow_up = update["sessionUpdate"] == "tool_call_update"
            && update["title"].is_null()
            && input.is_null();
        if known.is_none() && is_follow_up {
            return events.push(AgentEvent::Working);
        }
        let mut tool = known.unwrap_or_else(|| Tool {
            id: id.to_owned(),
            ..Tool::default()
        });
        tool.update(update);

        events.push(AgentEvent::Working);
        if !tool.announced && !placeholder {
            tool.announced = true;
            let title = update["title"].as_str().or(event::subject(input));
            let call = Call::new(id, title.unwrap_or("a tool"), &Value::Null);
            events.push(AgentEvent::Call(call));
        }
        events.extend(event::waiting(id, input));
        if matches!(string(&update["status"]), "completed" | "failed") {
            let output = Fingerprint::of([tool.input, tool.streamed, tool.output]);
            events.push(AgentEvent::returned(id, output));
        } else {
            self.tools.truncate(OPEN_TOOLS);
            self.tools.push_front(tool);
        }
    }

    fn stop(&mut self, response: &Value, events: &mut Vec<AgentEvent>) {
        self.stopped = true;
        // Agents disagree on whether the input counts what was cached, but not on the total.
        let usage = &response["usage"];
        let [input, written, output, total] = [
            "inputTokens",
            "cachedWriteTokens",
            "outputTokens",
            "totalTokens",
        ]
        .map(|key| sum(usage, &[key]));
        let input = total.saturating_sub(output).max(input);
        let read = usage["cachedReadTokens"].as_u64();
        let tokens = Tokens::within(input, read, written, output);
        events.push(AgentEvent::Total(tokens.into()));
        let reason = string(&response["stopReason"]);
        events.push(match self.system_error.take() {
            Some(words) => AgentEvent::Failed(AgentError::new(&words)),
            None if reason == "end_turn" => self.tasks.result(None),
            None => AgentEvent::Failed(AgentError::of(
                Cause::Work,
                &format!("the agent stopped: {reason}"),
            )),
        });
    }
}

impl Tool {
    fn update(&mut self, update: &Value) {
        if let Some(input) = update.get("rawInput") {
            self.input = input.into();
        }
        if let Some(output) = update.get("content").or(update.get("rawOutput")) {
            // A terminal is named after the call; what it shows comes as deltas.
            let is_terminal = output[0]["type"] == "terminal";
            self.output = Fingerprint::from(if is_terminal {
                &update["rawOutput"]
            } else {
                output
            });
        }
        if let Some(delta) = update["_meta"]["terminal_output_delta"].get("data") {
            self.streamed = self.streamed.and(delta);
        }
    }
}

fn failure(error: &Value) -> AgentError {
    let data = &error["data"];
    let codes = [
        "errorKind",
        "errorName",
        "codexErrorInfo",
        "codex_error_info",
    ];
    let detail = data["message"]
        .as_str()
        .or(data["details"].as_str())
        .or(data.as_str());
    let summary = string(&error["message"]);
    // Outside ACP that code is JSON-RPC's "some server error", and agents use it as that too.
    let is_logged_out =
        error["code"] == AUTHENTICATION_REQUIRED && summary.to_ascii_lowercase().contains("auth");
    let words = match detail {
        Some(detail) if summary != "Internal error" => format!("{summary}: {detail}"),
        _ => detail
            .unwrap_or(summary)
            .trim_start_matches("Internal error: ")
            .to_owned(),
    };
    AgentError {
        cause: Cause::in_fields(data, &codes).or(is_logged_out.then_some(Cause::NeedsPerson)),
        status: http_status(&error["code"]).or((data["errorKind"] == "rate_limit").then_some(429)),
        ..AgentError::new(&words)
    }
}
