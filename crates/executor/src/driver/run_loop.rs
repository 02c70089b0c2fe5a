//! The blocking half of a driver. One pass takes an input, records what follows from it, syncs the
//! journal, and returns what is then to be done.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use ralph_ipc::request::{Refusal, Reply};
use ralph_model::event::Dispute;
use ralph_model::power::Effect;
use ralph_model::{Event, StepId, VoteId, text};

use super::RunEnv;
use super::clock_jump::ClockJumpDetector;
use super::input::{DriverInput, Responder, RunRequest};
use super::thought_log::ThoughtLog;
use crate::decide::{self, Action, Override, Sighting, Situation, Slot};
use crate::disk::OutOfSpace;
use crate::failure::{FailureCause, JobFailure};
use crate::run::{Lifecycle, Run};
use crate::shared::Shared;
use crate::shared_limits::SharedLimits;
use crate::store::Writer;
use crate::{disk, failpoint};

/// A pass starts no more jobs than this, since nobody can read the run's status, or give it an order, meanwhile.
const MAX_STARTS: usize = 32;

/// What may be done once a pass's records are on disk.
#[derive(Default)]
pub struct PassOutput {
    /// Each action with the last record before it, which for a step is the one that announced it.
    pub actions: Vec<(Action, StepId)>,
    pub replies: Vec<Box<dyn FnOnce() + Send>>,
    /// Whether more is left to decide, so that another pass is due at once.
    pub is_cut_short: bool,
}

impl PassOutput {
    fn answer<T: Send + 'static>(&mut self, to: Responder<T>, reply: Reply<T>) {
        self.replies.push(Box::new(move || drop(to.send(reply))));
    }
}

pub struct RunLoop {
    pub run: Run,
    pub env: RunEnv,
    shared: Arc<Shared>,
    now: Situation,
    waiters: Waiters,
    /// The disk that a command has filled, until it has more room.
    shortage: Option<OutOfSpace>,
    /// How many records the run's last snapshot lacks.
    unsaved: u64,
    thought_log: ThoughtLog,
    clock: ClockJumpDetector,
}

/// The clients that wait for an answer that a later pass gives.
#[derive(Default)]
struct Waiters {
    orders: BTreeMap<VoteId, Responder<Effect>>,
    /// Orders that have failed, and why. A person who learns that may edit at once, so the answer
    /// waits until the checkout is theirs again.
    failed_orders: Vec<(Responder<Effect>, String)>,
    recovery: Vec<Responder<Option<Dispute>>>,
}

/// One pass from an input to the point where nothing is left to decide.
struct Pass<'a, 'w> {
    journal: &'a mut Writer<'w>,
    limits: &'a SharedLimits,
    env: &'a mut RunEnv,
    now: &'a mut Situation,
    waiters: &'a mut Waiters,
    output: PassOutput,
}

impl RunLoop {
    pub fn new(shared: Arc<Shared>, run: Run) -> Self {
        let mut now = Situation::new(shared.home.clone());
        // What could not be cleaned up when the run ended may be a person's by now.
        if run.is_inactive() {
            now.skip_cleanup();
        }
        Self {
            env: RunEnv::load(&shared.home, &run),
            now,
            waiters: Waiters::default(),
            shortage: None,
            unsaved: 0,
            thought_log: ThoughtLog::load(&shared.home, &run),
            clock: ClockJumpDetector::last_read(run.updated),
            run,
            shared,
        }
    }

    pub fn is_shutting_down(&self) -> bool {
        self.now.shutting_down
    }

    pub fn is_finished(&self) -> bool {
        self.run.is_inactive() || self.now.shutting_down
    }

