//! Runs the gates: before any work, on a claim, and once more with the tests as they were.

pub mod baseline;
mod claim_results;
pub mod expected;
mod fresh_clone;
mod hidden;
pub mod new_gates;
pub mod results;
mod runner;
pub mod test_audit;
pub mod verify;

use anyhow::Result;
use ralph_model::Oid;
use ralph_model::tree::FileChange;

pub use self::runner::GateRunner;
use super::context::{LaneHandle, Workdir};

/// Takes a snapshot. What the gates have made, and no checkpoint may hold, is blamed on no attempt.
fn snapshot_after_gates(workdir: &mut Workdir) -> Result<Oid> {
    let tree = workdir.checkout.snapshot()?;
    workdir.checkout.exempt_nested_repos()?;
    workdir.checkout.ignore_withheld_output()?;
    Ok(tree)
}

/// Returns the tree as the gates have left it, and how it differs from `before`.
async fn tree_since(lane: &LaneHandle, before: Oid) -> Result<(Oid, Vec<FileChange>)> {
    lane.with_workdir(move |_, workdir| {
        let tree = snapshot_after_gates(workdir)?;
        if tree == before {
            return Ok((tree, Vec::new()));
        }
        let changes = workdir.checkout.repo().changes(&before, &tree)?;
        Ok((tree, changes))
    })
    .await
}
