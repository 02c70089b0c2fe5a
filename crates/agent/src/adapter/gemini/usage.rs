//! The usage that Gemini CLI reports: a total in its stream, and each call only in its session files.

use serde_json::Value;

use crate::adapter::{string, sum};
use crate::event::{AgentEvent, Session};
use crate::tokens::{ModelCall, Tokens};

pub fn decode(line: &Value) -> Option<AgentEvent> {
    Some(match string(&line["type"]) {
        "init" => AgentEvent::Session(Session::Gemini(line["session_id"].as_str()?.into())),
        "result" => {
            let keys = ["input_tokens", "output_tokens", "total_tokens"];
            AgentEvent::Total(tokens(&line["stats"], keys).into())
        }
        _ => return None,
    })
}

pub fn saved_call(line: &Value) -> Option<ModelCall> {
    let tokens = tokens(line.get("tokens")?, ["input", "output", "total"]);
    let model = string(&line["model"]);
    Some(ModelCall::new(string(&line["id"]), model, tokens))
}

fn tokens(counts: &Value, keys: [&str; 3]) -> Tokens {
    let [input, output, total] = keys.map(|key| sum(counts, &[key]));
    // The total also counts thinking, which is paid for as output.
    let output = total.saturating_sub(input).max(output);
    Tokens::within(input, counts["cached"].as_u64(), 0, output)
}
