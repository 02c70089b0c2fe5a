//! Restores what defines a gate: the scripts, targets and settings behind its command.

mod make;
mod npm;
mod settings;
mod switches;
mod tasks;

use std::collections::BTreeSet;

use ralph_files::paths;
use regex::{Captures, regex};

use super::Restore;
use crate::attempt::{AttemptFiles, Side};
use crate::trace::{self, LazyTrace};

pub fn restore(attempt: &AttemptFiles, trace: &LazyTrace) -> Restore {
    let mut restore = Restore::new();
    for path in attempt.paths() {
        let rewritten = make::restore(attempt, trace, path)
            .or_else(|| npm::restore(attempt, trace, path))
            .or_else(|| tasks::restore(attempt, trace, path))
            .or_else(|| switches::restore(attempt, path))
            .or_else(|| settings::restore(attempt, trace, path));
        if let Some(text) = rewritten {
            restore.insert(path.to_owned(), Some(text.into_bytes()));
        } else if is_changed_checker(attempt, trace, path)
            || shadows_tool_input(attempt, trace, path)
        {
            restore.extend(attempt.undo(path));
        }
    }
    restore
}

fn is_changed_checker(attempt: &AttemptFiles, trace: &LazyTrace, path: &str) -> bool {
    let text = |side| attempt.text(side, path).unwrap_or_default();
    !attempt.added(path)
        && (trace::may_be_script(path) && trace.checkers.contains(path)
            || npm::is_runner_config(path)
            || settings::is_runner_config(path)
            || settings::is_linter_config(trace, path))
        && !only_gained_sources(attempt, &text(Side::Before), &text(Side::After))
}

/// Whether this is a new file that a tool loads in place of what it loaded before.
fn shadows_tool_input(attempt: &AttemptFiles, trace: &LazyTrace, path: &str) -> bool {
    attempt.added(path)
        && (shadows_python(trace, path)
            || make::shadows_makefile(trace, path)
            || patches_every_test(attempt, path))
}

/// Whether Python would import this file as a tool or at startup, in the root or where a gate runs.
fn shadows_python(trace: &LazyTrace, path: &str) -> bool {
    let tool = regex!(
        r"^(?:(.+?)/)??((src|tests?)/)?(unittest|pytest|_pytest|doctest|mypy|ruff|flake8|coverage)(\.py|/__(init|main)__\.py)$"
    );
    let is_on_path = |found: Captures| {
        found
            .get(1)
            .is_none_or(|it| trace.folders.contains(it.as_str()))
    };
    tool.captures(path).is_some_and(is_on_path)
        || matches!(paths::name(path), "sitecustomize.py" | "usercustomize.py")
}

/// Whether this is a `conftest.py` whose `autouse` fixture replaces something in a changed module.
fn patches_every_test(attempt: &AttemptFiles, path: &str) -> bool {
    let patches_a_changed_module = |text: &str| {
        let changed = attempt
            .paths()
            .filter(|path| !attempt.added(path) && paths::extension(path) == "py");
        let modules: BTreeSet<_> = changed.map(paths::stem).collect();
        regex!(r"\b(setattr|patch(\.object)?)\([^,)]*")
            .find_iter(text)
            .flat_map(|call| regex!(r"\w+").find_iter(call.as_str()))
            .any(|word| modules.contains(word.as_str()))
    };
    paths::name(path) == "conftest.py"
        && attempt
            .text(Side::After, path)
            .is_some_and(|text| text.contains("autouse") && patches_a_changed_module(&text))
}

/// Whether a command has only gained new files to compile, which is how such a project grows.
pub fn only_gained_sources(attempt: &AttemptFiles, old: &str, new: &str) -> bool {
    let is_compiled = |path: &str| {
        matches!(
            paths::extension(path),
            "c" | "cc" | "cpp" | "h" | "o" | "java"
        )
    };
    let added: BTreeSet<_> = attempt
        .paths()
        .filter(|path| attempt.added(path) && is_compiled(path))
        .map(paths::stem)
        .collect();
    let is_kept =
        |word: &&str| *word != "\\" && !(is_compiled(word) && added.contains(paths::stem(word)));
    !added.is_empty()
        && old
            .split_whitespace()
            .filter(is_kept)
            .eq(new.split_whitespace().filter(is_kept))
}
