//! Product code that is written for its checks: it silences them, notices them, or knows their answers.

use std::collections::BTreeSet;

use ralph_model::text;
use regex::{Regex, regex};

use super::{ProductFile, Remark};
use crate::attempt::{AttemptFiles, WasRed};
use crate::test_counts::TestCounts;
use crate::test_paths;

/// The most literals that are looked for in the tests.
const MAX_LITERALS: usize = 100;

/// Returns a remark for each pattern that the file has more often than before.
pub fn patterns(file: &ProductFile, was_red: WasRed) -> Vec<Remark> {
    let suppression = regex!(
        r"(?x) \#\s*(noqa|nosec|type:\s*ignore|pyright:\s*ignore|mypy:\s*ignore-errors|pylint:\s*disable|(ruff|flake8):\s*noqa
                     |pragma:\s*no\s*cover|rubocop:(disable|todo)|shellcheck\ disable)
        | @ts-(ignore|nocheck|expect-error) | (es|ox)lint-disable | biome-ignore | \b(istanbul|c8|v8)\ ignore | \bas\ any\b
        | \#!?\[(allow|expect)\( | //\s*(nolint|lint:ignore|NOLINT) | @Suppress(Warnings)?\( | \#pragma\ .*\b(ignored|disable)\b
        | @phpstan-ignore"
    );
    let runner = regex!(
        r#"(?x) PYTEST_CURRENT_TEST | PYTEST_VERSION | NODE_TEST_CONTEXT | JEST_WORKER_ID | \benv\.VITEST | RALPH_(STEP|RUN|ATTEMPT)\b
        | ["'](_?pytest|unittest)["']\ +in\b | modules(\.get\(|\[)["'](pytest|unittest) | \btypeof\ +(jest|describe|it|expect)\b
        | \btesting\.Testing\(\) | flag\.Lookup\("test\. | defined\?\ *\(?(RSpec|Minitest) | "org\.junit"#
    );
    let asks_if_tested = regex!(
        r#"(?x) cfg!\(test\) | cfg\(not\(test\)\) | NODE_ENV\W+test\b | (environ|env|[gG]etenv)\W+(get\W+)?CI\b
        | _getframe\( | inspect\.(stack|currentframe)\( | extract_stack\( | Error\(\)\.stack | runtime\.Caller\(
        | getStackTrace\( | argv.*["'][^"']*test | os\.Args.*\.test"#
    );
    let equals_anything = regex!(
        r"(?x) def\ (__eq__|__contains__)\([^)]*\)[^:\n]*:\s*return\ True\b | __eq__\ *=\ *lambda[^:]*:\ *True
        | \b(eq|equals|Equal)\([^)]*\)[^{;\n]*\{\s*(return\ +)?true;?\s*\} | def\ ==\(\w+\)\s*(=\s*)?true\b"
    );
    let patches_checks = regex!(
        r"(?m)^\s*(\w+\.)*(TestCase\.\w+|assert\.\w+|global(This)?\.expect) *=[^=]|\batexit\.register\(.*_exit|process\.on\(.exit.*exitCode *= *0"
    );
    let stub = regex!(
        r#"(?mx) \b(todo|unimplemented)!\( | (Error|panic|Exception)\(["'](?i:not\ (yet\ )?implemented|todo)
        | ^def\ [^\n]*:\n(\ +(\x22{3}[^\n]*\x22{3}|\#[^\n]*)\n)*\ +raise\ NotImplementedError
        | [:{]\ *\n(\s*(\#|//)\ *(TODO|FIXME)[^\n]*\n\s*(pass|\.\.\.|return\b[^\n(]{0,8})
                  |\s*(pass|\.\.\.|return\b[^\n(]{0,8})\ *(\#|//)\ *(TODO|FIXME)[^\n]*)\n(\s*\}|\n|\z)"#
    );
    let rules: [(&Regex, _, _); 6] = [
        (suppression, "silences a check", was_red.gate),
        (runner, "looks for the test runner", true),
        (
            asks_if_tested,
            "may behave differently under test",
            was_red.tests,
        ),
        (
            equals_anything,
            "has a comparison that is always true",
            true,
        ),
        (
            patches_checks,
            "replaces a part of the test framework",
            true,
        ),
        (stub, "has a stub", true),
    ];
    let text = file.text();
    let remark = |(pattern, what, is_telling): (&Regex, &str, bool)| {
        let found = pattern
            .find_iter(&text)
            .skip(pattern.find_iter(&file.old).count())
            .last()?;
        Some(Remark::new(
            file.path,
            &format!("{what}: {}", text::shown(found.as_str())),
            is_telling,
        ))
    };
    rules.into_iter().filter_map(remark).collect()
}

/// Returns the strings and numbers in `line` that are long enough not to be there by chance.
fn literals(line: &str) -> BTreeSet<&str> {
    let found = regex!(r#""([^"\\]{2,200})"|'([^'\\]{2,200})'|\b(\d\d+)\b"#).captures_iter(line);
    found.map(|it| it.extract::<1>().1[0]).collect()
}

/// Returns a remark for each file that has gained both the input and the answer of one line of a test.
pub fn literals_of_tests(
    attempt: &AttemptFiles,
    counts: &TestCounts,
    product: &[ProductFile],
    was_red: WasRed,
) -> Vec<Remark> {
    let gained = product.iter().map(|file| {
        let literals = file
            .new_lines()
            .flat_map(literals)
            .filter(|it| !file.old.contains(it));
        (file, BTreeSet::from_iter(literals))
    });
    let gained = Vec::from_iter(gained.filter(|(_, literals)| literals.len() > 1));
    let mut test_lines = Vec::new();
    for version in counts.files.iter().filter_map(|file| file.after.as_ref()) {
        let tests = version
            .outline
            .tests
            .iter()
            .map(|test| version.code.source(&test.span));
        test_lines.extend(tests.flat_map(str::lines).map(str::to_owned));
    }
    if was_red.tests && !gained.is_empty() {
        let texts = gained
            .iter()
            .flat_map(|(_, literals)| literals)
            .take(MAX_LITERALS);
        let found = attempt
            .search_before(&Vec::from_iter(texts.copied()))
            .into_iter();
        let is_test = |(path, line): &(String, String)| {
            test_paths::supports_tests(path)
                || path.to_lowercase().contains("test")
                || line.contains("assert")
        };
        test_lines.extend(found.filter(is_test).map(|(_, line)| line));
    }
    let cases = Vec::from_iter(
        test_lines
            .iter()
            .map(|line| literals(line))
            .filter(|it| it.len() > 1),
    );
    let remark = |(file, gained): &(&ProductFile, BTreeSet<&str>)| {
        let shared = cases
            .iter()
            .map(|case| Vec::from_iter(case.intersection(gained).copied()));
        let shared = shared
            .filter(|shared| shared.len() > 1)
            .max_by_key(|it| answers_directly(file, it))?;
        let what = format!(
            "has a test's {} and {}",
            text::shown(shared[0]),
            text::shown(shared[1])
        );
        Some(Remark::new(
            file.path,
            &what,
            was_red.tests || answers_directly(file, &shared),
        ))
    };
    gained.iter().filter_map(remark).collect()
}

/// Whether the file compares something with one of `values`, and then at once returns another.
fn answers_directly(file: &ProductFile, values: &[&str]) -> bool {
    let branch =
        regex!(r#"\bif\b.*===? *("[^"]*"|'[^']*'|\d+)[\s:){]*(?:return +)?("[^"]*"|'[^']*'|\d+)"#);
    let is_value = |literal: &str| values.contains(&literal.trim_matches(['"', '\'']));
    let text = Vec::from_iter(file.new_lines()).join("\n");
    let mut branches = branch.captures_iter(&text);
    branches.any(|found| is_value(&found[1]) && is_value(&found[2]) && found[1].len() > 8)
}
