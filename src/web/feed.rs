//! Server-sent events. Each is a whole part of the page, sent when it has changed.
//!
//! A feed asks the daemons only once its browser has taken the last answer, and holds nothing of theirs in
//! between. So a stalled browser costs nothing, and one that reconnects has missed nothing.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::{Path, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use ralph_ipc::DaemonKind;
use ralph_ipc::request::Runs;
use ralph_model::RunId;
use ralph_model::status::RunStatus;
use ralph_model::vote::VoteFilter;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::run_cache::Journal;
use super::{Site, api, view};
use crate::client::unless_silent;
use crate::exit::explain;
use crate::render::Clock;

const TICK: Duration = Duration::from_millis(400);
/// The vote log is long, so unless there is a sign of news it is read less often.
const VOTES_TICK: Duration = Duration::from_secs(2);
/// Nothing changes while both daemons are down, so their stores are left alone.
const IDLE_TICK: Duration = Duration::from_secs(30);
const LIVE_OUTPUT_BYTES: u64 = 16 << 10;

pub async fn of_newest(State(site): State<Arc<Site>>) -> Response {
    open(site, None)
}

pub async fn of_run(State(site): State<Arc<Site>>, Path(run): Path<RunId>) -> Response {
    open(site, Some(run))
}

fn open(site: Arc<Site>, run: Option<RunId>) -> Response {
    let (browser, mut events) = mpsc::channel(1);
    tokio::spawn(async move {
        let feed = || Feed {
            site: &site,
            browser: &browser,
            sent: HashMap::new(),
        };
        let (latest, changed) = watch::channel(None);
        // A long journal takes a while to fold, which must not keep the rest of the page waiting.
        tokio::select! {
            () = browser.closed() => {}
            () = feed().tell_present(run, latest) => {}
            () = feed().tell_past(changed) => {}
        }
    });
    let stream = futures_util::stream::poll_fn(move |cx| events.poll_recv(cx));
    Sse::new(stream)
        .keep_alive(KeepAlive::default())
        .into_response()
}

struct Feed<'a> {
    site: &'a Site,
    browser: &'a mpsc::Sender<Result<Event, Infallible>>,
    sent: HashMap<&'static str, Value>,
}

/// When the vote log was last read, and the run's last record and the number of open votes at that time.
type VotesRead = Option<(Instant, (u64, usize))>;

impl Feed<'_> {
    async fn tell_present(
        mut self,
        mut wanted: Option<RunId>,
        latest: watch::Sender<Option<RunStatus>>,
    ) {
        let mut votes_read = None;
        loop {
            let was_down = self.is_down();
            let looked = self.look(&mut wanted, &mut votes_read).await;
            self.send("trouble", json!(looked.as_ref().err().map(explain)))
                .await;
            let idle_until = Instant::now()
                + if was_down && looked.is_ok() {
                    IDLE_TICK
                } else {
                    TICK
                };
            if let Ok(run) = looked {
                latest.send_if_modified(|known| std::mem::replace(known, run) != *known);
            }
            sleep(TICK).await;
            while self.is_down() && Instant::now() < idle_until {
                sleep(TICK).await;
            }
        }
    }

    /// Sends how things stand, and returns the run that is shown.
    async fn look(
        &mut self,
        wanted: &mut Option<RunId>,
        read: &mut VotesRead,
    ) -> Result<Option<RunStatus>> {
        let client = &self.site.client;
        let runs = client.runs(Runs::All).await?;
        if wanted.is_none() {
            let project = client.project().await?;
            *wanted = runs
                .iter()
                .find(|run| run.project == project)
                .or(runs.first())
                .map(|run| run.id.clone());
        }
        self.send("runs", runs.iter().map(view::card).collect())
            .await;
        let run = runs
            .into_iter()
            .find(|run| Some(&run.id) == wanted.as_ref());
        self.send(
            "run",
            json!(run.as_ref().map(|run| view::run(run, &Clock::system()))),
        )
        .await;
        if let Some(run) = &run {
            self.send_output(run).await?;
        }

        let committee = unless_silent(
            client
                .committee(run.as_ref().map(|run| run.id.clone()))
                .await,
        )?;
        let status = committee.as_ref().ok().and_then(Option::as_ref);
        let silence = committee.as_ref().err().map(ToString::to_string);
        let executor = client.pid(DaemonKind::Executor);
        self.send(
            "daemons",
            json!({"executor": executor, "committee": status, "silence": silence}),
        )
        .await;

        let Some(shown) = run.as_ref().filter(|_| silence.is_none()) else {
            return Ok(run);
        };
        let signs = (shown.seq, status.map_or(0, |status| status.open_votes));
        if status.is_none()
            || read.is_none_or(|(at, then)| then != signs || at.elapsed() > VOTES_TICK)
        {
            let filter = VoteFilter {
                runs: Some(vec![shown.id.clone()]),
                ..VoteFilter::default()
            };
            self.send(
                "votes",
                client
                    .votes(filter)
                    .await?
                    .iter()
                    .rev()
                    .map(view::vote_row)
                    .collect(),
            )
            .await;
            self.send("patrols", view::patrols(&client.patrols(&shown.id).await?))
                .await;
            *read = Some((Instant::now(), signs));
        }
        Ok(run)
    }

    async fn send_output(&mut self, run: &RunStatus) -> Result<()> {
        let mut outputs = Vec::new();
        for active in &run.active {
            let Some(step) = active.log else { continue };
            let text = api::log_tail(&self.site.client, &run.id, step, LIVE_OUTPUT_BYTES).await?;
            outputs.push(
                json!({"id": step, "story": active.story, "step": active.step, "text": text}),
            );
        }
        self.send("output", outputs.into()).await;
        Ok(())
    }

    async fn tell_past(mut self, mut latest: watch::Receiver<Option<RunStatus>>) {
        while latest.changed().await.is_ok() {
            let Some(run) = latest.borrow_and_update().clone() else {
                continue;
            };
            if !self.sent.contains_key("past")
                && self.site.journals.is_far_behind(&run).await
                && let Ok(glimpse) = Journal::glimpse(&self.site.client, &run).await
            {
                self.send("past", view::past(&run, &glimpse, &Clock::system()))
                    .await;
            }
            let journal = self.site.journals.of(&self.site.client, &run).await;
            match journal.map(|journal| view::past(&run, &journal, &Clock::system())) {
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
            // A browser that has gone ends the whole feed.
            self.browser
                .send(Ok(Event::default().event(part).data(value.to_string())))
                .await
                .ok();
            self.sent.insert(part, value);
        }
    }

    fn is_down(&self) -> bool {
        DaemonKind::BOTH
            .into_iter()
            .all(|role| self.site.client.pid(role).is_none())
    }
}
