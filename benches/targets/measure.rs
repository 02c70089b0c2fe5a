//! Times commands, and reads a process's resource use from `/proc`.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use procfs::process::Process;
use ralph_ipc::DaemonKind;

use crate::support::Project;

/// Runs `command`, which must succeed, and returns how long it took.
#[track_caller]
pub fn time(command: &mut Command) -> Duration {
    let began = Instant::now();
    let output = command.stdout(Stdio::null()).output().expect("a program");
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    began.elapsed()
}

pub fn median<T: Ord>(samples: impl Iterator<Item = T>) -> T {
    let mut samples = Vec::from_iter(samples);
    samples.sort();
    samples.swap_remove(samples.len() / 2)
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Resident bytes, now and at most.
    pub memory: u64,
    pub peak_memory: u64,
    pub descriptors: u64,
    pub threads: u64,
    pub cpu: Duration,
}

impl Usage {
    /// Returns a process's resource use, or `None` if the process has exited.
    pub fn of(pid: u32) -> Option<Self> {
        let process = Process::new(pid.cast_signed()).ok()?;
        let status = process.status().ok()?;
        let stat = process.stat().ok()?;
        Some(Self {
            memory: status.vmrss? << 10,
            peak_memory: status.vmhwm? << 10,
            descriptors: process.fd_count().ok()? as u64,
            threads: status.threads,
            cpu: Duration::from_millis(
                (stat.utime + stat.stime) * 1000 / procfs::ticks_per_second(),
            ),
        })
    }

    /// Returns the sum for both daemons.
    pub fn of_daemons(p: &Project) -> Self {
        let [one, other] =
            DaemonKind::BOTH.map(|kind| Self::of(p.daemon(kind)).expect("a live daemon"));
        one.combine(other, |one, other| one + other)
    }

    pub fn max(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            memory: with(self.memory, other.memory),
            peak_memory: with(self.peak_memory, other.peak_memory),
            descriptors: with(self.descriptors, other.descriptors),
            threads: with(self.threads, other.threads),
            cpu: Duration::from_millis(with(
                self.cpu.as_millis() as u64,
                other.cpu.as_millis() as u64,
            )),
        }
    }
}
