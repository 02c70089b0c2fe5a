//! Server-sent events. Each is a whole part of the page, sent when it has changed.
//!
//! A feed asks the daemons only once its browser has taken the last answer, and holds nothing of theirs in
//! between. So a stalled browser costs nothing, and one that reconnects has missed nothing.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::Path;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use ralph_ipc::DaemonKind;
use ralph_ipc::request::Runs;
use ralph_model::RunId;
use ralph_model::queue::QueueStatus;
use ralph_model::status::{CommitteeStatus, RunStatus};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::run_cache::{FoldedRun, is_long};
use super::{Server, SharedServer, api, view};
use crate::client::{Unresponsive, allow_unresponsive};
use crate::exit::explain;
use crate::inbox::Item;
use crate::render::Clock;

const TICK: Duration = Duration::from_millis(400);
/// The vote log is long, so it is read less often unless the run or the open votes changed.
const VOTES_TICK: Duration = Duration::from_secs(2);
/// The queue may have thousands of items, so it is read less often too.
const QUEUE_TICK: Duration = Duration::from_secs(1);
/// Nothing changes in their stores while the daemons are down, so those are then left alone.
const IDLE_TICK: Duration = Duration::from_secs(30);
/// A daemon that takes longer than this over a question is shown as silent.
const PATIENCE: Duration = Duration::from_secs(5);
const RUNS_PREPARED: usize = 4;

/// Which run a feed is about, besides the inbox, the queue and the list of runs.
#[derive(Clone)]
enum Selection {
    /// None, in a feed that has yet to send the inbox.
    Inbox,
    NoRun,
    /// This project's newest, or else any project's, once there is one.
    Newest,
    Run(RunId),
}

pub async fn of_inbox(server: SharedServer) -> Response {
    open(server, Selection::Inbox)
}

pub async fn of_newest(server: SharedServer) -> Response {
    open(server, Selection::Newest)
}

pub async fn of_run(server: SharedServer, Path(run): Path<RunId>) -> Response {
    open(server, Selection::Run(run))
}

fn open(server: SharedServer, selection: Selection) -> Response {
    let (browser, mut events) = mpsc::channel(1);
    tokio::spawn(async move {
        let feed = || PageFeed {
            server: &server,
            browser: &browser,
            sent: HashMap::new(),
            daemons: Daemons::default(),
            queue: QueueStatus::default(),
            queue_read: None,
        };
        let (latest, changed) = watch::channel(None);
        // A long journal takes a while to fold, which must not keep the rest of the page waiting.
        tokio::select! {
            () = browser.closed() => {}
            () = feed().stream_status(selection, latest) => {}
            () = feed().stream_history(changed) => {}
        }
    });
    let stream = futures_util::stream::poll_fn(move |cx| events.poll_recv(cx));
    Sse::new(stream)
        .keep_alive(KeepAlive::default())
        .into_response()
}

struct PageFeed<'a> {
    server: &'a Arc<Server>,
    browser: &'a mpsc::Sender<Result<Event, Infallible>>,
    sent: HashMap<&'static str, Value>,
    daemons: Daemons,
    queue: QueueStatus,
    /// When the queue was last read, and which executor was up.
    queue_read: Option<(Instant, Option<u32>)>,
}

/// What the daemons last said, or that they said nothing.
#[derive(Default)]
struct Daemons {
    committee: Option<CommitteeStatus>,
    executor_silence: Option<Unresponsive>,
    committee_silence: Option<Unresponsive>,
}

impl Daemons {
    fn silence(&mut self, kind: DaemonKind) -> &mut Option<Unresponsive> {
        match kind {
            DaemonKind::Executor => &mut self.executor_silence,
            DaemonKind::Committee => &mut self.committee_silence,
        }
    }
}

/// When the vote log was last read, and the run's last record and the number of open votes at that time.
struct VotesRead {
    at: Instant,
    seq: u64,
    /// `None` while the committee is down.
    open_votes: Option<usize>,
}

