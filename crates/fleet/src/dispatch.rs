//! Sends one step out, again and again if need be, until a worker has returned its result.

use std::time::Duration;

use anyhow::Result;
use ralph_model::fleet::DispatchState;
use ralph_model::turn::Usage;
use ralph_model::{Oid, text};
use tokio::time::sleep;

use crate::follow::{Ending, Follower};
use crate::messages::{Outcome, RemoteResult, Ticket};
use crate::observer::{Observer, PATIENCE, cut_off, until_it_works, with_server};
use crate::server::{self, ActivityState, Cursor, NewActivity, TaskQueue};
use crate::tries::Tries;
use crate::{Contents, Outgoing, StepName, exchange_error};

/// What a worker has returned. The usage in its result is that of all the step's tries.
pub type Returned = Contents<RemoteResult>;

/// What follows one try.
enum Next {
    Return(Box<Returned>),
    Again,
}

/// How a step has fared over its tries so far.
#[derive(Default)]
struct History {
    tries: Tries,
    /// What the tries that were lost had used.
    usage: Usage,
    is_pushed: bool,
    has_come_back: bool,
}

impl Outgoing {
    /// Returns `None` if the job is cancelled and no worker has anything to show. While the server, the exchange or the
    /// workers are missing, it waits.
    pub async fn dispatch(&self, observer: &impl Observer) -> Result<Option<Returned>> {
        let mut history = History::default();
        let mut may_be_out = self.may_be_out;
        for number in 0.. {
            let id = self.name.activity(number);
            // What is out already may have work to show, even to a job that is cancelled.
            may_be_out = may_be_out
                && tokio::select! {
                    is_known = self.is_known(&id, observer) => is_known?,
                    () = self.cancelled_for(PATIENCE) => false,
                };
            if !may_be_out {
                tokio::select! {
                    biased;
                    () = self.job_control.cancelled() => {
                        self.fleet.abandon(&id, self.timing.lease());
                        break;
                    }
                    sent = self.send(&id, &mut history.is_pushed, observer) => sent?,
                }
            }
            if let Next::Return(returned) = self.see_through(&id, &mut history, observer).await? {
                self.fleet.forget(&self.name, &self.base).await;
                return Ok(Some(*returned));
            }
        }
        self.fleet.forget(&self.name, &self.base).await;
        Ok(None)
    }

    async fn cancelled_for(&self, time: Duration) {
        self.job_control.cancelled().await;
        sleep(time).await;
    }

    async fn is_known(&self, id: &str, observer: &impl Observer) -> server::Result<bool> {
        let describe = || async {
            self.fleet
                .server()
                .await?
                .describe(id, &mut Cursor::default())
                .await
        };
        Ok(with_server(describe, observer).await? != Some(ActivityState::Unknown))
    }

    async fn send(
        &self,
        id: &str,
        is_pushed: &mut bool,
        observer: &impl Observer,
    ) -> server::Result<()> {
        let Self { fleet, name, .. } = self;
        with_server(|| fleet.server(), observer).await?;
        if !*is_pushed {
            until_it_works(
                || fleet.push(&self.exchange, name, &self.parcel, &self.base),
                observer,
            )
            .await;
            *is_pushed = true;
        }
        let ticket = Ticket {
            exchange: fleet.settings.exchange.clone(),
            name: name.clone(),
            parcel: self.parcel.clone(),
            timing: self.timing,
        };
        let start = || async {
            self.job_control.until_frozen_is(false).await;
            let activity = NewActivity {
                id,
                queue: TaskQueue::Steps,
                input: serde_json::json!(ticket),
                expires_after: self.timing.lease(),
                lost_after: self.timing.lost_after,
            };
            fleet.server().await?.start(activity).await
        };
        with_server(start, observer).await
    }

    /// Follows the try `id` to its end.
    async fn see_through(
        &self,
        id: &str,
        history: &mut History,
        observer: &impl Observer,
    ) -> Result<Next> {
        let follower = Follower::new(self, id, history.usage, observer);
        let (worker, outcome) = match follower.follow(!history.has_come_back).await {
            Ending::Withdrawn => return Ok(Next::Again),
            Ending::Lost { worker } => (worker, None),
            Ending::Completed { worker, outcome } => (worker, Some(outcome)),
        };
        let (parcel, why) = match outcome {
            Some(Outcome::Done { parcel }) => (Some(parcel), None),
            Some(Outcome::Unfit { why, parcel }) => {
                let why = text::line(&why, 1_000);
                let pool = self.fleet.workers().await.unwrap_or_default();
                match history.tries.refused(&worker, &why, &pool) {
                    Ok(()) => (None, Some(why)),
                    Err(gave_up) => (Some(parcel.ok_or(gave_up)?), None),
                }
            }
            Some(Outcome::CutOff { why }) => {
                history.is_pushed = false;
                history.has_come_back = true;
                observer.dispatched(cut_off(&worker, &why));
                return Ok(Next::Again);
            }
            Some(Outcome::Stopped) if self.job_control.is_cancelled() => return Ok(Next::Again),
            Some(Outcome::Stopped) => (None, Some("was stopped".to_owned())),
            None => (None, None),
        };
        if let Some(parcel) = parcel
            && let Some(mut returned) = self.fetch(id, parcel, observer).await?
        {
            follower
                .complete_log(std::mem::take(&mut returned.log))
                .await;
            returned.message.result.usage += history.usage;
            return Ok(Next::Return(Box::new(returned)));
        }
        let why = match why {
            Some(why) => why,
            None if self.job_control.is_cancelled() => return Ok(Next::Again),
            None => history
                .tries
                .lost(&worker)
                .map(|()| "was lost".to_owned())?,
        };
        history.usage += follower.usage();
        history.has_come_back = true;
        let dispatch = DispatchState::Returned { worker, why };
        follower.remark(dispatch.to_string()).await;
        observer.dispatched(dispatch);
        Ok(Next::Again)
    }

    /// Returns `None` if the exchange lacks the parcel, or if it cannot be reached and the job is cancelled.
    async fn fetch(
        &self,
        id: &str,
        parcel: Oid,
        observer: &impl Observer,
    ) -> Result<Option<Returned>> {
        /// How long a cancelled job waits for the work that its step has done so far.
        const GRACE: Duration = Duration::from_secs(4);
        let transfers = &self.fleet.transfers;
        let fetch = || async {
            let (exchange, name, parcel) = (
                self.exchange.clone(),
                StepName::result_ref(id),
                parcel.clone(),
            );
            let fetched = transfers
                .run(move || exchange.fetch(&name, &parcel, true))
                .await;
            fetched.map_err(|error| exchange_error(&self.fleet.settings.exchange, &error))
        };
        let given_up = async {
            self.job_control.cancelled().await;
            transfers.allow(GRACE).await;
        };
        let is_there = tokio::select! {
            biased;
            is_there = until_it_works(fetch, observer) => is_there,
            () = given_up => false,
        };
        if !is_there {
            return Ok(None);
        }
        let exchange = self.exchange.clone();
        let unpacked = transfers.run(move || Contents::unpack(&exchange, &parcel));
        unpacked.await.map(Some)
    }
}
