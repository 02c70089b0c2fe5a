//! Everything that the committee decides. It does no I/O, and the driver gives it the time and the randomness.
//!
//! The driver tells the [`Committee`] what has happened, lets it [advance](Committee::advance), stores its
//! [changes](Committee::take_changes), and only then makes the running jobs match [its list](Committee::jobs).
//! Jobs follow from the stored state alone, so after a crash the list is the same.

pub mod alerts;
pub mod ballot_count;
pub mod budget;
pub mod job;
pub mod patrol_schedule;
pub mod plan_summary;
pub mod readings;
pub mod run_view;
pub mod supervised_run;
pub mod vote_log;

#[cfg(test)]
pub mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::request::ProposeVote;
use ralph_model::{Event, Member, Record, RunId, VoteId};
use rand::rngs::StdRng;

use self::alerts::{Cause, RequestedAction};
use self::ballot_count::ExecutorId;
use self::job::{Job, JobReport};
use self::supervised_run::{Context, SupervisedRun, Unsaved};
use self::vote_log::LogEntry;
use crate::time::{Jump, after, between};

/// How long an executor may take to start before its silence counts.
const START_UP: Duration = Duration::from_secs(15);

pub struct Committee {
    runs: BTreeMap<RunId, SupervisedRun>,
    /// The last record that has been read.
    cursor: u64,
    executor: Option<Executor>,
    /// Whether the end of the journal has ever been reached. Until then, the stored runs may be long out of date.
    has_caught_up: bool,
    /// When the committee last advanced, and the longest gap that is normal after that.
    last_advance: Option<(Timestamp, Duration)>,
    /// When the clock last jumped. A measurement that began before then is timed by another clock.
    jumped_at: Timestamp,
    log_entries: Vec<LogEntry>,
    rng: StdRng,
}

struct Executor {
    id: ExecutorId,
    silent_since: Timestamp,
    caught_up: bool,
}

/// What the driver learns by following the executor.
#[derive(Debug)]
pub enum FeedEvent {
    /// This executor is up, and is being connected to.
    Found(ExecutorId),
    Record(Box<Record>),
    Heartbeat,
    Lost,
    /// The journal ends before the cursor, so it has been replaced. It is read from its start.
    NewJournal,
}

/// What is to be stored, in this order.
#[derive(Default)]
pub struct PendingWrites {
    pub log_entries: Vec<LogEntry>,
    pub runs: Vec<SupervisedRun>,
    pub cursor: u64,
}

impl PendingWrites {
    pub fn append(&mut self, newer: Self) {
        self.log_entries.extend(newer.log_entries);
        self.runs
            .retain(|old| newer.runs.iter().all(|new| new.view.run != old.view.run));
        self.runs.extend(newer.runs);
        self.cursor = newer.cursor;
    }
}

impl Committee {
    pub fn new(cursor: u64, stored: Vec<SupervisedRun>, now: Timestamp, rng: StdRng) -> Self {
        let mut runs = BTreeMap::new();
        for mut run in stored {
            run.follow_clock_set_back(now);
            run.bill_lost_turns();
            // A turn's activity is stored only now and then, but always with a vote that rests on it.
            if run.votes.is_empty() {
                run.view.restart_clocks(now);
            }
            run.note_restart(now);
            runs.insert(run.view.run.clone(), run);
        }
        Self {
            runs,
            cursor,
            executor: None,
            has_caught_up: false,
            last_advance: None,
            jumped_at: Timestamp::MIN,
            log_entries: Vec::new(),
            rng,
        }
    }

    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    pub fn run(&self, id: &RunId) -> Option<&SupervisedRun> {
        self.runs.get(id)
    }

    pub fn runs(&self) -> impl Iterator<Item = &SupervisedRun> {
        self.runs.values()
    }

    fn run_in_context(
        &mut self,
        id: &RunId,
        now: Timestamp,
    ) -> Option<(&mut SupervisedRun, Context<'_>)> {
        let silence = self.silence(now).filter(|(voter, _)| *voter == id);
        let executor = self.executor.as_ref();
        let cx = Context {
            now,
            caught_up: executor.is_some_and(|executor| executor.caught_up),
            executor: executor.map(|executor| executor.id),
            silent_for: silence.map(|(_, silent_for)| silent_for),
            rng: &mut self.rng,
        };
        Some((self.runs.get_mut(id)?, cx))
    }

