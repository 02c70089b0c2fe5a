//! Requests that only read. They go to a daemon if it is up and to its store if not, and never start or create anything.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use ralph_ipc::request::{GetCommitteeStatus, ListPatrols, ListRuns, ListVotes, Request, Runs};
use ralph_ipc::{DaemonKind, socket};
use ralph_model::mask::Mask;
use ralph_model::status::{CommitteeStatus, PatrolEntry, RunState, RunStatus};
use ralph_model::vote::{VoteEntry, VoteFilter};
use ralph_model::{Env, RunId, text};
use tokio::time::{Instant, sleep};

use super::{Client, DAEMON_TIMEOUT, RETRY};
use crate::output;

impl Client {
    /// Lists runs, newest first.
    pub async fn runs(&self, runs: Runs) -> Result<Vec<RunStatus>> {
        let stored = || {
            let runs = runs.clone();
            self.blocking(move |client| ralph_executor::Archive::last_status(&client.home, &runs))
        };
        self.read(&ListRuns(runs.clone()), stored).await
    }

    /// Lists the current project's runs or, if it has none, those of the `working_dir` that its ralph.yml names.
    pub async fn project_runs(&self) -> Result<Vec<RunStatus>> {
        let root = self.project().await?;
        let runs = self.runs(Runs::Project(root.clone())).await?;
        if !runs.is_empty() {
            return Ok(runs);
        }
        match self.configured_project(root).await? {
            Some(project) => self.runs(Runs::Project(project)).await,
            None => Ok(runs),
        }
    }

    /// Returns this process's variables, with those of `keys.env`.
    pub async fn env_with_keys(&self) -> Result<Env> {
        self.blocking(|client| Ok(client.home.with_keys(&client.env)))
            .await
    }

    /// Masks every secret that is known here. Blocking.
    pub fn mask(&self) -> Mask {
        self.home.secrets(&self.env).into_iter().collect()
    }

    /// Returns the current project or, in one of a run's worktrees or clones, the project of that run.
    pub async fn shared_project(&self) -> Result<PathBuf> {
        if let Some((run, _)) = self.turn().filter(|_| self.is_confined()) {
            return Ok(self.status(&run).await?.project);
        }
        let root = self.project().await?;
        let runs = self
            .blocking(|client| Ok(client.home.runs().canonicalize().ok()))
            .await?;
        match runs.and_then(|runs| root.strip_prefix(runs).ok()?.iter().next()?.to_str()) {
            Some(run) => Ok(self.status(&run.into()).await?.project),
            None => Ok(root),
        }
    }

    pub async fn status(&self, run: &RunId) -> Result<RunStatus> {
        let found = self.runs(Runs::One(run.clone())).await?.pop();
        found.with_context(|| format!("there is no run {run}"))
    }

    /// Finds the run whose id starts with `prefix`, or else the project's newest, if it has one.
    pub async fn find_run(&self, prefix: Option<&RunId>) -> Result<Option<RunStatus>> {
        let Some(prefix) = prefix.map(RunId::as_str) else {
            return Ok(self.project_runs().await?.into_iter().next());
        };
        let runs = self.runs(Runs::All).await?;
        find_by_prefix(
            runs,
            |run| run.id.as_str(),
            prefix,
            "run",
            "ralph status --all",
        )
        .map(Some)
    }

    /// Like [`Self::find_run`], but fails if the project has no run.
    pub async fn require_run(&self, id: Option<&RunId>) -> Result<RunStatus> {
        match self.find_run(id).await? {
            Some(run) => Ok(run),
            None => bail!(
                "there is no run in {}; `ralph run` starts one, and `ralph status --all` lists other projects'",
                self.project().await?.display()
            ),
        }
    }

    /// Like [`Self::require_run`], but a review or a finishing run that is over does not hide the run that it was
    /// of, and a review does not hide one that is live.
    pub async fn run_to_control(&self, id: Option<&RunId>) -> Result<RunStatus> {
        self.newest_unless_hiding(id, is_in_the_way).await
    }

