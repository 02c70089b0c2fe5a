//! The socket between a daemon and a shim.
//!
//! The shim sends messages. The daemon sends nothing: the end of its side, whether it shut it or died,
//! is the request to end the tree.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serde::{Deserialize, Serialize};

use crate::Exit;

/// Where a shim finds its side.
pub(crate) const DESCRIPTOR: RawFd = 3;

/// Takes the shim's side and keeps it from the program. Call it once, before opening anything.
#[expect(
    unsafe_code,
    reason = "an inherited descriptor can only be claimed by its number"
)]
pub(crate) fn inherit() -> io::Result<UnixStream> {
    if !std::fs::metadata(format!("/proc/self/fd/{DESCRIPTOR}"))?
        .file_type()
        .is_socket()
    {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // SAFETY: it is open, as just seen, and has no other owner, as the shim has opened nothing yet.
    let socket = unsafe { OwnedFd::from_raw_fd(DESCRIPTOR) };
    fcntl(&socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(socket.into())
}

/// Each is sent as one line of JSON.
#[derive(Serialize, Deserialize)]
pub(crate) enum ShimMessage {
    Started { pid: i32 },
    Failed { errno: i32 },
    Exited(Exit),
}
