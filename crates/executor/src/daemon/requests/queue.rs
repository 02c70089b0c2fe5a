//! The requests that are for the queue.

use anyhow::Result;
use ralph_ipc::request::{AddItem, GetQueuedFinish, ListQueue, OpenPull, RemoveItem, ResumeItem};
use ralph_model::queue::{QueueStatus, QueuedFinish};

use super::Handler;
use crate::daemon::queue_host::QueueHost;

impl Handler {
    pub(super) async fn list_queue(self, ListQueue(project): ListQueue) -> Result<QueueStatus> {
        self.daemon.queue.status(project).await
    }

    pub(super) async fn add_item(self, AddItem { id, item, env }: AddItem) -> Result<()> {
        let host = QueueHost(self.daemon.clone());
        self.daemon.queue.add(host, id, *item, env).await
    }

    pub(super) async fn remove_item(self, RemoveItem(id): RemoveItem) -> Result<()> {
        self.daemon.queue.remove(id).await
    }

    pub(super) async fn resume_item(self, ResumeItem { id, env }: ResumeItem) -> Result<()> {
        self.daemon.queue.resume(id, env).await
    }

    pub(super) async fn open_pull(self, OpenPull { id, run, base, env }: OpenPull) -> Result<()> {
        let host = QueueHost(self.daemon.clone());
        self.daemon.queue.open_pull(host, id, run, base, env).await
    }

    pub(super) async fn queued_finish(
        self,
        GetQueuedFinish(run): GetQueuedFinish,
    ) -> Result<QueuedFinish> {
        self.daemon.queue.queued_finish(run).await
    }
}
