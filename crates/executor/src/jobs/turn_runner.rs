//! Runs one turn of an agent where the committee can see it.

mod repeated_calls;
mod spending;

use std::io;
use std::path::Path;

use ralph_model::policy::Policy;
use ralph_model::reply::{JsonReply, ReplyForm};
use ralph_model::settings::AgentSpec;
use ralph_model::step::{StepAction, StepEnding, StepResult, StepSpec, TurnSpec};
use ralph_model::turn::{QuotaUsage, Step, TurnResult, Usage};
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
        }
    }

    /// Runs the turn, and returns the agent's final message, or how it ended without one.
    pub async fn run(&mut self) -> io::Result<Result<String, StepEnding>> {
        Ok(self.run_for(None).await?.into_message())
    }

    /// Runs the turn, and returns the agent's JSON reply, or how it ended without one.
    pub async fn ask<T: JsonReply>(&mut self) -> io::Result<Result<T, StepEnding>> {
        Ok(self.run_for(Some(T::FORM)).await?.into_reply())
    }

    async fn run_for(&mut self, reply: Option<ReplyForm>) -> io::Result<StepEnding> {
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
        Ok(result.ending)
    }

    pub fn ended(self, result: TurnResult) -> Event {
        Event::TurnEnded {
            lane: self.runner.lane,
            agent: self.agent.name,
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
async fn run_watched(runner: &Runner, spec: StepSpec) -> io::Result<StepResult> {
    let step = &runner.step;
    let readings = watch::Sender::default();
    let live = LiveTurn {
        run: runner.run.id.clone(),
        lane: runner.lane,
        job_control: step.job_control.clone(),
        readings: readings.subscribe(),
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
