//! The Unix socket: one JSON value a line, after a version handshake.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{Uid, User};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use crate::request::{Feed, Refusal, Reply, Request};
use crate::{DaemonKind, Home, daemon};

/// Raised only for a change that an older process could not ignore.
pub const PROTOCOL: u32 = 4;
/// The largest request, which bounds what a client can make a daemon hold.
pub const MAX_REQUEST: usize = 4 << 20;
/// The largest reply: room for the biggest task file, and for years of votes.
const MAX_REPLY: usize = 256 << 20;
/// How long the other side may take to send a request, or to take a message.
const IO_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the {0} is not running")]
    Down(DaemonKind),
    #[error("the connection was closed")]
    Closed,
    #[error("the other side did not respond in time")]
    TimedOut,
    #[error("a message is over the limit of {} MiB", .0 >> 20)]
    Oversized(usize),
    #[error("a message could not be read: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error(
        "Ralph {version} (protocol {protocol}) is running, and this one speaks protocol {PROTOCOL}; run \
         `ralph shutdown` (or restart both systemd units), and try again; `ralph resume` continues live runs"
    )]
    Version { protocol: u32, version: String },
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Whether the daemon is gone, or went while it was being asked.
    pub fn is_gone(&self) -> bool {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};
        match self {
            Self::Down(_) | Self::Closed | Self::Refused(Refusal::ShuttingDown(_)) => true,
            Self::Io(error) => matches!(error.kind(), BrokenPipe | ConnectionReset),
            _ => false,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Hello {
    protocol: u32,
    version: String,
}

/// The process at the other end, as the kernel names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    pub pid: u32,
    pub uid: u32,
}

impl Peer {
    /// The user's login name, or else their number. It may block on the user database.
    pub fn user(&self) -> String {
        user_name(self.uid)
    }
}

/// Returns the user's login name, or else their number. It may block on the user database.
pub fn user_name(uid: u32) -> String {
    let known = User::from_uid(Uid::from_raw(uid)).ok().flatten();
    known.map_or_else(|| format!("uid {uid}"), |user| user.name)
}

pub struct Connection {
    stream: BufReader<UnixStream>,
    /// The line so far, kept here so that `read` can be cancelled.
    partial: Vec<u8>,
    limit: usize,
}

impl Connection {
    fn new(stream: UnixStream, limit: usize) -> Self {
        Self {
            stream: BufReader::new(stream),
            partial: Vec::new(),
            limit,
        }
    }

