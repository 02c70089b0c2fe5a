//! A run's records as they are written, across any number of restarts of the executor.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::Stream;
use ralph_ipc::request::{Feed, Follow};
use ralph_ipc::socket::{self, Connection};
use ralph_ipc::{DaemonKind, daemon};
use ralph_model::status::Ending;
use ralph_model::{Event, Record, RunId};
use tokio::time::{Instant, sleep};

use super::{Client, RETRY};

/// How long both daemons may be down before the follower assumes that nobody will start them.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

pub struct Follower<'a> {
    client: &'a Client,
    run: RunId,
    after: u64,
    connection: Option<Connection>,
    /// Records that were read from the store while the executor was down.
    backlog: VecDeque<Record>,
    /// Whether systemd was last seen keeping the daemons, and so will bring them back.
    managed: bool,
}

impl<'a> Follower<'a> {
    pub fn new(client: &'a Client, run: &RunId, after: u64) -> Self {
        Self {
            client,
            run: run.clone(),
            after,
            connection: None,
            backlog: VecDeque::new(),
            managed: daemon::is_managed(&client.home),
        }
    }

    pub async fn next(&mut self) -> Result<Record> {
        let record = loop {
            if let Some(record) = self.backlog.pop_front() {
                break record;
            }
            let Some(connection) = &mut self.connection else {
                self.reconnect().await?;
                continue;
            };
            let received = connection.receive().await;
            match self.client.unless_gone(DaemonKind::Executor, received)? {
                Some(Feed::Record(record)) => break *record,
                Some(Feed::Beat) => {}
                Some(Feed::Goodbye) | None => self.connection = None,
            }
        };
        self.after = record.seq;
        Ok(record)
    }

    /// Waits for the run to end.
    pub async fn ending(mut self) -> Result<Ending> {
        loop {
            if let Event::RunEnded(ending) = self.next().await?.event {
                return Ok(ending);
            }
        }
    }

    /// Returns the records as a stream, which can be raced against a timer without forgetting how long the daemons were down.
    pub fn into_stream(self) -> impl Stream<Item = Result<Record>> {
        futures_util::stream::unfold(self, |mut follower| async {
            Some((follower.next().await, follower))
        })
    }

    /// Returns once there is a connection or a backlog.
    async fn reconnect(&mut self) -> Result<()> {
        let mut down_since = None;
        loop {
            sleep(RETRY).await;
            match self.subscribe().await {
                Ok(connection) => {
                    self.connection = Some(connection);
                    self.managed = daemon::is_managed(&self.client.home);
                    return Ok(());
                }
                Err(error) if error.is_gone() || matches!(error, socket::Error::TimedOut) => {}
                Err(error) => return Err(self.client.describe_error(DaemonKind::Executor, error)),
            }
            self.managed |= daemon::is_managed(&self.client.home);
            if !self.client.both_daemons_are_down() {
                down_since = None;
            } else if down_since.is_none() {
                down_since = Some(Instant::now());
                self.backlog = self.client.page(Some(&self.run), self.after).await?.into();
                if !self.backlog.is_empty() {
                    return Ok(());
                }
            } else if !self.managed
                && down_since.is_some_and(|since| since.elapsed() > GIVE_UP_AFTER)
            {
                // If they exited because a store was refused, this fails with that cause.
                self.client.committee(None).await?;
                let run = &self.run;
                bail!(
                    "run {run} is interrupted: both daemons are down. `ralph resume --run {run}` continues it"
                );
            }
            sleep(4 * RETRY).await;
        }
    }

    async fn subscribe(&self) -> Result<Connection, socket::Error> {
        let mut connection = self.client.open(DaemonKind::Executor).await?;
        connection
            .ask(&Follow {
                run: Some(self.run.clone()),
                after: self.after,
            })
            .await?;
        Ok(connection)
    }
}
