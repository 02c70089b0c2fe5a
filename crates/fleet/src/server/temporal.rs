//! The calls themselves, through Temporal's client.

use std::time::{Duration, SystemTime};

use ralph_model::fleet::ServerAddress;
use ralph_model::{Env, text};
use serde_json::Value;
use temporalio_client::Connection;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Response, Status};
use temporalio_common::protos::temporal::api::activity::v1::activity_execution_outcome;
use temporalio_common::protos::temporal::api::common::v1::{
    ActivityType, Payload, Payloads, RetryPolicy,
};
use temporalio_common::protos::temporal::api::enums::v1::{
    ActivityExecutionStatus, ActivityIdConflictPolicy, ActivityIdReusePolicy, PendingActivityState,
    WorkerStatus,
};
use temporalio_common::protos::temporal::api::taskqueue::v1 as taskqueue;
use temporalio_common::protos::temporal::api::worker::v1::{WorkerHeartbeat, WorkerSlotsInfo};
use temporalio_common::protos::temporal::api::workflowservice::v1 as api;

use super::{
    ANNOUNCE_EVERY, ActivityState, Cursor, NewActivity, Result, Task, TaskQueue, Wanted, connection,
};
use crate::WorkerInfo;

/// How Ralph's workers are told from others in the same namespace.
const WORKER_KIND: &str = "ralph";
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// The server answers a long poll within a minute.
const POLL_TIMEOUT: Duration = Duration::from_secs(70);
/// The server needs a limit. A step has its own, in which frozen time does not count.
const LONGEST_STEP: Duration = Duration::from_hours(24 * 365);

#[derive(Clone)]
pub struct Server {
    connection: Connection,
    address: ServerAddress,
    identity: String,
}

impl Server {
    /// `identity` is what the server knows this side by.
    pub async fn connect(address: &ServerAddress, identity: &str, env: &Env) -> Result<Self> {
        Ok(Self {
            connection: connection::open(address, env).await?,
            address: address.clone(),
            identity: identity.to_owned(),
        })
    }

    pub async fn start(&self, activity: NewActivity<'_>) -> Result<()> {
        let name = match activity.queue {
            TaskQueue::Steps => "ralph-step",
            TaskQueue::Controls(_) => "ralph-control",
        };
        let request = api::StartActivityExecutionRequest {
            namespace: self.namespace(),
            identity: self.identity.clone(),
            activity_id: activity.id.to_owned(),
            activity_type: Some(ActivityType {
                name: name.to_owned(),
            }),
            task_queue: Some(task_queue(activity.queue)),
            schedule_to_start_timeout: activity.expires_after.try_into().ok(),
            start_to_close_timeout: LONGEST_STEP.try_into().ok(),
            heartbeat_timeout: activity.lost_after.try_into().ok(),
            retry_policy: Some(RetryPolicy {
                maximum_attempts: 1,
                ..RetryPolicy::default()
            }),
            input: Some(payloads(&activity.input)),
            id_reuse_policy: ActivityIdReusePolicy::RejectDuplicate.into(),
            id_conflict_policy: ActivityIdConflictPolicy::UseExisting.into(),
            ..Default::default()
        };
        let started = self.service().start_activity_execution(call(request)).await;
        self.unless(&[Code::AlreadyExists], started).map(drop)
    }

    /// Waits until the activity has changed since `cursor`, and moves that on. Gives `None` if it has not for a while.
    pub async fn describe(&self, id: &str, cursor: &mut Cursor) -> Result<Option<ActivityState>> {
        let mut request = call(api::DescribeActivityExecutionRequest {
            namespace: self.namespace(),
            activity_id: id.to_owned(),
            run_id: cursor.run_id.clone(),
            long_poll_token: cursor.token.clone(),
            include_outcome: true,
            include_heartbeat_details: true,
            ..Default::default()
        });
        if !cursor.token.is_empty() {
            request.set_timeout(POLL_TIMEOUT);
        }
        let described = self.service().describe_activity_execution(request).await;
        let Some(found) = self.unless(&[Code::NotFound], described)? else {
            return Ok(Some(ActivityState::Unknown));
        };
        let Some(info) = found.info else {
            return Ok(None);
        };
        (cursor.run_id, cursor.token) = (found.run_id, found.long_poll_token);
        let (status, is_queued) = (
            info.status(),
            info.run_state() == PendingActivityState::Scheduled,
        );
        let worker = text::line(&info.last_worker_identity, 200);
        let details = value(info.heartbeat_details);
        Ok(Some(
            match (status, found.outcome.and_then(|it| it.value)) {
                (ActivityExecutionStatus::Running, _) if is_queued => ActivityState::Queued,
                (ActivityExecutionStatus::Running, _) => ActivityState::Running { worker, details },
                (_, Some(activity_execution_outcome::Value::Result(result))) => {
                    ActivityState::Completed {
                        worker,
                        result: value(Some(result)).unwrap_or_default(),
                    }
                }
                (ActivityExecutionStatus::TimedOut | ActivityExecutionStatus::Failed, _)
                    if !worker.is_empty() =>
                {
                    ActivityState::Lost { worker, details }
                }
                _ => ActivityState::Withdrawn,
            },
        ))
    }

