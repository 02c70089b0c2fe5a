//! Telegram's Bot API, by long polling.

use std::fmt::{self, Debug};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use frankenstein::TelegramApi;
use frankenstein::methods::{GetUpdatesParams, SendMessageParams};
use frankenstein::response::{ErrorResponse, MethodResponse};
use frankenstein::types::{self, AllowedUpdate, ChatType, LinkPreviewOptions};
use jiff::Timestamp;
use ralph_model::notify::Address;
use ralph_model::{Env, text};
use ralph_notify::Failure;
use ralph_notify::http::{Request, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Channel, Message, Sent};

const POLL_SECONDS: u32 = 25;
const TIMEOUT: Duration = Duration::from_secs(POLL_SECONDS as u64 + 10);
/// Telegram answers 409 to the poll that was there first, so one stray request causes one conflict. This many
/// in a row are another bot or a webhook, which would take some of the commands.
const CONFLICTS: u32 = 5;

pub struct Telegram {
    /// It ends in the token.
    api: Address,
    token: String,
    env: Env,
    name: OnceLock<String>,
    /// Updates that have come, and that Telegram is not yet known to have forgotten.
    unconfirmed: Mutex<Vec<Update>>,
    /// Since the last poll that was answered.
    conflicts: AtomicU32,
}

/// Why a call failed, and what else the answer said.
pub struct Error {
    failure: Failure,
    status: Option<u16>,
    /// The supergroup that the chat has become.
    migrated_to: Option<i64>,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            status: None,
            migrated_to: None,
        }
    }
}

/// A chat, or one topic of a forum. As text it is `CHAT` or `CHAT/TOPIC`.
#[derive(Clone, Copy)]
struct Room {
    chat: i64,
    topic: Option<i32>,
}

