//! Running a command to its end, with its output in a log.

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use crate::start::Input;
use crate::{Finish, JobControl, Log, ProcessTree, Program, SpawnError, TreeOwner};

const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe can be made to hold without privileges.
const PIPE_BYTES: usize = 1 << 20;

/// Runs `program` with no input, and stdout and stderr in `log`. Its tree has gone on return.
pub async fn run(
    owner: &TreeOwner,
    program: &Program,
    job_control: &JobControl,
    log: &mut Log,
) -> Result<Finish, SpawnError> {
    run_observed(owner, program, job_control, log, |_| {}).await
}

/// Works like [`run`], and shows `observe` all of the output, of which the log may keep only a part.
pub async fn run_observed(
    owner: &TreeOwner,
    program: &Program,
    job_control: &JobControl,
    log: &mut Log,
    observe: impl FnMut(&[u8]),
) -> Result<Finish, SpawnError> {
    let mut tree = match ProcessTree::spawn_with(
        owner,
        program.clone().merge_stderr(),
        job_control,
        Input::Null,
    )
    .await
    {
        Err(SpawnError::Cancelled) => return Ok(Finish::Cancelled),
        spawned => spawned?,
    };
    let output = tree.stdout.take();
    let gone = CancellationToken::new();
    let supervise = async {
        let finish = tree.wait().await;
        tree.end().await;
        gone.cancel();
        finish
    };
    let record = async {
        if let Some(output) = output {
            copy(output, log, observe, &gone).await;
        }
        log.flush().await;
    };
    Ok(tokio::join!(supervise, record).0)
}

/// Copies until the tree has gone, and then only what the pipe holds: an outsider may keep it open.
async fn copy(
    mut output: pipe::Receiver,
    log: &mut Log,
    mut observe: impl FnMut(&[u8]),
    gone: &CancellationToken,
) {
    let mut chunk = vec![0; CHUNK_BYTES];
    while let Some(read) = gone.run_until_cancelled(output.read(&mut chunk)).await {
        let Ok(bytes @ 1..) = read else { return };
        observe(&chunk[..bytes]);
        log.write(&chunk[..bytes]).await;
    }
    chunk.resize(PIPE_BYTES, 0);
    // Bypasses tokio, which may not know yet that there is more. The pipe does not block.
    if let Ok(bytes) = nix::unistd::read(&output, &mut chunk) {
        observe(&chunk[..bytes]);
        log.write(&chunk[..bytes]).await;
    }
}
