//! Why a job has failed with an error, as opposed to finding something wrong with the work.

/// An error that no turn could fix. It names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);
