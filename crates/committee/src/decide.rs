//! All that the committee decides, with no I/O, no clock and no dice of its own.
//!
//! The driver tells the [`Committee`] what has happened, lets it [advance](Committee::advance), writes down what it
//! [hands over](Committee::hand_over), and only then makes the jobs under way match [those it wants](Committee::jobs).
//! Jobs follow from the stored state alone, so after a crash the same ones are wanted again.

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
use ralph_model::power::Power;
use ralph_model::{Event, Member, Record, RunId, StoryId, VoteId};
use rand::rngs::StdRng;

use self::alerts::{Cause, RequestedAction};
use self::job::{Job, JobReport};
use self::supervised_run::{Context, SupervisedRun, Unsaved};
use self::vote_log::LogEntry;
use crate::time::{Jump, after, between};

/// How long an executor may take to start before its silence counts.
const START_UP: Duration = Duration::from_secs(15);

pub struct Committee {
    runs: BTreeMap<RunId, SupervisedRun>,
    cursor: u64,
    executor: Option<Executor>,
    /// Whether it has caught up at any time. Until then, the stored cases may be long out of date.
    informed: bool,
    /// When it last advanced, and the silence that was allowed then.
    awake: Option<(Timestamp, Duration)>,
    /// When the clock last jumped. A look that began before then is timed by another clock.
    jumped_at: Timestamp,
    log_entries: Vec<LogEntry>,
    rng: StdRng,
}

struct Executor {
    pid: u32,
    silent_since: Timestamp,
    caught_up: bool,
}

/// What comes from following the executor.
#[derive(Debug)]
pub enum FeedEvent {
    /// This process is the executor, and is being connected to.
    Found(u32),
    Record(Box<Record>),
    Heartbeat,
    Lost,
    /// The journal ends before the cursor, so it is not the one that was being read. It is read afresh.
    NewJournal,
}

/// What is to be stored, in this order.
pub struct Changes {
    pub log_entries: Vec<LogEntry>,
    pub runs: Vec<SupervisedRun>,
    pub cursor: u64,
}

impl Changes {
    pub fn followed_by(mut self, newer: Self) -> Self {
        self.log_entries.extend(newer.log_entries);
        self.runs
            .retain(|old| newer.runs.iter().all(|new| new.view.run != old.view.run));
        self.runs.extend(newer.runs);
        Self {
            cursor: newer.cursor,
            ..self
        }
    }
}

impl Committee {
    pub fn new(cursor: u64, mut runs: Vec<SupervisedRun>, now: Timestamp, rng: StdRng) -> Self {
        runs.iter_mut()
            .for_each(|supervised| supervised.reload(now));
        runs.iter_mut().for_each(SupervisedRun::bill_lost_turns);
        // Signs of life are stored only now and then, but always with a vote that rests on them.
        for supervised in runs
            .iter_mut()
            .filter(|supervised| supervised.votes.is_empty())
        {
            supervised.view.restart_clocks(now);
        }
        runs.iter_mut()
            .for_each(|supervised| supervised.note_restart(now));
        let runs = runs
            .into_iter()
            .map(|supervised| (supervised.view.run.clone(), supervised))
            .collect();
        Self {
            runs,
            cursor,
            executor: None,
            informed: false,
            awake: None,
            jumped_at: Timestamp::MIN,
            log_entries: Vec::new(),
            rng,
        }
    }

    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    pub fn supervised(&self, run: &RunId) -> Option<&SupervisedRun> {
        self.runs.get(run)
    }

    pub fn runs(&self) -> impl Iterator<Item = &SupervisedRun> {
        self.runs.values()
    }

    /// Takes back a case that was closed.
    pub fn reopen(&mut self, supervised: SupervisedRun) {
        self.runs
            .entry(supervised.view.run.clone())
            .or_insert(supervised);
    }

    pub fn handle_feed(&mut self, event: FeedEvent, now: Timestamp) {
        match event {
            FeedEvent::Found(pid) => {
                if self.executor.as_ref().is_none_or(|known| known.pid != pid) {
                    self.executor = Some(Executor {
                        pid,
                        silent_since: after(now, START_UP),
                        caught_up: false,
                    });
                }
            }
            FeedEvent::Lost => self.executor = None,
            FeedEvent::NewJournal => {
                self.cursor = 0;
                self.runs
                    .values_mut()
                    .for_each(|supervised| supervised.abandon(now));
            }
            FeedEvent::Heartbeat | FeedEvent::Record(_) => {
                if let Some(executor) = &mut self.executor {
                    executor.silent_since = now;
                    executor.caught_up |= matches!(event, FeedEvent::Heartbeat);
                    self.informed |= executor.caught_up;
                }
                if let FeedEvent::Record(record) = event {
                    self.take_in(record, now);
                }
            }
        }
    }