    /// Supervises a closed run again.
    pub fn reopen(&mut self, run: SupervisedRun) {
        self.runs.entry(run.view.run.clone()).or_insert(run);
    }

    /// Applies `event`. If it asks for a vote that cannot be opened, returns why.
    pub fn handle_feed(&mut self, event: FeedEvent, now: Timestamp) -> Option<String> {
        match event {
            FeedEvent::Found(id) => {
                self.executor.take_if(|known| known.id != id);
                self.executor.get_or_insert(Executor {
                    id,
                    silent_since: after(now, START_UP),
                    caught_up: false,
                });
            }
            FeedEvent::Lost => self.executor = None,
            FeedEvent::NewJournal => {
                self.cursor = 0;
                self.runs.values_mut().for_each(|run| run.abandon(now));
            }
            FeedEvent::Heartbeat | FeedEvent::Record(_) => {
                if let Some(executor) = &mut self.executor {
                    executor.silent_since = now;
                    executor.caught_up |= matches!(event, FeedEvent::Heartbeat);
                    self.has_caught_up |= executor.caught_up;
                }
                if let FeedEvent::Record(record) = event {
                    return self.apply(record, now);
                }
            }
        }
        None
    }

    fn apply(&mut self, record: Box<Record>, now: Timestamp) -> Option<String> {
        self.cursor = record.seq;
        // A vote's entry must be stored before an order's record completes it.
        self.collect_log_entries();
        if vote_log::entry_id(&record).is_some() {
            self.log(LogEntry::Order(record.clone()));
        }
        // A run may have been stored after the cursor was.
        let known = self.run(&record.run);
        if known.is_some_and(|run| record.seq <= run.view.seq) {
            return None;
        }
        if let Event::RunCreated(launch) = &record.event {
            let run = SupervisedRun::new(&record, launch, now, &mut self.rng);
            self.runs.insert(record.run.clone(), run);
            return None;
        }
        let (run, mut cx) = self.run_in_context(&record.run, now)?;
        run.apply(&record, &mut cx)
    }

    pub fn handle_report(&mut self, id: &RunId, report: JobReport, now: Timestamp) {
        if let JobReport::Measured(measurement) = &report
            && !(self.jumped_at..=now).contains(&measurement.at)
        {
            return;
        }
        if let Some((run, mut cx)) = self.run_in_context(id, now) {
            run.handle_report(report, &mut cx);
        }
    }

    /// Opens the vote that an operator asks for, or returns why there can be none.
    pub fn propose(
        &mut self,
        asked: ProposeVote,
        user: &str,
        now: Timestamp,
    ) -> Result<VoteId, String> {
        let (run, mut cx) = self
            .run_in_context(&asked.run, now)
            .ok_or_else(|| unknown(&asked.run))?;
        run.withdraw_outdated(&mut cx);
        let facts = run.facts(&cx);
        let story = asked.story.as_ref();
        let requested = RequestedAction::new(&facts, None, asked.power, story, &asked.reason)
            .map_err(|why| format!("there is nothing to vote on: {why}; see `ralph status`"))?;
        Ok(run.open(Cause::Requested(requested), user, &mut cx))
    }

    pub fn wake(&mut self, id: &RunId, members: &[Member], now: Timestamp) -> Result<(), String> {
        let run = self.runs.get_mut(id).ok_or_else(|| unknown(id))?;
        run.wake(members, now);
        Ok(())
    }

    pub fn retry_members(&mut self, now: Timestamp) {
        for run in self.runs.values_mut() {
            run.retry_members(now);
        }
    }

    pub fn log(&mut self, entry: LogEntry) {
        self.log_entries.push(entry);
    }

    fn collect_log_entries(&mut self) {
        for run in self.runs.values_mut() {
            self.log_entries.append(&mut run.log_entries);
        }
    }

    /// Follows a jump of the wall clock, so that no wait gets shorter or longer.
    pub fn shift(&mut self, jump: Jump) {
        self.jumped_at = jump.to;
        if let Some((at, _)) = &mut self.last_advance {
            jump.shift(at);
        }
        if let Some(executor) = &mut self.executor {
            jump.shift(&mut executor.silent_since);
        }
        self.runs.values_mut().for_each(|run| run.shift(jump));
    }

