//! Codex: `codex exec --json`.

mod trace;

use std::borrow::Cow;
use std::io;

use serde_json::{Value, json};
use tempfile::TempPath;

use self::trace::Trace;
use super::{Adapter, CommandLine, items, string, sum, whole_message};
use crate::event::{AgentEvent, Call, Fingerprint};
use crate::outage::AgentError;
use crate::tokens::Tokens;
use crate::turn::Turn;

#[derive(Default)]
pub struct Codex {
    /// The ids of the calls in flight. Some are reported only once they are complete.
    started: Vec<String>,
    /// An error that nothing has followed yet. Most are retries, and `turn.failed` is the final one.
    error: Option<String>,
    trace: Trace,
}

impl Adapter for Codex {
    fn complete(&self, command: &mut CommandLine<'_>) {
        command.ensure(&["exec"], &["e"]);
        command.ensure(&["--json"], &["--experimental-json"]);
        command.ensure(
            &["--dangerously-bypass-approvals-and-sandbox"],
            &["--yolo", "--sandbox", "-s"],
        );
        // A login shell may reset `PATH`, and lose both `ralph` and the tools that the gates run with.
        command.add(&["--config", "allow_login_shell=false"]);
        command.ensure_model(&["-m"]);
        command.ensure(&["-"], &[]);
    }

    fn instrument(&self, turn: &mut Turn) -> io::Result<Option<TempPath>> {
        let own = turn.env.get("RUST_LOG").unwrap_or_default().to_owned();
        // The agent's commands get the user's value. Having Codex unset it would replace the user's own list of
        // variables to keep from them.
        let restored = format!("shell_environment_policy.set.RUST_LOG={}", json!(own));
        let args = &mut turn.agent.args;
        args.splice(..0, ["--config".to_owned(), restored]);
        let usual = if own.is_empty() {
            trace::USUAL_FILTER
        } else {
            &own
        };
        turn.env
            .set("RUST_LOG", format!("{usual},{}", trace::FILTER));
        Ok(None)
    }

    fn decode_stderr<'a>(
        &mut self,
        bytes: &'a [u8],
        events: &mut Vec<AgentEvent>,
    ) -> Cow<'a, [u8]> {
        self.trace.decode(bytes, events).into()
    }

    fn decode(&mut self, line: &Value, events: &mut Vec<AgentEvent>) {
        self.error = None;
        let item = &line["item"];
        match (string(&line["type"]), string(&item["type"])) {
            ("error", _) => {
                self.error = Some(string(&line["message"]).to_owned());
                events.push(AgentEvent::notice(&line["message"]));
            }
            (_, "error") => events.push(AgentEvent::notice(&item["message"])),
            ("item.completed", "agent_message") => events.extend(whole_message(&item["text"])),
            (_, "reasoning") => events.push(AgentEvent::Generating),
            ("item.started", _) if let Some(call) = call(item) => self.start(call, events),
            ("item.completed", _) if let Some(call) = call(item) => self.finish(call, item, events),
            ("turn.completed", _) => events.extend([usage(&line["usage"]), AgentEvent::Done(None)]),
            ("turn.failed", _) => {
                let failure = AgentError::new(string(&line["error"]["message"]));
                events.extend(line.get("usage").map(usage));
                events.push(AgentEvent::Failed(failure));
            }
            _ => events.push(AgentEvent::Working),
        }
    }

    fn exited(&mut self, code: i32) -> Option<AgentEvent> {
        let message = self.error.take().filter(|_| code != 0)?;
        Some(AgentEvent::Failed(AgentError::new(&message)))
    }
}

impl Codex {
    fn start(&mut self, call: Call, events: &mut Vec<AgentEvent>) {
        /// A command that Codex stopped waiting for may never complete.
        const REMEMBERED: usize = 256;
        self.started.truncate(REMEMBERED);
        self.started.insert(0, call.id.clone());
        events.push(AgentEvent::Call(call));
    }

    fn finish(&mut self, call: Call, item: &Value, events: &mut Vec<AgentEvent>) {
        let id = call.id.clone();
        match self.started.iter().position(|started| *started == id) {
            Some(at) => drop(self.started.remove(at)),
            None => events.push(AgentEvent::Call(call)),
        }
        let output = match string(&item["type"]) {
            // The event does not say what was changed, so no two edits are known to be the same.
            "file_change" => Fingerprint::of(&id),
            _ => Fingerprint::of(
                ["aggregated_output", "exit_code", "result", "error"].map(|key| &item[key]),
            ),
        };
        events.push(AgentEvent::Returned { id, output });
    }
}

fn call(item: &Value) -> Option<Call> {
    let id = string(&item["id"]);
    Some(match string(&item["type"]) {
        "command_execution" => {
            let command = without_shell(string(&item["command"]));
            Call::new(id, "Bash", &json!({ "command": command }))
        }
        "file_change" => {
            let changes = items(&item["changes"]).iter();
            let paths: Vec<_> = changes.map(|change| string(&change["path"])).collect();
            Call::new(id, "Edit", &json!({ "path": paths.join(" ") }))
        }
        "web_search" => Call::new(id, "WebSearch", &json!({ "query": item["query"] })),
        "mcp_tool_call" => Call::new(id, string(&item["tool"]), &item["arguments"]),
        _ => return None,
    })
}

/// Returns `cargo test`, given `/usr/bin/bash -lc 'cargo test'`.
fn without_shell(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([shell, flag, script])
            if shell.ends_with("sh") && matches!(flag.as_str(), "-lc" | "-c") =>
        {
            script.clone()
        }
        _ => command.to_owned(),
    }
}

fn usage(usage: &Value) -> AgentEvent {
    let [input, written, output] =
        ["input_tokens", "cache_write_input_tokens", "output_tokens"].map(|key| sum(usage, &[key]));
    let read = usage["cached_input_tokens"].as_u64();
    AgentEvent::Total(Tokens::within(input, read, written, output).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_shown_as_the_model_wrote_it() {
        assert_eq!(
            without_shell(r#"/bin/bash -lc "ls | sed 's/"'^/> /'"'""#),
            "ls | sed 's/^/> /'"
        );
        assert_eq!(without_shell("/bin/zsh -c ls"), "ls");
        assert_eq!(without_shell("grep -c 'a b'"), "grep -c 'a b'");
    }
}
