//! Asking a member's agent. It works in a throwaway clone, since no agent's read-only mode can be relied on.

mod clone;
mod prompt;

use std::convert::Infallible;
use std::fs;
use std::future::pending;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use ralph_agent::hidden_files;
use ralph_git::Repo;
use ralph_ipc::member_turn::MemberTurn;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::policy::{MemberScope, Policy};
use ralph_model::reply::{JsonReply, ReplyForm};
use ralph_model::sandbox::{Mount, Sandbox};
use ralph_model::settings::AgentSpec;
use ralph_model::step::{StepAction, StepEnding, StepReading, StepResult, StepSpec, TurnSpec};
use ralph_model::turn::Usage;
use ralph_model::{Env, RunId, text};
use ralph_process::{JobControl, TreeOwner, blocking};
use tempfile::TempDir;
use tokio::sync::{mpsc, watch};

pub use self::prompt::{PromptInput, TurnPurpose};
use crate::decide::budget::MemberTurnId;
use crate::decide::job::{JobReport, MemberAnswer, NoAnswer};

/// How long a report of spending waits. A turn's last call comes just before its answer, which is paid for and
/// should not be cut off by the budget.
const GRACE: Duration = Duration::from_millis(500);

/// Returns the folder of members' clones. Each is deleted after its turn.
pub fn clones(home: &Home) -> PathBuf {
    home.store(DaemonKind::Committee).join("clones")
}

/// A request for a ballot or a patrol, to one member's agent.
pub struct MemberRequest {
    pub home: Home,
    pub owner: TreeOwner,
    pub agent: AgentSpec,
    /// The operator's environment, as last read. Its file is deleted when the run ends.
    pub env: Option<Env>,
    pub input: PromptInput,
    pub progress: mpsc::UnboundedSender<(RunId, JobReport)>,
}

impl MemberRequest {
    /// Asks the agent, and returns once its processes and its clone have gone.
    pub async fn ask<T: JsonReply>(self, job_control: JobControl) -> MemberAnswer<T> {
        let limit = self.input.time_limit();
        let mut asking = pin!(self.ask_in_a_clone(&job_control));
        if let Ok(answer) = tokio::time::timeout(limit, &mut asking).await {
            return answer;
        }
        let has_timed_out = !job_control.is_cancelled();
        job_control.cancel();
        let mut answer = asking.await;
        if has_timed_out && answer.reply.is_err() {
            let why = format!("no answer within {}", text::duration(limit));
            answer.reply = Err(NoAnswer::Failed(why));
        }
        answer
    }

    async fn ask_in_a_clone<T: JsonReply>(self, job_control: &JobControl) -> MemberAnswer<T> {
        let owner = self.owner.clone();
        let progress = self.progress.clone();
        let run = self.input.view.run.clone();
        let report = |report| drop(progress.send((run.clone(), report)));
        let member_turn = MemberTurnId {
            member: self.input.member,
            vote: self.input.vote().map(|entry| entry.id.clone()),
        };
        let (spec, env, clone) = match blocking(move || self.prepare(T::FORM)).await {
            Ok(prepared) => prepared,
            Err(error) => return MemberAnswer::failed(format!("{error:#}")),
        };
        let readings = watch::Sender::default();
        let spent = |usage| {
            report(JobReport::Spending {
                member_turn: member_turn.clone(),
                usage,
            })
        };
        let result = tokio::select! {
            result = ralph_agent::run_step(&spec, &env, &owner, job_control, &readings) => result,
            never = follow_spending(readings.subscribe(), spent) => match never {},
        };
        if let MemberTurnId {
            member,
            vote: Some(vote),
        } = member_turn
            && result.as_ref().is_ok_and(may_have_voted)
        {
            report(JobReport::Unclear { vote, member });
        }
        blocking(move || drop(clone)).await;
        let result = match result {
            Ok(result) => result,
            Err(error) => return MemberAnswer::failed(error.to_string()),
        };
        let reply = result.ending.into_reply().map_err(|ending| match ending {
            _ if job_control.is_cancelled() => NoAnswer::Cancelled,
            StepEnding::Out(outage) => NoAnswer::Outage(outage),
            StepEnding::Failed { reason, .. } => NoAnswer::Failed(reason),
            _ => NoAnswer::Failed("it gave no answer".to_owned()),
        });
        MemberAnswer {
            reply,
            usage: result.usage,
        }
    }