    /// Makes every decision that the facts and the time call for.
    pub fn advance(&mut self, now: Timestamp) {
        if let Some((at, longest_gap)) = self.last_advance
            && now.duration_since(at).unsigned_abs() > longest_gap
        {
            self.restart_clocks(now);
        }
        // The committee asks to advance four times in each silence limit, so a longer gap means that it was stopped.
        self.last_advance = self.silence_limit().map(|limit| (now, limit * 3 / 4));
        let has_caught_up = self.has_caught_up;
        for id in Vec::from_iter(self.runs.keys().cloned()) {
            if let Some((run, mut cx)) = self.run_in_context(&id, now)
                && (has_caught_up || cx.silent_for.is_some())
            {
                run.advance(&mut cx);
            }
        }
    }

    /// Makes the time in which the committee itself was stopped count as neither a silence nor a stall.
    fn restart_clocks(&mut self, now: Timestamp) {
        if let Some(executor) = &mut self.executor {
            executor.silent_since = if executor.caught_up {
                now
            } else {
                after(now, START_UP)
            };
        }
        for run in self.runs.values_mut() {
            run.view.restart_clocks(now);
        }
    }

    /// Returns the run whose settings say how long the executor may be silent, and whose members vote on that.
    fn strictest_run(&self) -> Option<&SupervisedRun> {
        let live = self.runs().filter(|run| !run.view.has_ended());
        live.min_by_key(|run| run.view.settings.silence())
    }

    fn silence_limit(&self) -> Option<Duration> {
        Some(self.strictest_run()?.view.settings.silence())
    }

    /// If the executor has been silent for too long, returns the run that votes on it, and how long.
    fn silence(&self, now: Timestamp) -> Option<(&RunId, Duration)> {
        let silent_for = between(self.executor.as_ref()?.silent_since, now);
        let view = &self.strictest_run()?.view;
        (silent_for >= view.settings.silence()).then_some((&view.run, silent_for))
    }

    /// Returns the jobs that should be running.
    pub fn jobs(&self, now: Timestamp) -> Vec<(RunId, Job)> {
        let mut jobs = Vec::new();
        if self.has_caught_up || self.silence(now).is_some() {
            for (id, run) in &self.runs {
                jobs.extend(run.jobs(now).into_iter().map(|job| (id.clone(), job)));
            }
        }
        jobs
    }

    /// Returns when to advance again if nothing happens.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let mut times = Vec::from_iter(self.runs().filter_map(SupervisedRun::next_measurement));
        times.extend(self.next_patrol());
        if let Some(limit) = self.silence_limit() {
            times.push(after(now, limit / 4));
            times.extend(self.executor.iter().map(|it| after(it.silent_since, limit)));
        }
        times.into_iter().filter(|time| *time > now).min()
    }

    pub fn next_patrol(&self) -> Option<Timestamp> {
        self.runs().filter_map(SupervisedRun::next_patrol).min()
    }

    /// Returns whether a vote or patrol is under way, or may turn out to be once the journal has been read.
    pub fn is_busy(&self) -> bool {
        !self.has_caught_up || self.runs().any(SupervisedRun::is_busy)
    }

    pub fn unsaved(&self) -> Unsaved {
        if !self.log_entries.is_empty() {
            return Unsaved::Decisions;
        }
        self.runs().map(|run| run.unsaved).max().unwrap_or_default()
    }

    /// Returns what is to be stored, and counts it as saved.
    pub fn take_changes(&mut self) -> PendingWrites {
        self.collect_log_entries();
        let mut runs = Vec::new();
        for run in self.runs.values_mut() {
            if std::mem::take(&mut run.unsaved) != Unsaved::Nothing {
                runs.push(run.clone());
            }
        }
        PendingWrites {
            log_entries: std::mem::take(&mut self.log_entries),
            runs,
            cursor: self.cursor,
        }
    }

    /// Drops the runs that are closed and stored.
    pub fn forget_closed(&mut self) {
        self.runs
            .retain(|_, run| !run.is_closed() || run.unsaved != Unsaved::Nothing);
    }
}

fn unknown(run: &RunId) -> String {
    format!("the committee knows no run `{run}`; `ralph status --all` lists the runs")
}
