//! The totals that runners print last, and the failures that they name.
//!
//! They stand in where a runner could not be asked for more, as under tox or in a container.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::test_results::{TestCounts, TestRunner, TestStatus};
use regex::{Regex, regex};

use crate::tally::Tally;

/// The most failures that are named for one run.
const MAX_NAMED: usize = 10_000;

#[derive(Default)]
pub struct Reader {
    /// The failures that each runner may have named since its last totals.
    failures: BTreeMap<TestRunner, BTreeSet<String>>,
    totals: BTreeMap<TestRunner, Tally>,
    /// The line with unittest's number of tests, which its verdict follows.
    unittest_ran: Option<String>,
}

/// Returns the runner that may have printed `line`, and the pattern of a failed test's name in it.
fn failure_pattern(line: &str) -> Option<(TestRunner, &'static Regex)> {
    Some(match line.trim_start().split(' ').next()? {
        "FAILED" | "ERROR" => (
            TestRunner::Pytest,
            regex!(r"^\w+ (\S+\.\w+(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$"),
        ),
        "FAIL:" | "ERROR:" => (TestRunner::Unittest, regex!(r"^\w+: (\S+ \([\w.]+\))")),
        "FAIL" => (TestRunner::Vitest, regex!(r"^ FAIL +(.+)")),
        "●" => (TestRunner::Jest, regex!(r"^  ● (.+)")),
        word if word.contains("#test_") => (
            TestRunner::Minitest,
            regex!(r"^([\w:]+#test_.*?)(?: \[.*\])?:$"),
        ),
        _ => return None,
    })
}

fn runner_of_totals(line: &str) -> Option<TestRunner> {
    let line = line.trim_matches(['=', ' ']);
    let is = |pattern: &Regex| pattern.is_match(line);
    if line.starts_with("Tests:") && line.ends_with(" total") {
        Some(TestRunner::Jest)
    } else if line.starts_with("Tests  ") && line.ends_with(')') {
        Some(TestRunner::Vitest)
    } else if !line.starts_with(|first: char| first.is_ascii_digit()) || !line.contains([',', 's'])
    {
        None
    } else if is(regex!(
        r"^\d+ (passed|failed|skipped|x\w+|errors?|deselected)(, \d+ [\w ]+)* in [\d.]+s"
    )) {
        Some(TestRunner::Pytest)
    } else if is(regex!(
        r"^\d+ runs, \d+ assertions, \d+ failures, \d+ errors, \d+ skips$"
    )) {
        Some(TestRunner::Minitest)
    } else {
        is(regex!(r"^\d+ examples?, \d+ failures?")).then_some(TestRunner::Rspec)
    }
}

fn is_below_threshold(line: &str) -> bool {
    line.starts_with("FAIL Required test coverage")
        || line.contains("threshold") && line.contains(" not me")
}

/// Reads counts such as `2 passed` and `skipped=1`. Those that passed are the rest, if only a total is given.
fn counts(line: &str) -> TestCounts {
    let (mut counts, mut total) = (TestCounts::default(), None);
    for found in regex!(r"(\d+) ([a-z]+)|([a-z]+(?: [a-z]+)?)=(\d+)").captures_iter(line) {
        let part = |one, other| {
            found
                .get(one)
                .or(found.get(other))
                .map_or("", |it| it.as_str())
        };
        let number = part(1, 4).parse::<u32>().unwrap_or(0) as usize;
        match part(2, 3) {
            "passed" | "xpassed" => counts.passed += number,
            "failed" | "failure" | "failures" | "error" | "errors" | "unexpected successes" => {
                counts.failed += number
            }
            "skipped" | "skips" | "pending" | "todo" | "xfailed" | "expected failures" => {
                counts.skipped += number
            }
            "test" | "tests" | "runs" | "example" | "examples" => total = Some(number),
            _ => {}
        }
    }
    if let Some(total) = total {
        counts.passed = total.saturating_sub(counts.failed + counts.skipped);
    }
    counts
}

impl Reader {
    pub fn read(&mut self, line: &str, tally: &mut Tally) {
        if let Some(ran) = self.unittest_ran.take()
            && (line.starts_with("OK") || line.starts_with("FAILED"))
        {
            self.end(TestRunner::Unittest, &format!("{ran} {line}"));
        } else if line.starts_with("Ran ") && regex!(r"^Ran \d+ tests? in ").is_match(line) {
            self.unittest_ran = Some(line.to_owned());
        } else if let Some(runner) = runner_of_totals(line) {
            self.end(runner, line);
        } else if let Some((_, name)) = line
            .strip_prefix("rspec ")
            .and_then(|rest| rest.split_once(" # "))
        {
            // RSpec names its failures after its totals.
            let tally = self.totals.entry(TestRunner::Rspec).or_default();
            tally.name_failure(TestRunner::Rspec, name);
        } else if let Some((runner, pattern)) = failure_pattern(line) {
            let names = self.failures.entry(runner).or_default();
            let name = pattern.captures(line).filter(|_| names.len() < MAX_NAMED);
            names.extend(name.map(|found| found[1].to_owned()));
        } else if line.starts_with("!!!") || line.contains(" -rf :") || is_below_threshold(line) {
            // From pytest's `-x` or its errors in collection, and from Maven when it leaves modules out. Too little
            // coverage is a failure of its own.
            tally.stop_early();
        }
    }

    fn end(&mut self, runner: TestRunner, totals: &str) {
        let mut counts = counts(totals);
        let tally = self.totals.entry(runner).or_default();
        let named = self.failures.remove(&runner).unwrap_or_default();
        for name in named.iter().take(counts.failed) {
            tally.add(runner, &[name], TestStatus::Failed);
        }
        // unittest counts each failed subtest.
        counts.failed = if named.is_empty() { counts.failed } else { 0 };
        tally.add_unnamed(runner, counts);
    }

    pub fn finish(self, tally: &mut Tally) {
        for (runner, totals) in self.totals {
            if !tally.has(runner) {
                tally.append(totals);
            }
        }
    }
}
