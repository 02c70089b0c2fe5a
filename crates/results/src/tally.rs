//! Results as they are read, and the report that they add up to.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use ralph_model::test_results::{SEPARATOR, TestCounts, TestReport, TestRunner, TestStatus};
use ralph_model::text;

/// The most results that one command may report.
pub const MAX_TESTS: usize = 1_000_000;
const NAME_BYTES: usize = 500;

#[derive(Default)]
pub struct Tally {
    /// In the order in which they ran. A name may come more than once.
    tests: Vec<(String, TestStatus)>,
    report: TestReport,
}

impl Tally {
    /// Adds a test, named by the `parts` that are not empty.
    pub fn add(&mut self, runner: TestRunner, parts: &[impl AsRef<str>], status: TestStatus) {
        if self.tests.len() >= MAX_TESTS {
            return self.fail(format!("there are more than {MAX_TESTS} test results"));
        }
        let parts = parts.iter().map(|part| part.as_ref().trim());
        let name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join(SEPARATOR);
        self.tests
            .push((text::head(&name, NAME_BYTES).into_owned(), status));
        self.report.runners.insert(runner);
    }

    pub fn add_unnamed(&mut self, runner: TestRunner, counts: TestCounts) {
        self.report.unnamed += counts;
        self.report.runners.insert(runner);
    }

    /// Names a failure that has only been counted so far.
    pub fn name_failure(&mut self, runner: TestRunner, name: &str) {
        if let Some(rest) = self.report.unnamed.failed.checked_sub(1) {
            self.report.unnamed.failed = rest;
            self.add(runner, &[name], TestStatus::Failed);
        }
    }

    pub fn append(&mut self, other: Self) {
        let room = MAX_TESTS.saturating_sub(self.tests.len());
        if other.tests.len() > room {
            self.fail(format!("there are more than {MAX_TESTS} test results"));
        }
        self.tests.extend(other.tests.into_iter().take(room));
        self.report.merge(&other.report);
        self.report.problem = self.report.problem.take().or(other.report.problem);
    }

    pub fn stop_early(&mut self) {
        self.report.stopped_early = true;
    }

    /// Records why the results cannot be relied on. The first reason stands.
    pub fn fail(&mut self, problem: String) {
        self.report.problem.get_or_insert(problem);
    }

    pub fn has(&self, runner: TestRunner) -> bool {
        self.report.runners.contains(&runner)
    }

    /// Whether any runner has been recognised, or has given cause for complaint.
    pub fn has_any(&self) -> bool {
        !self.report.runners.is_empty() || self.report.problem.is_some()
    }

    /// Returns the report, with each name as `rename` makes it. Tests of one name are numbered, except that in a
    /// command that has `succeeded`, a failure and then a pass are one test that was tried again.
    pub fn finish(self, succeeded: bool, rename: impl Fn(String) -> String) -> TestReport {
        let mut tests = BTreeMap::new();
        let mut repeats = HashMap::new();
        for (name, status) in self.tests {
            match tests.entry(rename(name)) {
                Entry::Vacant(entry) => drop(entry.insert(status)),
                Entry::Occupied(mut entry)
                    if succeeded && entry.get().is_red() && status.is_green() =>
                {
                    entry.insert(TestStatus::Flaky);
                }
                Entry::Occupied(mut entry) => {
                    // The worst keeps the plain name, in whichever order they ran.
                    let status = entry.insert(status.max(*entry.get())).min(status);
                    let number = repeats.entry(entry.key().clone()).or_insert(1);
                    *number += 1;
                    let name = format!("{}[{number}]", entry.key());
                    let other = tests.entry(name).or_insert(status);
                    *other = status.max(*other);
                }
            }
        }
        TestReport {
            tests,
            ..self.report
        }
    }
}
