//! Finds a project's processes by id, and checks that none outlives its test.

use std::os::unix::ffi::OsStrExt;
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ralph_ipc::{DaemonKind, Home, daemon};

use super::wait::poll;
use super::{DONE, Project, assert_lacks, eventually, real_pid, until};

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: u32) -> bool {
    real_pid(pid).is_some_and(ralph_process::is_alive)
}

/// Signals a process, if it is still there.
pub fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = real_pid(pid) {
        kill(Pid::from_raw(pid.cast_signed()), signal).ok();
    }
}

impl Project {
    /// Returns a daemon's process id, if the daemon is up.
    pub fn daemon_pid(&self, kind: DaemonKind) -> Option<u32> {
        daemon::pid(&Home::at(&self.state), kind)
    }

    /// Waits until a daemon is up, and returns its process id.
    #[track_caller]
    pub fn daemon(&self, kind: DaemonKind) -> u32 {
        eventually(&format!("the {kind}"), || self.daemon_pid(kind))
    }

    pub fn daemon_log(&self, kind: DaemonKind) -> String {
        let log = fs::read(Home::at(&self.state).daemon_log(kind)).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    /// Kills these daemons at one instant, so that neither can restart the other, and waits until
    /// they are dead.
    #[track_caller]
    pub fn crash(&self, kinds: &[DaemonKind]) {
        let pids: Vec<_> = kinds.iter().map(|kind| self.daemon(*kind)).collect();
        kill_together(&pids);
        until("the daemons to die", || !pids.iter().copied().any(is_alive));
    }

    /// Kills all that this project started.
    pub fn end_everything(&self) {
        poll(|| {
            let left = self.processes();
            kill_together(&left);
            left.is_empty().then_some(())
        });
    }

    /// Returns every live process whose environment names this project's folder.
    pub fn processes(&self) -> Vec<u32> {
        let root = self.root().as_os_str().as_bytes();
        let is_ours = |pid: &u32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment
                .split(|byte| *byte == b'=')
                .any(|value| value.starts_with(root))
        };
        let entries = fs::read_dir("/proc").expect("/proc").flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(is_ours)
            .collect()
    }

    /// Adds a line to what is shown if the test fails.
    pub fn add_to_transcript(&self, line: &str) {
        self.transcript
            .lock()
            .expect("a transcript")
            .push(line.to_owned());
    }

    fn assert_clean_shutdown(&self) {
        if DaemonKind::BOTH
            .into_iter()
            .any(|kind| self.daemon_pid(kind).is_some())
        {
            self.ralph(&["shutdown"]).exits(DONE);
        }
        if poll(|| self.processes().is_empty().then_some(())).is_none() {
            let describe =
                |pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            panic!(
                "left running: {:?}",
                self.processes()
                    .into_iter()
                    .map(describe)
                    .collect::<Vec<_>>()
            );
        }
        for kind in DaemonKind::BOTH {
            assert_lacks(&self.daemon_log(kind), &["panicked"]);
        }
    }

    fn print_diagnostics(&self) {
        let transcript = self
            .transcript
            .lock()
            .map(|commands| commands.join("\n"))
            .unwrap_or_default();
        let journal = self
            .ralph_command(&["events"])
            .output()
            .map(|output| output.stdout)
            .unwrap_or_default();
        let sections = [
            ("commands", transcript),
            ("calls of scripts", self.noted("calls").unwrap_or_default()),
            ("journal", String::from_utf8_lossy(&journal).into_owned()),
            ("executor's log", self.daemon_log(DaemonKind::Executor)),
            ("committee's log", self.daemon_log(DaemonKind::Committee)),
        ];
        for (title, text) in sections {
            let lines: Vec<_> = text.lines().map(|line| format!("{line:.300}")).collect();
            eprintln!(
                "──── {title}\n{}",
                lines[lines.len().saturating_sub(60)..].join("\n")
            );
        }
    }
}

/// Kills processes. All are frozen first, because each daemon restarts the other.
pub fn kill_together(pids: &[u32]) {
    for how in [Signal::SIGSTOP, Signal::SIGKILL] {
        pids.iter().for_each(|pid| signal(*pid, how));
    }
}

/// Kills the project's processes and prints diagnostics if the test, or a check at its end, has
/// failed.
struct FailureCleanup<'p>(&'p Project);

impl Drop for FailureCleanup<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.end_everything();
            self.0.print_diagnostics();
        }
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _cleanup = FailureCleanup(self);
        if !thread::panicking() {
            self.assert_clean_shutdown();
        }
    }
}