    /// Asks the activity's worker to end it, and to return what it has.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        let request = api::RequestCancelActivityExecutionRequest {
            namespace: self.namespace(),
            activity_id: id.to_owned(),
            identity: self.identity.clone(),
            ..Default::default()
        };
        let cancelled = self
            .service()
            .request_cancel_activity_execution(call(request))
            .await;
        self.unless(&[Code::NotFound, Code::FailedPrecondition], cancelled)
            .map(drop)
    }

    /// Closes the activity at once. Its worker ends it at the next heartbeat.
    pub async fn terminate(&self, id: &str) -> Result<()> {
        let request = api::TerminateActivityExecutionRequest {
            namespace: self.namespace(),
            activity_id: id.to_owned(),
            identity: self.identity.clone(),
            ..Default::default()
        };
        let terminated = self
            .service()
            .terminate_activity_execution(call(request))
            .await;
        self.unless(&[Code::NotFound, Code::FailedPrecondition], terminated)
            .map(drop)
    }

    /// Lists the ids that begin with `prefix` of the activities that are queued or running. It may lag by seconds.
    pub async fn open_activities(&self, prefix: &str) -> Result<Vec<String>> {
        let mut request = api::ListActivityExecutionsRequest {
            namespace: self.namespace(),
            query: format!("ExecutionStatus = 'Running' AND ActivityId STARTS_WITH '{prefix}'"),
            ..Default::default()
        };
        let mut ids = Vec::new();
        loop {
            let page = self.answer(
                self.service()
                    .list_activity_executions(call(request.clone()))
                    .await,
            )?;
            ids.extend(page.executions.into_iter().map(|it| it.activity_id));
            if page.next_page_token.is_empty() {
                return Ok(ids);
            }
            request.next_page_token = page.next_page_token;
        }
    }

    /// Lists the workers that have lately announced themselves, by name.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let mut request = api::ListWorkersRequest {
            namespace: self.namespace(),
            ..Default::default()
        };
        let mut workers = Vec::new();
        loop {
            let page = self.answer(self.service().list_workers(call(request.clone())).await)?;
            #[expect(
                deprecated,
                reason = "its successor has neither the slots nor the time"
            )]
            let heartbeats = page
                .workers_info
                .into_iter()
                .filter_map(|it| it.worker_heartbeat);
            workers.extend(heartbeats.filter_map(live_worker));
            if page.next_page_token.is_empty() {
                workers.sort_by(|one, other| one.name.cmp(&other.name));
                return Ok(workers);
            }
            request.next_page_token = page.next_page_token;
        }
    }

    /// Says that `worker` is there, or else that it has left.
    pub async fn announce(&self, worker: &WorkerInfo, is_there: bool) -> Result<()> {
        let status = if is_there {
            WorkerStatus::Running
        } else {
            WorkerStatus::Shutdown
        };
        let heartbeat = WorkerHeartbeat {
            worker_instance_key: worker.name.clone(),
            worker_identity: worker.name.clone(),
            task_queue: TaskQueue::Steps.name(),
            sdk_name: WORKER_KIND.to_owned(),
            sdk_version: worker.version.clone(),
            status: status.into(),
            heartbeat_time: Some(SystemTime::now().into()),
            activity_task_slots_info: Some(WorkerSlotsInfo {
                current_available_slots: worker.slots.saturating_sub(worker.busy).cast_signed(),
                current_used_slots: worker.busy.cast_signed(),
                ..WorkerSlotsInfo::default()
            }),
            ..WorkerHeartbeat::default()
        };
        let request = api::RecordWorkerHeartbeatRequest {
            namespace: self.namespace(),
            identity: self.identity.clone(),
            worker_heartbeat: vec![heartbeat],
            ..Default::default()
        };
        self.answer(self.service().record_worker_heartbeat(call(request)).await)
            .map(drop)
    }

    /// Takes the next activity of `queue`. Gives `None` if there has been none for a while.
    pub async fn poll(&self, queue: TaskQueue<'_>) -> Result<Option<Task>> {
        let mut request = Request::new(api::PollActivityTaskQueueRequest {
            namespace: self.namespace(),
            task_queue: Some(task_queue(queue)),
            identity: self.identity.clone(),
            ..Default::default()
        });
        request.set_timeout(POLL_TIMEOUT);
        let task = self.answer(self.service().poll_activity_task_queue(request).await)?;
        Ok((!task.task_token.is_empty()).then(|| Task {
            id: task.activity_id,
            token: task.task_token,
            input: value(task.input).unwrap_or_default(),
        }))
    }

    pub async fn heartbeat(&self, task: &Task, details: &Value) -> Result<Wanted> {
        let request = api::RecordActivityTaskHeartbeatRequest {
            namespace: self.namespace(),
            identity: self.identity.clone(),
            task_token: task.token.clone(),
            details: Some(payloads(details)),
            ..Default::default()
        };
        let recorded = self
            .service()
            .record_activity_task_heartbeat(call(request))
            .await;
        Ok(match self.unless(&[Code::NotFound], recorded)? {
            None => Wanted::No,
            Some(answer) if answer.cancel_requested => Wanted::Cancelled,
            Some(_) => Wanted::Yes,
        })
    }

    /// Closes the activity with `result`, unless the server has given it up.
    pub async fn complete(&self, task: &Task, result: &Value) -> Result<()> {
        let request = api::RespondActivityTaskCompletedRequest {
            namespace: self.namespace(),
            identity: self.identity.clone(),
            task_token: task.token.clone(),
            result: Some(payloads(result)),
            ..Default::default()
        };
        let completed = self
            .service()
            .respond_activity_task_completed(call(request))
            .await;
        self.unless(&[Code::NotFound], completed).map(drop)
    }

    fn service(&self) -> Box<dyn WorkflowService> {
        self.connection.workflow_service()
    }

    fn namespace(&self) -> String {
        self.address.namespace.clone()
    }

    fn answer<T>(&self, response: std::result::Result<Response<T>, Status>) -> Result<T> {
        response
            .map(Response::into_inner)
            .map_err(|status| connection::explain(&self.address, &status))
    }

    /// Like [`Self::answer`], with `None` for the `expected` refusals.
    fn unless<T>(
        &self,
        expected: &[Code],
        response: std::result::Result<Response<T>, Status>,
    ) -> Result<Option<T>> {
        match response {
            Err(status) if expected.contains(&status.code()) => Ok(None),
            other => self.answer(other).map(Some),
        }
    }
}

