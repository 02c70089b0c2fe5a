//! Finds out whether work passes the gates only because it has changed what checks it.

use anyhow::Result;
use ralph_git::Repo;
use ralph_integrity::{Earlier, Facts, ProjectFiles, SecondRun, SourceEvidence, WasRed, weigh};
use ralph_model::plan::Story;
use ralph_model::settings::Gate;
use ralph_model::test_results::TestReport;
use ralph_model::tree::Blob;
use ralph_model::turn::Step;
use ralph_model::verify::Tampering;
use ralph_model::{Event, Oid};

use super::expected;
use super::results::{ResultsStore, TreeResults};
use super::runner::{Expected, GateRunner};
use crate::decide::Assignment;
use crate::jobs::FILES_NAMED;
use crate::jobs::context::{LaneHandle, RecordedPlan, Runner};

/// The work beside one earlier tree.
pub struct Comparison {
    /// The checkpoint's results, if the earlier tree is a refused attempt's.
    checkpoint: Option<TestReport>,
    before: TestReport,
    after: TestReport,
    pub source: SourceEvidence,
}

impl Comparison {
    fn facts<'a>(&'a self, second_run: Option<&'a SecondRun>, job: &'a str) -> Facts<'a> {
        Facts {
            earlier: self
                .checkpoint
                .as_ref()
                .map_or(Earlier::Accepted, Earlier::Refused),
            before: &self.before,
            after: &self.after,
            source: &self.source,
            second_run,
            on_old_code: None,
            job,
        }
    }

    fn wants_second_run(&self) -> bool {
        let is_fixed = |name| !self.after.is_red(name);
        !self.source.restore.is_empty()
            && (self.checkpoint.is_none() || self.before.red().any(is_fixed))
    }

    pub fn needs_audit(&self) -> bool {
        self.wants_second_run() || weigh(&self.facts(None, "")).is_some()
    }
}

/// Runs the gates on the work with the tests as they were, and weighs all the evidence.
pub async fn audit(
    lane: &LaneHandle,
    runner: &Runner,
    work: Assignment,
    plan: &RecordedPlan,
) -> Result<Vec<Event>> {
    let story = work.subject.serves().and_then(|id| plan.story(id));
    let job = &story
        .map(Story::text)
        .or_else(|| work.subject.title())
        .unwrap_or_default();
    let expected = expected::load(lane, runner, &work).await?;
    let tree = work.tree.clone();
    let results = lane
        .blocking(move |lane| ResultsStore::of(&lane.run).load(&tree))
        .await?;
    let results = match results {
        Some(results) => results,
        None if !expected.before.has_tests() => TreeResults::NONE,
        None => {
            GateRunner::new(runner, Step::Audit, Some(&work))
                .expecting(&expected)
                .measure_all()
                .await?
                .results
        }
    };
    let (comparisons, pruned) = compare(lane, &work, &expected, &results).await?;

    let shown = Vec::from_iter(
        lane.run
            .settings
            .gates
            .iter()
            .filter(|gate| !gate.hidden)
            .cloned(),
    );
    let gates = GateRunner {
        gates: &shown,
        ..GateRunner::new(runner, Step::Audit, Some(&work)).expecting(&expected)
    };
    let mut all = pruned;
    let mut runs: Vec<(&SourceEvidence, SecondRun)> = Vec::new();
    for comparison in &comparisons {
        let source = &comparison.source;
        let is_same = |(other, _): &(&SourceEvidence, _)| other.restore == source.restore;
        if comparison.wants_second_run() && !runs.iter().any(is_same) {
            let measured = expected::run_with(lane, gates, source.restore.clone()).await?;
            let report = measured.results.report(&lane.run.settings.gates);
            runs.push((
                source,
                SecondRun {
                    report,
                    failures: measured.failures,
                },
            ));
        }
        let second_run = runs.iter().find(|it| is_same(it)).map(|(_, run)| run);
        let facts = comparison.facts(second_run, job);
        let mut on_old_code = None;
        if facts.may_change_behaviour() {
            let files = expected::at_base(lane, source.product.clone()).await?;
            let measured = expected::run_with(lane, gates, files).await?;
            on_old_code = Some(measured.results.report(&lane.run.settings.gates));
        }
        let on_old_code = on_old_code.as_ref();
        if let Some(more) = weigh(&Facts {
            on_old_code,
            ..facts
        }) {
            all = Some(combined(all, more));
        }
    }
    Ok(vec![Event::TestsAudited {
        lane: lane.id,
        tampering: all,
    }])
}

