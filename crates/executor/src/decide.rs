//! What a run does next, as a pure function of its state.
//!
//! A rule is a short script of conditions. The first one that does not hold yet returns the one
//! action that brings it closer, and the script is run again from the top after every action. No
//! rule remembers where it was, so a restart after a crash needs no logic of its own. A rule's doc
//! comment gives what holds once it returns `Continue`.

mod agent_choice;
mod attempt;
mod baseline;
mod context;
mod crashes;
mod day_spend;
mod final_review;
mod git_hang;
mod guidance;
mod handover;
mod hooks;
mod job;
mod job_error;
mod lanes;
mod limits;
mod orders;
mod powers;
mod preview;
#[cfg(test)]
mod tests;
mod train;
mod usage_limits;
mod validate;
mod waiting;
mod worktrees;

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

pub use context::{PromptContext, ReviewContext, RunContext};
pub use crashes::{is_past_crash_limit, is_suspect, runs_alone};
pub use day_spend::{DaySpend, Hold};
pub use final_review::validate_review_end;
pub use git_hang::after_hang;
pub use guidance::{
    MAX_GUIDANCE, guidance_after, guidance_in, validate_guidance, validate_removal,
};
use jiff::Timestamp;
pub use job::{
    Assignment, CommitContext, Consent, HookContext, Job, JobKind, Landing, Slot, Trial,
    assignment, working_step,
};
pub use job_error::after_job_error;
pub use limits::time_left;
pub use orders::refusal;
pub use powers::why_not_resumable;
pub use preview::with_next_work;
use ralph_ipc::Home;
use ralph_model::hooks::HookPoint;
use ralph_model::power::{Authority, Order};
use ralph_model::status::{Ending, RunState};
use ralph_model::{Event, LaneId};
pub use usage_limits::{Sighting, UsageLimits};
pub use validate::{Override, validate_decision, validate_emit, validate_note, validate_override};

use crate::run::{Lifecycle, Run};
use crate::workflow;

/// What the driver knows and the journal does not.
#[derive(Clone, Debug)]
pub struct Situation {
    /// Where lanes' worktrees and clones go.
    pub home: Home,
    pub time: Timestamp,
    pub worked: Duration,
    pub jobs: BTreeMap<Slot, RunningJob>,
    pub frozen: bool,
    /// Whether steps may start: a committee follows the journal, and no other run that is suspected
    /// of crashing the executor is running.
    pub supervised: bool,
    /// Whether the executor is shutting down.
    pub shutting_down: bool,
    /// Whether the executor was asked to read the configuration again.
    pub reload: bool,
    /// Whether the executor has restarted, and has yet to examine the checkout.
    pub restarted: bool,
    /// The message about the disk that is full, if one is.
    pub disk_full: Option<String>,
    /// How many jobs in a row have failed with an error.
    pub job_errors: u32,
    /// How git hung, if that is why the checkout has not been put in order.
    pub hang: Option<String>,
    /// Whether git has hung before, under this driver.
    pub has_hung: bool,
    /// Set while all runs together have reached this run's `queue.daily`.
    pub day_spent: Option<Hold>,
    pub usage_limits: UsageLimits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunningJob {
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

/// `Continue` if the rule holds already. Otherwise the action to take, or `None` to wait for a job
/// or a vote.
type Rule<T = ()> = ControlFlow<Option<Action>, T>;

fn record<T>(event: Event) -> Rule<T> {
    Break(Some(Action::Record(Box::new(event))))
}

fn start<T>(slot: Slot, job: Job) -> Rule<T> {
    Break(Some(Action::Start(slot, Box::new(job))))
}

fn end<T>(state: RunState, reason: String) -> Rule<T> {
    record(run_ending(state, reason))
}

fn fail_order<T>(order: &Order, why: &str) -> Rule<T> {
    record(order_failed(order, why))
}

/// Ends the attempt in `lane` without counting it.
fn cut_attempt_short<T>(lane: LaneId) -> Rule<T> {
    record(Event::AttemptEnded {
        lane,
        setback: None,
        failed: false,
    })
}

fn run_ending(state: RunState, reason: impl Into<String>) -> Event {
    Event::RunEnding(workflow::ending(state, reason))
}

fn order_failed(order: &Order, why: &str) -> Event {
    Event::OrderFailed {
        order: order.id.clone(),
        why: why.to_owned(),
    }
}

fn paused_by_executor(reason: String) -> Event {
    Event::RunPaused {
        by: Authority::Executor,
        reason,
        review_at: None,
    }
}

fn wait<T>() -> Rule<T> {
    Break(None)
}

fn wait_while(condition: bool) -> Rule {
    if condition { wait() } else { Continue(()) }
}

/// Goes on to the next rule if `rule` only waits.
fn meanwhile(rule: Rule) -> Rule {
    if rule == Break(None) {
        Continue(())
    } else {
        rule
    }
}

/// Nothing runs in `slot`. A job that is cancelled as it starts still cleans up: its git runs, with
/// a short deadline.
fn cancel(now: &Situation, slot: Slot) -> Rule {
    match now.jobs.get(&slot) {
        None => Continue(()),
        Some(job) if job.cancelled => wait(),
        Some(_) => Break(Some(Action::Cancel(slot))),
    }
}

fn cancel_all(now: &Situation) -> Rule {
    match now.jobs.iter().find(|(_, job)| !job.cancelled) {
        Some((slot, _)) => cancel(now, *slot),
        None => wait_while(!now.jobs.is_empty()),
    }
}

/// The next action, or `None` until something happens.
pub fn decide(run: &Run, now: &Situation) -> Option<Action> {
    script(run, now).break_value().flatten()
}

impl Action {
    /// The event to record before the action, if the action starts a step.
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
            time: Timestamp::UNIX_EPOCH,
            worked: Duration::ZERO,
            jobs: BTreeMap::new(),
            frozen: false,
            supervised: false,
            shutting_down: false,
            reload: false,
            restarted: false,
            disk_full: None,
            job_errors: 0,
            hang: None,
            has_hung: false,
            day_spent: None,
            usage_limits: UsageLimits::default(),
        }
    }

