//! All that the committee decides, with no I/O, no clock and no dice of its own.
//!
//! The driver tells the [`Mind`] what has happened, lets it [advance](Mind::advance), writes down what it
//! [hands over](Mind::hand_over), and only then makes the jobs under way match [those it wants](Mind::jobs).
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

use self::alerts::{Cause, Claim};
use self::job::{Job, Report};
use self::supervised_run::{Case, Moment, Unsaved};
use self::vote_log::Minute;
use crate::time::{Jump, after, between};

/// How long an executor may take to start before its silence counts.
const START_UP: Duration = Duration::from_secs(15);

pub struct Mind {
    cases: BTreeMap<RunId, Case>,
    cursor: u64,
    executor: Option<Executor>,
    /// Whether it has caught up at any time. Until then, the stored cases may be long out of date.
    informed: bool,
    /// When it last advanced, and the silence that was allowed then.
    awake: Option<(Timestamp, Duration)>,
    /// When the clock last jumped. A look that began before then is timed by another clock.
    jumped_at: Timestamp,
    minutes: Vec<Minute>,
    rng: StdRng,
}

struct Executor {
    pid: u32,
    silent_since: Timestamp,
    caught_up: bool,
}

/// What comes from following the executor.
#[derive(Debug)]
pub enum News {
    /// This process is the executor, and is being connected to.
    Found(u32),
    Record(Box<Record>),
    Beat,
    Lost,
    /// The journal ends before the cursor, so it is not the one that was being read. It is read afresh.
    NewJournal,
}

/// What is to be stored, in this order.
pub struct Changes {
    pub minutes: Vec<Minute>,
    pub cases: Vec<Case>,
    pub cursor: u64,
}

impl Changes {
    pub fn followed_by(mut self, newer: Self) -> Self {
        self.minutes.extend(newer.minutes);
        self.cases
            .retain(|old| newer.cases.iter().all(|new| new.view.run != old.view.run));
        self.cases.extend(newer.cases);
        Self {
            cursor: newer.cursor,
            ..self
        }
    }
}

impl Mind {
    pub fn new(cursor: u64, mut cases: Vec<Case>, now: Timestamp, rng: StdRng) -> Self {
        cases.iter_mut().for_each(|case| case.reload(now));
        cases.iter_mut().for_each(Case::bill_lost_turns);
        // Signs of life are stored only now and then, but always with a vote that rests on them.
        for case in cases.iter_mut().filter(|case| case.sittings.is_empty()) {
            case.view.restart_clocks(now);
        }
        cases.iter_mut().for_each(|case| case.note_restart(now));
        let cases = cases
            .into_iter()
            .map(|case| (case.view.run.clone(), case))
            .collect();
        Self {
            cases,
            cursor,
            executor: None,
            informed: false,
            awake: None,
            jumped_at: Timestamp::MIN,
            minutes: Vec::new(),
            rng,
        }
    }

    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    pub fn case(&self, run: &RunId) -> Option<&Case> {
        self.cases.get(run)
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values()
    }

    /// Takes back a case that was closed.
    pub fn reopen(&mut self, case: Case) {
        self.cases.entry(case.view.run.clone()).or_insert(case);
    }

    pub fn follow(&mut self, news: News, now: Timestamp) {
        match news {
            News::Found(pid) => {
                if self.executor.as_ref().is_none_or(|known| known.pid != pid) {
                    self.executor = Some(Executor {
                        pid,
                        silent_since: after(now, START_UP),
                        caught_up: false,
                    });
                }
            }
            News::Lost => self.executor = None,
            News::NewJournal => {
                self.cursor = 0;
                self.cases.values_mut().for_each(|case| case.abandon(now));
            }
            News::Beat | News::Record(_) => {
                if let Some(executor) = &mut self.executor {
                    executor.silent_since = now;
                    executor.caught_up |= matches!(news, News::Beat);
                    self.informed |= executor.caught_up;
                }
                if let News::Record(record) = news {
                    self.take_in(record, now);
                }
            }
        }
    }

