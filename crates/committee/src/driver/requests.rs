//! The committee's socket. Each client has a task of its own, so none can hold up the loop.

use std::time::Duration;

use anyhow::Result;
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
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{Driver, Message, executor_link};
use crate::blocking;
use crate::decide::OperatorProposal;
use crate::decide::supervised_run::SupervisedRun;
use crate::decide::vote_log::{self, LogEntry};
use crate::store::CommitteeStore;

/// How long a request waits for the committee to read the journal. The executor may be wedged.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);

type ReplyTo<T> = oneshot::Sender<Reply<T>>;

/// What only the loop can answer.
pub enum Call {
    Status(Option<RunId>, ReplyTo<CommitteeStatus>),
    Propose(OperatorProposal, ReplyTo<VoteId>),
    Wake(RunId, Option<Member>, ReplyTo<()>),
    Log(Box<VoteEntry>, ReplyTo<()>),
}

#[derive(Clone)]
pub struct RequestServer {
    pub home: Home,
    pub store: CommitteeStore,
    pub post: mpsc::Sender<Message>,
    pub progress: watch::Receiver<u64>,
}

impl RequestServer {
    pub async fn serve(self, listener: Listener) {
        let mut clients = JoinSet::new();
        loop {
            tokio::select! {
                client = listener.accept() => {
                    let server = self.clone();
                    clients.spawn(async move {
                        if let Err(error) = server.attend_to(client).await {
                            tracing::warn!("dropped a client: {error}");
                        }
                    });
                }
                Some(_) = clients.join_next() => {}
            }
        }
    }

    async fn attend_to(self, mut client: Connection) -> Result<(), socket::Error> {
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
                self.post.send(Message::Leave).await.ok();
                sent
            }
        }
    }

    async fn status(self, GetCommitteeStatus(run): GetCommitteeStatus) -> Reply<CommitteeStatus> {
        self.call(|to| Call::Status(run, to)).await
    }

    async fn votes(self, ListVotes(filter): ListVotes) -> Reply<Vec<VoteEntry>> {
        blocking(move || self.store.votes(&filter, &[]).map_err(refusal)).await
    }

    async fn patrols(self, ListPatrols(run): ListPatrols) -> Reply<Vec<PatrolEntry>> {
        blocking(move || self.store.patrols(&run).map_err(refusal)).await
    }

    async fn propose(mut self, request: ProposeVote, peer: Peer) -> Reply<VoteId> {
        self.catch_up(&request.run).await;
        let question = OperatorProposal {
            run: request.run,
            user: blocking(move || peer.user()).await,
            power: request.power,
            story: request.story,
            reason: request.reason,
        };
        self.call(|to| Call::Propose(question, to)).await
    }

    async fn wake(mut self, WakeMembers { run, member }: WakeMembers) -> Reply<()> {
        self.catch_up(&run).await;
        self.call(|to| Call::Wake(run, member, to)).await
    }

    async fn objection(&self, peer: Peer, access: Access) -> Option<&'static str> {
        if peer.uid != nix::unistd::geteuid().as_raw() {
            return Some("this committee belongs to another user");
        }
        let home = self.home.clone();
        let is_contained = move || ralph_process::is_contained(peer.pid, home.root());
        (access != Access::Read && blocking(is_contained).await)
            .then_some("an agent or gate that Ralph runs may not give orders to its supervisors")
    }

    /// Passes a call to the main loop, and waits for its reply.
    async fn call<T>(&self, call: impl FnOnce(ReplyTo<T>) -> Call) -> Reply<T> {
        let (reply_to, reply) = oneshot::channel();
        self.post.send(Message::Call(call(reply_to))).await.ok();
        let gone = |_| Refusal::ShuttingDown("the committee is shutting down".to_owned());
        reply.await.map_err(gone)?
    }

    /// Waits until the committee knows as much about `run` as the client can have known.
    async fn catch_up(&mut self, run: &RunId) {
        let request = ListRuns(Runs::One(run.clone()));
        let reading = async {
            let statuses = socket::call(&self.home, &request).await.unwrap_or_default();
            let last = statuses.first().map_or(0, |status| status.seq);
            self.progress.wait_for(|cursor| *cursor >= last).await.ok();
        };
        timeout(CATCH_UP_LIMIT, reading).await.ok();
    }

    /// The override is in the log before it is carried out.
    async fn restart(self, request: RestartExecutor, peer: Peer) -> Reply<Effect> {
        let order = Proposal {
            id: random::vote_id(),
            run: request.run,
            attempt: None,
            power: Power::Restart,
            reason: request.reason,
            subject: None,
        };
        let mut entry = Box::new(vote_log::overridden(
            &order,
            Timestamp::now(),
            &blocking(move || peer.user()).await,
        ));
        self.call(|to| Call::Log(entry.clone(), to)).await?;
        let result =
            executor_link::restart(&self.home, daemon::pid(&self.home, DaemonKind::Executor)).await;
        vote_log::confirm(&mut entry, result.clone());
        self.call(|to| Call::Log(entry, to)).await?;
        Ok(result?)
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

impl Driver {
    pub(super) async fn answer(&mut self, call: Call) -> Result<()> {
        match call {
            Call::Status(run, to) => {
                if let Some(run) = &run {
                    self.recall(run).await?;
                }
                self.reply(to, Ok(self.status(run.as_ref())));
            }
            Call::Propose(question, to) => {
                self.recall(&question.run).await?;
                let now = self.now();
                let vote = self.committee.propose(question, now);
                self.reply(to, vote);
            }
            Call::Wake(run, member, to) => {
                self.recall(&run).await?;
                let members = member
                    .as_ref()
                    .map_or(&Member::ALL[..], std::slice::from_ref);
                let now = self.now();
                let woken = self.committee.wake(&run, members, now);
                self.reply(to, woken);
            }
            Call::Log(entry, to) => {
                self.committee.log(LogEntry::Vote(entry));
                self.reply(to, Ok(()));
            }
        }
        Ok(())
    }

    /// The reply leaves once what it rests on is on disk.
    fn reply<T: Send + Sync + 'static>(&mut self, to: ReplyTo<T>, answer: Result<T, String>) {
        self.round.replies.push(Box::new(move || {
            drop(to.send(answer.map_err(Refusal::Failed)))
        }));
    }

    fn status(&self, run: Option<&RunId>) -> CommitteeStatus {
        let supervised = match run {
            Some(run) => self.committee.supervised(run),
            None => self
                .committee
                .runs()
                .max_by_key(|supervised| supervised.view.seq),
        };
        let votes = self
            .committee
            .runs()
            .flat_map(|supervised| &supervised.votes);
        CommitteeStatus {
            pid: std::process::id(),
            members: supervised.map(SupervisedRun::members).unwrap_or_default(),
            open_votes: votes.filter(|active| active.is_open()).count(),
        }
    }
}
