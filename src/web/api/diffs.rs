//! The patches of a run, of its stories and of each piece of its work.

use anyhow::{Context, Result};
use axum::extract::Path;
use ralph_model::status::RunStatus;
use ralph_model::{RunId, StoryId};

use super::{ApiResult, MAX_BYTES, require_project};
use crate::render;
use crate::report::diffs::Diff;
use crate::report::{RunHistory, stories};
use crate::web::{Server, SharedServer};

pub async fn of_run(server: SharedServer, Path(run): Path<RunId>) -> ApiResult<String> {
    patch(&server, &run, |_, history| {
        Ok(Vec::from_iter(history.diffs.of_run().cloned()))
    })
    .await
}

pub async fn of_story(
    server: SharedServer,
    Path((run, story)): Path<(RunId, StoryId)>,
) -> ApiResult<String> {
    patch(&server, &run, |run, history| {
        Ok(stories::diffs(run, history, &story))
    })
    .await
}

pub async fn of_change(
    server: SharedServer,
    Path((run, seq)): Path<(RunId, u64)>,
) -> ApiResult<String> {
    patch(&server, &run, |_, history| {
        let change = history.diffs.all.get(&seq).cloned();
        let gone = "there is no such change; a draft gives way to the next, or to its commit";
        Ok(vec![change.context(gone)?])
    })
    .await
}

pub async fn of_set_aside(
    server: SharedServer,
    Path((run, story)): Path<(RunId, StoryId)>,
) -> ApiResult<String> {
    patch(&server, &run, |run, history| {
        Ok(vec![stories::set_aside(run, history, &story)?])
    })
    .await
}

async fn patch(
    server: &Server,
    run: &RunId,
    candidates: impl FnOnce(&RunStatus, &RunHistory) -> Result<Vec<Diff>>,
) -> ApiResult<String> {
    let run = server.client.status(run).await?;
    let candidates = candidates(&run, &server.runs.fold(&server.client, &run).await?.history)?;
    Ok(first_patch(server, &run, candidates).await?)
}

/// Returns the patch of the first of `candidates` that changes anything, or else nothing.
async fn first_patch(server: &Server, run: &RunStatus, candidates: Vec<Diff>) -> Result<String> {
    require_project(run).await?;
    let (repo, Some(diff)) = server.client.find_diff(run, candidates).await? else {
        return Ok(String::new());
    };
    server
        .client
        .blocking(move |client| {
            let patch = repo.patch(&diff.from, &diff.to, MAX_BYTES)?;
            let patch = client.mask().text(&patch).into_owned();
            Ok(patch
                .lines()
                .map(|line| render::diff::visible(line) + "\n")
                .collect())
        })
        .await
}
