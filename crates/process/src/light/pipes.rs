//! Feeding and reading a program from one thread, without ever blocking on it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, ExitStatus, Output};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// More than a pipe can hold, so one transfer after the program's exit gets all that it wrote.
const AT_ONCE: usize = 2 << 20;
const STDERR_KEPT: usize = 64 << 10;

/// Each pipe is `None` once it is closed.
pub(super) struct Pipes<'a> {
    stdin: Option<File>,
    stdout: Option<File>,
    stderr: Option<File>,
    unsent: &'a [u8],
    output: Vec<u8>,
    max_output: usize,
    errors: Vec<u8>,
}

impl<'a> Pipes<'a> {
    pub fn of(child: &mut Child, input: &'a [u8], max_output: usize) -> io::Result<Self> {
        Ok(Self {
            stdin: child
                .stdin
                .take()
                .filter(|_| !input.is_empty())
                .map(nonblocking)
                .transpose()?,
            stdout: child.stdout.take().map(nonblocking).transpose()?,
            stderr: child.stderr.take().map(nonblocking).transpose()?,
            unsent: input,
            output: Vec::new(),
            max_output,
            errors: Vec::new(),
        })
    }

    /// Whether nothing can write to them any more.
    pub fn are_closed(&self) -> bool {
        self.stdout.is_none() && self.stderr.is_none()
    }

    /// Waits until a pipe or `also` is ready.
    pub fn wait(&self, also: Option<&OwnedFd>, limit: Duration) -> io::Result<()> {
        let readable = self
            .stdout
            .iter()
            .chain(&self.stderr)
            .map(AsFd::as_fd)
            .chain(also.map(AsFd::as_fd));
        let writable = self
            .stdin
            .iter()
            .map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
        let mut all: Vec<_> = readable
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .chain(writable)
            .collect();
        match poll(
            &mut all,
            PollTimeout::try_from(limit).map_err(io::Error::other)?,
        ) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    pub fn transfer(&mut self) -> io::Result<()> {
        match self.stdin.as_mut().map(|pipe| pipe.write(self.unsent)) {
            Some(Ok(sent)) if sent < self.unsent.len() => self.unsent = &self.unsent[sent..],
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            // If the program stops reading, its exit status says why.
            _ => self.stdin = None,
        }
        let room = self.max_output - self.output.len();
        read(&mut self.stdout, &mut self.output, room.min(AT_ONCE))?;
        if self.output.len() == self.max_output {
            // This ends a program that has more to write.
            self.stdout = None;
        }
        read(&mut self.stderr, &mut self.errors, AT_ONCE)?;
        self.errors
            .drain(..self.errors.len().saturating_sub(STDERR_KEPT));
        Ok(())
    }

    pub fn into_output(self, status: ExitStatus) -> Output {
        Output {
            status,
            stdout: self.output,
            stderr: self.errors,
        }
    }
}

fn nonblocking(pipe: impl Into<OwnedFd>) -> io::Result<File> {
    let pipe = pipe.into();
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(pipe.into())
}

/// Takes what is there, up to `most` bytes, and closes the pipe at its end.
fn read(pipe: &mut Option<File>, into: &mut Vec<u8>, most: usize) -> io::Result<()> {
    match pipe
        .as_ref()
        .map(|pipe| pipe.take(most as u64).read_to_end(into))
    {
        Some(Ok(bytes)) if bytes < most => *pipe = None,
        Some(Err(error)) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
        _ => {}
    }
    Ok(())
}
