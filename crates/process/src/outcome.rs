//! How a program ends, or fails to begin.

use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use nix::sys::signal::Signal;
use rustix::process::WaitStatus;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The tree was killed for using more than this many bytes.
    OutOfMemory(u64),
    /// The tree was killed for having more processes than this.
    TooManyProcesses(u32),
}

impl Exit {
    pub(crate) const KILLED: Self = Self::Signal(Signal::SIGKILL as i32);

    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    /// `None` if the program was killed.
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(code),
            Self::Signal(_) | Self::OutOfMemory(_) | Self::TooManyProcesses(_) => None,
        }
    }

    pub fn is_over_limit(self) -> bool {
        matches!(self, Self::OutOfMemory(_) | Self::TooManyProcesses(_))
    }

    /// `None` if the process has only stopped or continued.
    pub(crate) fn of(status: WaitStatus) -> Option<Self> {
        status
            .exit_status()
            .map(Self::Code)
            .or(status.terminating_signal().map(Self::Signal))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => write!(f, "was killed by {signal}"),
                Err(_) => write!(f, "was killed by signal {number}"),
            },
            Self::OutOfMemory(most) => write!(
                f,
                "was killed for using more than {} MiB of memory (limits.memory)",
                most >> 20
            ),
            Self::TooManyProcesses(most) => write!(
                f,
                "was killed for running more than {most} processes (limits.processes)"
            ),
        }
    }
}

/// Why a contained program is over, or is about to be ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    Exited(Exit),
    TimedOut,
    Cancelled,
}

/// Why a light program was ended. The message follows the program's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interruption {
    #[error("was cancelled")]
    Cancelled,
    #[error("{0}")]
    Hung(Hang),
}

/// A light program that went past its deadline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hang {
    pub(crate) limit: Limit,
    /// The names of the programs that it had started.
    pub(crate) children: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Stall(Duration),
    Total(Duration),
}

impl fmt::Display for Hang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.limit {
            Limit::Stall(limit) => write!(f, "made no progress for {} s", limit.as_secs_f32())?,
            Limit::Total(limit) => write!(f, "did not finish in {} s", limit.as_secs_f32())?,
        }
        if self.children.is_empty() {
            Ok(())
        } else {
            write!(f, ", waiting for {}", self.children.join(" > "))
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("`{program}` was not found, or is not executable: install it, or give its full path")]
    NotFound { program: String },
    #[error("there is no folder {} to run in", dir.display())]
    NoFolder { dir: PathBuf },
    /// This machine cannot provide the sandbox. The text has the cause and the remedy.
    #[error("{0}")]
    Sandbox(String),
    #[error("cancelled before it started")]
    Cancelled,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl SpawnError {
    /// Explains why a program that was found could not be started.
    pub(crate) fn starting(program: &str, cause: &io::Error) -> Self {
        use nix::libc::{E2BIG, ENOENT, ENOEXEC};
        let remedy = match cause.raw_os_error() {
            Some(ENOENT) => "; check that the interpreter in its `#!` line is installed",
            Some(ENOEXEC) => "; a script needs a `#!` line",
            Some(E2BIG) => "; pass long text on stdin or in a file",
            _ => "",
        };
        Self::Io(io::Error::new(
            cause.kind(),
            format!("cannot start `{program}`: {cause}{remedy}"),
        ))
    }
}

impl From<SpawnError> for io::Error {
    fn from(error: SpawnError) -> Self {
        match error {
            SpawnError::Io(error) => error,
            SpawnError::Cancelled | SpawnError::Sandbox(_) => Self::other(error),
            SpawnError::NotFound { .. } | SpawnError::NoFolder { .. } => {
                Self::new(io::ErrorKind::NotFound, error)
            }
        }
    }
}
