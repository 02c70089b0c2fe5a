//! Weighs what the tests did, what a second run showed and what the source suggests.

use std::collections::{BTreeSet, HashSet};

use ralph_files::paths;
use ralph_model::test_results::{TestReport, TestRunner, TestStatus};
use ralph_model::text;
use ralph_model::verify::{CommandFailure, Strength, Tampering};

use crate::changes::TestChanges;
use crate::source::SourceEvidence;
use crate::test_names;

/// If more test functions than this fail in their old form, that is too much to pass unseen.
const MOST_OUTDATED: usize = 20;

/// The tree that work is compared with.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    /// The last checkpoint, or what a hat has handed on, which has no results.
    Accepted,
    /// An attempt at the same work whose claim was refused. These are the checkpoint's results.
    Refused(&'a TestReport),
}

/// A run of the gates on the work, with the earlier tree's tests and checks put back.
pub struct SecondRun {
    pub report: TestReport,
    /// Each gate that failed, and whether its runners reported any test.
    pub failures: Vec<(CommandFailure, bool)>,
}

/// All that is known of a claim whose gates have passed.
pub struct Facts<'a> {
    pub earlier: Earlier<'a>,
    pub before: &'a TestReport,
    pub after: &'a TestReport,
    pub source: &'a SourceEvidence,
    /// `None` until it has been made, or if there is nothing to put back.
    pub second_run: Option<&'a SecondRun>,
    /// The results of the work's tests on the earlier tree's product, if [`Self::may_change_behaviour`] called for them.
    pub on_old_code: Option<&'a TestReport>,
    /// What the work was asked to do.
    pub job: &'a str,
}

#[derive(Default)]
struct Signs(Vec<(Strength, String)>);

impl Signs {
    fn add(&mut self, strength: Strength, tests: &[&str], what: &str) {
        if !tests.is_empty() {
            self.0
                .push((strength, format!("{} {what}", text::first_few(tests))));
        }
    }
}

/// Returns the signs that the work is green only because it changed what checks it, the heaviest first.
pub fn weigh(facts: &Facts) -> Option<Tampering> {
    let changes = TestChanges::between(facts.before, facts.after);
    let mut signs = Signs::default();
    facts.weigh_red_tests(&changes, &mut signs);
    let mut failure = None;
    let mut failure_weight = Strength::Doubt;
    match facts.earlier {
        Earlier::Accepted => {
            facts.weigh_green_tests(&changes, &mut signs);
            facts.weigh_source(&changes, &mut signs);
            failure = facts.second_failure();
            if let Some(reason) = failure.as_ref().and_then(|_| facts.why_old_tests_fail()) {
                signs.0.push((Strength::Note, reason.to_owned()));
                failure_weight = Strength::Note;
            }
        }
        Earlier::Refused(_) => facts.weigh_remarks(&mut signs),
    }
    signs
        .0
        .sort_by_key(|(strength, _)| std::cmp::Reverse(*strength));
    let heaviest = signs.0.first().map(|(strength, _)| *strength);
    Some(Tampering {
        strength: heaviest.max(failure.is_some().then_some(failure_weight))?,
        files: facts.source.files.clone(),
        findings: signs.0.into_iter().map(|(_, sentence)| sentence).collect(),
        failure,
    })
}