    fn take_in(&mut self, record: Box<Record>, now: Timestamp) {
        self.cursor = record.seq;
        let moment = self.moment(&record.run, now);
        match (&record.event, self.cases.get_mut(&record.run)) {
            // A case may have been stored after the cursor was.
            (_, Some(case)) if record.seq <= case.view.seq => {}
            (Event::RunCreated(launch), _) => {
                self.cases.insert(
                    record.run.clone(),
                    Case::new(&record, launch, now, &mut self.rng),
                );
            }
            (_, Some(case)) => {
                case.take_in(&record, &moment, &mut self.rng);
                self.minutes.append(&mut case.minutes);
            }
            (_, None) => {}
        }
        if vote_log::line_of(&record).is_some() {
            self.minutes.push(Minute::Order(record));
        }
    }

    pub fn hear(&mut self, run: &RunId, report: Report, now: Timestamp) {
        if matches!(&report, Report::Measured(vitals) if !(self.jumped_at..=now).contains(&vitals.at))
        {
            return;
        }
        let moment = self.moment(run, now);
        if let Some(case) = self.cases.get_mut(run) {
            case.hear(report, &moment, &mut self.rng);
            self.minutes.append(&mut case.minutes);
        }
    }

    /// Files an operator's question.
    pub fn propose(&mut self, question: Question, now: Timestamp) -> Result<VoteId, String> {
        let Question {
            run,
            user,
            power,
            story,
            reason,
        } = question;
        let moment = self.moment(&run, now);
        let case = self.cases.get_mut(&run).ok_or_else(|| unknown(&run))?;
        case.withdraw_outdated(&moment);
        let claim = Claim::new(&case.scene(&moment), None, power, story.as_ref(), &reason)
            .map_err(|why| format!("there is nothing to vote on: {why}; see `ralph status`"))?;
        Ok(case.open(Cause::Claim(claim), &user, &moment))
    }

    pub fn wake(&mut self, run: &RunId, members: &[Member], now: Timestamp) -> Result<(), String> {
        self.cases
            .get_mut(run)
            .map(|case| case.wake(members, now))
            .ok_or_else(|| unknown(run))
    }

    pub fn retry_members(&mut self, now: Timestamp) {
        self.cases
            .values_mut()
            .for_each(|case| case.retry_members(now));
    }

    pub fn minute(&mut self, minute: Minute) {
        self.minutes.push(minute);
    }

    /// Follows a jump of the wall clock, so that no wait is cut short or drawn out.
    pub fn shift(&mut self, jump: Jump) {
        self.jumped_at = jump.to;
        self.awake.iter_mut().for_each(|(then, _)| jump.shift(then));
        self.executor
            .iter_mut()
            .for_each(|executor| jump.shift(&mut executor.silent_since));
        self.cases.values_mut().for_each(|case| case.shift(jump));
    }

    /// Does all that the facts and the time call for.
    pub fn advance(&mut self, now: Timestamp) {
        if self.has_slept(now) {
            self.excuse_silence(now);
        }
        self.awake = self
            .most_impatient()
            .map(|case| (now, case.view.settings.silence()));
        let asker = self.silence(now);
        let common = self.moment_without_silence(now);
        for (run, case) in &mut self.cases {
            let silent_for = asker
                .as_ref()
                .filter(|(asker, _)| asker == run)
                .map(|(_, span)| *span);
            if self.informed || silent_for.is_some() {
                case.advance(
                    &Moment {
                        silent_for,
                        ..common
                    },
                    &mut self.rng,
                );
            }
            self.minutes.append(&mut case.minutes);
        }
    }

    /// It asks to advance four times in each silence, so a longer gap means that it was stopped.
    fn has_slept(&self, now: Timestamp) -> bool {
        self.awake.is_some_and(|(then, silence)| {
            now.duration_since(then).unsigned_abs() > silence * 3 / 4
        })
    }

