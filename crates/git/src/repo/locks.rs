//! Git's lock files, which name no owner: one is stale when no live process could have made it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use procfs::process::{FDTarget, Process, all_processes};

use super::Repo;
use super::ref_names::branch_ref;
use crate::disk::{self, Stamp};
use crate::error::{Error, Result};

/// Long enough for an editor's background `git status`.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// Commands that editors and pagers keep running for hours, and that take no lock.
const READERS: [&str; 8] = [
    "cat-file",
    "check-ignore",
    "check-attr",
    "log",
    "show",
    "blame",
    "diff",
    "fsmonitor--daemon",
];

#[derive(PartialEq, Eq)]
pub(crate) enum Lock {
    Free,
    Cleared,
    Held,
}

/// Waits for `lock` to go, and removes it if its owner has.
pub(crate) fn clear(repo: &Repo, lock: &Path, patience: Duration) -> Result<Lock> {
    let start = Instant::now();
    while let Some(seen) = Stamp::of(lock) {
        if !may_be_owned(repo, lock) && Stamp::of(lock) == Some(seen) {
            return disk::remove(lock).map(|()| Lock::Cleared);
        }
        if start.elapsed() >= patience
            || (start.elapsed() >= PATIENCE && ralph_process::is_cancelled())
        {
            return Ok(Lock::Held);
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(Lock::Free)
}

pub(crate) fn require_free(repo: &Repo, lock: &Path, patience: Duration) -> Result<()> {
    match clear(repo, lock, patience)? {
        Lock::Held => Err(Error::Locked(lock.to_owned())),
        Lock::Free | Lock::Cleared => Ok(()),
    }
}

/// Clears the stale locks that would stop work on `branch`, and names them.
pub(crate) fn clear_stale(repo: &Repo, branch: &str) -> Result<Vec<String>> {
    let shared = [
        &branch_ref(branch),
        "packed-refs",
        "config",
        "refs/stash",
        "reftable/tables.list",
    ];
    clear_all(
        repo,
        &["index", "HEAD", "ORIG_HEAD", "reftable/tables.list"],
        &shared,
    )
}

/// Clears those that would stop the ref `name` from being moved or deleted.
pub(crate) fn clear_for_ref(repo: &Repo, name: &str) -> Result<()> {
    clear_all(
        repo,
        &["HEAD", "reftable/tables.list"],
        &[name, "packed-refs", "reftable/tables.list"],
    )
    .map(drop)
}

/// `own` are files of this working tree, and `shared` are the whole repository's.
fn clear_all(repo: &Repo, own: &[&str], shared: &[&str]) -> Result<Vec<String>> {
    let own = own.iter().map(|name| (&repo.git_dir, name));
    let deadline = Instant::now() + PATIENCE;
    let mut cleared = Vec::new();
    for (folder, name) in own.chain(shared.iter().map(|name| (&repo.common_dir, name))) {
        let name = format!("{name}.lock");
        let patience = deadline.saturating_duration_since(Instant::now());
        if clear(repo, &folder.join(&name), patience)? == Lock::Cleared {
            cleared.push(name);
        }
    }
    Ok(cleared)
}

fn may_be_owned(repo: &Repo, lock: &Path) -> bool {
    let (Some(meta), Ok(processes)) = (disk::metadata(lock), all_processes()) else {
        return true;
    };
    let places = places(repo);
    let mut suspects = processes
        .flatten()
        .filter(|process| process.uid().is_ok_and(|uid| uid == meta.uid()));
    // Git closes a lock file long before it lets go of it. Other programs keep theirs open.
    suspects.any(|process| is_git_at_work(&process, &places) || has_open(&process, lock))
}

/// Everywhere that a git working on this repository may be.
fn places(repo: &Repo) -> Vec<PathBuf> {
    let linked = fs::read_dir(repo.common_dir.join("worktrees"))
        .into_iter()
        .flatten()
        .flatten();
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

fn is_git_at_work(process: &Process, places: &[PathBuf]) -> bool {
    let is_git = |stat: procfs::process::Stat| {
        stat.state != 'Z' && (stat.comm == "git" || stat.comm.starts_with("git-"))
    };
    if !process.stat().is_ok_and(is_git) {
        return false;
    }
    let arguments = process.cmdline().unwrap_or_default();
    if subcommand(&arguments).is_some_and(|name| READERS.contains(&name)) {
        return false;
    }
    let named = arguments
        .iter()
        .map(|argument| PathBuf::from(argument.trim_start_matches("--git-dir=")));
    named
        .chain(process.cwd())
        .any(|path| places.iter().any(|place| path.starts_with(place)))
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
