//! The daemon's side of a shim: reads its messages, wakes and reaps it, and ends its tree if it fails to.

use std::io::{self, PipeReader};
use std::mem;
use std::os::fd::OwnedFd;
use std::time::Duration;

use futures_util::StreamExt;
use rustix::process::{Pid, Signal, WaitOptions, waitpid};
use signal_hook_tokio::Signals;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::task::JoinSet;
use tokio::time;

use crate::orphans::Orphans;
use crate::owner::{Mark, TreeOwner};
use crate::process::Process;
use crate::shim_socket::{self, ShimMessage};
use crate::start::{Input, Pipes, contained, start};
use crate::{Exit, Program, SpawnError, blocking, sandbox, signals};

/// How long a shim may take to end its tree before the daemon does it.
const OVERDUE: Duration = signals::GRACE.saturating_add(Duration::from_secs(2));

pub(crate) struct ShimHandle {
    pub shim: Process,
    /// The daemon's own child: the shim, or the bubblewrap that exits as the shim does.
    child: Process,
    mark: Mark,
    control: UnixStream,
    /// The bytes of an incomplete message.
    buffer: Vec<u8>,
    /// The sockets that have come with messages.
    sockets: Vec<OwnedFd>,
    /// The tasks that serve the sandbox's way out to the network.
    servers: JoinSet<()>,
    child_signals: Signals,
    /// The program's pid, which is its session's too, while the shim keeps it from being used again.
    program: Option<i32>,
    /// How the shim ended, once it is reaped.
    shim_exit: Option<Exit>,
}

impl ShimHandle {
    /// Starts `program` under a new shim.
    pub async fn start(
        owner: &TreeOwner,
        program: Program,
        input: Input,
    ) -> Result<(Self, Pipes), SpawnError> {
        // Before the shim exists, so that none of its signals is missed.
        let child_signals = Signals::new([nix::libc::SIGCHLD])?;
        let name = program.name();
        let is_confined = program.policy.sandbox.is_some();
        let mark = owner.new_mark();
        let its_mark = mark.clone();
        let launched =
            blocking(move || start(&program, Some(&its_mark), |it| contained(it, input))).await?;
        launched.control.set_nonblocking(true)?;
        let mut handle = Self {
            shim: launched.child,
            child: launched.child,
            mark,
            control: UnixStream::from_std(launched.control)?,
            buffer: Vec::new(),
            sockets: Vec::new(),
            servers: JoinSet::new(),
            child_signals,
            program: None,
            shim_exit: None,
        };
        let ready = async {
            handle.started(&name, is_confined, launched.errors).await?;
            if let Some(network) = launched.network {
                handle.servers = network.serve(mem::take(&mut handle.sockets))?;
            }
            Ok(())
        };
        if let Err(error) = ready.await {
            handle.end(drop).await;
            return Err(error);
        }
        Ok((handle, launched.pipes))
    }

    /// Waits for the program `name` to start. One that kills its shim at once has started too.
    async fn started(
        &mut self,
        name: &str,
        is_confined: bool,
        errors: PipeReader,
    ) -> Result<(), SpawnError> {
        let cause = match self.message().await {
            Some(ShimMessage::Failed { errno }) => io::Error::from_raw_os_error(errno),
            Some(_) if is_confined => {
                // The pid is the sandbox's own, and means nothing out here.
                self.program = None;
                let bubblewrap = self.child;
                let children = blocking(move || bubblewrap.children()).await;
                self.shim = children.first().map_or(bubblewrap, Process::of);
                return Ok(());
            }
            Some(_) => return Ok(()),
            None => match self.reaped().await {
                Exit::Code(_) if is_confined => {
                    // The shim ended before it started anything, so nobody holds the pipe.
                    self.shim_exit = Some(Exit::Code(0));
                    let said = || io::read_to_string(errors).unwrap_or_default();
                    return Err(blocking(|| sandbox::unavailable(&said())).await);
                }
                exit @ Exit::Code(_) => io::Error::other(format!("its shim {exit}")),
                _ => return Ok(()),
            },
        };
        Err(SpawnError::starting(name, &cause))
    }

    /// Waits for the program to exit, or for its shim to be lost. Cancel-safe.
    pub async fn exited(&mut self) -> Exit {
        while let Some(message) = self.message().await {
            if let ShimMessage::Exited(exit) = message {
                return exit;
            }
        }
        match self.reaped().await {
            Exit::Code(_) => Exit::KILLED,
            exit => exit,
        }
    }

    /// Returns once nothing of the tree is left. `exited` is called when the program exits.
    pub async fn end(mut self, exited: impl FnOnce(Exit)) {
        // This fails only if the shim has gone already.
        self.control.shutdown().await.ok();
        let by_shim = async {
            exited(self.exited().await);
            self.reaped().await
        };
        let shim_exit = time::timeout(OVERDUE, by_shim).await.ok();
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
        let orphans =
            Orphans::new(move |stat| Some(stat.session) == session || mark.is_on(stat.pid));
        // An overdue tree has had its grace.
        blocking(move || match shim_exit {
            Some(_) => _ = orphans.end(),
            None => orphans.kill(),
        })
        .await;
        self.shim.signal(Signal::KILL).ok();
        self.child.signal(Signal::KILL).ok();
        self.reaped().await;
    }

    /// The next message, or `None` once the shim has closed its side.
    async fn message(&mut self) -> Option<ShimMessage> {
        loop {
            if let Some(end) = self.buffer.iter().position(|&byte| byte == b'\n') {
                let message = serde_json::from_slice(self.buffer.drain(..=end).as_slice()).ok()?;
                self.program = match message {
                    ShimMessage::Started { pid } => Some(pid),
                    _ => None,
                };
                return Some(message);
            }
            let receive =
                || shim_socket::receive(&self.control, &mut self.buffer, &mut self.sockets);
            tokio::select! {
                biased;
                read = self.control.async_io(Interest::READABLE, receive) => {
                    read.ok().filter(|&bytes| bytes > 0)?;
                }
                _ = self.child_signals.next() => self.poll_shim(),
            }
        }
    }

    async fn reaped(&mut self) -> Exit {
        loop {
            self.poll_shim();
            if let Some(exit) = self.shim_exit {
                return exit;
            }
            self.child_signals.next().await;
        }
    }

    /// Reaps the shim if it has ended, and wakes it if somebody has stopped it.
    fn poll_shim(&mut self) {
        let (None, Some(pid)) = (self.shim_exit, Pid::from_raw(self.child.pid.cast_signed()))
        else {
            return;
        };
        match waitpid(Some(pid), WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            Ok(None) => {}
            Ok(Some((_, status))) if status.stopped() => drop(self.child.signal(Signal::CONT)),
            Ok(Some((_, status))) => self.shim_exit = Exit::of(status),
            // Somebody else has reaped it, so it may not have ended its tree.
            Err(_) => self.shim_exit = Some(Exit::KILLED),
        }
    }
}
