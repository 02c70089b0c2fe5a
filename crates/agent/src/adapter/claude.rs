//! Claude Code: `claude -p --output-format stream-json`.

pub mod background_tasks;
pub mod usage;

use jiff::Timestamp;
use ralph_model::turn::QuotaUsage;
use serde_json::Value;

use self::background_tasks::Tasks;
use super::{Adapter, CommandLine, http_status, items, string, sum, values, whole_message};
use crate::event::{AgentEvent, Call};
use crate::outage::{self, AgentError, Cause};

const SKIP_PERMISSIONS: &str = "--dangerously-skip-permissions";
const CODING_TOOLS: &str = "Bash,Edit,Write,Read,Glob,Grep,NotebookEdit,WebFetch,WebSearch,Task,TaskStop,\
                            Monitor,TodoWrite,Skill,ToolSearch";

#[derive(Default)]
pub struct Claude {
    /// The latest `rate_limit_info`, if it was a refusal.
    refusal: Option<Value>,
    /// The API error that was shown as a message, ahead of the result.
    api_error: Option<AgentError>,
    /// Whether a message has come from a model.
    answered: bool,
    tasks: Tasks,
}

impl Adapter for Claude {
    fn complete(&self, command: &mut CommandLine<'_>) {
        command.ensure(&["-p"], &["--print"]);
        command.ensure(&["--output-format", "stream-json"], &[]);
        command.ensure(&["--verbose"], &[]);
        // Without it nothing is printed until a block is whole, however long the model takes to write it.
        command.ensure(&["--include-partial-messages"], &[]);
        if command.bare_root {
            // Claude Code refuses to start with it.
            command.remove(SKIP_PERMISSIONS);
        }
        if !command.has(&["--permission-mode", SKIP_PERMISSIONS]) {
            if command.bare_root || command.has(&["--allowedTools", "--allowed-tools"]) {
                command.ensure(&["--allowedTools", CODING_TOOLS], &["--allowed-tools"]);
                command.ensure(&["--permission-mode", "dontAsk"], &[]);
            } else {
                command.ensure(&[SKIP_PERMISSIONS], &[]);
            }
        }
        command.ensure_model(&[]);
    }

    fn decode(&mut self, line: &Value, events: &mut Vec<AgentEvent>) {
        events.extend(usage::decode(line));
        match (string(&line["type"]), string(&line["subtype"])) {
            ("assistant", _) => self.assistant(line, events),
            ("user", _) => {
                let blocks = items(&line["message"]["content"]);
                events.extend(blocks.iter().filter_map(tool_result));
            }
            ("result", _) => self.result(line, events),
            ("rate_limit_event", _) => {
                let info = &line["rate_limit_info"];
                self.refusal = (info["status"] == "rejected").then(|| info.clone());
                events.extend(quota_usage(info).map(AgentEvent::QuotaUsage));
            }
            ("system", "api_retry") => {
                let attempt = sum(line, &["attempt"]);
                let why = string(&line["error"]);
                events.push(AgentEvent::Notice(format!("Retry {attempt}: {why}")));
            }
            ("system", "informational") => events.push(AgentEvent::notice(&line["content"])),
            ("system", "permission_denied") => events.push(AgentEvent::notice(&line["message"])),
            _ => events.extend(self.tasks.decode(line)),
        }
    }

    fn exited(&mut self, code: i32) -> Option<AgentEvent> {
        let failure = self
            .api_error
            .take()
            .or_else(|| self.refusal.is_some().then(AgentError::default));
        failure
            .filter(|_| code != 0)
            .map(|failure| AgentEvent::Failed(self.with_refusal(failure)))
    }
}

impl Claude {
    fn assistant(&mut self, line: &Value, events: &mut Vec<AgentEvent>) {
        let message = &line["message"];
        let opening = &message["content"][0]["text"];
        let from_subagent = line["parent_tool_use_id"].is_string();
        if line["is_api_error_message"] == true || line["error"].is_string() {
            if from_subagent {
                events.push(AgentEvent::notice(opening));
            } else {
                self.api_error = Some(failure(string(opening), line));
            }
            return;
        }
        self.api_error = None;
        // The CLI wrote this message, not a model.
        if message["model"] == "<synthetic>" {
            return events.push(AgentEvent::notice(opening));
        }
        self.answered = true;
        for block in items(&message["content"]) {
            match string(&block["type"]) {
                "text" if !from_subagent => events.extend(whole_message(&block["text"])),
                "tool_use" => {
                    let tool = string(&block["name"]);
                    let call = Call::new(string(&block["id"]), tool, &block["input"]);
                    events.push(AgentEvent::Call(call));
                }
                _ => events.push(AgentEvent::Generating),
            }
        }
    }

