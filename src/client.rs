//! How commands reach the daemons, and their stores while they are down.

mod control;
mod daemons;
mod diff;
mod finish;
mod fleet;
mod follow;
mod history;
mod in_turn;
mod inbox;
mod journal;
mod last_shown;
mod project;
mod queue;
mod read;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use procfs::process::Process;
use ralph_ipc::request::{Request, Sender};
use ralph_ipc::socket::{self, Connection};
use ralph_ipc::{DaemonKind, Home, daemon};
use ralph_model::Env;
use tokio::time::sleep;

pub use self::daemons::terminate;
pub use self::follow::Follower;
pub use self::queue::has_entries;
pub use self::read::{find_by_prefix, store_error};

/// The interval at which a daemon that is starting or exiting is polled.
pub const RETRY: Duration = Duration::from_millis(20);
/// How long a daemon may take to start, to exit or to answer a question.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(20);
/// How many times a request is sent to daemons that exit without answering.
const MAX_SENDS: usize = 5;

/// Where a command was given, and whose daemons it talks to.
#[derive(Clone, Debug)]
pub struct Client {
    pub home: Home,
    pub env: Env,
    /// The working folder, as an absolute path.
    pub dir: PathBuf,
    /// Goes with every request that changes something.
    pub sender: Sender,
}

impl Client {
    pub fn new(dir: Option<&Path>) -> Result<Self> {
        let named = dir.unwrap_or(Path::new("."));
        let shown = named.display();
        let dir = named.canonicalize();
        let dir = dir.with_context(|| format!("cannot work in {shown}"))?;
        ensure!(dir.is_dir(), "cannot work in {shown}: it is not a folder");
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

    /// Makes the state folder, unless it is there already. Blocking.
    pub fn create_home(&self) -> Result<()> {
        self.home
            .create()
            .with_context(|| format!("cannot use {}", self.home.root().display()))
    }

    pub fn pid(&self, kind: DaemonKind) -> Option<u32> {
        daemon::pid(&self.home, kind)
    }

    pub fn both_daemons_are_down(&self) -> bool {
        DaemonKind::BOTH.map(|kind| self.pid(kind)) == [None, None]
    }

    /// Connects, without waiting long for a daemon that has been frozen.
    async fn open(&self, kind: DaemonKind) -> Result<Connection, socket::Error> {
        tokio::select! {
            connection = Connection::open(&self.home, kind) => connection,
            () = self.until_frozen(kind) => Err(socket::Error::TimedOut),
        }
    }

    /// Sends a request that a daemon can answer at once.
    async fn ask<R: Request>(&self, request: &R) -> Result<R::Response, socket::Error> {
        let mut connection = self.open(R::TO).await?;
        tokio::time::timeout(DAEMON_TIMEOUT, connection.ask(request))
            .await
            .map_err(|_| socket::Error::TimedOut)?
    }

    async fn until_frozen(&self, kind: DaemonKind) {
        loop {
            sleep(Duration::from_millis(500)).await;
            if self.pid(kind).is_some_and(is_stopped) {
                return;
            }
        }
    }

    /// Returns a daemon's answer, or `None` if the daemon is not there or went away.
    fn unless_gone<T>(
        &self,
        kind: DaemonKind,
        answer: Result<T, socket::Error>,
    ) -> Result<Option<T>> {
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if error.is_gone() => Ok(None),
            Err(error) => Err(self.describe_error(kind, error)),
        }
    }

    fn describe_error(&self, kind: DaemonKind, error: socket::Error) -> anyhow::Error {
        match (error, self.pid(kind)) {
            (socket::Error::TimedOut, Some(pid)) => Unresponsive { kind, pid }.into(),
            (socket::Error::Refused(refusal), _) => refusal.into(),
            (error, _) => anyhow::Error::new(error).context(format!("cannot talk to the {kind}")),
        }
    }
}

/// Whether a signal or a debugger has stopped the process.
fn is_stopped(pid: u32) -> bool {
    let stat = Process::new(pid.cast_signed()).and_then(|process| process.stat());
    stat.is_ok_and(|stat| matches!(stat.state, 'T' | 't'))
}

/// A daemon that is up but does not answer. It still holds its store, so that cannot be read either.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the {kind} (process {pid}) is not answering; {}", self.remedy())]
pub struct Unresponsive {
    pub kind: DaemonKind,
    pub pid: u32,
}

impl Unresponsive {
    fn remedy(&self) -> &'static str {
        match self.kind {
            DaemonKind::Executor => {
                "the committee will vote on restarting it, or `ralph restart` does so now"
            }
            DaemonKind::Committee => "it will be restarted within about a minute",
        }
    }
}

/// Separates [`Unresponsive`] from other errors, for commands that can do without its answer.
pub fn allow_unresponsive<T>(answer: Result<T>) -> Result<Result<T, Unresponsive>> {
    answer.map(Ok).or_else(|error| error.downcast().map(Err))
}
