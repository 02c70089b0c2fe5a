//! Asking a member's agent. It works in a throwaway clone, since no agent's read-only mode can be relied on.

mod prompt;

use std::convert::Infallible;
use std::fs;
use std::future::pending;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use jiff::Timestamp;
use ralph_agent::{Ending, Form, Pulse, Turn};
use ralph_git::Repo;
use ralph_ipc::member_turn::MemberTurn;
use ralph_ipc::{DaemonKind, Home, saved_env};
use ralph_model::policy::{MemberScope, Policy};
use ralph_model::settings::AgentSpec;
use ralph_model::turn::Usage;
use ralph_model::{Env, RunId, text};
use ralph_process::{Leash, Owner, blocking};
use tempfile::TempDir;
use tokio::sync::{mpsc, watch};

pub use self::prompt::{PromptInput, Purpose};
use crate::decide::budget::MemberTurnId;
use crate::decide::job::{Answer, JobReport, NoAnswer};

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
    pub owner: Owner,
    pub agent: AgentSpec,
    /// The operator's environment, as last read. Its file is deleted when the run ends.
    pub env: Option<Env>,
    pub input: PromptInput,
    pub progress: mpsc::UnboundedSender<(RunId, JobReport)>,
}

impl MemberRequest {
    /// Asks the agent, and returns once its processes and its clone have gone.
    pub async fn ask<T: Form>(self, leash: Leash) -> Answer<T> {
        let limit = self.input.view.settings.ballot;
        let mut asking = pin!(self.ask_in_a_clone(&leash));
        if let Ok(answer) = tokio::time::timeout(limit, &mut asking).await {
            return answer;
        }
        let has_timed_out = !leash.is_cancelled();
        leash.cancel();
        let mut answer = asking.await;
        if has_timed_out && answer.reply.is_err() {
            let why = format!("no answer within {}", text::duration(limit));
            answer.reply = Err(NoAnswer::Failed(why));
        }
        answer
    }

    async fn ask_in_a_clone<T: Form>(self, leash: &Leash) -> Answer<T> {
        let owner = self.owner.clone();
        let progress = self.progress.clone();
        let run = self.input.view.run.clone();
        let report = |report| drop(progress.send((run.clone(), report)));
        let member_turn = MemberTurnId {
            member: self.input.member,
            vote: self.input.vote().map(|entry| entry.id.clone()),
        };
        let (turn, clone) = match blocking(move || self.prepare()).await {
            Ok(prepared) => prepared,
            Err(error) => return Answer::failed(format!("{error:#}")),
        };
        let pulse = watch::Sender::default();
        let spent = |usage| {
            report(JobReport::Spending {
                member_turn: member_turn.clone(),
                usage,
            })
        };
        let answer = tokio::select! {
            answer = ralph_agent::ask(&turn, &owner, leash, &pulse) => answer,
            never = follow_spending(pulse.subscribe(), spent) => match never {},
        };
        if let Some(vote) = member_turn.vote.clone().filter(|_| may_have_voted(&answer)) {
            report(JobReport::Unclear {
                vote,
                member: member_turn.member,
            });
        }
        blocking(move || drop(clone)).await;
        let reply = answer.value.map_err(|ending| match ending {
            _ if leash.is_cancelled() => NoAnswer::Cancelled,
            Ending::Out(outage) => NoAnswer::Outage(outage),
            Ending::Failed { reason } => NoAnswer::Failed(reason),
            _ => NoAnswer::Failed("it gave no answer".to_owned()),
        });
        Answer {
            reply,
            usage: answer.usage,
        }
    }

    fn prepare(self) -> anyhow::Result<(Turn, TempDir)> {
        let Self {
            home,
            agent,
            env,
            input,
            ..
        } = self;
        let run = &input.view.run;
        let operator = saved_env::load(&home.run_env(run)).ok().or(env);
        let operator =
            operator.ok_or_else(|| anyhow::anyhow!("the run's environment is no longer kept"))?;
        let operator = home.with_keys(&operator);
        let agent = operator.restore_secrets(agent);
        let mask = operator.mask();

        fs::create_dir_all(clones(&home))?;
        let clone = TempDir::with_prefix_in(format!("{}-", input.member), clones(&home))?;
        let dir = clone.path().join("project");
        let repo = Repo::open(&input.view.dir, &operator).ok();
        let cloned = repo.as_ref().zip(input.work()).map(|(repo, work)| {
            repo.throwaway_clone(&dir, work.base, work.tree, &input.view.copy)
                .inspect_err(|error| {
                    tracing::warn!("{} has no clone of {run}: {error}", input.member)
                })
        });
        // The member may be asked about a broken repository or a full disk, so it runs without a clone too.
        fs::create_dir_all(&dir)?;
        let prompt = input.prompt(&home, repo.as_ref(), matches!(cloned, Some(Ok(()))))?;
        let prompt = mask.prompt(&prompt);

        let record = MemberTurn::new(&home, run, input.member, input.ballot(), Timestamp::now());
        let kept = fs::create_dir_all(home.member_logs(run))
            .and_then(|()| fs::write(record.prompt(), &prompt));
        if let Err(error) = kept {
            tracing::warn!("cannot write {}: {error}", record.prompt().display());
        }

        // The caller's limit, which covers a second asking too, comes first.
        let limit = input.view.settings.ballot.saturating_mul(2);
        let scope = MemberScope {
            home: home.root(),
            run,
            step: record.step(),
            member: input.member,
            story: input.vote().and_then(|entry| entry.story.as_ref()),
            action: input.vote().map(|entry| entry.action.name()),
        };
        let policy = Policy::member(&scope, &dir, limit);
        Ok((
            Turn {
                agent,
                prompt,
                dir,
                env: operator,
                policy,
                mask,
                stall: limit,
                log: record.log,
            },
            clone,
        ))
    }
}

async fn follow_spending(mut pulse: watch::Receiver<Pulse>, report: impl Fn(Usage)) -> Infallible {
    let mut reported = Usage::default();
    while pulse
        .wait_for(|pulse| pulse.usage != reported)
        .await
        .is_ok()
    {
        tokio::time::sleep(GRACE).await;
        reported = pulse.borrow().usage;
        report(reported);
    }
    pending().await
}

/// Returns whether an agent that gave no ballot may have meant to give one. An outage's text is the vendor's.
fn may_have_voted<T>(answer: &ralph_agent::Answer<T>) -> bool {
    let words = answer.last_words.to_lowercase();
    match answer.value {
        Ok(_) => false,
        _ if answer.was_unclear || words.contains("\"vote\"") => true,
        Err(Ending::Out(_)) => false,
        Err(_) => words.contains("reject") || words.contains("approve"),
    }
}
