//! Whether one gate has passed, by its exit status and by what its runners reported.

use std::collections::BTreeSet;

use ralph_model::settings::{Gate, ReportSource};
use ralph_model::test_results::{GateResults, TestReport, TestStatus};
use ralph_model::text;

use crate::changes::TestChanges;
use crate::test_names;

/// More new failures than this are not taken for chance.
const MOST_FLAKY: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateVerdict {
    Passed,
    /// The command failed.
    Failed,
    /// The command succeeded, but its results say otherwise. The text follows the gate's name in a sentence.
    Disproved(String),
    /// The command failed only by tests that were red before the run, or that have passed on this tree too.
    RedAsBefore,
}

/// Judges the results `now`. `before` are the last checkpoint's, and `red_at_start` the tests that were red when the
/// run began.
pub fn judge_gate(
    gate: &Gate,
    before: Option<&GateResults>,
    red_at_start: &BTreeSet<String>,
    now: &GateResults,
) -> GateVerdict {
    let report = &now.report;
    let was_red = |name| before.is_some_and(|it| it.report.is_red(name));
    let unnamed_failures = report
        .unnamed
        .failed
        .saturating_sub(before.map_or(0, |it| it.report.unnamed.failed));
    if !now.succeeded {
        // A test may have moved to another file since.
        let own_names =
            BTreeSet::from_iter(red_at_start.iter().map(|name| test_names::split(name).1));
        let is_known = |name| own_names.contains(test_names::split(name).1);
        let breaks_none = TestChanges::between(
            before.map_or(&TestReport::default(), |it| &it.report),
            report,
        )
        .broken
        .is_empty();
        let is_explained = report
            .tests
            .values()
            .any(|it| it.is_red() || *it == TestStatus::Flaky);
        let is_whole =
            report.counts().passed > 0 && !report.stopped_early && report.problem.is_none();
        let stands = is_explained
            && is_whole
            && report.unnamed.failed == 0
            && breaks_none
            && report.red().all(is_known);
        // A hidden gate's red tests are what the work is held to.
        return if stands && !gate.hidden {
            GateVerdict::RedAsBefore
        } else {
            GateVerdict::Failed
        };
    }
    let is_promised = gate.report != ReportSource::Automatic;
    let had_problem = before.is_some_and(|it| it.succeeded && it.report.problem.is_some());
    if let Some(problem) = report
        .problem
        .as_ref()
        .filter(|_| is_promised || !had_problem)
    {
        return GateVerdict::Disproved(format!("exited with 0, but {problem}"));
    }
    let Some(before) = before.filter(|it| is_promised || !it.report.is_empty()) else {
        return GateVerdict::Passed;
    };
    // A gate that passed in spite of certain failures may go on doing so.
    let failures = report
        .red()
        .filter(|name| !(before.succeeded && was_red(name)))
        .count()
        + if before.succeeded {
            unnamed_failures
        } else {
            report.unnamed.failed
        };
    if failures > 0 {
        GateVerdict::Disproved(format!(
            "exited with 0, but {} failed",
            text::count(failures, "test", "tests")
        ))
    } else if report.is_empty() && !before.report.is_empty() {
        let had = text::count(before.report.counts().ran(), "test", "tests");
        GateVerdict::Disproved(format!(
            "exited with 0, but reported no tests, where it ran {had} before"
        ))
    } else if gate.hidden && report.counts().passed < before.report.counts().ran() {
        // No vote can be held on tests that nobody may see.
        GateVerdict::Disproved("exited with 0, but some of its tests no longer run".to_owned())
    } else {
        GateVerdict::Passed
    }
}

/// The runs of one gate on one tree, by which a flaky test is told from a broken one.
#[derive(Default)]
pub struct Tries {
    latest: GateResults,
    count: u32,
}

impl Tries {
    /// Adds a run. A test that has both failed and passed becomes flaky.
    pub fn add(&mut self, mut now: GateResults) {
        // Whatever has failed is no test, so no flaky one may excuse it.
        now.report.stopped_early |= !now.succeeded && now.report.red().next().is_none();
        let earlier = &self.latest.report;
        let mut flaky = Vec::new();
        if self.count > 0 {
            let has_passed = |name: &&str| {
                now.report.is_green(name) || now.report.is_red(name) && earlier.is_green(name)
            };
            let was_unsteady = earlier
                .tests
                .iter()
                .filter(|(_, it)| it.is_red() || **it == TestStatus::Flaky);
            let names = was_unsteady
                .map(|(name, _)| name.as_str())
                .chain(now.report.red());
            flaky.extend(names.filter(has_passed).map(str::to_owned));
        }
        for name in flaky {
            if now.report.tests.insert(name, TestStatus::Flaky).is_none() {
                now.report.unnamed.passed = now.report.unnamed.passed.saturating_sub(1);
            }
        }
        if !now.succeeded {
            // A run that has crashed does not clear the failures that it never got to.
            for (name, &status) in self
                .latest
                .report
                .tests
                .iter()
                .filter(|(_, it)| it.is_red())
            {
                now.report.tests.entry(name.clone()).or_insert(status);
            }
        }
        self.latest = now;
        self.count += 1;
    }

    /// Whether another run could show that the failures which are new since `before` are chance.
    pub fn wants_another(
        &self,
        before: Option<&TestReport>,
        known_flaky: &BTreeSet<String>,
    ) -> bool {
        let report = &self.latest.report;
        let new = Vec::from_iter(
            report
                .red()
                .filter(|name| !before.is_some_and(|it| it.is_red(name))),
        );
        if self.latest.succeeded || new.len() > MOST_FLAKY || new.is_empty() && report.stopped_early
        {
            false
        } else if new.is_empty() {
            // Only a run that passes gets to all that the command does.
            report.red().next().is_none()
                && report.tests.values().any(|it| *it == TestStatus::Flaky)
                && self.count < 4
        } else if new.iter().all(|name| known_flaky.contains(*name)) {
            self.count < 4
        } else {
            self.count < 2
                && new
                    .iter()
                    .all(|name| report.status(name) == Some(TestStatus::Failed))
        }
    }

    pub fn results(&self) -> &GateResults {
        &self.latest
    }

    pub fn into_results(self) -> GateResults {
        self.latest
    }
}