    /// Like [`Self::run_to_control`], but always passes over a finishing run, for the run that did the work.
    pub async fn run_to_show(&self, id: Option<&RunId>) -> Result<RunStatus> {
        self.newest_unless_hiding(id, |newest, other| {
            newest.finish.is_some() || is_in_the_way(newest, other)
        })
        .await
    }

    /// Like [`Self::require_run`], but passes over reviews and finishing runs, which have no stories.
    pub async fn run_with_stories(&self, id: Option<&RunId>) -> Result<RunStatus> {
        self.newest_unless_hiding(id, |_, _| true).await
    }

    /// Returns what [`Self::run_with_stories`] would, given the project's `newest` run.
    pub async fn past_reviews(&self, newest: RunStatus) -> Result<RunStatus> {
        self.unless_hiding(newest, |_, _| true).await
    }

    /// Returns the newest run, unless that is a review or a finishing run which `hides` a run that did work.
    async fn newest_unless_hiding(
        &self,
        id: Option<&RunId>,
        hides: fn(&RunStatus, &RunStatus) -> bool,
    ) -> Result<RunStatus> {
        let run = self.require_run(id).await?;
        match id {
            Some(_) => Ok(run),
            None => self.unless_hiding(run, hides).await,
        }
    }

    async fn unless_hiding(
        &self,
        newest: RunStatus,
        hides: fn(&RunStatus, &RunStatus) -> bool,
    ) -> Result<RunStatus> {
        let does_work = |run: &RunStatus| !run.is_review && run.finish.is_none();
        if does_work(&newest) {
            return Ok(newest);
        }
        let other = self
            .project_runs()
            .await?
            .into_iter()
            .find(|run| match newest.finishes() {
                Some(finished) => run.id == *finished,
                None => does_work(run),
            });
        let Some(other) = other.filter(|other| hides(&newest, other)) else {
            return Ok(newest);
        };
        let kind = if newest.is_review {
            "review"
        } else {
            "finishing run"
        };
        output::aside(format!(
            "This is about run {}, and not the {kind} {}.",
            other.id, newest.id
        ));
        Ok(other)
    }

    /// Returns the live run that was last started or resumed, for when the executor cannot be asked.
    pub async fn latest_live_run(&self) -> Result<Option<RunId>> {
        self.blocking(|Self { home, .. }| {
            let live = home.run_ids().filter_map(|run| {
                Some((home.run_env(&run).metadata().ok()?.modified().ok()?, run))
            });
            Ok(live.max().map(|(_, run)| run))
        })
        .await
    }

    /// Returns the committee's status, or `None` while it is down.
    pub async fn committee(&self, run: Option<RunId>) -> Result<Option<CommitteeStatus>> {
        // The store is checked only so that the user learns if it was refused.
        let stored =
            || self.blocking(|client| ralph_committee::Archive::check(&client.home).map(|()| None));
        self.read(&GetCommitteeStatus(run), stored).await
    }

    /// Lists a run's patrols, oldest first.
    pub async fn patrols(&self, run: &RunId) -> Result<Vec<PatrolEntry>> {
        let stored = || self.stored_patrols(vec![run.clone()]);
        self.read(&ListPatrols(run.clone()), stored).await
    }

    async fn stored_patrols(&self, runs: Vec<RunId>) -> Result<Vec<PatrolEntry>> {
        self.blocking(move |client| {
            let mut patrols = Vec::new();
            if let Some(archive) = ralph_committee::Archive::open(&client.home)? {
                for run in runs {
                    patrols.extend(archive.patrols(&run)?);
                }
            }
            Ok(patrols)
        })
        .await
    }

