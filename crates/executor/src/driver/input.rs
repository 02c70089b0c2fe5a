//! What wakes a run's driver: a command from a client, or news from a job.

use ralph_ipc::request::Reply;
use ralph_model::decision::Decision;
use ralph_model::event::Dispute;
use ralph_model::hats::Signal;
use ralph_model::notes::Note;
use ralph_model::power::{Effect, Power};
use ralph_model::{Env, Event, StepId};
use tokio::sync::oneshot;

use crate::decide::{Request, Slot};
use crate::failure::JobFailure;

pub type Answer<T> = oneshot::Sender<Reply<T>>;

/// What a run can be asked.
pub enum Command {
    /// Answered once it has taken effect. `resume` brings the operator's environment.
    Override(Box<Request>, Option<Env>, Answer<Effect>),
    Decide(Box<Decision>, Answer<()>),
    /// An event that needs no deciding, such as guidance.
    Note(Box<Event>, Answer<()>),
    /// What was emitted during a step, and under which `RALPH_HAT`.
    Emit(StepId, Option<String>, Signal, Answer<()>),
    /// What the agent of a step wants in the thought log.
    Think(StepId, Box<Note>, Answer<()>),
    /// Answered once the checkout has been looked at.
    Recovery(Answer<Option<Dispute>>),
    Reload,
}

impl Command {
    /// Whether obeying it may write to the checkout.
    pub fn takes_the_checkout(&self) -> bool {
        matches!(self, Self::Override(request, ..)
            if matches!(request.power, Power::Resume { .. } | Power::Rollback { .. } | Power::Drop { .. }))
    }
}

pub enum Input {
    /// Time has passed, or the situation has changed.
    Nothing,
    /// The last executor has gone, perhaps because of this run.
    Restarted {
        is_suspect: bool,
    },
    Noted(Box<Event>),
    Command(Command),
    Finished(Slot, Result<Vec<Event>, JobFailure>),
}
