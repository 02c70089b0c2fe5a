//! Telegram's Bot API, by long polling.

mod api;

use std::fmt;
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

/// Why a call failed, with the details of Telegram's answer.
struct CallError {
    failure: SendError,
    status: Option<u16>,
    /// The supergroup that the chat has become.
    migrated_to: Option<i64>,
}

impl From<SendError> for CallError {
    fn from(failure: SendError) -> Self {
        Self {
            failure,
            status: None,
            migrated_to: None,
        }
    }
}

impl From<CallError> for SendError {
    fn from(error: CallError) -> Self {
        error.failure
    }
}

/// A chat, or one topic of a forum. As text it is `CHAT` or `CHAT/TOPIC`.
#[derive(Clone, Copy)]
struct Room {
    chat: i64,
    topic: Option<i64>,
}

impl Room {
    fn of(message: &api::Message) -> Self {
        // A reply in an ordinary group has a thread too, to which nothing can be sent.
        let is_topic = message.is_topic_message == Some(true);
        Self {
            chat: message.chat.id,
            topic: message.message_thread_id.filter(|_| is_topic),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(2, '/').map(str::parse);
        Some(Self {
            chat: parts.next()?.ok()?,
            topic: parts.next().transpose().ok()?,
        })
    }
}

impl fmt::Display for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.topic {
            Some(topic) => write!(f, "{}/{topic}", self.chat),
            None => write!(f, "{}", self.chat),
        }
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
    fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        mut parameters: Value,
    ) -> Result<T, CallError> {
        if let Some(parameters) = parameters.as_object_mut() {
            parameters.retain(|_, value| !value.is_null());
        }
        let request = Request {
            suffix: format!("/{method}"),
            ..Request::json(&self.api, &parameters)
        };
        let unreachable = |why| SendError::transient(format!("cannot talk to Telegram: {why}"));
        let response = request.post(&self.env, TIMEOUT).map_err(unreachable)?;
        if response.status != 200 {
            return Err(self.error(&response));
        }
        match serde_json::from_slice(&response.body).and_then(serde_json::from_value) {
            Ok(api::Success { result }) => Ok(result),
            Err(_) => Err(SendError::transient("Telegram's answer cannot be read").into()),
        }
    }

    fn get_updates(
        &self,
        offset: Option<i64>,
        timeout: u32,
    ) -> Result<Vec<api::Update>, SendError> {
        let parameters =
            json!({"offset": offset, "timeout": timeout, "allowed_updates": ["message"]});
        let updates = self.call("getUpdates", parameters)?;
        self.conflicts.store(0, Ordering::Relaxed);
        Ok(updates)
    }

    fn send_message(&self, room: Room, text: &str) -> Result<String, CallError> {
        let parameters = json!({
            "chat_id": room.chat,
            "message_thread_id": room.topic,
            // With no `parse_mode` nothing formats, but a name after an `@` would still be notified.
            "text": text.replace('@', "＠"),
            "link_preview_options": {"is_disabled": true},
        });
        let sent: api::Message = self.call("sendMessage", parameters)?;
        Ok(sent.message_id.to_string())
    }

    /// Returns `None` unless a user wrote the message themselves, and not to another bot.
    fn read(&self, message: Value) -> Option<Message> {
        let message: api::Message = serde_json::from_value(message).ok()?;
        let room = Room::of(&message).to_string();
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

    fn error(&self, response: &Response) -> CallError {
        let status = response.status;
        let mut why = format!("Telegram answered {status}");
        let mut parameters = api::ResponseParameters::default();
        if let Ok(refusal) = serde_json::from_slice::<api::ErrorResponse>(&response.body) {
            why += &format!(" ({})", refusal.description.replace(&self.token, "…"));
            parameters = refusal.parameters.unwrap_or_default();
        }
        let why = text::line(&why, 300);
        let asked = parameters.retry_after.map(u64::from);
        let after = asked.map(Duration::from_secs).or(response.retry_after);
        let failure = match status {
            408 | 429 | 500.. => SendError::Transient { why, after },
            401 | 404 => SendError::Permanent(format!("{why}; check RALPH_CHAT_TOKEN")),
            409 if self.conflicts.fetch_add(1, Ordering::Relaxed) + 1 < CONFLICTS => {
                SendError::transient(why)
            }
            409 => SendError::Permanent(format!(
                "{why}; a bot serves one `ralph chat`, and may have no webhook"
            )),
            _ => SendError::Permanent(why),
        };
        CallError {
            failure,
            status: Some(status),
            migrated_to: parameters.migrate_to_chat_id,
        }
    }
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
        let me: api::User = self.call("getMe", json!({}))?;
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
        let messages = updates.drain(..).map(|update| update.message);
        Ok(messages.filter_map(|message| self.read(message)).collect())
    }

    fn send(&self, room: &str, text: &str) -> Result<String, SendError> {
        let room = Room::parse(room)
            .ok_or_else(|| SendError::Permanent(format!("{room} is no chat's id")))?;
        let chat = match self.send_message(room, text) {
            Ok(id) => return Ok(id),
            Err(error) => match error.migrated_to {
                // Telegram says so each time, so there is nothing to remember.
                Some(supergroup) => supergroup,
                // The topic has been closed or deleted.
                None if error.status == Some(400) && room.topic.is_some() => room.chat,
                None => return Err(error.failure),
            },
        };
        Ok(self.send_message(Room { chat, topic: None }, text)?)
    }
}

#[cfg(test)]
mod tests;
