//! What a run does next, as a pure function of its state.
//!
//! Each rule is a short script of things that must hold. A line that does not hold yet breaks out with the
//! one action that brings it closer, and the script is run again from the top after every action. So no
//! rule remembers where it was, and carrying on after a crash is the same as carrying on.

mod agent_choice;
mod attempt;
mod baseline;
mod crashes;
mod git_hang;
mod handover;
mod hooks;
mod job;
mod job_error;
mod lanes;
mod limits;
mod orders;
mod powers;
#[cfg(test)]
mod tests;
mod validate;
mod worktrees;

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

pub use crashes::{is_past_crash_limit, is_suspect, takes_turns};
pub use git_hang::after_hang;
use jiff::Timestamp;
use job::assignment;
pub use job::{
    Assignment, Brief, Consent, Job, JobKind, Landing, Occasion, Question, Slot, working_step,
};
pub use job_error::{Fault, after_fault};
pub use limits::time_left;
pub use orders::refusal;
pub use powers::{deed, why_not_resumable};
use ralph_ipc::Home;
use ralph_model::hooks::Moment;
use ralph_model::power::Authority;
use ralph_model::status::{Ending, State};
use ralph_model::{Event, LaneId};
pub use validate::{Request, admit_decision, admit_note, admit_override, admit_signal};

use crate::run::{Life, Run};

/// Why a run is stopped that an order has taken work from. It is done again if that is undone.
const REOPENED: &str = "it was done, but work has been reopened since";

/// What the driver knows and the journal does not.
#[derive(Clone, Debug)]
pub struct Situation {
    /// Where lanes' worktrees and clones go.
    pub home: Home,
    pub now: Timestamp,
    pub worked: Duration,
    pub jobs: BTreeMap<Slot, Running>,
    pub frozen: bool,
    /// Whether steps may start: a live committee is following the journal, and it is no other run's turn.
    pub supervised: bool,
    /// The executor is shutting down.
    pub leaving: bool,
    /// The executor was asked to read its configuration again.
    pub reload: bool,
    /// The executor was away, and has yet to look at the checkout.
    pub was_away: bool,
    /// Says which disk is full, if one is.
    pub disk_full: Option<String>,
    /// How many jobs in a row have failed with an error.
    pub faults: u32,
    /// How git hung, if that is why the checkout has not been put in order.
    pub hang: Option<String>,
    /// Whether git has hung before, under this driver.
    pub has_hung: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Running {
    pub kind: JobKind,
    pub cancelled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Record(Box<Event>),
    Start(Slot, Box<Job>),
    Cancel(Slot),
    Freeze,
    Thaw,
}

/// `Continue` if it holds already, else the action to take, or `None` to wait for a job or a vote.
type Rule<T = ()> = ControlFlow<Option<Action>, T>;

fn record<T>(event: Event) -> Rule<T> {
    Break(Some(Action::Record(Box::new(event))))
}

fn start<T>(slot: Slot, job: Job) -> Rule<T> {
    Break(Some(Action::Start(slot, Box::new(job))))
}

fn end<T>(state: State, reason: String) -> Rule<T> {
    record(Event::RunEnding(Ending { state, reason }))
}

fn wait<T>() -> Rule<T> {
    Break(None)
}

/// One rule's waiting holds up no other.
fn meanwhile(rule: Rule) -> Rule {
    if rule == Break(None) {
        Continue(())
    } else {
        rule
    }
}

/// Nothing runs in `slot`. A job that is halted as it starts is cleaning up: its git runs, on a short deadline.
fn halt(now: &Situation, slot: Slot) -> Rule {
    match now.jobs.get(&slot) {
        None => Continue(()),
        Some(job) if job.cancelled => wait(),
        Some(_) => Break(Some(Action::Cancel(slot))),
    }
}

fn halt_all(now: &Situation) -> Rule {
    match now.jobs.iter().find(|(_, job)| !job.cancelled) {
        Some((slot, _)) => halt(now, *slot),
        None if now.jobs.is_empty() => Continue(()),
        None => wait(),
    }
}

/// The next action, or `None` until something happens.
pub fn decide(run: &Run, now: &Situation) -> Option<Action> {
    script(run, now).break_value().flatten()
}

impl Action {
    /// The record that goes before it, if it starts a step.
    pub fn announcement(&self) -> Option<Event> {
        let Self::Start(Slot::Lane(lane), job) = self else {
            return None;
        };
        let (step, agent) = job.step()?;
        Some(Event::StepStarted {
            lane: *lane,
            step,
            agent: agent.map(|agent| agent.name.clone()),
        })
    }
}

impl Situation {
    /// Nothing is running, and nobody is supervising yet.
    pub fn new(home: Home) -> Self {
        Self {
            home,
            now: Timestamp::UNIX_EPOCH,
            worked: Duration::ZERO,
            jobs: BTreeMap::new(),
            frozen: false,
            supervised: false,
            leaving: false,
            reload: false,
            was_away: false,
            disk_full: None,
            faults: 0,
            hang: None,
            has_hung: false,
        }
    }

