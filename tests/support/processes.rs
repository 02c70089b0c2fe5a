//! A project's processes: finding them by id, and seeing that none outlives its test.

use std::os::unix::ffi::OsStrExt;
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ralph_ipc::{DaemonKind, Home, daemon};

use super::wait::poll;
use super::{DONE, Project, assert_lacks, eventually, until};

/// A zombie is not.
pub fn is_alive(pid: u32) -> bool {
    ralph_process::is_alive(pid)
}

/// Signals a process, if it is still there.
pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.cast_signed()), signal).ok();
}

impl Project {
    /// A daemon's process id, if it is up.
    pub fn daemon_pid(&self, role: DaemonKind) -> Option<u32> {
        daemon::pid(&Home::at(&self.state), role)
    }

    /// A daemon's process id, once it is up.
    #[track_caller]
    pub fn daemon(&self, role: DaemonKind) -> u32 {
        eventually(&format!("the {role}"), || self.daemon_pid(role))
    }

    pub fn daemon_log(&self, role: DaemonKind) -> String {
        let log = fs::read(Home::at(&self.state).daemon_log(role)).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    /// Kills these daemons at one instant, so that neither can restart the other, and sees them go.
    #[track_caller]
    pub fn crash(&self, roles: &[DaemonKind]) {
        let pids: Vec<_> = roles.iter().map(|role| self.daemon(*role)).collect();
        end(&pids);
        until("the daemons to die", || !pids.iter().copied().any(is_alive));
    }

    /// Kills all that this project started.
    pub fn end_everything(&self) {
        poll(|| {
            let left = self.processes();
            end(&left);
            left.is_empty().then_some(())
        });
    }

    /// Every live process that this project started, known by its folder in their environment.
    pub fn processes(&self) -> Vec<u32> {
        let mark = self.root().as_os_str().as_bytes();
        let is_ours = |pid: &u32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment
                .split(|byte| *byte == b'=')
                .any(|value| value.starts_with(mark))
        };
        let entries = fs::read_dir("/proc").expect("/proc").flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(is_ours)
            .collect()
    }

    /// Adds a line to what is shown if the test fails.
    pub fn remark(&self, line: &str) {
        self.transcript
            .lock()
            .expect("a transcript")
            .push(line.to_owned());
    }

    fn leave_cleanly(&self) {
        if DaemonKind::BOTH
            .into_iter()
            .any(|role| self.daemon_pid(role).is_some())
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
        for role in DaemonKind::BOTH {
            assert_lacks(&self.daemon_log(role), &["panicked"]);
        }
    }

    fn report(&self) {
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

/// Frozen first, because each daemon restarts the other.
fn end(pids: &[u32]) {
    for how in [Signal::SIGSTOP, Signal::SIGKILL] {
        pids.iter().for_each(|pid| signal(*pid, how));
    }
}

/// Clears up after a failure, be it the test's or that of the checks at its end.
struct Undertaker<'p>(&'p Project);

impl Drop for Undertaker<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.end_everything();
            self.0.report();
        }
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _undertaker = Undertaker(self);
        if !thread::panicking() {
            self.leave_cleanly();
        }
    }
}
