//! For `#[serde(deserialize_with)]` on the fields of a reply, so that a slip of form does not lose it.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Any value as text: `null` is empty, and a list has a line for each item.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Value::deserialize(deserializer).map(as_text)
}

/// Like [`text`], but `None` for `null`.
pub fn optional_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    Ok(Option::<Value>::deserialize(deserializer)?.map(as_text))
}

/// A list of texts, or one value as a list of one. Blank ones are left out.
pub fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let mut value = Value::deserialize(deserializer)?;
    let items = value.as_array_mut().map(std::mem::take);
    let texts = items
        .unwrap_or_else(|| vec![value])
        .into_iter()
        .map(as_text);
    Ok(texts.filter(|text| !text.trim().is_empty()).collect())
}

fn as_text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(items) => Vec::from_iter(items.into_iter().map(as_text)).join("\n"),
        Value::Bool(_) | Value::Number(_) | Value::Object(_) => value.to_string(),
    }
}

/// The meaning of one of `words`, in any case, and also as in `rejects` or `Rejected.`
pub fn word<'de, D: Deserializer<'de>, T: Copy>(
    deserializer: D,
    words: &[(&str, T)],
) -> Result<T, D::Error> {
    let given = String::deserialize(deserializer)?.to_lowercase();
    let given = given.trim_matches(|c: char| c.is_whitespace() || ".!*`".contains(c));
    let is_form_of = |word| {
        given
            .strip_prefix(word)
            .is_some_and(|end| ["", "s", "es", "d", "ed"].contains(&end))
    };
    let known = words.iter().find(|(word, _)| is_form_of(*word));
    known
        .map(|(_, meaning)| *meaning)
        .ok_or_else(|| D::Error::custom(format!("`{given}` is not among the choices")))
}
