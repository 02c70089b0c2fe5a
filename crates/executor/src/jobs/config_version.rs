//! Tells whether the user has edited the configuration, or git has put another version in its place.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ralph_files::atomic::AtomicFile;
use ralph_model::text;
use serde::{Deserialize, Serialize};

use super::context::LaneHandle;
use crate::launch;

/// How the project's configuration files stand. The numbers are digests of their contents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigVersion {
    pub branch: Option<String>,
    committed: u64,
    on_disk: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangedBy {
    /// The files are as they were, or as the user has edited them.
    User,
    /// The user has edited another branch's version.
    UserElsewhere,
    /// The files have changed with no edit: through a switch, a stash or a clean.
    Git,
}

impl ConfigVersion {
    pub fn read(lane: &LaneHandle) -> Result<Self> {
        let options = &lane.run.origin.options;
        let root = launch::project_root(&options.dir);
        let files = match &options.config {
            Some(file) => vec![file.clone()],
            None => ralph_config::FILES.map(PathBuf::from).into(),
        };
        let mut branch = None;
        let mut committed = Vec::new();
        if let Some(root) = ralph_git::find_root(&root) {
            let repo = lane.open_repo(&root)?;
            if let Some(head) = repo.resolve("HEAD")? {
                for file in &files {
                    committed.extend(
                        repo.blob(&head, &file.to_string_lossy())?
                            .unwrap_or_default(),
                    );
                }
            }
            branch = repo.current_branch()?;
        }
        let paths = files.iter().map(|file| root.join(file));
        // What cannot be read is reported when it is parsed.
        let on_disk = paths.filter(|it| it.is_file()).flat_map(fs::read).flatten();
        Ok(Self {
            branch,
            committed: digest(committed),
            on_disk: digest(on_disk.collect()),
        })
    }

    /// Loads the version that the run's settings come from.
    pub fn saved(lane: &LaneHandle) -> Option<Self> {
        ralph_files::json::load(&file(lane)).ok()
    }

    pub fn save(&self, lane: &LaneHandle) -> Result<()> {
        let json = serde_json::to_vec(self)?;
        fs::create_dir_all(lane.state_dir())
            .and_then(|()| AtomicFile::at(&file(lane)).write(json))
            .with_context(|| format!("cannot write {}", file(lane).display()))
    }

    /// Returns this version's place in git, with the contents that `other` found on disk.
    pub fn with_contents_of(self, other: &Self) -> Self {
        Self {
            on_disk: other.on_disk,
            ..self
        }
    }

    pub fn since(&self, last: &Self) -> ChangedBy {
        let is_edited = self.on_disk != self.committed;
        let is_elsewhere = self.branch != last.branch;
        let is_other_version = self.committed != last.committed;
        match (is_edited, is_elsewhere, is_other_version) {
            _ if self.on_disk == last.on_disk => ChangedBy::User,
            (true, true, true) => ChangedBy::UserElsewhere,
            (true, ..) | (false, false, true) => ChangedBy::User,
            (false, ..) => ChangedBy::Git,
        }
    }
}

/// Digests `contents` without carriage returns, since git may have converted the line ends.
fn digest(mut contents: Vec<u8>) -> u64 {
    contents.retain(|&byte| byte != b'\r');
    text::digest(&contents)
}

fn file(lane: &LaneHandle) -> PathBuf {
    lane.state_dir().join("configuration.json")
}

#[cfg(test)]
mod tests {
    use super::ChangedBy::*;
    use super::*;

    #[test]
    fn only_an_edit_or_a_commit_on_the_same_branch_is_the_users() {
        let version = |branch: &str, committed, on_disk| ConfigVersion {
            branch: Some(branch.into()),
            committed,
            on_disk,
        };
        let last = version("main", 1, 2);
        for (what, now, changed_by) in [
            ("untouched, on another branch", version("old", 5, 2), User),
            ("edited", version("main", 1, 3), User),
            ("edited and committed", version("main", 3, 3), User),
            (
                "edited on a branch with the same version",
                version("old", 1, 3),
                User,
            ),
            (
                "edited on a branch with another",
                version("old", 5, 3),
                UserElsewhere,
            ),
            ("stashed", version("main", 1, 1), Git),
            ("switched", version("old", 5, 5), Git),
        ] {
            assert_eq!(now.since(&last), changed_by, "{what}");
        }
    }
}
