//! Telegram's Bot API, by long polling.

mod api;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::notify::Address;
use ralph_model::{Env, text};
use ralph_notify::SendError;
use ralph_notify::http::{Request, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::channel::{Channel, Message, Sent};
use crate::render::optional;

const SERVER: &str = "https://api.telegram.org";
const POLL_SECONDS: u32 = 25;
const TIMEOUT: Duration = Duration::from_secs(POLL_SECONDS as u64 + 10);
/// Telegram answers 409 to the poll that was there first, so one stray request causes one conflict. This many
/// in a row are another bot or a webhook, which would take some of the commands.
const CONFLICTS: u32 = 5;

pub struct Telegram {
    /// The base address of every call, which ends in the token.
    api: Address,
    token: String,
    env: Env,
    name: OnceLock<String>,
    /// Updates that have come, and that Telegram is not yet known to have forgotten.
    unconfirmed: Mutex<Vec<api::Update>>,
    /// How many polls in a row have met a conflict.
    conflicts: AtomicU32,
}

/// A chat, or one topic of a forum. As text it is `CHAT` or `CHAT/TOPIC`.
struct Room {
    chat: i64,
    topic: Option<i64>,
}

impl Room {
    /// Returns the room that `message` was written in, as text.
    fn name_of(message: &api::Message) -> String {
        // A reply in an ordinary group has a thread too, to which nothing can be sent.
        let topic = message
            .message_thread_id
            .filter(|_| message.is_topic_message == Some(true));
        format!("{}{}", message.chat.id, optional("/", topic))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(2, '/').map(str::parse);
        Some(Self {
            chat: parts.next()?.ok()?,
            topic: parts.next().transpose().ok()?,
        })
    }
}

impl Telegram {
    /// Reads `RALPH_CHAT_TOKEN` and `RALPH_CHAT_API`. Nothing is contacted yet.
    pub fn new(env: &Env) -> Result<Self, &'static str> {
        let var = |name| Some(env.get(name)?.trim()).filter(|value| !value.is_empty());
        let token = var("RALPH_CHAT_TOKEN")
            .ok_or("RALPH_CHAT_TOKEN is not set; Telegram's @BotFather gives you one")?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ":_-".contains(c);
        if !token.contains(':') || !token.chars().all(is_allowed) {
            return Err("RALPH_CHAT_TOKEN is not a bot's token, which looks like 123456:ABC-def");
        }
        let server = var("RALPH_CHAT_API")
            .unwrap_or(SERVER)
            .trim_end_matches('/');
        let api = Address::parse(&format!("{server}/bot{token}"))
            .ok_or("RALPH_CHAT_API is not an http or https address")?;
        Ok(Self {
            api,
            token: token.to_owned(),
            env: env.clone(),
            name: OnceLock::new(),
            unconfirmed: Mutex::default(),
            conflicts: AtomicU32::new(0),
        })
    }

    /// Calls a method of the API. A parameter that is null is left out.
    fn call(&self, method: &str, mut parameters: Value) -> Result<Response, SendError> {
        if let Some(parameters) = parameters.as_object_mut() {
            parameters.retain(|_, value| !value.is_null());
        }
        let request = Request {
            suffix: format!("/{method}"),
            ..Request::json(&self.api, &parameters)
        };
        request
            .post(&self.env, TIMEOUT)
            .map_err(|why| SendError::transient(format!("cannot talk to Telegram: {why}")))
    }

    fn result<T: DeserializeOwned>(&self, response: &Response) -> Result<T, SendError> {
        if response.status != 200 {
            return Err(self.error(response));
        }
        match serde_json::from_slice(&response.body).and_then(serde_json::from_value) {
            Ok(api::Success { result }) => Ok(result),
            Err(_) => Err(SendError::transient("Telegram's answer cannot be read")),
        }
    }

    fn get_updates(
        &self,
        offset: Option<i64>,
        timeout: u32,
    ) -> Result<Vec<api::Update>, SendError> {
        let parameters =
            json!({"offset": offset, "timeout": timeout, "allowed_updates": ["message"]});
        let updates = self.result(&self.call("getUpdates", parameters)?)?;
        self.conflicts.store(0, Ordering::Relaxed);
        Ok(updates)
    }

    fn send_message(&self, room: &Room, text: &str) -> Result<Response, SendError> {
        let parameters = json!({
            "chat_id": room.chat,
            "message_thread_id": room.topic,
            // With no `parse_mode` nothing formats, but a name after an `@` would still be notified.
            "text": text.replace('@', "＠"),
            "link_preview_options": {"is_disabled": true},
        });
        self.call("sendMessage", parameters)
    }

    /// Returns `None` unless a user wrote the message themselves, and not to another bot.
    fn read(&self, message: Value) -> Option<Message> {
        let message: api::Message = serde_json::from_value(message).ok()?;
        let room = Room::name_of(&message);
        let from = message.from?;
        if from.is_bot || message.forward_origin.is_some() {
            return None;
        }
        // In a forum every message is a reply to the one that opened its topic.
        let earlier = message.reply_to_message.filter(|earlier| {
            earlier.from.as_ref().is_some_and(|from| from.is_bot)
                && earlier.forum_topic_created.is_none()
        });
        Some(Message {
            replies_to: earlier.and_then(|earlier| {
                Some(Sent {
                    id: earlier.message_id.to_string(),
                    at: Timestamp::from_second(earlier.date).ok()?,
                })
            }),
            user: from.id.to_string(),
            room,
            is_private: message.chat.kind == "private",
            at: Timestamp::from_second(message.date).ok()?,
            text: strip_bot_name(&message.text?, self.name.get()?)?,
        })
    }

    fn error(&self, response: &Response) -> SendError {
        let status = response.status;
        let mut why = format!("Telegram answered {status}");
        let mut after = response.retry_after;
        if let Ok(refusal) = serde_json::from_slice::<api::ErrorResponse>(&response.body) {
            why += &format!(" ({})", refusal.description.replace(&self.token, "…"));
            if let Some(seconds) = refusal.parameters.unwrap_or_default().retry_after {
                after = Some(Duration::from_secs(seconds.into()));
            }
        }
        let why = text::line(&why, 300);
        match status {
            408 | 429 | 500.. => SendError::Transient { why, after },
            401 | 404 => SendError::Permanent(format!("{why}; check RALPH_CHAT_TOKEN")),
            409 if self.conflicts.fetch_add(1, Ordering::Relaxed) + 1 < CONFLICTS => {
                SendError::transient(why)
            }
            409 => SendError::Permanent(format!(
                "{why}; a bot serves one `ralph chat`, and may have no webhook"
            )),
            _ => SendError::Permanent(why),
        }
    }
}

