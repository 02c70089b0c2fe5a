//! `ralph daemon`: everything between a daemon and the operating system.

mod scope;
mod signals;
mod systemd;

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, bail};
use ralph_ipc::daemon::{Host, Lock, RestartedBy, link_to_unit};
use ralph_ipc::{DaemonKind, Home};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::shared_args::DaemonArg;
use crate::client::{Client, RETRY, store_error, terminate};
use crate::exit::{Exit, explain};
use crate::output;

const MAX_LOG_BYTES: u64 = 4 << 20;

/// Run one daemon in the foreground, as systemd does. `ralph run` starts both by itself
#[derive(clap::Args)]
pub struct DaemonCommand {
    #[arg(value_name = "DAEMON")]
    kind: DaemonArg,
    /// Leave the terminal's session and cgroup, and exit quietly if this daemon is up already
    #[arg(long)]
    detached: bool,
    /// It has left that cgroup already
    #[arg(long, hide = true)]
    in_scope: bool,
}

impl DaemonCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let kind = DaemonKind::from(self.kind);
        let home = client.home.clone();
        if self.detached {
            // This fails only for a process that already leads a group of its own.
            nix::unistd::setsid().ok();
        }
        // Started through /proc/self/exe, it would be listed as `exe`.
        nix::sys::prctl::set_name(c"ralph").ok();
        let notify_socket = client.env.get("NOTIFY_SOCKET").filter(|_| !self.detached);
        let is_a_unit = notify_socket.is_some();
        let restarted_by = match (is_a_unit, self.detached) {
            (true, _) => RestartedBy::Systemd,
            (false, true) => RestartedBy::Peer,
            (false, false) => RestartedBy::Foreground,
        };
        start_logging(
            kind.name(),
            restarted_by,
            self.detached.then(|| home.daemon_log(kind)),
        );
        if self.detached
            && !self.in_scope
            && client.pid(kind).is_none()
            && let Err(error) = scope::enter(kind, &client.env).await
        {
            tracing::warn!("the {kind} stays in the cgroup that it was started in: {error:#}");
        }
        let host = host(&home, restarted_by, notify_socket)?;

        client.create_home()?;
        if let Some(dir) = client.env.get("RUNTIME_DIRECTORY").filter(|_| is_a_unit)
            && let Err(error) = link_to_unit(&home, kind, Path::new(dir))
        {
            tracing::warn!(
                "`ralph` may start daemons of its own while this unit restarts: {error}"
            );
        }
        let lock = loop {
            match (Lock::acquire(&home, kind, restarted_by)?, client.pid(kind)) {
                (Some(lock), _) => break lock,
                _ if self.detached => return Ok(Exit::SUCCESS),
                (None, Some(pid)) if is_a_unit && is_self_started(pid) => take_over(client).await?,
                (None, Some(pid)) if ralph_process::is_alive(pid) => {
                    bail!(
                        "the {kind} is already running, as process {pid}; `ralph shutdown` ends it"
                    )
                }
                (None, _) => tokio::time::sleep(RETRY).await,
            }
        };
        tokio::spawn(lock.keep(home.clone(), kind, restarted_by));

        ralph_process::TreeOwner::new(home.root(), kind.name()).install();
        tokio::spawn(ralph_notify::report_peer_down(home.clone(), kind));
        let served = match kind {
            DaemonKind::Executor => ralph_executor::serve(home, host).await,
            DaemonKind::Committee => ralph_committee::serve(home, host).await,
        };
        match served {
            Err(error) if store_error(&error).is_some_and(ralph_store::Error::is_refusal) => {
                output::error(explain(&error));
                Ok(Exit::STORE_REFUSED)
            }
            served => served.map(|()| Exit::SUCCESS),
        }
    }
}

/// Once a self-started daemon's log is long, moves what it holds to `NAME.old`. The file itself stays, since
/// it is the daemon's standard error.
fn rotate(log: &Path) {
    if log.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
        fs::copy(log, log.with_extension("log.old")).ok();
        fs::write(log, "").ok();
    }
}

pub fn start_logging(name: &str, restarted_by: RestartedBy, log: Option<PathBuf>) {
    let writer = move || {
        log.as_deref().into_iter().for_each(rotate);
        io::stderr()
    };
    // A daemon that keeps failing to start never gets as far as logging.
    writer();
    let journal = (restarted_by == RestartedBy::Systemd)
        .then(tracing_journald::layer)
        .and_then(Result::ok)
        .map(|layer| layer.with_syslog_identifier(format!("ralph-{name}")));
    // Reporting a failed write would panic, as on a full disk.
    let stderr = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false);
    let stderr = journal.is_none().then_some(stderr);
    let levels = Targets::new()
        .with_target("ralph", LevelFilter::INFO)
        .with_default(LevelFilter::WARN);
    tracing_subscriber::registry()
        .with(journal)
        .with(stderr)
        .with(levels)
        .init();
}

pub fn host(home: &Home, restarted_by: RestartedBy, notify_socket: Option<&str>) -> Result<Host> {
    let signals = signals::listen(home.clone(), restarted_by)?;
    let alive_every = notify_socket
        .and_then(|_| sd_notify::watchdog_enabled())
        .map(|limit| limit / 3);
    let socket = notify_socket.map(str::to_owned);
    let report = Box::new(move |health| {
        if let Some(socket) = &socket
            && let Err(error) = systemd::report(socket, health)
        {
            tracing::warn!("cannot notify systemd: {error}");
        }
    });
    Ok(Host {
        restarted_by,
        signals,
        alive_every,
        report,
    })
}

fn is_self_started(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline"))
        .is_ok_and(|arguments| arguments.ends_with(b"\0--detached\0"))
}

/// Ends a self-started pair, whose live runs the units then continue. The daemons are signalled and not
/// asked, because the other unit may take over a socket at any moment.
async fn take_over(client: &Client) -> Result<()> {
    for kind in DaemonKind::BOTH {
        if let Some(pid) = client.pid(kind).filter(|&pid| is_self_started(pid)) {
            tracing::info!("taking over from the self-started {kind}, process {pid}");
            terminate(pid).await?;
        }
    }
    Ok(())
}
