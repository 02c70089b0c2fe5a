//! What passes between a daemon and a shim.
//!
//! The shim gets [`ShimOptions`] as an argument, and inherits a socket and its program's pipes. It sends messages. The
//! daemon sends nothing: the end of its side, whether it shut it or died, is the request to end the tree.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use ralph_model::settings::ResourceLimits;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use crate::Exit;

/// Where a shim finds its side of the socket, and its program's stdin, stdout and stderr. The pipes are not the shim's
/// own three, since bubblewrap keeps those open.
pub(crate) const DESCRIPTORS: [RawFd; 4] = [3, 4, 5, 6];
/// The kernel's limit on the descriptors of one message.
const ANCILLARY_BYTES: usize = rustix::cmsg_space!(ScmRights(253));

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ShimOptions {
    pub resources: ResourceLimits,
    pub is_confined: bool,
    /// Where to open the sockets that go to the daemon with [`ShimMessage::Started`].
    pub listen: Vec<SocketAddr>,
}

/// Each is sent as one line of JSON.
#[derive(Serialize, Deserialize)]
pub(crate) enum ShimMessage {
    Started { pid: i32 },
    Failed { errno: i32 },
    Exited(Exit),
}

/// Takes the shim's socket and the program's pipes. Call it once, before opening anything.
pub(crate) fn inherit() -> io::Result<(UnixStream, [OwnedFd; 3])> {
    let [socket, stdin, stdout, stderr] = DESCRIPTORS;
    let kind = std::fs::metadata(format!("/proc/self/fd/{socket}"))?.file_type();
    if !kind.is_socket() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let pipes = [claim(stdin)?, claim(stdout)?, claim(stderr)?];
    Ok((claim(socket)?.into(), pipes))
}

/// Takes an inherited descriptor, and keeps it from the program.
#[expect(
    unsafe_code,
    reason = "an inherited descriptor can only be claimed by its number"
)]
fn claim(descriptor: RawFd) -> io::Result<OwnedFd> {
    std::fs::symlink_metadata(format!("/proc/self/fd/{descriptor}"))?;
    // SAFETY: it is open, as just seen, and has no other owner, as the shim has opened nothing yet.
    let owned = unsafe { OwnedFd::from_raw_fd(descriptor) };
    fcntl(&owned, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(owned)
}

/// Sends `message` with `sockets`. It fails only if the daemon has died, which the shim sees for itself.
pub(crate) fn send(control: &UnixStream, message: ShimMessage, sockets: &[BorrowedFd]) {
    let line = format!("{}\n", serde_json::json!(message));
    let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(sockets));
    let line = [IoSlice::new(line.as_bytes())];
    sendmsg(control, &line, &mut ancillary, SendFlags::NOSIGNAL).ok();
}

/// Adds what has arrived to `bytes` and `sockets`, and returns how many bytes that was.
pub(crate) fn receive(
    control: impl AsFd,
    bytes: &mut Vec<u8>,
    sockets: &mut Vec<OwnedFd>,
) -> io::Result<usize> {
    let mut chunk = [0; 256];
    let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let into = &mut [IoSliceMut::new(&mut chunk)];
    let length = recvmsg(control, into, &mut ancillary, RecvFlags::CMSG_CLOEXEC)?.bytes;
    bytes.extend(&chunk[..length]);
    for message in ancillary.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            sockets.extend(received);
        }
    }
    Ok(length)
}
