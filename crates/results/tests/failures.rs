//! Failures are found in what real runners printed for a small project, however much else surrounds them.
#![cfg(test)]

use proptest::prelude::*;
use ralph_results::{failures, first_failure};

struct Sample {
    name: &'static str,
    output: &'static str,
    first: &'static str,
    /// The first and last words of each failure, and the summary.
    kept: &'static [&'static str],
}

macro_rules! samples {
    ($($name:literal: $first:literal, $kept:expr;)*) => {
        &[$(Sample {
            name: $name,
            output: include_str!(concat!("output/", $name, ".txt")),
            first: $first,
            kept: &$kept,
        }),*]
    };
}

const SAMPLES: &[Sample] = samples! {
    "ctest": "1/3 Test #1: total ............................***Failed 0.00 sec total is 3, not 4",
        ["adding up\ntotal is 3, not 4", "no price for milk", "2 tests failed out of 3"];
    "eslint": "/shop/l.js 2:1 error 'missing' is not defined no-undef", ["/shop/l.js", "no-undef", "2 problems"];
    "gcc": "a.c:1:27: error: ‘missing’ undeclared (first use in this function)",
        ["In function", "^~~~~~~", "note: each"];
    "go": "cart_test.go:3: total = 3, want 4",
        ["want 4\n--- FAIL: TestTotal", "nil map [recovered]", "testing.go:1493", "FAIL\tshop/cart"];
    "go-build": "./main.go:3:7: undefined: missing", ["# shop", "undefined: missing", "variable declaration"];
    "gradle": "java.lang.IllegalStateException at CartTest.java:5",
        ["price FAILED", "CartTest.java:3", "3 tests completed", "BUILD FAILED"];
    "jest": "expect(received).toBe(expected) // Object.is equality Expected: 4 Received: 3",
        ["● cart › adds up", "j.test.js:3:39", "j.test.js:5:69", "2 failed, 1 passed"];
    "libtest": "thread 'price' (20709) panicked at lib.rs:3:43: called `Result::unwrap()` on an `Err` value: \
                ParseIntError { kind: InvalidDigit }",
        ["---- price stdout", "adding up", " right: 4", "lib::total::{{closure}}", "1 passed; 2 failed"];
    "maven": "java.lang.IllegalStateException: no price for milk",
        ["price(CartTest)", "(CartTest.java:5)", "(CartTest.java:3)", "Skipped: 0\n", "BUILD FAILURE"];
    "minitest": "1) Failure: CartTest#test_total [cart_test.rb:3]: Expected: 4 Actual: 3",
        ["1) Failure", "Actual: 3", "in `test_price'", "3 runs"];
    "mocha": "AssertionError [ERR_ASSERTION]: Expected values to be strictly equal: 3 !== 4",
        ["adds up:", "3 !== 4", "m.js:3:32", "m.js:5:69", "2 failing"];
    "mypy": "lint.py:4: error: Incompatible return value type (got \"int\", expected \"str\") [return-value]",
        ["[return-value]", "[name-defined]", "Found 2 errors"];
    "node": "AssertionError [ERR_ASSERTION]: Expected values to be strictly equal: 3 !== 4",
        ["✖ adds up", "operator: 'strictEqual'", "n.js:5:69", "ℹ fail 2"];
    "pytest": "AssertionError: 3 != 4",
        ["_ Cart.test_a_total _", "adding up\n___", "KeyError: 'milk'", "cart.py:8: ValueError", "2 failed, 1 passed"];
    "rspec": "expected: 4 got: 3", ["1) cart adds up", "cart_spec.rb:2:in", "in `fetch'", "4 examples"];
    "ruff": "I001 [*] Import block is un-sorted or un-formatted",
        ["I001", "Organize imports", "- import os", "6 | print(missing)", "Found 3 errors"];
    "rustc": "error[E0425]: cannot find value `x` in this scope",
        ["E0425]", "4 +     println", "expected due to this", "aborting due to 2"];
    "tap": "Expected values to be strictly equal: 3 !== 4",
        ["not ok 1 - adds up", "n.js:3:32", "n.js:5:69", "# fail 2"];
    "tsc": "cart.ts(1,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        ["cart.ts(1,7)", "cart.ts(2,7)", "are incompatible"];
    "unittest": "ValueError: no price for milk",
        ["ERROR: test_price", "KeyError: 'milk'", "ValueError: no price", "3 != 4", "FAILED (failures=1"];
    "vitest": "AssertionError: expected 3 to be 4 // Object.is equality",
        ["FAIL  v.spec.js > cart > adds up", "- 4\n+ 3", "v.spec.js:5:69", "2 failed | 1 passed"];
};

