//! Clearing git's stale lock files. They name no owner, so one is stale when no live process could have made it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use procfs::process::{FDTarget, Process, all_processes};

use super::Repo;
use super::ref_names::{REFTABLE, branch_ref};
use crate::disk::{self, Stamp};
use crate::error::{Error, Result};

/// How long to wait for a lock: long enough for an editor's background `git status`.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// Commands that editors and pagers keep running for hours, and that take no lock.
const READERS: &str = "cat-file check-ignore check-attr log show blame diff fsmonitor--daemon";

#[derive(PartialEq, Eq)]
pub enum Lock {
    Free,
    Cleared,
    Held,
}

/// Waits for `lock` to go, and removes it if its owner has gone.
pub fn clear(repo: &Repo, lock: &Path, timeout: Duration) -> Result<Lock> {
    let start = Instant::now();
    while let Some(seen) = Stamp::of(lock) {
        if !may_be_owned(repo, lock) && Stamp::of(lock) == Some(seen) {
            return disk::remove(lock).map(|()| Lock::Cleared);
        }
        if start.elapsed() >= timeout
            || (start.elapsed() >= LOCK_TIMEOUT && ralph_process::is_cancelled())
        {
            return Ok(Lock::Held);
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(Lock::Free)
}

pub fn require_free(repo: &Repo, lock: &Path, timeout: Duration) -> Result<()> {
    match clear(repo, lock, timeout)? {
        Lock::Held => Err(Error::Locked(lock.to_owned())),
        Lock::Free | Lock::Cleared => Ok(()),
    }
}

/// Clears the stale locks that would stop work on `branch`, and names them.
pub fn clear_stale(repo: &Repo, branch: &str) -> Result<Vec<String>> {
    let own = ["index", "HEAD", "ORIG_HEAD", REFTABLE];
    let branch = branch_ref(branch);
    let shared = [&branch, "packed-refs", "config", "refs/stash", REFTABLE];
    clear_all(repo, &own, &shared)
}

/// Clears the stale locks that would stop the ref `name` from being moved or deleted.
pub fn clear_for_ref(repo: &Repo, name: &str) -> Result<()> {
    clear_all(repo, &["HEAD", REFTABLE], &[name, "packed-refs", REFTABLE]).map(drop)
}

/// Clears the stale locks of this working tree's `own` files, and of the whole repository's `shared` ones.
fn clear_all(repo: &Repo, own: &[&str], shared: &[&str]) -> Result<Vec<String>> {
    let own = own.iter().map(|name| (&repo.git_dir, name));
    let deadline = Instant::now() + LOCK_TIMEOUT;
    let mut cleared = Vec::new();
    for (folder, name) in own.chain(shared.iter().map(|name| (&repo.common_dir, name))) {
        let name = format!("{name}.lock");
        let timeout = deadline.saturating_duration_since(Instant::now());
        if clear(repo, &folder.join(&name), timeout)? == Lock::Cleared {
            cleared.push(name);
        }
    }
    Ok(cleared)
}

fn may_be_owned(repo: &Repo, lock: &Path) -> bool {
    let (Some(meta), Ok(processes)) = (disk::metadata(lock), all_processes()) else {
        return true;
    };
    let working_folders = working_folders(repo);
    let mut candidates = processes
        .flatten()
        .filter(|process| process.uid().is_ok_and(|uid| uid == meta.uid()));
    // Git closes a lock file long before it releases the lock. Other programs keep theirs open.
    candidates.any(|process| is_locking_git(&process, &working_folders) || has_open(&process, lock))
}

/// Returns the folders in which a git that works on this repository may be running.
fn working_folders(repo: &Repo) -> Vec<PathBuf> {
    let linked = fs::read_dir(repo.common_dir.join("worktrees"));
    let linked = linked.into_iter().flatten().flatten();
    let linked = linked.filter_map(|entry| fs::read_to_string(entry.path().join("gitdir")).ok());
    let git_dirs = linked
        .map(|line| PathBuf::from(line.trim_end()))
        .chain([repo.common_dir.clone()]);
    let tops = git_dirs.map(|dir| match dir.parent() {
        Some(top) if dir.ends_with(".git") => top.to_owned(),
        _ => dir,
    });
    tops.chain([repo.root.clone()]).collect()
}

fn is_locking_git(process: &Process, working_folders: &[PathBuf]) -> bool {
    let is_git = |stat: procfs::process::Stat| {
        stat.state != 'Z' && (stat.comm == "git" || stat.comm.starts_with("git-"))
    };
    if !process.stat().is_ok_and(is_git) {
        return false;
    }
    let arguments = process.cmdline().unwrap_or_default();
    if subcommand(&arguments).is_some_and(|name| READERS.split(' ').any(|it| it == name)) {
        return false;
    }
    let named = arguments
        .iter()
        .map(|argument| PathBuf::from(argument.trim_start_matches("--git-dir=")));
    named
        .chain(process.cwd())
        .any(|path| working_folders.iter().any(|place| path.starts_with(place)))
}

fn subcommand(arguments: &[String]) -> Option<&str> {
    let mut rest = arguments.iter().skip(1).map(String::as_str);
    loop {
        match rest.next()? {
            "-c" | "-C" | "--git-dir" | "--work-tree" => drop(rest.next()),
            option if option.starts_with('-') => {}
            name => return Some(name),
        }
    }
}

fn has_open(process: &Process, file: &Path) -> bool {
    let mut open = process.fd().into_iter().flatten().flatten();
    open.any(|descriptor| matches!(descriptor.target, FDTarget::Path(path) if path == file))
}
