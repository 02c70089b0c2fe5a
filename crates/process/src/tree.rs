//! A running program and everything that it starts.

use std::io;

use signal_hook_tokio::Signals;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::{OwnedMutexGuard, oneshot, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::keeper::Keeper;
use crate::launch::{self, Input, Launched, Pipes};
use crate::process::Process;
use crate::{Exit, Leash, Owner, Program, SpawnError, blocking};

/// Dropping it ends the tree in the background.
#[derive(Debug)]
pub struct Tree {
    pub stdin: Option<pipe::Sender>,
    pub stdout: Option<pipe::Receiver>,
    /// `None` if it is merged into stdout.
    pub stderr: Option<pipe::Receiver>,
    /// The program's exit. The channel closes when the whole tree has gone.
    exit: watch::Receiver<Option<Exit>>,
    held: DropGuard,
}

impl Tree {
    /// Starts `program` under a shim, as soon as the leash is not frozen.
    pub async fn spawn(
        owner: &Owner,
        program: &Program,
        leash: &Leash,
    ) -> Result<Self, SpawnError> {
        Self::spawn_with(owner, program.clone(), leash, Input::Pipe).await
    }

    pub(crate) async fn spawn_with(
        owner: &Owner,
        program: Program,
        leash: &Leash,
        input: Input,
    ) -> Result<Self, SpawnError> {
        let turn = leash.admit().await?;
        let (started, tree) = oneshot::channel();
        // A task of its own, so that the shim is reaped whenever the caller loses interest.
        tokio::spawn(live(
            owner.clone(),
            program,
            leash.clone(),
            input,
            turn,
            started,
        ));
        tree.await.unwrap_or(Err(SpawnError::Cancelled))
    }

    /// Waits for the program itself to exit; the shim then ends the rest. Cancel-safe.
    pub async fn exited(&mut self) -> Exit {
        self.exit
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|exit| *exit)
            .unwrap_or(Exit::KILLED)
    }

    /// Sends TERM, and KILL 5 s later. Returns the program's exit once every process has gone.
    pub async fn end(mut self) -> Exit {
        drop((self.held, self.stdin));
        while self.exit.changed().await.is_ok() {}
        self.exit.borrow().unwrap_or(Exit::KILLED)
    }

    fn new(pipes: Pipes, exit: watch::Receiver<Option<Exit>>, held: DropGuard) -> io::Result<Self> {
        Ok(Self {
            stdin: pipes.stdin.map(pipe::Sender::from_owned_fd).transpose()?,
            stdout: Some(pipe::Receiver::from_owned_fd(pipes.stdout)?),
            stderr: pipes
                .stderr
                .map(pipe::Receiver::from_owned_fd)
                .transpose()?,
            exit,
            held,
        })
    }
}

/// A tree from before its start until nothing is left of it.
async fn live(
    owner: Owner,
    program: Program,
    leash: Leash,
    input: Input,
    turn: OwnedMutexGuard<()>,
    started: oneshot::Sender<Result<Tree, SpawnError>>,
) {
    let name = program.name();
    let (shim, mut keeper, pipes) = match start_shim(owner, program, input).await {
        Ok(parts) => parts,
        Err(error) => return drop(started.send(Err(error))),
    };
    if let Err(cause) = keeper.started().await {
        keeper.end(drop).await;
        return drop(started.send(Err(SpawnError::starting(&name, &cause))));
    }
    leash.attach(shim);
    drop(turn);

    let exit = watch::Sender::new(None);
    let released = CancellationToken::new();
    let tree = Tree::new(pipes, exit.subscribe(), released.clone().drop_guard());
    drop(started.send(tree.map_err(SpawnError::Io)));

    if let Some(seen) = released.run_until_cancelled(keeper.exited()).await {
        exit.send_replace(Some(seen));
    }
    // From here on a freeze would only turn a clean exit into a KILL.
    leash.detach(shim);
    keeper
        .end(|seen| exit.send_modify(|exit| *exit = exit.or(Some(seen))))
        .await;
}

async fn start_shim(
    owner: Owner,
    program: Program,
    input: Input,
) -> Result<(Process, Keeper, Pipes), SpawnError> {
    let child_signals = Signals::new([nix::libc::SIGCHLD])?;
    let mark = owner.new_mark();
    let theirs = mark.clone();
    let Launched {
        shim,
        control,
        pipes,
    } = blocking(move || launch::shim(&theirs, &program, input)).await?;
    control.set_nonblocking(true)?;
    Ok((
        shim,
        Keeper::new(shim, mark, UnixStream::from_std(control)?, child_signals),
        pipes,
    ))
}