    fn is_busy(&self, lane: LaneId) -> bool {
        self.jobs.contains_key(&Slot::Lane(lane))
    }

    /// Takes note of an action that the driver is about to carry out.
    pub fn note(&mut self, action: &Action) {
        match action {
            Action::Record(event) => self.note_event(event),
            Action::Start(slot, job) => {
                self.reload &= **job != Job::Reload;
                self.was_away &= *slot != Slot::Run;
                self.jobs.insert(
                    *slot,
                    Running {
                        kind: job.kind(),
                        cancelled: false,
                    },
                );
            }
            Action::Cancel(slot) => {
                self.jobs
                    .entry(*slot)
                    .and_modify(|job| job.cancelled = true);
            }
            Action::Freeze => self.frozen = true,
            Action::Thaw => self.frozen = false,
        }
    }

    pub fn note_event(&mut self, event: &Event) {
        self.was_away |= *event == Event::RunInterrupted;
        // The jobs that follow these are others than those that failed.
        if matches!(
            event,
            Event::OrderAccepted(_)
                | Event::OrderFailed { .. }
                | Event::RunEnding(_)
                | Event::RunResumed { .. }
        ) {
            self.faults = 0;
            self.hang = None;
        }
    }

    /// Leaves the checkout as it is, until the next order.
    pub fn skip_cleanup(&mut self) {
        self.faults = job_error::TRIES;
    }
}

fn script(run: &Run, now: &Situation) -> Rule {
    if now.jobs.contains_key(&Slot::Run) {
        git_hang::hurry(run, now)?;
        return wait();
    }
    if now.leaving {
        return handover::leave(run, now);
    }
    crashes::limit(run)?;
    handover::respect_others(run, now)?;
    orders::carry_out(run, now)?;
    match &run.life {
        Life::Live if handover::is_lent(run, now) => {}
        Life::Live => handover::work(run, now)?,
        Life::Paused { .. } => handover::pause(run, now)?,
        Life::Ending(ending) => {
            hooks::before_ending(run, now, ending)?;
            handover::leave(run, now)?;
            return record(Event::RunEnded(ending.clone()));
        }
        Life::Ended(ending) => {
            // First, since a run that is done leaves no worktree.
            let lacked_work = ending.reason == REOPENED || ending.state == State::Blocked;
            // A hook that has a say in that waits for `resume`.
            let is_undisputed =
                run.failed_repairs.is_empty() && !hooks::has_hooks(run, Moment::Complete);
            if lacked_work && is_undisputed && is_finished(run) {
                return record(Event::RunEnded(run.workflow.ending()));
            }
            handover::leave(run, now)?;
            if ending.state == State::Done && !is_finished(run) {
                return record(Event::RunEnded(Ending {
                    state: State::Stopped,
                    reason: REOPENED.to_owned(),
                }));
            }
        }
    }
    orders::confirm(run, now)?;
    mind_the_disk(run, now)?;
    if run.life != Life::Live || handover::is_lent(run, now) {
        return Continue(());
    }
    meanwhile(advance(run, now))?;
    handover::lend(run, now)
}

fn is_finished(run: &Run) -> bool {
    lanes::wants(run).is_empty() && run.workflow.ending().state == State::Done
}

fn mind_the_disk(run: &Run, now: &Situation) -> Rule {
    match (&run.life, pause_for_disk(now)) {
        (Life::Live, Some(pause)) => record(pause),
        (
            Life::Paused {
                by: Authority::Executor,
                ..
            },
            None,
        ) if run.dispute.is_none() => record(Event::RunResumed {
            reopened: Vec::new(),
        }),
        _ => Continue(()),
    }
}

fn pause_for_disk(now: &Situation) -> Option<Event> {
    let reason = format!(
        "{}; the run goes on by itself once there is room",
        now.disk_full.as_ref()?
    );
    Some(Event::RunPaused {
        by: Authority::Executor,
        reason,
        review_at: None,
    })
}

/// The work of a live run.
fn advance(run: &Run, now: &Situation) -> Rule {
    if now.reload {
        return start(Slot::Run, Job::Reload);
    }
    limits::time(run, now)?;
    limits::budget(run, now)?;
    agent_choice::schedule_retries(run, now)?;
    if !now.supervised {
        return wait();
    }
    hooks::before_work(run, now)?;
    lanes::advance(run, now)
}
