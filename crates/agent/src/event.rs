//! What any agent's output means, whatever its format.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use ralph_model::text;
use ralph_model::turn::QuotaUsage;
use serde_json::Value;

use crate::outage::AgentError;
use crate::tokens::{ModelCall, Spend};

/// The longest that Claude Code lets a command run. A tool's longer timeout counts as this.
pub const LONGEST_TIMEOUT: Duration = Duration::from_hours(2);

#[derive(Clone, Debug, PartialEq)]
pub enum AgentEvent {
    /// A sign of life with nothing to show.
    Working,
    /// Tokens from the model with nothing to show yet, such as thinking or part of a tool's input.
    Generating,
    /// A message, or the next piece of one.
    Text(String),
    /// A piece that the CLI sends again because it is retrying.
    Replay(String),
    EndOfMessage,
    Call(Call),
    /// The call `id` is ended by the agent itself after `timeout`, and may be silent until then.
    Waiting {
        id: String,
        timeout: Duration,
    },
    Returned {
        id: String,
        output: Fingerprint,
    },
    /// A warning or a retry: worth reading, but no sign of work.
    Notice(String),
    ModelCall(ModelCall),
    /// What the agent says that the turn has used so far.
    Total(Spend),
    /// The agent saves its model calls in this session's files.
    Session(Session),
    QuotaUsage(QuotaUsage),
    /// The turn has succeeded. Without a message here, the last one is the final message.
    Done(Option<String>),
    /// A result while background work goes on, which `timeout` bounds. Final only if it is the answer.
    Interim {
        message: Option<String>,
        timeout: Option<Duration>,
    },
    /// The model is being asked, perhaps about background work. An answer that it has given stays final.
    Woken,
    /// The turn has failed.
    Failed(AgentError),
    /// The agent goes on after what looked like a final event.
    Resumed,
}

impl AgentEvent {
    pub fn notice(text: &Value) -> Self {
        Self::Notice(text.as_str().unwrap_or_default().to_owned())
    }

    pub fn returned(id: &str, output: Fingerprint) -> Self {
        let id = id.to_owned();
        Self::Returned { id, output }
    }
}

/// An agent's session, by its id.
#[derive(Clone, Debug, PartialEq)]
pub enum Session {
    Claude(String),
    Gemini(String),
}

/// A tool call.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    /// One short line, such as `Bash cargo test`.
    pub label: String,
    pub input: Fingerprint,
    /// The agent ends the call after this long, and may be silent until then.
    pub timeout: Option<Duration>,
}

impl Call {
    pub fn new(id: &str, tool: &str, input: &Value) -> Self {
        let label = format!("{tool} {}", subject(input).unwrap_or_default());
        Self {
            id: id.to_owned(),
            label: text::line(&text::head(&label, 1000), 160),
            input: Fingerprint::of(tool).and(input),
            timeout: timeout(input),
        }
    }

    /// Shortens `Edit /srv/shop/cart.rs` to `Edit cart.rs`, given `/srv/shop/`.
    pub fn relative_to(mut self, dir: &str) -> Self {
        if let Some((tool, subject)) = self.label.split_once(' ')
            && let Some(inside) = subject
                .strip_prefix(dir)
                .filter(|inside| !inside.is_empty())
        {
            self.label = format!("{tool} {inside}");
        }
        self
    }
}

/// Returns the argument that shows a person what a tool call is about.
pub fn subject(input: &Value) -> Option<&str> {
    const KEYS: [&str; 10] = [
        "command",
        "cmd",
        "pattern",
        "file_path",
        "filePath",
        "path",
        "url",
        "query",
        "skill",
        "description",
    ];
    KEYS.iter().find_map(|key| input[key].as_str())
}

/// Returns the wait that a call's `input` announces, for an agent that sends the input apart from the call.
pub fn waiting(id: &str, input: &Value) -> Option<AgentEvent> {
    Some(AgentEvent::Waiting {
        id: id.to_owned(),
        timeout: timeout(input)?,
    })
}

fn timeout(input: &Value) -> Option<Duration> {
    let millis = ["timeout_ms", "timeoutMs", "timeout"]
        .iter()
        .find_map(|key| input[key].as_u64())?;
    Some(Duration::from_millis(millis).min(LONGEST_TIMEOUT))
}

/// A hash by which two inputs or outputs are compared without keeping them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(value: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
    }

    /// Adds `value`, less the fields that differ between two runs of one command.
    pub fn and(self, value: &Value) -> Self {
        let incidental = |key: &str| {
            matches!(
                key,
                "description" | "call_id" | "process_id" | "turn_id" | "duration"
            ) || key.ends_with("_ms")
        };
        match value
            .as_object()
            .filter(|fields| fields.contains_key("command"))
        {
            Some(fields) => fields
                .iter()
                .filter(|(key, _)| !incidental(key))
                .fold(self, |sum, field| Self::of((sum, field))),
            None => Self::of((self, value)),
        }
    }
}

impl From<&Value> for Fingerprint {
    fn from(value: &Value) -> Self {
        Self::default().and(value)
    }
}
