//! Why a job has failed with an error, as opposed to finding something wrong with the work.

use ralph_model::failure::{Failure, FailureOwner};
use ralph_process::Interruption;

use crate::disk::OutOfSpace;

/// An error that no turn could fix. It names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

/// The error that ends a job whose command was cancelled.
#[derive(Debug, thiserror::Error)]
#[error("it was cancelled")]
pub struct Cancelled;

/// Turns [`Cancelled`] into `None`, for a caller that has more to do after a cancellation.
pub fn unless_cancelled<T>(result: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match result {
        Err(error) if error.is::<Cancelled>() => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Debug)]
pub struct JobFailure {
    pub cause: FailureCause,
    /// What the operator is told. Secrets in it are not masked yet.
    pub message: String,
}

#[derive(Debug)]
pub enum FailureCause {
    /// The job was cancelled while git was running.
    Cancelled,
    /// Git was ended because it hung.
    Hung,
    DiskFull(OutOfSpace),
    /// The job failed with a [`SetupError`].
    Setup,
    /// One of Ralph's own operations failed, such as one that met a git lock.
    Internal,
}

impl JobFailure {
    /// Classifies a job's `error`. `interruption` is why its git was ended, if it was, which explains any error.
    pub fn of(error: &anyhow::Error, interruption: Option<&Interruption>) -> Self {
        let cause = match interruption {
            Some(Interruption::Cancelled) => FailureCause::Cancelled,
            Some(Interruption::Hung(_)) => FailureCause::Hung,
            None if let Some(shortage) = error.downcast_ref::<OutOfSpace>() => {
                FailureCause::DiskFull(shortage.clone())
            }
            None if error.is::<SetupError>() => FailureCause::Setup,
            None => FailureCause::Internal,
        };
        let message = format!("{error:#}");
        Self { cause, message }
    }

    /// Returns whose failure it is. Only the set-up's is not worth another try.
    pub fn owner(&self) -> FailureOwner {
        match self.cause {
            FailureCause::Setup | FailureCause::Hung => Failure::Tooling.owner(),
            FailureCause::Cancelled | FailureCause::DiskFull(_) | FailureCause::Internal => {
                Failure::Operation.owner()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::{Error, anyhow};

    use super::*;

    #[test]
    fn a_failure_is_classified_by_its_type_and_not_its_text() {
        let setup = Error::new(SetupError("fix the hook".into())).context("cannot commit");
        let failure = JobFailure::of(&setup, None);
        assert_eq!(failure.owner(), FailureOwner::Setup);
        assert_eq!(failure.message, "cannot commit: fix the hook");
        assert_eq!(
            JobFailure::of(&anyhow!("{setup:#}"), None).owner(),
            FailureOwner::Ralph
        );

        assert!(
            unless_cancelled::<()>(Err(Cancelled.into()))
                .unwrap()
                .is_none()
        );
        assert!(unless_cancelled::<()>(Err(anyhow!("{Cancelled}"))).is_err());
        let cancelled = JobFailure::of(&setup, Some(&Interruption::Cancelled));
        assert!(matches!(cancelled.cause, FailureCause::Cancelled));
    }
}
