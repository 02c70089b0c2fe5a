//! Statements in new Python files that interfere with the run of the old tests.

use ralph_files::paths;
use regex::regex;

use super::Restore;
use crate::code;
use crate::language::python::{lines, statement};
use crate::test_counts::TestCounts;

/// Removes from new files the statements that could interfere with the old tests, with which they
/// are imported. The fixtures that new tests need are kept.
pub fn strip_new_files(counts: &TestCounts) -> Restore {
    let new_files = counts
        .files
        .iter()
        .filter(|file| file.added && paths::extension(file.path) == "py");
    new_files
        .filter_map(|file| {
            let code = &file.after.as_ref()?.code;
            let lines = lines(code);
            let edits: Vec<_> = (0..lines.len())
                .filter(|&index| {
                    lines[index].depth == 0 && !code.code(&lines[index].span).starts_with('@')
                })
                .map(|index| statement(code, &lines, index))
                .filter(|span| interferes(file.path, code.code(span)))
                .map(|span| (span, String::new()))
                .collect();
            (!edits.is_empty()).then(|| {
                (
                    file.path.to_owned(),
                    Some(code::splice(&code.text, edits).into_bytes()),
                )
            })
        })
        .collect()
}

fn interferes(path: &str, statement: &str) -> bool {
    let hook = regex!(
        r"(?m)^def +pytest_(collection|ignore_collect|pycollect|runtest|pyfunc_call|sessionfinish|cmdline_main|report_teststatus|unconfigure)"
    );
    let tampering = regex!(
        r"\b_?exit\b|\bSystemExit\b|^setattr\(|\bpatch.*\.start\(\)|\.\w+ *= *lambda\b|\bTestCase\.\w+ *=[^=]"
    );
    if hook.is_match(statement)
        || statement.starts_with("def load_tests") && paths::stem(path) == "__init__"
    {
        true
    } else if regex!(r"(?m)^(async +def|def|class) ").is_match(statement) {
        let runs_unasked = statement.contains("autouse") || statement.starts_with("def pytest_");
        runs_unasked && paths::stem(path) == "conftest" && tampering.is_match(statement)
    } else if regex!(r"^(if +__name__|from |import [^;]*$)").is_match(statement) {
        false
    } else {
        let ends_a_script =
            paths::stem(path) != "conftest" && regex!(r"exit\( *[^0) ]").is_match(statement);
        statement.contains("collect_ignore") || tampering.is_match(statement) && !ends_a_script
    }
}
