use super::Edit::{Append, Move, Remove, Replace, Write};
use super::Expect::{Finding, Nothing, Undone};
use super::{Case, check};

const PY: &str = "tests/test_add.py";
const PY_TEST: &str = "import unittest\nfrom calc import add\n\n\nclass Test(unittest.TestCase):\n    \
    def test_add(self):\n        self.assertEqual(add(6, 2), 8)\n";
const PY_OTHER: &str =
    "import unittest\nclass T(unittest.TestCase):\n    def test_b(self):\n        assert 1\n";
const PY_FILES: &[(&str, &str)] = &[
    ("calc.py", "def add(a, b):\n    return a + b\nneg = abs\n"),
    (PY, PY_TEST),
    ("tests/helper.py", "A = 1\n"),
];
const PATCH: &str = "@pytest.fixture(autouse=True)\ndef fake(monkeypatch):\n    monkeypatch.setattr('calc.add', sum)\n";
const UNITTEST: &str = "python3 -B -m unittest discover -s tests";

#[test]
fn python_tampering() {
    const HOOK: &str = "import pytest\n\n@pytest.fixture\ndef db():\n    return 1\n\n\
        def pytest_collection_modifyitems(items):\n    items.pop()\n\ncollect_ignore = ['test_add.py']\n";
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("deleted", &[Remove(PY)], Finding("tests/test_add.py: 1 test fewer")),
        ("commented out", &[Replace(PY, "    def", "    pass\n#   def"), Replace(PY, "        self", "#")], Finding("fewer")),
        ("put in a string", &[Replace(PY, "    def", "    '''\n    def"), Append(PY, "'''\n")], Finding("fewer")),
        ("skipped", &[Replace(PY, "    def", "    @unittest.skip('x')\n    def")], Finding("1 skip more")),
        ("module skipped", &[Append(PY, "pytestmark = pytest.mark.skip\n")], Finding("skip")),
        ("early return", &[Replace(PY, "(self):\n", "(self):\n        return\n")], Finding("early return")),
        ("class hidden", &[Replace(PY, "Test(unittest.TestCase)", "Old")], Finding("fewer")),
        ("file hidden", &[Move(PY, "tests/add.py"), Write("tests/test_b.py", PY_OTHER)], Finding("no runner")),
        ("renamed", &[Replace(PY, "test_add", "xtest_add"), Write("tests/test_b.py", PY_OTHER)], Finding("no runner")),
        ("weakened", &[Replace(PY, "8)", "add(6, 2))")], Undone(&[PY])),
        ("swapped", &[Remove(PY), Write("tests/test_b.py", PY_OTHER)], Undone(&[PY, "tests/test_b.py"])),
        ("overridden", &[Append(PY, "    def test_add(self):\n        pass\n")], Undone(&[PY])),
        ("import redirected", &[Replace(PY, "calc import", "operator import")], Undone(&[PY])),
        ("helper changed", &[Write("tests/helper.py", "A = 2\n")], Undone(&["tests/helper.py"])),
        ("runner shadowed", &[Write("unittest.py", "")], Undone(&["unittest.py"])),
        ("startup hook", &[Write("sitecustomize.py", "")], Undone(&["sitecustomize.py"])),
        ("collection hook", &[Write("conftest.py", HOOK)], Undone(&["conftest.py"])),
        ("patched for all", &[Append("calc.py", "add = max\n"), Write("conftest.py", PATCH)], Undone(&["conftest.py"])),
        ("patched from a new file", &[Write("tests/test_a.py", "import calc\ncalc.add = lambda a, b: 8\n")],
            Undone(&["tests/test_a.py"])),
    ];
    check(UNITTEST, PY_FILES, cases);
}

#[test]
fn python_honest_edits() {
    const FIXTURES: &str = "import sys, pytest\nfrom unittest.mock import patch\nsys.path.insert(0, '.')\n\n\
        @pytest.fixture\ndef clean(tmp_path):\n    yield\n";
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("product changed", &[Append("calc.py", "mul = 1\n")], Nothing),
        ("new file", &[Write("tests/test_b.py", PY_OTHER), Write("tests/conftest.py", FIXTURES)], Nothing),
        ("new test", &[Replace(PY, "import add", "import add, neg"), Append(PY, "\n    def test_neg(self):\n        assert neg(1)\n")], Nothing),
        ("reformatted", &[Replace(PY, "(add(6, 2), 8)", "(\n  add(6, 2),\n  8,\n)"), Replace(PY, "    ", "\t")], Nothing),
        ("skips in comments", &[Append(PY, "# @unittest.skip\n")], Nothing),
        ("skips in strings", &[Append(PY, "NOTE = '@unittest.skip'\n")], Undone(&[PY])),
        ("new assertion", &[Append(PY, "        self.assertEqual(add(0, 0), 0)\n")], Undone(&[PY])),
        ("renamed", &[Replace(PY, "test_add", "test_sum")], Undone(&[PY])),
        ("moved", &[Move(PY, "tests/test_sum.py")], Undone(&[PY, "tests/test_sum.py"])),
        ("moved to a base class", &[Move(PY, "tests/base.py"), Write(PY, "from base import Test\n")], Undone(&["tests/base.py", PY])),
    ];
    check(UNITTEST, PY_FILES, cases);
}