    fn result(&mut self, result: &Value, events: &mut Vec<AgentEvent>) {
        // Unlike `modelUsage`, this leaves out the CLI's own calls to other models, as for a title.
        if sum(&result["usage"], &["output_tokens"]) > 0 {
            self.answered = true;
            events.push(AgentEvent::Generating);
        }
        let shown = self.api_error.take();
        let is_unanswered = !self.answered && result["usage"].is_object();
        if is_error(result) || (is_unanswered && (shown.is_some() || self.refusal.is_some())) {
            let error = error_of(result, shown.unwrap_or_default());
            events.push(AgentEvent::Failed(self.with_refusal(error)));
            self.refusal = None;
            return;
        }
        // With no count of tokens to say otherwise, its text is the model's.
        if !self.answered && !is_unanswered {
            events.extend(whole_message(&result["result"]));
        }
        events.push(self.tasks.result(message_of(result)));
    }

    /// Blames a refusal only for a failure with no other cause, since with overage a turn goes on after one.
    fn with_refusal(&self, failure: AgentError) -> AgentError {
        match (&self.refusal, failure.cause, failure.status) {
            (Some(info), None | Some(Cause::UsageLimit), None | Some(429)) => AgentError {
                cause: Some(Cause::UsageLimit),
                resets_at: reset(info),
                ..failure
            },
            _ => failure,
        }
    }
}

pub fn is_error(result: &Value) -> bool {
    result["is_error"] == true || string(&result["subtype"]).starts_with("error")
}

pub fn message_of(result: &Value) -> Option<String> {
    result["result"]
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .map(str::to_owned)
}

/// Returns why a result failed. `shown` is the error that came as a message before it.
pub fn error_of(result: &Value, shown: AgentError) -> AgentError {
    let subtype = string(&result["subtype"]);
    // Beside an error, the result's text is the model's and says nothing about the failure.
    let errors = Vec::from_iter(items(&result["errors"]).iter().map(string)).join("\n");
    let words = [
        &errors,
        string(&result["error"]),
        string(&result["result"]),
        &shown.message,
    ];
    let words = words.into_iter().find(|words| !words.is_empty());
    let own = failure(words.unwrap_or(subtype), result);
    let cause = if subtype.starts_with("error_max_") || result["stop_reason"] == "refusal" {
        Some(Cause::Work)
    } else if result["startup_failure_reason"].is_string() {
        Some(Cause::NeedsPerson)
    } else {
        own.cause.or(shown.cause)
    };
    AgentError {
        cause,
        status: own.status.or(shown.status),
        ..own
    }
}

fn tool_result(block: &Value) -> Option<AgentEvent> {
    let id = string(&block["tool_use_id"]);
    (block["type"] == "tool_result").then(|| AgentEvent::returned(id, (&block["content"]).into()))
}

fn failure(words: &str, line: &Value) -> AgentError {
    let codes = ["api_error", "terminal_reason", "error", "api_error_type"];
    AgentError {
        cause: Cause::in_fields(line, &codes),
        status: http_status(&line["api_error_status"]),
        ..AgentError::new(words)
    }
}

fn reset(window: &Value) -> Option<Timestamp> {
    outage::from_epoch(window["resetsAt"].as_f64()? as i64)
}

/// Returns the fullest window of a `rate_limit_info`; of equally full ones, the one that resets last.
pub fn quota_usage(info: &Value) -> Option<QuotaUsage> {
    let windows = values(&info["unifiedWindows"]);
    let measured = windows.chain([info]).filter_map(|window| {
        Some(QuotaUsage {
            used: window["utilization"].as_f64()?.clamp(0.0, 1.0),
            resets_at: reset(window),
        })
    });
    let refused = (info["status"] == "rejected").then(|| QuotaUsage {
        used: 1.0,
        resets_at: reset(info),
    });
    measured.chain(refused).max_by(|a, b| {
        let by_use = a.used.total_cmp(&b.used);
        by_use.then(a.resets_at.cmp(&b.resets_at))
    })
}