fn call<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(CALL_TIMEOUT);
    request
}

fn task_queue(queue: TaskQueue<'_>) -> taskqueue::TaskQueue {
    taskqueue::TaskQueue {
        name: queue.name(),
        ..Default::default()
    }
}

/// Encodes `value` as Temporal's own tools expect, so that they can show it.
fn payloads(value: &Value) -> Payloads {
    let payload = Payload {
        metadata: [("encoding".to_owned(), b"json/plain".to_vec())].into(),
        data: value.to_string().into_bytes(),
        ..Payload::default()
    };
    Payloads {
        payloads: vec![payload],
    }
}

fn value(payloads: Option<Payloads>) -> Option<Value> {
    serde_json::from_slice(&payloads?.payloads.first()?.data).ok()
}

/// The server lists a worker for minutes after its last word.
fn live_worker(heartbeat: WorkerHeartbeat) -> Option<WorkerInfo> {
    let heard_at = SystemTime::try_from(heartbeat.heartbeat_time?).ok()?;
    let is_recent = heard_at.elapsed().unwrap_or_default() < ANNOUNCE_EVERY * 4;
    let is_ours = heartbeat.sdk_name == WORKER_KIND && heartbeat.status() == WorkerStatus::Running;
    let slots = heartbeat.activity_task_slots_info.unwrap_or_default();
    let busy = slots.current_used_slots.unsigned_abs();
    (is_recent && is_ours).then(|| WorkerInfo {
        name: text::line(&heartbeat.worker_identity, 200),
        version: text::line(&heartbeat.sdk_version, 50),
        slots: busy.saturating_add(slots.current_available_slots.unsigned_abs()),
        busy,
    })
}
