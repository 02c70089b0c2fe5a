//! Swapping other contents in for some files while the gates run, as the audit does with the earlier tests.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::slice;

use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::{self, changed_at, is_newer};
use crate::error::{At, Result};
use crate::heartbeat::LastActive;
use crate::path::GitPath;
use crate::repo::trees::TreeEntry;

const RESCUE_NAME: &str = "swapped";
const INTENT_FILE: &str = "swap.json";

/// The record of a swap. It is on disk before the first file is touched, and until the last is back.
#[derive(Serialize, Deserialize)]
struct Intent {
    /// The snapshot to go back to. None once the user has changed other files meanwhile.
    tree: Option<Oid>,
    /// Each path, and whether there was a file. Its copy is named by its place in this list.
    files: Vec<(GitPath, bool)>,
    /// Where `HEAD` was.
    head: Option<Oid>,
    /// The files that the user has changed since, which stay as they are.
    #[serde(default)]
    kept: BTreeSet<GitPath>,
}

impl Checkout {
    /// Writes these contents (None removes the file) over the snapshot `tree`, until [`Self::unswap`].
    pub fn swap(&mut self, tree: &Oid, files: &[(String, Option<Vec<u8>>)]) -> Result<()> {
        self.unswap()?;
        let mut files: Vec<_> = files
            .iter()
            .filter_map(|(path, content)| Some((self.repo.tree_path(path)?, content)))
            .collect();
        files.retain(|(path, _)| !self.is_unreachable(path) && !self.repo.is_folder(path));

        let mut intent = Intent {
            tree: Some(tree.clone()),
            files: Vec::new(),
            head: self.head()?,
            kept: BTreeSet::new(),
        };
        for (number, (path, _)) in files.iter().enumerate() {
            let existed = self.repo.exists(path);
            if existed {
                disk::copy(&self.repo.file(path), &self.swapped_copy(number))?;
            }
            intent.files.push((path.clone(), existed));
        }
        disk::save(&self.intent_file(), &intent)?;

        let filtered = self.repo.filtered(files.iter().map(|(path, _)| path))?;
        for (path, content) in files {
            let Some(content) = content else {
                self.repo.remove_and_prune(&path)?;
                continue;
            };
            let committed = intent
                .head
                .as_ref()
                .map(|head| self.repo.entry(head, &path));
            let committed = committed.transpose()?.flatten();
            let is_filtered =
                filtered.contains(&path) && !committed.as_ref().is_some_and(TreeEntry::is_link);
            let content = match is_filtered {
                true => &self.repo.smudge(&path, content)?,
                false => content,
            };
            let file = self.repo.file(&path);
            let swap_in = || write(&file, content, committed.as_ref());
            disk::rewrite(slice::from_ref(&file), swap_in)?;
        }
        Ok(())
    }

    /// Goes back to exactly the tree from before the swap, if there is one.
    pub fn unswap(&mut self) -> Result<()> {
        let Some(intent) = self.intent()? else {
            return Ok(());
        };
        for (number, (path, existed)) in intent.files.iter().enumerate() {
            let file = self.repo.file(path);
            if intent.kept.contains(path) || self.is_unreachable(path) || disk::is_folder(&file) {
                continue;
            }
            if *existed {
                let restore = || disk::copy(&self.swapped_copy(number), &file);
                disk::rewrite(slice::from_ref(&file), restore)?;
            } else {
                self.repo.remove_and_prune(path)?;
            }
        }
        let now = self.snapshot()?;
        if let Some(tree) = intent.tree.filter(|tree| *tree != now) {
            let message = "Save what was written while the earlier tests ran";
            self.rescue(RESCUE_NAME, message)?;
            self.move_files(&now, &tree)?;
        }
        disk::remove(&self.intent_file())
    }

    /// Ends a swap that a crash interrupted. What the user has changed since stays, even in the swapped files.
    pub(super) fn recover_swap(&mut self) -> Result<()> {
        let Some(mut intent) = self.intent()? else {
            return Ok(());
        };
        self.rescue(RESCUE_NAME, "Save the tree as it was found after a crash")?;
        let began = changed_at(&self.intent_file()).map(LastActive::Working);
        let last_active = self.heartbeat().last().or(began);
        let now = self.snapshot()?;
        let is_users = |path: &GitPath| {
            last_active.is_some_and(|last| is_newer(&self.repo.file(path), last.until()))
        };

        for (path, _) in &intent.files {
            // A change to its folder does not show that anyone has touched a file which the swap removed.
            if self.repo.exists(path) && is_users(path) {
                intent.kept.insert(path.clone());
            }
        }
        let is_head_moved = intent.head.is_some() && intent.head != self.head()?;
        if let Some(tree) = &intent.tree
            && (is_head_moved || self.repo.edited_paths(tree, &now)?.iter().any(is_users))
        {
            intent.tree = None;
        }
        disk::save(&self.intent_file(), &intent)?;
        self.unswap()
    }

    /// Keeps the coming `unswap` from undoing anything but the swap itself.
    pub(super) fn keep_other_changes_on_unswap(&self) -> Result<()> {
        let Some(mut intent) = self.intent()? else {
            return Ok(());
        };
        intent.tree = None;
        disk::save(&self.intent_file(), &intent)
    }

    pub(super) fn is_swapped(state_dir: &Path) -> bool {
        disk::exists(&state_dir.join(INTENT_FILE))
    }

    fn intent(&self) -> Result<Option<Intent>> {
        disk::load_if_present(&self.intent_file())
    }

    fn intent_file(&self) -> PathBuf {
        self.state_dir.join(INTENT_FILE)
    }

    fn swapped_copy(&self, number: usize) -> PathBuf {
        self.state_dir.join("swapped").join(number.to_string())
    }
}

/// Replaces `file`, keeping its mode. It is a link, or executable, if it is so in the last commit.
fn write(file: &Path, content: &[u8], committed: Option<&TreeEntry>) -> Result<()> {
    let meta = disk::metadata(file).filter(Metadata::is_file);
    let mode = meta.map_or(0o644, |meta| meta.mode());
    disk::make_room(file)?;
    if committed.is_some_and(TreeEntry::is_link) {
        return symlink(OsStr::from_bytes(content), file).at(file);
    }
    disk::write(file, content)?;
    let committed = committed.filter(|_| mode & 0o100 == 0);
    let executable = committed.map_or(0, |entry| entry.mode & 0o111);
    fs::set_permissions(file, Permissions::from_mode(mode | executable)).at(file)
}
