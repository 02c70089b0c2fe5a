//! What the page fetches on demand, and the orders that it passes on.

pub mod diffs;
pub mod logs;
pub mod orders;
pub mod plan;
pub mod records;

use anyhow::{Result, bail};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use ralph_model::status::RunStatus;
use ralph_model::text;
use serde_json::Value;

use super::view;
use crate::exit::explain;

/// The most of a log or a diff that is sent at once, so that a phone can still show it.
const MAX_BYTES: usize = 256 << 10;

type ApiResult<T> = Result<T, ApiError>;

/// An error, which the page shows in the words that a command would print.
pub struct ApiError(StatusCode, String);

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::CONFLICT, explain(&error))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, text::printable(&self.1)).into_response()
    }
}

fn as_json(value: &Value) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json")];
    (headers, value.to_string()).into_response()
}

pub async fn project_is_missing(run: &RunStatus) -> bool {
    matches!(tokio::fs::try_exists(&run.project).await, Ok(false))
}

/// Fails in words if the run's project is not where it was.
async fn require_project(run: &RunStatus) -> Result<()> {
    if project_is_missing(run).await {
        bail!(view::missing_project(&run.project));
    }
    Ok(())
}
