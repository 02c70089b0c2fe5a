//! What is wrong with a task file, where, and what to do about it.

use std::fmt;
use std::path::{Path, PathBuf};

use ralph_files::encoding::DecodeError;
use ralph_model::{StoryId, text};

use crate::edit::line_number;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    file: PathBuf,
    line: Option<usize>,
    cause: String,
    remedy: String,
}

impl Error {
    pub(crate) fn cause(&self) -> &str {
        &self.cause
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.cause)?;
        match self.remedy.as_str() {
            "" => Ok(()),
            question if question.ends_with('?') => write!(f, ". {question}"),
            remedy => write!(f, ". {remedy}."),
        }
    }
}

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// An error or a warning that has an offset into a text, but does not know its file yet.
#[derive(Clone, Debug)]
pub struct Problem {
    offset: Option<usize>,
    pub cause: String,
    remedy: String,
}

impl Problem {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            offset: None,
            cause: cause.into(),
            remedy: remedy.into(),
        }
    }

    pub fn at(offset: usize, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            offset: Some(offset),
            ..Self::new(cause, remedy)
        }
    }

    /// Returns the same problem, in a text that starts at `offset` of a longer one.
    pub fn within(self, offset: usize) -> Self {
        Self {
            offset: Some(offset + self.offset.unwrap_or(0)),
            ..self
        }
    }

    /// Returns the same problem, with one more `remedy`.
    pub fn or_else(self, remedy: &str) -> Self {
        Self {
            remedy: format!("{}. {remedy}", self.remedy),
            ..self
        }
    }

    pub fn in_file(self, file: &Path, text: &str) -> Error {
        let line = self.offset.map(|offset| line_number(text, offset));
        Error {
            file: file.to_owned(),
            line,
            cause: self.cause,
            remedy: self.remedy,
        }
    }
}

impl From<DecodeError> for Problem {
    fn from(error: DecodeError) -> Self {
        Self::new(error.to_string(), "")
    }
}

pub fn no_story(id: &StoryId) -> Problem {
    Problem::new(
        format!("there is no story {}", named(id.as_str())),
        "Put it back in the file",
    )
}

/// Quotes words from the file for a message.
pub fn named(words: &str) -> String {
    format!("`{}`", text::line(words, 80))
}