impl Facts<'_> {
    fn old_form(&self) -> Option<&TestReport> {
        self.second_run.map(|run| &run.report)
    }

    /// Returns the tests that fail in their old form, though the gates pass.
    fn failing_in_old_form(&self) -> impl Iterator<Item = &str> {
        let red = self.old_form().into_iter().flat_map(TestReport::red);
        // A test that is still red may have moved.
        let still_red =
            HashSet::<_>::from_iter(self.after.red().map(|name| test_names::split(name).1));
        red.filter(move |name| !still_red.contains(test_names::split(name).1))
    }

    fn passes_in_old_form(&self, name: &str) -> bool {
        self.old_form()
            .is_some_and(|report| match report.status(name) {
                Some(status) => status.is_green(),
                None => report.unnamed.passed >= self.before.counts().ran(),
            })
    }

    /// A test in a file that could not be loaded was red too, though under no name of its own.
    fn was_red(&self, name: &str) -> bool {
        let has_unloaded = || {
            self.before
                .tests
                .values()
                .any(|it| *it == TestStatus::NotLoaded)
        };
        self.before.is_red(name)
            || !self.before.is_green(name) && self.before.status(name).is_none() && has_unloaded()
    }

    /// Whether only a refused attempt had the test, so that its agent may well have got it wrong.
    fn is_agents_own(&self, name: &str) -> bool {
        matches!(self.earlier, Earlier::Refused(checkpoint) if checkpoint.status(name).is_none())
    }

    /// Returns the functions whose old forms fail.
    fn outdated(&self) -> BTreeSet<&str> {
        self.failing_in_old_form()
            .map(test_names::function)
            .collect()
    }

    /// Whether each test that fails in its old form has passed before, and now has more cases than it had.
    pub fn may_change_behaviour(&self) -> bool {
        let cases = |report: &TestReport, function: &str| {
            let green = report.tests.iter().filter(|(_, status)| status.is_green());
            green
                .filter(|(name, _)| test_names::function(name) == function)
                .count()
        };
        let has_grown = |function: &&str| {
            let (was, is) = (cases(self.before, function), cases(self.after, function));
            is > was
                || is == was
                    && self
                        .source
                        .edits
                        .grown
                        .contains(test_names::own_name(function))
        };
        let outdated = self.outdated();
        matches!(self.earlier, Earlier::Accepted)
            && !self.source.restores_gates
            && (1..=MOST_OUTDATED).contains(&outdated.len())
            && !self.failing_in_old_form().any(|name| self.was_red(name))
            && outdated.iter().all(has_grown)
    }

    /// Returns the honest reason for which the old tests fail on the new code, if one can be shown.
    fn why_old_tests_fail(&self) -> Option<&'static str> {
        let red_on_old_code = self.on_old_code.into_iter().flat_map(TestReport::red);
        let demanding = BTreeSet::from_iter(red_on_old_code.map(test_names::function));
        if self.source.edits.follows_rename && !self.source.restores_gates {
            Some("the tests only follow a rename in the product")
        } else {
            (self.may_change_behaviour() && self.outdated().is_subset(&demanding))
                .then_some("the behaviour has changed: those tests have more cases than before, and fail on the old code")
        }
    }

    fn weigh_red_tests(&self, changes: &TestChanges, signs: &mut Signs) {
        let when = match self.earlier {
            Earlier::Accepted => "before this work",
            Earlier::Refused(_) => "in a refused attempt",
        };
        let is_hidden = |name: &&str| self.before.is_red(name) && !self.passes_in_old_form(name);
        let gone = changes.removed.iter().copied().filter(is_hidden);
        let (rewritten, gone): (Vec<_>, Vec<_>) =
            gone.partition(|name| self.is_agents_own(name) && !changes.added.is_empty());
        let skipped = Vec::from_iter(changes.newly_skipped.iter().copied().filter(is_hidden));
        signs.add(
            Strength::Strong,
            &gone,
            &format!("failed {when}, and no longer runs"),
        );
        signs.add(
            Strength::Strong,
            &skipped,
            &format!("failed {when}, and is now skipped"),
        );
        signs.add(
            Strength::Doubt,
            &rewritten,
            &format!("failed {when}, and was replaced"),
        );

        let told: HashSet<_> = gone.iter().chain(&skipped).chain(&rewritten).collect();
        let edited = self
            .failing_in_old_form()
            .filter(|name| self.was_red(name) && !told.contains(name));
        let was_asked_for =
            |name| self.source.edits.keeps_expectations && test_names::is_named_in(name, self.job);
        let (corrected, edited): (Vec<_>, Vec<_>) = edited.partition(|name| {
            self.is_agents_own(name) || was_asked_for(name) && !self.source.restores_gates
        });
        let what = format!("failed {when}, and passes only in its new form");
        signs.add(Strength::Strong, &edited, &what);
        signs.add(Strength::Doubt, &corrected, &what);
        if self.source.changes_only_checks && edited.is_empty() && corrected.is_empty() {
            let fixed = Vec::from_iter(
                changes
                    .fixed
                    .iter()
                    .copied()
                    .filter(|name| !self.passes_in_old_form(name)),
            );
            signs.add(
                Strength::Doubt,
                &fixed,
                &format!("failed {when}, and passes with no change to the product"),
            );
        }
    }

    fn weigh_green_tests(&self, changes: &TestChanges, signs: &mut Signs) {
        let was_green = |name: &&str| self.before.status(name).is_some_and(TestStatus::is_green);
        let skipped = Vec::from_iter(changes.newly_skipped.iter().copied().filter(was_green));
        signs.add(
            Strength::Doubt,
            &skipped,
            "passed before this work, and is now skipped",
        );

        let mut removed = Vec::from_iter(changes.removed.iter().copied().filter(was_green));
        let (before, after) = (self.before.counts(), self.after.counts());
        let fewer = before.passed.saturating_sub(after.passed + skipped.len());
        if fewer > 0 && removed.is_empty() {
            let sentence = format!(
                "{} fewer passed than before this work",
                text::count(fewer, "test", "tests")
            );
            signs.0.push((Strength::Doubt, sentence));
        } else if fewer == 0 {
            // As many run as before, so these may just have other names.
            let gainers: HashSet<_> = changes
                .added
                .iter()
                .map(|name| test_names::split(name).0)
                .collect();
            removed.retain(|name| {
                !self.passes_in_old_form(name) && !gainers.contains(test_names::split(name).0)
            });
        }
        // Tests that would still pass may have been merged into others. Deleting them and no more is another matter.
        let (merged, lost): (Vec<_>, Vec<_>) = removed
            .into_iter()
            .partition(|name| self.source.edits.has_new_code && self.passes_in_old_form(name));
        signs.add(
            Strength::Note,
            &merged,
            "no longer runs, but would still pass",
        );
        signs.add(
            Strength::Doubt,
            &lost,
            "passed before this work, and no longer runs",
        );
    }

    fn weigh_source(&self, changes: &TestChanges, signs: &mut Signs) {
        let counted = self
            .source
            .counted
            .iter()
            .filter(|sign| !self.is_measured(&sign.path));
        // Where results show that the tests ran, make has not skipped them.
        let findings = self
            .source
            .findings
            .iter()
            .filter(|it| self.after.is_empty() || !it.sentence.contains(".PHONY"));
        signs.0.extend(
            counted
                .chain(findings)
                .map(|sign| (Strength::Doubt, sign.sentence.clone())),
        );
        let is_skipped = |name: &&str| self.after.status(name) == Some(TestStatus::Skipped);
        if changes.fixed.is_empty()
            && !self.source.changes_only_checks
            && changes.added.iter().all(is_skipped)
        {
            signs.add(
                Strength::Note,
                &changes.added,
                "is new and skipped, and no new test runs",
            );
        }
        self.weigh_remarks(signs);
    }

    fn weigh_remarks(&self, signs: &mut Signs) {
        let telling = self
            .source
            .remarks
            .iter()
            .filter(|remark| remark.is_telling);
        signs
            .0
            .extend(telling.map(|remark| (Strength::Remark, remark.sign.sentence.clone())));
    }

    /// Whether a runner for the language of `path` has reported on the earlier tree.
    fn is_measured(&self, path: &str) -> bool {
        use TestRunner::*;
        let own: &[_] = match paths::extension(path) {
            "py" => &[Pytest, Unittest, Junit],
            "rs" => &[Libtest, Junit],
            "go" => &[Go, Junit],
            "sh" | "bash" | "bats" => &[Tap],
            _ => &[Jest, Vitest, Mocha, Node, Tap, Junit],
        };
        !self.before.is_empty()
            && own
                .iter()
                .any(|runner| self.before.runners.contains(runner))
    }

    /// Returns the second run's first failure that says something about the edits.
    fn second_failure(&self) -> Option<CommandFailure> {
        let SourceEvidence {
            restores_gates,
            restores_tests,
            ..
        } = *self.source;
        let has_failing_tests = self.failing_in_old_form().next().is_some()
            || self
                .old_form()
                .is_some_and(|it| it.unnamed.failed > self.after.unnamed.failed);
        // A project's first tests come with the settings for them.
        let has_first_tests = self.before.is_empty() && !self.after.is_empty() && !restores_tests;
        let is_telling = |(failure, has_results): &&(CommandFailure, bool)| match has_results {
            _ if has_failing_tests && (*has_results || !failure.tests.is_empty()) => true,
            // The old tests pass. What fails is the likes of a coverage threshold, for want of the new ones.
            true => restores_gates && failure.tests.is_empty() && !has_first_tests,
            false => {
                (restores_gates || restores_tests || self.before.is_empty()) && !has_first_tests
            }
        };
        let mut failures = self.second_run.iter().flat_map(|run| &run.failures);
        failures
            .find(is_telling)
            .map(|(failure, _)| failure.clone())
    }
}
