//! Runs one turn of an agent where the committee can see it.

mod repeats;
mod spending;

use std::path::PathBuf;

use ralph_agent::{Ending, Form, Pulse, Turn};
use ralph_model::policy::Policy;
use ralph_model::settings::AgentSpec;
use ralph_model::turn::{Allowance, Step, TurnResult, Usage};
use ralph_model::{Env, Event, text};
use tokio::sync::watch;

use super::context::Runner;
use crate::decide::Assignment;
use crate::live_turns::LiveTurn;

pub const LONGEST_REASON: usize = 4_000;

pub struct Session<'a> {
    runner: &'a Runner,
    pub turn: Turn,
    usage: Usage,
    allowance: Option<Allowance>,
    /// Whether the agent finished a reply in which no answer could be read.
    pub was_unclear: bool,
}

impl<'a> Session<'a> {
    pub fn new(
        runner: &'a Runner,
        agent: AgentSpec,
        prompt: String,
        dir: PathBuf,
        step: Step,
        work: &Assignment,
    ) -> Self {
        let settings = &runner.run.settings;
        let git_sync = ralph_git::installed_sync_setting(&runner.operator_env);
        let scope = runner.scope(step, Some(work));
        let turn = Turn {
            agent: runner.operator_env.restore_secrets(agent),
            prompt,
            policy: Policy::turn(&scope, &dir, git_sync, settings.limits.turn),
            dir,
            env: Env::clone(&runner.operator_env),
            mask: runner.operator_env.mask(),

            stall: settings.committee.stall,
            log: runner.log(),
        };
        Self {
            runner,
            turn,
            usage: Usage::default(),
            allowance: None,
            was_unclear: false,
        }
    }

    /// Runs the turn, and returns the agent's final message.
    pub async fn run(&mut self) -> Result<String, Ending> {
        let runner = self.runner;
        let pulse = watch::Sender::default();
        let turn = ralph_agent::run(&self.turn, &runner.owner, &runner.step.leash, &pulse);
        let report = watched(runner, &pulse, turn).await;
        self.usage = report.usage;
        self.allowance = report.allowance;
        match report.ending {
            Ending::Finished { message } => Ok(message),
            ending => Err(ending),
        }
    }

    /// Runs the turn, and returns the agent's reply in JSON.
    pub async fn ask<T: Form>(&mut self) -> Result<T, Ending> {
        let runner = self.runner;
        let pulse = watch::Sender::default();
        let turn = ralph_agent::ask(&self.turn, &runner.owner, &runner.step.leash, &pulse);
        let answer = watched(runner, &pulse, turn).await;
        self.usage = answer.usage;
        self.allowance = answer.allowance;
        self.was_unclear = answer.was_unclear;
        answer.value
    }

    pub fn ended(self, result: TurnResult) -> Event {
        Event::TurnEnded {
            lane: self.runner.lane,
            agent: self.turn.agent.name,
            result,
            usage: self.usage,
            allowance: self.allowance,
        }
    }
}

/// Returns the result of a turn that was only to give an answer, and ended without one.
pub fn unanswered(ending: Ending) -> TurnResult {
    match ending {
        Ending::Out(outage) => TurnResult::Out(outage),
        Ending::Cancelled => TurnResult::Cancelled,
        Ending::Failed { reason } => TurnResult::NoVerdict {
            reason: text::line(&reason, LONGEST_REASON),
        },
        Ending::TimedOut | Ending::Finished { .. } => TurnResult::NoVerdict {
            reason: "it ran out of time".to_owned(),
        },
    }
}

/// Lists `turn` as live while it runs, and reports its spending and its repeated tool calls.
async fn watched<T>(
    runner: &Runner,
    pulse: &watch::Sender<Pulse>,
    turn: impl Future<Output = T>,
) -> T {
    let Runner { step, lane, .. } = runner;
    let live = LiveTurn {
        run: runner.run.id.clone(),
        lane: *lane,
        leash: step.leash.clone(),
        pulse: pulse.subscribe(),
    };
    runner.turns.insert(step.id, live);
    let limits = &runner.run.settings.limits;
    let result = tokio::select! {
        result = turn => result,
        never = repeats::report(step, *lane, pulse.subscribe()) => match never {},
        never = spending::report(step, *lane, limits, pulse.subscribe()) => match never {},
    };
    runner.turns.remove(step.id);
    result
}
