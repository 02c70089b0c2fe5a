//! Requests that change something. They start the daemons if need be, and are never carried out twice.

use anyhow::{Context, Result, bail};
use ralph_ipc::DaemonKind;
use ralph_ipc::request::{
    AwaitRecovery, CommitteeRequest, ExecutorRequest, GiveGuidance, GiveOrder, RemoveGuidance,
    Request, RespondToPlan, Runs, StartRun,
};
use ralph_model::planning::PlanResponse;
use ralph_model::power::{Authority, Effect, Power};
use ralph_model::settings::RunOptions;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::subject::VoteSubject;
use ralph_model::{Event, GuidanceId, Record, RunId, StoryId, text};

use super::{Client, Follower, MAX_SENDS};

impl Client {
    /// Returns a client whose orders apply only while the run is as `subject` describes it.
    pub fn having_seen(&self, subject: Option<VoteSubject>) -> Self {
        let mut client = self.clone();
        client.sender.subject = subject.map(Box::new);
        client
    }

    /// Starts a run. Bad input is refused here, before any daemon is started.
    pub async fn start(&self, options: RunOptions) -> Result<RunId> {
        let checked = options.clone();
        let resolve = move |Self { env, .. }| ralph_executor::resolve(&checked, &env);
        let launch = self.blocking(resolve).await?;
        let project = launch.project.clone();
        // First, or a live run's work would be reported as uncommitted changes that need stashing.
        let runs = self.runs(Runs::Project(project.clone())).await?;
        let in_worktree = launch.options.worktree;
        let holds_checkout =
            |run: &&RunStatus| !(run.state.has_ended() || run.in_worktree || in_worktree);
        if let Some(RunStatus { id, state, .. }) = runs.iter().find(holds_checkout) {
            let go_on = if *state == RunState::Running {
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
            let now = self.runs(Runs::Project(project.clone())).await?;
            let newest = now.first().map(|run| run.id.clone());
            Ok(newest.filter(|id| runs.iter().all(|earlier| earlier.id != *id)))
        };
        let request = StartRun {
            options: Box::new(options),
            env: self.env_for_run()?,
            sender: self.sender.clone(),
        };
        self.ask_executor(&request, started).await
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
        let runs_gates = matches!(
            power,
            Power::Rollback { .. } | Power::Drop { .. } | Power::Repair { .. }
        );
        let env = (power.continues_run() || runs_gates).then(|| self.env_for_run());
        let request = GiveOrder {
            run: run.id.clone(),
            power: power.clone(),
            story,
            reason,
            env: env.transpose()?,
            sender: self.sender.clone(),
        };
        let accepted = async || self.effect_if_accepted(run, &power).await;
        let mut effect = self.ask_executor(&request, accepted).await?;
        // An executor takes up an interrupted run as it starts, and so finds nothing left to resume.
        if resumes && run.state == RunState::Interrupted && effect.undo.is_none() {
            "started the daemons, and the run goes on".clone_into(&mut effect.done);
        }
        Ok(effect)
    }

    /// Reopens a blocked story with its draft and `text`.
    pub async fn answer(&self, run: &RunStatus, story: StoryId, text: String) -> Result<Effect> {
        self.order(run, Power::Answer { story }, None, text).await
    }

    /// Has a story's work that was set aside committed, once the gates have passed it again.
    pub async fn accept(&self, run: &RunStatus, story: StoryId, reason: String) -> Result<Effect> {
        self.order(run, Power::Accept { story }, None, reason).await
    }

    /// Stops a run, and returns once it has ended.
    pub async fn stop(&self, run: &RunStatus, reason: &str) -> Result<Effect> {
        self.order(run, Power::Stop, None, reason.to_owned()).await
    }

    /// Returns why an interrupted run was paused over disputed files. Resuming claims those files as
    /// the user's own, so the user must see them first.
    async fn unseen_dispute(&self, run: &RunStatus) -> Result<Option<String>> {
        if run.state != RunState::Interrupted {
            return Ok(None);
        }
        let request = AwaitRecovery(run.id.clone());
        let dispute = self.ask_executor(&request, async || Ok(None)).await?;
        let dispute = dispute.filter(|dispute| !dispute.files.is_empty());
        Ok(dispute.map(|dispute| dispute.reason))
    }

    /// An order that reached the journal is carried out by the next executor, so it is only waited for.
    async fn effect_if_accepted(&self, run: &RunStatus, power: &Power) -> Result<Option<Effect>> {
        let mut records = self.records_since(run).await?.into_iter();
        let accepted = records.find_map(|record| match record.event {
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
            response: answer.map_or(PlanResponse::Approval, PlanResponse::Words),
            env: self.env.clone(),
            sender: self.sender.clone(),
        };
        let resume = Power::Resume { retry: None };
        let accepted = async || self.effect_if_accepted(waiting, &resume).await;
        self.ask_executor(&request, accepted).await
    }

    pub async fn guide(
        &self,
        run: &RunStatus,
        guidance: &str,
        story: Option<StoryId>,
        now: bool,
    ) -> Result<()> {
        let kept = text::printable(guidance.trim());
        let is_this = |record: &Record| match &record.event {
            Event::GuidanceGiven(given) => given.text == kept,
            _ => false,
        };
        let given = async || {
            let records = self.records_since(run).await?;
            Ok(records.iter().any(is_this).then_some(()))
        };
        let request = GiveGuidance {
            run: run.id.clone(),
            text: guidance.to_owned(),
            story,
            now,
            sender: self.sender.clone(),
        };
        self.ask_executor(&request, given).await
    }

    pub async fn remove_guidance(&self, run: &RunStatus, id: GuidanceId) -> Result<()> {
        let is_this =
            |it: &Record| matches!(it.event, Event::GuidanceRemoved { id: gone, .. } if gone == id);
        let removed = async || {
            let records = self.records_since(run).await?;
            Ok(records.iter().any(is_this).then_some(()))
        };
        let request = RemoveGuidance {
            run: run.id.clone(),
            id,
            sender: self.sender.clone(),
        };
        self.ask_executor(&request, removed).await
    }

    async fn records_since(&self, then: &RunStatus) -> Result<Vec<Record>> {
        let now = self.status(&then.id).await?;
        let mut records = Vec::new();
        self.replay(&now, then.seq, |it| records.push(it)).await?;
        Ok(records)
    }

    /// Sends `request` until it is answered. After a daemon has gone without answering, `already_done`
    /// finds out whether the request got through.
    pub(super) async fn ask_executor<R, F>(
        &self,
        request: &R,
        already_done: impl Fn() -> F,
    ) -> Result<R::Response>
    where
        R: Request<Envelope = ExecutorRequest>,
        F: Future<Output = Result<Option<R::Response>>>,
    {
        if self.both_daemons_are_down() {
            // The executor starts the committee, and so could not pass on why that fails.
            self.committee(None).await?;
        }
        for tries in 0..MAX_SENDS {
            let mut connection = self.connect_or_start(DaemonKind::Executor).await?;
            if tries > 0
                && let Some(done) = already_done().await?
            {
                return Ok(done);
            }
            if let Some(answer) = self.unless_gone(R::TO, connection.ask(request).await)? {
                return Ok(answer);
            }
        }
        Err(self.error_with_log(DaemonKind::Executor, "keeps ending before it answers"))
    }

    /// Sends the committee a request, once.
    pub async fn ask_committee<R: Request<Envelope = CommitteeRequest>>(
        &self,
        request: &R,
    ) -> Result<R::Response> {
        if self.pid(DaemonKind::Executor).is_none() {
            self.connect_or_start(DaemonKind::Executor).await?;
        }
        let mut connection = self.connect_or_start(R::TO).await?;
        self.unless_gone(R::TO, connection.ask(request).await)?
            .context(
                "the committee ended before it answered; see `ralph votes` before asking again",
            )
    }
}
