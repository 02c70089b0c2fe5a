//! What Gemini CLI says of its spending: a total in its stream, and each call only in its session files.

use serde_json::Value;

use crate::adapter::{string, sum};
use crate::event::{Event, Session};
use crate::tokens::{ModelCall, Tokens};

pub fn decode(line: &Value) -> Option<Event> {
    match string(&line["type"]) {
        "init" => Some(Event::Session(Session::Gemini(
            line["session_id"].as_str()?.into(),
        ))),
        "result" => {
            let tokens = tokens(
                &line["stats"],
                ["input_tokens", "output_tokens", "total_tokens"],
            );
            Some(Event::Total(tokens.into()))
        }
        _ => None,
    }
}

pub fn saved_call(line: &Value) -> Option<ModelCall> {
    let tokens = tokens(line.get("tokens")?, ["input", "output", "total"]);
    Some(ModelCall {
        id: string(&line["id"]).into(),
        model: string(&line["model"]).into(),
        spend: tokens.into(),
    })
}

fn tokens(counts: &Value, keys: [&str; 3]) -> Tokens {
    let [input, output, total] = keys.map(|key| sum(counts, &[key]));
    // The total also counts thinking, which is paid for as output.
    Tokens::within(
        input,
        sum(counts, &["cached"]),
        0,
        total.saturating_sub(input).max(output),
    )
}
