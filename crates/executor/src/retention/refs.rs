//! Removes old work from under `refs/ralph/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use ralph_git::Repo;
use ralph_model::status::RunStatus;
use ralph_model::{Env, Oid};

use super::{RemovalLevel, SavedWorkKind, Sweep, SweepReport, measure};
use ralph_model::trailers::RUN_TRAILER;

/// A ref that is old enough to go.
#[derive(Debug)]
pub struct SavedWork {
    pub project: PathBuf,
    pub name: String,
    pub commit: Oid,
    pub disposition: Disposition,
    pub kind: SavedWorkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    Removed,
    Kept,
}

impl Sweep<'_> {
    pub(super) fn refs(&self, runs: &[RunStatus], env: &Env, report: &mut SweepReport) {
        let old = runs
            .iter()
            .filter(|run| self.ended_before(run, self.policy.work_age));
        for project in old.map(|run| &run.project).collect::<BTreeSet<_>>() {
            // A project that has gone took its refs along.
            if ralph_git::find_root(project).as_ref() != Some(project) {
                continue;
            }
            if let Err(error) = self.project(project, runs, env, report) {
                let project = project.display();
                report.errors.push(format!("{project}: {error:#}"));
            }
        }
    }

    fn project(
        &self,
        root: &Path,
        runs: &[RunStatus],
        env: &Env,
        report: &mut SweepReport,
    ) -> Result<()> {
        let repo = Repo::open(root, env)?;
        for (name, made) in repo.rescue_refs()? {
            if !self.has_expired(&name, made, runs) {
                continue;
            }
            let Some(commit) = repo.resolve(&name)? else {
                continue;
            };
            // Linked worktrees share their refs.
            let is_same = |seen: &SavedWork| seen.name == name && seen.commit == commit;
            if report.refs.iter().any(is_same) {
                continue;
            }
            let run = runs
                .iter()
                .find(|run| owner(&name) == Some(run.id.as_str()));
            let kind = SavedWorkKind::of(&name, &repo.unmerged_commits(&commit, RUN_TRAILER)?, run);
            let needed = match kind {
                SavedWorkKind::Redundant | SavedWorkKind::Refused => RemovalLevel::Dispensable,
                SavedWorkKind::Blocked(_) => RemovalLevel::Blocked,
                SavedWorkKind::Unique(_) => RemovalLevel::All,
            };
            let disposition = if self.policy.level >= needed {
                Disposition::Removed
            } else {
                Disposition::Kept
            };
            if disposition == Disposition::Removed && !self.dry_run {
                repo.delete_ref(&name)?;
            }
            report.refs.push(SavedWork {
                project: repo.root().to_owned(),
                name,
                commit,
                disposition,
                kind,
            });
        }
        for folder in repo.folders_of_saved_work() {
            let (files, bytes) = measure(&folder);
            if files > 0 && report.folders.iter().all(|(seen, ..)| *seen != folder) {
                report.folders.push((folder, files, bytes));
            }
        }
        Ok(())
    }

    fn has_expired(&self, name: &str, made: Timestamp, runs: &[RunStatus]) -> bool {
        let age = self.policy.work_age;
        match owner(name) {
            // A run that this home does not know may be live in another.
            Some(owner) => runs
                .iter()
                .any(|run| run.id.as_str() == owner && self.ended_before(run, age)),
            // The ref names no run, so it may be that of any which was there when it was made.
            None => {
                let may_own = |run: &&RunStatus| run.started.as_second() <= made.as_second();
                self.is_older(made, age)
                    && runs
                        .iter()
                        .filter(may_own)
                        .all(|run| self.ended_before(run, age))
            }
        }
    }
}

/// Returns the run that saved the ref `name`, if the name says.
fn owner(name: &str) -> Option<&str> {
    Some(name.strip_prefix("refs/ralph/")?.split_once('/')?.0)
}
