//! A step's output, a piece at a time or as plain text.

use anyhow::Result;
use axum::extract::Path;
use axum::response::Response;
use ralph_model::{RunId, StepId};
use serde_json::json;

use super::{ApiResult, MAX_BYTES, as_json};
use crate::log_tail::piece::{Piece, Place};
use crate::web::{Server, SharedServer};

/// More than the log of one command can hold.
const PLAIN_BYTES: usize = 8 << 20;

pub async fn plain(server: SharedServer, Path(log): Path<(RunId, StepId)>) -> ApiResult<String> {
    let piece = read(&server, log, Place::End, PLAIN_BYTES).await?;
    let cut = (piece.from > 0).then(|| format!("[The first {} bytes are left out.]\n", piece.from));
    Ok(cut.unwrap_or_default() + &piece.lines + &piece.unfinished)
}

pub async fn end(server: SharedServer, Path(log): Path<(RunId, StepId)>) -> ApiResult<Response> {
    piece(&server, log, Place::End).await
}

pub async fn after(
    server: SharedServer,
    Path((run, step, offset)): Path<(RunId, StepId, u64)>,
) -> ApiResult<Response> {
    piece(&server, (run, step), Place::After(offset)).await
}

pub async fn before(
    server: SharedServer,
    Path((run, step, offset)): Path<(RunId, StepId, u64)>,
) -> ApiResult<Response> {
    piece(&server, (run, step), Place::Before(offset)).await
}

async fn piece(server: &Server, log: (RunId, StepId), place: Place) -> ApiResult<Response> {
    Ok(as_json(&json!(read(server, log, place, MAX_BYTES).await?)))
}

async fn read(
    Server { client, .. }: &Server,
    (run, step): (RunId, StepId),
    place: Place,
    bytes: usize,
) -> Result<Piece> {
    // The id becomes part of a path, so it has to be a real run's.
    let path = client.home.step_log(&client.status(&run).await?.id, step);
    let read = move |_| Ok(Piece::read(&path, place, bytes as u64)?);
    client.blocking(read).await
}
