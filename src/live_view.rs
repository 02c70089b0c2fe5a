//! Showing a run in the terminal as it happens, for `run`, `watch` and `demo`.

mod progress_bar;

use std::collections::{BTreeMap, VecDeque};
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use console::{style, truncate_str};
use futures_util::StreamExt;
use ralph_ipc::request::{ListRuns, Runs};
use ralph_ipc::socket;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::{Event, LaneId, Record, RunId, StepId, text};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use self::progress_bar::Bar;
use crate::client::{Client, Follower};
use crate::exit::Exit;
use crate::log_tail::LogTail;
use crate::output;
use crate::render::status::RunFlag;
use crate::render::{self, Clock, last, launch, status};
use crate::report::Lanes;

/// How often logs and the bar are refreshed.
pub const TICK: Duration = Duration::from_millis(200);
/// A status can change without a record, as when the committee falls silent.
const MAX_STATUS_AGE: Duration = Duration::from_secs(2);
/// At most this much of an agent's log is read in a tick, and this many tool calls shown.
const MAX_LOG_BYTES: u64 = 32 << 10;
const MAX_TOOL_CALLS: usize = 8;
/// How many earlier lines someone who joins a run is shown.
const RECAP_LINES: usize = 10;

pub struct LiveView<'a> {
    client: &'a Client,
    run: RunId,
    /// The last record that was observed.
    seen: u64,
    lanes: Lanes,
    /// The logs of the agents that are at work.
    turns: BTreeMap<LaneId, LogTail>,
    bar: Bar,
    /// What the bar shows, and when the executor was last asked for it.
    status: Option<RunStatus>,
    asked: Instant,
}

impl<'a> LiveView<'a> {
    /// Makes a view that shows the run from the record after `seen`.
    pub fn new(client: &'a Client, run: RunId, seen: u64) -> Self {
        Self {
            client,
            run,
            seen,
            lanes: Lanes::default(),
            turns: BTreeMap::new(),
            bar: Bar::new(&client.env),
            status: None,
            asked: Instant::now(),
        }
    }

    /// Makes a view of a run that is under way, and prints the run's opening and last few lines.
    pub async fn join(client: &'a Client, run: &RunStatus) -> Result<Self> {
        let mut view = Self::new(client, run.id.clone(), 0);
        let mut launched = None;
        let mut recap = VecDeque::new();
        let clock = Clock::system();
        let recall = |record: Record| {
            recap.extend(view.observe(&record, &clock));
            recap.drain(..recap.len().saturating_sub(RECAP_LINES));
            match (record.event, &mut launched) {
                (Event::RunCreated(launch), _) => launched = Some(launch),
                (Event::RunConfigured { settings }, Some(launch)) => launch.settings = *settings,
                _ => {}
            }
        };
        client.replay(run, 0, recall).await?;
        launched.iter().for_each(|launch| view.show_opening(launch));
        recap.iter().for_each(|line| view.bar.say(line));
        Ok(view)
    }

    /// Shows the run until it next ends, and returns how. If this is cancelled, it can be called again and misses nothing.
    pub async fn follow(&mut self) -> Result<RunState> {
        let mut records = pin!(Follower::new(self.client, &self.run, self.seen).into_stream());
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(record) = records.next() => {
                    let record = record?;
                    self.show(&record);
                    if let Event::RunEnded(ending) = record.event {
                        return Ok(ending.state);
                    }
                }
                _ = ticks.tick() => {
                    self.show_tool_calls(|_| false);
                    self.refresh_bar().await;
                }
            }
        }
    }

    /// Shows the run until it ends, and then its summary.
    pub async fn follow_to_end(mut self) -> Result<Exit> {
        let state = self.follow().await?;
        self.end(state).await
    }

    /// Closes the view of a run that has ended in `state`, and returns the exit code for that.
    pub async fn end(self, state: RunState) -> Result<Exit> {
        self.close().await.map(|()| Exit::of(state))
    }

    pub fn say(&self, line: &str) {
        self.bar.say(line);
    }

    /// Removes the bar and prints the run's summary.
    pub async fn close(self) -> Result<()> {
        drop(self.bar);
        output::say("");
        summarise(self.client, &self.client.status(&self.run).await?).await
    }

    fn show_opening(&self, launch: &ralph_model::event::Launch) {
        let title = format!("Run {}", self.run);
        let opening = launch::opening(&title, launch, output::width());
        self.bar.say(&(opening + "\n"));
    }

    fn show(&mut self, record: &Record) {
        if let Event::RunCreated(launch) = &record.event {
            self.show_opening(launch);
        }
        if self.turns.keys().any(|&lane| record.event.ends_step(lane)) {
            self.show_tool_calls(|lane| record.event.ends_step(lane));
        }
        if let Some(line) = self.observe(record, &Clock::system()) {
            self.bar.say(&line);
        }
    }

    fn observe(&mut self, record: &Record, clock: &Clock) -> Option<String> {
        self.seen = record.seq;
        self.turns.retain(|&lane, _| !record.event.ends_step(lane));
        if let Event::StepStarted {
            lane,
            agent: Some(_),
            ..
        } = record.event
        {
            let log = self.client.home.step_log(&self.run, StepId(record.seq));
            self.turns.insert(lane, LogTail::new(log));
        }
        let about = self.lanes.label(&record.event);
        render::headline(record, about.as_deref(), clock, output::width())
    }

    fn show_tool_calls(&mut self, has_ended: impl Fn(LaneId) -> bool) {
        for (&lane, log) in &mut self.turns {
            let lines = log.read(MAX_LOG_BYTES, has_ended(lane)).unwrap_or_default();
            let calls: Vec<_> = lines
                .lines()
                .filter(|line| line.starts_with("→ "))
                .collect();
            for call in last(&calls, MAX_TOOL_CALLS) {
                let line = format!("{:10}{}", "", text::line(call, 200));
                let line = truncate_str(&line, output::width().unwrap_or(usize::MAX), "…");
                self.bar.say(&style(line).dim().to_string());
            }
        }
    }

    /// Only the executor is asked, and briefly: the bar is not worth opening a store for, or a wait.
    async fn refresh_bar(&mut self) {
        if !self.bar.is_shown() {
            return;
        }
        if self.status.as_ref().is_none_or(|run| run.seq < self.seen)
            || self.asked.elapsed() > MAX_STATUS_AGE
        {
            self.asked = Instant::now();
            let request = ListRuns(Runs::One(self.run.clone()));
            if let Ok(Ok(mut runs)) = timeout(TICK, socket::call(&self.client.home, &request)).await
            {
                self.status = runs.pop();
            }
        }
        if let Some(run) = &mut self.status {
            if self.client.pid(ralph_ipc::DaemonKind::Executor).is_none() {
                run.state = RunState::Interrupted;
                run.reason = "the executor is down".to_owned();
            }
            self.bar.show(run, &Clock::system());
        }
    }
}

/// Prints a run's summary, with commands that work from where the reader is.
pub async fn summarise(client: &Client, run: &RunStatus) -> Result<()> {
    let flag = match client.find_run(None).await? {
        Some(newest) if newest.id == run.id => RunFlag::Omit,
        _ => RunFlag::Include,
    };
    client.note_shown(std::slice::from_ref(run)).await;
    output::say(status::summary(
        run,
        flag,
        &Clock::system(),
        output::width(),
    ));
    Ok(())
}
