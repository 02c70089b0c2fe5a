//! Running blocking code off the runtime, with its job's [`JobControl`] in a task-local, so that no caller passes it.

use std::any::Any;

use tokio::task::JoinError;
use tokio_util::sync::CancellationToken;

use crate::JobControl;

tokio::task_local! {
    static SCOPE: Scope;
}

/// The job that the current task or blocking closure works for.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub job_control: Option<JobControl>,
    /// Cancelled once nobody awaits the result.
    pub abandoned: CancellationToken,
}

impl Scope {
    pub fn current() -> Self {
        SCOPE.try_with(Self::clone).unwrap_or_default()
    }
}

impl JobControl {
    /// Runs `job`, and controls every program that it [captures](crate::capture) in [`blocking`] code.
    pub async fn scope<T>(&self, job: impl Future<Output = T>) -> T {
        let scope = Scope {
            job_control: Some(self.clone()),
            ..Scope::default()
        };
        SCOPE.scope(scope, job).await
    }
}

/// Whether the current job has been cancelled or dropped, for blocking code that waits.
pub fn is_cancelled() -> bool {
    let scope = Scope::current();
    scope.abandoned.is_cancelled() || scope.job_control.is_some_and(|it| it.is_cancelled())
}

/// Runs `work` off the async runtime. Dropping the future ends whatever `work` [captures](crate::capture).
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match try_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// [`blocking`], with a panic as an error.
pub async fn try_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let value = run_erased(Box::new(move || Box::new(work()))).await?;
    Ok(*value.downcast().expect("`work` returns a `T`"))
}

type Erased = Box<dyn Any + Send>;

/// With the types erased, tokio's task is compiled once and not for each caller.
async fn run_erased(work: Box<dyn FnOnce() -> Erased + Send>) -> Result<Erased, JoinError> {
    let scope = Scope {
        abandoned: CancellationToken::new(),
        ..Scope::current()
    };
    let _awaited = scope.abandoned.clone().drop_guard();
    tokio::task::spawn_blocking(move || SCOPE.sync_scope(scope, work)).await
}
