//! What the page fetches on demand, and the orders that it passes on.

use anyhow::{Context, Result};
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ralph_git::Repo;
use ralph_model::power::{Effect, Power};
use ralph_model::subject::VoteSubject;
use ralph_model::vote::VoteFilter;
use ralph_model::{RunId, StepId, StoryId, VoteId, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{SharedServer, view};
use crate::client::Client;
use crate::exit::explain;
use crate::log_tail::LogTail;
use crate::render;

/// The most of a log or a diff that is sent, so that a phone can still show it.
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

fn bad_request(why: String) -> ApiError {
    ApiError(StatusCode::BAD_REQUEST, why)
}

fn as_json(value: &Value) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json")];
    (headers, value.to_string()).into_response()
}

pub async fn log(
    server: SharedServer,
    Path((run, step)): Path<(RunId, StepId)>,
) -> ApiResult<String> {
    // The id becomes part of a path, so it has to be a real run's.
    let run = server.client.status(&run).await?;
    Ok(log_tail(&server.client, &run.id, step, MAX_BYTES as u64).await?)
}

pub async fn log_tail(client: &Client, run: &RunId, step: StepId, bytes: u64) -> Result<String> {
    let mut tail = LogTail::new(client.home.step_log(run, step));
    client.blocking(move |_| Ok(tail.read(bytes, true)?)).await
}

pub async fn diff(server: SharedServer, Path((run, seq)): Path<(RunId, u64)>) -> ApiResult<String> {
    let run = server.client.status(&run).await?;
    let folded = server.runs.fold(&server.client, &run).await?;
    let change = folded.changes.all.get(&seq).cloned();
    drop(folded);
    let change = change.context("this draft has since been committed or added to")?;
    let diff = server.client.blocking(move |client| {
        let repo = Repo::open(&run.project, &client.env)?;
        Ok(repo.patch(&change.from, &change.to, MAX_BYTES)?)
    });
    Ok(text::printable(&diff.await?))
}

pub async fn thoughts(server: SharedServer, Path(run): Path<RunId>) -> ApiResult<Response> {
    let run = server.client.status(&run).await?;
    let folded = server.runs.fold(&server.client, &run).await?;
    let thoughts = folded.thoughts.iter().map(view::thought);
    Ok(as_json(&thoughts.collect()))
}

/// Serves a file that is up for approval. The page names it by its index, and so can ask for no other.
pub async fn plan(
    server: SharedServer,
    Path((run, index)): Path<(RunId, usize)>,
) -> ApiResult<String> {
    let run = server.client.status(&run).await?;
    let file = run.to_approve.get(index);
    let file = run
        .project
        .join(file.context("this file is no longer up for approval")?);
    let read = move |_| Ok(ralph_tasks::read_text(&file)?);
    Ok(text::printable(&server.client.blocking(read).await?))
}

/// Serves the digest of the plan that is up for approval, or nothing. The digest is sent as text,
/// since it does not fit a JavaScript number.
pub async fn digest(server: SharedServer, Path(run): Path<RunId>) -> ApiResult<String> {
    let run = server.client.status(&run).await?;
    let digest = server.client.plan_digest(&run).await?;
    Ok(render::optional("", digest))
}

pub async fn vote(server: SharedServer, Path(id): Path<VoteId>) -> ApiResult<Response> {
    let filter = VoteFilter {
        id: Some(id.clone()),
        ..VoteFilter::default()
    };
    let vote = server
        .client
        .votes(filter)
        .await?
        .pop()
        .with_context(|| format!("there is no vote {id}"))?;
    Ok(as_json(&view::vote(&vote)))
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

/// Reads what the page was showing: the run's last record, and the plan's digest.
fn subject(headers: &HeaderMap) -> ApiResult<Option<VoteSubject>> {
    let number = |name: &str| {
        let Some(value) = headers.get(name).filter(|value| !value.is_empty()) else {
            return Ok(None);
        };
        let number = value.to_str().unwrap_or_default().parse().map(Some);
        number.map_err(|_| bad_request(format!("the header {name} is no number")))
    };
    let plan = number("ralph-plan")?;
    Ok(number("ralph-seen")?.map(|seq| VoteSubject {
        plan,
        ..VoteSubject::at(seq)
    }))
}

/// The executor sees this process at the other end of its socket, and so refuses an agent's page.
pub async fn control(
    server: SharedServer,
    Path(run): Path<RunId>,
    headers: HeaderMap,
    body: String,
) -> ApiResult<Response> {
    let control = serde_json::from_str(&body)
        .map_err(|error| bad_request(format!("this is no order: {error}")))?;
    let client = &server.client.having_seen(subject(&headers)?);
    let run = client.status(&run).await?;
    let effect = match control {
        Control::Order {
            power,
            story,
            reason,
        } => client.order(&run, power, story, reason).await?,
        Control::Guide(text) => {
            client.guide(&run, &text, None, false).await?;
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
