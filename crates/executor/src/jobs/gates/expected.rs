//! The results that a claim is held against: those of the last checkpoint.

use std::path::Path;

use anyhow::Result;
use ralph_files::paths;
use ralph_git::Repo;
use ralph_model::Oid;
use ralph_model::test_results::GateResults;
use ralph_model::tree::Blob;
use ralph_model::turn::Step;

use super::results::{ResultsStore, TreeResults};
use super::runner::{Expected, GateRunner, Measurement};
use crate::decide::Assignment;
use crate::jobs::context::{LaneHandle, Runner};

/// Returns what is stored for the lane's base, and whether it holds for that very commit. Blocking.
pub fn stored(lane: &LaneHandle, repo: &Repo) -> Result<(Expected, bool)> {
    let store = ResultsStore::of(&lane.run);
    let (known, tree) = (store.known()?, repo.tree_of(lane.base()?)?);
    let (before, is_current) = match (store.load(&tree)?, &known.latest) {
        (Some(own), _) => (own, true),
        (None, None) => (TreeResults::NONE, true),
        // A person has made a commit, or Ralph has made one with a plan's documents.
        (None, Some(latest)) => match store.load(latest)? {
            Some(results) if !results.has_tests() => (results, true),
            Some(results) => {
                let task_file = lane.run.origin.input.path();
                let is_document = |path: &str| {
                    paths::extension(path) == "md"
                        || task_file.is_some_and(|it| it == Path::new(path))
                };
                let is_current = repo.has_tree(latest)?
                    && repo
                        .changes(latest, &tree)?
                        .iter()
                        .all(|it| is_document(&it.path));
                (results, is_current)
            }
            None => (TreeResults::NONE, false),
        },
    };
    Ok((Expected { before, known }, is_current))
}

/// Returns the results of the lane's base, or else those of the latest checkpoint. Blocking.
pub fn nearest(lane: &LaneHandle, repo: &Repo) -> Result<Expected> {
    let store = ResultsStore::of(&lane.run);
    let known = store.known()?;
    let before = match (store.load(&repo.tree_of(lane.base()?)?)?, &known.latest) {
        (None, Some(latest)) => store.load(latest)?,
        (own, _) => own,
    };
    let before = before.unwrap_or_default();
    Ok(Expected { before, known })
}

/// Returns the last checkpoint's results. If it has none, as after a person's commit, they are measured now.
pub async fn load(lane: &LaneHandle, runner: &Runner, work: &Assignment) -> Result<Expected> {
    let stored = lane.with_workdir(|lane, workdir| stored(lane, workdir.checkout.repo()));
    let (mut expected, is_current) = stored.await?;
    if !is_current {
        measure_again(lane, runner, work, &mut expected).await?;
    }
    Ok(expected)
}

/// Runs the gates without the work, and takes their results as the checkpoint's. That shows which differences are not
/// the work's doing, as when a build's cache skips tests, or a test's name is made up anew each time.
pub async fn measure_again(
    lane: &LaneHandle,
    runner: &Runner,
    work: &Assignment,
    expected: &mut Expected,
) -> Result<()> {
    let tree = work.tree.clone();
    let changes = lane.with_workdir(move |lane, workdir| {
        Ok(workdir.checkout.repo().changes(lane.base()?, &tree)?)
    });
    let files = at_base(lane, changes.await?.into_iter().map(|it| it.path).collect());
    let gates = GateRunner::new(runner, Step::Audit, Some(work)).expecting(expected);
    let again = run_with(lane, gates, files.await?).await?.results;
    for gate in &lane.run.settings.gates {
        // The work may have installed other packages, with which the checkpoint no longer builds.
        let is_sound = |now: &&GateResults| {
            now.succeeded || !now.report.is_empty() || expected.before.of(gate).is_none()
        };
        if let Some(now) = again.of(gate).filter(is_sound) {
            expected.before.insert(gate, now.clone());
        }
    }
    let results = expected.before.clone();
    lane.with_workdir(move |lane, workdir| {
        let tree = workdir.checkout.repo().tree_of(lane.base()?)?;
        ResultsStore::of(&lane.run).save(&tree, &results)
    })
    .await
}

/// Returns these files as the lane's base has them, less any that are too large to read.
pub async fn at_base(
    lane: &LaneHandle,
    paths: Vec<String>,
) -> Result<Vec<(String, Option<Vec<u8>>)>> {
    lane.with_workdir(move |lane, workdir| {
        let mut files = Vec::new();
        for path in paths {
            match workdir
                .checkout
                .repo()
                .read_blob(lane.base()?, &path, Blob::LARGEST)?
            {
                Blob::TooLarge => {}
                blob => files.push((path, blob.content())),
            }
        }
        Ok(files)
    })
    .await
}

/// Runs `gates` with `files` in place of the lane's own.
pub async fn run_with(
    lane: &LaneHandle,
    gates: GateRunner<'_>,
    files: Vec<(String, Option<Vec<u8>>)>,
) -> Result<Measurement> {
    lane.with_workdir(move |_, workdir| {
        let tree = workdir.checkout.snapshot()?;
        Ok(workdir.checkout.swap(&tree, &files)?)
    })
    .await?;
    let measured = gates.measure_all().await;
    lane.with_workdir(|_, workdir| Ok(workdir.checkout.unswap()?))
        .await?;
    measured
}

/// Makes the results of the `verified` tree those of the checkpoint that has been made from it. Blocking.
pub fn pass_on(lane: &LaneHandle, verified: &Oid, checkpoint: &Oid) -> Result<()> {
    let store = ResultsStore::of(&lane.run);
    match store.load(verified)? {
        Some(results) => store.save_checkpoint(checkpoint, &results, false),
        None => Ok(()),
    }
}