    /// Connects to a daemon, and checks that it speaks the same protocol.
    pub async fn open(home: &Home, kind: DaemonKind) -> Result<Self, Error> {
        let connect = async |path: &Path| UnixStream::connect(path).await;
        let connected = by_short_path(&home.socket(kind), connect).await;
        let stream = connected.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Error::Down(kind),
            // The daemon's backlog is full.
            io::ErrorKind::WouldBlock => Error::TimedOut,
            _ => error.into(),
        })?;
        let mut connection = Self::new(stream, MAX_REPLY);
        connection.shake_hands().await?;
        Ok(connection)
    }

    /// Makes a client and a daemon's side of it, both in this process.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (client, daemon) = UnixStream::pair()?;
        Ok((Self::new(client, MAX_REPLY), Self::new(daemon, MAX_REQUEST)))
    }

    /// Asks a new connection on behalf of a client on another machine, and returns the reply as it came.
    pub async fn forward(&mut self, request: &impl Serialize) -> Result<serde_json::Value, Error> {
        self.shake_hands().await?;
        self.write(request).await?;
        self.read().await
    }

    /// Gives a client what [`Self::forward`] has returned.
    pub async fn pass_on(&mut self, reply: &serde_json::Value) -> Result<(), Error> {
        self.write(reply).await
    }

    async fn shake_hands(&mut self) -> Result<(), Error> {
        self.write(&Hello {
            protocol: PROTOCOL,
            version: env!("CARGO_PKG_VERSION").to_owned(),
        })
        .await?;
        let Hello { protocol, version } = self.read_promptly().await?;
        if protocol != PROTOCOL {
            return Err(Error::Version { protocol, version });
        }
        Ok(())
    }

    /// The daemon's side of a new connection: shakes hands and reads the request. One that cannot be read
    /// is refused, if the client is still there to be told.
    pub async fn take_request<R: DeserializeOwned>(&mut self) -> Result<R, Error> {
        self.shake_hands().await?;
        let request = self.read_promptly().await;
        if let Err(error @ (Error::Unreadable(_) | Error::Oversized(_))) = &request {
            self.refuse(error.to_string().into()).await.ok();
        }
        request
    }

    pub fn peer(&self) -> io::Result<Peer> {
        let credentials = self.stream.get_ref().peer_cred()?;
        let pid = credentials.pid().and_then(|pid| u32::try_from(pid).ok());
        Ok(Peer {
            pid: pid.ok_or_else(|| io::Error::other("the peer has no process id"))?,
            uid: credentials.uid(),
        })
    }

    /// Replies to a request of type `R`.
    pub async fn reply<R: Request>(&mut self, reply: Reply<R::Response>) -> Result<(), Error> {
        self.write(&reply).await
    }

    /// Refuses a request of any type.
    pub async fn refuse(&mut self, refusal: Refusal) -> Result<(), Error> {
        self.write(&Reply::<()>::Err(refusal)).await
    }

    /// Sends a follower its next message.
    pub async fn send(&mut self, feed: &Feed) -> Result<(), Error> {
        self.write(feed).await
    }

    /// Waits for a follower's next message, however long it takes. Cancelling this loses nothing.
    pub async fn receive(&mut self) -> Result<Feed, Error> {
        self.read().await
    }

    /// Writes one message. A reader that takes nothing for ten seconds is given up on.
    async fn write(&mut self, message: &impl Serialize) -> Result<(), Error> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let written = timeout(IO_TIMEOUT, self.stream.write_all(&line)).await;
        Ok(written.map_err(|_| Error::TimedOut)??)
    }

    async fn read<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let room = self.limit.saturating_sub(self.partial.len()) as u64;
        (&mut self.stream)
            .take(room)
            .read_until(b'\n', &mut self.partial)
            .await?;
        match std::mem::take(&mut self.partial) {
            line if line.ends_with(b"\n") => Ok(serde_json::from_slice(&line)?),
            line if line.len() >= self.limit => Err(Error::Oversized(self.limit)),
            _ => Err(Error::Closed),
        }
    }

    async fn read_promptly<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        timeout(IO_TIMEOUT, self.read())
            .await
            .map_err(|_| Error::TimedOut)?
    }

    /// Sends a request and waits for its reply.
    pub async fn ask<R: Request>(&mut self, request: &R) -> Result<R::Response, Error> {
        let envelope: R::Envelope = request.clone().into();
        // A daemon refuses an oversized request before it has all been sent, so its reply explains best.
        if let Err(Error::TimedOut) = self.write(&envelope).await {
            return Err(Error::TimedOut);
        }
        Ok(self.read::<Reply<R::Response>>().await??)
    }
}

/// Asks the daemon that `request` is for.
pub async fn call<R: Request>(home: &Home, request: &R) -> Result<R::Response, Error> {
    Connection::open(home, R::TO).await?.ask(request).await
}

/// A daemon's socket, which is made again if its file is deleted or replaced.
pub struct Listener {
    home: Home,
    kind: DaemonKind,
    bound: Mutex<Bound>,
}

struct Bound {
    socket: UnixListener,
    inode: u64,
    next_check: Instant,
}

impl Bound {
    async fn to(path: &Path) -> io::Result<Self> {
        fs::remove_file(path).ok();
        let socket = by_short_path(path, async |path: &Path| UnixListener::bind(path)).await?;
        Ok(Self {
            socket,
            inode: path.symlink_metadata()?.ino(),
            next_check: Instant::now() + daemon::FILE_CHECK_INTERVAL,
        })
    }
}

impl Listener {
    /// Takes over a daemon's socket. The caller holds that daemon's [lock](crate::daemon::Lock).
    pub async fn bind(home: &Home, kind: DaemonKind) -> io::Result<Self> {
        Ok(Self {
            home: home.clone(),
            kind,
            bound: Mutex::new(Bound::to(&home.socket(kind)).await?),
        })
    }

    /// Waits for the next client. Cancelling this loses no connection.
    pub async fn accept(&self) -> Connection {
        let mut bound = self.bound.lock().await;
        loop {
            match timeout_at(bound.next_check, accept(&bound.socket)).await {
                Ok(connection) => return connection,
                Err(_) => self.restore(&mut bound).await,
            }
        }
    }

    async fn restore(&self, bound: &mut Bound) {
        bound.next_check = Instant::now() + daemon::FILE_CHECK_INTERVAL;
        let path = self.home.socket(self.kind);
        let is_in_place = path
            .symlink_metadata()
            .is_ok_and(|file| file.ino() == bound.inode);
        // In a state folder that was made anew, the socket is another daemon's.
        if is_in_place || daemon::pid(&self.home, self.kind) != Some(std::process::id()) {
            return;
        }
        match Bound::to(&path).await {
            Ok(new) => {
                tracing::warn!("{} was deleted or replaced; it is back", path.display());
                *bound = new;
            }
            Err(error) => tracing::warn!("cannot make {} again: {error}", path.display()),
        }
    }
}

