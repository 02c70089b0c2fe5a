//! The ignored files that are read-only for steps.
//!
//! A mount does not keep the folder around it from being renamed. The next step would then find the file unprotected,
//! and perhaps no longer ignored, so it is moved back.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::Result;
use crate::path::summary;
use crate::repo::Repo;
use crate::tool_output::is_output_folder;

const FILE: &str = "ignored/protected.json";

#[derive(Serialize, Deserialize)]
struct Mounted {
    path: PathBuf,
    /// `None` for what is not to be looked for.
    identity: Option<Identity>,
}

/// An inode's number is used again, but not with the same time of birth.
type Identity = (u64, Option<SystemTime>);

fn identity_of(path: &Path) -> Option<Identity> {
    disk::metadata(path).map(|meta| (meta.ino(), meta.created().ok()))
}

fn load(state_dir: &Path) -> Result<Vec<Mounted>> {
    Ok(disk::load_if_present(&state_dir.join(FILE))?.unwrap_or_default())
}

/// Records the `files`, and the git folders of the user's `repositories`, which the checkout itself puts back.
pub fn save(state_dir: &Path, files: Vec<PathBuf>, repositories: Vec<PathBuf>) -> Result<()> {
    let files = files.into_iter().map(|path| (identity_of(&path), path));
    let all = files.chain(repositories.into_iter().map(|path| (None, path)));
    let all = all.filter(|(_, path)| path.to_str().is_some());
    let all = Vec::from_iter(all.map(|(identity, path)| Mounted { path, identity }));
    disk::save(&state_dir.join(FILE), &all)
}

pub fn remove(state_dir: &Path, paths: &[PathBuf]) -> Result<()> {
    let mut all = load(state_dir)?;
    all.retain(|it| !paths.contains(&it.path));
    disk::save(&state_dir.join(FILE), &all)
}

/// Returns the paths that are read-only for the steps of the checkout that has this `state_dir`.
pub fn protected(state_dir: &Path) -> Result<Vec<PathBuf>> {
    Ok(load(state_dir)?.into_iter().map(|it| it.path).collect())
}

impl Repo {
    /// Moves back what a step has moved with the folder around it, and returns a note about that.
    pub(in crate::confined) fn return_moved_files(
        &self,
        state_dir: &Path,
    ) -> Result<Option<String>> {
        let mut all = load(state_dir)?;
        let mut has_changed = false;
        let mut moved = Vec::new();
        for Mounted { path, identity } in &mut all {
            if identity.is_none() || *identity == identity_of(path) {
                continue;
            }
            has_changed = true;
            let own = self.path_of(&path);
            if let Some(own) = own.filter(|it| self.occupant(it).is_none())
                && let Some(found) = self.find(*identity)
            {
                disk::rename(&found, path)?;
                moved.push(own);
            }
            // Otherwise the user has replaced or removed it.
            *identity = identity_of(path);
        }
        if has_changed {
            disk::save(&state_dir.join(FILE), &all)?;
        }
        Ok((!moved.is_empty()).then(|| {
            let files = summary(&moved);
            format!("Your ignored files {files} were moved with their folder, and are back where they were.")
        }))
    }

    fn find(&self, identity: Option<Identity>) -> Option<PathBuf> {
        let mut pending = vec![self.root.clone()];
        while let Some(path) = pending.pop() {
            if identity_of(&path) == identity {
                return Some(path);
            }
            if disk::is_folder(&path) && !path.ends_with(".git") && !is_output_folder(&path) {
                pending.extend(disk::entries(&path).unwrap_or_default());
            }
        }
        None
    }
}
