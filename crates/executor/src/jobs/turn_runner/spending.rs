//! Records what a turn has used while it runs, so that the budget holds within it and a crash loses little.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use ralph_model::Event;
use ralph_model::settings::Limits;
use ralph_model::step::StepReading;
use ralph_model::turn::Usage;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::jobs::context::Runner;

/// Spending is recorded this often, and sooner whenever it has grown by [`SHARE`] of a budget.
const PERIOD: Duration = Duration::from_secs(30);
const SHARE: f64 = 0.01;
/// A turn's last call is reported just before its result, which is paid for and should not be cut off.
const GRACE: Duration = Duration::from_millis(500);

pub async fn report(runner: &Runner, mut readings: watch::Receiver<StepReading>) -> Infallible {
    let limits = &runner.run.settings.limits;
    let mut usage = Usage::default();
    while readings
        .wait_for(|reading| reading.usage != usage)
        .await
        .is_ok()
    {
        let urgent = readings.wait_for(|reading| is_urgent(usage, reading.usage, limits));
        timeout(PERIOD, urgent).await.ok();
        sleep(GRACE).await;
        usage = readings.borrow().usage;
        runner.step.events.send([Event::TurnSpending {
            lane: runner.lane,
            usage,
        }]);
    }
    pending().await
}

fn is_urgent(recorded: Usage, now: Usage, limits: &Limits) -> bool {
    let tokens = now.tokens().saturating_sub(recorded.tokens());
    let cost = now.cost_usd - recorded.cost_usd;
    let mut token_limits = limits.tokens.into_iter().chain(limits.daily.tokens);
    let mut cost_limits = limits.cost_usd.into_iter().chain(limits.daily.cost_usd);
    token_limits.any(|limit| tokens as f64 >= limit as f64 * SHARE)
        || cost_limits.any(|limit| cost >= limit * SHARE)
}
