//! What is made of each runner's output and reports. The black-box tests run the runners themselves.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_model::Env;
use ralph_model::settings::ReportSource;
use ralph_model::test_results::{TestReport, TestStatus};
use tempfile::TempDir;

use crate::request::OwnSettings;
use crate::tally::Tally;
use crate::{Collector, OutputReader};

/// Writes a report in one line: `!` marks a failure, `~` a skip, `?` what was not loaded, and `*` a flaky test.
fn shown(report: &TestReport) -> String {
    let mark = |status| match status {
        TestStatus::Passed => "",
        TestStatus::Failed => "!",
        TestStatus::Skipped => "~",
        TestStatus::NotLoaded => "?",
        TestStatus::Flaky => "*",
    };
    let mut parts = Vec::from_iter(
        report
            .tests
            .iter()
            .map(|(name, status)| format!("{}{name}", mark(*status))),
    );
    let unnamed = report.unnamed;
    parts.extend(
        (unnamed != Default::default())
            .then(|| format!("{}/{}/{}", unnamed.passed, unnamed.failed, unnamed.skipped)),
    );
    parts.extend(report.stopped_early.then(|| "stopped early".to_owned()));
    parts.extend(report.problem.clone());
    parts.join(" | ")
}

fn read_in_pieces(output: &[u8], size: usize, succeeded: bool) -> String {
    let (mut reader, mut tally) = (OutputReader::default(), Tally::default());
    output.chunks(size).for_each(|piece| reader.push(piece));
    reader.finish(&mut tally);
    shown(&tally.finish(succeeded, |name| name))
}

fn read(output: &str) -> String {
    let plain = read_in_pieces(output.as_bytes(), usize::MAX, false);
    let on_a_terminal = output
        .lines()
        .map(|line| format!("\x1b[1m{line}\x1b[0m\r\n"));
    assert_eq!(
        read_in_pieces(on_a_terminal.collect::<String>().as_bytes(), 7, false),
        plain
    );
    plain
}

#[test]
fn libtest() {
    let whole = "     Running unittests src/lib.rs (target/debug/deps/shop-0123456789abcdef)\n\nrunning 4 tests\n\
        test a::adds ... ok\ntest a::slow ... ignored, takes a minute\ntest a::dies - should panic ... FAILED\n\
        test a::loud ... printed\nok\n\nfailures:\n\n---- a::dies stdout ----\ntest inner ... FAILED\n\nfailures:\n    a::dies\n\n\
        test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured\n\n   Doc-tests shop\n\nrunning 2 tests\n\
        test src/lib.rs - add (line 3) ... ok\ntest src/lib.rs - add (line 9) ... ok\n\ntest result: ok. 2 passed; 0 failed; 0 ignored\n";
    let doctests = "Doc-tests shop::src/lib.rs - add | Doc-tests shop::src/lib.rs - add[2]";
    assert_eq!(
        read(whole),
        format!("{doctests} | shop::a::adds | !shop::a::dies | ~shop::a::slow | 1/0/0")
    );
    let quiet = "running 3 tests\n.F.\nfailures:\n    b\n\ntest result: FAILED. 2 passed; 1 failed; 0 ignored\n\
        error: test failed, to rerun pass `--lib`\n";
    assert_eq!(read(quiet), "!b | 2/0/0 | stopped early");
    assert_eq!(
        read(&format!("{quiet}error: 1 target failed:\n")),
        "!b | 2/0/0"
    );
    assert_eq!(
        read("running 2 tests\ntest a ... ok\n"),
        "a | the results of a test program are cut short"
    );
    let nextest = "        PASS [   0.004s] (1/2) shop a\n        FAIL [   0.004s] (2/2) shop b\nrunning 1 test\n\
        test b ... FAILED\n        FAIL [   0.004s] (2/2) shop b\n";
    assert_eq!(read(nextest), "shop::a | !shop::b");
}

