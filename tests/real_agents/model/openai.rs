//! OpenAI's Responses API, for Codex.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Api, CACHED_TOKENS, Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply, Response, items, names,
    text,
};

pub struct Responses;

impl Api for Responses {
    fn read(&self, body: &Value) -> Conversation {
        let from_user = items(&body["input"]).filter(|item| item["role"] == "user");
        let results = items(&body["input"]).filter(|item| item["type"] == "function_call_output");
        Conversation {
            pauses: 0,
            prompt: from_user.map(|message| text(&message["content"])).collect(),
            tools: names(items(&body["tools"])),
            results: results.map(|result| text(&result["output"])).collect(),
        }
    }

    fn stream(&self, reply: &Reply, serial: u64) -> Vec<Value> {
        let id = format!("resp_{serial}");
        let item_id = format!("item_{serial}");
        let message = |content| json!({"type": "message", "id": item_id, "role": "assistant", "content": content});
        let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
        let item = match reply {
            Reply::Call { tool, arguments } => json!({
                "type": "function_call",
                "id": item_id,
                "call_id": format!("call_{serial}"),
                "namespace": tool.split_once('.').map(|(namespace, _)| namespace),
                "name": tool.rsplit('.').next(),
                "arguments": arguments.to_string(),
            }),
            Reply::Text(text) => {
                events.push(
                    json!({"type": "response.output_item.added", "item": message(json!([]))}),
                );
                events.push(json!({"type": "response.output_text.delta", "item_id": item_id, "delta": text}));
                message(json!([{"type": "output_text", "text": text}]))
            }
            Reply::Hang => return events,
        };
        let usage = json!({
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        });
        events.push(json!({"type": "response.output_item.done", "item": item}));
        events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
        events
    }

    fn usage_limit(&self, reset: Timestamp) -> Response {
        let error = json!({"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset.as_second()});
        Response::TooManyRequests {
            headers: Vec::new(),
            body: json!({"error": error}),
        }
    }
}
