//! Asking a member's agent. It works in a throwaway clone, since no agent's read-only mode can be relied on.

mod dossier;

use std::path::PathBuf;
use std::pin::pin;
use std::{fs, io};

use ralph_agent::{Ending, Turn};
use ralph_ipc::settings::AgentSpec;
use ralph_ipc::turn::{Step, Usage};
use ralph_ipc::{Env, Home, Role, text};
use ralph_process::{Leash, Owner};
use ralph_project::git::Repo;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::sync::watch;

pub use self::dossier::{Brief, Business};
use crate::blocking;
use crate::mind::work::{Absence, Answer};

/// Where members work. Nothing in it outlives a question.
pub fn clones(home: &Home) -> PathBuf {
    home.store(Role::Committee).join("clones")
}

/// One question for one member's agent.
pub struct Summons {
    pub home: Home,
    pub owner: Owner,
    pub agent: AgentSpec,
    /// The operator's, as last read. Its file goes when the run ends.
    pub env: Option<Env>,
    pub brief: Brief,
}

impl Summons {
    /// Returns once the agent's processes and its clone have gone.
    pub async fn ask<T: DeserializeOwned + Send + 'static>(self, leash: Leash) -> Answer<T> {
        let limit = self.brief.view.settings.ballot;
        let mut asking = pin!(self.ask_in_a_clone(&leash));
        if let Ok(answer) = tokio::time::timeout(limit, &mut asking).await {
            return answer;
        }
        let was_wanted = !leash.is_cancelled();
        leash.cancel();
        let mut answer = asking.await;
        if was_wanted && answer.reply.is_err() {
            answer.reply = Err(Absence::Failed(format!("no answer within {}", text::duration(limit))));
        }
        answer
    }

    async fn ask_in_a_clone<T: DeserializeOwned + Send + 'static>(self, leash: &Leash) -> Answer<T> {
        let owner = self.owner.clone();
        let (turn, clone) = match blocking(move || self.prepare()).await {
            Ok(prepared) => prepared,
            Err(error) => {
                return Answer { reply: Err(Absence::Failed(format!("{error:#}"))), usage: Usage::default() };
            }
        };
        let answer = ralph_agent::ask(&turn, &owner, leash, &watch::Sender::default()).await;
        blocking(move || drop(clone)).await;
        let reply = answer.value.map_err(|ending| match ending {
            _ if leash.is_cancelled() => Absence::CalledOff,
            Ending::Out(outage) => Absence::Out(outage),
            Ending::Failed { reason } => Absence::Failed(reason),
            _ => Absence::Failed("it gave no answer".to_owned()),
        });
        Answer { reply, usage: answer.usage }
    }

    fn prepare(self) -> anyhow::Result<(Turn, TempDir)> {
        let Self { home, agent, env, brief, .. } = self;
        let run = &brief.view.run;
        let operator = Env::load(&home.run_env(run)).ok().or(env);
        let operator = operator.ok_or_else(|| anyhow::anyhow!("the run's environment is no longer kept"))?;
        let operator = home.with_keys(&operator);
        let (agent, mask) = (operator.restore_secrets(agent), operator.mask());
        let mut env = home.child_env(run, &operator);

        fs::create_dir_all(clones(&home))?;
        let clone = TempDir::with_prefix_in(format!("{}-", brief.member), clones(&home))?;
        let dir = clone.path().join("project");
        let repo = Repo::open(&brief.view.dir, &env).ok();
        let cloned = repo.as_ref().zip(brief.work()).map(|(repo, work)| {
            repo.throwaway_clone(&dir, work.base, work.tree, &brief.view.copy)
                .inspect_err(|error| tracing::warn!("{} has no clone of {run}: {error}", brief.member))
        });
        // A wrecked repository or a full disk may be the very thing that it is asked about.
        fs::create_dir_all(&dir)?;
        let prompt = brief.prompt(&home, repo.as_ref(), matches!(cloned, Some(Ok(()))))?;
        let prompt = mask.text(&prompt).into_owned();

        env.set("PWD", dir.to_string_lossy());
        env.set("RALPH_MEMBER", brief.member.name());
        if let Some(story) = brief.story() {
            env.set("RALPH_STORY", story.as_str());
        }
        let (step, occasion) = match &brief.business {
            Business::Ballot { entry, round, .. } => {
                env.set("RALPH_ACTION", entry.action.name());
                (Step::Ballot, format!("{}-{round}", entry.id))
            }
            Business::Patrol { .. } => (Step::Patrol, "patrol".to_owned()),
        };
        env.set("RALPH_STEP", step.name());

        let log = home.member_logs(run).join(format!("{occasion}-{}.log", brief.member));
        fs::remove_file(&log).or_else(ignore_absence)?;
        // The caller's limit, which covers a second asking too, comes first.
        let limit = brief.view.settings.ballot.saturating_mul(2);
        Ok((Turn { agent, prompt, dir, env, mask, limit, stall: limit, log }, clone))
    }
}

pub fn ignore_absence(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}
