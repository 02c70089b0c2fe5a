//! What is wrong with a configuration, and where.

use std::fmt;

use ralph_model::text;

/// A sentence with the place, the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl fmt::Display) -> Self {
        Self(text::printable(&message.to_string()))
    }
}

/// Where a value was given: `ralph.yml:3`, or a flag.
#[derive(Clone, Debug, Default)]
pub struct Location(String);

impl Location {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    pub fn error(&self, message: impl fmt::Display) -> Error {
        Error::new(self.warning(message))
    }

    pub fn warning(&self, message: impl fmt::Display) -> String {
        text::printable(&format!("{}: {message}", self.0))
    }
}

/// A value with its place, for an error that can only be found once every layer is known.
#[derive(Clone, Debug)]
pub struct Placed<T> {
    pub value: T,
    pub place: Location,
}

/// Returns `word` without what people vary freely: letter case, and how its parts are joined.
pub fn normalized(word: &str) -> String {
    word.chars()
        .filter(|c| !matches!(c, '_' | '-') && !c.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Returns the one of `known` that `word` is most likely a typo for. Of a dotted path, the last
/// part is compared.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = normalized(&text::head(word, 80));
    let score = |path: &'a str| {
        let name = normalized(path.rsplit('.').next()?);
        let distance = strsim::damerau_levenshtein(&word, &name);
        let is_near =
            distance <= (name.len() / 3).clamp(1, 3) || (word.len() > 3 && name.starts_with(&word));
        is_near.then_some((distance, path.contains('.'), path))
    };
    known
        .iter()
        .copied()
        .filter_map(score)
        .min_by_key(|&(distance, nested, _)| (distance, nested))
        .map(|best| best.2)
}

/// Returns the remedy for a `word` that is none of `known`.
pub fn suggestion(word: &str, known: &[&str]) -> String {
    match nearest(word, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use one of {}", known.join(", ")),
    }
}