#[test]
fn go() {
    let text = "=== RUN   TestA\n=== RUN   TestA/x\n--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/x (0.00s)\n=== RUN   TestB\n\
        --- SKIP: TestB (0.00s)\nFAIL\nFAIL\tm/a\t0.01s\n=== RUN   TestA\nsaid--- PASS: TestA (0.00s)\nok  \tm/b\t(cached)\n\
        FAIL\tm/c [build failed]\n?   \tm/d\t[no test files]\n";
    assert_eq!(
        read(text),
        "!m/a::TestA | !m/a::TestA/x | ~m/a::TestB | m/b::TestA | ?m/c"
    );
    assert_eq!(read("--- FAIL: TestA (0.00s)\nFAIL\tm/a\t0.01s\n"), "");
    let event = |action, test: &str| {
        format!(r#"{{"Time":"t","Action":"{action}","Package":"m"{test}}}"#) + "\n"
    };
    let begun = event("run", r#","Test":"TestA""#);
    assert_eq!(
        read(
            &[
                &begun,
                &event("pass", r#","Test":"TestA""#),
                &event("pass", "")
            ]
            .map(String::as_str)
            .concat()
        ),
        "m::TestA"
    );
    assert_eq!(
        read(&begun),
        "!m::TestA | the results of Go's package m are cut short"
    );
}

#[test]
fn tap() {
    let node = "TAP version 13\n# Subtest: cart\n    # Subtest: sums \\#1\n    not ok 1 - sums \\#1\n      ---\n      error: |-\n        ok 7\n      ...\n\
        \x20   ok 2 - later # SKIP\n    1..2\nnot ok 1 - cart\nnot ok 2 - known # TODO\nok 3\nnot ok 4 - test/a.js\n1..4\n";
    assert_eq!(
        read(node),
        "~cart::later | !cart::sums #1 | ~known | test 3 | ?test/a.js"
    );
    assert_eq!(
        read("1..3\nok 1 a\nok 2 a\n"),
        "a | a[2] | the TAP results are cut short, after 2 of 3 tests"
    );
    assert_eq!(
        read("TAP version 13\nok 1 a\n"),
        "a | the TAP results are cut short"
    );
    assert_eq!(read("ok\nok 1 thing was built\nokay\n"), "");
    assert_eq!(
        read_in_pieces(b"1..1\nnot ok a\n1..1\nok a\n", 9, true),
        "*a"
    );
}

#[test]
fn node_spec_and_ctest() {
    let spec = "▶ cart\n  ✔ sums (1.2ms)\n  ✖ rounds (0.3ms)\n  ﹣ later (0.1ms) # SKIP\n✖ cart (2ms)\n✔ alone (1ms)\nℹ tests 4\n\
        ✖ failing tests:\n✖ rounds (0.3ms)\n✔ next (1ms)\nℹ tests 1\n";
    assert_eq!(
        read(spec),
        "alone | ~cart::later | !cart::rounds | cart::sums | next"
    );
    assert_eq!(read("  ✔ by another runner (55ms)\n"), "");
    let ctest = "1/3 Test #1: adds up ..........   Passed    0.00 sec\n2/3 Test #2: b ...***Exception: SegFault  0.01 sec\n\
        3/3 Test #3: c ....***Not Run (Disabled)   0.00 sec\n";
    assert_eq!(read(ctest), "adds up | !b | ~c");
}

#[test]
fn totals_stand_in_where_a_runner_could_not_be_asked() {
    #[rustfmt::skip]
    let cases = [
        ("FAILED t.py::test_a[x y] - assert 0\n=== 1 failed, 7 passed, 2 xfailed, 1 warning in 0.1s ===", "!t.py::test_a[x y] | 7/0/2"),
        ("FAIL: test_a (t.T.test_a) (n=1)\nRan 5 tests in 0.0s\n\nFAILED (failures=1, skipped=1)", "!test_a (t.T.test_a) | 3/0/1"),
        ("Ran 1 test in 0.0s\n\nOK", "1/0/0"),
        ("MathsTest#test_a [test/a.rb:5]:\n3 runs, 3 assertions, 1 failures, 0 errors, 1 skips", "!MathsTest#test_a | 1/0/1"),
        ("Tests:       2 failed, 1 skipped, 4 passed, 7 total", "4/2/1"),
        (" FAIL  a.test.js > sums\n      Tests  1 failed | 2 passed (3)", "!a.test.js > sums | 2/0/0"),
        ("4 examples, 1 failure, 1 pending\nrspec ./a_spec.rb:3 # a sums", "!a sums | 2/0/1"),
        ("FAILED to connect\n3 files checked in 0.1s\nFound 2 errors", ""),
    ];
    for (output, expected) in cases {
        assert_eq!(read(output), expected);
    }
}

const XML: &str = r#"<testsuite name="s"><testcase classname="c" name="a &amp; b"/><testcase name="d"><failure/></testcase></testsuite>"#;

/// Returns the results for `pattern`, in a project with an old report, after `gate` has changed the project.
fn collected(pattern: &str, gate: impl FnOnce(&Path)) -> String {
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("out")).unwrap();
    fs::write(dir.path().join("out/old.xml"), XML.replace('d', "old")).unwrap();
    let source = ReportSource::Files(pattern.to_owned());
    let collector = Collector::begin(&source, "", dir.path(), dir.path(), &Env::default()).unwrap();
    gate(dir.path());
    shown(&collector.finish(OutputReader::default(), true, str::to_owned))
}

fn written(bytes: impl AsRef<[u8]>) -> String {
    collected("out/*.xml", |dir| {
        fs::write(dir.join("out/new.xml"), bytes).unwrap()
    })
}

#[test]
fn a_named_report_is_read_however_it_is_encoded_and_an_old_one_is_not() {
    let expected = "c::a & b | !s::d";
    assert_eq!(written(XML), expected);
    assert_eq!(
        written(format!(
            "\u{feff}<?xml version=\"1.0\"?>\r\n<testsuites>{XML}</testsuites>\r\n"
        )),
        expected
    );
    assert_eq!(
        written(Vec::from_iter(
            format!("\u{feff}{XML}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
        )),
        expected
    );
    assert_eq!(written("1..1\nok 1 a\n"), "a");
    for pattern in ["out", "**/new.xml", "out/new.xml"] {
        assert_eq!(
            collected(pattern, |dir| fs::write(dir.join("out/new.xml"), XML)
                .unwrap()),
            expected
        );
    }
}

#[test]
fn a_report_that_cannot_be_trusted_is_named_with_the_cause() {
    assert_eq!(
        collected("out/*.xml", |_| {}),
        "the report out/*.xml is stale: this run did not write it"
    );
    assert_eq!(collected("a.xml", |_| {}), "the report a.xml is missing");
    let link = |dir: &Path| symlink(dir.join("out/old.xml"), dir.join("a.xml")).unwrap();
    assert_eq!(collected("a.xml", link), "the report a.xml is missing");
    let cause = |bytes: &str| written(bytes).replace("the report out/new.xml ", "");
    assert_eq!(cause(&XML[..60]), "is cut short");
    assert_eq!(
        cause(&XML[..XML.len() - "</testsuite>".len()]),
        "is cut short"
    );
    assert_eq!(cause(""), "is empty");
    assert!(cause("<html></html>").starts_with("is not JUnit XML ("));
    assert!(cause("all fine").starts_with("is not JUnit XML, TAP"));
    assert_eq!(
        cause(&"<testsuite>".repeat(50_000)),
        "has suites that are more than 100 deep"
    );
    let huge = |dir: &Path| {
        fs::File::create(dir.join("a.xml"))
            .unwrap()
            .set_len(65 << 20)
            .unwrap()
    };
    assert_eq!(collected("a.xml", huge), "the report a.xml is over 64 MiB");
}

#[tokio::test]
async fn the_users_own_settings_are_kept() {
    let dir = TempDir::new().unwrap();
    let home = dir.path().to_str().unwrap();
    let request = |script: &str, env: &[(&str, &str)]| {
        let env = Env::from_iter(env.iter().copied().chain([("HOME", home)]));
        let collector = Collector::begin(
            &ReportSource::Automatic,
            script,
            dir.path(),
            dir.path(),
            &env,
        )
        .unwrap();
        let request = collector.request(script, "/r s".as_ref(), &env);
        (Env::from_iter(request.variables), request.prelude)
    };
    fs::create_dir_all(dir.path().join(".config/go")).unwrap();
    fs::write(dir.path().join(".config/go/env"), "GOFLAGS=-tags=a\n").unwrap();
    let (env, prelude) = request(
        "make test",
        &[("NODE_OPTIONS", "--a"), ("PYTHONPATH", "src")],
    );
    assert_eq!(
        [env.get("GOFLAGS"), env.get("GOENV")],
        [None, Some("/r s/go.env")]
    );
    assert_eq!(
        env.get("NODE_OPTIONS"),
        Some(r#"--a --require "/r s/node.cjs""#)
    );
    assert_eq!(env.get("PYTHONPATH"), Some("/r s:src"));
    assert!(env.get("PYTEST_ADDOPTS").is_some() && prelude.is_empty());

    assert_eq!(
        request("pytest --junitxml=a.xml", &[])
            .0
            .get("PYTEST_ADDOPTS"),
        None
    );
    assert_eq!(
        request("rspec -f j --out a.json", &[]).0.get("SPEC_OPTS"),
        None
    );
    assert_eq!(
        request("go test", &[("GOFLAGS", "-a")]).0.get("GOFLAGS"),
        Some("-a -test.v=true")
    );
    fs::write(dir.path().join("Makefile"), "export PYTHONPATH ?= src\n").unwrap();
    assert_eq!(request("make test", &[]).0.get("PYTHONPATH"), None);
    let own = OwnSettings::read("", dir.path(), &Env::from_iter([("HOME", home)]));
    assert_eq!(own.go_settings, "GOFLAGS=-tags=a -test.v=true\n");
    assert!(!request("cargo test -q 2>&1 && true", &[]).1.is_empty());
    assert!(request("cargo run & cargo test; kill $!", &[]).1.is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn odd_output_breaks_nothing_however_it_is_cut_into_pieces(
        output in r"((ok|not ok|1\.\.|99999999999999999999|running 1 test|test result: ok\.|=== RUN |--- PASS: |FAIL\t|# Subtest: |✔ |▶ |ℹ tests |Ran 1 test in |OK|failures:| passed|---|é|\(1ms\)| |\n){0,40})",
        size in 1_usize..9,
    ) {
        prop_assert_eq!(read_in_pieces(output.as_bytes(), size, false), read_in_pieces(output.as_bytes(), usize::MAX, false));
    }
}
