//! The executor may die at any instant of a finishing run, and the work is merged once.

use super::*;

/// Finishes over a conflict while the executor dies at its `n`th boundary. Returns that boundary's name.
fn crash_at(n: usize) -> Option<String> {
    let p = Project::new();
    done(&p, "echo both > shared.txt; claim");
    p.ok(&["shutdown"]);
    p.write("shared.txt", "theirs\n").commit("Their work");
    p.write("mine.txt", "mine\n").fail_at(n).ok(MERGE);

    assert_eq!(subjects(&p, "main")[2..], subjects(&p, "ralph/work")[1..]);
    assert_eq!(p.read("shared.txt"), "both\n");
    assert_eq!(p.uncommitted(), ["?? mine.txt"]);
    assert_nothing_is_left(&p);
    p.failed_at()
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build has no fail points")]
fn at_a_sample_of_boundaries() {
    let hit = sweep(5, 13, crash_at);
    assert!(hit.len() >= 3, "{hit:?}");
}

#[test]
#[ignore = "takes minutes"]
fn at_every_boundary() {
    let hit = sweep(1, 1, crash_at);
    for name in ["replayed", "committed", "merging", "merged"] {
        assert!(hit.iter().any(|found| found == name), "{name}: {hit:?}");
    }
}
