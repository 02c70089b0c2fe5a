//! Making a tree the first that the kernel kills when memory runs out.

use std::fs;

const SCORE: &str = "/proc/self/oom_score_adj";
/// In thousandths of all memory. The kernel then picks the largest process of any tree, unless another
/// program is larger by over half of all memory, and so is the runaway itself.
const PENALTY: i32 = 500;
const HIGHEST: i32 = 1000;

/// Calls `spawn` with this process's score raised, so that the child has it from its first instruction and
/// hands it to all that it starts. The shim takes its own score back, since it must clean up after a kill.
pub(crate) fn with_raised_score<T>(spawn: impl FnOnce() -> T) -> T {
    // A container may hide the score or make it read-only, which is no reason not to run.
    let Some(own) = fs::read_to_string(SCORE)
        .ok()
        .and_then(|score| score.trim().parse().ok())
    else {
        return spawn();
    };
    fs::write(SCORE, raised(own).to_string()).ok();
    let spawned = spawn();
    // Going back down to an inherited score takes no privilege.
    fs::write(SCORE, own.to_string()).ok();
    spawned
}

/// A daemon's protection, which is a score below zero, does not extend to its trees.
fn raised(own: i32) -> i32 {
    (own.max(0) + PENALTY).min(HIGHEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_ranks_above_its_daemon_and_above_ordinary_programs() {
        assert_eq!([-1000, 0, 200, 900].map(raised), [500, 500, 700, 1000]);
    }
}