    /// Makes one pass. `reported` are the events of running jobs, which came before `input`. `worked` is the run's
    /// working time so far.
    pub fn pass(
        &mut self,
        reported: Vec<Event>,
        input: DriverInput,
        worked: Duration,
        supervised: bool,
    ) -> Result<PassOutput> {
        self.now.time = Timestamp::now();
        self.now.worked = worked;
        self.now.supervised = supervised;
        self.now.shutting_down = self.shared.shutdown.is_cancelled();
        let has_retries = !self.run.has_ended() && !self.run.outages.is_empty();
        let set_back = self.clock.read(self.now.time, Instant::now());
        self.check_disks(&input);
        if let DriverInput::RunRequest(command @ RunRequest::Override(request, Some(env), _)) =
            &input
            && (command.is_resume() || self.run.has_ended())
            && decide::validate_override(&self.run, Override::clone(request)).is_ok()
        {
            self.env.replace(&self.run, env);
        }
        self.env.read_keys();

        let journal = &self.shared.journal;
        let output = journal.write(&mut self.run, worked, &mut self.unsaved, |journal| {
            let mut pass = Pass {
                journal,
                limits: &self.shared.limits,
                env: &mut self.env,
                now: &mut self.now,
                waiters: &mut self.waiters,
                output: PassOutput::default(),
            };
            if let Some(by) = set_back.filter(|_| has_retries) {
                let by_ms = by.as_millis().try_into()?;
                pass.record(Event::ClockSetBack { by_ms })?;
            }
            for event in reported {
                pass.record(event)?;
            }
            pass.handle_input(input)?;
            pass.decide()?;
            Ok(pass.output)
        })?;
        if self.run.is_inactive() {
            self.env.remove(&self.run);
        }
        // This comes before followers get the records, and before the next prompt is made.
        self.thought_log.catch_up(&self.shared, &self.run);
        failpoint::pass("written");
        journal.sync()?;
        failpoint::pass("synced");
        Ok(output)
    }

    fn check_disks(&mut self, input: &DriverInput) {
        match input {
            DriverInput::JobFinished(_, Err(failure))
                if let FailureCause::DiskFull(shortage) = &failure.cause =>
            {
                self.shortage = Some(shortage.clone());
            }
            // A person's `resume` asks for another try, however little is free.
            DriverInput::RunRequest(command) if command.is_resume() => self.shortage = None,
            _ => drop(self.shortage.take_if(|shortage| shortage.is_over())),
        }
        self.now.disk_full = disk::check(&self.shared.home, &self.run.origin.project)
            .or_else(|| self.shortage.as_ref().map(OutOfSpace::to_string));
    }

    pub fn close(self) -> Result<()> {
        for answer in self.waiters.orders.into_values() {
            let why =
                "the executor is shutting down; it will carry this out when it is next started";
            answer.send(Err(Refusal::ShuttingDown(why.to_owned()))).ok();
        }
        for (answer, why) in self.waiters.failed_orders {
            answer.send(Err(why.into())).ok();
        }
        // A crash may have left a query's clone behind.
        for lane in self.run.lanes.keys() {
            fs::remove_dir_all(self.shared.home.review_clone(&self.run.id, *lane)).ok();
        }
        if self.run.is_inactive() {
            self.shared.journal.put_to_rest(&self.run)
        } else {
            Ok(())
        }
    }
}

impl Pass<'_, '_> {
    fn handle_input(&mut self, input: DriverInput) -> Result<()> {
        match input {
            DriverInput::Nothing => Ok(()),
            DriverInput::Restarted { is_suspect } => {
                self.record(Event::RunInterrupted)?;
                if is_suspect {
                    self.record(Event::RunCrashed)?;
                }
                if decide::is_past_crash_limit(self.journal.run) {
                    self.now.skip_cleanup();
                }
                Ok(())
            }
            DriverInput::RunRequest(command) => self.handle_command(command),
            DriverInput::JobFinished(slot, result) => {
                self.now.jobs.remove(&slot);
                match result {
                    Ok(events) => self.after_success(events),
                    Err(failure) => match failure.cause {
                        // As after a crash, the job is started again if it is still needed.
                        FailureCause::Cancelled => self.after_success(Vec::new()),
                        FailureCause::Hung => self.after_hang(&failure),
                        _ => self.after_failure(&failure),
                    },
                }
            }
        }
    }

    fn after_success(&mut self, events: Vec<Event>) -> Result<()> {
        self.now.job_errors = 0;
        events.into_iter().try_for_each(|event| self.record(event))
    }

    fn after_failure(&mut self, failure: &JobFailure) -> Result<()> {
        self.now.job_errors += 1;
        let error = text::head(&self.env.mask().text(&failure.message), 4_000).into_owned();
        tracing::warn!("a job of run {} failed: {error}", self.journal.run.id);
        let events = decide::after_job_error(self.journal.run, self.now, failure.owner(), &error);
        events.into_iter().try_for_each(|event| self.record(event))
    }

    fn after_hang(&mut self, failure: &JobFailure) -> Result<()> {
        let error = self.env.mask().text(&failure.message).into_owned();
        tracing::warn!("a job of run {} hung: {error}", self.journal.run.id);
        for event in decide::after_hang(self.journal.run, self.now, &error) {
            self.record(event)?;
        }
        self.now.has_hung = true;
        if self.journal.run.lifecycle != Lifecycle::Live || self.now.shutting_down {
            self.now.skip_cleanup();
            self.now.hang = Some(error);
        }
        Ok(())
    }

