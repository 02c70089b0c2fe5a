//! Finding cycles in a directed graph.

use std::collections::{BTreeMap, BTreeSet};

/// For each node, those that it leads to.
pub type Graph<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// Whether a way leads from `from` to `to`.
pub fn reaches(graph: &Graph<'_>, from: &str, to: &str) -> bool {
    let mut seen = BTreeSet::new();
    let mut open = vec![from];
    while let Some(node) = open.pop() {
        let next = graph.get(node).into_iter().flatten();
        open.extend(next.filter(|next| seen.insert(**next)));
    }
    seen.contains(to)
}

#[test]
fn a_way_may_be_indirect_and_has_a_direction() {
    let graph = [("a", ["b"].into()), ("b", ["a", "c"].into())].into();
    assert!(reaches(&graph, "a", "c") && reaches(&graph, "a", "a"));
    assert!(!reaches(&graph, "c", "a"));
}
