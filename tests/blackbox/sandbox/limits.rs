//! `limits.memory` and `limits.processes` fail the step, and not the run.

use super::with_agent;
use crate::support::*;

const HOG: &str = "head -c 300000000 /dev/zero | { tail -c 300000000 | sleep 600; }";
const SWARM: &str = "for _ in $(seq 60); do sleep 600 & done; wait";

fn only_the_first_turn_fails(p: &Project, greed: &str, limit: &str) {
    p.set("limits.memory", "100M")
        .set("limits.processes", 30)
        .set("limits.attempts", 2);
    p.agent(&format!("first_time && {{ {greed}; }}; work; claim"));
    p.run(&[]).exits(DONE).says(&[limit]);
    assert_eq!(p.turn(2).attempt, Some(2));
}

#[test]
fn without_the_sandbox() {
    for (greed, limit) in [(HOG, "limits.memory"), (SWARM, "limits.processes")] {
        only_the_first_turn_fails(Project::new().unconfined().stories(1), greed, limit);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn in_the_sandbox_where_temporary_files_count_as_memory() {
    let files = "head -c 300000000 /dev/zero > /tmp/big; sleep 600";
    for (greed, limit) in [
        (HOG, "limits.memory"),
        (files, "limits.memory"),
        (SWARM, "limits.processes"),
    ] {
        only_the_first_turn_fails(&with_agent(":"), greed, limit);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_gate_that_goes_beyond_is_red() {
    let p = with_agent(":");
    p.set("limits.processes", 30)
        .gate(&format!("test ! -e S1.txt || {{ {SWARM}; }}"));
    p.run(&[]).exits(BLOCKED).says(&["limits.processes"]);
}
