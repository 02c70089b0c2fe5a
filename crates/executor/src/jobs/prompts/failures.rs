//! What a prompt says of commands that failed, and of earlier attempts.

use ralph_model::sandbox::Mount;
use ralph_model::verify::{CommandFailure, RetryReason};
use serde_json::{Value, json};

use crate::decide::{PromptContext, ReviewContext};
use crate::jobs::context::RunFacts;
use crate::run::PastAttempt;

/// How much is shown of the latest failure's output, and of each earlier one's.
const LATEST_BYTES: usize = 12_000;
const EARLIER_BYTES: usize = 1_200;

pub fn output_of(run: &RunFacts, failure: &CommandFailure, bytes: usize) -> String {
    ralph_agent::failures_in(
        &run.home.step_log(&run.id, failure.log),
        &failure.name,
        &run.settings.gates,
        bytes,
    )
}

pub fn whole(run: &RunFacts, failure: &CommandFailure) -> Value {
    with_output(run, failure, LATEST_BYTES)
}

fn with_output(run: &RunFacts, failure: &CommandFailure, bytes: usize) -> Value {
    let mut described = json!(failure);
    described["failed_tests"] = json!(failure.tests.lines());
    described["output"] = json!(output_of(run, failure, bytes));
    described["log_file"] = json!(run.home.step_log(&run.id, failure.log).to_string_lossy());
    described
}

/// Returns the template variable `attempts`. The latest failure that may not be fixed yet is given whole.
pub fn attempts(run: &RunFacts, attempts: &[PastAttempt]) -> Value {
    let latest = attempts.iter().rfind(|past| open_failure(past).is_some());
    let describe = |past: &PastAttempt| {
        let is_latest = latest.is_some_and(|it| it.number == past.number) && !past.is_undone;
        let bytes = if is_latest {
            LATEST_BYTES
        } else {
            EARLIER_BYTES
        };
        let mut described = json!(past);
        described["failure"] = json!(open_failure(past).map(|it| with_output(run, it, bytes)));
        described["reasons"] = json!(reasons(past));
        described
    };
    attempts.iter().map(describe).collect()
}

fn open_failure(past: &PastAttempt) -> Option<&CommandFailure> {
    past.setback.as_ref()?.failure().filter(|_| !past.is_fixed)
}

/// Returns the setback, and what reviewers and members have said beyond it.
fn reasons(past: &PastAttempt) -> Vec<String> {
    let setback = past.setback.as_ref().map(RetryReason::to_string);
    let setback = setback.unwrap_or_default();
    let objection = past.objection.iter().filter(|it| !setback.contains(*it));
    let mut more = Vec::from_iter(objection.map(|it| format!("A reviewer had objected: {it}")));
    if let Some(RetryReason::JudgeRefused { hint, .. }) = &past.setback {
        more.extend(hint.clone());
    }
    [vec![setback], more, past.ballots.clone()].concat()
}

/// Returns the logs that an implementer's prompt may name, for its sandbox.
pub fn logs_for_implementer(run: &RunFacts, context: &PromptContext) -> Vec<Mount> {
    let failures = context.attempts.iter().filter_map(open_failure);
    logs(run, failures.chain(&context.red_baseline))
}

pub fn logs_for_reviewer(run: &RunFacts, context: &ReviewContext) -> Vec<Mount> {
    logs(run, context.tampering.iter().flat_map(|it| &it.failure))
}

fn logs<'a>(run: &RunFacts, failures: impl Iterator<Item = &'a CommandFailure>) -> Vec<Mount> {
    let log = |failure: &CommandFailure| Mount::read(run.home.step_log(&run.id, failure.log));
    failures.map(log).collect()
}
