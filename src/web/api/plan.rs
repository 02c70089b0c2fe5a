//! The files of a plan that is up for approval. The page names one by its index, and so can ask for no other.

use std::path::PathBuf;

use anyhow::{Context, Result};
use axum::extract::Path;
use axum::response::Response;
use ralph_model::{RunId, text};
use serde_json::json;

use super::{ApiResult, as_json, require_project};
use crate::exit::explain;
use crate::render;
use crate::web::{Server, SharedServer, view};

pub async fn source(server: SharedServer, Path(file): Path<(RunId, usize)>) -> ApiResult<String> {
    Ok(text::printable(&read(&server, file).await?.1))
}

/// Serves what the file says, or else why it cannot be understood.
pub async fn outline(
    server: SharedServer,
    Path(file): Path<(RunId, usize)>,
) -> ApiResult<Response> {
    let (name, text) = read(&server, file).await?;
    let parse = move |_| view::plan::outline(&name, &text);
    let outline = server.client.blocking(parse).await;
    let as_error = |error| json!({"error": text::printable(&explain(&error))});
    Ok(as_json(&outline.unwrap_or_else(as_error)))
}

/// Serves the digest of all the files, or nothing. It is sent as text, since it does not fit a JavaScript number.
pub async fn digest(server: SharedServer, Path(run): Path<RunId>) -> ApiResult<String> {
    let run = server.client.status(&run).await?;
    let digest = server.client.plan_digest(&run).await?;
    Ok(render::optional("", digest))
}

/// Returns the file's name in the project, and its text.
async fn read(server: &Server, (run, index): (RunId, usize)) -> Result<(PathBuf, String)> {
    let run = server.client.status(&run).await?;
    require_project(&run).await?;
    let name = run.to_approve.get(index).cloned();
    let name = name.context("this file is no longer up for approval")?;
    let file = run.project.join(&name);
    let read = move |_| Ok(ralph_tasks::read_text(&file)?);
    Ok((name, server.client.blocking(read).await?))
}
