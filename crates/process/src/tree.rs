//! A running program and everything that it starts.

use std::io;
use std::time::Duration;

use tokio::net::unix::pipe;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::shim_handle::ShimHandle;
use crate::start::{Input, Pipes};
use crate::{Exit, Finish, JobControl, Program, SpawnError, TreeOwner};

/// How long the holder of a tree that is cancelled or out of time has to end it in its own way.
const HOLDER_GRACE: Duration = Duration::from_secs(2);

/// A program under a shim. Dropping this ends the tree in the background.
#[derive(Debug)]
pub struct ProcessTree {
    pub stdin: Option<pipe::Sender>,
    pub stdout: Option<pipe::Receiver>,
    /// `None` if it is merged into stdout.
    pub stderr: Option<pipe::Receiver>,
    /// The channel closes when the whole tree has gone.
    state: watch::Receiver<State>,
    held: DropGuard,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    finish: Option<Finish>,
    exit: Option<Exit>,
}

impl ProcessTree {
    /// Starts `program` under a shim, as soon as the job is not frozen.
    pub async fn spawn(
        owner: &TreeOwner,
        program: &Program,
        job_control: &JobControl,
    ) -> Result<Self, SpawnError> {
        Self::spawn_with(owner, program.clone(), job_control, Input::Pipe).await
    }

    pub(crate) async fn spawn_with(
        owner: &TreeOwner,
        program: Program,
        job_control: &JobControl,
        input: Input,
    ) -> Result<Self, SpawnError> {
        let no_freeze = job_control.admit().await?;
        let (started, tree) = oneshot::channel();
        let owner = owner.clone();
        let job_control = job_control.clone();
        // A task of its own, so that the shim is reaped even if the caller is dropped.
        tokio::spawn(async move {
            let limit = program.policy.deadline.total;
            let (handle, pipes) = match ShimHandle::start(&owner, program, input).await {
                Ok(parts) => parts,
                Err(error) => return drop(started.send(Err(error))),
            };
            job_control.attach(handle.shim);
            drop(no_freeze);
            let state = watch::Sender::new(State::default());
            let released = CancellationToken::new();
            let tree = Self::new(pipes, state.subscribe(), released.clone().drop_guard());
            drop(started.send(tree.map_err(SpawnError::Io)));
            supervise(handle, &job_control, limit, state, released).await;
        });
        tree.await.unwrap_or(Err(SpawnError::Cancelled))
    }

    /// Waits until the program exits, its job is cancelled or its deadline passes. Cancel-safe.
    ///
    /// In the last two cases the tree is ended 2 s later, unless the caller has done so by then.
    pub async fn wait(&mut self) -> Finish {
        let state = self.state.wait_for(|state| state.finish.is_some()).await;
        let finish = state.ok().and_then(|state| state.finish);
        finish.unwrap_or(Finish::Exited(Exit::KILLED))
    }

    /// Waits for the program itself to exit; the shim then ends the rest. Cancel-safe.
    pub async fn exited(&mut self) -> Exit {
        let state = self.state.wait_for(|state| state.exit.is_some()).await;
        let exit = state.ok().and_then(|state| state.exit);
        exit.unwrap_or(Exit::KILLED)
    }

    /// Sends TERM, and KILL 5 s later. Returns the program's exit once every process has gone.
    pub async fn end(mut self) -> Exit {
        drop((self.held, self.stdin));
        while self.state.changed().await.is_ok() {}
        self.state.borrow().exit.unwrap_or(Exit::KILLED)
    }

    fn new(pipes: Pipes, state: watch::Receiver<State>, held: DropGuard) -> io::Result<Self> {
        Ok(Self {
            stdin: pipes.stdin.map(pipe::Sender::from_owned_fd).transpose()?,
            stdout: Some(pipe::Receiver::from_owned_fd(pipes.stdout)?),
            stderr: pipes
                .stderr
                .map(pipe::Receiver::from_owned_fd)
                .transpose()?,
            state,
            held,
        })
    }
}

/// Publishes how the program ends, and returns once nothing of its tree is left.
async fn supervise(
    mut handle: ShimHandle,
    job_control: &JobControl,
    limit: Duration,
    state: watch::Sender<State>,
    released: CancellationToken,
) {
    let watch = async {
        let finish = tokio::select! {
            biased;
            exit = handle.exited() => Finish::Exited(exit),
            () = job_control.cancelled() => Finish::Cancelled,
            () = job_control.sleep(limit) => Finish::TimedOut,
        };
        state.send_modify(|state| state.finish = Some(finish));
        let exit = match finish {
            Finish::Exited(exit) => Some(exit),
            _ => timeout(HOLDER_GRACE, handle.exited()).await.ok(),
        };
        state.send_modify(|state| state.exit = exit);
    };
    released.run_until_cancelled(watch).await;
    // From here on a freeze would only turn a clean exit into a KILL.
    job_control.detach(handle.shim);
    handle
        .end(|seen| state.send_modify(|state| state.exit = state.exit.or(Some(seen))))
        .await;
}
