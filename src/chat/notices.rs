//! Passing on the project's notices to whoever spoke last.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use ralph_ipc::DaemonKind;
use ralph_ipc::request::Runs;
use ralph_model::status::{RunStatus, State};
use ralph_model::{RunId, text};
use ralph_notify::Sieve;
use ralph_tasks::TaskFile;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::sent_messages::View;
use super::{Outbox, replies};
use crate::client::Client;
use crate::{exit, output};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Of each file of a plan.
const EXCERPT_BYTES: usize = 8_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listener {
    pub user: String,
    pub room: String,
}

/// What outlasts a restart of the bot.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Memory {
    listener: Option<Listener>,
    /// The last record that has been looked at.
    after: u64,
    sieves: BTreeMap<RunId, Sieve>,
}

pub struct Herald<'a> {
    client: &'a Client,
    project: &'a Path,
    file: PathBuf,
    memory: Memory,
}

impl<'a> Herald<'a> {
    pub async fn open(
        client: &'a Client,
        project: &'a Path,
        bot: &str,
        users: &[String],
    ) -> Result<Self> {
        let file = client
            .home
            .root()
            .join(format!("chat-{}.json", text::slug(bot)));
        let stored = file.clone();
        let stored = client.blocking(move |Client { home, .. }| {
            home.create()
                .with_context(|| format!("cannot use {}", home.root().display()))?;
            Ok(fs::read(stored)
                .ok()
                .and_then(|bytes| serde_json::from_slice::<Memory>(&bytes).ok()))
        });
        let mut memory = stored.await?.unwrap_or_default();
        memory
            .listener
            .take_if(|listener| !users.contains(&listener.user));
        if memory.listener.is_none() {
            memory.after = latest(&client.runs(Runs::Project(project.to_owned())).await?);
        }
        Ok(Self {
            client,
            project,
            file,
            memory,
        })
    }

    pub fn listener(&self) -> Option<Listener> {
        self.memory.listener.clone()
    }

    pub async fn announce(
        mut self,
        listener: watch::Receiver<Option<Listener>>,
        outbox: &Outbox,
    ) -> Infallible {
        let mut was_up = true;
        let mut complaint = None;
        loop {
            let is_up = self.client.pid(DaemonKind::Executor).is_some();
            let listener = listener.borrow().clone();
            // Nothing happens while the executor is down, and its store is best left closed.
            if std::mem::replace(&mut was_up, is_up) || is_up || listener != self.memory.listener {
                let trouble = self
                    .look(listener, outbox)
                    .await
                    .err()
                    .map(|error| exit::explain(&error));
                trouble
                    .iter()
                    .filter(|_| trouble != complaint)
                    .for_each(|why| output::warning(why));
                complaint = trouble;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn look(&mut self, listener: Option<Listener>, outbox: &Outbox) -> Result<()> {
        let runs = self
            .client
            .runs(Runs::Project(self.project.to_owned()))
            .await?;
        let mut memory = Memory {
            listener,
            after: latest(&runs),
            sieves: self.memory.sieves.clone(),
        };
        let mut news = Vec::new();
        for run in runs.iter().rev().filter(|run| run.seq > self.memory.after) {
            let sieve = memory.sieves.entry(run.id.clone()).or_default();
            let mut notices = Vec::new();
            self.client
                .replay(run, self.memory.after, |record| {
                    notices.extend(sieve.sift(&record, run).zip(Some(record.seq)))
                })
                .await?;
            for (notice, seq) in notices {
                let view = View::of(self.client, run, seq).await?;
                let mut texts = Vec::new();
                if notice.state == Some(State::NeedsApproval) {
                    texts = plan_of(self.client, run).await?;
                }
                texts.push(replies::notice(&notice));
                news.extend(texts.into_iter().map(|text| (text, view.clone())));
            }
        }
        memory.sieves.retain(|_, sieve| *sieve != Sieve::default());
        let is_worth_saving = !news.is_empty() || memory.listener != self.memory.listener;
        self.memory = memory.clone();
        if let Some(Listener { room, .. }) = &memory.listener {
            news.iter()
                .for_each(|(text, view)| outbox.show(room, text, Some(view.clone())));
        }
        if is_worth_saving {
            let file = self.file.clone();
            let saved = self
                .client
                .blocking(move |_| Ok(ralph_notify::save(&file, &memory)?))
                .await;
            saved.context("a restart of the bot may repeat its news")?;
        }
        Ok(())
    }
}

/// What is up for approval, since a phone cannot open the files.
pub async fn plan_of(client: &Client, run: &RunStatus) -> Result<Vec<String>> {
    let root = run.project.clone();
    let files = run.to_approve.clone();
    let show = move |file: &PathBuf| {
        let is_stories = file.ends_with("prd.json");
        let stories = is_stories
            .then(|| TaskFile::read(&root, file).ok())
            .flatten();
        let content = stories.map(|stories| replies::stories(stories.plan()));
        let content = content.or_else(|| ralph_tasks::read_text(&root.join(file)).ok())?;
        Some(format!(
            "{}\n\n{}",
            file.display(),
            text::head(&content, EXCERPT_BYTES)
        ))
    };
    client
        .blocking(move |_| Ok(files.iter().filter_map(show).collect()))
        .await
}

fn latest(runs: &[RunStatus]) -> u64 {
    runs.iter().map(|run| run.seq).max().unwrap_or_default()
}
