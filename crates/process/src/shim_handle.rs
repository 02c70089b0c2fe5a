//! The daemon's side of a shim: hears its reports, keeps it awake, reaps it, and stands in if it fails.

use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use rustix::process::{Pid, Signal, WaitOptions, waitpid};
use signal_hook_tokio::Signals;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time;

use crate::leftovers::Strays;
use crate::owner::Mark;
use crate::process::Process;
use crate::shim_socket::Report;
use crate::{Exit, blocking, signals};

/// How long a shim may take to end its tree before the daemon does it.
const OVERDUE: Duration = signals::GRACE.saturating_add(Duration::from_secs(2));

pub(crate) struct Keeper {
    shim: Process,
    mark: Mark,
    control: UnixStream,
    /// The start of a report.
    heard: Vec<u8>,
    child_signals: Signals,
    /// The program's pid, which is its session's too, while the shim keeps it from being used again.
    program: Option<i32>,
    /// How the shim ended, once it is reaped.
    shim_exit: Option<Exit>,
}

impl Keeper {
    /// `child_signals` must be older than the shim.
    pub fn new(shim: Process, mark: Mark, control: UnixStream, child_signals: Signals) -> Self {
        Self {
            shim,
            mark,
            control,
            heard: Vec::new(),
            child_signals,
            program: None,
            shim_exit: None,
        }
    }

    /// Waits for the program to start. One that kills its shim at once has started too.
    pub async fn started(&mut self) -> io::Result<()> {
        match self.report().await {
            Some(Report::Failed { errno }) => Err(io::Error::from_raw_os_error(errno)),
            Some(_) => Ok(()),
            None => match self.reaped().await {
                Exit::Signal(_) => Ok(()),
                exit => Err(io::Error::other(format!("its shim {exit}"))),
            },
        }
    }

    /// Waits for the program to exit, or for its shim to be lost. Cancel-safe.
    pub async fn exited(&mut self) -> Exit {
        while let Some(report) = self.report().await {
            if let Report::Exited(exit) = report {
                return exit;
            }
        }
        match self.reaped().await {
            exit @ Exit::Signal(_) => exit,
            Exit::Code(_) => Exit::KILLED,
        }
    }

    /// Returns once nothing of the tree is left. `exited` hears of the program's exit meanwhile.
    pub async fn end(mut self, exited: impl FnOnce(Exit)) {
        // This fails only if the shim has gone already.
        self.control.shutdown().await.ok();
        let orderly = async {
            exited(self.exited().await);
            self.reaped().await
        };
        let shim_exit = time::timeout(OVERDUE, orderly).await.ok();
        if shim_exit.is_some_and(Exit::success) {
            return;
        }
        tracing::warn!(
            shim = self.shim.pid,
            ?shim_exit,
            "a shim did not end its tree; ending it from here"
        );
        let mark = self.mark.clone();
        let session = self.program;
        let strays = Strays::new(move |stat| Some(stat.session) == session || mark.is_on(stat.pid));
        // An overdue tree has had its grace.
        blocking(move || {
            if shim_exit.is_some() {
                _ = strays.end()
            } else {
                strays.kill()
            }
        })
        .await;
        self.shim.signal(Signal::KILL).ok();
        self.reaped().await;
    }

    /// The next report, or `None` once the shim has closed its side.
    async fn report(&mut self) -> Option<Report> {
        loop {
            if let Some(&bytes) = self.heard.first_chunk() {
                self.heard.drain(..Report::BYTES);
                let report = Report::decode(bytes)?;
                self.program = if let Report::Started { pid } = report {
                    Some(pid)
                } else {
                    None
                };
                return Some(report);
            }
            tokio::select! {
                biased;
                read = self.control.read_buf(&mut self.heard) => {
                    read.ok().filter(|&bytes| bytes > 0)?;
                }
                _ = self.child_signals.next() => self.look_at_shim(),
            }
        }
    }

    async fn reaped(&mut self) -> Exit {
        loop {
            self.look_at_shim();
            if let Some(exit) = self.shim_exit {
                return exit;
            }
            self.child_signals.next().await;
        }
    }

    /// Reaps the shim if it has ended, and wakes it if somebody has stopped it.
    fn look_at_shim(&mut self) {
        let (None, Some(pid)) = (self.shim_exit, Pid::from_raw(self.shim.pid.cast_signed())) else {
            return;
        };
        match waitpid(Some(pid), WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            Ok(None) => {}
            Ok(Some((_, status))) if status.stopped() => drop(self.shim.signal(Signal::CONT)),
            Ok(Some((_, status))) => self.shim_exit = Exit::of(status),
            // Somebody else has reaped it, so there is no telling whether it did its job.
            Err(_) => self.shim_exit = Some(Exit::KILLED),
        }
    }
}