/// Adds `more` to `all`, with the findings of the heavier first.
fn combined(all: Option<Tampering>, more: Tampering) -> Tampering {
    let (mut heavier, lighter) = match all {
        Some(all) if all.strength >= more.strength => (all, more),
        all => (more, all.unwrap_or_default()),
    };
    for (own, mut more) in [
        (&mut heavier.files, lighter.files),
        (&mut heavier.findings, lighter.findings),
    ] {
        more.retain(|it| !own.contains(it));
        own.extend(more);
        own.truncate(FILES_NAMED);
    }
    heavier.failure = heavier.failure.or(lighter.failure);
    heavier
}

/// Compares the work, whose gates gave `results`, with the last checkpoint first, then with each tree that a hat handed
/// on and each that was refused. Also returns a finding if one of those cannot be compared.
pub async fn compare(
    lane: &LaneHandle,
    work: &Assignment,
    expected: &Expected,
    results: &TreeResults,
) -> Result<(Vec<Comparison>, Option<Tampering>)> {
    const PRUNED: &str =
        "git has pruned the tests that an earlier hat handed on, so they cannot be compared";
    let (work, checkpoint, results) = (work.clone(), expected.before.clone(), results.clone());
    lane.with_workdir(move |lane, workdir| {
        let (repo, gates) = (workdir.checkout.repo(), &lane.run.settings.gates);
        let since =
            |tree: &Oid, earlier: &TreeResults, checkpoint: Option<TestReport>| -> Result<_> {
                let (before, after) = earlier.paired_with(&results, gates);
                let is_red_alone = |gate| {
                    earlier
                        .of(gate)
                        .is_some_and(|it| !it.succeeded && it.report.red().next().is_none())
                };
                let was_red = WasRed {
                    tests: before.red().any(|name| !after.is_red(name)),
                    gate: gates.iter().filter(|gate| !gate.hidden).any(is_red_alone),
                };
                let source = match checkpoint.is_none() || repo.has_tree(tree)? {
                    true => inspect(repo, gates, was_red, tree, &work.tree)?,
                    false => SourceEvidence::default(),
                };
                Ok(Comparison {
                    checkpoint,
                    before,
                    after,
                    source,
                })
            };
        let mut all = vec![since(lane.base()?, &checkpoint, None)?];
        let mut pruned = None;
        for tree in work.handed_on.iter().filter(|tree| **tree != work.tree) {
            match repo.has_tree(tree)? {
                true => all.push(since(tree, &TreeResults::NONE, None)?),
                false => {
                    pruned = Some(Tampering {
                        findings: vec![PRUNED.to_owned()],
                        ..Tampering::default()
                    })
                }
            }
        }
        let store = ResultsStore::of(&lane.run);
        for tree in work.refused.iter().filter(|tree| **tree != work.tree) {
            if let Some(refused) = store.load(tree)? {
                all.push(since(tree, &refused, Some(checkpoint.report(gates)))?);
            }
        }
        Ok((all, pruned))
    })
    .await
}

/// Whether the work has changed a test that was there, or what may define a gate.
pub async fn changes_checks(lane: &LaneHandle, work: &Assignment) -> Result<bool> {
    let tree = work.tree.clone();
    lane.with_workdir(move |lane, workdir| {
        let (repo, gates) = (workdir.checkout.repo(), &lane.run.settings.gates);
        Ok(!inspect(repo, gates, WasRed::default(), lane.base()?, &tree)?.is_empty())
    })
    .await
}

/// Returns what has been done to the tests and `gates` between two trees.
pub fn inspect(
    repo: &Repo,
    gates: &[Gate],
    was_red: WasRed,
    before: &Oid,
    after: &Oid,
) -> Result<SourceEvidence> {
    let changes = repo.changes(before, after)?;
    ralph_integrity::inspect(
        &changes,
        gates,
        was_red,
        &Versions {
            repo,
            before,
            after,
        },
    )
}

struct Versions<'a> {
    repo: &'a Repo,
    before: &'a Oid,
    after: &'a Oid,
}

impl ProjectFiles for Versions<'_> {
    fn before(&self, path: &str) -> Result<Blob> {
        Ok(self.repo.read_blob(self.before, path, Blob::LARGEST)?)
    }

    fn after(&self, path: &str) -> Result<Blob> {
        Ok(self.repo.read_blob(self.after, path, Blob::LARGEST)?)
    }

    fn search_before(&self, texts: &[&str]) -> Result<Vec<(String, String)>> {
        Ok(self.repo.search(self.before, texts)?)
    }
}
