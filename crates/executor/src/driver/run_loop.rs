//! The blocking half of a driver: it turns an input into records, and hands back what is then to be done.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use ralph_ipc::request::{Refusal, Reply};
use ralph_model::event::Dispute;
use ralph_model::power::{Effect, Power};
use ralph_model::{Event, StepId, VoteId, text};

use super::Environment;
use super::clock_jump::Clock;
use super::input::{Answer, Command, Input};
use super::thought_log::Scribe;
use crate::decide::{self, Action, Request, Situation, Slot};
use crate::disk::Shortage;
use crate::failure::{FailureCause, JobFailure};
use crate::run::{Life, Run};
use crate::shared::Shared;
use crate::store::Writer;
use crate::{disk, failpoint};

/// What may be done now that its records are on disk.
#[derive(Default)]
pub struct Outcome {
    /// Each with the last record before it, which for a step is the one that announced it.
    pub actions: Vec<(Action, StepId)>,
    pub replies: Vec<Box<dyn FnOnce() + Send>>,
}

impl Outcome {
    fn answer<T: Send + 'static>(&mut self, to: Answer<T>, reply: Reply<T>) {
        self.replies.push(Box::new(move || drop(to.send(reply))));
    }
}

pub struct Ledger {
    pub run: Run,
    pub env: Environment,
    shared: Arc<Shared>,
    now: Situation,
    waiting: BTreeMap<VoteId, Answer<Effect>>,
    /// Orders that have failed, and why. A person who is told so may edit at once, so they are told only when
    /// the checkout is theirs again.
    failed: Vec<(Answer<Effect>, String)>,
    /// The disk that a command has run out of, until it has more room.
    shortage: Option<Shortage>,
    /// Those who wait for the checkout to be looked at.
    recovering: Vec<Answer<Option<Dispute>>>,
    unsaved: u64,
    scribe: Scribe,
    clock: Clock,
}

/// One pass from an input to the point where nothing is left to decide.
struct Pass<'a, 'w> {
    journal: &'a mut Writer<'w>,
    env: &'a mut Environment,
    now: &'a mut Situation,
    waiting: &'a mut BTreeMap<VoteId, Answer<Effect>>,
    failed: &'a mut Vec<(Answer<Effect>, String)>,
    recovering: &'a mut Vec<Answer<Option<Dispute>>>,
    outcome: Outcome,
}

impl Ledger {
    pub fn new(shared: Arc<Shared>, run: Run) -> Self {
        let env = Environment::load(&shared.home, &run);
        let mut now = Situation::new(shared.home.clone());
        // What could not be cleaned up when the run ended may be a person's by now.
        if run.is_at_rest() {
            now.skip_cleanup();
        }
        let scribe = Scribe::of(&shared.home, &run);
        let clock = Clock::last_read(run.updated);
        Self {
            run,
            env,
            shared,
            now,
            waiting: BTreeMap::new(),
            failed: Vec::new(),
            shortage: None,
            recovering: Vec::new(),
            unsaved: 0,
            scribe,
            clock,
        }
    }

    pub fn is_leaving(&self) -> bool {
        self.now.shutting_down
    }

    pub fn is_finished(&self) -> bool {
        self.run.is_at_rest() || self.now.shutting_down
    }

    pub fn take_in(&mut self, input: Input, worked: Duration, supervised: bool) -> Result<Outcome> {
        let home = &self.shared.home;
        let journal = &self.shared.journal;
        self.now.time = Timestamp::now();
        self.now.worked = worked;
        self.now.supervised = supervised;
        let set_back = self.clock.read(self.now.time, Instant::now());
        let set_back =
            set_back.filter(|_| !self.run.has_ended() && !self.run.outages.agents.is_empty());
        self.now.shutting_down = self.shared.leaving.is_cancelled();
        match &input {
            Input::Finished(_, Err(failure))
                if let FailureCause::DiskFull(shortage) = &failure.cause =>
            {
                self.shortage = Some(shortage.clone());
            }
            // A person's `resume` asks for another try, whatever is free.
            Input::Command(Command::Override(request, ..))
                if matches!(request.power, Power::Resume { .. }) =>
            {
                self.shortage = None
            }
            _ => drop(self.shortage.take_if(|shortage| shortage.is_over())),
        }
        self.now.disk_full = disk::check(home, &self.run.origin.project)
            .or_else(|| self.shortage.as_ref().map(Shortage::to_string));
        if let Input::Command(Command::Override(request, Some(env), _)) = &input
            && (matches!(request.power, Power::Resume { .. }) || self.run.has_ended())
            && decide::admit_override(&self.run, Request::clone(request)).is_ok()
        {
            self.env.replace(&self.run, env);
        }
        self.env.read_keys();

        let outcome = journal.write(&mut self.run, worked, &mut self.unsaved, |journal| {
            let now = &mut self.now;
            let waiting = &mut self.waiting;
            let failed = &mut self.failed;
            let env = &mut self.env;
            let recovering = &mut self.recovering;
            let mut pass = Pass {
                journal,
                env,
                now,
                waiting,
                failed,
                recovering,
                outcome: Outcome::default(),
            };
            if let Some(by) = set_back {
                pass.record(Event::ClockSetBack {
                    by_ms: by.as_millis().try_into()?,
                })?;
            }
            pass.take_in(input)?;
            pass.decide()?;
            Ok(pass.outcome)
        })?;
        if self.run.is_at_rest() {
            self.env.remove(&self.run);
        }
        // Before followers hear of the records, and before the next prompt is made.
        self.scribe.catch_up(&self.shared, &self.run);
        failpoint::pass("written");
        journal.sync()?;
        failpoint::pass("synced");
        Ok(outcome)
    }

