//! Requests that change something. They start the daemons if need be, and are never carried out twice.

use anyhow::{Result, bail};
use ralph_ipc::DaemonKind;
use ralph_ipc::request::{
    AwaitRecovery, CommitteeRequest, ExecutorRequest, GiveGuidance, GiveOrder, Request,
    RespondToPlan, Runs, Sender, StartRun,
};
use ralph_model::planning::Response;
use ralph_model::power::{Authority, Effect, Power};
use ralph_model::settings::RunOptions;
use ralph_model::status::{RunStatus, State};
use ralph_model::subject::VoteSubject;
use ralph_model::{Event, Record, RunId, StoryId, text};

use super::{Client, DELIVERIES, Follower};

impl Client {
    /// The same client, whose orders hold only for the run as `subject` has it.
    pub fn having_seen(&self, subject: Option<VoteSubject>) -> Self {
        Self {
            sender: Sender {
                subject: subject.map(Box::new),
                ..self.sender.clone()
            },
            ..self.clone()
        }
    }

    /// Starts a run. Bad input is refused here, before any daemon is started.
    pub async fn start(&self, options: RunOptions) -> Result<RunId> {
        let checked = options.clone();
        let launch = self
            .blocking(move |Self { env, .. }| ralph_executor::resolve(&checked, &env))
            .await?;
        let project = launch.project.clone();
        // First, or a live run's work would be reported as uncommitted changes that need stashing.
        let runs = self.runs(Runs::Project(project.clone())).await?;
        let holds_checkout =
            |run: &&RunStatus| !(run.state.has_ended() || run.in_worktree || options.worktree);
        if let Some(RunStatus { id, state, .. }) = runs.iter().find(holds_checkout) {
            let go_on = if *state == State::Running {
                "`ralph watch` follows"
            } else {
                "`ralph resume` continues"
            };
            bail!(
                "run {id} is {state} here, and a checkout has one run at a time; {go_on} it, and `ralph stop` ends it"
            );
        }
        self.blocking(move |Self { env, .. }| ralph_executor::preflight(&launch, &env))
            .await?;
        let started = async || {
            let newest = self
                .runs(Runs::Project(project.clone()))
                .await?
                .into_iter()
                .next();
            Ok(newest
                .filter(|run| runs.iter().all(|earlier| earlier.id != run.id))
                .map(|run| run.id))
        };
        self.deliver(
            &StartRun {
                options: Box::new(options),
                env: self.env_for_run()?,
                sender: self.sender.clone(),
            },
            started,
        )
        .await
    }

    /// Uses a power as the operator, and returns once it has taken effect.
    pub async fn order(
        &self,
        run: &RunStatus,
        power: Power,
        story: Option<StoryId>,
        reason: String,
    ) -> Result<Effect> {
        let resumes = matches!(power, Power::Resume { .. });
        if resumes && let Some(reason) = self.unseen_dispute(run).await? {
            return Ok(Effect {
                done: format!("started the daemons, but the run is paused: {reason}"),
                undo: None,
            });
        }
        let runs_gates = matches!(power, Power::Rollback { .. } | Power::Drop { .. });
        let env = (resumes || runs_gates)
            .then(|| self.env_for_run())
            .transpose()?;
        let request = GiveOrder {
            run: run.id.clone(),
            power: power.clone(),
            story,
            reason,
            env,
            sender: self.sender.clone(),
        };
        let mut effect = self
            .deliver(&request, async || {
                self.effect_if_accepted(run, &power).await
            })
            .await?;
        // An executor takes up an interrupted run as it starts, and so finds nothing left to resume.
        if resumes && run.state == State::Interrupted && effect.undo.is_none() {
            "started the daemons, and the run goes on".clone_into(&mut effect.done);
        }
        Ok(effect)
    }

    /// Stops a run, and returns once it has ended.
    pub async fn stop(&self, run: &RunStatus, reason: &str) -> Result<Effect> {
        self.order(run, Power::Stop, None, reason.to_owned()).await
    }

