//! What Ralph knows about each agent. A new one is a file here and a variant of [`Protocol`].

pub mod acp;
mod amp;
pub mod claude;
mod codex;
mod command_line;
pub mod gemini;
mod opencode;
mod text;

use std::borrow::Cow;
use std::io;

use ralph_model::settings::Protocol;
use serde_json::{Map, Value};
use tempfile::TempPath;

pub use self::command_line::CommandLine;
use crate::event::AgentEvent;
use crate::turn::Turn;

pub fn of(protocol: Protocol) -> Box<dyn Adapter> {
    match protocol {
        Protocol::Text => Box::new(text::Text),
        Protocol::Acp => Box::<acp::Acp>::default(),
        Protocol::Claude => Box::<claude::Claude>::default(),
        Protocol::Codex => Box::<codex::Codex>::default(),
        Protocol::Gemini => Box::<gemini::Gemini>::default(),
        Protocol::Opencode => Box::<opencode::Opencode>::default(),
        Protocol::Amp => Box::<amp::Amp>::default(),
    }
}

/// Knows one agent, for the length of one turn. Only [`instrument`](Self::instrument) does I/O or reads a clock.
///
/// Lines are read as loose JSON: these formats change often, and a field of an unexpected type must not cost
/// the rest of its line.
pub trait Adapter: Send {
    /// Adds what makes the agent work unattended, unless the user has chosen otherwise.
    fn complete(&self, _command: &mut CommandLine<'_>) {}

    /// Makes the agent report what its stream leaves out, and returns any file written for that. Blocking.
    fn instrument(&self, _turn: &mut Turn) -> io::Result<Option<TempPath>> {
        Ok(None)
    }

    /// Adds the events that one line of JSON on stdout stands for.
    fn decode(&mut self, _line: &Value, _events: &mut Vec<AgentEvent>) {}

    /// Takes the next piece of stderr, and returns the part that is for people.
    fn decode_stderr<'a>(
        &mut self,
        bytes: &'a [u8],
        _events: &mut Vec<AgentEvent>,
    ) -> Cow<'a, [u8]> {
        Cow::Borrowed(bytes)
    }

    /// Returns what the program's exit code adds to its output.
    fn exited(&mut self, _code: i32) -> Option<AgentEvent> {
        None
    }
}

/// Returns the string, or an empty one if `value` is not a string.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns an array's items, or none.
fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Returns an object's values, or none.
fn values(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(Map::values)
}

/// Returns the sum of those `keys` that are counts.
pub fn sum(value: &Value, keys: &[&str]) -> u64 {
    keys.iter()
        .filter_map(|key| value[key].as_u64())
        .fold(0, u64::saturating_add)
}

pub fn dollars(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default().max(0.0)
}

fn http_status(value: &Value) -> Option<u16> {
    value
        .as_u64()
        .and_then(|code| code.try_into().ok())
        .filter(|code| (400..600).contains(code))
}

fn whole_message(text: &Value) -> [AgentEvent; 2] {
    [
        AgentEvent::Text(string(text).to_owned()),
        AgentEvent::EndOfMessage,
    ]
}
