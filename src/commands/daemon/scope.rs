//! Moving a self-started daemon out of the terminal's cgroup, into a scope of the user's systemd.
//!
//! systemd stops a terminal's whole scope when the kernel kills one of its processes for memory, so one
//! runaway build would end both daemons with nobody left to say so.

use std::path::Path;
use std::process::Output;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, ensure};
use nix::unistd::geteuid;
use ralph_ipc::DaemonKind;
use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_process::Program;

/// The limit on each call to systemd. A command that waits for this daemon allows 20 s in all.
const TIMEOUT: Duration = Duration::from_secs(4);

/// Replaces this process with the same daemon in a scope. It keeps its id, its parent and its log.
///
/// Returns only if the daemon is to stay where it is: with an error if it should have moved.
pub async fn enter(kind: DaemonKind, env: &Env) -> Result<()> {
    let runtime_dir = env.get("XDG_RUNTIME_DIR");
    let has_manager = runtime_dir.is_some_and(|dir| Path::new(dir).join("systemd").is_dir());
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    if !has_manager || (outlives_user_manager(&cgroups) && !lingers(env).await?) {
        return Ok(());
    }
    // To systemd-run, /proc/self/exe is systemd-run. After an upgrade this file has gone, so the trial fails,
    // and the daemon stays in the scope of the peer that started it.
    let binary = env::current_exe().context("cannot tell where this program is")?;
    let mut refusal = anyhow!("systemd-run was not tried");
    // A systemd that refuses `OOMPolicy` for a scope is older than the rule that stops one.
    for properties in [&["--property=OOMPolicy=continue"][..], &[]] {
        let in_scope = |policy, arguments: &[&str]| {
            let unit = format!("--unit=ralph-{kind}-{:08x}", rand::random::<u32>());
            Program::exec(["systemd-run", "--user", "--scope"], "/", policy, env)
                .args(["--quiet", "--collect", "--property=TasksMax=infinity"])
                .args(properties)
                .args([&unit, "--"])
                .args([&binary])
                .args(arguments)
        };
        // There is no way back from `exec`, so a trial comes first.
        let trial = capture(in_scope(Policy::tool(TIMEOUT), &["--version"]))
            .await
            .context("cannot run systemd-run")?;
        if trial.status.success() {
            let arguments = ["daemon", "--in-scope", kind.name(), "--detached"];
            match ralph_process::replace_process(&in_scope(Policy::daemon(), &arguments))? {}
        }
        refusal = anyhow!(
            "systemd-run failed: {}",
            String::from_utf8_lossy(&trial.stderr).trim()
        );
    }
    Err(refusal)
}

/// Whether the process with this `/proc/PID/cgroup` is in a login session or a system service. There it
/// survives a logout, which ends the user's systemd and all its scopes unless the user lingers.
fn outlives_user_manager(cgroups: &str) -> bool {
    let parts = cgroups.split(['/', '\n']);
    let has = |prefix| parts.clone().any(|part| part.starts_with(prefix));
    (has("user.slice") || has("system.slice")) && !has("user@")
}

async fn lingers(env: &Env) -> Result<bool> {
    let argv = ["loginctl", "show-user", "--property=Linger", "--value"];
    let loginctl =
        Program::exec(argv, "/", Policy::tool(TIMEOUT), env).args([geteuid().to_string()]);
    let answer = capture(loginctl).await.context("cannot run loginctl")?;
    ensure!(
        answer.status.success(),
        "loginctl failed: {}",
        String::from_utf8_lossy(&answer.stderr).trim()
    );
    Ok(answer.stdout.trim_ascii() == b"yes")
}

async fn capture(program: Program) -> io::Result<Output> {
    ralph_process::blocking(move || ralph_process::output(&program)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_session_outlives_the_user_manager_and_a_terminal_does_not() {
        for (cgroups, outlives) in [
            ("0::/user.slice/user-1000.slice/session-4.scope\n", true),
            (
                "2:cpu:/\n1:name=systemd:/user.slice/user-1000.slice/session-c1.scope\n",
                true,
            ),
            ("0::/system.slice/cron.service\n", true),
            (
                "0::/user.slice/user-1000.slice/user@1000.service/app.slice/vte-spawn-1.scope\n",
                false,
            ),
            (
                "0::/user.slice/user-1000.slice/user@1000.service/tmux-spawn-1.scope\n",
                false,
            ),
            ("0::/\n", false),
        ] {
            assert_eq!(outlives_user_manager(cgroups), outlives, "{cgroups}");
        }
    }
}
