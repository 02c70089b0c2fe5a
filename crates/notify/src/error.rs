//! Why a notice or message was not delivered.

use std::time::Duration;

/// The reason holds nothing of the target, whose address may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A retry may succeed. `after` is how long the service asks its client to wait.
    #[error("{why}")]
    Passing {
        why: String,
        after: Option<Duration>,
    },
    #[error("{0}")]
    Lasting(String),
}

impl Failure {
    pub fn passing(why: impl Into<String>) -> Self {
        Self::Passing {
            why: why.into(),
            after: None,
        }
    }
}
