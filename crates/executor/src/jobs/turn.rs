//! Agents' turns: the worker's and the reviewer's.

pub mod hats;
mod spending;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use ralph_agent::{Claim, Ending, Form, Pulse, Turn, lenient};
use ralph_ipc::request::TurnActivity;
use ralph_model::policy::Policy;
use ralph_model::settings::AgentSpec;
use ralph_model::turn::{Allowance, Step, TurnResult, Usage, Verdict};
use ralph_model::{Event, LaneId, RunId, StepId, text};
use ralph_process::Leash;
use serde::{Deserialize, Deserializer};
use tokio::sync::watch;

use super::{Context, prompts};
use crate::decide::{Assignment, Brief, Question, working_step};
use crate::{blocking, lock};

/// The committee hears of a repeated tool call at each multiple of this.
const REPEATS_REPORTED: u32 = 20;
const LONGEST_REASON: usize = 4_000;

pub async fn implement(
    cx: &Arc<Context>,
    agent: AgentSpec,
    work: Assignment,
    brief: Brief,
) -> Result<Vec<Event>> {
    let assigned = work.clone();
    let prompt = cx
        .with_workdir(move |cx, workdir| {
            keep(cx, prompts::implement(cx, workdir, &assigned, &brief)?)
        })
        .await?;
    let step = working_step(&work.subject);
    let mut session = Session::new(cx, agent, prompt, cx.dir.clone(), step, &work);
    session.turn.policy.deadline.total = cx.settings.turn_limit(&work.subject);
    let promise = &cx.settings.promise;
    let result = match session.tell().await {
        Ok(message) => match ralph_agent::claim(&message, &session.turn.prompt, promise) {
            Claim::Done => TurnResult::Claimed {
                summary: ralph_agent::summary(&message, promise),
            },
            Claim::Blocked(reason) => TurnResult::GaveUp {
                reason: text::line(&reason, LONGEST_REASON),
            },
            Claim::None => TurnResult::Unfinished {
                summary: ralph_agent::summary(&message, promise),
            },
        },
        Err(Ending::Failed { reason }) => TurnResult::Crashed {
            reason: text::line(&reason, LONGEST_REASON),
        },
        Err(Ending::TimedOut) => TurnResult::TimedOut,
        Err(ending) => unanswered(ending),
    };
    Ok(vec![session.ended(result)])
}

#[derive(Deserialize)]
struct Review {
    #[serde(alias = "Verdict", alias = "VERDICT", deserialize_with = "is_pass")]
    verdict: bool,
    #[serde(
        default,
        alias = "Reason",
        alias = "REASON",
        deserialize_with = "lenient::text"
    )]
    reason: String,
}

impl Form for Review {
    const JUDGEMENT: Option<&'static str> = Some("verdict");
}

fn is_pass<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    lenient::word(deserializer, &[("pass", true), ("fail", false)])
}

/// Agents' read-only modes are not reliable, so the reviewer works in a clone that is thrown away.
pub async fn review(
    cx: &Arc<Context>,
    agent: AgentSpec,
    work: Assignment,
    question: Question,
) -> Result<Vec<Event>> {
    let assigned = work.clone();
    let prompt = cx.with_workdir(move |cx, workdir| {
        let Assignment { base, tree, .. } = &assigned;
        workdir.checkout.repo().throwaway_clone(
            &cx.clone_dir(),
            base,
            Some(tree),
            &cx.settings.copy,
        )?;
        keep(cx, prompts::review(cx, workdir, &assigned, &question)?)
    });
    let mut session = Session::new(
        cx,
        agent,
        prompt.await?,
        cx.clone_dir(),
        Step::Review,
        &work,
    );
    let result = session
        .ask()
        .await
        .map_or_else(unanswered, |Review { verdict, reason }| {
            let reason = text::printable(&text::head(reason.trim(), LONGEST_REASON));
            TurnResult::Reviewed(Verdict {
                pass: verdict,
                reason,
            })
        });
    let clone = cx.clone_dir();
    blocking(move || Ok(fs::remove_dir_all(clone).ok())).await?;
    Ok(match result {
        TurnResult::NoVerdict { reason } if !session.was_unclear => {
            vec![
                session.ended(TurnResult::Cancelled),
                Event::ReviewLost {
                    lane: cx.lane,
                    reason,
                    ordered: false,
                },
            ]
        }
        result => vec![session.ended(result)],
    })
}

/// What a turn comes to that was only to answer, and did not.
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

/// One turn of an agent, run where the committee can see it.
pub struct Session<'a> {
    cx: &'a Context,
    turn: Turn,
    usage: Usage,
    allowance: Option<Allowance>,
    /// Whether the agent finished a reply in which no answer could be read.
    was_unclear: bool,
}