    /// Lists the patrols of each of `runs` in turn, without opening the store for each.
    pub async fn all_patrols(&self, runs: Vec<RunId>) -> Result<Vec<PatrolEntry>> {
        let mut patrols = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            if self.pid(DaemonKind::Committee).is_none() {
                match self.stored_patrols(runs[index..].to_vec()).await {
                    Err(error) if is_busy(&error) => {}
                    stored => {
                        patrols.extend(stored?);
                        break;
                    }
                }
            }
            patrols.extend(self.patrols(run).await?);
        }
        Ok(patrols)
    }

    /// Lists votes and overrides, oldest first.
    pub async fn votes(&self, filter: VoteFilter) -> Result<Vec<VoteEntry>> {
        self.read(&ListVotes(filter.clone()), || {
            self.stored_votes(filter.clone())
        })
        .await
    }

    /// Returns one run's votes, oldest first.
    pub async fn votes_of(&self, run: &RunId) -> Result<Vec<VoteEntry>> {
        let filter = VoteFilter {
            runs: Some(vec![run.clone()]),
            ..VoteFilter::default()
        };
        self.votes(filter).await
    }

    /// Reads the vote log from its store, with what the journal has gained since the committee last read it.
    async fn stored_votes(&self, filter: VoteFilter) -> Result<Vec<VoteEntry>> {
        let archive = self.blocking(|client| ralph_committee::Archive::open(&client.home));
        let Some(archive) = archive.await? else {
            return Ok(Vec::new());
        };
        let runs = self.runs(Runs::All).await?;
        let mut unread = Vec::new();
        let visit = |record| unread.push(record);
        self.replay_all(&runs, archive.cursor(), visit).await?;
        unread.sort_by_key(|record| record.seq);
        self.blocking(move |_| archive.votes(&filter, &unread))
            .await
    }

    /// Tries the socket and the store in turn until one answers, since the daemon may be starting or leaving.
    pub(super) async fn read<T: From<R::Response>, R: Request, F: Future<Output = Result<T>>>(
        &self,
        request: &R,
        // Not `AsyncFn`, whose future the compiler cannot show to be `Send`.
        stored: impl Fn() -> F,
    ) -> Result<T> {
        let deadline = Instant::now() + DAEMON_TIMEOUT;
        loop {
            if let Some(answer) = self.unless_gone(R::TO, self.ask(request).await)? {
                return Ok(answer.into());
            }
            let in_time = Instant::now() < deadline;
            if self.pid(R::TO).is_none() {
                match stored().await {
                    Err(error) if in_time && is_busy(&error) => {}
                    answer => return answer,
                }
            } else if !in_time {
                return Err(self.describe_error(R::TO, socket::Error::TimedOut));
            }
            sleep(RETRY).await;
        }
    }
}

fn is_busy(error: &anyhow::Error) -> bool {
    matches!(store_error(error), Some(ralph_store::Error::Busy))
}

pub fn store_error(error: &anyhow::Error) -> Option<&ralph_store::Error> {
    error.chain().find_map(|cause| cause.downcast_ref())
}

/// Returns the one item whose id starts with `prefix`, which may leave out the id's `r-` or `v-`.
pub fn find_by_prefix<T>(
    mut items: Vec<T>,
    id: fn(&T) -> &str,
    prefix: &str,
    kind: &str,
    lister: &str,
) -> Result<T> {
    let fits = |id: &str| {
        id.starts_with(prefix) || id.get(2..).is_some_and(|rest| rest.starts_with(prefix))
    };
    items.retain(|item| fits(id(item)));
    if items.len() > 1 {
        let ids = text::first_few(&Vec::from_iter(items.iter().map(id)));
        bail!("`{prefix}` could be any of {ids}; give more of the id");
    }
    items
        .pop()
        .with_context(|| format!("there is no {kind} `{prefix}`; `{lister}` lists them"))
}

/// Whether `newest`, which is a review or a finishing run, only hides `other`.
fn is_in_the_way(newest: &RunStatus, other: &RunStatus) -> bool {
    let is_done = newest.state == RunState::Done
        && (newest.branch == other.branch || newest.finish.is_some());
    is_done || (newest.only_reads && newest.state.has_ended()) || !other.state.has_ended()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_must_fit_exactly_one_id() {
        let find = |prefix| {
            find_by_prefix(
                vec!["v-a1", "v-a2", "v-b1"],
                |id| id,
                prefix,
                "vote",
                "ralph votes",
            )
        };
        assert_eq!(
            [find("v-b").unwrap(), find("a2").unwrap()],
            ["v-b1", "v-a2"]
        );
        assert!(find("v-a").unwrap_err().to_string().contains("v-a1, v-a2"));
        assert!(
            find("c")
                .unwrap_err()
                .to_string()
                .contains("`ralph votes` lists them")
        );
    }
}
