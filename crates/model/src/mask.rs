//! Replacing known secrets with the names of their variables, in text, in streams and in records.

#[expect(
    clippy::wildcard_enum_match_arm,
    reason = "an outcome is passed on whole"
)]
mod search;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::search::Found;
use self::search::{Scope, Search};
use crate::Event;
use crate::secrets::SecretValue;

/// How every placeholder begins.
pub(crate) const PLACEHOLDER_PREFIX: &str = "REDACTED_";

const PLACEHOLDER_NOTE: &str = "\n\nWhere the text above has REDACTED_ and a variable's name, it stands for that \
    variable's value, which Ralph treats as a secret. The project's files and your environment are not masked, so look \
    there if you need the value. The placeholder itself does not belong in the work.\n";

/// Fields that name a run, a story, a file or a git object. Ralph must find those again, so they stay as they are.
const IDENTIFIERS: [&str; 26] = [
    "base",
    "branch",
    "checkpoint",
    "commit",
    "config",
    "cwd",
    "depends_on",
    "dir",
    "file",
    "found",
    "from",
    "head",
    "id",
    "lost",
    "needed_by",
    "parts",
    "project",
    "reopened",
    "run",
    "saved",
    "stories",
    "story",
    "to",
    "topic",
    "tree",
    "worktree",
];

/// What stands in for the value of the variable `name`. It needs no quoting in JSON, YAML, Markdown or a shell.
pub fn placeholder(name: &str) -> String {
    format!(
        "{PLACEHOLDER_PREFIX}{}",
        name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    )
}

/// A set of secrets, which is cheap to clone. The default masks nothing.
#[derive(Clone, derive_more::Debug, Default)]
#[debug("Mask")]
pub struct Mask(Arc<Search>);

impl FromIterator<SecretValue> for Mask {
    fn from_iter<I: IntoIterator<Item = SecretValue>>(secrets: I) -> Self {
        Self(Arc::new(secrets.into_iter().collect()))
    }
}

impl Mask {
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.replace(text, |name, _| placeholder(name))
    }

    /// Masks a prompt and explains its placeholders, which an agent would otherwise take for the text that is wanted.
    pub fn prompt(&self, prompt: &str) -> String {
        let mut prompt = self.text(prompt).into_owned();
        if self
            .0
            .names()
            .any(|name| prompt.contains(&placeholder(name)))
        {
            prompt.push_str(PLACEHOLDER_NOTE);
        }
        prompt
    }

    /// `value` with all its text masked, but for the fields that identify something.
    pub fn record<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        if self.0.is_empty() {
            return value;
        }
        rewrite(value, &IDENTIFIERS, |text| self.text(text))
    }

    /// [`Self::record`] for an event. It is not generic, so the large deserialiser of events is compiled in this
    /// crate, and both daemons use that copy.
    pub fn event(&self, event: Event) -> Event {
        self.record(event)
    }

    pub fn stream(&self) -> MaskedStream {
        MaskedStream {
            mask: self.clone(),
            held: Vec::new(),
        }
    }

    /// The secrets that `bytes` holds in full, in order.
    pub fn find(&self, bytes: &[u8]) -> Vec<Found<'_>> {
        self.0.scan(bytes, Scope::File).0
    }

    /// `text` with what `replace` makes of each secret, given its variable's name and its text as it stands there.
    pub(crate) fn replace<'a>(
        &self,
        text: &'a str,
        mut replace: impl FnMut(&str, &str) -> String,
    ) -> Cow<'a, str> {
        let mut result = String::new();
        let mut done = 0;
        for Found { span, name } in self.0.scan(text.as_bytes(), Scope::Text).0 {
            result.extend([&text[done..span.start], &replace(name, &text[span.clone()])]);
            done = span.end;
        }
        if done == 0 {
            text.into()
        } else {
            (result + &text[done..]).into()
        }
    }
}

/// Masks output that comes in pieces. What may be the start of a secret is held back until more is known.
pub struct MaskedStream {
    mask: Mask,
    held: Vec<u8>,
}

impl MaskedStream {
    /// Takes the next piece, and returns what can be passed on. Pieces of UTF-8 give UTF-8.
    pub fn push<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        let bytes = match std::mem::take(&mut self.held) {
            held if held.is_empty() => Cow::Borrowed(piece),
            held => [&held, piece].concat().into(),
        };
        let (found, settled) = self.mask.0.scan(&bytes, Scope::Stream);
        if found.is_empty() && settled == bytes.len() {
            return bytes;
        }
        self.held = bytes[settled..].to_vec();
        replaced(&bytes[..settled], &found).into()
    }

    /// Returns what was held back, since no more is coming.
    pub fn flush(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        replaced(&held, &self.mask.0.scan(&held, Scope::Text).0)
    }
}

fn replaced(bytes: &[u8], found: &[Found<'_>]) -> Vec<u8> {
    let mut result = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for Found { span, name } in found {
        result.extend_from_slice(&bytes[done..span.start]);
        result.extend_from_slice(placeholder(name).as_bytes());
        done = span.end;
    }
    result.extend_from_slice(&bytes[done..]);
    result
}

/// `value` with `edit` applied to each of its strings, but for those of the fields `skipped`.
pub(crate) fn rewrite<T: Serialize + DeserializeOwned>(
    value: T,
    skipped: &[&str],
    mut edit: impl FnMut(&str) -> Cow<'_, str>,
) -> T {
    // What is not JSON can be neither stored nor sent.
    let Ok(mut json) = serde_json::to_value(&value) else {
        return value;
    };
    if !rewrite_json(&mut json, false, skipped, &mut edit) {
        return value;
    }
    // Only a time or one of Ralph's own keywords can fail to be read back, and neither is a secret.
    serde_json::from_slice(json.to_string().as_bytes()).unwrap_or(value)
}

/// Edits the strings in `json`, and returns whether any changed.
fn rewrite_json(
    json: &mut Value,
    is_skipped: bool,
    skipped: &[&str],
    edit: &mut dyn FnMut(&str) -> Cow<'_, str>,
) -> bool {
    let mut has_changed = false;
    match json {
        Value::String(text) if !is_skipped => {
            if let Cow::Owned(edited) = edit(text) {
                *text = edited;
                has_changed = true;
            }
        }
        Value::Array(items) => {
            for item in items {
                has_changed |= rewrite_json(item, is_skipped, skipped, edit);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                has_changed |= rewrite_json(field, skipped.contains(&name.as_str()), skipped, edit);
            }
        }
        Value::String(_) | Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    has_changed
}
