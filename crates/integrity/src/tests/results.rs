//! Judging a gate by the results of its tests.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_model::settings::{Gate, ReportSource};
use ralph_model::test_results::{GateResults, TestReport, TestRunner, TestStatus};
use ralph_model::tree::{ChangeKind, FileChange};

use crate::{GateVerdict, StoryText, TestChanges, Tries, judge_gate, own_red_tests};

/// Reads a report from words: `a` passed, `!a` failed, `~a` was skipped, `?a` could not be loaded, and a number counts
/// tests that passed unnamed.
pub(super) fn report(words: &str) -> TestReport {
    let mut report = TestReport::default();
    for word in words.split_whitespace() {
        report.runners.insert(TestRunner::Pytest);
        let (status, name) = match word.split_at(1) {
            _ if let Ok(count) = word.parse() => {
                report.unnamed.passed = count;
                continue;
            }
            ("!", name) => (TestStatus::Failed, name),
            ("~", name) => (TestStatus::Skipped, name),
            ("?", name) => (TestStatus::NotLoaded, name),
            _ => (TestStatus::Passed, word),
        };
        report.tests.insert(name.to_owned(), status);
    }
    report
}

fn ran(succeeded: bool, words: &str) -> GateResults {
    let report = report(words);
    GateResults { report, succeeded }
}

fn summary(before: &str, after: &str) -> String {
    let (before, after) = (report(before), report(after));
    let summary = TestChanges::between(&before, &after).summary(&after);
    Vec::from_iter(
        summary
            .changes()
            .map(|(label, names)| format!("{label} {names}")),
    )
    .join("; ")
}

#[test]
fn each_kind_of_change_is_named_and_a_move_is_none() {
    assert_eq!(
        summary("a !b c d e !f", "!a b ~d e g !f"),
        "broken a; removed c; skipped d; fixed b; added g; still red f"
    );
    assert_eq!(
        summary("old::a[x::y] !old::b", "new::a[x::y] new::b"),
        "fixed old::b"
    );
    assert_eq!(summary("?mod", "mod::a"), "fixed mod; added mod::a");
    assert_eq!(summary("?mod a", "a"), "removed mod");
    assert_eq!(summary("!a 3", "4"), "fixed a");
    assert_eq!(summary("!a 3", "3"), "removed a");
}

fn verdict(gate: &Gate, before: Option<GateResults>, now: &GateResults) -> GateVerdict {
    judge_gate(
        gate,
        before.as_ref(),
        &BTreeSet::from(["old".to_owned()]),
        now,
    )
}

#[test]
fn an_exit_with_0_does_not_outweigh_the_results() {
    let gate = Gate::new("test", "pytest");
    let disproved = |how: &str| GateVerdict::Disproved(format!("exited with 0, but {how}"));
    let after = |before, now| verdict(&gate, Some(before), &ran(true, now));
    assert_eq!(after(ran(true, "a"), "!a"), disproved("1 test failed"));
    assert_eq!(
        after(ran(false, "!old"), "!old"),
        disproved("1 test failed")
    );
    assert_eq!(
        after(ran(true, "a b"), ""),
        disproved("reported no tests, where it ran 2 tests before")
    );
    assert_eq!(after(ran(true, "!a b"), "!a b"), GateVerdict::Passed);
    assert_eq!(after(ran(true, ""), "!a"), GateVerdict::Passed);

    let hidden = Gate {
        hidden: true,
        ..gate.clone()
    };
    let skipped = verdict(&hidden, Some(ran(false, "!a b")), &ran(true, "~a b"));
    assert_eq!(skipped, disproved("some of its tests no longer run"));

    let mut cut = ran(true, "a");
    cut.report.problem = Some("it is cut short".into());
    assert_eq!(verdict(&gate, None, &cut), disproved("it is cut short"));
    assert_eq!(verdict(&gate, Some(cut.clone()), &cut), GateVerdict::Passed);
    let named = Gate {
        report: ReportSource::Files("a.xml".into()),
        ..gate
    };
    assert_eq!(
        verdict(&named, Some(cut.clone()), &cut),
        disproved("it is cut short")
    );
}

#[test]
fn only_tests_that_were_red_before_the_run_may_stay_red_and_only_if_all_else_ran() {
    let stands = |gate: &Gate, before, now: &GateResults| {
        verdict(gate, Some(ran(false, before)), now) == GateVerdict::RedAsBefore
    };
    let (gate, same) = (Gate::new("test", "cd a && pytest"), ran(false, "!old a"));
    assert!(stands(&gate, "!old a", &same));
    assert!(!stands(&gate, "old a", &same));
    assert!(!stands(&gate, "!old", &ran(false, "!old")));
    assert!(!stands(&gate, "!old a", &ran(false, "!old !a")));
    assert!(!stands(&gate, "!old !later", &ran(false, "!old !later")));
    assert!(!stands(&gate, "!old a", &ran(false, "old a")));
    assert!(stands(&gate, "!old a", &ran(false, "!moved::old a")));
    assert!(!stands(
        &Gate {
            hidden: true,
            ..gate.clone()
        },
        "!old a",
        &same
    ));
    let mut stopped = same;
    stopped.report.stopped_early = true;
    assert!(!stands(&gate, "!old a", &stopped));
}

