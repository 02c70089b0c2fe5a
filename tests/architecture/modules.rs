//! What a module may use within its crate.

use std::collections::BTreeMap;

use crate::graph::{Graph, reaches};
use crate::source::Crate;

/// The modules that do no I/O, read no clock and draw only from a generator that they are given.
const PURE: [(&str, &str); 11] = [
    ("briefing", "crate"),
    ("model", "crate"),
    ("shell", "crate"),
    ("executor", "crate::run"),
    ("executor", "crate::workflow"),
    ("executor", "crate::decide"),
    ("committee", "crate::decide"),
    ("queue", "crate::schedule"),
    ("queue", "crate::item"),
    ("queue", "crate::texts"),
    ("queue", "crate::decide"),
];

const IMPURE: &[&str] = &[
    "crate::daemon",
    "crate::driver",
    "crate::jobs",
    "crate::store",
    "jiff::Timestamp::now",
    "jiff::Zoned::now",
    "nix",
    "ralph_git",
    "ralph_process",
    "ralph_store",
    "rand::make_rng",
    "rand::random",
    "rand::rng",
    "std::env",
    "std::fs",
    "std::process",
    "std::thread",
    "std::time::Instant::now",
    "std::time::SystemTime::now",
    "tokio",
    "tracing",
];

fn is_within(path: &[String], prefix: &str) -> bool {
    format!("{}::", path.join("::")).starts_with(&format!("{prefix}::"))
}

#[test]
fn decisions_are_pure() {
    let crates = Crate::all();
    let mut found = Vec::new();
    for (name, module) in PURE {
        let krate = crates.iter().find(|it| it.name == name).expect(name);
        let mut references = krate
            .references()
            .filter(|(from, _)| is_within(from, module))
            .peekable();
        assert!(references.peek().is_some(), "{name} has no {module}");
        for (from, to) in references {
            if IMPURE.iter().any(|impure| is_within(&to, impure)) {
                found.push(format!(
                    "{name}: {} uses {}",
                    from.join("::"),
                    to.join("::")
                ));
            }
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

/// A module may use what its ancestors define. Two that have the same parent may not use each
/// other, directly, through their descendants or through a third.
#[test]
fn no_modules_form_a_cycle() {
    let found = Vec::from_iter(Crate::all().iter().flat_map(cycles));
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

/// Each use that is part of a cycle.
fn cycles(krate: &Crate) -> Vec<String> {
    let mut uses = BTreeMap::new();
    for (from, to) in krate.references() {
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        if (1..from.len().min(to.len())).contains(&shared) && krate.is_module(&to[..=shared]) {
            let siblings = (from[..=shared].join("::"), to[..=shared].join("::"));
            uses.insert(
                siblings,
                format!("{} uses {}", from.join("::"), to.join("::")),
            );
        }
    }
    let mut graph = Graph::new();
    for (from, to) in uses.keys() {
        graph.entry(from).or_default().insert(to);
    }
    uses.iter()
        .filter(|((from, to), _)| reaches(&graph, to, from))
        .map(|(_, example)| format!("{}: {}", krate.name, example.replace("crate::", "")))
        .collect()
}
