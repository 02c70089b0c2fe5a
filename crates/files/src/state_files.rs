//! The state files that Ralph keeps in a project, such as the memory and the link to the thought log.
//!
//! They belong to no attempt: a change to one is not progress, does not make the tree dirty, and survives rollbacks.

use std::path::{Path, PathBuf};

/// Agents' notes, which are kept beside the task file.
pub const PROGRESS: &str = "progress.txt";
/// Where the memory, the agents' tasks and by default the hats' scratchpad are.
pub const NOTES_DIR: &str = ".ralph/agent";
pub const MEMORIES: &str = ".ralph/agent/memories.md";
pub const AGENT_TASKS: &str = ".ralph/agent/tasks.jsonl";
/// Where the link to the thought log goes. The second path is used if the project has its own file at the first.
pub const THOUGHT_LOGS: [&str; 2] = ["logs/ai-thoughts.md", "logs/ai-thoughts.ralph.md"];
/// Holds the next version of the memory or the task list while that is being written.
const TEMPORARY: &str = ".ralph/agent/.draft";
pub(crate) const TEMPORARY_NAME: &str = ".draft";

pub const ALL: [&str; 5] = [
    MEMORIES,
    AGENT_TASKS,
    TEMPORARY,
    THOUGHT_LOGS[0],
    THOUGHT_LOGS[1],
];

/// Returns where the notes of a run on `task_file` are, relative to the project's root.
pub fn progress_beside(task_file: Option<&Path>) -> PathBuf {
    task_file.map_or_else(|| PROGRESS.into(), |file| file.with_file_name(PROGRESS))
}

/// Returns whether `path`, which is relative to the project's root, is a state file.
pub fn include(path: impl AsRef<Path>) -> bool {
    ALL.iter().any(|file| path.as_ref() == Path::new(file))
}
