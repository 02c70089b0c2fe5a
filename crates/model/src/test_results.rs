//! What a gate's test runners reported, and how that is summed up for people and prompts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::text;

/// Stands between the parts of a test's name, such as its file, its class and its function.
pub const SEPARATOR: &str = "::";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Skipped,
    Passed,
    /// It has both failed and passed on one tree.
    Flaky,
    Failed,
    /// A file or package of tests could not be imported or built. It stands in for its tests.
    NotLoaded,
}

impl TestStatus {
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::NotLoaded)
    }

    pub fn is_green(self) -> bool {
        matches!(self, Self::Passed | Self::Flaky)
    }
}

/// The program or format that results came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TestRunner {
    Pytest,
    Unittest,
    Jest,
    Vitest,
    Mocha,
    Node,
    Libtest,
    Go,
    Rspec,
    Minitest,
    Ctest,
    Junit,
    Tap,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl TestCounts {
    pub fn of(statuses: impl IntoIterator<Item = TestStatus>) -> Self {
        let mut counts = Self::default();
        for status in statuses {
            counts.passed += usize::from(status.is_green());
            counts.failed += usize::from(status.is_red());
            counts.skipped += usize::from(status == TestStatus::Skipped);
        }
        counts
    }

    pub fn ran(self) -> usize {
        self.passed.saturating_add(self.failed)
    }

    #[must_use]
    pub fn less(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_sub(other.passed),
            failed: self.failed.saturating_sub(other.failed),
            skipped: self.skipped.saturating_sub(other.skipped),
        }
    }
}

impl AddAssign for TestCounts {
    fn add_assign(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
    }
}

/// The results of one run of a gate. A linter's are empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestReport {
    pub tests: BTreeMap<String, TestStatus>,
    /// The tests that a runner only counted.
    pub unnamed: TestCounts,
    pub runners: BTreeSet<TestRunner>,
    /// Whether a failure kept later tests from running.
    pub stopped_early: bool,
    /// Why the results cannot be relied on, such as `junit.xml is cut short`.
    pub problem: Option<String>,
}

impl TestReport {
    pub fn counts(&self) -> TestCounts {
        let mut counts = TestCounts::of(self.tests.values().copied());
        counts += self.unnamed;
        counts
    }

    pub fn is_empty(&self) -> bool {
        self.tests.is_empty() && self.unnamed == TestCounts::default()
    }

    pub fn status(&self, name: &str) -> Option<TestStatus> {
        self.tests.get(name).copied()
    }

    pub fn is_red(&self, name: &str) -> bool {
        self.status(name).is_some_and(TestStatus::is_red)
    }

    /// Whether the test is known to have passed, or may be among those that passed unnamed.
    pub fn is_green(&self, name: &str) -> bool {
        self.status(name)
            .map_or(self.unnamed.passed > 0, TestStatus::is_green)
    }

    pub fn red(&self) -> impl Iterator<Item = &str> {
        let red = self.tests.iter().filter(|(_, status)| status.is_red());
        red.map(|(name, _)| name.as_str())
    }

    /// Adds the results of another gate. A test that both have run gets the worse status.
    pub fn merge(&mut self, other: &Self) {
        for (name, &status) in &other.tests {
            let own = self.tests.entry(name.clone()).or_insert(status);
            *own = status.max(*own);
        }
        self.unnamed += other.unnamed;
        self.runners.extend(&other.runners);
        self.stopped_early |= other.stopped_early;
    }
}

/// What came of one gate on one tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GateResults {
    pub report: TestReport,
    /// Whether the command exited with 0.
    pub succeeded: bool,
}

/// How many tests there are of some kind, and the names of the first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestNames {
    pub count: usize,
    pub first: Vec<String>,
}

impl TestNames {
    const KEPT: usize = 20;

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Returns a line for each name.
    pub fn lines(&self) -> String {
        let more = self.count.saturating_sub(self.first.len());
        let more = (more > 0).then(|| format!("and {more} more"));
        Vec::from_iter(self.first.iter().cloned().chain(more)).join("\n")
    }
}

