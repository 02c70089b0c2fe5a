//! What the page fetches on demand, and the orders that it passes on.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ralph_git::Repo;
use ralph_model::power::{Effect, Power};
use ralph_model::subject::VoteSubject;
use ralph_model::vote::VoteFilter;
use ralph_model::{RunId, StepId, StoryId, VoteId, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Site, view};
use crate::client::Client;
use crate::exit::explain;
use crate::log_tail::Tail;

/// As much of a log or a diff as a phone shows without strain.
const MOST_BYTES: usize = 256 << 10;

type Answer<T> = Result<T, Failure>;

/// An error, which the page shows in the words that a command would print.
pub struct Failure(StatusCode, String);

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::CONFLICT, explain(&error))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, text::printable(&self.1)).into_response()
    }
}

fn as_json(value: &Value) -> Response {
    (
        [(header::CONTENT_TYPE, "application/json")],
        value.to_string(),
    )
        .into_response()
}

pub async fn log(
    State(site): State<Arc<Site>>,
    Path((run, step)): Path<(RunId, StepId)>,
) -> Answer<String> {
    // The id becomes part of a path, so it has to be a real run's.
    let run = site.client.status(&run).await?;
    Ok(log_tail(&site.client, &run.id, step, MOST_BYTES as u64).await?)
}

pub async fn log_tail(client: &Client, run: &RunId, step: StepId, bytes: u64) -> Result<String> {
    let mut tail = Tail::new(client.home.step_log(run, step));
    client.blocking(move |_| Ok(tail.read(bytes, true)?)).await
}

pub async fn diff(
    State(site): State<Arc<Site>>,
    Path((run, seq)): Path<(RunId, u64)>,
) -> Answer<String> {
    let run = site.client.status(&run).await?;
    let change = site
        .journals
        .of(&site.client, &run)
        .await?
        .changes
        .all
        .get(&seq)
        .cloned();
    let change = change.context("this draft has since been committed or added to")?;
    let diff = site.client.blocking(move |client| {
        Ok(Repo::open(&run.project, &client.env)?.diff(
            &change.from,
            &change.to,
            &[],
            MOST_BYTES,
        )?)
    });
    Ok(text::printable(&diff.await?))
}

pub async fn thoughts(State(site): State<Arc<Site>>, Path(run): Path<RunId>) -> Answer<Response> {
    let run = site.client.status(&run).await?;
    Ok(as_json(
        &site
            .journals
            .of(&site.client, &run)
            .await?
            .thoughts
            .iter()
            .map(view::thought)
            .collect(),
    ))
}

/// One of the files that are up for approval. The page names it by its place, and so can ask for no other.
pub async fn plan(
    State(site): State<Arc<Site>>,
    Path((run, place)): Path<(RunId, usize)>,
) -> Answer<String> {
    let run = site.client.status(&run).await?;
    let file = run.project.join(
        run.to_approve
            .get(place)
            .context("this file is no longer up for approval")?,
    );
    Ok(text::printable(
        &site
            .client
            .blocking(move |_| Ok(ralph_tasks::read_text(&file)?))
            .await?,
    ))
}

/// The digest of the plan that is up for approval, or nothing. It is text, since it does not fit a script's numbers.
pub async fn digest(State(site): State<Arc<Site>>, Path(run): Path<RunId>) -> Answer<String> {
    let run = site.client.status(&run).await?;
    let digest = site
        .client
        .blocking(move |_| Ok(ralph_executor::plan_digest(&run)))
        .await?;
    Ok(digest.map(|digest| digest.to_string()).unwrap_or_default())
}

pub async fn vote(State(site): State<Arc<Site>>, Path(id): Path<VoteId>) -> Answer<Response> {
    let found = site
        .client
        .votes(VoteFilter {
            id: Some(id.clone()),
            ..VoteFilter::default()
        })
        .await?
        .pop();
    Ok(as_json(&view::vote(
        &found.with_context(|| format!("there is no vote {id}"))?,
    )))
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Control {
    Order {
        power: Power,
        story: Option<StoryId>,
        #[serde(default)]
        reason: String,
    },
    Guide(String),
    Answer(String),
    Approve,
}

/// What the page was showing: the run's last record, and the plan's digest.
fn subject(headers: &HeaderMap) -> Answer<Option<VoteSubject>> {
    let number = |name: &str| {
        let unreadable = || {
            Failure(
                StatusCode::BAD_REQUEST,
                format!("the header {name} is no number"),
            )
        };
        let value = headers.get(name).filter(|value| !value.is_empty());
        value
            .map(|value| {
                value
                    .to_str()
                    .ok()
                    .and_then(|text| text.parse().ok())
                    .ok_or_else(unreadable)
            })
            .transpose()
    };
    let plan = number("ralph-plan")?;
    Ok(number("ralph-seen")?.map(|seq| VoteSubject {
        plan,
        ..VoteSubject::at(seq)
    }))
}

/// The executor sees this process at the other end of its socket, and so refuses an agent's page.
pub async fn control(
    State(site): State<Arc<Site>>,
    Path(run): Path<RunId>,
    headers: HeaderMap,
    body: String,
) -> Answer<Response> {
    let unreadable = |error| {
        Failure(
            StatusCode::BAD_REQUEST,
            format!("this is no order: {error}"),
        )
    };
    let control = serde_json::from_str(&body).map_err(unreadable)?;
    let client = &site.client.having_seen(subject(&headers)?);
    let run = client.status(&run).await?;
    let effect = match control {
        Control::Order {
            power,
            story,
            reason,
        } => client.order(&run, power, story, reason).await?,
        Control::Guide(text) => {
            client.guide(&run, &text).await?;
            Effect {
                done: "the next turns will be told".to_owned(),
                undo: None,
            }
        }
        Control::Answer(text) => client.respond(&run, Some(text)).await?,
        Control::Approve => client.respond(&run, None).await?,
    };
    Ok(as_json(&json!(effect)))
}