    pub fn close(self) -> Result<()> {
        for answer in self.waiting.into_values() {
            let why =
                "the executor is shutting down; it will carry this out when it is next started";
            answer.send(Err(Refusal::ShuttingDown(why.to_owned()))).ok();
        }
        for (answer, why) in self.failed {
            answer.send(Err(why.into())).ok();
        }
        // A crash may have left one.
        for lane in self.run.lanes.keys() {
            fs::remove_dir_all(self.shared.home.clone_of(&self.run.id, *lane)).ok();
        }
        if self.run.is_at_rest() {
            self.shared.journal.put_to_rest(&self.run)
        } else {
            Ok(())
        }
    }
}

impl Pass<'_, '_> {
    fn take_in(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Nothing => Ok(()),
            Input::Restarted { is_suspect } => {
                self.record(Event::RunInterrupted)?;
                if is_suspect {
                    self.record(Event::RunCrashed)?;
                }
                if decide::is_past_crash_limit(self.journal.run) {
                    self.now.skip_cleanup();
                }
                Ok(())
            }
            Input::Noted(event) => self.record(*event),
            Input::Command(command) => self.obey(command),
            Input::Finished(slot, result) => {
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
        self.now.faults = 0;
        events.into_iter().try_for_each(|event| self.record(event))
    }

    fn after_failure(&mut self, failure: &JobFailure) -> Result<()> {
        self.now.faults += 1;
        let error = text::head(&self.env.mask().text(&failure.message), 4_000).into_owned();
        tracing::warn!("a job of run {} failed: {error}", self.journal.run.id);
        let events = decide::after_fault(self.journal.run, self.now, failure.owner(), &error);
        events.into_iter().try_for_each(|event| self.record(event))
    }

    fn after_hang(&mut self, failure: &JobFailure) -> Result<()> {
        let error = self.env.mask().text(&failure.message).into_owned();
        tracing::warn!("a job of run {} hung: {error}", self.journal.run.id);
        for event in decide::after_hang(self.journal.run, self.now, &error) {
            self.record(event)?;
        }
        self.now.has_hung = true;
        if self.journal.run.life != Life::Live || self.now.shutting_down {
            self.now.skip_cleanup();
            self.now.hang = Some(error);
        }
        Ok(())
    }

    fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Override(request, _, answer) => {
                let response = request.response.clone();
                match decide::admit_override(self.journal.run, Request::clone(&request)) {
                    Ok(Some(order)) => {
                        self.waiting.insert(order.id.clone(), answer);
                        self.record(Event::OrderAccepted(order))?;
                        response.map_or(Ok(()), |response| {
                            self.record(Event::PlanResponded { response })
                        })?;
                    }
                    Ok(None) => {
                        let done = format!(
                            "nothing to do: the run is {}",
                            self.journal.run.status().state
                        );
                        self.outcome.answer(answer, Ok(Effect { done, undo: None }));
                    }
                    Err(why) => {
                        self.record(decide::refusal(*request, &why))?;
                        self.outcome.answer(answer, Err(why.into()));
                    }
                }
            }
            Command::Decide(decision, answer) => {
                let admitted = decide::admit_decision(self.journal.run, &decision, self.now.time);
                match &admitted {
                    Ok(()) => self.record(Event::VoteClosed(decision))?,
                    Err(why) => tracing::warn!("refused vote {}: {why}", decision.proposal().id),
                }
                self.outcome.answer(answer, admitted);
            }
            Command::Note(event, answer) => {
                self.record(*event)?;
                self.outcome.answer(answer, Ok(()));
            }
            Command::Emit(turn, hat, signal, answer) => {
                let admitted = decide::admit_signal(self.journal.run, turn, hat.as_deref(), signal);
                self.record_and_answer(admitted, answer)?;
            }
            Command::Think(turn, note, answer) => {
                self.record_and_answer(decide::admit_note(self.journal.run, turn, *note), answer)?;
            }
            Command::Recovery(answer) => self.recovering.push(answer),
            Command::Reload => self.now.reload = true,
        }
        Ok(())
    }

    fn record_and_answer(
        &mut self,
        admitted: Result<Event, String>,
        answer: Answer<()>,
    ) -> Result<()> {
        let reply = match admitted {
            Ok(event) => Ok(self.record(event)?),
            Err(why) => Err(why.into()),
        };
        self.outcome.answer(answer, reply);
        Ok(())
    }

    fn decide(&mut self) -> Result<()> {
        while let Some(action) = decide::decide(self.journal.run, self.now) {
            if let Action::Record(event) = action {
                self.record(*event)?;
                continue;
            }
            if let Some(announcement) = action.announcement() {
                self.record(announcement)?;
            }
            self.now.apply(&action);
            self.outcome
                .actions
                .push((action, StepId(self.journal.run.seq)));
        }
        if !self.now.jobs.contains_key(&Slot::Run) {
            self.failed
                .drain(..)
                .for_each(|(answer, why)| self.outcome.answer(answer, Err(why.into())));
        }
        let run = &self.journal.run;
        if !self.now.jobs.contains_key(&Slot::Run) || run.checkout().is_none() {
            self.recovering
                .drain(..)
                .for_each(|answer| self.outcome.answer(answer, Ok(run.dispute.clone())));
        }
        Ok(())
    }

    fn record(&mut self, event: Event) -> Result<()> {
        let event = self.env.without_secrets(self.journal.run, event);
        match &event {
            Event::OrderObeyed { order, effect }
                if let Some(answer) = self.waiting.remove(order) =>
            {
                self.outcome.answer(answer, Ok(effect.clone()));
            }
            Event::OrderFailed { order, why } if let Some(answer) = self.waiting.remove(order) => {
                self.failed.push((answer, why.clone()));
            }
            _ => {}
        }
        self.now.apply_event(&event);
        self.journal.append(event)
    }
}