impl<'a> FromIterator<&'a str> for TestNames {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut names = names.into_iter();
        let first = names.by_ref().take(Self::KEPT);
        let first: Vec<_> = first.map(|name| text::line(name, 200)).collect();
        let count = first.len() + names.count();
        Self { count, first }
    }
}

/// Writes at most as many names as the precision says.
impl fmt::Display for TestNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.first[..self.first.len().min(f.precision().unwrap_or(Self::KEPT))];
        f.write_str(&shown.join(", "))?;
        match self.count.saturating_sub(shown.len()) {
            0 => Ok(()),
            count if shown.is_empty() => write!(f, "{count} unnamed"),
            more => write!(f, " and {more} more"),
        }
    }
}

/// What the tests did, compared with the last checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestSummary {
    #[serde(flatten)]
    pub counts: TestCounts,
    #[serde(skip_serializing_if = "TestNames::is_empty")]
    pub added: TestNames,
    #[serde(skip_serializing_if = "TestNames::is_empty")]
    pub fixed: TestNames,
    #[serde(skip_serializing_if = "TestNames::is_empty")]
    pub broken: TestNames,
    #[serde(skip_serializing_if = "TestNames::is_empty")]
    pub removed: TestNames,
    #[serde(skip_serializing_if = "TestNames::is_empty")]
    pub newly_skipped: TestNames,
    #[serde(skip_serializing_if = "TestNames::is_empty")]
    pub flaky: TestNames,
    #[serde(skip_serializing_if = "TestNames::is_empty")]
    pub still_red: TestNames,
    /// What the changed source suggests, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

impl TestSummary {
    /// How many tests no longer run.
    pub fn lost(&self) -> usize {
        self.removed.count + self.newly_skipped.count
    }

    /// Returns each kind of change that there is, with its label.
    pub fn changes(&self) -> impl Iterator<Item = (&'static str, &TestNames)> {
        let all = [
            ("broken", &self.broken),
            ("removed", &self.removed),
            ("skipped", &self.newly_skipped),
            ("fixed", &self.fixed),
            ("added", &self.added),
            ("flaky", &self.flaky),
            ("still red", &self.still_red),
        ];
        all.into_iter().filter(|(_, names)| !names.is_empty())
    }

    /// Returns the counts in a few words, such as `41 passed, 1 failed`, unless no runner reported any.
    pub fn totals(&self) -> Option<String> {
        let TestCounts {
            passed,
            failed,
            skipped,
        } = self.counts;
        let parts = [(passed, "passed"), (failed, "failed"), (skipped, "skipped")];
        let parts = parts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> = parts
            .map(|(count, word)| format!("{count} {word}"))
            .collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

/// Writes a line for the totals, for each kind of change and for each remark.
impl fmt::Display for TestSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(totals) = self.totals() {
            writeln!(f, "{totals}")?;
        }
        for (label, names) in self.changes() {
            writeln!(f, "{label} ({}): {names}", names.count)?;
        }
        self.remarks
            .iter()
            .try_for_each(|remark| writeln!(f, "remark: {remark}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_is_bounded_and_each_name_is_one_printable_line() {
        let odd = "a\n# Heading \x1b[31m";
        let summary = TestSummary {
            counts: TestCounts {
                passed: 30,
                failed: 0,
                skipped: 2,
            },
            added: [odd].into_iter().chain(["b"; 29]).collect(),
            ..TestSummary::default()
        };
        let shown = summary.to_string();
        let lines: Vec<_> = shown.lines().collect();
        assert_eq!(lines.len(), 2);
        assert_eq!(lines[0], "30 passed, 2 skipped");
        assert!(
            lines[1].starts_with("added (30): a # Heading") && lines[1].ends_with("b and 10 more")
        );
        assert!(!shown.contains('\x1b'));
        assert!(format!("{:.2}", summary.added).ends_with(", b and 28 more"));
    }
}
