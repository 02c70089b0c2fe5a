//! How commands reach the daemons, and their stores while they are down.

mod control;
mod follow;
mod in_turn;
mod journal;
mod last_shown;
mod read;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ralph_config::{Config, Resolved};
use ralph_ipc::home::with_key_file;
use ralph_ipc::request::{ListTurns, Request, Sender};
use ralph_ipc::socket::{self, Connection};
use ralph_ipc::{DaemonKind, Home, daemon};
use ralph_model::Env;
use ralph_model::settings::RunOptions;
use tokio::time::{Instant, sleep};

pub use self::follow::Follower;
pub use self::read::{by_prefix, store_error};

/// The pause before something that is about to change is looked at again.
pub const RETRY: Duration = Duration::from_millis(20);
/// How long a daemon may take to start, to leave or to answer a question.
const PATIENCE: Duration = Duration::from_secs(20);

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

    /// The root of the current project.
    pub async fn project(&self) -> Result<PathBuf> {
        self.blocking(|client| {
            let root = ralph_executor::project_root(&client.dir);
            ralph_executor::require_utf8(&root).map(|()| root)
        })
        .await
    }

    /// The variables for a run's agents and gates. Warns of those that cannot be passed on.
    fn env_for_run(&self) -> Result<Env> {
        let dropped = ralph_executor::non_utf8_variables(std::env::vars_os())?;
        if !dropped.is_empty() {
            let names = ralph_model::text::some_of(&dropped);
            crate::output::warning(&format!(
                "agents and gates do not get {names}, which is not UTF-8"
            ));
        }
        Ok(self.env.clone())
    }

    /// What a run started here with no flags would go by.
    pub async fn settings(&self) -> Result<Resolved> {
        let root = self.project().await?;
        self.blocking(move |client| {
            let config = client.config(&root)?;
            let env = with_key_file(&client.env);
            Ok(config.settings(&root, &client.options(), config.likely_kind(), &env)?)
        })
        .await
    }

    /// Those of a run started here with no flags.
    pub fn options(&self) -> RunOptions {
        let named = self.env.get("RALPH_CONFIG").filter(|file| !file.is_empty());
        let config = named.map(|file| self.locate(Path::new(file)));
        RunOptions {
            dir: self.dir.clone(),
            config,
            ..RunOptions::default()
        }
    }

    /// The configuration that such a run would read. Blocking.
    pub fn config(&self, root: &Path) -> Result<Config> {
        Ok(Config::load_with(
            root,
            self.chosen_config(root).as_deref(),
            &self.env,
        )?)
    }

    /// Its file, unless that is the one in the project's root. Blocking.
    pub fn chosen_config(&self, root: &Path) -> Option<PathBuf> {
        self.options()
            .config
            .or_else(|| ralph_config::at_hand(&self.dir, root))
    }

    /// The full path of a file that was named from the working folder, or else from the shell's.
    pub fn locate(&self, file: &Path) -> PathBuf {
        let in_dir = self.dir.join(file);
        in_dir
            .canonicalize()
            .or_else(|_| file.canonicalize())
            .unwrap_or(in_dir)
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

    /// Makes the executor answer, for an order that cannot wait for a vote on restarting it.
    pub async fn revive_executor(&self) -> Result<()> {
        let Some(pid) = self.pid(DaemonKind::Executor) else {
            return Ok(());
        };
        if is_stopped(pid) {
            kill(Pid::from_raw(pid.try_into()?), Signal::SIGCONT).ok();
        }
        if let Err(socket::Error::Silent) = self.ask(&ListTurns).await {
            self.refuse_agents().await?;
            ralph_process::kill(pid)
                .await
                .with_context(|| format!("cannot end process {pid}"))?;
        }
        Ok(())
    }

    /// Ends what dead daemons have left running, and returns how many processes that was.
    pub async fn end_strays(&self) -> Result<usize> {
        self.refuse_agents().await?;
        Ok(ralph_process::end_strays(self.home.root()).await)
    }

    /// A daemon that cannot answer cannot refuse an agent either, so that is done for it.
    async fn refuse_agents(&self) -> Result<()> {
        let is_agent = |client: Self| {
            Ok(ralph_process::is_contained(
                std::process::id(),
                client.home.root(),
            ))
        };
        ensure!(
            !self.blocking(is_agent).await?,
            "an agent or gate may not shut Ralph down"
        );
        Ok(())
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

/// Waits for a daemon that was asked to leave, and kills it if it does not.
pub async fn see_off(pid: u32) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while ralph_process::is_alive(pid) {
        if is_stopped(pid) || Instant::now() > deadline {
            return ralph_process::kill(pid)
                .await
                .with_context(|| format!("cannot end process {pid}"));
        }
        sleep(RETRY).await;
    }
    Ok(())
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
