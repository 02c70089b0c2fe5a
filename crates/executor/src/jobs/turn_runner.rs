//! Runs one turn of an agent where the committee can see it.

mod repeated_calls;
mod spending;

use std::path::Path;

use anyhow::{Result, bail};
use ralph_model::policy::Policy;
use ralph_model::reply::{JsonReply, ReplyForm};
use ralph_model::sandbox::SandboxRefusal;
use ralph_model::settings::AgentSpec;
use ralph_model::step::{StepAction, StepEnding, StepResult, StepSpec, TurnSpec};
use ralph_model::turn::{OutageKind, QuotaUsage, Step, TurnResult, Usage};
use ralph_model::{Event, text};
use tokio::sync::watch;

use super::context::Runner;
use crate::decide::Assignment;
use crate::live_turns::LiveTurn;

pub const LONGEST_REASON: usize = 4_000;

/// A turn that is to be run, and then what it has used.
pub struct TurnRunner<'a> {
    runner: &'a Runner,
    agent: AgentSpec,
    pub prompt: String,
    dir: &'a Path,
    pub policy: Policy,
    usage: Usage,
    quota_usage: Option<QuotaUsage>,
    /// Whether the agent finished a message in which its JSON reply could not be found.
    pub was_unclear: bool,
    /// Whether the agent tried to write where the sandbox does not let it.
    pub was_denied_write: bool,
    refusals: Vec<SandboxRefusal>,
}

impl<'a> TurnRunner<'a> {
    pub fn new(
        runner: &'a Runner,
        agent: AgentSpec,
        prompt: String,
        dir: &'a Path,
        step: Step,
        work: &Assignment,
    ) -> Self {
        let git_sync = ralph_git::installed_sync_setting(&runner.operator_env);
        let scope = runner.scope(step, Some(work));
        Self {
            runner,
            agent,
            prompt,
            dir,
            policy: Policy::turn(&scope, dir, git_sync, runner.run.settings.limits.turn),
            usage: Usage::default(),
            quota_usage: None,
            was_unclear: false,
            was_denied_write: false,
            refusals: Vec::new(),
        }
    }

    /// Runs the turn, and returns the agent's final message, or how it ended without one.
    pub async fn run(&mut self) -> Result<Result<String, StepEnding>> {
        Ok(self.run_for(None).await?.into_message())
    }

    /// Runs the turn, and returns the agent's JSON reply, or how it ended without one.
    pub async fn ask<T: JsonReply>(&mut self) -> Result<Result<T, StepEnding>> {
        Ok(self.run_for(Some(T::FORM)).await?.into_reply())
    }

    async fn run_for(&mut self, reply: Option<ReplyForm>) -> Result<StepEnding> {
        let spec = StepSpec {
            action: StepAction::Turn(TurnSpec {
                agent: self.agent.clone(),
                prompt: self.prompt.clone(),
                reply,
                stall: self.runner.run.settings.committee.stall,
            }),
            workspace: self.dir.to_owned(),
            policy: self.policy.clone(),
            log: self.runner.log(),
        };
        let result = run_watched(self.runner, spec).await?;
        self.usage = result.usage;
        self.quota_usage = result.quota_usage;
        self.was_unclear = result.was_unclear;
        self.was_denied_write = result.was_denied_write;
        self.refusals = result.refusals;
        match &result.ending {
            StepEnding::Failed { reason, .. } => self.require_not_refused(reason).await?,
            StepEnding::Out(outage) if !matches!(outage.kind, OutageKind::UsageLimit { .. }) => {
                self.require_not_refused(&outage.message).await?;
            }
            _ => {}
        }
        Ok(result.ending)
    }

    /// Fails, and spends no attempt, if the `reason` for which the turn has come to nothing names something that the
    /// sandbox has refused. Agents get past most refusals, so no other counts.
    pub async fn require_not_refused(&self, reason: &str) -> Result<()> {
        let mut named = self.refusals.clone();
        named.retain(|refusal| refusal.is_named_in(reason));
        let failure = format!(
            "{} could not go on ({})",
            self.agent.name,
            text::line(reason, 300)
        );
        if let Some(error) = self.runner.blame_sandbox(named, &failure).await? {
            let events = &self.runner.step.events;
            events.send([self.ended(TurnResult::Cancelled)]);
            bail!(error);
        }
        Ok(())
    }

    pub fn ended(&self, result: TurnResult) -> Event {
        Event::TurnEnded {
            lane: self.runner.lane,
            agent: self.agent.name.clone(),
            result,
            usage: self.usage,
            quota_usage: self.quota_usage,
        }
    }
}

/// Returns the result of a turn that was only to give an answer, and ended without one.
pub fn unanswered(ending: StepEnding) -> TurnResult {
    match ending {
        StepEnding::Out(outage) => TurnResult::Out(outage),
        StepEnding::Cancelled => TurnResult::Cancelled,
        StepEnding::Failed { reason, .. } => TurnResult::NoVerdict {
            reason: text::line(&reason, LONGEST_REASON),
        },
        StepEnding::TimedOut | StepEnding::Finished { .. } => TurnResult::NoVerdict {
            reason: "it ran out of time".to_owned(),
        },
    }
}

/// Lists the turn as live while it runs, and reports its spending and its repeated tool calls.
async fn run_watched(runner: &Runner, spec: StepSpec) -> Result<StepResult> {
    let step = &runner.step;
    let readings = watch::Sender::default();
    let live = LiveTurn {
        run: runner.run.id.clone(),
        lane: runner.lane,
        job_control: step.job_control.clone(),
        readings: readings.subscribe(),
        remote: None,
    };
    runner.turns.insert(step.id, live);
    let result = tokio::select! {
        result = runner.run_step(spec, &readings) => result,
        never = repeated_calls::report(runner, readings.subscribe()) => match never {},
        never = spending::report(runner, readings.subscribe()) => match never {},
    };
    runner.turns.remove(step.id);
    result
}
