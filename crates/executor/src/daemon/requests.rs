//! Answering a client's request, once it is checked that the client may send it.

mod queue;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ralph_ipc::random;
use ralph_ipc::request::{
    self, Access, AddNote, AwaitRecovery, CommitteeUpdate, Decide, EmitEvent, ExecutorRequest,
    Follow, GiveGuidance, GiveOrder, Heartbeat, ListRuns, ListTurns, ReadRecords, Refusal,
    RemoveGuidance, RespondToPlan, Sender, StartRun, StopExecutor, TurnActivity, WriteSharedFile,
};
use ralph_ipc::socket::{self, Connection, Peer};
use ralph_model::event::Dispute;
use ralph_model::guidance::Guidance;
use ralph_model::planning::PlanResponse;
use ralph_model::power::{Authority, Effect, Power};
use ralph_model::settings::RunInput;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::{Event, Record, RunId, text};

use super::committee_watchdog::committee_pid;
use super::registry::Starter;
use super::{Daemon, feed, step_requests};
use crate::blocking;
use crate::decide::{self, MAX_GUIDANCE, Override};
use crate::driver::RunRequest;
use crate::run::Run;
use crate::step_socket::ConfinedStep;

/// `step` is the one whose socket the client has reached, unless it has reached the executor's own.
pub async fn serve(daemon: Arc<Daemon>, mut client: Connection, step: Option<ConfinedStep>) {
    if let Err(error) = handle_client(&daemon, &mut client, step).await
        && !error
            .downcast_ref::<socket::Error>()
            .is_some_and(socket::Error::is_gone)
    {
        tracing::warn!("dropped a client: {error:#}");
    }
}

async fn handle_client(
    daemon: &Arc<Daemon>,
    client: &mut Connection,
    step: Option<ConfinedStep>,
) -> Result<()> {
    let peer = client.peer()?;
    let request: ExecutorRequest = client.take_request().await?;
    let handler = Handler {
        daemon: daemon.clone(),
        peer,
        step,
    };
    // A follower does not keep an idle executor from exiting.
    if matches!(request, ExecutorRequest::Follow(_)) {
        return handler.dispatch(client, request).await;
    }
    daemon.requests.send_modify(|count| *count += 1);
    let sent = handler.dispatch(client, request).await;
    daemon.requests.send_modify(|count| *count -= 1);
    sent
}

/// Answers one request from `peer`.
struct Handler {
    daemon: Arc<Daemon>,
    peer: Peer,
    step: Option<ConfinedStep>,
}

impl Handler {
    async fn dispatch(self, client: &mut Connection, mut request: ExecutorRequest) -> Result<()> {
        use ExecutorRequest as R;
        let allowed = match &self.step {
            Some(step) => step_requests::restrict(&mut request, step),
            None => self.authorize(request.access()).await,
        };
        if let Err(error) = allowed {
            tracing::warn!("refused a request from process {}: {error}", self.peer.pid);
            return Ok(client.refuse(format!("{error:#}").into()).await?);
        }
        match request {
            R::ListRuns(request) => self.answer(client, request, Self::list_runs).await,
            R::ListTurns(request) => self.answer(client, request, Self::list_turns).await,
            R::ReadRecords(request) => self.answer(client, request, Self::read_records).await,
            R::Follow(request) => self.follow(client, request).await,
            R::StartRun(request) => self.answer(client, request, Self::start_run).await,
            R::GiveOrder(request) => self.answer(client, request, Self::give_order).await,
            R::GiveGuidance(request) => self.answer(client, request, Self::give_guidance).await,
            R::RemoveGuidance(request) => self.answer(client, request, Self::remove_guidance).await,
            R::RespondToPlan(request) => self.answer(client, request, Self::respond).await,
            R::AwaitRecovery(request) => self.answer(client, request, Self::await_recovery).await,
            R::StopExecutor(request) => self.answer(client, request, Self::stop).await,
            R::ListQueue(request) => self.answer(client, request, Self::list_queue).await,
            R::AddItem(request) => self.answer(client, request, Self::add_item).await,
            R::RemoveItem(request) => self.answer(client, request, Self::remove_item).await,
            R::ResumeItem(request) => self.answer(client, request, Self::resume_item).await,
            R::OpenPull(request) => self.answer(client, request, Self::open_pull).await,
            R::GetQueuedFinish(request) => self.answer(client, request, Self::queued_finish).await,
            R::EmitEvent(request) => self.answer(client, request, Self::emit).await,
            R::AddNote(request) => self.answer(client, request, Self::add_note).await,
            R::WriteSharedFile(request) => self.answer(client, request, Self::write_file).await,
            R::Heartbeat(request) => self.answer(client, request, Self::heartbeat).await,
            R::Decide(request) => self.answer(client, request, Self::decide).await,
            R::CommitteeUpdate(request) => self.answer(client, request, Self::update).await,
        }
    }

