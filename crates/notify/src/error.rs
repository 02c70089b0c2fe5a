//! Why a notice or message was not delivered.

use std::time::Duration;

/// The reason holds nothing of the target, whose address may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// A retry may succeed. `after` is how long the service asks its client to wait.
    #[error("{why}")]
    Transient {
        why: String,
        after: Option<Duration>,
    },
    #[error("{0}")]
    Permanent(String),
}

impl SendError {
    pub fn transient(why: impl Into<String>) -> Self {
        Self::Transient {
            why: why.into(),
            after: None,
        }
    }
}
