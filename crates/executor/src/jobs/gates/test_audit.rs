//! Finds out whether work passes the gates only because it has changed the tests.

use anyhow::Result;
use ralph_git::Repo;
use ralph_integrity::{ProjectFiles, TamperingEvidence};
use ralph_model::settings::Gate;
use ralph_model::tree::Blob;
use ralph_model::turn::Step;
use ralph_model::verify::Tampering;
use ralph_model::{Event, Oid};

use super::GateRunner;
use crate::decide::Assignment;
use crate::jobs::FILES_NAMED;
use crate::jobs::context::{LaneHandle, Runner};

/// Runs the gates on the work with the tests as they were.
pub async fn audit(lane: &LaneHandle, runner: &Runner, work: Assignment) -> Result<Vec<Event>> {
    let has_gates = !lane.run.settings.gates.is_empty();
    let mut tampering = Tampering {
        files: Vec::new(),
        findings: Vec::new(),
        failure: None,
    };
    for evidence in gather_evidence(lane, work.clone()).await? {
        add_new(&mut tampering.files, evidence.files);
        add_new(&mut tampering.findings, evidence.findings);
        let old_tests = evidence.restore;
        if has_gates && !old_tests.is_empty() && tampering.failure.is_none() {
            let tree = work.tree.clone();
            lane.with_workdir(move |_, workdir| Ok(workdir.checkout.swap(&tree, &old_tests)?))
                .await?;
            let gates = GateRunner::new(runner, Step::Audit, Some(&work))
                .run()
                .await;
            lane.with_workdir(|_, workdir| Ok(workdir.checkout.unswap()?))
                .await?;
            tampering.failure = gates?.failure;
        }
    }
    let tampering = Some(tampering)
        .filter(|tampering| tampering.failure.is_some() || !tampering.findings.is_empty());
    Ok(vec![Event::TestsAudited {
        lane: lane.id,
        tampering,
    }])
}

fn add_new(all: &mut Vec<String>, mut more: Vec<String>) {
    more.retain(|it| !all.contains(it));
    all.extend(more);
    all.truncate(FILES_NAMED);
}

/// Returns what the work has done to the tests of the last checkpoint, and to those of each tree that a hat handed on.
pub async fn gather_evidence(
    lane: &LaneHandle,
    work: Assignment,
) -> Result<Vec<TamperingEvidence>> {
    const PRUNED: &str =
        "git has pruned the tests that an earlier hat handed on, so they cannot be compared";
    lane.with_workdir(move |lane, workdir| {
        let repo = workdir.checkout.repo();
        let since = |before| find_tampering(repo, &lane.run.settings.gates, before, &work.tree);
        let mut all = vec![since(lane.base()?)?];
        for earlier in work.handed_on.iter().filter(|tree| **tree != work.tree) {
            all.push(if repo.has_tree(earlier)? {
                since(earlier)?
            } else {
                TamperingEvidence {
                    findings: vec![PRUNED.to_owned()],
                    ..TamperingEvidence::default()
                }
            });
        }
        all.retain(|evidence| !evidence.is_empty());
        Ok(all)
    })
    .await
}

/// Returns what has been done to the tests and `gates` between two trees.
pub fn find_tampering(
    repo: &Repo,
    gates: &[Gate],
    before: &Oid,
    after: &Oid,
) -> Result<TamperingEvidence> {
    let changes = repo.changes(before, after)?;
    let versions = Versions {
        repo,
        before,
        after,
    };
    ralph_integrity::find_tampering(&changes, gates, &versions)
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

    fn had(&self, path: &str) -> Result<bool> {
        Ok(self.repo.holds(self.before, path)?)
    }

    fn is_empty_folder(&self, path: &str) -> bool {
        let entries = self.repo.root().join(path).read_dir();
        entries.is_ok_and(|mut entries| entries.next().is_none())
    }
}
