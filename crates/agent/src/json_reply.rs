//! Finding the agent's own JSON reply in its final message.

mod quotes;
#[cfg(test)]
mod tests;

use std::ops::Range;

use ralph_model::reply::ReplyForm;
use ralph_model::text;
use serde_json::{Deserializer, Value};

pub use self::quotes::{Haystack, quoted};

/// Why a message has no JSON reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoReply {
    #[error("no JSON answer of the right form")]
    Missing,
    #[error("only JSON that is also in a file or a tool's output")]
    Quoted,
    #[error("JSON that may or may not be its answer")]
    Ambiguous,
}

/// A part of a reply that may be meant as the answer: an object, or a line of one that is broken.
struct Candidate<'a> {
    source: &'a str,
    /// `None` unless it is an object of the right form.
    object: Option<Value>,
    is_judgement: bool,
    /// Whether it has words on both sides, as something that is only mentioned has.
    is_mid_sentence: bool,
}

/// Returns the JSON of the answer, if all candidates agree. `quoted` tells which of some judgements came from elsewhere.
pub fn find(
    form: ReplyForm,
    reply: &str,
    prompt: &str,
    quoted: impl FnOnce(&[&str]) -> Vec<bool>,
) -> Result<String, NoReply> {
    let reply = text::printable(reply);
    let all = candidates(form, &reply, prompt).into_iter();
    let (judgements, mut own): (Vec<_>, Vec<_>) = all.partition(|it| it.is_judgement);
    let are_quoted = quoted(&Vec::from_iter(judgements.iter().map(|it| it.source)));
    let judgements = judgements.into_iter().zip(&are_quoted);
    own.extend(judgements.filter_map(|(it, is_quoted)| (!is_quoted).then_some(it)));

    let Some(answer) = own.iter().find(|candidate| candidate.object.is_some()) else {
        return Err(if own.is_empty() && !are_quoted.is_empty() {
            NoReply::Quoted
        } else {
            NoReply::Missing
        });
    };
    if own.iter().any(|other| other.object != answer.object)
        || own.iter().all(|same| same.is_mid_sentence)
    {
        return Err(NoReply::Ambiguous);
    }
    Ok(answer.source.to_owned())
}

/// Whether `reply` has an object of the right form, which [`find`] may yet reject as unclear.
pub fn has_answer(form: ReplyForm, reply: &str, prompt: &str) -> bool {
    candidates(form, &text::printable(reply), prompt)
        .iter()
        .any(|candidate| candidate.object.is_some())
}

/// Returns the parts of `reply` that may be its answer, without block quotes and what is in the prompt.
fn candidates<'a>(form: ReplyForm, reply: &'a str, prompt: &str) -> Vec<Candidate<'a>> {
    let echoed = Haystack::new(prompt);
    let shown = Vec::from_iter(parts(prompt).filter_map(|(_, object)| object));
    let has_words = |text: &str| text.chars().any(char::is_alphanumeric);
    let candidate = |(range, object): (Range<usize>, Option<Value>)| {
        let source = &reply[range.clone()];
        let is_shown = object.as_ref().is_some_and(|object| shown.contains(object));
        // Read from the source, where a key that is given twice is an error.
        let object = object.filter(|_| form.accepts(source));
        let is_judgement = form.judgement_key().is_some_and(|key| has_key(source, key));
        if is_shown || (object.is_none() && !is_judgement) {
            return None;
        }
        let line_start = reply[..range.start].rfind('\n').map_or(0, |at| at + 1);
        let before = &reply[line_start..range.start];
        let after = reply[range.end..].lines().next().unwrap_or("");
        let is_quoted =
            reply[line_start..].trim_start().starts_with('>') || echoed.contains(source);
        let is_mid_sentence = has_words(before) && has_words(after);
        (!is_quoted).then_some(Candidate {
            source,
            object,
            is_judgement,
            is_mid_sentence,
        })
    };
    parts(reply).filter_map(candidate).collect()
}

/// Whether `text` has `key` as the key of an object, in any case and with any quotes or none.
fn has_key(text: &str, key: &str) -> bool {
    const QUOTES: [char; 4] = ['"', '\'', '“', '”'];
    let text = text.to_ascii_lowercase();
    text.match_indices(key).any(|(at, _)| {
        let before = &text[..at];
        let after = &text[at + key.len()..];
        (before.ends_with(QUOTES) || before.trim_end().ends_with('{'))
            && after
                .trim_start_matches(QUOTES)
                .trim_start()
                .starts_with(':')
    })
}

/// Splits `text` into its outermost JSON objects and the lines between them.
fn parts(text: &str) -> impl Iterator<Item = (Range<usize>, Option<Value>)> {
    let object_at = |start: usize| {
        let mut values = Deserializer::from_str(&text[start..]).into_iter::<Value>();
        let object = values.next()?.ok()?;
        Some((start + values.byte_offset(), object))
    };
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at;
        for (offset, mark) in text[start..].match_indices(['{', '\n']) {
            let (end, object) = match mark {
                "\n" => (start + offset + 1, None),
                _ => match object_at(start + offset) {
                    Some((end, object)) if offset == 0 => (end, Some(object)),
                    Some(_) => (start + offset, None),
                    None => continue,
                },
            };
            at = end;
            return Some((start..end, object));
        }
        at = text.len();
        (start < at).then_some((start..at, None))
    })
}