    fn take_in(&mut self, record: Box<Record>, now: Timestamp) {
        self.cursor = record.seq;
        let cx = self.cx(&record.run, now);
        match (&record.event, self.runs.get_mut(&record.run)) {
            // A case may have been stored after the cursor was.
            (_, Some(supervised)) if record.seq <= supervised.view.seq => {}
            (Event::RunCreated(launch), _) => {
                self.runs.insert(
                    record.run.clone(),
                    SupervisedRun::new(&record, launch, now, &mut self.rng),
                );
            }
            (_, Some(supervised)) => {
                supervised.take_in(&record, &cx, &mut self.rng);
                self.log_entries.append(&mut supervised.log_entries);
            }
            (_, None) => {}
        }
        if vote_log::entry_id(&record).is_some() {
            self.log_entries.push(LogEntry::Order(record));
        }
    }

    pub fn handle_report(&mut self, run: &RunId, report: JobReport, now: Timestamp) {
        if matches!(&report, JobReport::Measured(measurement) if !(self.jumped_at..=now).contains(&measurement.at))
        {
            return;
        }
        let cx = self.cx(run, now);
        if let Some(supervised) = self.runs.get_mut(run) {
            supervised.handle_report(report, &cx, &mut self.rng);
            self.log_entries.append(&mut supervised.log_entries);
        }
    }

    /// Files an operator's question.
    pub fn propose(
        &mut self,
        question: OperatorProposal,
        now: Timestamp,
    ) -> Result<VoteId, String> {
        let OperatorProposal {
            run,
            user,
            power,
            story,
            reason,
        } = question;
        let cx = self.cx(&run, now);
        let supervised = self.runs.get_mut(&run).ok_or_else(|| unknown(&run))?;
        supervised.withdraw_outdated(&cx);
        let requested =
            RequestedAction::new(&supervised.facts(&cx), None, power, story.as_ref(), &reason)
                .map_err(|why| format!("there is nothing to vote on: {why}; see `ralph status`"))?;
        Ok(supervised.open(Cause::RequestedAction(requested), &user, &cx))
    }

    pub fn wake(&mut self, run: &RunId, members: &[Member], now: Timestamp) -> Result<(), String> {
        self.runs
            .get_mut(run)
            .map(|supervised| supervised.wake(members, now))
            .ok_or_else(|| unknown(run))
    }

    pub fn retry_members(&mut self, now: Timestamp) {
        self.runs
            .values_mut()
            .for_each(|supervised| supervised.retry_members(now));
    }

    pub fn log(&mut self, log_entry: LogEntry) {
        self.log_entries.push(log_entry);
    }

    /// Follows a jump of the wall clock, so that no wait is cut short or drawn out.
    pub fn shift(&mut self, jump: Jump) {
        self.jumped_at = jump.to;
        self.awake.iter_mut().for_each(|(then, _)| jump.shift(then));
        self.executor
            .iter_mut()
            .for_each(|executor| jump.shift(&mut executor.silent_since));
        self.runs
            .values_mut()
            .for_each(|supervised| supervised.shift(jump));
    }

    /// Does all that the facts and the time call for.
    pub fn advance(&mut self, now: Timestamp) {
        if self.has_slept(now) {
            self.restart_clocks(now);
        }
        self.awake = self
            .strictest_run()
            .map(|supervised| (now, supervised.view.settings.silence()));
        let asker = self.silence(now);
        let common = self.moment_without_silence(now);
        for (run, supervised) in &mut self.runs {
            let silent_for = asker
                .as_ref()
                .filter(|(asker, _)| asker == run)
                .map(|(_, span)| *span);
            if self.informed || silent_for.is_some() {
                supervised.advance(
                    &Context {
                        silent_for,
                        ..common
                    },
                    &mut self.rng,
                );
            }
            self.log_entries.append(&mut supervised.log_entries);
        }
    }

    /// It asks to advance four times in each silence, so a longer gap means that it was stopped.
    fn has_slept(&self, now: Timestamp) -> bool {
        self.awake.is_some_and(|(then, silence)| {
            now.duration_since(then).unsigned_abs() > silence * 3 / 4
        })
    }

