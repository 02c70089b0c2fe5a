//! Whether a story is done, and how its file would say the opposite.

use std::collections::HashMap;

use jsonc_parser::ast::Value;

use super::keys::Field;
use super::story::Fields;
use super::tracker::Tracker;
use crate::edit::Side;
use crate::error::{Problem, Result, named};
use crate::syntax::Editor;
use crate::syntax::jsonc::{self, Member};
use crate::task_file::keywords::{Folded, OPPOSITES, means_done};
use crate::task_file::outline::Switch;

/// One marker as it stands.
#[derive(Debug)]
pub struct Marker<'a> {
    pub property: Member<'a>,
    pub done: bool,
    form: Form<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Form<'a> {
    Boolean,
    Digit,
    Word(&'a str),
    /// iflow-bot's: `passes` says how many are required, and `completed_passes` how many were made.
    Count {
        required: u64,
        made: Option<Member<'a>>,
    },
}

/// Returns a story's markers, the one that decides first. One that cannot be read matters only if it is alone.
pub fn read<'a>(fields: &Fields<'a>) -> Result<Vec<Marker<'a>>> {
    let mut markers = Vec::new();
    let mut unclear = None;
    for field in [Field::Passes, Field::Flag, Field::Status] {
        for property in fields.all(field) {
            match read_one(field, property.value, fields) {
                Some((form, done)) => markers.push(Marker {
                    property,
                    done,
                    form,
                }),
                None if field == Field::Passes => return Err(unclear_marker(property)),
                None => unclear = unclear.or(Some(property)),
            }
        }
    }
    match unclear {
        Some(property) if markers.is_empty() => Err(unclear_marker(property)),
        _ => Ok(markers),
    }
}

fn read_one<'a>(
    field: Field,
    value: &'a Value<'a>,
    fields: &Fields<'a>,
) -> Option<(Form<'a>, bool)> {
    let count = |value| {
        jsonc::scalar(value)?
            .trim_end_matches(".0")
            .parse::<u64>()
            .ok()
    };
    if let (Field::Passes, Some(required)) = (field, count(value)) {
        let made = fields.all(Field::CompletedPasses).next();
        if required == 0 && made.is_none() {
            // Marked with a 1, it would read as one pass required.
            return Some((Form::Boolean, false));
        }
        let required = required.max(1);
        let done = made.and_then(|made| count(made.value)) >= Some(required);
        return Some((Form::Count { required, made }, done));
    }
    match value {
        Value::BooleanLit(boolean) => Some((Form::Boolean, boolean.value)),
        Value::NullKeyword(_) if field == Field::Status => Some((Form::Word(""), false)),
        Value::NullKeyword(_) => Some((Form::Boolean, false)),
        Value::NumberLit(number) if field == Field::Flag && matches!(number.value, "0" | "1") => {
            Some((Form::Digit, number.value == "1"))
        }
        Value::StringLit(word) => Some((
            Form::Word(word.value.trim()),
            means_done(word.value.trim())?,
        )),
        _ => None,
    }
}

fn unclear_marker(property: Member) -> Problem {
    let key = property.name();
    let value = jsonc::to_json(property.value).to_string();
    let words = if Field::of(key) == Field::Status {
        r#""done" or "todo""#
    } else {
        "true or false"
    };
    let cause = format!(
        "{} is {}, which says neither done nor open",
        named(key),
        named(&value)
    );
    Problem::at(
        property.start,
        cause,
        format!("Write {words}, or take the story out"),
    )
}

/// Refuses a `"passes": 1` beside a `"passes": 0`, since it may mean done or one pass required.
pub fn check_counts<'m, 'a: 'm>(
    markers: impl Iterator<Item = &'m Marker<'a>> + Clone,
) -> Result<()> {
    let mut passes = markers.filter(|marker| Field::of(marker.property.name()) == Field::Passes);
    let has_zero = passes
        .clone()
        .any(|marker| jsonc::scalar(marker.property.value) == Some("0"));
    let is_bare_one = |marker: &&Marker| {
        matches!(
            marker.form,
            Form::Count {
                required: 1,
                made: None
            }
        )
    };
    let Some(one) = passes.find(is_bare_one).filter(|_| has_zero) else {
        return Ok(());
    };
    let cause = "`passes` is 1, which may mean done or one pass required";
    let remedy = "Write true or false, or add `completed_passes`";
    Err(Problem::at(one.property.start, cause, remedy))
}