/// The socket of one confined step, which finds it where the executor's would be. Dropping this removes it.
pub struct StepListener {
    socket: UnixListener,
    path: PathBuf,
}

impl StepListener {
    pub async fn bind(path: PathBuf) -> io::Result<Self> {
        let socket = Bound::to(&path).await?.socket;
        Ok(Self { socket, path })
    }

    /// Waits for the next client. Cancelling this loses no connection.
    pub async fn accept(&self) -> Connection {
        accept(&self.socket).await
    }
}

impl Drop for StepListener {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

async fn accept(socket: &UnixListener) -> Connection {
    loop {
        match socket.accept().await {
            Ok((stream, _)) => return Connection::new(stream, MAX_REQUEST),
            // Most likely there are no descriptors left. Idle clients time out, which frees some.
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// A socket address holds 107 bytes, so the socket is reached through an open descriptor of its folder.
async fn by_short_path<T>(
    path: &Path,
    open: impl AsyncFnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let folder = File::open(folder)?;
    let short = format!("/proc/self/fd/{}", folder.as_raw_fd());
    open(&Path::new(&short).join(name)).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::{ExecutorRequest, ListTurns};

    const HELLO: &str = "{\"protocol\":4,\"version\":\"x\"}\n";

    /// What a daemon makes of a client that sends `bytes` and hangs up.
    async fn received(bytes: Vec<u8>) -> Result<ExecutorRequest, Error> {
        let (mut client, server) = UnixStream::pair().unwrap();
        let mut server = Connection::new(server, 1024);
        client.write_all(&bytes).await.unwrap();
        client.shutdown().await.unwrap();
        server.take_request().await
    }

    #[tokio::test]
    async fn a_home_longer_than_a_socket_address_works() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path().join("long ".repeat(40)));
        home.create().unwrap();
        let listener = Listener::bind(&home, DaemonKind::Executor).await.unwrap();
        let serve = async {
            let mut client = listener.accept().await;
            let request = client.take_request().await.unwrap();
            assert!(matches!(request, ExecutorRequest::ListTurns(_)));
            assert_eq!(client.peer().unwrap().pid, std::process::id());
            client.reply::<ListTurns>(Ok(Vec::new())).await.unwrap();
        };
        let (answer, ()) = tokio::join!(call(&home, &ListTurns), serve);
        assert_eq!(answer.unwrap(), []);
    }

    #[tokio::test]
    async fn a_deleted_socket_and_lock_come_back() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        let kind = DaemonKind::Executor;
        let lock = daemon::Lock::acquire(&home, kind, daemon::RestartedBy::Peer)
            .unwrap()
            .unwrap();
        tokio::spawn(lock.keep(home.clone(), kind, daemon::RestartedBy::Peer));
        let listener = Listener::bind(&home, kind).await.unwrap();
        [home.socket(kind), home.lock(kind)]
            .iter()
            .for_each(|file| fs::remove_file(file).unwrap());
        let connect = async {
            while UnixStream::connect(home.socket(kind)).await.is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(IO_TIMEOUT, async {
            tokio::join!(listener.accept(), connect)
        })
        .await
        .unwrap();
        assert_eq!(daemon::pid(&home, kind), Some(std::process::id()));
    }

    #[tokio::test]
    async fn bad_messages_are_told_apart() {
        let after_hello = |rest: &str| format!("{HELLO}{rest}").into_bytes();
        assert!(matches!(
            received(after_hello("{\"stop_executor\":null}\n")).await,
            Ok(ExecutorRequest::StopExecutor(_))
        ));
        assert!(matches!(
            received(after_hello("nonsense\n")).await,
            Err(Error::Unreadable(_))
        ));
        assert!(matches!(
            received(after_hello("{\"stop_executor\":null}")).await,
            Err(Error::Closed)
        ));
        assert!(matches!(
            received(after_hello(&"x".repeat(2000))).await,
            Err(Error::Oversized(1024))
        ));
        assert!(matches!(
            received(HELLO.replace('4', "1").into()).await,
            Err(Error::Version { protocol: 1, .. })
        ));
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_speaks_or_never_reads_is_given_up_on() {
        let (_client, server) = UnixStream::pair().unwrap();
        let mut server = Connection::new(server, 1024);
        assert!(matches!(
            server.take_request::<ExecutorRequest>().await,
            Err(Error::TimedOut)
        ));
        assert!(matches!(
            server.write(&"x".repeat(4 << 20)).await,
            Err(Error::TimedOut)
        ));
    }
}
