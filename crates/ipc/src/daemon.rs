//! The locks that show which daemons are up and who manages them, and what a daemon gets from its host.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use tokio::sync::mpsc;

use crate::{DaemonKind, Home};

/// The exit code of a daemon whose store is newer or damaged. It is `EX_DATAERR`.
pub const STORE_REFUSED: u8 = 65;

/// How often a daemon checks that its socket and its lock file are still there.
pub(crate) const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Who restarts a daemon that dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestartedBy {
    /// The other daemon. Both exit when there is nothing to do.
    Peer,
    /// systemd; the daemon starts no other, and stays when idle.
    Systemd,
    /// Whoever ran it in the foreground. It stays when idle, and starts the other only for a live run.
    Foreground,
}

impl RestartedBy {
    /// How long a new daemon waits for someone else to start the other daemon.
    pub fn peer_start_delay(self) -> Duration {
        if self == Self::Foreground {
            Duration::from_secs(2)
        } else {
            Duration::ZERO
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DaemonSignal {
    Stop,
    Reload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// The store is open and the socket is bound.
    Ready,
    /// The main loop has finished another iteration.
    Alive,
    Stopping,
}

/// What a daemon gets from the process that runs it. That process holds the [`Lock`] until the daemon returns.
pub struct Host {
    pub restarted_by: RestartedBy,
    pub signals: mpsc::UnboundedReceiver<DaemonSignal>,
    /// How often [`Health::Alive`] is expected from the main loop, if anyone is listening.
    pub alive_every: Option<Duration>,
    pub report: Box<dyn Fn(Health) + Send + Sync>,
}

/// Proof of being the one daemon of its kind. The kernel takes it back when the process ends.
///
/// The lock covers as many bytes as its holder's process id, so [`pid`] learns both facts in one call and
/// there is no pid file to go stale.
pub struct Lock {
    _daemon: File,
    _managed: Option<File>,
}

impl Lock {
    /// Takes a daemon's lock, or returns `None` if another process holds it.
    pub fn acquire(
        home: &Home,
        kind: DaemonKind,
        restarted_by: RestartedBy,
    ) -> io::Result<Option<Self>> {
        let Some(held) = lock(&home.lock(kind), libc::F_WRLCK)? else {
            return Ok(None);
        };
        let managed = match restarted_by {
            RestartedBy::Peer | RestartedBy::Foreground => None,
            RestartedBy::Systemd => lock(&home.root().join(SYSTEMD_LOCK), libc::F_RDLCK)?,
        };
        Ok(Some(Self {
            _daemon: held,
            _managed: managed,
        }))
    }

    /// Holds the lock until the process ends, so that a free lock means a free store too, and takes it again whenever
    /// its file has been deleted.
    pub fn keep(
        self,
        home: Home,
        kind: DaemonKind,
        restarted_by: RestartedBy,
    ) -> impl Future<Output = Infallible> {
        std::mem::forget(self);
        async move {
            loop {
                tokio::time::sleep(FILE_CHECK_INTERVAL).await;
                if pid(&home, kind).is_none()
                    && let Ok(Some(lock)) = Self::acquire(&home, kind, restarted_by)
                {
                    tracing::warn!("{} was deleted; it is back", home.lock(kind).display());
                    std::mem::forget(lock);
                }
            }
        }
    }
}

const SYSTEMD_LOCK: &str = "systemd.lock";

/// The process id of a daemon, if it is up.
pub fn pid(home: &Home, kind: DaemonKind) -> Option<u32> {
    holder(&home.lock(kind))
}

/// Whether any run has yet to end, as far as can be told without the executor's store. Blocking.
pub fn has_live_run(home: &Home) -> bool {
    home.run_ids().any(|run| home.run_env(&run).exists())
}

/// Whether systemd has a daemon up or is about to restart one, in which case nobody else should start any.
pub fn is_managed(home: &Home) -> bool {
    let root = home.root().canonicalize().ok();
    let leads_back = |kind| root.is_some() && unit_link(home, kind).canonicalize().ok() == root;
    holder(&home.root().join(SYSTEMD_LOCK)).is_some()
        || DaemonKind::BOTH.into_iter().any(leads_back)
}

/// Makes [`is_managed`] hold for as long as a unit's `RuntimeDirectory=` exists, which is across its restarts
/// but not past a stop or a reboot. The link goes there and back, in case the unit is given another home.
pub fn link_to_unit(home: &Home, kind: DaemonKind, runtime_dir: &Path) -> io::Result<()> {
    let back = runtime_dir.join("home");
    relink(home.root(), &back)?;
    relink(&back, &unit_link(home, kind))
}

fn unit_link(home: &Home, kind: DaemonKind) -> PathBuf {
    home.root().join(format!("{kind}.unit"))
}

fn relink(target: &Path, link: &Path) -> io::Result<()> {
    if fs::read_link(link).is_ok_and(|found| found == target) {
        return Ok(());
    }
    fs::remove_file(link).ok();
    symlink(target, link)
}

fn range(lock_type: libc::c_int, length: u32) -> libc::flock {
    libc::flock {
        l_type: lock_type as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: length.into(),
        l_pid: 0,
    }
}

fn lock(path: &Path, lock_type: libc::c_int) -> io::Result<Option<File>> {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)?;
    match fcntl(
        &file,
        FcntlArg::F_OFD_SETLK(&range(lock_type, std::process::id())),
    ) {
        Ok(_) => Ok(Some(file)),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn holder(path: &Path) -> Option<u32> {
    let mut probe = range(libc::F_WRLCK, 1);
    fcntl(File::open(path).ok()?, FcntlArg::F_OFD_GETLK(&mut probe)).ok()?;
    (libc::c_int::from(probe.l_type) != libc::F_UNLCK)
        .then(|| u32::try_from(probe.l_len).ok())
        .flatten()
}

/// Starts `ralph daemon ROLE --detached` from this very binary, which an upgrade cannot take away. If that
/// daemon is up already, the new process finds its lock taken and exits 0. Dropping the child leaves it
/// running, and the runtime reaps it.
pub fn spawn(home: &Home, kind: DaemonKind) -> io::Result<tokio::process::Child> {
    home.create()?;
    let log = File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(home.daemon_log(kind))?;
    let args = ["daemon", kind.name(), "--detached"];
    Ok(ralph_process::detach(&args, home.root(), log)?)
}

/// Whether a daemon has exited with [`STORE_REFUSED`].
pub fn was_refused(daemon: &mut tokio::process::Child) -> bool {
    matches!(daemon.try_wait(), Ok(Some(status)) if status.code() == Some(STORE_REFUSED.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_names_its_holder_and_admits_no_second() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        let lock = Lock::acquire(&home, DaemonKind::Executor, RestartedBy::Systemd).unwrap();
        assert_eq!(pid(&home, DaemonKind::Executor), Some(std::process::id()));
        assert!(is_managed(&home) && pid(&home, DaemonKind::Committee).is_none());
        assert!(
            Lock::acquire(&home, DaemonKind::Executor, RestartedBy::Peer)
                .unwrap()
                .is_none()
        );
        drop(lock);
        assert!(!is_managed(&home) && pid(&home, DaemonKind::Executor).is_none());
    }

    #[test]
    fn a_unit_manages_one_home_for_as_long_as_its_runtime_folder_lasts() {
        let [first, second, runtime] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let first = Home::at(first.path());
        let second = Home::at(second.path());
        link_to_unit(&first, DaemonKind::Committee, runtime.path()).unwrap();
        assert!(is_managed(&first) && !is_managed(&second));
        link_to_unit(&second, DaemonKind::Committee, runtime.path()).unwrap();
        assert!(!is_managed(&first) && is_managed(&second));
        drop(runtime);
        assert!(!is_managed(&second));
    }
}