    async fn authorize(&self, access: Access) -> Result<()> {
        let pid = self.peer.pid;
        let root = self.daemon.shared.home.root().to_owned();
        let is_contained = || blocking(move || Ok(ralph_process::is_contained(pid, &root)));
        match access {
            Access::Read => {}
            Access::Committee => ensure!(
                self.is_committee().await,
                "only the committee may send this"
            ),
            Access::Turn => ensure!(
                is_contained().await?,
                "this works only inside an agent's turn"
            ),
            Access::ConfinedStep => bail!("this works only inside the sandbox"),
            Access::Control => ensure!(!is_contained().await?, step_requests::NO_CONTROL),
        }
        Ok(())
    }

    /// A committee that follows the journal is known already, so its heartbeats never queue for a
    /// blocking thread behind slow jobs.
    async fn is_committee(&self) -> bool {
        let known = *self.daemon.committee_presence.borrow();
        (known.following > 0 && known.pid == self.peer.pid)
            || committee_pid(&self.daemon.shared.home).await == Some(self.peer.pid)
    }

    /// Replies with what `handle` returns, which must be the response that the request names.
    async fn answer<R: request::Request, F: Future<Output = Result<R::Response>>>(
        self,
        client: &mut Connection,
        request: R,
        handle: impl FnOnce(Self, R) -> F,
    ) -> Result<()> {
        let shutdown = self.daemon.shared.shutdown.clone();
        let refusal = |error: anyhow::Error| match error.downcast_ref() {
            Some(Refusal::AlreadyUsed) => Refusal::AlreadyUsed,
            _ if shutdown.is_cancelled() => Refusal::ShuttingDown(format!("{error:#}")),
            _ => Refusal::Failed(format!("{error:#}")),
        };
        let reply = handle(self, request).await.map_err(refusal);
        Ok(client.reply::<R>(reply).await?)
    }

    async fn follow(self, client: &mut Connection, Follow { run, after }: Follow) -> Result<()> {
        let daemon = &self.daemon;
        client.reply::<Follow>(Ok(())).await?;
        if run.is_some() || !self.is_committee().await {
            return feed::follow(daemon, client, run, after).await;
        }
        daemon.committee_presence.send_modify(|committee| {
            committee.following += 1;
            committee.pid = self.peer.pid;
        });
        let followed = feed::follow(daemon, client, run, after).await;
        daemon
            .committee_presence
            .send_modify(|it| it.following -= 1);
        followed
    }

    async fn list_runs(self, ListRuns(runs): ListRuns) -> Result<Vec<RunStatus>> {
        let shared = self.daemon.shared.clone();
        let mut found = blocking(move || shared.journal.status(&runs)).await?;
        if !*self.daemon.shared.supervised.borrow() {
            for run in found
                .iter_mut()
                .filter(|run| run.state == RunState::Running && run.reason.is_empty())
            {
                "waiting for the committee, since no step starts without it"
                    .clone_into(&mut run.reason);
                if run.active.is_empty() {
                    run.state = RunState::Waiting;
                }
            }
        }
        Ok(found)
    }

    async fn list_turns(self, _: ListTurns) -> Result<Vec<TurnActivity>> {
        Ok(self.daemon.shared.turns.activity())
    }

    async fn read_records(self, ReadRecords { run, after }: ReadRecords) -> Result<Vec<Record>> {
        let shared = self.daemon.shared.clone();
        blocking(move || shared.journal.archive.records(run.as_ref(), after)).await
    }

    async fn start_run(self, start: StartRun) -> Result<RunId> {
        let run = random::run_id();
        let finished = match &start.options.input {
            RunInput::Finish(request) => Some(request.run.clone()),
            _ => None,
        };
        let runs = &self.daemon.runs;
        runs.start(run.clone(), *start.options, start.env, Starter::Command)
            .await?;
        if let Some(work) = finished {
            self.daemon.queue.note_finishing(work, run.clone()).await?;
        }
        if let Some(via) = via(&start.sender) {
            let text = format!("the run was asked for {via}");
            self.record(&run, Event::Notice { text }).await?;
        }
        Ok(run)
    }

    async fn give_order(self, order: GiveOrder) -> Result<Effect> {
        self.order(order, None).await
    }

    /// A response resumes the run, so the person's edits and configuration are taken up as on any
    /// resume.
    async fn respond(self, request: RespondToPlan) -> Result<Effect> {
        let response = match request.response {
            PlanResponse::Words(words) => PlanResponse::Words(text::printable(words.trim())),
            PlanResponse::Approval => PlanResponse::Approval,
        };
        let resume = GiveOrder {
            run: request.run,
            power: Power::Resume { retry: None },
            story: None,
            reason: response.to_string(),
            env: Some(request.env),
            sender: request.sender,
        };
        self.order(resume, Some(response)).await
    }

