//! The clients of confined steps' sockets. What one may do follows from the socket that it has reached.

use std::path::PathBuf;

use ralph_ipc::socket::Connection;
use ralph_model::{RunId, StepId};
use tokio::sync::mpsc;

/// The step that a socket was made for.
#[derive(Clone)]
pub struct ConfinedStep {
    pub run: RunId,
    pub id: StepId,
    pub project: PathBuf,
}

/// Hands clients to the daemon, which serves them as it does those of its own socket.
pub type StepClients = mpsc::UnboundedSender<(Connection, ConfinedStep)>;