/// The words in which a file marks its stories.
#[derive(Debug)]
pub struct Vocabulary<'a> {
    text: &'a str,
    editor: Editor<'a>,
    /// For each key that holds words: one for open, and one for done.
    words: HashMap<&'a str, [Option<&'a str>; 2]>,
    /// What a story without a marker gets.
    usual: Option<(&'a str, Form<'a>)>,
    tracker: Option<Tracker>,
}

impl<'a> Vocabulary<'a> {
    pub fn of<'m>(
        text: &'a str,
        editor: Editor<'a>,
        tracker: Option<Tracker>,
        markers: impl Iterator<Item = &'m Marker<'a>>,
    ) -> Self
    where
        'a: 'm,
    {
        let mut vocabulary = Self {
            text,
            editor,
            words: HashMap::new(),
            usual: None,
            tracker,
        };
        for marker in markers {
            let key = marker.property.name();
            vocabulary.usual.get_or_insert((key, marker.form));
            let Form::Word(word) = marker.form else {
                continue;
            };
            // A reopened story is not "in progress" or "blocked".
            let is_not_begun = |pair: &(&str, &str)| pair.0 == Folded::new(word).as_str();
            if marker.done || OPPOSITES.iter().any(is_not_begun) {
                let words = vocabulary.words.entry(key).or_default();
                words[usize::from(marker.done)].get_or_insert(word);
            }
        }
        vocabulary
    }

    /// Returns a story's markers in both states. A missing marker goes after the last property of `story`.
    pub fn switches(&self, markers: &[Marker], story: &Value) -> Vec<Switch> {
        if markers.is_empty() {
            let (key, form) = match self.usual {
                None if self.tracker.is_some() => ("status", Form::Word("")),
                None => (self.editor.usual_marker(), Form::Boolean),
                Some((_, Form::Count { .. })) => ("passes", Form::Boolean),
                Some(usual) => usual,
            };
            let last = jsonc::properties(story).last();
            return Vec::from_iter(last.map(|last| self.missing(last, key, form)));
        }
        let switch = |marker: &Marker| match marker.form {
            Form::Count { made: None, .. } => {
                self.missing(marker.property, "completed_passes", marker.form)
            }
            Form::Count {
                made: Some(made), ..
            } => self.present(made, marker),
            _ => self.present(marker.property, marker),
        };
        markers.iter().map(switch).collect()
    }

    fn present(&self, property: Member, marker: &Marker) -> Switch {
        let span = jsonc::span(property.value);
        let now = &self.text[span.clone()];
        let other = self.spell(property.name(), marker.form, !marker.done);
        let other = self.editor.scalar(other, Some(property.value));
        Switch::new(span, marker.done, now, &other)
    }

    fn missing(&self, after: Member, key: &str, form: Form) -> Switch {
        let insert = |done| {
            let value = self.editor.scalar(self.spell(key, form, done), None);
            self.editor.insert_text(&after, Side::After, key, &value)
        };
        let open = insert(false);
        Switch::new(open.span, false, &open.text, &insert(true).text)
    }

    fn spell(&self, key: &str, form: Form, done: bool) -> String {
        match form {
            Form::Boolean => done.to_string(),
            Form::Digit => u8::from(done).to_string(),
            Form::Count { required, .. } => if done { required } else { 0 }.to_string(),
            Form::Word(now) => serde_json::Value::from(self.word(key, now, done)).to_string(),
        }
    }

    fn word(&self, key: &str, now: &str, done: bool) -> String {
        let known = self.words.get(key).copied().unwrap_or_default();
        if let Some(word) = known[usize::from(done)] {
            return word.to_owned();
        } else if let Some(tracker) = self.tracker.filter(|_| Field::of(key) == Field::Status) {
            return tracker.words()[usize::from(done)].to_owned();
        }
        let model = known[usize::from(!done)].unwrap_or(now);
        let folded = Folded::new(model);
        let pair = OPPOSITES
            .iter()
            .find(|pair| [pair.0, pair.1].contains(&folded.as_str()));
        let word = match (pair.copied().unwrap_or(("todo", "done")), done) {
            // Marked with a "1", `passes` would read as one pass required.
            (("0", _), true) if Field::of(key) == Field::Passes => "true",
            ((_, word), true) | ((word, _), false) => word,
        };
        in_case_of(model, word)
    }
}

fn in_case_of(model: &str, word: &str) -> String {
    if !model.starts_with(char::is_uppercase) {
        word.to_owned()
    } else if model.contains(char::is_lowercase) {
        word[..1].to_uppercase() + &word[1..]
    } else {
        word.to_uppercase()
    }
}
