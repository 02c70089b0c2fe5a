//! The difference between the results of two trees.

use std::collections::HashMap;

use ralph_model::test_results::{TestNames, TestReport, TestStatus, TestSummary};

use crate::test_names;

/// A test that has only moved to another file or class counts as the same test.
#[derive(Debug, Default, PartialEq)]
pub struct TestChanges<'a> {
    pub added: Vec<&'a str>,
    pub fixed: Vec<&'a str>,
    /// Red now, and green or absent before.
    pub broken: Vec<&'a str>,
    /// These have their earlier names.
    pub removed: Vec<&'a str>,
    pub newly_skipped: Vec<&'a str>,
    pub still_red: Vec<&'a str>,
    pub flaky: Vec<&'a str>,
}

impl<'a> TestChanges<'a> {
    pub fn between(before: &'a TestReport, after: &'a TestReport) -> Self {
        let mut changes = Self::default();
        let mut gone = HashMap::<_, Vec<_>>::new();
        for (name, &status) in before.tests.iter().rev() {
            if !after.tests.contains_key(name) {
                gone.entry(test_names::split(name).1)
                    .or_default()
                    .push((name.as_str(), status));
            }
        }
        for (name, &now) in &after.tests {
            let same = before.status(name).map(|status| (name.as_str(), status));
            match same.or_else(|| gone.get_mut(test_names::split(name).1)?.pop()) {
                Some((old_name, was)) => changes.add_known(old_name, was, name, now),
                None if now.is_red() => changes.broken.push(name),
                None if before.unnamed.passed > 0 => {}
                None => changes.added.push(name),
            }
            changes
                .flaky
                .extend((now == TestStatus::Flaky).then_some(name.as_str()));
        }
        changes.add_gone(gone.into_values().flatten().collect(), before, after);
        changes
    }

    fn add_known(&mut self, old_name: &'a str, was: TestStatus, name: &'a str, now: TestStatus) {
        if now.is_red() && was.is_red() {
            self.still_red.push(name);
        } else if now.is_red() {
            self.broken.push(name);
        } else if now == TestStatus::Skipped && was != TestStatus::Skipped {
            self.newly_skipped.push(old_name);
        } else if now.is_green() && was.is_red() {
            self.fixed.push(old_name);
        }
    }

    /// Where a runner names only failures, the counts tell whether a test that is no longer named has passed.
    fn add_gone(
        &mut self,
        mut gone: Vec<(&'a str, TestStatus)>,
        before: &TestReport,
        after: &TestReport,
    ) {
        gone.sort_unstable();
        let mut unnamed_gain = after.unnamed.passed.saturating_sub(before.unnamed.passed);
        let has_grown = after.counts().passed > before.counts().passed;
        for (name, was) in gone {
            let is_among_unnamed = was != TestStatus::Skipped && unnamed_gain > 0;
            unnamed_gain -= usize::from(is_among_unnamed);
            if was == TestStatus::NotLoaded && has_grown || was.is_red() && is_among_unnamed {
                self.fixed.push(name);
            } else if !is_among_unnamed {
                self.removed.push(name);
            }
        }
    }

    /// `after` is the report that these are the changes to.
    pub fn summary(&self, after: &TestReport) -> TestSummary {
        let names = |tests: &[&str]| TestNames::from_iter(tests.iter().copied());
        TestSummary {
            counts: after.counts(),
            added: names(&self.added),
            fixed: names(&self.fixed),
            broken: names(&self.broken),
            removed: names(&self.removed),
            newly_skipped: names(&self.newly_skipped),
            flaky: names(&self.flaky),
            still_red: names(&self.still_red),
            remarks: Vec::new(),
        }
    }
}