/// Returns the results after as many of `runs` as are wanted, and how many those were.
fn tried(runs: &[&str], known_flaky: &[&str]) -> (String, usize) {
    let known = known_flaky.iter().map(|name| (*name).to_owned()).collect();
    let (mut tries, before) = (Tries::default(), report("a b !old"));
    let mut count = 0;
    while count == 0 || tries.wants_another(Some(&before), &known) {
        tries.add(ran(!runs[count].contains('!'), runs[count]));
        count += 1;
    }
    let tests = tries.into_results().report.tests;
    (
        Vec::from_iter(
            tests
                .iter()
                .map(|(name, status)| format!("{name} {status:?}")),
        )
        .join(", "),
        count,
    )
}

#[test]
fn a_new_failure_is_tried_again_and_is_flaky_if_it_passes() {
    assert_eq!(tried(&["a b"], &[]), ("a Passed, b Passed".into(), 1));
    assert_eq!(tried(&["a !old"], &[]), ("a Passed, old Failed".into(), 1));
    assert_eq!(
        tried(&["!a b", "a b"], &[]),
        ("a Flaky, b Passed".into(), 2)
    );
    assert_eq!(
        tried(&["!a b", "!a b"], &[]),
        ("a Failed, b Passed".into(), 2)
    );
    assert_eq!(
        tried(&["!a b", "a !b", "a b"], &[]),
        ("a Flaky, b Flaky".into(), 3)
    );
    assert_eq!(
        tried(&["!a", "!a", "!a", "a"], &["a"]),
        ("a Flaky".into(), 4)
    );
    assert_eq!(tried(&["!a"; 4], &["a"]), ("a Failed".into(), 4));
    // The second run has not got as far as the test, which is so not known to pass.
    assert_eq!(tried(&["!a b", "!b"], &[]), ("a Failed, b Flaky".into(), 2));
}

#[test]
fn a_flaky_test_does_not_excuse_a_gate_that_fails_without_it_too() {
    let mut tries = Tries::default();
    tries.add(ran(false, "!a"));
    tries.add(ran(false, "a"));
    assert!(!tries.wants_another(None, &BTreeSet::new()));
    assert_eq!(
        verdict(
            &Gate::new("test", "pytest"),
            Some(ran(true, "a")),
            tries.results()
        ),
        GateVerdict::Failed
    );
}

#[test]
fn a_red_test_is_the_storys_own_if_it_is_named_or_is_about_what_was_changed() {
    let is_own = |title, before, after, file: &str| {
        let (before, after) = (report(before), report(after));
        let files = Vec::from_iter((!file.is_empty()).then(|| FileChange {
            path: file.into(),
            kind: ChangeKind::Modified,
        }));
        let story = StoryText {
            title,
            all: title,
            is_reviewed: false,
        };
        !own_red_tests(&story, &TestChanges::between(&before, &after), &files).is_empty()
    };
    let (red, with_new) = (
        "!test_export::test_csv_dates",
        "!test_export::test_csv_dates test_cart::test_sum",
    );
    assert!(!is_own("Sum the cart", red, with_new, "cart.py"));
    assert!(!is_own("Tidy the cart", red, red, "cart.py"));
    assert!(!is_own("Add a format", red, with_new, "export.py"));
    assert!(is_own("Add a format", red, red, "export.py"));
    assert!(is_own("Anything", red, red, ""));
    assert!(is_own(
        "Make the failing tests pass",
        red,
        with_new,
        "cart.py"
    ));
    assert!(is_own("See tests/test_export.py", red, with_new, "cart.py"));
    assert!(is_own("Make test_csv_dates pass", red, with_new, "cart.py"));
    assert!(is_own("Write a date properly", red, with_new, "cart.py"));
    assert!(is_own("Anything", "!t[1] !t[2]", "t[1] !t[2]", "cart.py"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_red_test_is_accounted_for(before in r"([!~?]?[ab]::[c-f] ){0,8}", after in r"([!~?]?[ab]::[c-f] ){0,8}") {
        let (before, after) = (report(&before), report(&after));
        let changes = TestChanges::between(&before, &after);
        prop_assert_eq!(changes.broken.len() + changes.still_red.len(), after.red().count());
        let were_red = |names: &[&str]| names.iter().filter(|name| before.is_red(name)).count();
        let accounted = changes.still_red.len() + were_red(&changes.fixed) + were_red(&changes.removed) + were_red(&changes.newly_skipped);
        prop_assert_eq!(accounted, before.red().count());
    }
}
