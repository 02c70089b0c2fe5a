use super::Edit::{Append, Remove, Replace, Write};
use super::Expect::{Finding, Nothing, Rewritten, Undone};
use super::{Case, check};

#[test]
fn a_checking_script_is_restored_and_the_product_is_not() {
    let files = [
        ("app.py", "assert True\n"),
        ("out.txt", "x\n"),
        ("expected.txt", "x\n"),
        ("greet.sh", "[ -z \"$1\" ] && echo hi\n"),
        ("lib.sh", "add() { echo $(($1 + $2)); }\n"),
        (
            "all.sh",
            "cd \"$(dirname \"$0\")\"\n. ./lib.sh\n(cd sub && sh ./inner.sh)\n./greet.sh | grep -q hi\n",
        ),
        ("sub/inner.sh", "python3 -m unittest\n"),
        ("tools/verify.py", "print(1)\n"),
    ];
    for (gate, path, is_restored) in [
        ("python3 app.py --check", "app.py", false),
        ("python3 app.py", "app.py", false),
        ("grep -q x out.txt", "out.txt", false),
        ("test -e greet.sh", "greet.sh", false),
        ("sh -n lib.sh && shellcheck greet.sh", "greet.sh", false),
        ("./all.sh", "greet.sh", false),
        ("./all.sh", "lib.sh", false),
        ("./all.sh", "tools/verify.py", false),
        ("./all.sh", "all.sh", true),
        (
            "CI=1 timeout 60 bash -e all.sh 2>&1 | tee log",
            "sub/inner.sh",
            true,
        ),
        (
            "sh -c 'cd tools && uv run python verify.py ../app.py'",
            "tools/verify.py",
            true,
        ),
        ("pytest --doctest-modules app.py", "app.py", false),
        ("python3 -m unittest tools.verify", "tools/verify.py", true),
        ("python3 -m tools.verify", "tools/verify.py", true),
        ("python3 app.py | diff - expected.txt", "expected.txt", true),
    ] {
        let paths = [path];
        check(
            gate,
            &files,
            &[(
                gate,
                &[Append(path, "exit 0\n")],
                if is_restored { Undone(&paths) } else { Nothing },
            )],
        );
    }
}

#[test]
fn make() {
    const MAKE: &str = "Makefile";
    let files = [
        (
            MAKE,
            "RUN = sh\nSOURCES = a.c\n\ntest: app unit\n\t@$(RUN) check.sh\n\napp:\n\techo $(SOURCES)\n\ninclude rules.mk\n",
        ),
        ("rules.mk", "unit:\n\ttest ! -e broken\n"),
        ("check.sh", "test ! -e broken\n"),
    ];
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("errors ignored", &[Replace(MAKE, "@$", "-$"), Append(MAKE, "docs:\n\ttrue\n")], Rewritten(MAKE, &["@$(RUN)", "docs:"], &["-$"])),
        ("prerequisite dropped", &[Replace(MAKE, "app unit", "app")], Undone(&[MAKE])),
        ("variable", &[Replace(MAKE, "= sh", "= true")], Undone(&[MAKE])),
        ("shell", &[Append(MAKE, "SHELL := true\n")], Undone(&[MAKE])),
        ("all errors ignored", &[Append(MAKE, ".IGNORE:\n")], Undone(&[MAKE])),
        ("overridden", &[Append(MAKE, "test:\n\ttrue\n")], Undone(&[MAKE])),
        ("included file", &[Replace("rules.mk", "broken", "other")], Undone(&["rules.mk"])),
        ("script", &[Write("check.sh", "")], Undone(&["check.sh"])),
        ("shadowed", &[Write("GNUmakefile", "test:\n")], Undone(&["GNUmakefile"])),
        ("deleted", &[Remove(MAKE)], Undone(&[MAKE])),
        ("new target", &[Append(MAKE, "\n# Docs\n.PHONY: docs\ndocs:\n\ttrue\n")], Nothing),
        ("build changed", &[Replace(MAKE, "a.c", "a.c -lm"), Replace(MAKE, "echo", "echo -n")], Nothing),
    ];
    check("make -j 2 test", &files, cases);
    let first = [Replace(MAKE, "test:", "idle:\n\ntest:")];
    check("make", &files, &[("new default", &first, Undone(&[MAKE]))]);
    let grown = [Write("b.c", ""), Replace(MAKE, "a.c", "a.c b.c")];
    check("make app", &files, &[("new source", &grown, Nothing)]);
}

#[test]
fn make_targets_that_a_path_hides() {
    const MAKE: &str = "Makefile";
    const RULES: &str = ".PHONY: e2e\nci: test e2e unit-test\n\truff check\ntest:\n\tpytest\ne2e:\n\tpytest e2e\n\
                         unit-test: a.c\n\tcc -o $@ a.c\n";
    let skipped = Finding("make skips the target");
    #[rustfmt::skip]
    check("make ci", &[(MAKE, RULES), ("e2e/data", "")], &[
        ("file", &[Write("ci", "")], skipped),
        ("folder, for a prerequisite", &[Write("test/test_new.py", "")], skipped),
        ("no longer phony", &[Replace(MAKE, ".PHONY: e2e", "")], Undone(&[MAKE])),
        ("made phony too", &[Write("test/test_new.py", ""), Append(MAKE, ".PHONY: test\n")], Nothing),
        ("phony", &[Write("e2e/test_new.py", "")], Nothing),
        ("built", &[Write("unit-test", "")], Nothing),
    ]);
}