    fn is_busy(&self, lane: LaneId) -> bool {
        self.jobs.contains_key(&Slot::Lane(lane))
    }

    /// Updates the situation for an action that the driver is about to carry out.
    pub fn apply(&mut self, action: &Action) {
        match action {
            Action::Record(event) => self.apply_event(event),
            Action::Start(slot, job) => {
                self.reload &= **job != Job::Reload;
                self.restarted &= *slot != Slot::Run;
                let running = RunningJob {
                    kind: job.kind(),
                    cancelled: false,
                };
                self.jobs.insert(*slot, running);
            }
            Action::Cancel(slot) => {
                if let Some(job) = self.jobs.get_mut(slot) {
                    job.cancelled = true;
                }
            }
            Action::Freeze => self.frozen = true,
            Action::Thaw => self.frozen = false,
        }
    }

    pub fn apply_event(&mut self, event: &Event) {
        self.restarted |= *event == Event::RunInterrupted;
        // Other jobs follow these events, so earlier failures no longer count.
        if matches!(
            event,
            Event::OrderAccepted(_)
                | Event::OrderFailed { .. }
                | Event::RunEnding(_)
                | Event::RunResumed { .. }
        ) {
            self.job_errors = 0;
            self.hang = None;
        }
    }

    /// Whether jobs have failed so often in a row that the checkout is left as it is.
    fn is_stuck(&self) -> bool {
        self.job_errors >= job_error::TRIES
    }

    /// Leaves the checkout as it is, until the next order.
    pub fn skip_cleanup(&mut self) {
        self.job_errors = job_error::TRIES;
    }
}

fn script(run: &Run, now: &Situation) -> Rule {
    if now.jobs.contains_key(&Slot::Run) {
        git_hang::interrupt(run, now)?;
        return wait();
    }
    if now.shutting_down {
        return handover::shut_down(run, now);
    }
    crashes::limit(run)?;
    handover::handle_dispute(run, now)?;
    orders::carry_out(run, now)?;
    match &run.lifecycle {
        Lifecycle::Live if handover::is_lent(run, now) => {}
        Lifecycle::Live => handover::unpause(run, now)?,
        Lifecycle::Paused { .. } => handover::pause(run, now)?,
        Lifecycle::Ending(ending) => {
            hooks::before_ending(run, now, ending)?;
            handover::shut_down(run, now)?;
            return record(Event::RunEnded(ending.clone()));
        }
        Lifecycle::Ended(ending) => after_end(run, now, ending)?,
    }
    orders::confirm(run, now)?;
    check_disk(run, now)?;
    if run.lifecycle != Lifecycle::Live || handover::is_lent(run, now) {
        return Continue(());
    }
    meanwhile(advance(run, now))?;
    handover::lend(run, now)
}

/// The checkout is a person's, and the run's ending still fits the work that orders have left it.
fn after_end(run: &Run, now: &Situation, ending: &Ending) -> Rule {
    let lacked_work = run.is_reopened || ending.state == RunState::Blocked;
    // A completion hook may refuse, and it runs only after `resume`.
    let may_complete = run.failed_repairs.is_empty() && !hooks::has_hooks(run, HookPoint::Complete);
    // This comes before the handover, which removes the worktree of a run that is done.
    if lacked_work && may_complete && is_finished(run) {
        return record(Event::RunEnded(run.workflow.ending()));
    }
    handover::shut_down(run, now)?;
    if ending.state == RunState::Done && !is_finished(run) {
        return record(Event::RunEnded(workflow::ending(
            RunState::Stopped,
            "it was done, but work has been reopened since",
        )));
    }
    Continue(())
}

fn is_finished(run: &Run) -> bool {
    lanes::wants(run).is_empty() && run.workflow.ending().state == RunState::Done
}

/// The run is paused for as long as a disk is full.
fn check_disk(run: &Run, now: &Situation) -> Rule {
    match (&run.lifecycle, pause_for_disk(now)) {
        (Lifecycle::Live, Some(pause)) => record(pause),
        (Lifecycle::Paused { by, .. }, None)
            if *by == Authority::Executor && run.dispute.is_none() =>
        {
            let reopened = Vec::new();
            record(Event::RunResumed { reopened })
        }
        _ => Continue(()),
    }
}

fn pause_for_disk(now: &Situation) -> Option<Event> {
    let full = now.disk_full.as_ref()?;
    let reason = format!("{full}; the run goes on by itself once there is room");
    Some(paused_by_executor(reason))
}

/// The work of a live run.
fn advance(run: &Run, now: &Situation) -> Rule {
    if now.reload && run.checkout().is_some() {
        return start(Slot::Run, Job::Reload);
    }
    limits::time(run, now)?;
    limits::budget(run, now)?;
    agent_choice::schedule_retries(run, now)?;
    limits::until(run, now, work(run, now))
}

fn work(run: &Run, now: &Situation) -> Rule {
    wait_while(!now.supervised)?;
    hooks::before_work(run, now)?;
    lanes::advance(run, now)
}
