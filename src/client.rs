//! How commands reach the daemons, and their stores while they are down.

mod control;
mod daemons;
mod follow;
mod in_turn;
mod journal;
mod last_shown;
mod project;
mod read;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use ralph_ipc::request::{Request, Sender};
use ralph_ipc::socket::{self, Connection};
use ralph_ipc::{DaemonKind, Home, daemon};
use ralph_model::Env;
use tokio::time::sleep;

pub use self::daemons::see_off;
pub use self::follow::Follower;
pub use self::read::{by_prefix, store_error};

/// The pause before something that is about to change is looked at again.
pub const RETRY: Duration = Duration::from_millis(20);
/// How long a daemon may take to start, to leave or to answer a question.
const PATIENCE: Duration = Duration::from_secs(20);
/// How often a request is sent to daemons that go away without answering.
const DELIVERIES: usize = 5;

/// Where a command was given, and whose daemons it talks to.
#[derive(Clone, Debug)]
pub struct Client {
    pub home: Home,
    pub env: Env,
    /// Absolute.
    pub dir: PathBuf,
    /// Goes with every request that changes something.
    pub sender: Sender,
}

impl Client {
    pub fn new(dir: Option<&Path>) -> Result<Self> {
        let named = dir.unwrap_or(Path::new("."));
        let dir = named
            .canonicalize()
            .with_context(|| format!("cannot work in {}", named.display()))?;
        ensure!(
            dir.is_dir(),
            "cannot work in {}: it is not a folder",
            named.display()
        );
        ralph_executor::non_utf8_variables(std::env::vars_os())?;
        let env = ralph_process::current_env();
        let home = Home::locate(&env)?;
        ralph_executor::require_utf8(home.root())?;
        Ok(Self {
            home,
            env,
            dir,
            sender: Sender::default(),
        })
    }

    /// Does file or git work off the runtime's thread.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let client = self.clone();
        ralph_process::try_blocking(move || work(client)).await?
    }

    pub fn pid(&self, role: DaemonKind) -> Option<u32> {
        daemon::pid(&self.home, role)
    }

    pub fn both_daemons_are_down(&self) -> bool {
        DaemonKind::BOTH.map(|kind| self.pid(kind)) == [None, None]
    }

    /// Connects, without waiting long for a daemon that has been frozen.
    async fn open(&self, role: DaemonKind) -> Result<Connection, socket::Error> {
        tokio::select! {
            connection = Connection::open(&self.home, role) => connection,
            () = self.frozen(role) => Err(socket::Error::Silent),
        }
    }

    /// Asks a question whose answer takes no work.
    async fn ask<R: Request>(&self, request: &R) -> Result<R::Response, socket::Error> {
        let mut connection = self.open(R::TO).await?;
        tokio::time::timeout(PATIENCE, connection.ask(request))
            .await
            .map_err(|_| socket::Error::Silent)?
    }

    async fn frozen(&self, role: DaemonKind) {
        loop {
            sleep(Duration::from_millis(500)).await;
            if self.pid(role).is_some_and(is_stopped) {
                return;
            }
        }
    }

    fn failure(&self, role: DaemonKind, error: socket::Error) -> anyhow::Error {
        match (error, self.pid(role)) {
            (socket::Error::Silent, Some(pid)) => Unresponsive { role, pid }.into(),
            (socket::Error::Refused(refusal), _) => refusal.into(),
            (error, _) => anyhow::Error::new(error).context(format!("cannot talk to the {role}")),
        }
    }
}

fn is_stopped(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ")
        .is_some_and(|(_, rest)| rest.starts_with(['T', 't']))
}

/// A daemon that is up and says nothing. It still holds its store, so that cannot be read either.
#[derive(Clone, Copy, Debug)]
pub struct Unresponsive {
    pub role: DaemonKind,
    pub pid: u32,
}

impl fmt::Display for Unresponsive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remedy = match self.role {
            DaemonKind::Executor => {
                "the committee will vote on restarting it, or `ralph restart` does so now"
            }
            DaemonKind::Committee => "it will be restarted within about a minute",
        };
        write!(
            f,
            "the {} (process {}) is not answering; {remedy}",
            self.role, self.pid
        )
    }
}

impl std::error::Error for Unresponsive {}

/// Sets a daemon's silence apart from other errors, for commands that can do without its answer.
pub fn unless_silent<T>(answer: Result<T>) -> Result<Result<T, Unresponsive>> {
    answer.map(Ok).or_else(|error| error.downcast().map(Err))
}
