//! Anthropic's Messages API, for Claude Code and OpenCode.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Api, CACHED_TOKENS, Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply, Response, items, names,
    text,
};

pub struct Messages;

impl Api for Messages {
    fn read(&self, body: &Value) -> Conversation {
        let from_user = || items(&body["messages"]).filter(|message| message["role"] == "user");
        let blocks = from_user().flat_map(|message| items(&message["content"]));
        let results = blocks.filter(|block| block["type"] == "tool_result");
        let replies = items(&body["messages"]).filter(|message| message["role"] == "assistant");
        let calls_a_tool =
            |reply: &Value| items(&reply["content"]).any(|block| block["type"] == "tool_use");
        Conversation {
            pauses: replies.filter(|reply| !calls_a_tool(reply)).count(),
            prompt: from_user()
                .map(|message| text(&message["content"]))
                .collect(),
            tools: names(items(&body["tools"])),
            results: results.map(|result| text(&result["content"])).collect(),
        }
    }

    fn stream(&self, reply: &Reply, serial: u64) -> Vec<Value> {
        let words = |words: &str| {
            (
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": words}),
                "end_turn",
            )
        };
        let (block, delta, stop_reason) = match reply {
            Reply::Call { tool, arguments } => (
                json!({"type": "tool_use", "id": format!("toolu_{serial}"), "name": tool, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
                "tool_use",
            ),
            Reply::Text(text) => words(text),
            Reply::Hang => words(""),
        };
        let message = json!({
            "type": "message",
            "id": format!("msg_{serial}"),
            "role": "assistant",
            // Agents work out the cost from a name that they know.
            "model": "claude-sonnet-4-5",
            "content": [],
            "usage": {
                "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
                "cache_read_input_tokens": CACHED_TOKENS,
                "output_tokens": 1,
            },
        });
        vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({
                "type": "message_delta",
                "delta": {"stop_reason": stop_reason},
                "usage": {"output_tokens": OUTPUT_TOKENS},
            }),
            json!({"type": "message_stop"}),
        ]
    }

    fn usage_limit(&self, reset: Timestamp) -> Response {
        Response::TooManyRequests {
            headers: vec![
                "anthropic-ratelimit-unified-status: rejected".to_owned(),
                "anthropic-ratelimit-unified-representative-claim: five_hour".to_owned(),
                format!("anthropic-ratelimit-unified-reset: {}", reset.as_second()),
            ],
            body: json!({"type": "error", "error": {"type": "rate_limit_error", "message": "Rate limited"}}),
        }
    }
}