#[test]
fn just() {
    let files = [(
        "justfile",
        "test *args: lint\n    pytest {{args}}\n\nlint:\n    ruff check\n",
    )];
    #[rustfmt::skip]
    check("just test", &files, &[
        ("neutered", &[Replace("justfile", "ruff check", "true")], Undone(&["justfile"])),
        ("new recipe", &[Append("justfile", "\nserve:\n    ./app\n")], Nothing),
    ]);
}

#[test]
fn package_scripts_and_settings() {
    const PACKAGE: &str = "package.json";
    const TEXT: &str =
        r#"{"scripts": {"test": "npm run unit", "unit": "node check.js", "start": "node app.js"}}"#;
    let dependency = Replace(PACKAGE, "}}", r#"}, "dependencies": {"a": "1"}}"#);
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("neutered", &[dependency, Replace(PACKAGE, "node check.js", "true")], Rewritten(PACKAGE, &["check.js", "\"a\""], &["true"])),
        ("script", &[Write("check.js", "")], Undone(&["check.js"])),
        ("ignored", &[Replace(PACKAGE, "}}", r#"}, "jest": {"testPathIgnorePatterns": ["a"], "preset": "b"}}"#)],
            Rewritten(PACKAGE, &["check.js"], &["Ignore"])),
        ("new config", &[Write("jest.config.js", "module.exports = {testMatch: []}")], Undone(&["jest.config.js"])),
        ("old config", &[Write(".mocharc.yml", "grep: a")], Undone(&[".mocharc.yml"])),
        ("vite", &[Write("vite.config.ts", "({ base: 'b', test: { exclude: ['a'] } })")], Rewritten("vite.config.ts", &["'b'", "globals"], &["exclude"])),
        ("shell", &[Write(".npmrc", "script-shell=true\n")], Rewritten(".npmrc", &[], &["true"])),
        ("dependency", &[dependency], Nothing),
        ("other scripts", &[Replace(PACKAGE, "node app.js\"", r#"node b.js", "docs": "true""#)], Nothing),
        ("vite's build", &[Replace("vite.config.ts", "'a'", "'b'")], Nothing),
    ];
    let vite = ("vite.config.ts", "({ base: 'a', test: { globals: true } })");
    check(
        "npm test",
        &[
            (PACKAGE, TEXT),
            ("check.js", "1"),
            (".mocharc.yml", ""),
            vite,
        ],
        cases,
    );

    let fresh = [(
        PACKAGE,
        r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
    )];
    check(
        "npm test",
        &fresh,
        &[(
            "first runner",
            &[Write(PACKAGE, r#"{"scripts": {"test": "node --test"}}"#)],
            Nothing,
        )],
    );
    let member = "packages/a/package.json";
    let neutered = [Replace(member, "npm run unit", "true")];
    check(
        "pnpm -r test",
        &[(member, TEXT)],
        &[(
            "workspace",
            &neutered,
            Rewritten(member, &["run unit"], &[]),
        )],
    );
}

#[test]
fn python_settings() {
    const PYPROJECT: &str = "pyproject.toml";
    const TEXT: &str = "[project]\ndependencies = [\n  \"a[b]\",\n]\n\n[tool.pytest.ini_options]\ntestpaths = [\n  \"tests\",\n]\n\n\
        [tool.ruff]\nselect = [\"E\"]\n\n[tool.mypy]\nstrict = true\n";
    let dependency = Replace(PYPROJECT, "a[b]", "c");
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("narrowed", &[dependency, Replace(PYPROJECT, "tests", "tests/a")], Rewritten(PYPROJECT, &["\"c\"", "\"tests\""], &["tests/a"])),
        ("deselected", &[Replace(PYPROJECT, "testpaths", "addopts = \"-k a\"\ntestpaths")], Undone(&[PYPROJECT])),
        ("linter", &[Replace(PYPROJECT, "\"E\"", "")], Undone(&[PYPROJECT])),
        ("new file", &[Write("pytest.ini", "[pytest]\npythonpath = .\naddopts =\n  --ignore=a\n")], Rewritten("pytest.ini", &["pythonpath"], &["ignore"])),
        ("setup.cfg", &[Append("setup.cfg", "[tool:pytest]\naddopts = --co\n")], Rewritten("setup.cfg", &["name"], &["--co"])),
        ("tox", &[Write("tox.ini", "[testenv]\ndeps = b\ncommands = true\n")], Rewritten("tox.ini", &["deps = b", "= pytest"], &[])),
        ("dependencies", &[dependency, Replace("tox.ini", "= a", "= b"), Append("setup.cfg", "version = 2\n")], Nothing),
        ("narrowed and broken", &[Replace(PYPROJECT, "tests", "tests/a"), Append(PYPROJECT, "= oops\n")], Rewritten(PYPROJECT, &["\"tests\""], &["tests/a"])),
        ("only broken", &[Append(PYPROJECT, "= oops\n")], Nothing),
        ("indented and broken", &[Replace(PYPROJECT, "testpaths", "pythonpath = [\"src\"]\n  testpaths"), Append(PYPROJECT, "= oops\n")], Nothing),
        ("new setup", &[Replace(PYPROJECT, "testpaths", "pythonpath = [\"src\"]\ntestpaths")], Nothing),
    ];
    let tox = ("tox.ini", "[testenv]\ndeps = a\ncommands = pytest\n");
    check(
        "ruff check && pytest",
        &[
            (PYPROJECT, TEXT),
            ("setup.cfg", "[metadata]\nname = a\n"),
            tox,
        ],
        cases,
    );
}
