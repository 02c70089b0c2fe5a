//! The objects of Telegram's Bot API, with only the fields that Ralph uses.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

/// The body of a successful call.
#[derive(Deserialize)]
pub struct Success<T> {
    pub result: T,
}

/// The body of a failed call.
#[derive(Deserialize)]
pub struct ErrorResponse {
    pub description: String,
    pub parameters: Option<ResponseParameters>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct ResponseParameters {
    pub migrate_to_chat_id: Option<i64>,
    /// In seconds.
    pub retry_after: Option<u32>,
}

#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    /// Parsed later, so that a message of an unknown shape cannot block the updates behind it.
    #[serde(default)]
    pub message: Value,
}

#[derive(Deserialize)]
pub struct Message {
    pub message_id: i64,
    pub message_thread_id: Option<i64>,
    pub is_topic_message: Option<bool>,
    pub from: Option<User>,
    /// In Unix time.
    pub date: i64,
    pub chat: Chat,
    pub text: Option<String>,
    pub reply_to_message: Option<Box<Message>>,
    pub forward_origin: Option<IgnoredAny>,
    pub forum_topic_created: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    pub is_bot: bool,
    pub first_name: String,
    pub username: Option<String>,
}

#[derive(Deserialize)]
pub struct Chat {
    pub id: i64,
    #[serde(rename = "type")]
    pub kind: String,
}
