//! What a path says about a file's part in the tests.

use ralph_files::paths::{extension, is_under, name, parent};
use regex::regex;

/// Whether `path` is in other people's code or a cache, whose tests are not the project's.
pub fn is_third_party(path: &str) -> bool {
    is_under(
        path,
        &[
            "node_modules",
            "vendor",
            "site-packages",
            "__pycache__",
            ".pytest_cache",
            ".ralph",
        ],
    )
}

pub fn in_test_folder(path: &str) -> bool {
    is_under(
        path,
        &[
            "test",
            "tests",
            "__tests__",
            "e2e",
            "integration_tests",
            "unit_tests",
            "testsuite",
        ],
    ) || parent(path)
        .split('/')
        .any(|folder| regex!(r"\.\w*Tests?$").is_match(folder))
        || is_under(path, &["spec", "specs"])
            && matches!(
                extension(path),
                "js" | "mjs" | "cjs" | "ts" | "py" | "rb" | "sh"
            )
}

/// Whether `path` is a fixture, snapshot or helper, or a test in a language whose tests are not
/// counted.
pub fn supports_tests(path: &str) -> bool {
    const FOLDERS: &[&str] = &[
        "testdata",
        "test_data",
        "test-data",
        "testutil",
        "testutils",
        "test-utils",
        "test_utils",
        "golden",
        "__fixtures__",
        "__mocks__",
        "__snapshots__",
    ];
    let by_name = regex!(
        r"(?x)^conftest\.py$ | \.(snap|golden|expected|ambr)$ | ^(expected|golden)([-_.].*)?\.(txt|out|json|csv)$
        | ^(test[-_.]?([uU]tils?|[hH]elpers?|[sS]etup)|setup[-_]?[tT]ests?|(jest|vitest|mocha)\.setup)\.(py|go|sh|[cm]?[jt]sx?)$
        | ^(test_.*|.*_(test|spec))\.(c|cc|cpp|rb|exs|php|lua)$"
    );
    let is_note_or_dependency = regex!(
        r"^(README.*|AGENTS\.md|CLAUDE\.md|requirements.*\.txt|package(-lock)?\.json|Cargo\.toml|go\.(mod|sum)|.*\.lock|\.git.*)$"
    );
    (in_test_folder(path)
        || is_under(path, FOLDERS)
        || path.starts_with("fixtures/")
        || by_name.is_match(name(path)))
        && !is_note_or_dependency.is_match(name(path))
}