    fn handle_command(&mut self, command: RunRequest) -> Result<()> {
        match command {
            RunRequest::Override(request, _, answer) => {
                match decide::validate_override(self.journal.run, Override::clone(&request)) {
                    Ok(Some(order)) => {
                        self.waiters.orders.insert(order.id.clone(), answer);
                        let guidance = decide::guidance_in(self.journal.run, &order, &request);
                        self.record(Event::OrderAccepted(order))?;
                        if let Some(guidance) = guidance {
                            self.record(Event::GuidanceGiven(guidance))?;
                        }
                        if let Some(response) = request.response {
                            self.record(Event::PlanResponded { response })?;
                        }
                    }
                    Ok(None) => {
                        let state = self.journal.run.status().state;
                        let done = format!("nothing to do: the run's state is {state}");
                        self.output.answer(answer, Ok(Effect { done, undo: None }));
                    }
                    Err(why) => {
                        self.record(decide::refusal(*request, &why))?;
                        self.output.answer(answer, Err(why.into()));
                    }
                }
            }
            RunRequest::Decide(decision, answer) => {
                let checked = decide::validate_decision(self.journal.run, &decision, self.now.time);
                match &checked {
                    Ok(()) => {
                        let guidance = decide::guidance_after(&decision);
                        self.record(Event::VoteClosed(decision))?;
                        if let Some(guidance) = guidance {
                            self.record(Event::GuidanceGiven(guidance))?;
                        }
                    }
                    Err(why) => tracing::warn!("refused vote {}: {why}", decision.proposal().id),
                }
                self.output.answer(answer, checked);
            }
            RunRequest::Record(check, answer) => {
                let reply = match check(self.journal.run) {
                    Ok(event) => Ok(self.record(event)?),
                    Err(why) => Err(why.into()),
                };
                self.output.answer(answer, reply);
            }
            RunRequest::AwaitRecovery(answer) => self.waiters.recovery.push(answer),
            RunRequest::Reload => self.now.reload = true,
        }
        Ok(())
    }

    fn decide(&mut self) -> Result<()> {
        let mut starts = 0;
        while let Some(action) = self.next_action() {
            if let Action::Record(event) = action {
                self.record(*event)?;
                continue;
            }
            if let Some(announcement) = action.announcement() {
                self.record(announcement)?;
            }
            self.now.apply(&action);
            let step = StepId(self.journal.run.seq);
            starts += usize::from(matches!(action, Action::Start(Slot::Lane(_), _)));
            self.output.actions.push((action, step));
            if starts == MAX_STARTS {
                self.output.is_cut_short = true;
                return Ok(());
            }
        }
        let run = &self.journal.run;
        let has_no_run_job = !self.now.jobs.contains_key(&Slot::Run);
        if has_no_run_job {
            for (answer, why) in self.waiters.failed_orders.drain(..) {
                self.output.answer(answer, Err(why.into()));
            }
        }
        if has_no_run_job || run.checkout().is_none() {
            for answer in self.waiters.recovery.drain(..) {
                self.output.answer(answer, Ok(run.dispute.clone()));
            }
        }
        Ok(())
    }

    fn next_action(&mut self) -> Option<Action> {
        let daily = &self.journal.run.settings.limits.daily;
        self.now.day_spent = self.limits.day_spent(daily, self.env.zone(), self.now.time);
        self.now.usage_limits = self.limits.usage_limits();
        decide::decide(self.journal.run, self.now)
    }

    fn record(&mut self, event: Event) -> Result<()> {
        let event = self.env.without_secrets(self.journal.run, event);
        match &event {
            Event::OrderObeyed { order, effect }
                if let Some(answer) = self.waiters.orders.remove(order) =>
            {
                self.output.answer(answer, Ok(effect.clone()));
            }
            Event::OrderFailed { order, why }
                if let Some(answer) = self.waiters.orders.remove(order) =>
            {
                self.waiters.failed_orders.push((answer, why.clone()));
            }
            _ => {}
        }
        self.now.apply_event(&event);
        let sighting = Sighting::of(self.journal.run, &event, self.now.time);
        let spent = self.journal.run.spent.usage();
        self.journal.append(event)?;
        let run = &self.journal.run;
        if run.spent.usage() != spent {
            self.limits
                .book(spent, run.spent.usage(), self.env.zone(), self.now.time)?;
        }
        sighting.map_or(Ok(()), |sighting| self.limits.note(sighting, run.seq))
    }
}
