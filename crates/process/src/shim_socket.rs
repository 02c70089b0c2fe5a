//! The socket between a daemon and a shim.
//!
//! The shim sends messages. The daemon sends nothing: the end of its side, whether it shut it or died,
//! is the request to end the tree.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShimMessage {
    Started { pid: i32 },
    Failed { errno: i32 },
    Exited(Exit),
}

impl ShimMessage {
    pub const BYTES: usize = 5;

    pub fn encode(self) -> [u8; Self::BYTES] {
        let (tag, value) = match self {
            Self::Started { pid } => (b'P', pid),
            Self::Failed { errno } => (b'F', errno),
            Self::Exited(Exit::Code(code)) => (b'C', code),
            Self::Exited(Exit::Signal(signal)) => (b'S', signal),
        };
        let [a, b, c, d] = value.to_le_bytes();
        [tag, a, b, c, d]
    }

    pub fn decode([tag, value @ ..]: [u8; Self::BYTES]) -> Option<Self> {
        let value = i32::from_le_bytes(value);
        match tag {
            b'P' => Some(Self::Started { pid: value }),
            b'F' => Some(Self::Failed { errno: value }),
            b'C' => Some(Self::Exited(Exit::Code(value))),
            b'S' => Some(Self::Exited(Exit::Signal(value))),
            _ => None,
        }
    }
}
