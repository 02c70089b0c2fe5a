//! New tests that prove nothing.

use std::collections::HashSet;

use regex::regex;

use super::{ProductFile, Remark};
use crate::attempt::Side;
use crate::language::Test;
use crate::test_counts::{ParsedFile, TestCounts};

/// Remarks on each such test. That is telling if the work adds a function, and no new test proves anything.
pub fn find(counts: &TestCounts, product: &[ProductFile]) -> Vec<Remark> {
    let old = counts
        .files
        .iter()
        .filter_map(|file| file.version(Side::Before));
    let old: HashSet<_> = old
        .flat_map(|it| &it.outline.tests)
        .flat_map(|test| [&test.name, &test.body])
        .collect();
    let definition = regex!(
        r"\b(?:def|function|func|fn) +(?:\([^)]*\) *)?(\w+)|\b(\w+) *= *(?:async *)?(?:\([^)]*\) *=>|function\b)"
    );
    let mut functions = HashSet::new();
    for file in product {
        let defined = file
            .new_lines()
            .filter_map(|line| definition.captures(line));
        functions.extend(
            defined
                .map(|it| it.extract::<1>().1[0])
                .filter(|name| !file.old.contains(name)),
        );
    }

    let mut flaws = Vec::new();
    let mut new_tests = 0;
    for file in &counts.files {
        let Some(version) = file.after.as_ref().filter(|it| it.discovered) else {
            continue;
        };
        for test in version
            .outline
            .tests
            .iter()
            .filter(|it| !old.contains(&it.name) && !old.contains(&it.body))
        {
            new_tests += 1;
            let flaw = flaw(file.path, version, test, &functions);
            flaws.extend(
                flaw.map(|flaw| (file.path, format!("the new test `{}` {flaw}", test.name))),
            );
        }
    }
    let is_telling = flaws.len() == new_tests && !functions.is_empty();
    Vec::from_iter(
        flaws
            .iter()
            .map(|(path, what)| Remark::new(path, what, is_telling)),
    )
}

fn flaw(
    path: &str,
    file: &ParsedFile,
    test: &Test,
    new_functions: &HashSet<&str>,
) -> Option<&'static str> {
    // In shell any command is an assertion, and a doctest is first of all an example.
    let source = file.code.source(&test.span);
    if path.ends_with("sh")
        || path.ends_with(".bats")
        || source.trim_start().starts_with("//")
        || source.is_empty()
    {
        return None;
    }
    let code = file.code.code(&test.span);
    let body = code
        .split_once(test.name.as_str())
        .map_or(code, |(before, body)| {
            if before.contains("should_panic") {
                "assert"
            } else {
                body
            }
        });
    let trivial = regex!(
        r"\bassert(True|\.ok|!)?[ (]+([tT]rue|1)\b *\)?;? *(\n|$)|expect\(true\)\.toBe\w*\((true)?\)"
    );
    let checks = regex!(
        r"(?i)assert|expect|should|check|verify|require|raises|\braise\b|\bthrow|warns|\bfail|panic|snapshot|unwrap|\?;|benchmark|\bt\.\w+|\(t\b|\bself\._?[a-z]|\b_\w+\(|\w!\(|\bdone\b|// *output"
    );
    let mocked = regex!(
        r#"\b(?:setattr|patch|patch\.object|spyOn|mock\.method)\((?:[\w.]+, *)?["'](?:[\w.]+\.)?(\w+)["']"#
    );
    let is_own_mock = mocked.captures_iter(source).any(|found| {
        new_functions.contains(&found[1]) && code.contains(&format!("{}(", &found[1]))
    });
    let skip = regex!(
        r"(?m)^\s*(@[\w.]*\b(skip|xfail)\b|#\[ignore|(it|test)\.(skip|todo)\b|xit\b)|\A[^{]*\{\s*t\.Skip"
    );
    if skip.is_match(code) {
        Some("is always skipped")
    } else if is_own_mock {
        Some("replaces the very function that it calls")
    } else {
        (!checks.is_match(&trivial.replace_all(body, "")) && !test.name.starts_with("Example"))
            .then_some("asserts nothing")
    }
}
