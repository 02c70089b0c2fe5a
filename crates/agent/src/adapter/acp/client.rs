//! Ralph's side of an ACP turn: a fresh session, one prompt, and a yes to each request for permission.

use std::io;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, InitializeRequest, NewSessionRequest, PermissionOption,
    PermissionOptionKind, PromptRequest, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, TextContent,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, Error, ErrorCode, JsonRpcMessage, Lines, UntypedMessage, on_receive_request,
};
use futures_util::{sink, stream};
use ralph_model::step::StepReading;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::adapter::{items, string};
use crate::outage::{AgentError, Cause};
use crate::turn::Turn;

/// Whether `line` is a request or a response. Notifications need no answer, so a flood of them queues nowhere.
pub fn is_for_client(line: &Value) -> bool {
    line.get("id").is_some()
}

/// Runs the session until the prompt is answered or the agent is gone, and returns a failure that only this side can see.
/// If `readings` says that the turn goes on after the response, it stays to grant permissions.
///
/// `lines` brings those that pass [`is_for_client`], and closes with the agent's stdout.
pub async fn run_session(
    turn: &Turn,
    stdin: impl AsyncWrite + Unpin + Send + 'static,
    mut lines: mpsc::UnboundedReceiver<String>,
    readings: watch::Receiver<StepReading>,
    cancel: &CancellationToken,
) -> Option<AgentError> {
    let incoming = stream::poll_fn(move |cx| lines.poll_recv(cx).map(|line| line.map(Ok)));
    let outgoing = sink::unfold(stdin, |mut stdin, line: String| async move {
        stdin.write_all((line + "\n").as_bytes()).await?;
        io::Result::Ok(stdin)
    });
    let cancelled = cancel.clone();
    let session = Client
        .v1()
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _agent| {
                let options = if cancelled.is_cancelled() {
                    &[]
                } else {
                    request.options.as_slice()
                };
                responder.respond(RequestPermissionResponse::new(permit(options)))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            // Ralph offers no files and no terminal, and an agent that asks anyway must not be left waiting.
            async |_: UntypedMessage, responder: Responder, _agent| {
                responder.respond_with_error(ErrorCode::METHOD_NOT_FOUND.into())
            },
            on_receive_request!(),
        )
        .connect_with(Lines::new(Box::pin(outgoing), incoming), async |agent| {
            let failure = prompt(&agent, turn, cancel).await?;
            if failure.is_none() && !readings.borrow().finished {
                cancel.cancelled().await;
            }
            Ok(failure)
        });
    // The decoder has seen an error response, and the driver will see why the agent has gone.
    session
        .await
        .inspect_err(|error| tracing::debug!(%error, "the ACP connection ended"))
        .ok()
        .flatten()
}

async fn prompt(
    agent: &ConnectionTo<Agent>,
    turn: &Turn,
    cancel: &CancellationToken,
) -> Result<Option<AgentError>, Error> {
    let opened = cancel.run_until_cancelled(open_session(agent, turn)).await;
    let session = match opened.transpose()? {
        Some(Ok(session)) => session,
        Some(Err(mismatch)) => return Ok(Some(AgentError::of(Cause::NeedsPerson, &mismatch))),
        None => return Ok(None),
    };
    let text = ContentBlock::Text(TextContent::new(turn.prompt.clone()));
    let prompt = PromptRequest::new(session.clone(), vec![text]);
    let mut response = std::pin::pin!(request(agent, prompt));
    let answered = cancel.run_until_cancelled(&mut response).await;
    if answered.transpose()?.is_none() {
        agent.send_notification(CancelNotification::new(session))?;
        response.await?;
    }
    Ok(None)
}

/// Returns the new session's id, or why this agent cannot be used as it is configured.
async fn open_session(
    agent: &ConnectionTo<Agent>,
    turn: &Turn,
) -> Result<Result<String, String>, Error> {
    request(agent, InitializeRequest::new(ProtocolVersion::V1)).await?;
    let new_session = NewSessionRequest::new(turn.dir.clone()).meta(extensions());
    let session = request(agent, new_session).await?;
    let id = string(&session["sessionId"]);
    if let Some(model) = &turn.agent.model {
        let setting = items(&session["configOptions"])
            .iter()
            .find(|option| option["category"] == "model");
        let (method, params) = match setting {
            Some(setting) => (
                "session/set_config_option",
                json!({"sessionId": id, "configId": setting["id"], "value": model}),
            ),
            None => (
                "session/set_model",
                json!({"sessionId": id, "modelId": model}),
            ),
        };
        match request(agent, UntypedMessage::new(method, params)?).await {
            Err(error) if !agent.is_incoming_closed() => {
                let name = &turn.agent.name;
                let why = error.message;
                return Ok(Err(format!(
                    "{name} refused the model {model} ({why}); correct or remove `model`"
                )));
            }
            response => response?,
        };
    }
    Ok(Ok(id.to_owned()))
}

/// Version 1 has no word for background work, or for a tool's input as it streams. This asks Claude's adapter
/// for Claude Code's own messages about them. Other agents ignore it.
fn extensions() -> Map<String, Value> {
    let system = ["init", "status", "task_started", "background_tasks_changed"]
        .map(|subtype| json!({"type": "system", "subtype": subtype}));
    let others = ["result", "stream_event"].map(|kind| json!({"type": kind}));
    let messages = [system.as_slice(), &others].concat();
    let options = json!({"emitRawSDKMessages": messages});
    Map::from_iter([("claudeCode".to_owned(), options)])
}

/// Responses are taken untyped, since agents add to them freely and Ralph needs little of them.
async fn request(
    agent: &ConnectionTo<Agent>,
    message: impl JsonRpcMessage,
) -> Result<Value, Error> {
    let message = message.to_untyped_message()?;
    agent.send_request(message).block_task().await
}

/// Picks by kind, as ids and order differ between agents. "Once" comes first because "always" may be written to their settings.
fn permit(options: &[PermissionOption]) -> RequestPermissionOutcome {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};
    let chosen = [AllowOnce, AllowAlways, RejectOnce]
        .iter()
        .find_map(|kind| options.iter().find(|option| option.kind == *kind));
    chosen.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    })
}
