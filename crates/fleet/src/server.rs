//! The calls that Ralph makes to a Temporal server, in Ralph's own terms. None is retried here.

#[cfg(not(feature = "temporal"))]
mod absent;
#[cfg(feature = "temporal")]
mod connection;
#[cfg(feature = "temporal")]
mod temporal;

use std::path::PathBuf;
use std::time::Duration;

use ralph_model::Env;
use serde_json::Value;

#[cfg(not(feature = "temporal"))]
pub use self::absent::Server;
#[cfg(feature = "temporal")]
pub use self::temporal::Server;
use crate::VERSION;

/// How often a worker tells the server that it is there.
pub const ANNOUNCE_EVERY: Duration = Duration::from_secs(5);

/// The variables that name a private certificate authority's file, and those of this machine's certificate and its key.
pub const TLS_FILES: [&str; 3] = [
    "RALPH_FLEET_TLS_CA",
    "RALPH_FLEET_TLS_CERT",
    "RALPH_FLEET_TLS_KEY",
];

/// Returns the files that [`TLS_FILES`] name.
pub fn tls_files(env: &Env) -> [Option<PathBuf>; 3] {
    TLS_FILES.map(|name| env.get(name).filter(|it| !it.is_empty()).map(PathBuf::from))
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "this build of Ralph has no fleet; install it again with `--features fleet`, as in \
         `cargo install --locked --features fleet --path .`"
    )]
    NotBuilt,
    #[error("{0}")]
    Credentials(String),
    #[error(
        "the Temporal server at {address} cannot be reached ({cause}); start it, or correct the address"
    )]
    Unreachable { address: String, cause: String },
    #[error("the Temporal server at {address} refuses ({cause}); {remedy}")]
    Refused {
        address: String,
        cause: String,
        remedy: &'static str,
    },
}

impl Error {
    /// Whether waiting could help.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Refused { .. })
    }
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy)]
pub enum TaskQueue<'a> {
    /// The steps for all the workers of this version.
    Steps,
    /// The controls for one worker.
    Controls(&'a str),
}

impl TaskQueue<'_> {
    pub fn name(self) -> String {
        match self {
            Self::Steps => format!("ralph-steps-{VERSION}"),
            Self::Controls(worker) => format!("ralph-worker-{worker}"),
        }
    }
}

/// An activity with one attempt. Starting one whose id is taken does nothing.
pub struct NewActivity<'a> {
    pub id: &'a str,
    pub queue: TaskQueue<'a>,
    pub input: Value,
    /// How long it waits for a worker.
    pub expires_after: Duration,
    /// How long its worker may be silent.
    pub lost_after: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ActivityState {
    Unknown,
    Queued,
    Running {
        worker: String,
        details: Option<Value>,
    },
    Completed {
        worker: String,
        result: Value,
    },
    /// Its worker has gone silent.
    Lost {
        worker: String,
        details: Option<Value>,
    },
    /// It has been ended on purpose, or has waited too long for a worker.
    Withdrawn,
}

/// How much of an activity's history has been seen.
#[derive(Clone, Default)]
pub struct Cursor {
    pub run_id: String,
    pub token: Vec<u8>,
}

/// An activity that a worker has taken.
pub struct Task {
    pub id: String,
    pub token: Vec<u8>,
    pub input: Value,
}

/// The server's answer to a heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Yes,
    /// The executor has cancelled it, and waits for what it has so far.
    Cancelled,
    /// The server has given it up, and would refuse its result.
    No,
}
