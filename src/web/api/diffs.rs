//! The patches of a run, of its stories and of each piece of its work.

use anyhow::{Context, Result};
use axum::extract::Path;
use ralph_model::status::RunStatus;
use ralph_model::{RunId, StoryId, text};

use super::{ApiResult, MAX_BYTES, require_project};
use crate::report::diffs::{Diff, DiffStage};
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

/// Serves exactly what an acceptance would take. It needs no fold, and so comes at once.
pub async fn of_set_aside(
    server: SharedServer,
    Path((run, story)): Path<(RunId, StoryId)>,
) -> ApiResult<String> {
    let run = server.client.status(&run).await?;
    let work = run.set_aside.iter().find(|work| work.story == story);
    let work = work.with_context(|| {
        let story = text::shown(story.as_str());
        format!("{story} has no work that is set aside; it may have been settled meanwhile")
    })?;
    let diff = Diff {
        at: run.updated,
        story: Some(story),
        stage: DiffStage::Undone,
        from: work.base.clone(),
        to: work.tree.clone(),
        saved: None,
        is_outdated: false,
    };
    Ok(first_patch(&server, &run, vec![diff]).await?)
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
            Ok(text::printable(&client.mask().text(&patch)))
        })
        .await
}
