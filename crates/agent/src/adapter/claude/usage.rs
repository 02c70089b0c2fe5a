//! What Claude Code says of its spending, in its stream and in its session files.

use serde_json::Value;

use crate::adapter::{dollars, string, sum};
use crate::event::{Event, Session};
use crate::tokens::{ModelCall, Spend, Tokens};

pub fn decode(line: &Value) -> Option<Event> {
    let event = &line["event"];
    match (
        string(&line["type"]),
        string(&line["subtype"]),
        string(&event["type"]),
    ) {
        // The stream leaves out what subagents write, and their last call altogether.
        ("system", "init", _) => Some(Event::Session(Session::Claude(
            line["session_id"].as_str()?.into(),
        ))),
        ("assistant", ..) => saved_call(line).map(Event::ModelCall),
        ("stream_event", _, "message_start") => call(&event["message"])
            .filter(|call| !call.id.is_empty())
            .map(Event::ModelCall),
        ("stream_event", _, "message_delta") => {
            let id = line["api_message_id"].as_str()?.to_owned();
            Some(Event::ModelCall(ModelCall {
                id,
                model: String::new(),
                spend: tokens(&event["usage"]).into(),
            }))
        }
        ("result", ..) => {
            // Only `modelUsage` covers subagents, and not every result has it.
            let models = line["modelUsage"]
                .as_object()
                .into_iter()
                .flat_map(|models| models.values());
            let tokens = models
                .map(tokens)
                .fold(Tokens::default(), Tokens::plus)
                .max(tokens(&line["usage"]));
            Some(Event::Total(Spend {
                tokens,
                cost_usd: dollars(&line["total_cost_usd"]),
            }))
        }
        _ => None,
    }
}

/// The call in an `assistant` line, which has the same form in the stream and on disk.
pub fn saved_call(line: &Value) -> Option<ModelCall> {
    call(&line["message"])
}

fn call(message: &Value) -> Option<ModelCall> {
    let id = string(&message["id"]).to_owned();
    let model = string(&message["model"]).to_owned();
    Some(ModelCall {
        id,
        model,
        spend: tokens(message.get("usage")?).into(),
    })
}

fn tokens(usage: &Value) -> Tokens {
    Tokens {
        input: sum(usage, &["input_tokens", "inputTokens"]),
        cache_read: sum(usage, &["cache_read_input_tokens", "cacheReadInputTokens"]),
        cache_write: sum(
            usage,
            &["cache_creation_input_tokens", "cacheCreationInputTokens"],
        ),
        output: sum(usage, &["output_tokens", "outputTokens"]),
    }
}
