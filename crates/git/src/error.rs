//! The crate's errors. Each message gives a cause and a remedy.

use std::io;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};

use ralph_model::{Oid, text};
use ralph_process::Hang;

use crate::version::Version;

/// The variable that replaces the stall limit, for a filter that is silent for longer.
pub const STALL_VARIABLE: &str = "RALPH_GIT_STALL";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git is not on the PATH. Install git {} or later", Version::OLDEST)]
    NotInstalled,
    #[error("{0} is too old. Install git {oldest} or later", oldest = Version::OLDEST)]
    TooOld(String),
    #[error(
        "{place} has {pattern:?}, which is outside the project. Give paths from the project's top; for a file elsewhere, make an ignored link to it and name that"
    )]
    OutsideProject { place: String, pattern: String },
    #[error("{} is not the top of a git repository. Run `git init` there, or start Ralph in your project", .0.display())]
    NotARepository(PathBuf),
    #[error("`git {command}` failed in {}: {stderr}", root.display())]
    Failed {
        command: String,
        root: PathBuf,
        stderr: String,
    },
    #[error(
        "`git {command}` in {} {hang}, and was ended. Fix what holds git up, such as a filter in .gitattributes that waits for a password or a server; if it is only slow, set {STALL_VARIABLE} to a longer time, such as 30m. Then resume, or try again",
        root.display()
    )]
    Hung {
        command: String,
        root: PathBuf,
        hang: Hang,
    },
    #[error(
        "the exchange's commit {0} is not one that Ralph can read. Give the exchange a repository of its own"
    )]
    NoParcel(Oid),
    #[error("`git {command}` was cancelled")]
    Cancelled { command: String },
    #[error("{STALL_VARIABLE}: {0}")]
    InvalidStall(String),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("a {0} is in progress. Finish it or abort it (`git status` says how), then try again")]
    InProgress(&'static str),
    #[error("{0:?} cannot be the name of a git branch. Choose another")]
    InvalidBranch(String),
    #[error("the branch {branch} is checked out in {}. Run Ralph there, or switch that checkout to another branch", place.display())]
    BranchInUse { branch: String, place: PathBuf },
    #[error("the checkout has left the run's branch. Run `git switch {0}`, then resume")]
    OffBranch(String),
    #[error("a git hook has undone the commit. Fix the post-commit hook, then resume")]
    CommitUndone,
    #[error(
        "switching to the branch {branch} would disturb {}. Commit, stash or move that, then try again",
        text::first_few(files)
    )]
    InTheWay { branch: String, files: Vec<String> },
    #[error(
        "Ralph would have to commit your changes to {}, which no checkpoint may hold. Take that out, or commit it yourself",
        text::first_few(files)
    )]
    NotCommittable { files: Vec<String> },
    #[error(
        "the branch {branch} was merged into {into}, and your later commit {commit} conflicts with that. Switch to {into}, cherry-pick what you need, and try again"
    )]
    MergedBranch {
        branch: String,
        into: String,
        commit: String,
    },
    #[error("{0}")]
    Submodule(String),
    #[error("someone else has changed the checkout. Pause the run before you work in it")]
    ChangedByOthers,
    #[error("another git process holds {}. Let it finish, then try again", .0.display())]
    Locked(PathBuf),
}

impl Error {
    pub fn is_disk_full(&self) -> bool {
        const MESSAGES: [&str; 3] = [
            "No space left on device",
            "Out of diskspace",
            "uota exceeded",
        ];
        match self {
            Self::Io { cause, .. } => matches!(cause.kind(), StorageFull | QuotaExceeded),
            Self::Failed { stderr, .. } => MESSAGES.iter().any(|message| stderr.contains(message)),
            _ => false,
        }
    }
}

/// Adds to an I/O error the path that it is about.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io {
            path: path.to_owned(),
            cause: cause.into(),
        })
    }
}
