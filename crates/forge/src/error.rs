//! The crate's errors. Each message gives a cause and a remedy, and none holds the token.

use jiff::Timestamp;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The forge is down or slow. What was asked for may have happened all the same.
    Unavailable,
    RateLimited {
        until: Timestamp,
    },
    /// There is no token, or the forge does not accept it.
    Login,
    NotFound,
    /// The remote's branch has commits that the pushed one lacks.
    Behind,
    /// Asking again will not help until a person has changed something.
    Refused,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }
}

/// Turns the answer that there is no such thing into None.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Like [`if_found`], for something that the token may not be allowed to see.
pub fn if_shown<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::Refused => Ok(None),
        other => if_found(other),
    }
}
