//! Telling the executor how a step fares, and why it waits.

use std::time::Duration;

use ralph_model::fleet::DispatchState;
use ralph_model::step::{StepReading, TreeReading};
use ralph_model::text;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::server;

/// How long a trouble lasts before the user is told of it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

/// Hears of a step while it is out.
pub trait Observer: Sync {
    /// It may be told the same again.
    fn dispatched(&self, dispatch: DispatchState);

    /// The usage in `reading` is that of all the step's tries.
    fn heard(&self, reading: StepReading, tree: Option<TreeReading>);

    /// Replies to what the step has asked of its socket.
    fn reply(&self, request: Value) -> impl Future<Output = Value> + Send;
}

pub(crate) fn cut_off(worker: &str, why: &str) -> DispatchState {
    let why = format!("on worker {worker}, {}", text::line(why, 1_000));
    DispatchState::Waiting { why }
}

/// Like [`until_it_works`], but fails if no wait could help.
pub(crate) async fn with_server<T, F: Future<Output = server::Result<T>>>(
    call: impl Fn() -> F,
    observer: &impl Observer,
) -> server::Result<T> {
    let call = || async {
        match call().await {
            Err(error) if error.may_pass() => Err(error.to_string()),
            other => Ok(other),
        }
    };
    until_it_works(call, observer).await
}

/// Repeats `work` until it succeeds, and tells `observer` why it does not.
pub(crate) async fn until_it_works<T, F: Future<Output = Result<T, String>>>(
    work: impl Fn() -> F,
    observer: &impl Observer,
) -> T {
    let mut failing_since = None;
    let mut is_told = false;
    loop {
        let why = match work().await {
            Ok(done) => return done,
            Err(why) => why,
        };
        let failing_for = failing_since.get_or_insert_with(Instant::now).elapsed();
        if failing_for >= PATIENCE && !std::mem::replace(&mut is_told, true) {
            observer.dispatched(DispatchState::Waiting { why });
        }
        sleep((failing_for / 4).clamp(Duration::from_millis(250), Duration::from_secs(5))).await;
    }
}
