//! Runs steps on other machines. Temporal only dispatches: each try of a step is a standalone activity with one
//! attempt, and what it is to do and what came of it are *parcels* in the exchange, a bare git repository.
//!
//! ```text
//!              ticket ─────────►          ─────────► ticket
//!  executor    control ────────► Temporal ─────────► control      worker
//!     │        progress, outcome ◄──────  ◄───────── progress, outcome  │
//!     └──── spec and tree ────► exchange ◄──── result, tree and log ────┘
//! ```
//!
//! This crate has the messages and the executor's side, [`Fleet`]. `ralph_worker` has the other. Only `server` needs
//! Temporal's client, and without the feature `temporal` it has none.

mod dispatch;
mod fleet;
mod follow;
mod log_copy;
pub mod messages;
mod observer;
mod outgoing;
mod parcel;
mod pool;
mod restamp;
pub mod server;
pub mod side_files;
mod timing;
mod transfers;
mod tries;

pub use self::dispatch::Returned;
pub use self::fleet::{Fleet, Project, check, exchange_error, workers};
pub use self::observer::Observer;
pub use self::outgoing::Outgoing;
pub use self::parcel::{Contents, Files, StepName};
pub use self::pool::{FleetStatus, VERSION, WorkerInfo, why_none_fits};
pub use self::timing::Timing;
pub use self::tries::GaveUp;

/// Fails in a build that can reach no server.
pub fn require_built() -> server::Result<()> {
    cfg!(feature = "temporal")
        .then_some(())
        .ok_or(server::Error::NotBuilt)
}
