//! One process, as `/proc` shows it.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use procfs::FromRead;
use procfs::process::Stat;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

/// The identity of a process. A pid is used again, but not with the same start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Process {
    pub pid: u32,
    pub started: u64,
}

impl Process {
    pub fn find(pid: u32) -> Option<Self> {
        stat(pid).as_ref().map(Self::of)
    }

    pub fn of(stat: &Stat) -> Self {
        Self {
            pid: stat.pid.cast_unsigned(),
            started: stat.starttime,
        }
    }

    pub fn stat(self) -> Option<Stat> {
        stat(self.pid).filter(|stat| stat.starttime == self.started)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some_and(|stat| is_live(&stat))
    }

    /// Whether no thread of it runs. One that waits in the kernel counts, since a parent in `vfork`
    /// waits there for as long as its child is stopped.
    pub fn is_stopped(self) -> bool {
        numeric_entries(format!("/proc/{}/task", self.pid))
            .filter_map(|thread| {
                Stat::from_file(format!("/proc/{}/task/{thread}/stat", self.pid)).ok()
            })
            .all(|thread| !matches!(thread.state, 'R' | 'S'))
    }

    /// Signals this process, and never a later one with its pid. A process that has gone is no error.
    pub fn signal(self, signal: Signal) -> io::Result<()> {
        let Some(pid) = Pid::from_raw(self.pid.cast_signed()) else {
            return Ok(());
        };
        // Opened before the check, so that the process checked is the process signalled.
        let pidfd = pidfd_open(pid, PidfdFlags::empty());
        if self.stat().is_none() {
            return Ok(());
        }
        let sent = match pidfd {
            Ok(pidfd) => pidfd_send_signal(pidfd, signal),
            // Old kernels and some containers have no pidfds.
            Err(_) => kill_process(pid, signal),
        };
        match sent {
            Ok(()) | Err(Errno::SRCH) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Its descendants, parents first, zombies included.
    pub fn descendants(self) -> Vec<Stat> {
        let mut found = self.children();
        let mut next = 0;
        while let Some(parent) = found.get(next).map(Process::of) {
            found.extend(parent.children());
            next += 1;
        }
        // A process that was adopted during the walk can show up twice.
        let mut seen = HashSet::new();
        found.retain(|stat| seen.insert(stat.pid));
        found
    }

    pub fn live_descendants(self) -> Vec<Self> {
        self.descendants()
            .iter()
            .filter(|stat| is_live(stat))
            .map(Self::of)
            .collect()
    }

    pub fn children(self) -> Vec<Stat> {
        let mut children: Vec<Stat> = if Path::new("/proc/thread-self/children").exists() {
            numeric_entries(format!("/proc/{}/task", self.pid))
                .filter_map(|id| {
                    fs::read_to_string(format!("/proc/{}/task/{id}/children", self.pid)).ok()
                })
                .flat_map(|list| {
                    Vec::from_iter(list.split(' ').filter_map(|pid| stat(pid.parse().ok()?)))
                })
                .collect()
        } else {
            all().collect()
        };
        children.retain(|child| child.ppid.cast_unsigned() == self.pid);
        // The children are another process's if the pid has been used again.
        if self.stat().is_some() {
            children
        } else {
            Vec::new()
        }
    }
}

pub(crate) fn stat(pid: u32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

/// Every process of the machine.
pub(crate) fn all() -> impl Iterator<Item = Stat> {
    numeric_entries("/proc").filter_map(stat)
}

/// A process whose first thread has exited shows as a zombie while its others run on.
pub(crate) fn is_live(stat: &Stat) -> bool {
    !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1
}

fn numeric_entries(dir: impl AsRef<Path>) -> impl Iterator<Item = u32> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Whether `pid` exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    stat(pid).is_some_and(|stat| is_live(&stat))
}

pub(crate) fn cpu_time(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / procfs::ticks_per_second())
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use ralph_model::policy::Policy;

    use super::*;
    use crate::{Program, start};

    #[test]
    fn the_next_user_of_a_pid_is_not_signalled() {
        let sleep = Program::exec(
            ["sleep", "600"],
            "/",
            Policy::daemon(),
            &crate::current_env(),
        );
        let mut child = start::start(&sleep, None, start::light).unwrap();
        let present = Process::find(child.id()).unwrap();
        Process {
            started: present.started - 1,
            ..present
        }
        .signal(Signal::KILL)
        .unwrap();
        present.signal(Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}