impl PageFeed<'_> {
    async fn stream_status(
        mut self,
        mut selection: Selection,
        latest: watch::Sender<Option<RunStatus>>,
    ) {
        let mut votes_read = None;
        // The runs, and when they were read, if the daemons have been down since before that.
        let mut stored: Option<(Instant, Vec<RunStatus>)> = None;
        loop {
            let is_idle = self.server.client.both_daemons_are_down();
            stored.take_if(|(at, _)| !is_idle || at.elapsed() > IDLE_TICK);
            let polled = match &stored {
                // An item may still be dismissed, or a project moved.
                Some((_, runs)) => self.send_runs(runs, &mut selection).await.map(drop),
                None => {
                    let polled = self.poll(&mut selection, &mut votes_read, &latest).await;
                    polled.map(|runs| {
                        stored = runs.filter(|_| is_idle).map(|it| (Instant::now(), it))
                    })
                }
            };
            let error = polled.err().as_ref().map(explain);
            self.send("trouble", json!(error)).await;
            sleep(TICK).await;
        }
    }

    /// Sends the current state, and passes on the run that is shown. Returns the runs, if the executor has answered.
    async fn poll(
        &mut self,
        selection: &mut Selection,
        votes_read: &mut Option<VotesRead>,
        latest: &watch::Sender<Option<RunStatus>>,
    ) -> Result<Option<Vec<RunStatus>>> {
        let client = &self.server.client;
        let runs = client.runs(Runs::All);
        let runs = self.ask(DaemonKind::Executor, runs).await?;
        if runs.is_some() {
            self.read_queue().await?;
        }
        let run = match &runs {
            Some(runs) => self.send_runs(runs, selection).await?,
            None => latest.borrow().clone(),
        };
        let pass_on =
            || latest.send_if_modified(|known| std::mem::replace(known, run.clone()) != run);
        // The store admits one reader, so without an executor the votes would have to wait for a long fold.
        if client.pid(DaemonKind::Executor).is_some() {
            pass_on();
        }
        let sent = self.send_committee(run.as_ref(), votes_read).await;
        pass_on();
        sent.map(|()| runs)
    }

    async fn read_queue(&mut self) -> Result<()> {
        let client = &self.server.client;
        let executor = client.pid(DaemonKind::Executor);
        let is_fresh = |(at, from): (Instant, _)| from == executor && at.elapsed() <= QUEUE_TICK;
        if !self.queue_read.is_some_and(is_fresh)
            && let Some(queue) = self.ask(DaemonKind::Executor, client.queue(None)).await?
        {
            self.queue = queue;
            self.queue_read = Some((Instant::now(), executor));
        }
        Ok(())
    }

    async fn send_committee(
        &mut self,
        run: Option<&RunStatus>,
        votes_read: &mut Option<VotesRead>,
    ) -> Result<()> {
        let status = self.server.client.committee(run.map(|run| run.id.clone()));
        let status = self.ask(DaemonKind::Committee, status).await?;
        let has_answered = status.is_some();
        self.daemons.committee = status.flatten();
        self.send_daemons().await;
        match run {
            Some(run) if has_answered => self.send_votes(run, votes_read).await,
            _ => Ok(()),
        }
    }

    /// Returns a daemon's answer, or `None` if it gives none. The page is told as soon as the answer is late.
    async fn ask<T>(
        &mut self,
        kind: DaemonKind,
        question: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let mut question = pin!(question);
        let answer = match timeout(PATIENCE, &mut question).await {
            Ok(answer) => answer,
            Err(_) => {
                let pid = self.server.client.pid(kind);
                *self.daemons.silence(kind) = pid.map(|pid| Unresponsive { kind, pid });
                self.send_daemons().await;
                question.await
            }
        };
        let answer = allow_unresponsive(answer)?;
        *self.daemons.silence(kind) = answer.as_ref().err().copied();
        Ok(answer.ok())
    }

    async fn send_daemons(&mut self) {
        let words = |silence: Option<Unresponsive>| silence.map(|it| it.to_string());
        let daemons = json!({
            "executor": self.server.client.pid(DaemonKind::Executor), "committee": self.daemons.committee,
            "silence": {
                "executor": words(self.daemons.executor_silence), "committee": words(self.daemons.committee_silence),
            },
        });
        self.send("daemons", daemons).await;
    }

    /// Sends what follows from the statuses of the runs and the queue, and returns that of the selected run.
    async fn send_runs(
        &mut self,
        runs: &[RunStatus],
        selection: &mut Selection,
    ) -> Result<Option<RunStatus>> {
        let client = &self.server.client;
        let inbox = client.whole_inbox(runs, &self.queue).await?;
        self.send("runs", view::cards(runs, &inbox)).await;
        self.send("inbox", view::inbox(runs, &inbox)).await;
        let queue = view::queue(&self.queue, client.is_held_up(&self.queue));
        self.send("queue", queue).await;
        // After the inbox, so that an order never claims to have seen more than was shown.
        self.send("seen", view::seen(runs, &inbox)).await;
        let id = match selection.clone() {
            Selection::Inbox => {
                *selection = Selection::NoRun;
                self.prepare(runs, &inbox);
                return Ok(None);
            }
            Selection::NoRun => return Ok(None),
            Selection::Run(id) => Some(id),
            Selection::Newest => {
                let project = client.project().await?;
                let newest = runs.iter().find(|run| run.project == project);
                newest.or(runs.first()).map(|run| run.id.clone())
            }
        };
        let Some(run) = runs.iter().find(|run| Some(&run.id) == id.as_ref()) else {
            self.send("run", Value::Null).await;
            return Ok(None);
        };
        *selection = Selection::Run(run.id.clone());
        let is_missing = api::project_is_missing(run).await;
        let details = view::run(run, &inbox, is_missing, &Clock::system());
        self.send("run", details).await;
        self.send_output(run).await;
        Ok(Some(run.clone()))
    }

    /// Has the runs that are likeliest to be opened folded, while the inbox is being read.
    fn prepare(&self, runs: &[RunStatus], inbox: &[Item]) {
        let likeliest = view::by_attention(runs, inbox).into_iter();
        let likeliest = likeliest.map(|(run, _)| run).filter(|run| is_long(run));
        let likeliest = Vec::from_iter(likeliest.take(RUNS_PREPARED).cloned());
        let server = Arc::clone(self.server);
        tokio::spawn(async move {
            for run in likeliest {
                // If this fails, so does the run's own feed, which then says why.
                server.runs.fold(&server.client, &run).await.ok();
            }
        });
    }

    /// Sends the size of each log that is being written. The page fetches what it lacks of those that it shows.
    async fn send_output(&mut self, run: &RunStatus) {
        let mut outputs = Vec::new();
        for active in &run.active {
            let Some(step) = active.log else { continue };
            let log = tokio::fs::metadata(self.server.client.home.step_log(&run.id, step)).await;
            let size = log.map_or(0, |log| log.len());
            outputs.push(
                json!({"id": step, "story": active.story, "step": active.step, "size": size}),
            );
        }
        self.send("output", outputs.into()).await;
    }

    async fn send_votes(&mut self, run: &RunStatus, read: &mut Option<VotesRead>) -> Result<()> {
        let open_votes = self.daemons.committee.as_ref().map(|it| it.open_votes);
        let tick = open_votes.map_or(IDLE_TICK, |_| VOTES_TICK);
        let is_fresh = read.as_ref().is_some_and(|last| {
            last.seq == run.seq && last.open_votes == open_votes && last.at.elapsed() <= tick
        });
        if is_fresh {
            return Ok(());
        }
        let client = &self.server.client;
        let votes = client.votes_of(&run.id).await?;
        let rows = votes.iter().rev().map(view::vote_row).collect();
        self.send("votes", rows).await;
        let patrols = client.patrols(&run.id).await?;
        self.send("patrols", view::patrols(&patrols)).await;
        *read = Some(VotesRead {
            at: Instant::now(),
            seq: run.seq,
            open_votes,
        });
        Ok(())
    }

    async fn stream_history(mut self, mut latest: watch::Receiver<Option<RunStatus>>) {
        while latest.changed().await.is_ok() {
            let Some(run) = latest.borrow_and_update().clone() else {
                continue;
            };
            if !self.sent.contains_key("past")
                && self.server.runs.is_far_behind(&run).await
                && let Ok(recent) = FoldedRun::recent(&self.server.client, &run).await
            {
                let past = view::past(&run, &recent, &Clock::system());
                self.send("past", past).await;
            }
            let folded = self.server.runs.fold(&self.server.client, &run).await;
            match folded.map(|folded| view::past(&run, &folded, &Clock::system())) {
                Ok(past) => self.send("past", past).await,
                Err(error) => {
                    self.send("past", json!({"error": explain(&error)})).await;
                    sleep(VOTES_TICK).await;
                    latest.mark_changed();
                }
            }
        }
    }

    async fn send(&mut self, part: &'static str, value: Value) {
        if self.sent.get(part) != Some(&value) {
            let event = Event::default().event(part).data(value.to_string());
            // A browser that has gone ends the whole feed.
            self.browser.send(Ok(event)).await.ok();
            self.sent.insert(part, value);
        }
    }
}
