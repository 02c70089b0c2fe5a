//! Reading the inbox, and leaving its items.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use ralph_ipc::DaemonKind;
use ralph_ipc::request::Runs;
use ralph_model::queue::QueueStatus;
use ralph_model::status::RunStatus;
use ralph_model::{RunId, text};
use tokio::sync::Mutex;

use super::{Client, find_by_prefix};
use crate::inbox::takeover::{self, Stories};
use crate::inbox::{self, Item, Surroundings};

/// The done stories of the runs that have been read, with their number in the status. The page asks often.
static DONE_STORIES: Mutex<BTreeMap<RunId, (usize, Stories)>> = Mutex::const_new(BTreeMap::new());

/// Whether each run's branch was merged, when git was last asked.
static MERGED: Mutex<BTreeMap<RunId, (Instant, bool)>> = Mutex::const_new(BTreeMap::new());
const MERGED_FOR: Duration = Duration::from_secs(30);

impl Client {
    /// Lists what needs a person, in every project, the most urgent first.
    pub async fn inbox(&self) -> Result<Vec<Item>> {
        let runs = self.runs(Runs::All).await?;
        self.whole_inbox(&runs, &self.queue(None).await?).await
    }

    /// The same, for a caller that has read all the runs and the whole queue.
    pub async fn whole_inbox(&self, runs: &[RunStatus], queue: &QueueStatus) -> Result<Vec<Item>> {
        let mut items = self.inbox_of(runs).await?;
        let is_held_up = self.is_held_up(queue);
        if is_held_up || !queue.needs.is_empty() {
            let projects = queue.needs.iter().map(|need| need.project.clone());
            let (projects, folder) = (projects.collect(), self.dismissals(None));
            let look = move |client: Self| {
                let down_since = is_held_up.then(|| client.last_stored());
                Ok((client.surroundings(&[folder], projects), down_since))
            };
            let (around, down_since) = self.blocking(look).await?;
            items.extend(inbox::queue::items(queue, down_since, &around));
            inbox::sort(&mut items);
        }
        Ok(items)
    }

    /// Returns when the executor last stored something. Blocking.
    fn last_stored(&self) -> Timestamp {
        let synced = ralph_store::last_sync(&self.home.store(DaemonKind::Executor));
        let synced = synced.and_then(|time| Timestamp::try_from(time).ok());
        synced.unwrap_or_else(Timestamp::now)
    }

    /// Lists the items of `runs` alone. They are newest first and have all the runs of their projects.
    pub async fn inbox_of(&self, runs: &[RunStatus]) -> Result<Vec<Item>> {
        let needy = runs.iter().filter(|run| inbox::has_needs(run));
        let places = needy.map(|run| (self.dismissals(Some(&run.id)), run.project.clone()));
        let (folders, projects): (Vec<_>, HashSet<_>) = places.unzip();
        if folders.is_empty() {
            return Ok(Vec::new());
        }
        let look = move |client: Self| Ok(client.surroundings(&folders, projects));
        let mut around = self.blocking(look).await?;
        for run in takeover::runs_to_read(runs) {
            let done = self.done_stories(run).await?;
            around.done.insert(run.id.clone(), done);
        }
        let mut items = inbox::items(runs, &around);
        for run in runs.iter().filter(|run| run.state.has_ended()) {
            let is_its = |item: &Item| item.is_about(&run.id) && !item.project_missing;
            if items.iter().any(is_its) && self.is_merged(run).await? {
                items
                    .iter_mut()
                    .filter(|it| is_its(it))
                    .for_each(Item::note_merged);
            }
        }
        Ok(items)
    }

    async fn is_merged(&self, run: &RunStatus) -> Result<bool> {
        let mut known = MERGED.lock().await;
        known.retain(|_, (at, _)| at.elapsed() < MERGED_FOR);
        if let Some((_, is_merged)) = known.get(&run.id) {
            return Ok(*is_merged);
        }
        let status = run.clone();
        // One project's broken repository must not hide the others' items. Its own command will name the fault.
        let look = move |client: Self| {
            Ok(matches!(
                ralph_executor::merged_into(&status, &client.env),
                Ok(Some(_))
            ))
        };
        let is_merged = self.blocking(look).await?;
        known.insert(run.id.clone(), (Instant::now(), is_merged));
        Ok(is_merged)
    }

    /// Takes the item whose id starts with `prefix` out of the inbox, and returns it. Nothing else changes.
    pub async fn dismiss(&self, prefix: &str) -> Result<Item> {
        let is_agent = self.blocking(|client| Ok(client.is_contained())).await?;
        ensure!(
            !is_agent,
            "an agent or a gate may not dismiss what is meant for a person"
        );
        ensure!(
            !prefix.trim().is_empty(),
            "the item's id is empty; `ralph inbox` lists the ids"
        );
        let prefix = text::line(prefix, 80);
        let items = self.inbox().await?;
        let item = find_by_prefix(items, |item| &item.id, &prefix, "item", "ralph inbox")?;
        let folder = self.dismissals(item.own_run());
        let file = folder.join(&item.id);
        self.blocking(move |_| {
            let written = fs::create_dir_all(folder).and_then(|()| fs::write(&file, ""));
            written.with_context(|| format!("cannot write {}", file.display()))
        })
        .await?;
        Ok(item)
    }

    /// Returns the folder with an empty file for each dismissed item of a run, or else of the queue, named by its id.
    fn dismissals(&self, run: Option<&RunId>) -> PathBuf {
        let owner = run.map_or_else(|| self.home.root().to_owned(), |run| self.home.run(run));
        owner.join("dismissed")
    }

    /// Blocking.
    fn surroundings(&self, dismissals: &[PathBuf], mut projects: HashSet<PathBuf>) -> Surroundings {
        let files = dismissals.iter().flat_map(fs::read_dir).flatten().flatten();
        let dismissed = files.flat_map(|file| file.file_name().into_string());
        let dismissed = dismissed.collect();
        projects.retain(|project| matches!(project.try_exists(), Ok(false)));
        Surroundings {
            mask: self.mask(),
            dismissed,
            missing_projects: projects,
            ..Surroundings::default()
        }
    }

    async fn done_stories(&self, run: &RunStatus) -> Result<Stories> {
        let mut known = DONE_STORIES.lock().await;
        if let Some((count, stories)) = known.get(&run.id)
            && *count == run.stories.done
        {
            return Ok(stories.clone());
        }
        let plan = self.history(run).await?.plan;
        let done = plan.stories.into_iter().filter(|story| story.done);
        let stories = Stories::new(done.map(|story| (story.id, story.title)).collect());
        known.insert(run.id.clone(), (run.stories.done, stories.clone()));
        Ok(stories)
    }
}
