//! Ends a turn on a worker that no job follows, and makes its changes so far here, as if it had been cancelled here.

use anyhow::Result;
use ralph_fleet::{Outgoing, StepName};
use ralph_git::Exchange;
use ralph_model::Event;
use ralph_model::turn::{TurnResult, Usage};
use ralph_process::JobControl;
use tokio::sync::watch;

use super::observer::StepObserver;
use super::{Remote, WORK_NOT_FETCHED};
use crate::jobs::context::{Runner, notice, notices};
use crate::run::RemoteStep;

impl Runner {
    /// This is cleaning up, so it takes seconds at most, and no cancellation cuts it short.
    pub async fn recall(&self, turn: RemoteStep) -> Result<Vec<Event>> {
        let fetched = match &self.remote {
            Some(remote) => {
                JobControl::default()
                    .scope(self.fetch_work(remote, &turn))
                    .await?
            }
            None => None,
        };
        let (usage, mut events) =
            fetched.unwrap_or_else(|| (Usage::default(), vec![notice(WORK_NOT_FETCHED)]));
        events.push(Event::TurnEnded {
            lane: self.lane,
            agent: turn.agent.unwrap_or_default(),
            result: TurnResult::Cancelled,
            usage: usage.beyond(turn.counted_before),
            quota_usage: None,
        });
        Ok(events)
    }

    /// Returns what the turn has used and its notices, unless it has done work that cannot be had.
    async fn fetch_work(
        &self,
        remote: &Remote,
        turn: &RemoteStep,
    ) -> Result<Option<(Usage, Vec<Event>)>> {
        let base = self.handle.base()?.clone();
        let folder = self
            .run
            .home
            .parcels(&self.run.id)
            .join(format!("{}-0", turn.first));
        let (url, dir) = (remote.fleet.settings.exchange.clone(), folder.clone());
        let exchange = self.handle.blocking(move |lane| {
            let exchange = Exchange::beside(&lane.project_repo()?, &dir, &url, lane.base()?)?;
            exchange.remember(lane.base()?)?;
            Ok(exchange)
        });
        let outgoing = Outgoing {
            fleet: remote.fleet.clone(),
            // A turn that changes files is the only program of its job.
            name: StepName {
                run: self.run.id.clone(),
                step: turn.first,
                part: 0.to_string(),
            },
            exchange: exchange.await?,
            // A cancelled job sends nothing.
            parcel: base.clone(),
            base,
            timing: self.timing(remote),
            may_be_out: true,
            log: self
                .run
                .home
                .step_log(&self.run.id, turn.first)
                .with_extension("whole"),
            job_control: JobControl::default(),
        };
        outgoing.job_control.cancel();
        let readings = watch::Sender::default();
        let observer = StepObserver::new(self, &readings, turn.counted_before, outgoing.timing);
        let Some(returned) = outgoing.dispatch(&observer).await? else {
            return Ok((!turn.has_run && !observer.has_run()).then(Default::default));
        };
        let this = self.clone();
        let result = self.handle.blocking(move |_| {
            let result = this.receive(&outgoing.exchange, returned)?;
            // The step's log has as much as heartbeats had brought.
            std::fs::rename(&outgoing.log, outgoing.log.with_extension("log")).ok();
            ralph_git::remove_folder(&folder)?;
            Ok(result)
        });
        let result = result.await?;
        Ok(Some((result.usage, notices(result.notices))))
    }
}
