//! Keeps a project's memory whole while agents work around it.
//!
//! Every lane shares the one file in the project itself. A run goes on without a memory that it cannot read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use ralph_files::shared_file;
use ralph_files::state_files::{AGENT_TASKS, MEMORIES};
use ralph_git::Repo;
use ralph_model::Event;
use ralph_tasks::memory::{self, Memories};

use super::context::{LaneHandle, RunFacts, notice};

/// Returns the project's memory, with the run's backup of it.
pub fn of(run: &RunFacts) -> Memories {
    Memories::of(&run.origin.project).with_backup(run.home.memories_backup(&run.id))
}

/// Brings back a memory that the turn has removed, or takes in what it wrote to a worktree's copy.
pub fn collect_after_turn(lane: &LaneHandle, repo: &Repo) -> Option<Event> {
    let committed = || {
        let bytes = repo.blob_up_to(lane.base.as_ref()?, MEMORIES, shared_file::LARGEST as usize);
        bytes.ok()?
    };
    let memories = of(&lane.run);
    let collect = || -> Result<bool> {
        if lane.is_project() {
            return Ok(memories.recover(committed)?);
        }
        let mut written = Memories::of(&lane.dir).list()?;
        if !written.is_empty() {
            let mut known = memory::parse_file(&committed().unwrap_or_default());
            known.extend(memories.list()?);
            written.retain(|new| known.iter().all(|old| old.content != new.content));
        }
        memories.merge(written)?;
        Ok(false)
    };
    match collect() {
        Ok(was_restored) => was_restored.then(|| {
            notice(&format!(
                "put {MEMORIES} back, which the turn had removed or reset"
            ))
        }),
        Err(error) => Some(notice(&format!(
            "cannot check the memory after the turn: {error:#}"
        ))),
    }
}

/// Takes the memory as the user has left it, even if it has gone.
pub fn adopt(run: &RunFacts) {
    fs::remove_file(run.home.memories_backup(&run.id)).ok();
    of(run).refresh_backup().ok();
}

/// Brings the lane's copies of the memory and the list of tasks up to date, and returns those that a checkpoint may
/// hold. A `--worktree` run leaves them to the project's checkout, where they change.
pub fn for_checkpoint(lane: &LaneHandle) -> Vec<PathBuf> {
    if lane.run.has_own_worktree() {
        return Vec::new();
    }
    let is_plain = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_file());
    let refresh = |file: &PathBuf| {
        let shared = lane.run.origin.project.join(file);
        let own = lane.dir.join(file);
        is_plain(&own)
            && (lane.is_checkout() || (is_plain(&shared) && fs::copy(shared, own).is_ok()))
    };
    let files = [MEMORIES, AGENT_TASKS].map(PathBuf::from);
    files.into_iter().filter(refresh).collect()
}
