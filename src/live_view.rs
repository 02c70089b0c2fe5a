//! A run as it happens, for `run`, `watch` and `demo`.

mod progress_bar;

use std::collections::{BTreeMap, VecDeque};
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use console::{style, truncate_str};
use futures_util::StreamExt;
use ralph_ipc::request::{ListRuns, Runs};
use ralph_ipc::socket;
use ralph_model::status::{Ending, RunStatus, State};
use ralph_model::{Event, LaneId, Record, RunId, StepId, text};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use self::progress_bar::Bar;
use crate::client::{Client, Follower};
use crate::log_tail::Tail;
use crate::output;
use crate::render::{Clock, event, launch, status};
use crate::report::Lanes;

/// How often logs and the bar are looked at.
pub const TICK: Duration = Duration::from_millis(200);
/// A status can change without a record, as when the committee falls silent.
const STATUS_AGE: Duration = Duration::from_secs(2);
/// At most this much of an agent's log is read in a tick, and this many tool calls shown.
const TOOL_BYTES: u64 = 32 << 10;
const TOOL_CALLS: usize = 8;
/// How many earlier lines someone who joins a run is shown.
const RECAP: usize = 10;

pub struct Screen<'a> {
    client: &'a Client,
    run: RunId,
    /// The last record that was taken in.
    seen: u64,
    lanes: Lanes,
    /// The logs of the agents that are at work.
    turns: BTreeMap<LaneId, Tail>,
    bar: Bar,
    /// What the bar shows, and when the executor was last asked for it.
    status: Option<RunStatus>,
    asked: Instant,
}

impl<'a> Screen<'a> {
    /// For a run that is shown from its start.
    pub fn new(client: &'a Client, run: RunId) -> Self {
        Self {
            client,
            run,
            seen: 0,
            lanes: Lanes::default(),
            turns: BTreeMap::new(),
            bar: Bar::new(&client.env),
            status: None,
            asked: Instant::now(),
        }
    }

    /// Leaves out the records up to `seq`.
    pub fn after(self, seq: u64) -> Self {
        Self { seen: seq, ..self }
    }

    /// For a run that is under way: shows its opening and its last few lines.
    pub async fn join(client: &'a Client, run: &RunStatus) -> Result<Self> {
        let mut screen = Self::new(client, run.id.clone());
        let mut launched = None;
        let mut recap = VecDeque::new();
        let clock = Clock::system();
        let recall = |record: Record| {
            recap.extend(screen.take_in(&record, &clock));
            recap.drain(..recap.len().saturating_sub(RECAP));
            match (record.event, &mut launched) {
                (Event::RunCreated(launch), _) => launched = Some(launch),
                (Event::RunConfigured { settings }, Some(launch)) => launch.settings = *settings,
                _ => {}
            }
        };
        client.replay(run, 0, recall).await?;
        launched.iter().for_each(|launch| screen.open(launch));
        recap.iter().for_each(|line| screen.bar.say(line));
        Ok(screen)
    }

    /// Shows the run until it next ends. If this is cancelled, it can be called again and misses nothing.
    pub async fn follow(&mut self) -> Result<Ending> {
        let mut records = pin!(Follower::new(self.client, &self.run, self.seen).into_stream());
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(record) = records.next() => {
                    let record = record?;
                    self.show(&record);
                    if let Event::RunEnded(ending) = record.event {
                        return Ok(ending);
                    }
                }
                _ = ticks.tick() => {
                    self.show_tool_calls(|_| false);
                    self.refresh_bar().await;
                }
            }
        }
    }

    pub fn say(&self, line: &str) {
        self.bar.say(line);
    }

    /// Takes the bar away and says how the run stands.
    pub async fn close(self) -> Result<()> {
        drop(self.bar);
        output::say("");
        summarise(self.client, &self.client.status(&self.run).await?).await
    }

    fn open(&self, launch: &ralph_model::event::Launch) {
        self.bar
            .say(&(launch::opening(&format!("Run {}", self.run), launch, output::width()) + "\n"));
    }

    fn show(&mut self, record: &Record) {
        if let Event::RunCreated(launch) = &record.event {
            self.open(launch);
        }
        if self.turns.keys().any(|&lane| record.event.ends_step(lane)) {
            self.show_tool_calls(|lane| record.event.ends_step(lane));
        }
        if let Some(line) = self.take_in(record, &Clock::system()) {
            self.bar.say(&line);
        }
    }

    fn take_in(&mut self, record: &Record, clock: &Clock) -> Option<String> {
        self.seen = record.seq;
        self.turns.retain(|&lane, _| !record.event.ends_step(lane));
        if let Event::StepStarted {
            lane,
            agent: Some(_),
            ..
        } = record.event
        {
            self.turns.insert(
                lane,
                Tail::new(self.client.home.step_log(&self.run, StepId(record.seq))),
            );
        }
        event::headline(
            record,
            self.lanes.label(&record.event).as_deref(),
            clock,
            output::width(),
        )
    }

    fn show_tool_calls(&mut self, has_ended: impl Fn(LaneId) -> bool) {
        for (&lane, log) in &mut self.turns {
            let news = log.read(TOOL_BYTES, has_ended(lane)).unwrap_or_default();
            let calls: Vec<_> = news.lines().filter(|line| line.starts_with("→ ")).collect();
            for call in &calls[calls.len().saturating_sub(TOOL_CALLS)..] {
                let line = format!("{:10}{}", "", text::line(call, 200));
                self.bar.say(
                    &style(truncate_str(
                        &line,
                        output::width().unwrap_or(usize::MAX),
                        "…",
                    ))
                    .dim()
                    .to_string(),
                );
            }
        }
    }

    /// Only the executor is asked, and briefly: the bar is not worth opening a store for, or a wait.
    async fn refresh_bar(&mut self) {
        if !self.bar.is_shown() {
            return;
        }
        if self.status.as_ref().is_none_or(|run| run.seq < self.seen)
            || self.asked.elapsed() > STATUS_AGE
        {
            self.asked = Instant::now();
            let request = ListRuns(Runs::One(self.run.clone()));
            let answer = timeout(TICK, socket::call(&self.client.home, &request)).await;
            if let Ok(Ok(mut runs)) = answer {
                self.status = runs.pop();
            }
        }
        if let Some(run) = &mut self.status {
            if self.client.pid(ralph_ipc::DaemonKind::Executor).is_none() {
                run.state = State::Interrupted;
                run.reason = "the executor is down".to_owned();
            }
            self.bar.show(run, &Clock::system());
        }
    }
}

/// Prints a run's summary, with commands that work from where the reader is.
pub async fn summarise(client: &Client, run: &RunStatus) -> Result<()> {
    let is_newest = client
        .project_runs()
        .await?
        .first()
        .is_some_and(|newest| newest.id == run.id);
    client.note_shown(std::slice::from_ref(run)).await;
    output::say(status::summary(
        run,
        !is_newest,
        &Clock::system(),
        output::width(),
    ));
    Ok(())
}