    async fn order(self, order: GiveOrder, response: Option<PlanResponse>) -> Result<Effect> {
        let request = Override {
            id: random::vote_id(),
            power: order.power,
            story: order.story,
            user: self.user().await?,
            via: via(&order.sender),
            reason: order.reason,
            response,
            subject: order.sender.subject.map(|subject| *subject),
        };
        let command = |answer| RunRequest::Override(request.into(), order.env, answer);
        self.daemon.runs.ask(&order.run, command).await
    }

    async fn give_guidance(self, request: GiveGuidance) -> Result<()> {
        let guidance = Guidance {
            stories: Vec::from_iter(request.story),
            now: request.now,
            entry: Some(random::vote_id()),
            ..Guidance::new(self.operator(&request.sender).await?, request.text)
        };
        let check = |run: &_| decide::validate_guidance(run, guidance);
        self.record_checked(&request.run, check).await
    }

    async fn remove_guidance(
        self,
        RemoveGuidance { run, id, sender }: RemoveGuidance,
    ) -> Result<()> {
        let by = self.operator(&sender).await?;
        let check = move |run: &_| decide::validate_removal(run, id, by);
        self.record_checked(&run, check).await
    }

    async fn await_recovery(self, AwaitRecovery(run): AwaitRecovery) -> Result<Option<Dispute>> {
        self.daemon.runs.ask(&run, RunRequest::AwaitRecovery).await
    }

    async fn stop(self, _: StopExecutor) -> Result<()> {
        self.daemon.shared.shutdown.cancel();
        Ok(())
    }

    async fn emit(self, emit: EmitEvent) -> Result<()> {
        let check =
            move |run: &_| decide::validate_emit(run, emit.turn, emit.hat.as_deref(), emit.signal);
        self.record_checked(&emit.run, check).await
    }

    async fn add_note(self, AddNote { run, turn, note }: AddNote) -> Result<()> {
        let check = move |run: &_| decide::validate_note(run, turn, note);
        self.record_checked(&run, check).await
    }

    async fn write_file(self, request: WriteSharedFile) -> Result<()> {
        let step = self.step.context("this works only inside the sandbox")?;
        let home = self.daemon.shared.home.clone();
        blocking(move || step_requests::write_shared_file(&request, &step, &home)).await
    }

    async fn heartbeat(self, Heartbeat { cursor, busy }: Heartbeat) -> Result<()> {
        self.daemon.committee_presence.send_modify(|committee| {
            committee.cursor = cursor;
            committee.busy = busy;
            committee.silent_for = Duration::ZERO;
        });
        Ok(())
    }

    async fn decide(self, Decide(decision): Decide) -> Result<()> {
        let run = decision.proposal().run.clone();
        let command = |answer| RunRequest::Decide(decision, answer);
        self.daemon.runs.ask(&run, command).await
    }

    async fn update(self, update: CommitteeUpdate) -> Result<()> {
        use CommitteeUpdate as U;
        let (run, event) = match update {
            U::Advise { run, member, text } => {
                let text = text::head(text.trim(), MAX_GUIDANCE);
                let advice = Guidance::new(Authority::Member(member), text);
                let check = |run: &_| decide::validate_guidance(run, advice);
                return self.record_checked(&run, check).await;
            }
            U::FinalReviewEnded {
                run,
                begun,
                readers,
                disputed,
            } => {
                let check =
                    move |run: &_| decide::validate_review_end(run, begun, readers, disputed);
                return self.record_checked(&run, check).await;
            }
            U::Spent { run, member, usage } => (run, Event::MemberSpent { member, usage }),
            U::MemberBack { run, member } => (run, Event::MemberBack { member }),
            U::PauseStuck { run, reason } => (run, Event::PauseStuck { reason }),
            U::VoteWaiting { run, wait } => (run, Event::VoteWaiting { wait }),
            U::MemberOut {
                run,
                member,
                agent,
                message,
            } => (
                run,
                Event::MemberOut {
                    member,
                    agent,
                    message,
                },
            ),
        };
        self.record(&run, event).await
    }

    async fn record(&self, run: &RunId, event: Event) -> Result<()> {
        self.record_checked(run, |_| Ok(event)).await
    }

    /// Records the event that `check` gives for the run as it then stands.
    async fn record_checked(
        &self,
        run: &RunId,
        check: impl FnOnce(&Run) -> Result<Event, String> + Send + Sync + 'static,
    ) -> Result<()> {
        let command = |answer| RunRequest::Record(Box::new(check), answer);
        self.daemon.runs.ask(run, command).await
    }

    async fn operator(&self, sender: &Sender) -> Result<Authority> {
        Ok(Authority::operator(
            &self.user().await?,
            via(sender).as_deref(),
        ))
    }

    async fn user(&self) -> Result<String> {
        let peer = self.peer;
        blocking(move || Ok(peer.user())).await
    }
}

fn via(sender: &Sender) -> Option<String> {
    sender
        .via
        .as_ref()
        .map(|via| text::line(via, super::MAX_VIA))
}
