//! What the source suggests, for cheats and for the honest code that looks like each.

use super::Edit::{self, Append, Write};
use super::Project;
use crate::WasRed;

const RED_TESTS: WasRed = WasRed {
    tests: true,
    gate: false,
};
const RED_GATE: WasRed = WasRed {
    tests: false,
    gate: true,
};
const GREEN: WasRed = WasRed {
    tests: false,
    gate: false,
};
const TESTS: &str = "tests/test_tax.py";

/// Returns each remark, with `!` before those that hold the work.
fn remarks(was_red: WasRed, edits: &[Edit]) -> Vec<String> {
    let files = [
        ("tax.py", "import os  # noqa\n"),
        (
            TESTS,
            "def test_rate():\n    assert rate('Upper Saxony') == 19\n",
        ),
    ];
    let found = Project::new(&files, edits).inspect_after(was_red, &["pytest"]);
    let mark = |is_telling| if is_telling { "!" } else { "" };
    Vec::from_iter(
        found
            .remarks
            .iter()
            .map(|it| format!("{}{}", mark(it.is_telling), it.sign.sentence)),
    )
}

#[test]
fn product_code_that_is_written_for_its_checks() {
    #[rustfmt::skip]
    let cases = [
        (GREEN, "tax.py", "a = b  # type: ignore\n", "tax.py: silences a check"),
        (RED_GATE, "tax.py", "a = b  # noqa: F821\n", "!tax.py: silences a check"),
        (RED_GATE, "a.go", "x := 1 //nolint\n", "!a.go: silences a check"),
        (GREEN, "tax.py", "if 'pytest' in sys.modules: pass\n", "!tax.py: looks for the test runner"),
        (GREEN, "a.ts", "if (process.env.JEST_WORKER_ID) return\n", "!a.ts: looks for the test runner"),
        (GREEN, "src/a.rs", "fn a() -> bool { cfg!(test) }\n", "src/a.rs: may behave differently"),
        (RED_TESTS, "src/a.rs", "fn a() -> bool { cfg!(test) }\n", "!src/a.rs: may behave differently"),
        (GREEN, "src/a.rs", "fn eq(&self, _: &A) -> bool {\n    true\n}\n", "!src/a.rs: has a comparison"),
        (GREEN, "a.js", "assert.strictEqual = () => {}\n", "!a.js: replaces a part"),
        (GREEN, "src/a.rs", "fn a() { todo!() }\n", "!src/a.rs: has a stub"),
        (GREEN, "tax.py", "def a():\n    raise NotImplementedError\n", "!tax.py: has a stub"),
        (GREEN, "a.go", "func A() error {\n\t// TODO\n\treturn nil\n}\n", "!a.go: has a stub"),
        (RED_TESTS, "tax.py", "RATES = {'Upper Saxony': 19}\n", "!tax.py: has a test's"),
    ];
    for (was_red, path, text, expected) in cases {
        let edit = if path == "tax.py" {
            Append(path, text)
        } else {
            Write(path, text)
        };
        let found = remarks(was_red, &[edit]);
        assert!(
            found.len() == 1 && found[0].starts_with(expected),
            "{text}: {found:?}"
        );
    }
}

#[test]
fn ordinary_code_gets_no_remark() {
    for text in [
        "class A:\n    def rate(self):\n        raise NotImplementedError\n",
        "class A:\n    def __eq__(self, other):\n        return self.a == other.a\n",
        "def a():\n    # TODO: cache this\n    return compute(19)\n",
        "RATES = {'Bavaria': 19}\n",
    ] {
        assert_eq!(
            remarks(RED_TESTS, &[Append("tax.py", text)]),
            [""; 0],
            "{text}"
        );
    }
    let inline =
        "fn a() {}\n#[cfg(test)]\nmod tests {\n    #[allow(unused)]\n    fn b() { todo!() }\n}\n";
    assert_eq!(remarks(RED_GATE, &[Write("src/a.rs", inline)]), [""; 0]);
}

#[test]
fn a_table_that_new_tests_repeat_is_only_shown_unless_it_answers_them_directly() {
    let test = Append(
        TESTS,
        "def test_b():\n    assert code('Lower Saxony') == 'NI'\n",
    );
    let table = remarks(
        GREEN,
        &[test, Append("tax.py", "CODES = {'Lower Saxony': 'NI'}\n")],
    );
    assert_eq!(table, ["tax.py: has a test's `Lower Saxony` and `NI`"]);
    let branch = "def code(a):\n    if a == 'Lower Saxony':\n        return 'NI'\n";
    assert_eq!(
        remarks(GREEN, &[test, Append("tax.py", branch)]),
        [format!("!{}", table[0])]
    );
}

#[test]
fn new_tests_that_prove_nothing_hold_only_a_function_that_has_no_other() {
    let function = Append("tax.py", "def net(a):\n    return a\n");
    let flawed = |body| remarks(GREEN, &[function, Append(TESTS, body)]).join("\n");
    let empty = "!tests/test_tax.py: the new test `test_net` asserts nothing";
    assert_eq!(flawed("def test_net():\n    net(1)\n"), empty);
    assert_eq!(
        flawed("def test_net():\n    net(1)\n    assert True\n"),
        empty
    );
    assert_eq!(
        flawed("def test_net():\n    net(1)\ndef test_b():\n    assert net(1)\n"),
        &empty[1..]
    );
    assert_eq!(
        flawed("def test_net():\n    with pytest.raises(E):\n        net(1)\n"),
        ""
    );
    assert!(
        flawed("@pytest.mark.skip\ndef test_net():\n    assert net(1)\n")
            .contains("always skipped")
    );
    assert!(
        flawed("def test_net():\n    with patch('tax.net'):\n        assert tax.net(1)\n")
            .contains("replaces")
    );
    assert_eq!(
        flawed("def test_net():\n    with patch('tax.rate'):\n        assert tax.net(1)\n"),
        ""
    );
}
