//! Whether a person has edited the configuration, or git has put another version in its place.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use ralph_files::atomic::AtomicFile;
use ralph_git::Repo;
use ralph_model::text;
use serde::{Deserialize, Serialize};

use super::Context;
use crate::launch;

/// How the project's configuration files stand. The numbers are digests of their contents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub branch: Option<String>,
    committed: u64,
    on_disk: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// The files are as they were, or as a person has edited them.
    Person,
    /// A person has edited another branch's version.
    EditedElsewhere,
    /// They have changed with no edit: through a switch, a stash or a clean.
    Git,
}

impl Reading {
    pub fn now(cx: &Context) -> Result<Self> {
        let root = launch::project_root(&cx.origin.options.dir);
        let repo = ralph_git::find_root(&root)
            .map(|root| Repo::open(&root, &cx.operator_env))
            .transpose()?;
        let head = repo
            .as_ref()
            .map(|repo| repo.resolve("HEAD"))
            .transpose()?
            .flatten();
        let chosen = cx.origin.options.config.clone();
        let files = chosen.map_or_else(
            || ralph_config::FILES.map(PathBuf::from).into(),
            |file| vec![file],
        );
        let mut committed = Vec::new();
        let mut on_disk = Vec::new();
        for file in files {
            if let Some((repo, head)) = repo.as_ref().zip(head.as_ref()) {
                committed.extend(
                    repo.blob(head, &file.to_string_lossy())?
                        .unwrap_or_default(),
                );
            }
            // What cannot be read is reported when it is parsed.
            on_disk.extend(
                Some(root.join(file))
                    .filter(|it| it.is_file())
                    .and_then(|it| fs::read(it).ok())
                    .unwrap_or_default(),
            );
        }
        let branch = repo
            .map(|repo| repo.current_branch())
            .transpose()?
            .flatten();
        Ok(Self {
            branch,
            committed: digest(committed),
            on_disk: digest(on_disk),
        })
    }

    /// The reading that the run's settings come from.
    pub fn last(cx: &Context) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(cx)).ok()?).ok()
    }

    pub fn save(&self, cx: &Context) -> Result<()> {
        let write = |file: &Path| {
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            AtomicFile::at(file).write(serde_json::to_vec(self)?)
        };
        write(&file(cx)).with_context(|| format!("cannot write {}", file(cx).display()))
    }

    /// This reading's place in git, with the contents that `other` found on disk.
    pub fn with_contents_of(&self, other: &Self) -> Self {
        Self {
            on_disk: other.on_disk,
            ..self.clone()
        }
    }

    pub fn since(&self, last: &Self) -> Provenance {
        let is_edited = self.on_disk != self.committed;
        let is_elsewhere = self.branch != last.branch;
        let is_other_version = self.committed != last.committed;
        match (is_edited, is_elsewhere, is_other_version) {
            _ if self.on_disk == last.on_disk => Provenance::Person,
            (true, true, true) => Provenance::EditedElsewhere,
            (true, ..) | (false, false, true) => Provenance::Person,
            (false, ..) => Provenance::Git,
        }
    }
}

/// Git may have converted the line ends.
fn digest(mut contents: Vec<u8>) -> u64 {
    contents.retain(|&byte| byte != b'\r');
    text::digest(&contents)
}

fn file(cx: &Context) -> PathBuf {
    cx.state_dir().join("configuration.json")
}

#[cfg(test)]
mod tests {
    use super::Provenance::*;
    use super::*;

    #[test]
    fn only_an_edit_or_a_commit_on_the_same_branch_is_a_persons() {
        let reading = |branch: &str, committed, on_disk| Reading {
            branch: Some(branch.into()),
            committed,
            on_disk,
        };
        let last = reading("main", 1, 2);
        for (what, now, provenance) in [
            ("untouched, on another branch", reading("old", 5, 2), Person),
            ("edited", reading("main", 1, 3), Person),
            ("edited and committed", reading("main", 3, 3), Person),
            (
                "edited on a branch with the same version",
                reading("old", 1, 3),
                Person,
            ),
            (
                "edited on a branch with another",
                reading("old", 5, 3),
                EditedElsewhere,
            ),
            ("stashed", reading("main", 1, 1), Git),
            ("switched", reading("old", 5, 5), Git),
        ] {
            assert_eq!(now.since(&last), provenance, "{what}");
        }
    }
}
