//! What wakes a run's driver: a command from a client, or news from a job.

use ralph_ipc::request::Reply;
use ralph_model::decision::Decision;
use ralph_model::event::Dispute;
use ralph_model::power::{Effect, Power};
use ralph_model::{Env, Event};
use tokio::sync::oneshot;

use crate::decide::{Override, Slot};
use crate::failure::JobFailure;
use crate::run::Run;

pub type Responder<T> = oneshot::Sender<Reply<T>>;

/// Gives the event to record for the run as it stands, or the reason to refuse it.
type CheckedEvent = Box<dyn FnOnce(&Run) -> Result<Event, String> + Send + Sync>;

/// What a client can ask of a run.
pub enum RunRequest {
    /// An operator's order, answered once it has taken effect. `resume` brings the operator's
    /// environment.
    Override(Box<Override>, Option<Env>, Responder<Effect>),
    Decide(Box<Decision>, Responder<()>),
    /// An event to record, such as guidance or an agent's note.
    Record(CheckedEvent, Responder<()>),
    /// Answered once the checkout has been examined after a restart.
    AwaitRecovery(Responder<Option<Dispute>>),
    Reload,
}

impl RunRequest {
    pub fn is_resume(&self) -> bool {
        matches!(self, Self::Override(request, ..) if matches!(request.power, Power::Resume { .. }))
    }

    /// Whether the command may write to the checkout.
    pub fn takes_the_checkout(&self) -> bool {
        matches!(self, Self::Override(request, ..)
            if request.power.continues_run() || matches!(request.power, Power::Rollback { .. } | Power::Drop { .. }))
    }
}

pub enum DriverInput {
    /// Time has passed, or the situation has changed.
    Nothing,
    /// The previous executor went down, perhaps because of this run.
    Restarted {
        is_suspect: bool,
    },
    RunRequest(RunRequest),
    JobFinished(Slot, Result<Vec<Event>, JobFailure>),
}
