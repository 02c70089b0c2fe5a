//! Keeps the user's untracked files as they were, around the jobs that run programs among them.

use anyhow::Result;
use ralph_git::{Actor, Checkout};
use ralph_model::Event;

use super::context::LaneHandle;
use super::workdir_use::WorkdirUse;
use crate::failure::unless_cancelled;

/// Runs `job`, and undoes what its step has done to those files once the step is over.
pub async fn protect(
    lane: &LaneHandle,
    usage: WorkdirUse,
    job: impl Future<Output = Result<Vec<Event>>>,
) -> Result<Vec<Event>> {
    match usage {
        WorkdirUse::RunsAgent => begin_step(lane, Actor::Agent).await?,
        WorkdirUse::RunsCommands => begin_step(lane, Actor::Command).await?,
        _ => {}
    }
    // A cancelled job has nothing to report, but its step is over all the same.
    let events = unless_cancelled(job.await)?.unwrap_or_default();
    match usage {
        WorkdirUse::EndsTurn => finish(lane, |it| it.end_step(Actor::Agent)).await?,
        WorkdirUse::RunsCommands => finish(lane, |it| it.end_step(Actor::Command)).await?,
        WorkdirUse::HandsOver => finish(lane, Checkout::suspend_step).await?,
        _ => {}
    }
    Ok(events)
}

async fn begin_step(lane: &LaneHandle, actor: Actor) -> Result<()> {
    lane.with_workdir(move |_, workdir| Ok(workdir.checkout.begin_step(actor)?))
        .await
}

async fn finish(lane: &LaneHandle, end: fn(&mut Checkout) -> ralph_git::Result<()>) -> Result<()> {
    // The job may have moved the workdir past the lane's base, and locking it as usual would undo that.
    lane.blocking(move |lane| {
        let ended = lane.workdir.if_open(|workdir| {
            let ended = end(&mut workdir.checkout);
            lane.report_notes(&mut workdir.checkout);
            ended
        });
        Ok(ended.unwrap_or(Ok(()))?)
    })
    .await
}