    /// Returns the member's step, the operator's environment, and the folder that holds the clone.
    fn prepare(self, reply: ReplyForm) -> anyhow::Result<(StepSpec, Env, TempDir)> {
        let Self {
            home,
            agent,
            env,
            input,
            ..
        } = self;
        let run = &input.view.run;
        let operator = home.load_run_env(run).ok().or(env);
        let operator = operator.context("the run's environment is no longer kept")?;
        let mut operator = home.with_keys(&operator);

        fs::create_dir_all(clones(&home))?;
        let clone = TempDir::with_prefix_in(format!("{}-", input.member), clones(&home))?;
        let dir = clone.path().join("project");
        let settings = input.view.sandbox.as_ref();
        let sandbox = settings.map(|settings| Sandbox::new(settings, home.root()));
        let repo = Repo::open(&input.view.dir, &operator);
        let repo = repo.and_then(|repo| repo.confined(sandbox.clone())).ok();
        let cloned = repo
            .as_ref()
            .and_then(|repo| clone::make(&input, repo, &dir, &operator));
        // The member may be asked about a broken repository or a full disk, so it runs without a clone too.
        fs::create_dir_all(&dir)?;
        let missing = cloned.as_ref().map(|(_, clone)| clone.missing.as_slice());
        let prompt = input.prompt(&home, repo.as_ref(), missing)?;
        let prompt = operator.mask().prompt(&prompt);

        let record = MemberTurn::new(&home, run, input.member, input.ballot(), Timestamp::now());
        let kept = fs::create_dir_all(home.member_logs(run))
            .and_then(|()| fs::write(record.prompt(), &prompt));
        if let Err(error) = kept {
            tracing::warn!("cannot write {}: {error}", record.prompt().display());
        }

        // The caller's limit, which covers a second asking too, comes first.
        let limit = input.time_limit().saturating_mul(2);
        let scope = MemberScope {
            home: home.root(),
            run,
            step: record.step(),
            member: input.member,
            story: input.vote().and_then(|entry| entry.story.as_ref()),
            action: input.vote().map(|entry| entry.action.name()),
        };
        let mut policy = Policy::member(&scope, &dir, limit);
        policy.resources = input.view.resources;
        if let Some((_, cloned)) = &cloned {
            policy = policy.in_clone(&cloned.scope);
        }
        if let Some(mut sandbox) = sandbox {
            clone::add_caches(&mut sandbox, &input, &home, clone.path(), &operator);
            let repo = cloned.map(|(original, _)| original).or(repo);
            if let Some(Err(error)) = repo.map(|repo| repo.confine_step_in_clone(&mut sandbox)) {
                tracing::warn!("{} cannot use git in its clone: {error}", input.member);
            }
            let gates = operator.restore_secrets(input.view.gates.clone());
            hidden_files::hide(&mut sandbox, &gates, input.view.project(), &operator);
            let log = input.failure().map(|(it, _)| home.step_log(run, it.log));
            sandbox.show(log.map(Mount::read));
            policy = policy.confined(sandbox);
        }
        let spec = StepSpec {
            action: StepAction::Turn(TurnSpec {
                agent,
                prompt,
                reply: Some(reply),
                stall: limit,
            }),
            policy,
            workspace: dir,
            log: record.log,
        };
        Ok((spec.without_secrets(&mut operator), operator, clone))
    }
}

async fn follow_spending(
    mut readings: watch::Receiver<StepReading>,
    report: impl Fn(Usage),
) -> Infallible {
    let mut reported = Usage::default();
    while readings
        .wait_for(|reading| reading.usage != reported)
        .await
        .is_ok()
    {
        tokio::time::sleep(GRACE).await;
        reported = readings.borrow().usage;
        report(reported);
    }
    pending().await
}

/// Returns whether an agent that gave no ballot may have meant to give one. An outage's text is the vendor's.
fn may_have_voted(result: &StepResult) -> bool {
    let words = result.last_output.to_lowercase();
    match result.ending {
        StepEnding::Finished { .. } => false,
        _ if result.was_unclear || words.contains("\"vote\"") => true,
        StepEnding::Out(_) => false,
        _ => words.contains("reject") || words.contains("approve"),
    }
}
