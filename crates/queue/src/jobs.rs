//! Carries out an item's job. A crash may cut one short anywhere, so each is safe to repeat.

mod conversation;
mod publish;
mod start;
mod target;

use std::path::Path;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use ralph_config::Config;
use ralph_forge::{CommitState, ErrorKind, Fetched, Forge};
use ralph_ipc::Home;
use ralph_model::forge::ForgeSettings;
use ralph_model::settings::RunOptions;
use ralph_model::{Env, Oid, text};
use ralph_process::try_blocking;

use crate::decide::{Failure, Job, Outcome};
use crate::executor::Executor;
use crate::item::{Cause, Item};
use crate::store::Environments;
use crate::texts;

const ERROR_BYTES: usize = 2_000;

pub struct JobContext<E> {
    pub executor: E,
    pub home: Home,
    pub envs: Environments,
    pub item: Item,
}

/// What a job works with.
#[derive(Clone)]
struct Scope<E> {
    executor: E,
    item: Item,
    /// The item's environment, for its runs.
    env: Env,
    /// The same over the key file, for the forge.
    keyed: Env,
    home: Home,
}

#[derive(Debug, thiserror::Error)]
#[error("limits.until passed at {0}")]
struct PastDeadline(Timestamp);

/// The pull request at this address has been closed, or is for other work, since the target was looked up.
#[derive(Debug, thiserror::Error)]
#[error("{0} cannot take this work")]
struct Taken(String);

impl<E: Executor> JobContext<E> {
    pub async fn run(self, job: Job) -> Result<Outcome, Failure> {
        let Self {
            executor,
            home,
            envs,
            item,
        } = self;
        let load = try_blocking(move || {
            let env = envs.load(&item.env)?;
            let keyed = home.with_keys(&env);
            anyhow::Ok(Scope {
                executor,
                item,
                env,
                keyed,
                home,
            })
        });
        let scope = load.await.unwrap_or_else(|panic| Err(panic.into()));
        let scope = scope.map_err(|error| failure(&error, &Env::default()))?;
        scope
            .run(job)
            .await
            .map_err(|error| failure(&error, &scope.keyed))
    }
}

fn failure(error: &anyhow::Error, env: &Env) -> Failure {
    let text = text::printable(&env.mask().text(&format!("{error:#}")));
    let text = text::head(&text, ERROR_BYTES).into_owned();
    if let Some(PastDeadline(until)) = error.downcast_ref() {
        return Failure::PastDeadline(*until);
    }
    match error
        .downcast_ref::<ralph_forge::Error>()
        .map(|it| &it.kind)
    {
        Some(ErrorKind::RateLimited { until }) => Failure::RateLimited {
            text,
            until: *until,
        },
        _ if error.is::<Taken>() => Failure::Overtaken(text),
        Some(ErrorKind::Behind) => Failure::Overtaken(text),
        Some(ErrorKind::Unavailable) => Failure::Error(Cause::Outage, text),
        Some(ErrorKind::Login) => Failure::Error(Cause::Login, text),
        _ => Failure::Error(Cause::Other, text),
    }
}

impl<E: Executor> Scope<E> {
    async fn run(&self, job: Job) -> Result<Outcome> {
        match job {
            Job::StartWork { run, label, pull } => self.start_work(run, label, pull).await,
            Job::FindTarget {
                work,
                pulls,
                is_follow_up,
            } => {
                self.blocking(move |it| it.find_target(&work, &pulls, is_follow_up))
                    .await
            }
            Job::StartFinish { work, target, run } => self.start_finish(work, target, run).await,
            Job::Publish {
                work,
                target,
                run,
                commit,
            } => self.publish(work, target, run, commit).await,
            Job::Tell {
                number,
                is_pull,
                key,
                text,
                awaits_reply,
            } => {
                self.blocking(move |it| it.tell(number, is_pull, key, &text, awaits_reply))
                    .await
            }
            Job::Answer {
                run,
                story,
                author,
                text,
            } => {
                let via = format!("on the forge, by {author}");
                self.executor
                    .answer(run, story, text, via, self.env.clone())
                    .await?;
                Ok(Outcome::Answered)
            }
            Job::PollReply { issue, since } => {
                self.blocking(move |it| it.poll_reply(issue, since)).await
            }
            Job::PollLabel { name, known } => {
                self.blocking(move |it| it.poll_label(&name, &known)).await
            }
            Job::PollPull {
                number,
                seen,
                checked,
                spent,
                is_abandoned,
            } => {
                self.blocking(move |it| {
                    it.poll_pull(number, &seen, checked.as_ref(), spent, is_abandoned)
                })
                .await
            }
        }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let scope = self.clone();
        try_blocking(move || work(&scope)).await?
    }

    /// Returns `markdown` without secrets, and without the places of this machine's folders.
    fn public(&self, markdown: &str) -> String {
        let folders = [
            (self.home.root().to_str(), "RALPH_HOME"),
            (self.item.project.to_str(), "."),
            (self.env.get("HOME"), "~"),
        ];
        let folders = folders
            .into_iter()
            .filter_map(|(path, name)| Some((path?, name)));
        texts::without_paths(&self.keyed.mask().text(markdown), folders)
    }

    fn forge(&self) -> Result<Forge> {
        Ok(Forge::open(
            &self.item.project,
            &self.item.forge,
            &self.keyed,
        )?)
    }
}

/// Reads the `forge` key of the configuration that a run with `options` has. Blocking.
pub fn forge_settings(project: &Path, options: &RunOptions, env: &Env) -> Result<ForgeSettings> {
    let chosen = options
        .config
        .clone()
        .or_else(|| ralph_config::file_in_subfolder(&options.dir, project));
    Ok(Config::load_with(project, chosen.as_deref(), env)?.forge())
}

/// Fetches the forge's branch that `base` stands for, such as `main` for `origin/main`, and returns its name there.
/// Blocking.
pub fn forge_base(forge: &Forge, base: Option<&String>) -> Result<(String, Fetched)> {
    let base = base.context(
        "the run began on no branch; name the pull request's base with `ralph finish --pr --base`",
    )?;
    let name = ["refs/heads/", "refs/remotes/"]
        .iter()
        .find_map(|it| base.strip_prefix(it))
        .unwrap_or(base);
    let branch = name
        .strip_prefix(&format!("{}/", forge.remote()))
        .unwrap_or(name);
    let fetched = ralph_git::is_valid_branch(branch).then(|| forge.fetch(branch));
    match fetched.transpose()?.flatten() {
        Some(fetched) => Ok((branch.to_owned(), fetched)),
        None => bail!(
            "the forge has no branch {}, which a pull request needs as its base; push it, or give another --base",
            text::line(branch, 200)
        ),
    }
}

/// Sets a commit's status. A token that may not do so can still do all the rest.
fn set_status(forge: &Forge, commit: &Oid, state: CommitState, description: &str) -> Result<()> {
    match forge.set_status(commit, state, description) {
        Err(error) if matches!(error.kind, ErrorKind::Refused | ErrorKind::NotFound) => {
            tracing::warn!("cannot set the status of {}: {error}", commit.short());
            Ok(())
        }
        set => Ok(set?),
    }
}
