//! Reading the queue, and changing it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use ralph_ipc::request::{AddItem, ListQueue, RemoveItem, ResumeItem};
use ralph_ipc::{DaemonKind, random};
use ralph_model::queue::{NewItem, QueueStatus};
use ralph_model::{ItemId, text};

use super::{Client, find_by_prefix};
use crate::render;

impl Client {
    /// Returns the queue of the project with this root, or else all of it. A confined step sees none.
    pub async fn queue(&self, project: Option<PathBuf>) -> Result<QueueStatus> {
        if self.is_confined() {
            return Ok(QueueStatus::default());
        }
        let stored = || {
            let project = project.clone();
            self.blocking(move |client| {
                ralph_executor::Archive::last_queue(&client.home, project.as_deref())
            })
        };
        self.read(&ListQueue(project.clone()), stored).await
    }

    /// Returns the current project's queue or, if that is empty, the one of the `working_dir` that its ralph.yml names.
    pub async fn project_queue(&self) -> Result<QueueStatus> {
        let root = self.project().await?;
        let queue = self.queue(Some(root.clone())).await?;
        if !has_entries(&queue)
            && let Some(project) = self.configured_project(root).await?
        {
            return self.queue(Some(project)).await;
        }
        Ok(queue)
    }

    /// Whether `queue` has work that stands still, because the executor is down.
    pub fn is_held_up(&self, queue: &QueueStatus) -> bool {
        has_entries(queue) && queue.needs_daemons && self.pid(DaemonKind::Executor).is_none()
    }

    /// Puts `item` at the end of the queue.
    pub async fn add_item(&self, item: NewItem) -> Result<ItemId> {
        let request = AddItem {
            id: random::item_id(),
            item: Box::new(item),
            env: self.env_for_run()?,
        };
        self.ask_executor(&request, async || Ok(None)).await?;
        Ok(request.id)
    }

    /// Returns the id of the item or the followed pull request that starts with `prefix`, in any project.
    pub async fn find_item(&self, prefix: &str) -> Result<ItemId> {
        self.refuse_queue_to_agents().await?;
        let queue = self.queue(None).await?;
        let mut ids = Vec::from_iter(ids(&queue));
        ids.sort();
        ids.dedup();
        let prefix = text::line(prefix, 80);
        find_by_prefix(ids, |id| id.as_str(), &prefix, "item", "ralph queue --all").cloned()
    }

    /// Takes an item out of the queue, or stops following a pull request. Returns what was done.
    pub async fn remove_item(&self, prefix: &str) -> Result<String> {
        let id = self.find_item(prefix).await?;
        // An executor that has only just started may have begun the item's run.
        let queue = self.start_queue().await?;
        let is_gone = async || {
            let now = self.queue(None).await?;
            Ok(ids(&now).all(|other| *other != id).then_some(()))
        };
        self.ask_executor(&RemoveItem(id.clone()), is_gone).await?;
        Ok(render::queue::removed(&queue, &id))
    }

    /// Has an item go on now, with this process's environment. Returns what was done.
    pub async fn resume_item(&self, prefix: &str) -> Result<String> {
        let request = ResumeItem {
            id: self.find_item(prefix).await?,
            env: self.env_for_run()?,
        };
        self.ask_executor(&request, async || Ok(None)).await?;
        Ok(format!("resumed {}", request.id))
    }

    /// Starts the daemons if the queue has work. Returns what was done.
    pub async fn resume_queue(&self) -> Result<&'static str> {
        self.refuse_queue_to_agents().await?;
        let queue = self.queue(None).await?;
        if self.is_held_up(&queue) {
            self.start_queue().await?;
            Ok("started the daemons, and the queue goes on")
        } else if !has_entries(&queue) {
            Ok("the queue is empty, so no daemon is needed for it")
        } else if queue.needs_daemons {
            Ok("the daemons are up, and the queue goes on")
        } else {
            Ok("nothing in the queue can go on by itself; `ralph inbox` has what it needs")
        }
    }

    /// Starts the executor if it is down, and returns its whole queue.
    async fn start_queue(&self) -> Result<QueueStatus> {
        self.ask_executor(&ListQueue(None), async || Ok(None)).await
    }

    /// The executor refuses an agent's orders itself, but these begin with what any process may do.
    async fn refuse_queue_to_agents(&self) -> Result<()> {
        let is_agent = self.blocking(|client| Ok(client.is_contained())).await?;
        ensure!(!is_agent, "an agent or a gate cannot control the queue");
        Ok(())
    }
}

/// Whether the queue has an item, or follows a pull request.
pub fn has_entries(queue: &QueueStatus) -> bool {
    ids(queue).next().is_some()
}

fn ids(queue: &QueueStatus) -> impl Iterator<Item = &ItemId> {
    let pulls = queue.pull_requests.iter().map(|pull| &pull.id);
    queue.items.iter().map(|item| &item.id).chain(pulls)
}
