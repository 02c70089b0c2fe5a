//! Takes secrets and private keys out of what agents write into Ralph's own files.
//!
//! What an agent says has been masked already. Its work is never altered: a claim that includes a secret is refused.

use anyhow::Result;
use ralph_files::state_files::{AGENT_TASKS, MEMORIES};
use ralph_git::Checkout;
use ralph_model::Event;

use super::context::{RunFacts, notice};
use crate::guarded_files::GuardedFiles;

/// Redacts the task file, the notes and a plan's documents.
pub fn guarded_files(checkout: &mut Checkout, guarded: &mut GuardedFiles) -> Result<()> {
    for path in guarded.committed_paths() {
        let bytes = guarded.file(&path).unwrap_or_default();
        if let Some(redacted) = checkout.redact_file(&path, bytes)? {
            guarded.put(&path, Some(redacted))?;
        }
    }
    Ok(())
}

/// Redacts what a turn wrote straight into the memory or the list of tasks. A failure is only a notice, since a run
/// can go on without those files.
pub fn memory(run: &RunFacts, checkout: &mut Checkout) -> Vec<Event> {
    let root = &run.origin.project;
    [MEMORIES, AGENT_TASKS]
        .into_iter()
        .filter(|file| root.join(file).is_file())
        .filter_map(|file| checkout.redact_shared(root, file.as_ref()).err())
        .map(|error| notice(&format!("cannot check the memory for secrets: {error}")))
        .collect()
}