fn noise(lines: usize) -> String {
    String::from_iter((0..lines).map(|n| format!("copied part {n} of the shop\n")))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn each_runners_failures_and_summary_outlast_the_noise_around_them() {
    let noise = noise(1000);
    for sample in SAMPLES {
        let shown = failures(&format!("{noise}{}\n{noise}", sample.output), 6000);
        assert_has(&shown, sample.kept);
        assert_has(&shown, &["bytes are left out here.]"]);
        assert!(shown.len() < 5000, "{}:\n{shown}", sample.name);
        assert!(!shown.contains("more failure"), "{}:\n{shown}", sample.name);
    }
}

#[test]
fn each_runners_first_failure_is_its_message() {
    let found = SAMPLES
        .iter()
        .map(|it| (it.first, first_failure(it.output)));
    let wrong = Vec::from_iter(found.filter(|(wanted, found)| found.as_deref() != Some(wanted)));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_go_test_keeps_what_it_printed_before_its_verdict() {
    let failure = "got\n3\nwanted\n4\n--- FAIL: TestTotal (0.00s)\n";
    let output = format!("{0}=== RUN   TestTotal\n{failure}{0}", noise(500));
    assert_has(&failures(&output, 2000), &[failure]);
}

#[test]
fn what_a_passing_go_test_logged_is_no_failure() {
    let output = "=== RUN   TestFine\n    cart_test.go:4: fine\n--- PASS: TestFine (0.00s)\n";
    assert_eq!(first_failure(output), None);
}

#[test]
fn jests_coloured_name_of_a_file_does_not_make_one_failure_of_all() {
    let jest = include_str!("output/jest.txt").replace("FAIL ", "\x1b[1m FAIL \x1b[22m ");
    let shown = failures(&jest, 900);
    assert_has(
        &shown,
        &[
            "● cart › adds up",
            "j.test.js:3:39",
            "with 1 more failure.]",
        ],
    );
}

#[test]
fn a_closing_line_is_no_failure() {
    let closing = "Ran 3 tests in 0.1s\n\nFAILED (failures=1)\nnpm ERR! Test failed.\nFAIL\tshop\t0.1s\nFAIL\n\
                   error: could not compile `shop`\nmake: *** [Makefile:2: test] Error 1\n";
    assert_eq!(first_failure(closing), None);
    assert_eq!(first_failure(&noise(3)), None);
}

#[test]
fn output_that_fits_loses_only_passing_lines_colours_and_progress() {
    let output =
        "10%\r50%\r\x1b[2Kdone\r\n\x1b[32mtest a ... ok\x1b[0m\n  ✓ b\n\x1b[31mFAIL: c\x1b[0m\r\n";
    assert_eq!(failures(output, 100), "done\nFAIL: c");
    assert_eq!(first_failure(output).unwrap(), "FAIL: c");
}

#[test]
fn a_scripts_failures_outrank_the_errors_that_it_logs() {
    let logged = String::from_iter((0..500).map(|n| format!("12:00 ERROR retry {n}\n")));
    let noise = noise(500);
    let output = format!("{logged}{noise}FAIL: total is 3\n{noise}error: no price\n{noise}bye");
    let shown = failures(&output, 2000);
    assert_has(&shown, &["FAIL: total is 3", "error: no price", "bye"]);
    assert_eq!(first_failure(&output).unwrap(), "FAIL: total is 3");
}

#[test]
fn of_many_failures_the_first_are_whole_and_the_rest_are_counted() {
    let named = (0..300).map(|n| format!("test t{n} ... FAILED\n"));
    let block = |n| format!("---- t{n} stdout ----\n{}end of t{n}\n\n", noise(10));
    let output = String::from_iter(named.chain((0..300).map(block)));
    let shown = failures(&format!("{output}test result: FAILED. 300 failed"), 3000);
    let whole = shown.matches("stdout ----").count();
    assert!(whole >= 7, "{shown}");
    assert_has(&shown, &[&String::from_iter((0..whole).map(block))]);
    let more = format!("with {} more failures.]", 300 - whole);
    assert_has(&shown, &[&more, "300 failed"]);
}

#[test]
fn an_enormous_failure_keeps_its_ends_and_its_cause_and_leaves_room() {
    let noise = noise(1000);
    let output = format!(
        "___ big ___\n{noise}E   KeyError: 1\n{noise}its end\n___ small ___\nE   KeyError: 2\n=== 2 failed in 1s ==="
    );
    let parts = [
        "___ big ___",
        "KeyError: 1",
        "its end",
        "KeyError: 2",
        "2 failed",
    ];
    assert_has(&failures(&output, 3000), &parts);
}

#[test]
fn with_nothing_recognised_the_start_and_more_of_the_end_are_kept() {
    let shown = failures(&noise(1000), 2000);
    let (start, end) = shown.split_once("\n[Cut: ").unwrap();
    assert!(start.starts_with("copied part 0 ") && end.ends_with("999 of the shop"));
    assert!(end.len() > 2 * start.len() && shown.len() > 1600, "{shown}");
}

#[test]
fn a_huge_line_keeps_its_ends() {
    let output = format!("error: {} at last", "任務".repeat(50_000));
    assert_has(
        &failures(&output, 2000),
        &["error: 任務", "[Cut: ", "at last"],
    );
    assert!(first_failure(&output).unwrap().len() <= 300);
}

proptest! {
    #[test]
    fn any_mix_of_lines_fits_without_being_broken_off(
        picks in prop::collection::vec(any::<prop::sample::Index>(), 0..200),
        bytes in 0..4000_usize,
    ) {
        let lines = Vec::from_iter(SAMPLES.iter().flat_map(|it| it.output.lines()));
        let output = Vec::from_iter(picks.iter().map(|pick| *pick.get(&lines))).join("\n");
        let shown = failures(&format!("{output}\n1 failed in 1s"), bytes);
        prop_assert!(shown.len() <= bytes);
        prop_assert!(bytes < 500 || shown.ends_with("1 failed in 1s"), "{}", shown);
        prop_assert!(first_failure(&output).is_none_or(|line| line.len() <= 300 && !line.contains('\n')));
    }
}
