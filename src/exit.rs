//! Exit codes, and the one place where an error is printed.

use std::process::ExitCode;
use std::{fmt, io};

use futures_util::StreamExt;
use ralph_model::status::State;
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

    /// The code of a run that was left in `state`.
    pub fn of(state: State) -> Self {
        state.exit_code().map_or(Self::FAILURE, Self)
    }

    pub fn success_if(all_is_well: bool) -> Self {
        if all_is_well {
            Self::SUCCESS
        } else {
            Self::FAILURE
        }
    }
}

/// A mistake on the command line that the parser cannot see.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn conclude(outcome: anyhow::Result<Exit>) -> ExitCode {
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
    output::error(&explain(error));
    if error.is::<Usage>() {
        Exit::USAGE
    } else {
        Exit::FAILURE
    }
}

/// An error with its causes, but for those that it has already spelt out.
pub fn explain(error: &anyhow::Error) -> String {
    error
        .chain()
        .skip(1)
        .map(ToString::to_string)
        .fold(error.to_string(), |told, cause| {
            if told.contains(&cause) {
                told
            } else {
                format!("{told}: {cause}")
            }
        })
}

/// While one of these exists, Ctrl-C is heard instead of ending the process.
pub struct CtrlC(Signals);

impl CtrlC {
    pub fn listen() -> io::Result<Self> {
        Signals::new([SIGINT]).map(Self)
    }

    /// What `work` comes to, or `None` if Ctrl-C comes first.
    pub async fn or<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.0.next() => None,
            done = work => Some(done),
        }
    }
}

/// Does `work` that can be left at any moment.
pub async fn until_ctrl_c(
    work: impl Future<Output = anyhow::Result<Exit>>,
) -> anyhow::Result<Exit> {
    CtrlC::listen()?.or(work).await.unwrap_or(Ok(Exit::CTRL_C))
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_cause_is_told_once() {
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
