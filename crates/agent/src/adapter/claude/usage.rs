//! The usage that Claude Code reports, in its stream and in its session files.

use serde_json::Value;

use crate::adapter::{dollars, string, sum, values};
use crate::event::{AgentEvent, Session};
use crate::tokens::{ModelCall, Spend, Tokens};

pub fn decode(line: &Value) -> Option<AgentEvent> {
    let event = &line["event"];
    let kinds = [&line["type"], &line["subtype"], &event["type"]].map(string);
    Some(match kinds {
        // The stream leaves out what subagents write, and their last call altogether.
        ["system", "init", _] => {
            AgentEvent::Session(Session::Claude(line["session_id"].as_str()?.into()))
        }
        ["assistant", ..] => AgentEvent::ModelCall(saved_call(line)?),
        ["stream_event", _, "message_start"] => {
            AgentEvent::ModelCall(call(&event["message"]).filter(|call| !call.id.is_empty())?)
        }
        ["stream_event", _, "message_delta"] => {
            let id = line["api_message_id"].as_str()?;
            AgentEvent::ModelCall(ModelCall::new(id, "", tokens(&event["usage"])))
        }
        ["result", ..] => {
            // Only `modelUsage` covers subagents, and not every result has it.
            let models = values(&line["modelUsage"]).map(tokens);
            let all_models = models.fold(Tokens::default(), Tokens::plus);
            let tokens = all_models.max(tokens(&line["usage"]));
            let cost_usd = dollars(&line["total_cost_usd"]);
            AgentEvent::Total(Spend { tokens, cost_usd })
        }
        _ => return None,
    })
}

/// Returns the call in an `assistant` line, which has the same form in the stream and on disk.
pub fn saved_call(line: &Value) -> Option<ModelCall> {
    call(&line["message"])
}

fn call(message: &Value) -> Option<ModelCall> {
    let model = string(&message["model"]);
    let tokens = tokens(message.get("usage")?);
    Some(ModelCall::new(string(&message["id"]), model, tokens))
}

fn tokens(usage: &Value) -> Tokens {
    Tokens {
        input: sum(usage, &["input_tokens", "inputTokens"]),
        cache_read: ["cache_read_input_tokens", "cacheReadInputTokens"]
            .iter()
            .find_map(|key| usage[key].as_u64()),
        cache_write: sum(
            usage,
            &["cache_creation_input_tokens", "cacheCreationInputTokens"],
        ),
        output: sum(usage, &["output_tokens", "outputTokens"]),
    }
}