impl<'a> Session<'a> {
    pub fn new(
        cx: &'a Context,
        agent: AgentSpec,
        prompt: String,
        dir: PathBuf,
        step: Step,
        work: &Assignment,
    ) -> Self {
        let git_sync = ralph_git::installed_sync_setting(&cx.operator_env);
        let policy = Policy::turn(
            &cx.scope(step, Some(work)),
            &dir,
            git_sync,
            cx.settings.limits.turn,
        );
        let log = cx.log();
        let agent = cx.operator_env.restore_secrets(agent);
        let mask = cx.operator_env.mask();
        Self {
            cx,
            turn: Turn {
                agent,
                prompt,
                dir,
                env: cx.operator_env.clone(),
                policy,
                mask,
                stall: cx.settings.committee.stall,
                log,
            },
            usage: Usage::default(),
            allowance: None,
            was_unclear: false,
        }
    }

    /// Runs it for its final message.
    pub async fn tell(&mut self) -> Result<String, Ending> {
        let cx = self.cx;
        let pulse = watch::Sender::default();
        let report = watched(
            cx,
            &pulse,
            ralph_agent::run(&self.turn, &cx.shared.owner, &cx.leash, &pulse),
        )
        .await;
        self.usage = report.usage;
        self.allowance = report.allowance;
        match report.ending {
            Ending::Finished { message } => Ok(message),
            ending => Err(ending),
        }
    }

    /// Runs it for a reply in JSON.
    pub async fn ask<T: Form>(&mut self) -> Result<T, Ending> {
        let cx = self.cx;
        let pulse = watch::Sender::default();
        let answer = watched(
            cx,
            &pulse,
            ralph_agent::ask(&self.turn, &cx.shared.owner, &cx.leash, &pulse),
        )
        .await;
        self.usage = answer.usage;
        self.allowance = answer.allowance;
        self.was_unclear = answer.was_unclear;
        answer.value
    }

    pub fn ended(self, result: TurnResult) -> Event {
        let Self {
            cx,
            turn,
            usage,
            allowance,
            ..
        } = self;
        Event::TurnEnded {
            lane: cx.lane,
            agent: turn.agent.name,
            result,
            usage,
            allowance,
        }
    }
}

/// Masks the prompt, which may quote any file, and keeps a copy beside the step's log.
pub fn keep(cx: &Context, prompt: String) -> Result<String> {
    let prompt = cx.operator_env.mask().prompt(&prompt);
    let path = cx.shared.home.step_prompt(&cx.run, cx.step);
    let written =
        fs::create_dir_all(cx.shared.home.logs(&cx.run)).and_then(|()| fs::write(&path, &prompt));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(prompt)
}

async fn watched<T>(
    cx: &Context,
    pulse: &watch::Sender<Pulse>,
    turn: impl Future<Output = T>,
) -> T {
    let live = Live {
        run: cx.run.clone(),
        lane: cx.lane,
        leash: cx.leash.clone(),
        pulse: pulse.subscribe(),
    };
    lock(&cx.shared.turns.0).insert(cx.step, live);
    let result = tokio::select! {
        result = turn => result,
        never = report_repeats(cx, pulse.subscribe()) => match never {},
        never = spending::report(cx, pulse.subscribe()) => match never {},
    };
    lock(&cx.shared.turns.0).remove(&cx.step);
    result
}

async fn report_repeats(
    cx: &Context,
    mut pulse: watch::Receiver<Pulse>,
) -> std::convert::Infallible {
    let mut reported: Option<(_, u32, Instant)> = None;
    while pulse.changed().await.is_ok() {
        let Some(repeat) = pulse.borrow_and_update().repeat.clone() else {
            continue;
        };
        let due = match reported {
            // A loop that spins is not allowed to flood the journal.
            Some((_, _, at)) if Instant::now() < at + Duration::from_millis(500) => continue,
            Some((since, times, _)) if since == repeat.since => times + REPEATS_REPORTED,
            _ => REPEATS_REPORTED,
        };
        if repeat.times >= due {
            reported = Some((repeat.since, repeat.times, Instant::now()));
            let call = text::line(&repeat.call, 300);
            let times = repeat.times;
            let since = repeat.since;
            cx.noted
                .send(Event::TurnRepeating {
                    lane: cx.lane,
                    turn: cx.step,
                    call,
                    times,
                    since,
                })
                .ok();
        }
    }
    std::future::pending().await
}

/// The turns that are running, over all runs.
#[derive(Default)]
pub struct Turns(Mutex<BTreeMap<StepId, Live>>);

struct Live {
    run: RunId,
    lane: LaneId,
    leash: Leash,
    pulse: watch::Receiver<Pulse>,
}

impl Turns {
    pub fn activity(&self) -> Vec<TurnActivity> {
        let describe = |(turn, live): (&StepId, &Live)| {
            let pulse = live.pulse.borrow();
            TurnActivity {
                run: live.run.clone(),
                lane: live.lane,
                turn: *turn,
                shim: live
                    .leash
                    .shim()
                    .filter(|_| !pulse.finished && !live.leash.is_cancelled()),
                last_output: pulse.last_output,
                waits_until: pulse.waits_until,
                repeats: pulse.repeat.as_ref().map_or(0, |repeat| repeat.times),
            }
        };
        lock(&self.0).iter().map(describe).collect()
    }
}
