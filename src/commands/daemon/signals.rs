//! The signals that a daemon handles. As on its socket, an agent, gate or hook may not stop it.

use std::io;

use futures_util::StreamExt;
use nix::unistd::geteuid;
use ralph_ipc::Home;
use ralph_ipc::daemon::{self, DaemonSignal, RestartedBy};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook_tokio::SignalsInfo;
use tokio::sync::mpsc;

pub fn listen(
    home: Home,
    restarted_by: RestartedBy,
) -> io::Result<mpsc::UnboundedReceiver<DaemonSignal>> {
    let mut caught = SignalsInfo::<WithOrigin>::new([SIGTERM, SIGINT, SIGHUP])?;
    let (forward, signals) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(origin) = caught.next().await {
            let signal = match origin.signal {
                SIGHUP => DaemonSignal::Reload,
                _ => DaemonSignal::Stop,
            };
            // The terminal is no process, and one outside this container has the id 0.
            let sender = origin
                .process
                .filter(|sender| sender.pid > 0 && sender.uid == geteuid().as_raw());
            if signal == DaemonSignal::Stop
                && let Some(pid) = sender.map(|sender| sender.pid.cast_unsigned())
                && may_be_agent(pid, home.clone(), restarted_by).await
            {
                tracing::warn!(
                    "ignored a signal to stop from process {pid}, which may be an agent's; \
                     `ralph shutdown` ends the daemons"
                );
            } else {
                forward.send(signal).ok();
            }
        }
    });
    Ok(signals)
}

/// A sender that has gone already, as `pkill` may have, could be anybody's. So could a service manager that
/// `hidepid` hides, so a unit accepts the signal: systemd starts the daemon again unless it sent the stop.
async fn may_be_agent(pid: u32, home: Home, restarted_by: RestartedBy) -> bool {
    ralph_process::blocking(move || {
        ralph_process::is_contained(pid, home.root())
            && (ralph_process::is_alive(pid)
                || (restarted_by != RestartedBy::Systemd && daemon::has_live_run(&home)))
    })
    .await
}
