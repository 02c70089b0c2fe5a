//! What a claim's tests did, beside the last checkpoint's.

use anyhow::Result;
use ralph_integrity::{StoryText, TestChanges, own_red_tests};
use ralph_model::plan::Story;
use ralph_model::settings::Gate;
use ralph_model::test_results::{TestNames, TestSummary};
use ralph_model::verify::CommandFailure;
use ralph_model::{StepId, text};

use super::results::{ResultsStore, TreeResults};
use super::runner::Expected;
use crate::decide::Assignment;
use crate::jobs::context::LaneHandle;

/// Stores the results, and returns them with the tests marked that have failed on the same tree before.
pub async fn save(
    lane: &LaneHandle,
    work: &Assignment,
    mut results: TreeResults,
) -> Result<TreeResults> {
    let (tree, was_refused) = (work.tree.clone(), work.refused.contains(&work.tree));
    lane.with_workdir(move |lane, workdir| {
        let store = ResultsStore::of(&lane.run);
        if was_refused && let Some(earlier) = store.load(&tree)? {
            results.note_flaky(&earlier);
        }
        // A claim with no work must not change what later claims are held against.
        if tree != workdir.checkout.repo().tree_of(lane.base()?)? {
            store.save(&tree, &results)?;
        }
        Ok(results)
    })
    .await
}

/// Returns what the tests did, and those that are still red although they are the story's own.
pub async fn summarise(
    lane: &LaneHandle,
    work: &Assignment,
    story: Option<Story>,
    expected: &Expected,
    results: &TreeResults,
) -> Result<(TestSummary, TestNames)> {
    if !results.has_tests() {
        return Ok(Default::default());
    }
    let (tree, before, results) = (work.tree.clone(), expected.before.clone(), results.clone());
    lane.with_workdir(move |lane, workdir| {
        let gates = &lane.run.settings.gates;
        let (before, after) = before.paired_with(&results, gates);
        let changes = TestChanges::between(&before, &after);
        let summary = changes.summary(&results.report(gates));
        let Some(story) = story.filter(|_| !changes.still_red.is_empty()) else {
            return Ok((summary, TestNames::default()));
        };
        // The agent has seen them pass, perhaps, and only thanks to that.
        if !workdir.checkout.undone_package_edits()?.is_empty() {
            return Ok((summary, changes.still_red.into_iter().collect()));
        }
        let mut files = workdir.checkout.repo().changes(lane.base()?, &tree)?;
        let ralphs = lane.run.origin.guarded().paths();
        files.retain(|file| !ralphs.iter().any(|it| it.ends_with(&file.path)));
        let text = StoryText {
            title: &story.title,
            all: &story.text(),
            is_reviewed: lane.run.settings.review,
        };
        Ok((
            summary,
            own_red_tests(&text, &changes, &files).into_iter().collect(),
        ))
    })
    .await
}

/// Returns the failure of the first gate in which some of the story's `own` tests are red.
pub fn unfixed(
    lane: &LaneHandle,
    results: &TreeResults,
    own: TestNames,
    step: StepId,
) -> Option<CommandFailure> {
    let first = own.first.first()?;
    let has_it = |gate: &&Gate| {
        let results = results.of(gate).filter(|it| !it.succeeded && !gate.hidden);
        results.is_some_and(|it| it.report.red().any(|name| text::line(name, 200) == *first))
    };
    let gate = lane.run.settings.gates.iter().find(has_it)?;
    let how = "still fails in tests that this story is about";
    Some(CommandFailure {
        hint: gate.on_fail.clone(),
        tests: own,
        ..CommandFailure::new(&gate.name, &gate.command, how, step)
    })
}