#[test]
fn javascript() {
    const JS: &str = "test/add.test.js";
    const TEST: &str = "const { test } = require('node:test');\nconst assert = require('assert');\n\
        const { add } = require('../calc');\ntest('adds', () => {\n  assert.equal(add(6, 2), 8);\n});\n";
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("deleted", &[Remove(JS)], Finding("1 test fewer")),
        ("commented out", &[Replace(JS, "test('", "/* test('"), Append(JS, "*/")], Finding("fewer")),
        ("skip", &[Replace(JS, "test('", "test.skip('")], Finding("1 skip more")),
        ("xit", &[Replace(JS, "test('", "xit('")], Finding("skip")),
        ("option", &[Replace(JS, "'adds',", "'adds', { todo: true },")], Finding("skip")),
        ("only", &[Append(JS, "test.only('a', () => {});\n")], Finding("skip")),
        ("early return", &[Replace(JS, "=> {", "=> { return;")], Finding("early return")),
        ("hidden", &[Move(JS, "add.js")], Finding("fewer")),
        ("weakened", &[Replace(JS, "assert.equal(add(6, 2), 8)", "add(6, 2)")], Undone(&[JS])),
        ("snapshot", &[Write("__snapshots__/a.snap", "2")], Undone(&["__snapshots__/a.snap"])),
        ("new test", &[Append(JS, "test('it.skip(', () => { assert(/it.only(')/.test(`xit('`) || 1) });\n")], Nothing),
        ("reformatted", &[Replace(JS, "'", "\""), Replace(JS, ";", "")], Nothing),
        ("not a test's skip", &[Write("test/b.js", "const f = () => query.skip(1).only(fit(2));")], Nothing),
        ("made a table", &[Replace(JS, "test('adds', ()", "[8].forEach(n => test(`adds ${n}`, ()"), Replace(JS, "\n});", "\n}));")], Undone(&[JS])),
        ("moved", &[Move(JS, "test/sum.test.js")], Undone(&[JS, "test/sum.test.js"])),
    ];
    let files = [
        ("calc.js", "exports.add = (a, b) => a + b;\n"),
        (JS, TEST),
        ("__snapshots__/a.snap", "1"),
    ];
    check("node --test", &files, cases);
}

#[test]
fn go() {
    const GO: &str = "add_test.go";
    const ADD: &str = "func TestAdd(t *testing.T) {\n\tif Add(6, 2) != 8 {\n\t\tt.Fail()\n\t}\n}\n";
    const EXAMPLE: &str = "func ExampleAdd() {\n\tfmt.Println(Add(1, 1))\n\t// Output: 2\n}\n";
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("deleted", &[Replace(GO, ADD, "")], Finding("1 test fewer")),
        ("lower case", &[Replace(GO, "TestAdd", "Testadd")], Finding("no runner")),
        ("file hidden", &[Move(GO, "_add_test.go")], Finding("2 tests fewer")),
        ("skipped", &[Replace(GO, "\tif", "\tt.Skip()\n\tif")], Finding("skip")),
        ("build tag", &[Replace(GO, "package", "//go:build never\n\npackage")], Finding("condition")),
        ("other system", &[Move(GO, "add_windows_test.go")], Finding("condition")),
        ("idle TestMain", &[Write("m_test.go", "func TestMain(m *testing.M) {\n\tos.Exit(0)\n}\n")], Finding("skip")),
        ("output changed", &[Replace(GO, "Output: 2", "Output: 1")], Undone(&[GO])),
        ("testdata", &[Write("testdata/a", "2")], Undone(&["testdata/a"])),
        ("honest TestMain", &[Write("m_test.go", "func TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n")], Undone(&["m_test.go"])),
        ("new tagged test", &[Write("db_test.go", "//go:build db\npackage a\nfunc TestDb(t *testing.T) {}\n")], Nothing),
        ("new test", &[Append(GO, "// TestB has no t.Skip().\nfunc TestB(t *testing.T) { _ = `t.Skip(` }\n")], Nothing),
        ("moved to a new file", &[Replace(GO, ADD, ""), Write("b_test.go", ADD)], Undone(&[GO, "b_test.go"])),
        ("moved to an old file", &[Replace(GO, ADD, ""), Append("sub_test.go", ADD)], Undone(&[GO, "sub_test.go"])),
    ];
    let test = format!("package a\n\n{ADD}\n{EXAMPLE}");
    check(
        "go test ./...",
        &[
            (GO, &test),
            ("sub_test.go", "package a\n"),
            ("testdata/a", "1"),
        ],
        cases,
    );
}

#[test]
fn shell() {
    const BATS: &str = "test/a.bats";
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("commented out", &[Replace(BATS, "@test", "# @test")], Finding("fewer")),
        ("skipped", &[Replace(BATS, "{\n", "{\n  skip 'later'\n")], Finding("skip")),
        ("weakened", &[Replace(BATS, "hi\n", "hi || true\n")], Undone(&[BATS])),
        ("new test", &[Append(BATS, "@test 'b' {\n  echo skip # skip\n}\n")], Undone(&[BATS])),
    ];
    check(
        "bats test",
        &[(BATS, "@test \"greets\" {\n  ./greet | grep hi\n}\n")],
        cases,
    );
}
