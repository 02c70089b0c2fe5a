//! A value of JSON or YAML as plain text: a line for each item and key, indented as they nest.

use jsonc_parser::ast::Value;

use super::jsonc::{self, Member};

/// Deeper levels are indented no further, or a small file could make a huge text.
const INDENTED_LEVELS: usize = 12;

/// Returns all that `value` says. Null, and strings, lists and objects with nothing in them, say nothing.
pub fn text(value: &Value) -> String {
    text_at(value, 0)
}

/// Returns some members of a list or an object as [`text`] would.
pub fn members<'a>(members: impl IntoIterator<Item = Member<'a>>) -> String {
    members_at(members, 0)
}

/// Returns `text` under a `key`, or as an item of a list. There is nothing if it is empty.
pub fn entry(key: Option<&str>, text: &str) -> Option<String> {
    entry_at(key, text, text.contains('\n'), 0)
}

fn text_at(value: &Value, depth: usize) -> String {
    match value {
        Value::BooleanLit(boolean) => boolean.value.to_string(),
        Value::Array(_) | Value::Object(_) => members_at(jsonc::members(value), depth),
        _ => jsonc::scalar(value).unwrap_or_default().to_owned(),
    }
}

fn members_at<'a>(members: impl IntoIterator<Item = Member<'a>>, depth: usize) -> String {
    let entries = members.into_iter().filter_map(|member| {
        let text = text_at(member.value, depth + 1);
        let is_block = jsonc::members(member.value).next().is_some() || text.contains('\n');
        entry_at(member.key, &text, is_block, depth)
    });
    Vec::from_iter(entries).join("\n")
}

fn entry_at(key: Option<&str>, text: &str, is_block: bool, depth: usize) -> Option<String> {
    if text.is_empty() {
        return None;
    }
    let new_line = if depth < INDENTED_LEVELS {
        "\n  "
    } else {
        "\n"
    };
    let text = text.replace('\n', new_line);
    Some(match key {
        None => format!("- {text}"),
        Some(key) if is_block => format!("{key}:{new_line}{text}"),
        Some(key) => format!("{key}: {text}"),
    })
}
