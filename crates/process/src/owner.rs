//! The mark in the environment that says which daemon a process belongs to.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, process};

use crate::blocking;
use crate::orphans::Orphans;
use crate::process::{Process, stat};

static THIS_PROCESS: OnceLock<TreeOwner> = OnceLock::new();

/// The daemon, of one state folder, that a tree belongs to.
#[derive(Clone, Debug)]
pub struct TreeOwner {
    variable: String,
    /// How the marks of every daemon of this name begin.
    daemon: String,
    /// How the marks of this process begin.
    instance: String,
}

/// The variable that a tree inherits: `RALPH_TREE_<home>=<daemon>/<pid>-<start time>/<tree>/`.
///
/// The home is in the name, so that the trees of a Ralph that runs under another's shim bear both marks.
#[derive(Clone)]
pub(crate) struct Mark {
    pub name: String,
    pub value: String,
}

impl TreeOwner {
    pub fn new(home: &Path, daemon: &str) -> Self {
        let started = Process::find(process::id()).map_or(0, |this| this.started);
        Self {
            variable: variable(home),
            daemon: format!("{daemon}/"),
            instance: format!("{daemon}/{}-{started}/", process::id()),
        }
    }

    /// Puts this owner's mark on all that this process [captures](crate::capture) from now on.
    pub fn install(self) {
        THIS_PROCESS.get_or_init(|| self);
    }

    /// Returns once nothing that an earlier daemon of this name and home started is alive.
    pub async fn sweep(&self) {
        let Self {
            variable,
            daemon,
            instance,
        } = self.clone();
        let is_earlier =
            move |mark: String| mark.starts_with(&daemon) && !mark.starts_with(&instance);
        blocking(move || {
            Orphans::new(|stat| mark_of(stat.pid, &variable).is_some_and(&is_earlier)).end()
        })
        .await;
    }

    pub(crate) fn new_mark(&self) -> Mark {
        static TREES: AtomicU64 = AtomicU64::new(1);
        let value = format!(
            "{}{}/",
            self.instance,
            TREES.fetch_add(1, Ordering::Relaxed)
        );
        Mark {
            name: self.variable.clone(),
            value,
        }
    }
}

impl Mark {
    pub fn of_this_process() -> Option<Self> {
        THIS_PROCESS.get().map(TreeOwner::new_mark)
    }

    pub fn is_on(&self, pid: i32) -> bool {
        mark_of(pid, &self.name).as_ref() == Some(&self.value)
    }
}

/// Ends the trees of every owner with this home that has died, and returns how many processes they had.
pub async fn end_orphans(home: &Path) -> usize {
    let variable = variable(home);
    let is_orphaned = |mark: String| owner_in(&mark).is_some_and(|owner| !owner.is_alive());
    blocking(move || {
        Orphans::new(|stat| mark_of(stat.pid, &variable).is_some_and(is_orphaned)).end()
    })
    .await
}

fn owner_in(mark: &str) -> Option<Process> {
    let (pid, started) = mark.split('/').nth(1)?.split_once('-')?;
    Some(Process {
        pid: pid.parse().ok()?,
        started: started.parse().ok()?,
    })
}

/// Whether `pid` belongs to a tree of any owner with this home, or it is impossible to tell. It blocks.
pub fn is_contained(pid: u32, home: &Path) -> bool {
    let variable = variable(home);
    let is_marked = |pid| mark_of(pid, &variable).is_some();
    let Some(peer) = stat(pid).filter(crate::process::is_live) else {
        return true;
    };
    let subject = Process::of(&peer);
    let mut current = peer;
    loop {
        if is_marked(current.pid) || is_marked(current.session) {
            return true;
        }
        current = match stat(current.ppid.cast_unsigned()) {
            Some(parent) => parent,
            // The top, or as far up as this user may look.
            None if Process::of(&current)
                .stat()
                .is_some_and(|now| now.ppid == current.ppid) =>
            {
                return !subject.is_alive();
            }
            // An ancestor has just exited, so the way up has changed.
            None => match subject.stat() {
                Some(peer) => peer,
                None => return true,
            },
        };
    }
}

fn mark_of(pid: i32, variable: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut entries = environment.split(|&byte| byte == 0);
    let value =
        entries.find_map(|entry| entry.strip_prefix(variable.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into_owned())
}

/// The name of the mark. The next release must come to the same name.
fn variable(home: &Path) -> String {
    let hash = ralph_model::text::digest(resolved(home).as_os_str().as_bytes());
    format!("RALPH_TREE_{hash:016X}")
}

/// The canonical form of a path, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
            Some((parent, name)) => resolved(parent).join(name),
            None => path.to_owned(),
        })
}
