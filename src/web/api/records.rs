//! What is made from a run's records: its report, its stories, its thoughts and its votes.

use anyhow::Context;
use axum::extract::Path;
use axum::response::Response;
use ralph_ipc::request::Runs;
use ralph_model::vote::VoteFilter;
use ralph_model::{RunId, StoryId, VoteId};
use serde_json::json;

use super::{ApiResult, as_json};
use crate::render::Clock;
use crate::render::report::Document;
use crate::report::Report;
use crate::web::{SharedServer, view};

/// Serves the document that `ralph report` prints.
pub async fn report(server: SharedServer, Path(run): Path<RunId>) -> ApiResult<Response> {
    let client = &server.client;
    let run = client.status(&run).await?;
    let of_project = client.runs(Runs::Project(run.project.clone())).await?;
    let inbox = client.inbox_of(&of_project).await?;
    let votes = client.votes_of(&run.id).await?;
    let patrols = client.patrols(&run.id).await?;
    let tip = client.branch_tip(&run).await?;
    let mask = client.blocking(|client| Ok(client.mask())).await?;
    let folded = server.runs.fold(client, &run).await?;
    let report = Report::new(&run, &folded.history, &votes, None)
        .with_patrols(&patrols)
        .with_tip(tip.as_ref())
        .with_inbox(&inbox);
    let document = json!(Document::new(&report, &Clock::system()));
    Ok(as_json(&mask.record(document)))
}

pub async fn story(
    server: SharedServer,
    Path((run, story)): Path<(RunId, StoryId)>,
) -> ApiResult<Response> {
    let run = server.client.status(&run).await?;
    let folded = server.runs.fold(&server.client, &run).await?;
    Ok(as_json(&view::plan::story(
        &run,
        &folded.history.plan,
        &story,
    )))
}

pub async fn thoughts(server: SharedServer, Path(run): Path<RunId>) -> ApiResult<Response> {
    let run = server.client.status(&run).await?;
    let folded = server.runs.fold(&server.client, &run).await?;
    let thoughts = folded.thoughts.iter().map(view::thought);
    Ok(as_json(&thoughts.collect()))
}

pub async fn vote(server: SharedServer, Path(id): Path<VoteId>) -> ApiResult<Response> {
    let filter = VoteFilter {
        id: Some(id.clone()),
        ..VoteFilter::default()
    };
    let vote = server.client.votes(filter).await?.pop();
    let vote = vote.with_context(|| format!("there is no vote {id}"))?;
    Ok(as_json(&view::vote(&vote)))
}