impl Room {
    fn of(message: &types::Message) -> Self {
        // A reply in an ordinary group has a thread too, to which nothing can be sent.
        let topic = message
            .message_thread_id
            .filter(|_| message.is_topic_message == Some(true));
        Self {
            chat: message.chat.id,
            topic,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (chat, topic) = text
            .split_once('/')
            .map_or((text, None), |(chat, topic)| (chat, Some(topic)));
        Some(Self {
            chat: chat.parse().ok()?,
            topic: topic.map(str::parse).transpose().ok()?,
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

/// An update whose content is read apart, so that one of an unknown shape cannot block those behind it.
#[derive(Deserialize)]
struct Update {
    update_id: i64,
    #[serde(default)]
    message: Value,
}

impl Telegram {
    /// From `RALPH_CHAT_TOKEN` and `RALPH_CHAT_API`. Nothing is contacted yet.
    pub fn new(env: &Env) -> Result<Self, &'static str> {
        let var = |name| {
            env.get(name)
                .map(str::trim)
                .filter(|value| !value.is_empty())
        };
        let token = var("RALPH_CHAT_TOKEN")
            .ok_or("RALPH_CHAT_TOKEN is not set; Telegram's @BotFather gives you one")?;
        if !(token.contains(':')
            && token
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ":_-".contains(c)))
        {
            return Err("RALPH_CHAT_TOKEN is not a bot's token, which looks like 123456:ABC-def");
        }
        let api = match var("RALPH_CHAT_API") {
            Some(server) => format!("{}/bot{token}", server.trim_end_matches('/')),
            None => format!("{}{token}", frankenstein::BASE_API_URL),
        };
        let api = Address::parse(&api).ok_or("RALPH_CHAT_API is not an http or https address")?;
        Ok(Self {
            api,
            token: token.to_owned(),
            env: env.clone(),
            name: OnceLock::new(),
            unconfirmed: Mutex::default(),
            conflicts: AtomicU32::new(0),
        })
    }

    fn updates(&self, offset: Option<i64>, timeout: u32) -> Result<Vec<Update>, Failure> {
        let params = GetUpdatesParams::builder()
            .maybe_offset(offset)
            .timeout(timeout);
        let params = params.allowed_updates(vec![AllowedUpdate::Message]).build();
        let answer: MethodResponse<_> = self
            .request("getUpdates", Some(params))
            .map_err(|error| error.failure)?;
        self.conflicts.store(0, Ordering::Relaxed);
        Ok(answer.result)
    }

    fn post(&self, room: Room, text: &str) -> Result<String, Error> {
        // With no `parse_mode` nothing formats, but a name after an `@` would still be called.
        let params = SendMessageParams::builder()
            .chat_id(room.chat)
            .text(text.replace('@', "＠"));
        let params = params.maybe_message_thread_id(room.topic);
        let sent = self.send_message(
            &params
                .link_preview_options(LinkPreviewOptions::DISABLED)
                .build(),
        )?;
        Ok(sent.result.message_id.to_string())
    }

    /// What a person has written themselves, and not to another bot.
    fn read(&self, message: Value) -> Option<Message> {
        let message: types::Message = serde_json::from_value(message).ok()?;
        let room = Room::of(&message).to_string();
        let from = message
            .from
            .filter(|from| !from.is_bot && message.forward_origin.is_none())?;
        // In a forum every message is a reply to the one that opened its topic.
        let earlier = message.reply_to_message.filter(|earlier| {
            earlier.from.as_ref().is_some_and(|from| from.is_bot)
                && earlier.forum_topic_created.is_none()
        });
        let time = |date: u64| Timestamp::from_second(date.try_into().ok()?).ok();
        Some(Message {
            replies_to: earlier.and_then(|it| {
                Some(Sent {
                    id: it.message_id.to_string(),
                    at: time(it.date)?,
                })
            }),
            user: from.id.to_string(),
            room,
            is_private: message.chat.type_field == ChatType::Private,
            at: time(message.date)?,
            text: unaddressed(&message.text?, self.name.get()?)?,
        })
    }

    fn error(
        &self,
        Response {
            status,
            retry_after,
            body,
        }: &Response,
    ) -> Error {
        let error = serde_json::from_slice::<ErrorResponse>(body).ok();
        let parameters = error.as_ref().and_then(|error| error.parameters);
        let asked = parameters.and_then(|parameters| parameters.retry_after);
        let after = asked
            .map(|seconds| Duration::from_secs(seconds.into()))
            .or(*retry_after);
        let said = error.map(|error| format!(" ({})", error.description.replace(&self.token, "…")));
        let why = text::line(
            &format!("Telegram answered {status}{}", said.unwrap_or_default()),
            300,
        );
        let failure = match status {
            408 | 429 | 500.. => Failure::Passing { why, after },
            401 | 404 => Failure::Lasting(format!("{why}; check RALPH_CHAT_TOKEN")),
            409 if self.conflicts.fetch_add(1, Ordering::Relaxed) + 1 < CONFLICTS => {
                Failure::passing(why)
            }
            409 => Failure::Lasting(format!(
                "{why}; a bot serves one `ralph chat`, and may have no webhook"
            )),
            _ => Failure::Lasting(why),
        };
        let migrated_to = parameters.and_then(|parameters| parameters.migrate_to_chat_id);
        Error {
            failure,
            status: Some(*status),
            migrated_to,
        }
    }
}

/// `text` without the `@name` that a group adds to a command, or `None` if that names another bot.
fn unaddressed(text: &str, name: &str) -> Option<String> {
    let (first, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    match first.split_once('@').filter(|_| first.starts_with('/')) {
        Some((command, bot)) => bot
            .eq_ignore_ascii_case(name)
            .then(|| format!("{command}{rest}")),
        None => Some(text.to_owned()),
    }
}

impl Channel for Telegram {
    fn capacity(&self) -> usize {
        4_096
    }

    fn sign_in(&self) -> Result<String, Failure> {
        let me = self.get_me().map_err(|error| error.failure)?.result;
        Ok(format!(
            "@{}",
            self.name
                .get_or_init(|| me.username.unwrap_or(me.first_name))
        ))
    }

    fn receive(&self) -> Result<Vec<Message>, Failure> {
        let mut updates = self
            .unconfirmed
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if updates.is_empty() {
            *updates = self.updates(None, POLL_SECONDS)?;
        }
        if let Some(last) = updates.last() {
            // Asking for later ones is what makes Telegram forget these, so it comes before they are obeyed.
            // If its answer is lost, they may be forgotten all the same, so the next call begins here.
            self.updates(Some(last.update_id.saturating_add(1)), 0)?;
        }
        Ok(updates
            .drain(..)
            .filter_map(|update| self.read(update.message))
            .collect())
    }

    fn send(&self, room: &str, text: &str) -> Result<String, Failure> {
        let room =
            Room::parse(room).ok_or_else(|| Failure::Lasting(format!("{room} is no chat's id")))?;
        let sent = match self.post(room, text) {
            // Telegram says so each time, so there is nothing to remember.
            Err(Error {
                migrated_to: Some(chat),
                ..
            }) => self.post(Room { chat, topic: None }, text),
            // The topic has been closed or deleted.
            Err(Error {
                status: Some(400), ..
            }) if room.topic.is_some() => self.post(
                Room {
                    topic: None,
                    ..room
                },
                text,
            ),
            sent => sent,
        };
        sent.map_err(|error| error.failure)
    }
}

/// Over Ralph's own HTTP, whose errors do not hold the token as the library's clients' may.
impl TelegramApi for Telegram {
    type Error = Error;

    fn request<Params: Serialize + Debug, Output: DeserializeOwned>(
        &self,
        method: &str,
        params: Option<Params>,
    ) -> Result<Output, Error> {
        let body = params.map_or_else(|| json!({}), |params| json!(params));
        let request = Request {
            suffix: format!("/{method}"),
            ..Request::json(&self.api, &body)
        };
        let unreachable = |why| Failure::passing(format!("cannot talk to Telegram: {why}"));
        let response = request.post(&self.env, TIMEOUT).map_err(unreachable)?;
        if response.status != 200 {
            return Err(self.error(&response));
        }
        let answer = serde_json::from_slice(&response.body).and_then(serde_json::from_value);
        answer.map_err(|_| Failure::passing("Telegram's answer cannot be read").into())
    }

    fn request_with_form_data<Params: Serialize + Debug, Output: DeserializeOwned>(
        &self,
        method: &str,
        _: Params,
        _: Vec<(&str, PathBuf)>,
    ) -> Result<Output, Error> {
        Err(Failure::Lasting(format!(
            "{method} would upload a file, which Ralph does not do"
        ))
        .into())
    }
}

#[cfg(test)]
mod tests;