    /// Nobody is blamed for time in which nobody was listening.
    fn excuse_silence(&mut self, now: Timestamp) {
        if let Some(executor) = &mut self.executor {
            executor.silent_since = if executor.caught_up {
                now
            } else {
                after(now, START_UP)
            };
        }
        self.cases
            .values_mut()
            .for_each(|case| case.view.restart_clocks(now));
    }

    /// The run whose settings say how long the executor may be silent, and whose members vote on it.
    fn most_impatient(&self) -> Option<&Case> {
        self.cases()
            .filter(|case| !case.view.has_ended())
            .min_by_key(|case| case.view.settings.silence())
    }

    /// If the executor has been silent for too long: the run that asks about it, and how long.
    fn silence(&self, now: Timestamp) -> Option<(RunId, Duration)> {
        let silent_for = between(self.executor.as_ref()?.silent_since, now);
        let case = self
            .most_impatient()
            .filter(|case| silent_for >= case.view.settings.silence())?;
        Some((case.view.run.clone(), silent_for))
    }

    fn moment_without_silence(&self, now: Timestamp) -> Moment {
        let executor = self.executor.as_ref();
        let caught_up = executor.is_some_and(|executor| executor.caught_up);
        Moment {
            now,
            caught_up,
            executor: executor.map(|executor| executor.pid),
            silent_for: None,
        }
    }

    pub fn moment(&self, run: &RunId, now: Timestamp) -> Moment {
        let silent_for = self
            .silence(now)
            .filter(|(asker, _)| asker == run)
            .map(|(_, span)| span);
        Moment {
            silent_for,
            ..self.moment_without_silence(now)
        }
    }

    /// All that should be under way.
    pub fn jobs(&self, now: Timestamp) -> Vec<(RunId, Job)> {
        let is_active = self.informed || self.silence(now).is_some();
        let cases = self.cases().filter(|_| is_active);
        cases
            .flat_map(|case| {
                case.jobs(now)
                    .into_iter()
                    .map(|job| (case.view.run.clone(), job))
            })
            .collect()
    }

    /// When to advance again if nothing happens, patrols aside.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let limit = self
            .most_impatient()
            .map(|case| case.view.settings.silence());
        let silence = self
            .executor
            .as_ref()
            .zip(limit)
            .map(|(executor, limit)| after(executor.silent_since, limit));
        let tick = limit.map(|limit| after(now, limit / 4));
        self.cases()
            .filter_map(Case::next_look)
            .chain(silence)
            .chain(tick)
            .filter(|time| *time > now)
            .min()
    }

    pub fn next_patrol(&self) -> Option<Timestamp> {
        self.cases().filter_map(Case::next_patrol).min()
    }

    /// Whether a vote or patrol is live, or may turn out to be once it has caught up.
    pub fn is_busy(&self) -> bool {
        !self.informed || self.cases().any(Case::is_busy)
    }

    pub fn unsaved(&self) -> Unsaved {
        let minuted = if self.minutes.is_empty() {
            Unsaved::Nothing
        } else {
            Unsaved::Decisions
        };
        self.cases()
            .map(|case| case.unsaved)
            .fold(minuted, Unsaved::max)
    }

    /// Gives up what is to be stored.
    pub fn hand_over(&mut self) -> Changes {
        let mut changes = Changes {
            minutes: std::mem::take(&mut self.minutes),
            cases: Vec::new(),
            cursor: self.cursor,
        };
        for case in self.cases.values_mut() {
            changes.minutes.append(&mut case.minutes);
            if std::mem::take(&mut case.unsaved) != Unsaved::Nothing {
                changes.cases.push(case.clone());
            }
        }
        changes
    }

    /// Lets go of the cases that are closed and stored.
    pub fn forget_closed(&mut self) {
        self.cases
            .retain(|_, case| !case.is_closed() || case.unsaved != Unsaved::Nothing);
    }
}

/// An operator's `propose`.
pub struct Question {
    pub run: RunId,
    pub user: String,
    pub power: Power,
    pub story: Option<StoryId>,
    pub reason: String,
}

fn unknown(run: &RunId) -> String {
    format!("the committee knows no run `{run}`; `ralph status --all` lists the runs")
}
