//! Git, through the `git` program, so that the user's hooks, identity, filters and signing work.
//!
//! A [`Checkout`] is a working tree that a run owns. It keeps four rules:
//!
//! - The run's branch holds only the *base*: checkpoints and the user's commits. An attempt's work is uncommitted.
//!   A *snapshot* makes a git tree of it, through a private index that no agent's `git add` reaches.
//! - Nothing is destroyed. Work is *rescued*, which means saved under `refs/ralph/`, before it leaves the tree.
//!   What was ignored or untracked when the user last had the checkout is neither committed nor removed.
//! - No move of a ref is undone unless the reflog shows that Ralph or a turn made it.
//! - Any operation may be cut short at any instant, and then run again.
//!
//! *Guarded* files are those that Ralph writes itself, such as the task file. A *note* is a sentence for the user.
//!
//! The modules form four layers, and each uses only those before it:
//!
//! 1. Running git and handling files: `command`, `disk`, `path`, `gitignore` and other helpers.
//! 2. `repo`: [`Repo`] reads and writes objects, refs, indexes and configuration.
//! 3. Jobs that need only a repository, such as `screening`, `saved_work`, `merged_branch`, `throwaway_clone`
//!    and `confined`.
//! 4. `checkout`.

mod checkout;
mod command;
mod config_guard;
mod confined;
mod conventions;
mod copy_untracked;
mod disk;
mod error;
mod exchange;
mod gitignore;
mod heartbeat;
mod merge_into_base;
mod merged_branch;
mod new_project;
mod path;
mod replay;
mod repo;
mod runnable_clone;
mod saved_work;
mod screening;
mod start_branch;
mod throwaway_clone;
mod tool_output;
mod turn_identity;
mod unfinished_work;
mod version;

pub use self::checkout::Checkout;
pub use self::checkout::commit::git_command::{CommitCommand, CommitMode};
pub use self::checkout::gate_leftovers::Leftovers;
pub use self::checkout::guess::Placement;
pub use self::checkout::handover::HandedOver;
pub use self::checkout::handover::adopt::Adopted;
pub use self::checkout::installed_packages::forget_packages;
pub use self::checkout::outside_changes::OutsideChanges;
pub use self::checkout::outside_changes::refs::RefState;
pub use self::checkout::remote_work::Clashes;
pub use self::checkout::repair::Repaired;
pub use self::checkout::user_files::Actor;
pub use self::command::{installed_sync_setting, installed_version, require_installed};
pub use self::config_guard::ConfigGuard;
pub use self::confined::PrivateGit;
pub use self::copy_untracked::Copies;
pub use self::disk::{is_newer, remove_folder};
pub use self::error::{Error, Result};
pub use self::exchange::{Exchange, Parcel};
pub use self::heartbeat::{HeartbeatFile, LastActive};
pub use self::merge_into_base::MergeOutcome;
pub use self::merged_branch::MergedBranch;
pub use self::new_project::{Scaffold, is_empty_but_for, is_empty_folder};
pub use self::replay::{Picked, Replayer};
pub use self::repo::commits::Commit;
pub use self::repo::ref_names::is_valid_branch;
pub use self::repo::remotes::{HttpLogin, Remote};
pub use self::repo::tree_editor::TreeEditor;
pub use self::repo::worktrees::is_worktree;
pub use self::repo::{Repo, find_root};
pub use self::runnable_clone::RunnableClone;
pub use self::saved_work::unmerged::UnmergedCommit;
pub use self::screening::Screener;
pub use self::start_branch::BRANCH_PREFIX;
pub use self::turn_identity::turn_identity;
pub use self::unfinished_work::UnfinishedWork;
