//! The files that Ralph keeps in a project for no attempt in particular.
//!
//! They are nobody's work: a change to one is no progress, dirties no tree, and outlives every rollback.

use std::path::{Path, PathBuf};

/// Agents' notes, which are kept beside the task file.
pub const PROGRESS: &str = "progress.txt";
pub const MEMORIES: &str = ".ralph/agent/memories.md";
pub const AGENDA: &str = ".ralph/agent/tasks.jsonl";
/// The second is for a project that has a file of its own at the first.
pub const THOUGHT_LOGS: [&str; 2] = ["logs/ai-thoughts.md", "logs/ai-thoughts.ralph.md"];
/// Holds the next version of the memory or the task list while that is being written.
const TEMPORARY: &str = ".ralph/agent/.draft";
pub(crate) const TEMPORARY_NAME: &str = ".draft";

pub const ALL: [&str; 5] = [
    MEMORIES,
    AGENDA,
    TEMPORARY,
    THOUGHT_LOGS[0],
    THOUGHT_LOGS[1],
];

/// Where the notes of a run on `task_file` are, relative to the project's root.
pub fn progress_beside(task_file: Option<&Path>) -> PathBuf {
    task_file.map_or_else(|| PROGRESS.into(), |file| file.with_file_name(PROGRESS))
}

/// `path` is relative to the project's root.
pub fn include(path: impl AsRef<Path>) -> bool {
    ALL.iter()
        .any(|bystander| path.as_ref() == Path::new(bystander))
}
