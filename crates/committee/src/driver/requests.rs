//! The committee's socket. Each client has a task of its own, so none can hold up the loop.

use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::request::{
    Access, CommitteeRequest, GetCommitteeStatus, ListPatrols, ListRuns, ListVotes, ProposeVote,
    Refusal, Reply, Request, RestartExecutor, Runs, StopCommittee, WakeMembers,
};
use ralph_ipc::socket::{self, Connection, Listener, Peer};
use ralph_ipc::{DaemonKind, Home, daemon, random};
use ralph_model::mask::Mask;
use ralph_model::power::{Effect, Power};
use ralph_model::status::{CommitteeStatus, PatrolEntry};
use ralph_model::vote::{Proposal, VoteEntry};
use ralph_model::{Env, Member, RunId, VoteId};
use ralph_process::blocking;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{Call, DriverMessage, RunTask, executor_link};
use crate::decide::Committee;
use crate::decide::ballot_count::ExecutorId;
use crate::decide::supervised_run::SupervisedRun;
use crate::decide::vote_log::{self, LogEntry};
use crate::store::CommitteeStore;

/// How long a request waits for the committee to read the journal. The executor may hang.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct RequestServer {
    pub home: Home,
    pub store: CommitteeStore,
    pub driver: mpsc::Sender<DriverMessage>,
    pub cursor: watch::Receiver<u64>,
}

impl RequestServer {
    pub async fn serve(self, listener: Listener) {
        let mut clients = JoinSet::new();
        loop {
            tokio::select! {
                client = listener.accept() => drop(clients.spawn(self.clone().task(client))),
                Some(_) = clients.join_next() => {}
            }
        }
    }

    fn task(self, client: Connection) -> RunTask<()> {
        Box::pin(async {
            if let Err(error) = self.handle(client).await {
                tracing::warn!("dropped a client: {error}");
            }
        })
    }

    async fn handle(self, mut client: Connection) -> Result<(), socket::Error> {
        use CommitteeRequest as R;
        let peer = client.peer()?;
        let request: CommitteeRequest = client.take_request().await?;
        if let Some(why) = self.objection(peer, request.access()).await {
            tracing::warn!("refused process {} of user {}: {why}", peer.pid, peer.uid);
            return client.refuse(why.to_owned().into()).await;
        }
        let home = self.home.clone();
        let request = blocking(move || match request.access() {
            Access::Read => request,
            // An order's reason goes into the vote log.
            _ => Mask::from_iter(home.secrets(&Env::default())).record(request),
        });
        match request.await {
            R::GetCommitteeStatus(request) => answer(client, request, |it| self.status(it)).await,
            R::ListVotes(request) => answer(client, request, |it| self.votes(it)).await,
            R::ListPatrols(request) => answer(client, request, |it| self.patrols(it)).await,
            R::ProposeVote(request) => answer(client, request, |it| self.propose(it, peer)).await,
            R::WakeMembers(request) => answer(client, request, |it| self.wake(it)).await,
            R::RestartExecutor(request) => {
                answer(client, request, |it| self.restart(it, peer)).await
            }
            R::StopCommittee(_) => {
                let sent = client.reply::<StopCommittee>(Ok(())).await;
                self.driver.send(DriverMessage::Stop).await.ok();
                sent
            }
        }
    }

    async fn status(self, GetCommitteeStatus(run): GetCommitteeStatus) -> Reply<CommitteeStatus> {
        self.call(run.clone(), move |committee, _| {
            let shown = match &run {
                Some(id) => committee.run(id),
                None => committee.runs().max_by_key(|run| run.view.seq),
            };
            let votes = committee.runs().flat_map(|run| &run.votes);
            Ok(CommitteeStatus {
                pid: std::process::id(),
                members: shown.map(SupervisedRun::members).unwrap_or_default(),
                open_votes: votes.filter(|vote| vote.is_open()).count(),
            })
        })
        .await
    }

    async fn votes(self, ListVotes(filter): ListVotes) -> Reply<Vec<VoteEntry>> {
        blocking(move || self.store.votes(&filter, &[]).map_err(refusal)).await
    }