/// Returns the supergroup that a chat has become. Telegram says so in each refusal, so there is nothing to remember.
fn migrated_to(response: &Response) -> Option<i64> {
    let refusal: api::ErrorResponse = serde_json::from_slice(&response.body).ok()?;
    refusal.parameters?.migrate_to_chat_id
}

/// Returns `text` without the `@name` that a group adds to a command, or `None` if that names another bot.
fn strip_bot_name(text: &str, name: &str) -> Option<String> {
    let (first, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    match first.split_once('@').filter(|_| first.starts_with('/')) {
        Some((command, bot)) => bot
            .eq_ignore_ascii_case(name)
            .then(|| format!("{command}{rest}")),
        None => Some(text.to_owned()),
    }
}

impl Channel for Telegram {
    fn max_bytes(&self) -> usize {
        4_096
    }

    fn sign_in(&self) -> Result<String, SendError> {
        let me: api::User = self.result(&self.call("getMe", json!({}))?)?;
        let name = self
            .name
            .get_or_init(|| me.username.unwrap_or(me.first_name));
        Ok(format!("@{name}"))
    }

    fn receive(&self) -> Result<Vec<Message>, SendError> {
        let mut updates = self
            .unconfirmed
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if updates.is_empty() {
            *updates = self.get_updates(None, POLL_SECONDS)?;
        }
        if let Some(last) = updates.last() {
            // Asking for later ones is what makes Telegram forget these, so it comes before they are handled.
            // If its answer is lost, they may be forgotten all the same, so the next call begins here.
            self.get_updates(Some(last.update_id.saturating_add(1)), 0)?;
        }
        Ok(updates
            .drain(..)
            .filter_map(|update| self.read(update.message))
            .collect())
    }

    fn send(&self, room: &str, text: &str) -> Result<String, SendError> {
        let room = Room::parse(room)
            .ok_or_else(|| SendError::Permanent(format!("{room} is no chat's id")))?;
        let mut response = self.send_message(&room, text)?;
        let topic_is_gone = response.status == 400 && room.topic.is_some();
        if let Some(chat) = migrated_to(&response).or(topic_is_gone.then_some(room.chat)) {
            response = self.send_message(&Room { chat, topic: None }, text)?;
        }
        let sent: api::Message = self.result(&response)?;
        Ok(sent.message_id.to_string())
    }
}

#[cfg(test)]
mod tests;
