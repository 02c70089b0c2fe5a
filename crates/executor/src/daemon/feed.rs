//! Sending the journal to a follower, each at its own pace, so that a slow one holds up nobody.

use std::sync::Arc;

use anyhow::Result;
use ralph_ipc::request::Feed;
use ralph_ipc::socket::Connection;
use ralph_model::RunId;

use super::Daemon;
use crate::blocking;

/// What the main loop sends to every follower: its heartbeat, and that it is shutting down.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pulse {
    pub beats: u64,
    pub goodbye: bool,
}

pub async fn follow(
    daemon: &Arc<Daemon>,
    client: &mut Connection,
    run: Option<RunId>,
    after: u64,
) -> Result<()> {
    let mut synced = daemon.shared.journal.synced();
    let mut pulse = daemon.pulse.subscribe();
    let mut cursor = after;
    let mut beats = None;
    loop {
        // Read first, so that whatever was synced before a goodbye is sent before it.
        let latest = *pulse.borrow_and_update();
        let head = *synced.borrow_and_update();
        while cursor < head {
            let shared = daemon.shared.clone();
            let run = run.clone();
            let mut page =
                blocking(move || shared.journal.archive.records(run.as_ref(), cursor)).await?;
            page.retain(|record| record.seq <= head);
            cursor = page.last().map_or(head, |record| record.seq);
            for record in page {
                client.send(&Feed::Record(Box::new(record))).await?;
            }
        }
        if latest.goodbye {
            return Ok(client.send(&Feed::Goodbye).await?);
        }
        if beats.replace(latest.beats) != Some(latest.beats) {
            client.send(&Feed::Beat).await?;
        }
        tokio::select! {
            changed = synced.changed() => changed?,
            changed = pulse.changed() => changed?,
            // A follower sends nothing more, so this means that it has disconnected.
            _ = client.receive() => return Ok(()),
        }
    }
}