    /// To resume is to say that the files in dispute are one's own, so a person must have been shown them first.
    async fn unseen_dispute(&self, run: &RunStatus) -> Result<Option<String>> {
        if run.state != State::Interrupted {
            return Ok(None);
        }
        let request = AwaitRecovery(run.id.clone());
        let dispute = self.deliver(&request, async || Ok(None)).await?;
        Ok(dispute
            .filter(|dispute| !dispute.files.is_empty())
            .map(|dispute| dispute.reason))
    }

    /// An order that reached the journal is carried out by the next executor, so it is only waited for.
    async fn effect_if_accepted(&self, run: &RunStatus, power: &Power) -> Result<Option<Effect>> {
        let accepted = self
            .records_since(run)
            .await?
            .into_iter()
            .find_map(|record| match record.event {
                Event::OrderAccepted(order)
                    if order.power == *power && matches!(order.by, Authority::Operator { .. }) =>
                {
                    Some((order.id, record.seq))
                }
                _ => None,
            });
        let Some((id, seq)) = accepted else {
            return Ok(None);
        };
        let mut follower = Follower::new(self, &run.id, seq);
        loop {
            match follower.next().await?.event {
                Event::OrderObeyed { order, effect } if order == id => return Ok(Some(effect)),
                Event::OrderFailed { order, why } if order == id => bail!(why),
                _ => {}
            }
        }
    }

    /// Gives a planning run its `answer`, or else approval, and returns once it goes on.
    pub async fn respond(&self, waiting: &RunStatus, answer: Option<String>) -> Result<Effect> {
        let request = RespondToPlan {
            run: waiting.id.clone(),
            response: answer.map_or(Response::Approval, Response::Words),
            env: self.env.clone(),
            sender: self.sender.clone(),
        };
        let resume = Power::Resume { retry: None };
        self.deliver(&request, async || {
            self.effect_if_accepted(waiting, &resume).await
        })
        .await
    }

    pub async fn guide(&self, run: &RunStatus, guidance: &str) -> Result<()> {
        let kept = text::printable(guidance.trim());
        let is_it = |record: &Record| matches!(&record.event, Event::GuidanceGiven { text, .. } if *text == kept);
        let given = async || {
            Ok(self
                .records_since(run)
                .await?
                .iter()
                .any(is_it)
                .then_some(()))
        };
        let text = guidance.to_owned();
        let sender = self.sender.clone();
        self.deliver(
            &GiveGuidance {
                run: run.id.clone(),
                text,
                sender,
            },
            given,
        )
        .await
    }

    async fn records_since(&self, then: &RunStatus) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.replay(&self.status(&then.id).await?, then.seq, |record| {
            records.push(record)
        })
        .await?;
        Ok(records)
    }

    /// Sends `request` until it is answered. After a daemon has gone without answering, `already_done`
    /// finds out whether the request got through.
    async fn deliver<R, F>(&self, request: &R, already_done: impl Fn() -> F) -> Result<R::Response>
    where
        R: Request<Envelope = ExecutorRequest>,
        F: Future<Output = Result<Option<R::Response>>>,
    {
        if self.pid(DaemonKind::Executor).is_none() && self.pid(DaemonKind::Committee).is_none() {
            // The executor starts the committee, and so could not pass on why that fails.
            self.committee(None).await?;
        }
        for delivery in 0..DELIVERIES {
            let mut connection = self.summon(DaemonKind::Executor).await?;
            if delivery > 0
                && let Some(done) = already_done().await?
            {
                return Ok(done);
            }
            match connection.ask(request).await {
                Err(error) if error.is_gone() => {}
                answer => return answer.map_err(|error| self.failure(DaemonKind::Executor, error)),
            }
        }
        Err(self.with_log(DaemonKind::Executor, "keeps ending before it answers"))
    }

    /// Sends the committee a request, once.
    pub async fn petition<R: Request<Envelope = CommitteeRequest>>(
        &self,
        request: &R,
    ) -> Result<R::Response> {
        if self.pid(DaemonKind::Executor).is_none() {
            self.summon(DaemonKind::Executor).await?;
        }
        match self.summon(DaemonKind::Committee).await?.ask(request).await {
            Err(error) if error.is_gone() => {
                bail!(
                    "the committee ended before it answered; see `ralph votes` before asking again"
                )
            }
            answer => answer.map_err(|error| self.failure(DaemonKind::Committee, error)),
        }
    }
}
