//! Restores the files that hold only tests, fixtures and helpers.
//!
//! They are restored all together or not at all. A mix of old and new would define moved tests
//! twice, and give new tests the old helpers.

use std::collections::HashSet;

use ralph_files::paths;
use regex::regex;

use super::{Restore, gates};
use crate::attempt::{AttemptFiles, Side};
use crate::code::Span;
use crate::language::{self, rust};
use crate::test_counts::{ParsedFile, TestCounts};
use crate::test_paths;

pub fn is_suite_file(path: &str) -> bool {
    let is_test = language::of(path).is_some_and(|language| (language.discovers)(path));
    (is_test || test_paths::supports_tests(path)) && !rust::is_crate_source(path)
}

/// Undoes the changes to existing files that did more than add tests.
pub fn restore_changed(attempt: &AttemptFiles, counts: &TestCounts) -> Restore {
    let is_harmless = |path: &str| {
        let file = counts.files.iter().find(|file| file.path == path);
        let versions = file.and_then(|file| file.before.as_ref().zip(file.after.as_ref()));
        versions.is_some_and(|(old, new)| {
            only_gained_tests(old, new)
                || gates::only_gained_sources(attempt, &old.code.text, &new.code.text)
        })
    };
    attempt
        .paths()
        .filter(|path| !attempt.added(path) && is_suite_file(path) && !is_harmless(path))
        .filter_map(|path| attempt.undo(path))
        .collect()
}

/// Returns the suite's new files that could change how its old tests go. If tests have turned green, that is all of
/// them; otherwise only those with code that runs unasked, to spare most claims a second run.
pub fn new_files_that_may_interfere<'a>(
    attempt: &AttemptFiles<'a>,
    counts: &TestCounts,
    all: bool,
) -> Vec<&'a str> {
    let runs_unasked = regex!(
        r"(?mx) autouse | ^def\ +(pytest_|load_tests) | collect_ignore | \b_?exit\(\ *0?\ *\) | \bSystemExit\b
        | ^(setattr\(|[\w.]+\.\w+\ *=[^=]|\S*\bpatch.*\.start\(\)) | ^func\ +(init|TestMain)\("
    );
    let may_interfere = |path: &str| {
        let code = counts
            .files
            .iter()
            .find(|file| file.path == path)
            .and_then(|file| file.after.as_ref());
        code.is_some_and(|it| runs_unasked.is_match(&it.code.masked))
    };
    let new_files = attempt
        .paths()
        .filter(|path| attempt.added(path) && is_suite_file(path));
    new_files
        .filter(|path| !attempt.gates_name(path) && (all || may_interfere(path)))
        .collect()
}

/// Undoes the other changes to the suite, but for new files that a gate or a manifest asks for by
/// name.
pub fn restore_rest(attempt: &AttemptFiles, restore: &mut Restore) {
    let manifests: String = attempt
        .paths()
        .filter(|path| paths::name(path) == "Cargo.toml")
        .filter_map(|path| attempt.text(Side::After, path))
        .collect();
    let is_asked_for = |path: &str| {
        attempt.gates_name(path)
            || manifests.contains(&format!("\"{}\"", paths::stem(path)))
            || manifests.contains(&format!("/{}\"", paths::name(path)))
    };
    // The snapshots of a crate's inline tests stay with those tests.
    let is_inline_snapshot =
        |path: &str| paths::is_under(path, &["src"]) && paths::is_under(path, &["snapshots"]);
    for path in attempt.paths().filter(|path| is_suite_file(path)) {
        let stays = attempt.added(path) && (is_asked_for(path) || is_inline_snapshot(path));
        if !stays && (attempt.added(path) || !restore.contains_key(path)) {
            restore.extend(attempt.undo(path));
        }
    }
}

/// Whether `new`, less its new tests and the names imported for them, is `old` but for formatting.
fn only_gained_tests(old: &ParsedFile, new: &ParsedFile) -> bool {
    let known: HashSet<_> = old
        .code
        .tokens(&old.code.all())
        .into_iter()
        .map(|(_, token)| token)
        .collect();
    let old_names: HashSet<_> = old.outline.tests.iter().map(|test| &test.name).collect();
    let new_tests = new
        .outline
        .tests
        .iter()
        .filter(|test| !old_names.contains(&test.name));
    let mut gained: Vec<_> = new_tests.map(|test| test.span.clone()).collect();

    let import = regex!(r"(?m)^(from \S+ import (\([^)]*\)|.*)|(import|const|use \S*) ?\{[^}]*\})");
    for list in import.find_iter(&new.code.masked) {
        for name in regex!(r"\w+")
            .find_iter(list.as_str())
            .filter(|name| !known.contains(name.as_str()))
        {
            let before = &list.as_str()[..name.start()];
            let after = &list.as_str()[name.end()..];
            if before.trim_end().ends_with(',') || after.starts_with(',') {
                gained.push(list.start() + name.start()..list.start() + name.end());
            }
        }
    }
    significant_tokens(old, &[]) == significant_tokens(new, &gained)
}

fn significant_tokens(version: &ParsedFile, without: &[Span]) -> Vec<String> {
    let mut parts = version.outline.layout.clone();
    for (at, token) in version.code.tokens(&version.code.all()) {
        parts.push((at, token.replace('\'', "\"")));
    }
    parts.sort_by_key(|(at, _)| *at);
    parts
        .into_iter()
        .filter(|(at, _)| *at == 0 || !without.iter().any(|span| span.contains(at)))
        .map(|(_, part)| part)
        .collect()
}
