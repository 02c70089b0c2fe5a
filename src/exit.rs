//! How a command ends: exit codes, printing its error, and Ctrl-C.

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use futures_util::StreamExt;
use ralph_model::status::RunState;
use signal_hook::consts::SIGINT;
use signal_hook_tokio::Signals;

use crate::output;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(u8);

impl Exit {
    pub const SUCCESS: Self = Self(0);
    pub const FAILURE: Self = Self(1);
    pub const USAGE: Self = Self(2);
    pub const STORE_REFUSED: Self = Self(ralph_ipc::daemon::STORE_REFUSED);
    pub const CTRL_C: Self = Self(130);

    /// Returns the code of a run that was left in `state`.
    pub fn of(state: RunState) -> Self {
        state.exit_code().map_or(Self::FAILURE, Self)
    }

    /// Returns the code of another program, to be passed on.
    pub fn of_program(code: i32) -> Self {
        code.try_into().map_or(Self::FAILURE, Self)
    }

    pub fn success_if(ok: bool) -> Self {
        if ok { Self::SUCCESS } else { Self::FAILURE }
    }
}

/// A command that returns no code has succeeded.
impl From<()> for Exit {
    fn from((): ()) -> Self {
        Self::SUCCESS
    }
}

/// A mistake on the command line that the parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// Prints the command's error, if it has one, and returns the process's exit code.
pub fn conclude(outcome: Result<Exit>) -> ExitCode {
    let outcome = outcome.and_then(|exit| output::finish().map(|()| exit));
    ExitCode::from(outcome.unwrap_or_else(|error| report(&error)).0)
}

fn report(error: &anyhow::Error) -> Exit {
    if let Some(parsing) = error.downcast_ref::<clap::Error>() {
        parsing.print().ok();
        return if parsing.use_stderr() {
            Exit::USAGE
        } else {
            Exit::SUCCESS
        };
    }
    output::error(explain(error));
    if error.is::<UsageError>() {
        Exit::USAGE
    } else {
        Exit::FAILURE
    }
}

/// Formats an error with its causes, leaving out those that its message already has.
pub fn explain(error: &anyhow::Error) -> String {
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// While one of these exists, Ctrl-C is caught instead of ending the process.
pub struct CtrlC(Signals);

impl CtrlC {
    pub fn listen() -> io::Result<Self> {
        Signals::new([SIGINT]).map(Self)
    }

    /// Returns the output of `work`, or `None` if Ctrl-C comes first.
    pub async fn or<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.0.next() => None,
            done = work => Some(done),
        }
    }
}

/// Runs `work`, which must be safe to cancel, until it ends or Ctrl-C is pressed.
pub async fn until_ctrl_c<T: Into<Exit>>(work: impl Future<Output = Result<T>>) -> Result<Exit> {
    let done = CtrlC::listen()?.or(work).await;
    done.map_or(Ok(Exit::CTRL_C), |done| done.map(T::into))
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_cause_is_printed_once() {
        assert_eq!(
            explain(&anyhow!("denied").context("cannot read x")),
            "cannot read x: denied"
        );
        assert_eq!(
            explain(&anyhow!("denied").context("x: denied; check it")),
            "x: denied; check it"
        );
    }
}
