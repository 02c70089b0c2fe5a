//! Making the private copy of one repository's git folder.

use std::fs::File;
use std::path::{Path, PathBuf};

use ralph_model::Oid;
use ralph_model::sandbox::{INNER_HOME, Mount, MountKind};
use serde::{Deserialize, Serialize};

use super::settings::StepSettings;
use crate::disk;
use crate::error::{At, Result};
use crate::repo::Repo;
use crate::repo::config::SPARSE_PATTERNS;
use crate::repo::index::copy_dated;
use crate::repo::ref_names::branch_ref;
use crate::repo::refs::parse_oid;

/// What a private folder was made of.
#[derive(Serialize, Deserialize)]
pub struct PrivateFolder {
    /// What stands for the real common folder.
    pub common_dir: PathBuf,
    /// What stands for the working tree's own git folder.
    pub git_dir: PathBuf,
    pub real_git_dir: PathBuf,
    /// The real working tree. For a submodule that has none, its git folder.
    pub root: PathBuf,
    pub branch: Option<String>,
    pub head: Option<Oid>,
}

impl PrivateFolder {
    /// Makes the folder at `place`, and adds the mounts that put it over the `real` one.
    pub fn create(
        real: &Repo,
        place: PathBuf,
        settings: &StepSettings,
        mounts: &mut Vec<Mount>,
    ) -> Result<Self> {
        let own = real.git_dir.strip_prefix(&real.common_dir);
        let private = Self {
            git_dir: place.join(own.unwrap_or(Path::new("worktrees/own"))),
            common_dir: place,
            real_git_dir: real.git_dir.clone(),
            root: real.root.clone(),
            branch: real.current_branch()?,
            head: real.head()?,
        };
        for folder in ["objects/info", "refs"] {
            disk::create_folder(&private.common_dir.join(folder))?;
        }
        disk::create_folder(&private.git_dir)?;
        disk::write(&private.common_dir.join("config"), settings.local())?;
        private.copy_refs(real)?;
        private.copy_files(real)?;

        let name = private.common_dir.file_name().unwrap_or_default();
        let borrowed = Path::new(INNER_HOME).join("git").join(name);
        let mut stores = vec![borrowed.join("objects")];
        // Git LFS looks beside the objects.
        for store in ["objects", "lfs/objects"] {
            let source = MountKind::ReadFrom(real.common_dir.join(store));
            mounts.push(Mount::new(borrowed.join(store), source));
        }
        stores.extend(real.alternates()?);
        stores.extend(real.local_promisors()?);
        mounts.extend(stores[1..].iter().map(Mount::read));
        let lines = stores.iter().map(|it| format!("{}\n", it.display()));
        let alternates = private.common_dir.join("objects/info/alternates");
        disk::write(&alternates, String::from_iter(lines))?;

        let source = MountKind::WriteTo(private.common_dir.clone());
        mounts.push(Mount::new(&real.common_dir, source));
        Ok(private)
    }

    /// Returns the file with the refs as they were at first. It is outside the folder, where the step cannot reach.
    pub fn original_refs(&self) -> PathBuf {
        self.common_dir.with_extension("refs")
    }

    /// Returns what the `HEAD` file had at first.
    pub fn original_head(&self) -> String {
        match (&self.branch, &self.head) {
            (None, Some(commit)) => format!("{commit}\n"),
            (branch, _) => {
                let name = branch.as_deref().unwrap_or("unborn");
                format!("ref: {}\n", branch_ref(name))
            }
        }
    }

    fn copy_refs(&self, real: &Repo) -> Result<()> {
        let mut refs = Vec::new();
        for (name, value) in real.all_refs()? {
            if name.bytes() == b"refs/stash" {
                continue;
            } else if parse_oid(&value).is_some() {
                refs.extend([value.as_bytes(), b" ", name.bytes(), b"\n"].concat());
            } else if value.starts_with("ref: ") {
                let file = self.common_dir.join(name);
                disk::make_room(&file)?;
                disk::write(&file, value + "\n")?;
            }
        }
        disk::write(&self.common_dir.join("packed-refs"), &refs)?;
        disk::write(&self.original_refs(), &refs)?;
        disk::write(&self.git_dir.join("HEAD"), self.original_head())?;
        if self.git_dir != self.common_dir {
            disk::write(&self.common_dir.join("HEAD"), "ref: refs/heads/unborn\n")?;
        }
        Ok(())
    }

    fn copy_files(&self, real: &Repo) -> Result<()> {
        for name in ["shallow", "info/exclude", "info/attributes", "hooks"] {
            copy(&real.common_dir.join(name), &self.common_dir.join(name))?;
        }
        for name in ["commondir", "gitdir", SPARSE_PATTERNS, "git-crypt"] {
            copy(&real.git_dir.join(name), &self.git_dir.join(name))?;
        }
        for file in disk::entries(&real.git_dir)? {
            let name = file.file_name().unwrap_or_default();
            if name == "index" || name.as_encoded_bytes().starts_with(b"sharedindex.") {
                let to = File::create(self.git_dir.join(name));
                to.and_then(|to| copy_dated(&file, to)).at(&file)?;
            }
        }
        Ok(())
    }
}

/// Copies a file or folder, if there is one, without git's sample hooks.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if !disk::exists(from) {
        return Ok(());
    } else if !disk::is_folder(from) {
        return disk::copy_unsynced(from, to);
    }
    disk::create_folder(to)?;
    let mut entries = disk::entries(from)?;
    entries.retain(|entry| entry.extension().is_none_or(|it| it != "sample"));
    let copy = |entry: &PathBuf| copy(entry, &to.join(entry.file_name().unwrap_or_default()));
    entries.iter().try_for_each(copy)
}
