//! What all of an executor's runs share.

use std::sync::Arc;

use ralph_ipc::Home;
use ralph_process::TreeOwner;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::live_turns::LiveTurns;
use crate::notices::Dispatcher;
use crate::shared_limits::SharedLimits;
use crate::step_socket::StepClients;
use crate::store::Journal;

pub struct Shared {
    pub home: Home,
    pub journal: Arc<Journal>,
    pub limits: SharedLimits,
    pub owner: TreeOwner,
    pub turns: LiveTurns,
    pub step_clients: StepClients,
    pub notices: Arc<Dispatcher>,
    /// Whether a live committee is following the journal.
    pub supervised: watch::Sender<bool>,
    /// Runs that are suspected of crashing the executor need its one permit to start a step.
    pub suspects: Arc<Semaphore>,
    pub shutdown: CancellationToken,
}
