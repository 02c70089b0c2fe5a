//! Starting the daemons when a request needs them, and ending them.

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ralph_ipc::request::{ListTurns, Request, StopCommittee, StopExecutor};
use ralph_ipc::socket::{self, Connection};
use ralph_ipc::{DaemonKind, daemon};
use tokio::process::Child;
use tokio::time::{Instant, sleep};

use super::{Client, DAEMON_TIMEOUT, MAX_SENDS, RETRY, is_stopped};
use crate::render;

const NO_SHUTDOWN: &str = "an agent or gate may not shut Ralph down";

impl Client {
    /// Connects to a daemon, starting it if nobody else will.
    pub(super) async fn connect_or_start(&self, kind: DaemonKind) -> Result<Connection> {
        let deadline = Instant::now() + DAEMON_TIMEOUT;
        let mut child: Option<Child> = None;
        while Instant::now() < deadline {
            if let Some(connection) = self.unless_gone(kind, self.open(kind).await)? {
                return Ok(connection);
            }
            ensure!(
                !self.is_confined(),
                "no run can be started or controlled from inside the sandbox"
            );
            match child.as_mut().map(Child::try_wait).transpose()?.flatten() {
                // It found the lock taken, perhaps by a daemon that was leaving.
                Some(status) if status.success() => child = None,
                Some(_) => return Err(self.error_with_log(kind, "could not start")),
                None => {}
            }
            if child.is_none() && self.pid(kind).is_none() && !daemon::is_managed(&self.home) {
                let home = self.home.root().display();
                child = Some(daemon::spawn(&self.home, kind).with_context(|| {
                    format!(
                        "cannot start the {kind} with its state in {home} (RALPH_HOME moves it)"
                    )
                })?);
            }
            sleep(RETRY).await;
        }
        ensure!(
            !daemon::is_managed(&self.home),
            "the {kind} is down; run `systemctl start ralph-{kind}`, or see `journalctl -u ralph-{kind}`"
        );
        Err(self.error_with_log(kind, "did not start in time"))
    }

    pub(super) fn error_with_log(&self, kind: DaemonKind, problem: &str) -> anyhow::Error {
        let path = self.home.daemon_log(kind);
        let log = ralph_process::log_tail(&path, 4096).unwrap_or_default();
        let tail = render::last(&Vec::from_iter(log.lines()), 5).join("\n  ");
        anyhow!(
            "the {kind} {problem}. {} ends with:\n  {tail}",
            path.display()
        )
    }

    /// Ends both daemons, and returns whether any was up. The executor goes first, because
    /// its last message keeps the committee from starting it again.
    pub async fn shut_down(&self) -> Result<bool> {
        ensure!(!self.is_confined(), NO_SHUTDOWN);
        for round in 0..MAX_SENDS {
            let executor = self.stop_daemon(&StopExecutor).await?;
            let committee = self.stop_daemon(&StopCommittee).await?;
            if !executor && !committee {
                return Ok(round > 0);
            }
            // A daemon that either had just started has yet to take its lock.
            sleep(5 * RETRY).await;
        }
        bail!("the daemons keep being started again; is another `ralph` command starting runs?")
    }

    /// Ends one daemon, and returns whether it was up.
    async fn stop_daemon<R: Request<Response = ()>>(&self, shutdown: &R) -> Result<bool> {
        let Some(pid) = self.pid(R::TO) else {
            return Ok(false);
        };
        let deadline = Instant::now() + DAEMON_TIMEOUT;
        while self.pid(R::TO) == Some(pid) {
            match self.ask(shutdown).await {
                Ok(()) => break,
                Err(error) if error.is_gone() && Instant::now() < deadline => sleep(RETRY).await,
                Err(error) if error.is_gone() || matches!(error, socket::Error::TimedOut) => {
                    self.refuse_agents().await?;
                    break;
                }
                // A daemon of another release reads no request, but exits in good order on this signal.
                Err(socket::Error::Version { .. }) => {
                    self.refuse_agents().await?;
                    return terminate(pid).await.map(|()| true);
                }
                Err(error) => return Err(self.describe_error(R::TO, error)),
            }
        }
        await_exit(pid).await.map(|()| true)
    }

    /// Makes the executor answer, for an order that cannot wait for a vote on restarting it.
    pub async fn ensure_executor_responds(&self) -> Result<()> {
        let Some(pid) = self.pid(DaemonKind::Executor) else {
            return Ok(());
        };
        // A process that waits for the disk does not show a signal that is about to stop it. This cancels that too.
        kill(Pid::from_raw(pid.try_into()?), Signal::SIGCONT).ok();
        if let Err(socket::Error::TimedOut) = self.ask(&ListTurns).await {
            self.refuse_agents().await?;
            ralph_process::kill(pid)
                .await
                .with_context(|| format!("cannot end process {pid}"))?;
        }
        Ok(())
    }

    /// Ends what dead daemons have left running, and returns how many processes that was.
    pub async fn end_orphans(&self) -> Result<usize> {
        self.refuse_agents().await?;
        Ok(ralph_process::end_orphans(self.home.root()).await)
    }

    /// A daemon that cannot answer cannot refuse an agent either, so that is done for it.
    async fn refuse_agents(&self) -> Result<()> {
        let is_agent = |client: Self| Ok(client.is_contained());
        ensure!(!self.blocking(is_agent).await?, NO_SHUTDOWN);
        Ok(())
    }
}

/// Signals a daemon to exit, and waits for that.
pub async fn terminate(pid: u32) -> Result<()> {
    kill(Pid::from_raw(pid.try_into()?), Signal::SIGTERM).ok();
    await_exit(pid).await
}

/// Waits for a daemon that was asked to exit, and kills it if it does not.
async fn await_exit(pid: u32) -> Result<()> {
    let deadline = Instant::now() + DAEMON_TIMEOUT;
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
