//! Google's Gemini API, for Gemini CLI.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Api, CACHED_TOKENS, Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply, Response, items, names,
    text,
};

pub struct GenerateContent;

impl Api for GenerateContent {
    fn read(&self, body: &Value) -> Conversation {
        let from_user = || items(&body["contents"]).filter(|content| content["role"] == "user");
        let parts = from_user().flat_map(|content| items(&content["parts"]));
        let results = parts.filter_map(|part| part.pointer("/functionResponse/response"));
        Conversation {
            pauses: 0,
            prompt: from_user().map(|content| text(&content["parts"])).collect(),
            tools: names(
                items(&body["tools"]).flat_map(|tool| items(&tool["functionDeclarations"])),
            ),
            results: results
                .map(|result| text(&result["output"]) + &text(&result["error"]))
                .collect(),
        }
    }

    fn stream(&self, reply: &Reply, _serial: u64) -> Vec<Value> {
        let content = |part| json!({"role": "model", "parts": [part]});
        let part = match reply {
            Reply::Call { tool, arguments } => {
                json!({"functionCall": {"name": tool, "args": arguments}})
            }
            Reply::Text(text) => json!({"text": text}),
            Reply::Hang => {
                return vec![json!({"candidates": [{"content": content(json!({"text": ""}))}]})];
            }
        };
        vec![json!({
            "candidates": [{"content": content(part), "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS,
                "cachedContentTokenCount": CACHED_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        })]
    }

    fn usage_limit(&self, reset: Timestamp) -> Response {
        let delay = format!("{}s", Timestamp::now().duration_until(reset).as_secs() + 1);
        let details =
            json!([{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]);
        let error = json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Limited", "details": details});
        Response::TooManyRequests {
            headers: Vec::new(),
            body: json!({"error": error}),
        }
    }
}
