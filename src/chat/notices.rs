//! Forwarding the project's notices to the user who last sent a command.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use ralph_files::json;
use ralph_ipc::DaemonKind;
use ralph_ipc::request::Runs;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::{Record, RunId, text};
use ralph_notify::NoticeFilter;
use ralph_tasks::TaskFile;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::outbox::Outbox;
use super::replies;
use super::sent_messages::ShownRun;
use crate::client::Client;
use crate::{exit, output};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How much of each of a plan's files is sent.
const EXCERPT_BYTES: usize = 8_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscriber {
    pub user: String,
    pub room: String,
}

/// What outlasts a restart of the bot.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct SavedState {
    listener: Option<Subscriber>,
    /// The last record that has been checked for notices.
    after: u64,
    #[serde(rename = "sieves")]
    filters: BTreeMap<RunId, NoticeFilter>,
}

pub struct Forwarder<'a> {
    client: &'a Client,
    project: &'a Path,
    file: PathBuf,
    state: SavedState,
}

impl<'a> Forwarder<'a> {
    pub async fn open(
        client: &'a Client,
        project: &'a Path,
        bot: &str,
        users: &[String],
    ) -> Result<Self> {
        let name = format!("chat-{}.json", text::slug(bot));
        let file = client.home.root().join(name);
        let path = file.clone();
        let load = move |client: Client| {
            client.create_home()?;
            Ok(json::load(&path).unwrap_or_default())
        };
        let mut state: SavedState = client.blocking(load).await?;
        state.listener.take_if(|last| !users.contains(&last.user));
        if state.listener.is_none() {
            state.after = last_seq(&client.runs(Runs::Project(project.to_owned())).await?);
        }
        Ok(Self {
            client,
            project,
            file,
            state,
        })
    }

    pub fn listener(&self) -> Option<Subscriber> {
        self.state.listener.clone()
    }

    pub async fn run(
        mut self,
        listener: watch::Receiver<Option<Subscriber>>,
        outbox: &Outbox,
    ) -> Infallible {
        let mut was_up = true;
        let mut last_error = None;
        loop {
            let is_up = self.client.pid(DaemonKind::Executor).is_some();
            let listener = listener.borrow().clone();
            // Nothing happens while the executor is down, and its store is best left closed.
            if std::mem::replace(&mut was_up, is_up) || is_up || listener != self.state.listener {
                let error = self
                    .poll(listener, outbox)
                    .await
                    .err()
                    .as_ref()
                    .map(exit::explain);
                if let Some(message) = &error
                    && error != last_error
                {
                    output::warning(message);
                }
                last_error = error;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn poll(&mut self, listener: Option<Subscriber>, outbox: &Outbox) -> Result<()> {
        let client = self.client;
        let runs = client.runs(Runs::Project(self.project.into())).await?;
        let mut state = SavedState {
            listener,
            after: last_seq(&runs),
            filters: self.state.filters.clone(),
        };
        let mut messages = Vec::new();
        for run in runs.iter().rev().filter(|run| run.seq > self.state.after) {
            let filter = state.filters.entry(run.id.clone()).or_default();
            let mut notices = Vec::new();
            let visit = |record: Record| {
                notices.extend(filter.select_notice(&record, run).zip(Some(record.seq)))
            };
            client.replay(run, self.state.after, visit).await?;
            for (notice, seq) in notices {
                let mut view = ShownRun::of(client, run, seq).await?;
                view.subject.story.clone_from(&notice.story);
                let mut texts = Vec::new();
                if notice.state == Some(RunState::NeedsApproval) {
                    texts = plan_excerpts(client, run).await?;
                }
                texts.push(replies::notice(&notice));
                messages.extend(texts.into_iter().map(|text| (text, view.clone())));
            }
        }
        state
            .filters
            .retain(|_, filter| *filter != NoticeFilter::default());
        let is_worth_saving = !messages.is_empty() || state.listener != self.state.listener;
        self.state = state.clone();
        if let Some(Subscriber { room, .. }) = &state.listener {
            for (text, view) in messages {
                outbox.push(room, &text, Some(view));
            }
        }
        if is_worth_saving {
            let file = self.file.clone();
            client
                .blocking(move |_| Ok(json::save_private(&file, &state)?))
                .await
                .context("a restart of the bot may repeat its notices")?;
        }
        Ok(())
    }
}

/// Returns the files that are up for approval, since a phone cannot open the files.
pub async fn plan_excerpts(client: &Client, run: &RunStatus) -> Result<Vec<String>> {
    let root = run.project.clone();
    let files = run.to_approve.clone();
    let excerpt = move |file: &PathBuf| {
        let content = if file.ends_with("prd.json")
            && let Ok(tasks) = TaskFile::read(&root, file)
        {
            replies::stories(tasks.plan())
        } else {
            ralph_tasks::read_text(&root.join(file)).ok()?
        };
        let content = text::head(&content, EXCERPT_BYTES);
        Some(format!("{}\n\n{content}", file.display()))
    };
    let read = move |_| Ok(files.iter().filter_map(excerpt).collect());
    client.blocking(read).await
}

fn last_seq(runs: &[RunStatus]) -> u64 {
    runs.iter().map(|run| run.seq).max().unwrap_or_default()
}
