//! What a path says about a file's part in the tests.

use ralph_files::paths::{extension, has_word, is_under, name, parent, stem};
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

/// Whether `path` is source code that is no test and supports none.
pub fn is_product(path: &str) -> bool {
    const EXTENSIONS: &str = "py js jsx mjs cjs ts tsx mts cts vue svelte go rs rb java kt scala c cc cpp h hpp cs php \
                              swift ex sh";
    let is_test =
        regex!(r"^test([-_].*)?$|[-_.](test|spec)s?$|[a-z]Tests?$|\.config$").is_match(stem(path));
    EXTENSIONS
        .split_whitespace()
        .any(|it| it == extension(path))
        && !is_test
        && !supports_tests(path)
}

/// Whether `path` tells a build which tests there are, and how to run them.
pub fn defines_tests(path: &str) -> bool {
    regex!(r"^(CMakeLists\.txt|meson\.build|Rakefile|pytest\.ini|tox\.ini|\.rspec)$")
        .is_match(name(path))
}

/// Whether a script, a target or a task of this name checks the project.
pub fn is_check_name(name: &str) -> bool {
    const WORDS: &str = "test tests runtests selftest check checks verify validate lint typecheck types ci gate gates qa \
                         smoke spec unit integration acceptance assert coverage";
    name == "e2e" || has_word(name, &Vec::from_iter(WORDS.split_whitespace()))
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
