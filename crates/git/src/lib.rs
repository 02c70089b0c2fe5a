//! Git, through the `git` program, so that a user's hooks, identity, filters and signing work.
//!
//! A [`Repo`] answers questions. A [`Checkout`] is a working tree that a run owns, and keeps four rules:
//!
//! - The run's branch holds only the *base*: checkpoints and a person's commits. An attempt's work is
//!   uncommitted, and is seen through a private index that no agent's `git add` reaches.
//! - Nothing is destroyed. Work is saved under `refs/ralph/` before it leaves the tree, and what is a
//!   person's (ignored or untracked when they last had the checkout) is neither committed nor removed.
//! - No move of a ref is undone unless the reflog shows that Ralph or a turn made it.
//! - Any operation may be cut short at any instant, and then run again.

mod checkout;
mod command;
pub mod commit_message;
mod config_guard;
mod copy_untracked;
mod disk;
mod error;
mod heartbeat;
mod merged_branch;
mod new_project;
mod path;
mod repo;
mod saved_work;
mod screening;
mod start_branch;
mod throwaway_clone;
mod tool_output;
mod unfinished_work;
mod version;
mod writers;

use std::fs;
use std::path::{Path, PathBuf};

pub use self::checkout::Checkout;
pub use self::checkout::commit::CommitCommand;
pub use self::checkout::extra_files::Leftovers;
pub use self::checkout::handover::adopt::Adopted;
pub use self::checkout::outside_changes::{ForeignChanges, HandedOver, Refs};
pub use self::checkout::repair::Repaired;
pub use self::checkout::user_files::Actor;
pub use self::command::{installed_sync_setting, installed_version, require_installed};
pub use self::config_guard::Setup;
pub use self::copy_untracked::Copies;
pub use self::error::{Error, Result};
pub use self::heartbeat::{Heartbeat, LastActive, is_newer};
pub use self::merged_branch::{BRANCH_PREFIX, MergedBranch};
pub use self::new_project::Scaffold;
pub use self::repo::Repo;
pub use self::repo::blob::Blob;
pub use self::repo::reflog::turn_identity;
pub use self::repo::tree_editor::TreeEditor;
pub use self::repo::trees::Commit;
pub use self::saved_work::unmerged::Unmerged;
pub use self::screening::{Screen, compile_patterns};
pub use self::unfinished_work::Unfinished;
pub use self::version::Version;

/// How one file differs between two trees. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// With `\xNN` for each byte that is not printable UTF-8. What takes a path as text reads that back.
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// The canonical top of the working tree that `dir` is in.
pub fn find_root(dir: &Path) -> Option<PathBuf> {
    let is_root = |dir: &&Path| dir.join(".git/objects").is_dir() || dir.join(".git").is_file();
    dir.canonicalize()
        .ok()?
        .ancestors()
        .find(is_root)
        .map(Path::to_owned)
}

/// Whether `dir` is a linked worktree that its repository still knows of.
pub fn is_worktree(dir: &Path) -> bool {
    let link = fs::read_to_string(dir.join(".git")).unwrap_or_default();
    link.strip_prefix("gitdir: ")
        .is_some_and(|git_dir| dir.join(git_dir.trim_end_matches('\n')).is_dir())
}

/// Whether `dir` holds nothing but Ralph's own inputs, so that making it a repository surprises nobody.
pub fn is_empty_folder(dir: &Path) -> bool {
    is_empty_but_for(dir, None)
}

/// The same, with one more input: the file `request`.
pub fn is_empty_but_for(dir: &Path, request: Option<&Path>) -> bool {
    let request = request.and_then(|file| file.canonicalize().ok());
    let is_input = |entry: fs::DirEntry| {
        new_project::is_input(&entry.file_name())
            || Some(entry.path()) == request
            || writers::files_being_written(dir).contains(&entry.path())
    };
    fs::read_dir(dir).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_input)))
}

/// Whether git would accept `name` for a new branch.
pub fn is_valid_branch(name: &str) -> bool {
    const LONGEST_PART: usize = 255 - ".lock".len();
    let is_valid_part = |part: &str| {
        (1..=LONGEST_PART).contains(&part.len())
            && !part.starts_with('.')
            && !part.ends_with(".lock")
    };
    name.split('/').all(is_valid_part)
        && !matches!(name, "HEAD" | "@")
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !name.contains("..")
        && !name.contains("@{")
        && !name.contains(|c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c))
}
