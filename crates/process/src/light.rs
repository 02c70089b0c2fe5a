//! The light mode: a short program such as git's plumbing, run from blocking code with no shim.
//!
//! The program leads a process group, which is killed when it exits. One `sh` for the whole process, the
//! [reaper], ends the groups if the process dies. What leaves its group is found by its mark, as any orphan is.

mod deadline;
mod pipes;
mod reaper;
#[cfg(test)]
mod tests;

use std::io;
use std::process::{Child, Output};
use std::time::Duration;

use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, kill_process_group, pidfd_open, waitid,
};

use self::deadline::Watch;
use self::pipes::Pipes;
pub(crate) use self::reaper::stop as stop_reaper;
use crate::blocking::Scope;
use crate::orphans::Orphans;
use crate::outcome::Interruption;
use crate::owner::Mark;
use crate::program::Program;
use crate::start;

/// How often a running program's job and deadline are checked.
const TICK: Duration = Duration::from_millis(100);
/// How often an exit is polled for where there is no pidfd.
const EXIT_TICK: Duration = Duration::from_millis(1);
/// From TERM to KILL. Git needs far less to remove its lock files.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error(transparent)]
    Interruption(#[from] Interruption),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Runs `program` on `input`, and returns the first `max_stdout` bytes of its output and the end of its errors.
/// Blocking. The program and what it started have gone on return.
///
/// Within [`JobControl::scope`](crate::JobControl::scope):
///
/// - A program that is running when the job is cancelled or frozen has a second to finish.
/// - One that starts on a cancelled job is cleaning up, and gets a shorter deadline.
/// - Once one has been interrupted, no other starts, so a caller that ignores the error cannot act on it.
pub fn capture(program: &Program, input: &[u8], max_stdout: usize) -> Result<Output, CaptureError> {
    let scope = Scope::current();
    let mut watch = Watch::new(&scope, program.policy.deadline)?;
    let mut group = Group::start(program)?;
    let mut pipes = Pipes::of(&mut group.leader, input, max_stdout)?;
    // Old kernels and some containers have no pidfds.
    let exit = pidfd_open(group.id, PidfdFlags::empty()).ok();
    loop {
        let is_exiting = exit.is_none() && pipes.are_closed();
        pipes.wait(exit.as_ref(), if is_exiting { EXIT_TICK } else { TICK })?;
        // Asked first, so that all that it wrote is read.
        let has_exited = group.has_exited()?;
        pipes.transfer()?;
        if has_exited {
            break;
        }
        watch.check(group.leader.id())?;
    }
    if !pipes.are_closed() {
        group.end_orphans();
    }
    Ok(pipes.into_output(group.finish()?))
}

/// [`capture`] with no input and all of the output.
pub fn output(program: &Program) -> io::Result<Output> {
    capture(program, &[], usize::MAX).map_err(|error| match error {
        CaptureError::Interruption(interruption) => {
            io::Error::new(io::ErrorKind::TimedOut, format!("it {interruption}"))
        }
        CaptureError::Io(error) => error,
    })
}

/// A program and its process group. Dropping it before [`finish`](Self::finish) ends them.
struct Group {
    leader: Child,
    id: Pid,
    mark: Option<Mark>,
    /// Until the leader is reaped, nobody else can have its id.
    reaped: bool,
}

impl Group {
    fn start(program: &Program) -> io::Result<Self> {
        let mark = Mark::of_this_process();
        reaper::start()?;
        let leader = start::start(program, mark.as_ref(), start::light)?;
        let group = Self {
            id: Pid::from_child(&leader),
            leader,
            mark,
            reaped: false,
        };
        reaper::add(group.leader.id())?;
        Ok(group)
    }

    fn has_exited(&self) -> io::Result<bool> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(waitid(WaitId::Pid(self.id), options)?.is_some())
    }

    fn end_orphans(&self) {
        let is_marked = |pid| self.mark.as_ref().is_some_and(|mark| mark.is_on(pid));
        Orphans::new(|stat| stat.pgrp == self.id.as_raw_pid() || is_marked(stat.pid))
            .end_within(GRACE);
    }

    fn finish(mut self) -> io::Result<std::process::ExitStatus> {
        kill_process_group(self.id, Signal::KILL).ok();
        reaper::remove(self.leader.id());
        self.reaped = true;
        self.leader.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.reaped {
            self.end_orphans();
            reaper::remove(self.leader.id());
            // Not `wait`: it may be stuck in the kernel.
            self.leader.try_wait().ok();
        }
    }
}