    async fn patrols(self, ListPatrols(run): ListPatrols) -> Reply<Vec<PatrolEntry>> {
        blocking(move || self.store.patrols(&run).map_err(refusal)).await
    }

    async fn propose(mut self, request: ProposeVote, peer: Peer) -> Reply<VoteId> {
        self.catch_up(&request.run).await;
        let run = Some(request.run.clone());
        let user = blocking(move || peer.user()).await;
        self.call(run, move |committee, now| {
            committee.propose(request, &user, now)
        })
        .await
    }

    async fn wake(mut self, WakeMembers { run, member }: WakeMembers) -> Reply<()> {
        self.catch_up(&run).await;
        let members = member.map_or(Member::ALL.to_vec(), |member| vec![member]);
        self.call(Some(run.clone()), move |committee, now| {
            committee.wake(&run, &members, now)
        })
        .await
    }

    /// Returns why `peer` may not make a request that needs `access`, if it may not.
    async fn objection(&self, peer: Peer, access: Access) -> Option<&'static str> {
        if peer.uid != nix::unistd::geteuid().as_raw() {
            return Some("this committee belongs to another user");
        }
        let home = self.home.clone();
        let is_contained = move || ralph_process::is_contained(peer.pid, home.root());
        (access != Access::Read && blocking(is_contained).await)
            .then_some("an agent or gate that Ralph runs may not give orders to its supervisors")
    }

    /// Has the loop load `run` and call `apply`. Returns the result once the changes are on disk.
    async fn call<T: Send + Sync + 'static>(
        &self,
        run: Option<RunId>,
        apply: impl FnOnce(&mut Committee, Timestamp) -> Result<T, String> + Send + 'static,
    ) -> Reply<T> {
        let (reply_to, reply) = oneshot::channel();
        let call: Call = Box::new(|committee, now| {
            let answer = apply(committee, now).map_err(Refusal::Failed);
            Box::new(|| drop(reply_to.send(answer)))
        });
        self.driver.send(DriverMessage::Call(run, call)).await.ok();
        let gone = |_| Refusal::ShuttingDown("the committee is shutting down".to_owned());
        reply.await.map_err(gone)?
    }

    /// Waits until the committee knows as much about `run` as the client can have known.
    async fn catch_up(&mut self, run: &RunId) {
        let request = ListRuns(Runs::One(run.clone()));
        let reading = async {
            let statuses = socket::call(&self.home, &request).await.unwrap_or_default();
            let last = statuses.first().map_or(0, |status| status.seq);
            self.cursor.wait_for(|cursor| *cursor >= last).await.ok();
        };
        timeout(CATCH_UP_LIMIT, reading).await.ok();
    }

    /// Restarts the executor for an operator. The override is in the log before it is carried out.
    async fn restart(self, request: RestartExecutor, peer: Peer) -> Reply<Effect> {
        let order = Proposal {
            id: random::vote_id(),
            run: request.run,
            attempt: None,
            power: Power::Restart,
            reason: request.reason,
            subject: None,
        };
        let user = blocking(move || peer.user()).await;
        let mut entry = Box::new(vote_log::overridden(&order, Timestamp::now(), &user));
        self.log(entry.clone()).await?;
        let current = daemon::pid(&self.home, DaemonKind::Executor).map(ExecutorId);
        let result = executor_link::restart(&self.home, current).await;
        vote_log::confirm(&mut entry, result.clone());
        self.log(entry).await?;
        Ok(result?)
    }

    async fn log(&self, entry: Box<VoteEntry>) -> Reply<()> {
        self.call(None, |committee, _| {
            committee.log(LogEntry::Vote(entry));
            Ok(())
        })
        .await
    }
}

/// Replies with what `handle` returns, which must be the response that the request names.
async fn answer<R: Request, F: Future<Output = Reply<R::Response>>>(
    mut client: Connection,
    request: R,
    handle: impl FnOnce(R) -> F,
) -> Result<(), socket::Error> {
    client.reply::<R>(handle(request).await).await
}

fn refusal(error: impl ToString) -> Refusal {
    Refusal::Failed(error.to_string())
}
