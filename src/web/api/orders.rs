//! The orders that the page passes on. The executor sees this process at the other end of its socket, and so
//! refuses those of an agent's page.

use anyhow::{Context, Result, ensure};
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use ralph_model::power::{Effect, Power};
use ralph_model::status::RunStatus;
use ralph_model::subject::VoteSubject;
use ralph_model::{GuidanceId, RunId, StoryId};
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, ApiResult, as_json, require_project};
use crate::client::Client;
use crate::web::SharedServer;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Control {
    Order {
        power: Power,
        story: Option<StoryId>,
        #[serde(default)]
        reason: String,
    },
    Guide(Guidance),
    RemoveGuidance(GuidanceId),
    /// For a planner.
    Answer(String),
    Approve,
    AnswerStory {
        story: StoryId,
        text: String,
    },
    /// Unlike the order alone, this also continues a run that has ended, so that the repair starts.
    Repair {
        instructions: String,
        /// The item of the inbox that it settles, if any.
        item: Option<String>,
    },
    Accept {
        story: StoryId,
        #[serde(default)]
        reason: String,
    },
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Guidance {
    ForTheRun(String),
    Aimed {
        text: String,
        story: Option<StoryId>,
        now: bool,
    },
}

impl Control {
    /// Whether it cannot be carried out without the project's files.
    fn needs_project(&self) -> bool {
        match self {
            Self::Order { power, .. } => {
                !matches!(power, Power::Pause { .. } | Power::Kill | Power::Stop)
            }
            Self::Guide(_) | Self::RemoveGuidance(_) => false,
            Self::Answer(_)
            | Self::Approve
            | Self::AnswerStory { .. }
            | Self::Repair { .. }
            | Self::Accept { .. } => true,
        }
    }

    async fn give(self, client: &Client, run: &RunStatus) -> Result<Effect> {
        match self {
            Self::Order {
                power,
                story,
                reason,
            } => client.order(run, power, story, reason).await,
            Self::Guide(guidance) => {
                match guidance {
                    Guidance::ForTheRun(text) => client.guide(run, &text, None, false).await?,
                    Guidance::Aimed { text, story, now } => {
                        client.guide(run, &text, story, now).await?;
                    }
                }
                Ok(done("the next turns will be told"))
            }
            Self::RemoveGuidance(id) => {
                client.remove_guidance(run, id).await?;
                Ok(done("the guidance is removed, from the next turns on"))
            }
            Self::Answer(text) => client.respond(run, Some(text)).await,
            Self::Approve => client.respond(run, None).await,
            Self::AnswerStory { story, text } => client.answer(run, story, text).await,
            Self::Repair { instructions, item } => {
                // The executor would queue the same repair twice.
                if let Some(item) = item {
                    ensure!(
                        client.inbox().await?.iter().any(|it| it.id == item),
                        "this finding has been repaired or dismissed since it was shown to you"
                    );
                }
                let repair = Power::Repair { instructions };
                let queued = client.order(run, repair, None, String::new()).await?;
                if !run.state.has_ended() {
                    return Ok(queued);
                }
                // Queueing it has changed the run from what the page showed.
                let (client, resume) = (client.having_seen(None), Power::Resume { retry: None });
                let resumed = client.order(run, resume, None, String::new()).await;
                resumed.context("the repair is queued, but the run could not be resumed")?;
                Ok(done("queued the repair, and resumed the run"))
            }
            Self::Accept { story, reason } => client.accept(run, story, reason).await,
        }
    }
}

fn done(what: &str) -> Effect {
    Effect {
        done: what.to_owned(),
        undo: None,
    }
}

fn bad_request(why: String) -> ApiError {
    ApiError(StatusCode::BAD_REQUEST, why)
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

pub async fn control(
    server: SharedServer,
    Path(run): Path<RunId>,
    headers: HeaderMap,
    body: String,
) -> ApiResult<Response> {
    let control: Control = serde_json::from_str(&body)
        .map_err(|error| bad_request(format!("this is no order: {error}")))?;
    let client = &server.client.having_seen(subject(&headers)?);
    let run = client.status(&run).await?;
    if control.needs_project() {
        require_project(&run).await?;
    }
    Ok(as_json(&json!(control.give(client, &run).await?)))
}

pub async fn dismiss(server: SharedServer, Path(item): Path<String>) -> ApiResult<Response> {
    let effect = match server.client.dismiss(&item).await?.own_run() {
        Some(_) => done("dismissed; its run stays as it is"),
        None => done("dismissed; the queue stays as it is"),
    };
    Ok(as_json(&json!(effect)))
}

pub async fn resume_queue(server: SharedServer) -> ApiResult<Response> {
    Ok(as_json(&json!(done(server.client.resume_queue().await?))))
}

pub async fn resume_item(server: SharedServer, Path(item): Path<String>) -> ApiResult<Response> {
    let resumed = server.client.resume_item(&item).await?;
    Ok(as_json(&json!(done(&resumed))))
}

pub async fn remove_item(server: SharedServer, Path(item): Path<String>) -> ApiResult<Response> {
    let removed = server.client.remove_item(&item).await?;
    Ok(as_json(&json!(done(&removed))))
}
