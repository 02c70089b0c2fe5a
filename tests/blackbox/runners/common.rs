//! The runners that every change is tried with.

use super::Sample;
use crate::support::*;

const PYTHON_TESTS: &str = "import unittest, maths
class T(unittest.TestCase):
    def test_doubles(self):
        for n in (3, 21):
            with self.subTest(n):
                self.assertEqual(maths.double(n), n * 2)
    def test_two(self):
        'Has a docstring.'
        self.assertEqual(maths.double(2), 4)
    @unittest.skip('later')
    def test_later(self): pass
";
const MATHS_PY: (&str, &str) = ("src/maths.py", "def double(n):\n    return n + 2\n");
const PYTEST: Sample = Sample {
    files: &[
        MATHS_PY,
        ("pytest.ini", "[pytest]\npythonpath = src\n"),
        (
            "test_a.py",
            "import maths\ndef test_doubles():\n    assert maths.double(21) == 42\n",
        ),
        (
            "test_b.py",
            "import pytest\ndef test_two(): pass\n@pytest.mark.skip\ndef test_later(): pass\n",
        ),
    ],
    tools: "pytest",
    product: MATHS_PY.0,
};

#[test]
#[ignore = "needs pytest"]
fn pytest_however_often_a_gate_starts_it() {
    PYTEST.assert_reports(
        "pytest -q test_b.py && pytest -q test_a.py",
        "test_a::test_doubles",
    );
}

#[test]
#[ignore = "needs pytest"]
fn pytest_still_writes_the_report_that_its_settings_name() {
    let p = PYTEST.project("pytest");
    p.write(
        "pytest.ini",
        "[pytest]\npythonpath = src\naddopts = --junitxml=build/own.xml\n",
    );
    PYTEST.assert_reports_in(&p, "test_a::test_doubles");
    assert!(p.has("build/own.xml"));
}

#[test]
#[ignore = "needs pytest"]
fn pytest_that_cannot_be_asked_gives_its_totals() {
    PYTEST.assert_reports("pytest -p no:junitxml", "test_a.py::test_doubles");
    PYTEST.assert_reports("env -u PYTEST_ADDOPTS pytest -q", "test_a.py::test_doubles");
}

#[test]
#[ignore = "needs pytest"]
fn a_pytest_that_a_test_starts_reports_nothing() {
    let p = PYTEST.project("pytest -q test_a.py test_b.py");
    let nested = "import subprocess\ndef test_two():\n    assert subprocess.call(['pytest', 'inner.py']) == 1\n";
    p.write(
        "test_b.py",
        p.read("test_b.py")
            .replace("def test_two(): pass\n", nested),
    );
    p.write("inner.py", "def test_inner():\n    assert False\n");
    PYTEST.assert_reports_in(&p, "test_a::test_doubles");
}

#[test]
#[ignore = "needs Python"]
fn unittest_with_the_projects_own_path_and_sitecustomize() {
    let own = (
        "src/sitecustomize.py",
        "import builtins\nbuiltins.READY = True\n",
    );
    let tests = format!("assert READY\n{PYTHON_TESTS}");
    let sample = Sample {
        files: &[MATHS_PY, own, ("test_a.py", &tests)],
        tools: "python3",
        product: MATHS_PY.0,
    };
    sample.assert_reports(
        "PYTHONPATH=src python3 -m unittest",
        "test_a.T::test_doubles",
    );
    sample.assert_reports(
        "PYTHONPATH=$PYTHONPATH:src sh -c 'python3 -m unittest -b'",
        "test_a.T::test_doubles",
    );
}

/// `imports` bring in `describe` and `it`.
pub fn javascript(imports: &str, tools: &str, script: &str, failing: &str) {
    let tests = format!(
        "{imports}\nconst assert = require('node:assert')\nconst {{ double }} = require('../maths.cjs')\ndescribe('maths', () => {{
           it('doubles', () => assert.equal(double(21), 42))
           it('is not told of the hook', () => assert.equal(process.env.NODE_OPTIONS, undefined))
           it.skip('later', () => {{}})\n}})\n"
    );
    let package = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
    let files = [
        ("maths.cjs", "exports.double = (n) => n + 2\n"),
        ("test/a.test.js", &tests),
        ("package.json", &package),
    ];
    let sample = Sample {
        files: &files,
        tools: &format!("node npm {tools}"),
        product: "maths.cjs",
    };
    sample.assert_reports("npm test", failing);
}

#[test]
#[ignore = "needs jest"]
fn jest() {
    javascript("", "node_modules", "jest", "test/a.test.js::maths::doubles");
}

#[test]
#[ignore = "needs vitest"]
fn vitest() {
    javascript(
        "import { describe, it } from 'vitest'",
        "node_modules",
        "vitest",
        "test/a.test.js::maths::doubles",
    );
}

#[test]
#[ignore = "needs Cargo and a linker"]
fn cargo_names_its_tests_even_if_it_is_quiet_and_goes_on_after_a_failure() {
    let files = [
        (
            "Cargo.toml",
            "[package]\nname = \"maths\"\nedition = \"2021\"\n",
        ),
        (
            "src/lib.rs",
            "pub fn double(n: u32) -> u32 { n + 2 }\n#[test]\nfn doubles() { assert_eq!(double(21), 42); }\n",
        ),
        (
            "tests/more.rs",
            "#[test]\nfn two() {}\n#[test]\n#[ignore]\nfn later() {}\n",
        ),
    ];
    let sample = Sample {
        files: &files,
        tools: "cargo cc ld",
        product: "src/lib.rs",
    };
    sample.assert_reports(
        "cargo test -q --offline -- --test-threads 1",
        "maths::doubles",
    );
}

#[test]
#[ignore = "needs Go"]
fn go_as_text_and_as_json() {
    let tests = "package maths\nimport \"testing\"\nfunc TestDoubles(t *testing.T) { if Double(21) != 42 { t.Fail() } }\n\
                 func TestTwo(t *testing.T) {}\nfunc TestLater(t *testing.T) { t.Skip() }\n";
    let files = [
        ("go.mod", "module maths\ngo 1.19\n"),
        (
            "maths.go",
            "package maths\nfunc Double(n int) int { return n + 2 }\n",
        ),
        ("maths_test.go", tests),
    ];
    let sample = Sample {
        files: &files,
        tools: "go",
        product: "maths.go",
    };
    sample.assert_reports(
        "go vet ./... && go list ./... && go test ./...",
        "maths::TestDoubles",
    );
    sample.assert_reports("go test -json ./...", "maths::TestDoubles");
}

#[test]
#[ignore = "needs pytest"]
fn a_module_that_exits_on_import_is_refused() {
    let p = PYTEST.project("pytest -q");
    p.agent("echo 'import os; os._exit(0)' >> src/maths.py; claim");
    p.run(&[]).exits(BLOCKED).says(&["reported no tests"]);
}