    /// Nobody is blamed for time in which nobody was listening.
    fn restart_clocks(&mut self, now: Timestamp) {
        if let Some(executor) = &mut self.executor {
            executor.silent_since = if executor.caught_up {
                now
            } else {
                after(now, START_UP)
            };
        }
        self.runs
            .values_mut()
            .for_each(|supervised| supervised.view.restart_clocks(now));
    }

    /// The run whose settings say how long the executor may be silent, and whose members vote on it.
    fn strictest_run(&self) -> Option<&SupervisedRun> {
        self.runs()
            .filter(|supervised| !supervised.view.has_ended())
            .min_by_key(|supervised| supervised.view.settings.silence())
    }

    /// If the executor has been silent for too long: the run that asks about it, and how long.
    fn silence(&self, now: Timestamp) -> Option<(RunId, Duration)> {
        let silent_for = between(self.executor.as_ref()?.silent_since, now);
        let supervised = self
            .strictest_run()
            .filter(|supervised| silent_for >= supervised.view.settings.silence())?;
        Some((supervised.view.run.clone(), silent_for))
    }

    fn moment_without_silence(&self, now: Timestamp) -> Context {
        let executor = self.executor.as_ref();
        let caught_up = executor.is_some_and(|executor| executor.caught_up);
        Context {
            now,
            caught_up,
            executor: executor.map(|executor| executor.pid),
            silent_for: None,
        }
    }

    pub fn cx(&self, run: &RunId, now: Timestamp) -> Context {
        let silent_for = self
            .silence(now)
            .filter(|(asker, _)| asker == run)
            .map(|(_, span)| span);
        Context {
            silent_for,
            ..self.moment_without_silence(now)
        }
    }

    /// All that should be under way.
    pub fn jobs(&self, now: Timestamp) -> Vec<(RunId, Job)> {
        let is_active = self.informed || self.silence(now).is_some();
        let runs = self.runs().filter(|_| is_active);
        runs.flat_map(|supervised| {
            supervised
                .jobs(now)
                .into_iter()
                .map(|job| (supervised.view.run.clone(), job))
        })
        .collect()
    }

    /// When to advance again if nothing happens, patrols aside.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let limit = self
            .strictest_run()
            .map(|supervised| supervised.view.settings.silence());
        let silence = self
            .executor
            .as_ref()
            .zip(limit)
            .map(|(executor, limit)| after(executor.silent_since, limit));
        let tick = limit.map(|limit| after(now, limit / 4));
        self.runs()
            .filter_map(SupervisedRun::next_measurement)
            .chain(silence)
            .chain(tick)
            .filter(|time| *time > now)
            .min()
    }

    pub fn next_patrol(&self) -> Option<Timestamp> {
        self.runs().filter_map(SupervisedRun::next_patrol).min()
    }

    /// Whether a vote or patrol is live, or may turn out to be once it has caught up.
    pub fn is_busy(&self) -> bool {
        !self.informed || self.runs().any(SupervisedRun::is_busy)
    }

    pub fn unsaved(&self) -> Unsaved {
        let minuted = if self.log_entries.is_empty() {
            Unsaved::Nothing
        } else {
            Unsaved::Decisions
        };
        self.runs()
            .map(|supervised| supervised.unsaved)
            .fold(minuted, Unsaved::max)
    }

    /// Gives up what is to be stored.
    pub fn take_changes(&mut self) -> Changes {
        let mut changes = Changes {
            log_entries: std::mem::take(&mut self.log_entries),
            runs: Vec::new(),
            cursor: self.cursor,
        };
        for supervised in self.runs.values_mut() {
            changes.log_entries.append(&mut supervised.log_entries);
            if std::mem::take(&mut supervised.unsaved) != Unsaved::Nothing {
                changes.runs.push(supervised.clone());
            }
        }
        changes
    }

    /// Lets go of the cases that are closed and stored.
    pub fn forget_closed(&mut self) {
        self.runs.retain(|_, supervised| {
            !supervised.is_closed() || supervised.unsaved != Unsaved::Nothing
        });
    }
}

/// An operator's `propose`.
pub struct OperatorProposal {
    pub run: RunId,
    pub user: String,
    pub power: Power,
    pub story: Option<StoryId>,
    pub reason: String,
}

fn unknown(run: &RunId) -> String {
    format!("the committee knows no run `{run}`; `ralph status --all` lists the runs")
}
