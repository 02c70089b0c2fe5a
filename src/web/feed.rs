//! Server-sent events. Each is a whole part of the page, sent when it has changed.
//!
//! A feed asks the daemons only once its browser has taken the last answer, and holds nothing of theirs in
//! between. So a stalled browser costs nothing, and one that reconnects has missed nothing.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use axum::extract::Path;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use ralph_ipc::DaemonKind;
use ralph_ipc::request::Runs;
use ralph_model::RunId;
use ralph_model::status::RunStatus;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::run_cache::FoldedRun;
use super::{Server, SharedServer, api, view};
use crate::client::allow_unresponsive;
use crate::exit::explain;
use crate::render::Clock;

const TICK: Duration = Duration::from_millis(400);
/// The vote log is long, so it is read less often unless the run or the open votes changed.
const VOTES_TICK: Duration = Duration::from_secs(2);
/// Nothing changes while both daemons are down, so their stores are left alone.
const IDLE_TICK: Duration = Duration::from_secs(30);
const LIVE_OUTPUT_BYTES: u64 = 16 << 10;

/// Streams the page of the run that the path names, or else of the newest.
pub async fn open(server: SharedServer, run: Option<Path<RunId>>) -> Response {
    let (browser, mut events) = mpsc::channel(1);
    tokio::spawn(async move {
        let feed = || PageFeed {
            server: &server,
            browser: &browser,
            sent: HashMap::new(),
        };
        let (latest, changed) = watch::channel(None);
        // A long journal takes a while to fold, which must not keep the rest of the page waiting.
        tokio::select! {
            () = browser.closed() => {}
            () = feed().stream_status(run.map(|Path(run)| run), latest) => {}
            () = feed().stream_history(changed) => {}
        }
    });
    let stream = futures_util::stream::poll_fn(move |cx| events.poll_recv(cx));
    Sse::new(stream)
        .keep_alive(KeepAlive::default())
        .into_response()
}

struct PageFeed<'a> {
    server: &'a Server,
    browser: &'a mpsc::Sender<Result<Event, Infallible>>,
    sent: HashMap<&'static str, Value>,
}

/// When the vote log was last read, and the run's last record and the number of open votes at that time.
struct VotesRead {
    at: Instant,
    seq: u64,
    open_votes: usize,
}

impl PageFeed<'_> {
    async fn stream_status(
        mut self,
        mut selected: Option<RunId>,
        latest: watch::Sender<Option<RunStatus>>,
    ) {
        let mut votes_read = None;
        loop {
            let was_down = self.is_down();
            let polled = self.poll(&mut selected, &mut votes_read).await;
            let error = polled.as_ref().err().map(explain);
            self.send("trouble", json!(error)).await;
            let is_idle = was_down && polled.is_ok();
            let idle_until = Instant::now() + if is_idle { IDLE_TICK } else { TICK };
            if let Ok(run) = polled {
                latest.send_if_modified(|known| std::mem::replace(known, run) != *known);
            }
            sleep(TICK).await;
            while self.is_down() && Instant::now() < idle_until {
                sleep(TICK).await;
            }
        }
    }

    /// Sends the current state, and returns the run that is shown.
    async fn poll(
        &mut self,
        selected: &mut Option<RunId>,
        read: &mut Option<VotesRead>,
    ) -> Result<Option<RunStatus>> {
        let client = &self.server.client;
        let runs = client.runs(Runs::All).await?;
        if selected.is_none() {
            let project = client.project().await?;
            let newest = runs.iter().find(|run| run.project == project);
            *selected = newest.or(runs.first()).map(|run| run.id.clone());
        }
        let cards = runs.iter().map(view::card).collect();
        self.send("runs", cards).await;
        let run = runs
            .into_iter()
            .find(|run| Some(&run.id) == selected.as_ref());
        let details = run.as_ref().map(|run| view::run(run, &Clock::system()));
        self.send("run", json!(details)).await;
        if let Some(run) = &run {
            self.send_output(run).await?;
        }

        let id = run.as_ref().map(|run| run.id.clone());
        let committee = allow_unresponsive(client.committee(id).await)?;
        let status = committee.as_ref().ok().and_then(Option::as_ref);
        let silence = committee.as_ref().err().map(ToString::to_string);
        let executor = client.pid(DaemonKind::Executor);
        let daemons = json!({"executor": executor, "committee": status, "silence": silence});
        self.send("daemons", daemons).await;

        let Some(shown) = run.as_ref().filter(|_| silence.is_none()) else {
            return Ok(run);
        };
        let seq = shown.seq;
        let open_votes = status.map_or(0, |status| status.open_votes);
        let is_fresh = read.as_ref().is_some_and(|last| {
            last.seq == seq && last.open_votes == open_votes && last.at.elapsed() <= VOTES_TICK
        });
        if status.is_none() || !is_fresh {
            let votes = client.votes_of(&shown.id).await?;
            let rows = votes.iter().rev().map(view::vote_row).collect();
            self.send("votes", rows).await;
            let patrols = client.patrols(&shown.id).await?;
            self.send("patrols", view::patrols(&patrols)).await;
            *read = Some(VotesRead {
                at: Instant::now(),
                seq,
                open_votes,
            });
        }
        Ok(run)
    }

    async fn send_output(&mut self, run: &RunStatus) -> Result<()> {
        let mut outputs = Vec::new();
        for active in &run.active {
            let Some(step) = active.log else { continue };
            let text = api::log_tail(&self.server.client, &run.id, step, LIVE_OUTPUT_BYTES).await?;
            outputs.push(
                json!({"id": step, "story": active.story, "step": active.step, "text": text}),
            );
        }
        self.send("output", outputs.into()).await;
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

    fn is_down(&self) -> bool {
        self.server.client.both_daemons_are_down()
    }
}
