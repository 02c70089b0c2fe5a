//! Standing other contents in for some files while the gates run, and taking them out again.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk;
use crate::disk::change_time::{changed_at, is_newer};
use crate::error::{At, Result};
use crate::heartbeat::LastActive;
use crate::path::GitPath;
use crate::repo::trees::Entry;

const RESCUE_NAME: &str = "swapped";
const INTENT_FILE: &str = "swap.json";

/// On disk before the first file is touched, and until the last is back.
#[derive(Serialize, Deserialize)]
struct Intent {
    /// The snapshot to go back to. None once a person has changed other files meanwhile.
    tree: Option<Oid>,
    /// Each path, and whether there was a file. Its copy is named by its place in this list.
    files: Vec<(GitPath, bool)>,
    /// Where `HEAD` was.
    #[serde(default)]
    head: Option<Oid>,
    /// The files that a person has changed since, which stay as they are.
    #[serde(default)]
    kept: BTreeSet<GitPath>,
}

impl Checkout {
    /// Writes these contents (None removes the file) over the snapshot `tree`, until [`Self::unswap`].
    pub fn swap(&mut self, tree: &Oid, files: &[(String, Option<Vec<u8>>)]) -> Result<()> {
        self.unswap()?;
        let root = &self.repo.root;
        let files = files
            .iter()
            .filter_map(|(path, content)| Some((self.repo.tree_path(path)?, content)));
        let mut files: Vec<_> = files.collect();
        files.retain(|(path, _)| !self.is_beyond_git(path) && !disk::is_folder(&root.join(path)));

        let head = self.head()?;
        let mut intent = Intent {
            tree: Some(tree.clone()),
            files: Vec::new(),
            head: head.clone(),
            kept: BTreeSet::new(),
        };
        for (number, (path, _)) in files.iter().enumerate() {
            let existed = disk::exists(&root.join(path));
            if existed {
                disk::copy(&root.join(path), &self.swapped_copy(number))?;
            }
            intent.files.push((path.clone(), existed));
        }
        disk::save(&self.intent_file(), &intent)?;

        let filtered = self.repo.filtered(files.iter().map(|(path, _)| path))?;
        for (path, content) in files {
            let Some(content) = content else {
                disk::remove_and_prune(root, &path)?;
                continue;
            };
            let committed = head
                .as_ref()
                .map(|head| self.repo.entry(head, &path))
                .transpose()?
                .flatten();
            let is_filtered =
                filtered.contains(&path) && !committed.as_ref().is_some_and(Entry::is_link);
            let smudged = is_filtered
                .then(|| self.repo.smudge(&path, content))
                .transpose()?;
            let file = root.join(&path);
            let content = smudged.as_ref().unwrap_or(content);
            disk::rewrite(std::slice::from_ref(&file), || {
                write(&file, content, committed.as_ref())
            })?;
        }
        Ok(())
    }

    /// Goes back to exactly the tree from before the swap, if there is one.
    pub fn unswap(&mut self) -> Result<()> {
        let Some(intent) = self.intent()? else {
            return Ok(());
        };
        for (number, (path, existed)) in intent.files.iter().enumerate() {
            let file = self.repo.root.join(path);
            if intent.kept.contains(path) || self.is_beyond_git(path) || disk::is_folder(&file) {
                continue;
            }
            if *existed {
                disk::rewrite(std::slice::from_ref(&file), || {
                    disk::copy(&self.swapped_copy(number), &file)
                })?;
            } else {
                disk::remove_and_prune(&self.repo.root, path)?;
            }
        }
        let now = self.snapshot()?;
        if let Some(tree) = intent.tree.filter(|tree| *tree != now) {
            self.rescue(
                RESCUE_NAME,
                "Save what was written while the earlier tests ran",
            )?;
            self.move_files(&now, &tree)?;
        }
        disk::remove(&self.intent_file())
    }

    /// After a crash, a person may have been at work, even on the files that stood in. What they changed stays.
    pub(crate) fn recover_swap(&mut self) -> Result<()> {
        let Some(mut intent) = self.intent()? else {
            return Ok(());
        };
        self.rescue(RESCUE_NAME, "Save the tree as it was found after a crash")?;
        let last_active = self
            .heartbeat()
            .last()
            .or(changed_at(&self.intent_file()).map(LastActive::Working));
        let root = self.repo.root.clone();
        let now = self.snapshot()?;
        let is_theirs = |path: &GitPath| {
            last_active.is_some_and(|last| is_newer(&root.join(path), last.until()))
        };

        // That its folder has changed does not show that anyone has touched a file which the swap removed.
        let stand_ins = intent
            .files
            .iter()
            .map(|(path, _)| path)
            .filter(|path| disk::exists(&root.join(path)));
        intent
            .kept
            .extend(stand_ins.filter(|path| is_theirs(path)).cloned());
        let is_head_moved = intent.head.is_some() && intent.head != self.head()?;
        if let Some(tree) = &intent.tree
            && (is_head_moved
                || self
                    .repo
                    .edits(tree, &now)?
                    .iter()
                    .any(|edit| is_theirs(&edit.path)))
        {
            intent.tree = None;
        }
        disk::save(&self.intent_file(), &intent)?;
        self.unswap()
    }

    /// Keeps the coming `unswap` from undoing anything but the swap itself.
    pub(crate) fn narrow_swap(&self) -> Result<()> {
        self.intent()?.map_or(Ok(()), |intent| {
            disk::save(
                &self.intent_file(),
                &Intent {
                    tree: None,
                    ..intent
                },
            )
        })
    }

    pub(crate) fn is_swapped(state_dir: &Path) -> bool {
        disk::exists(&state_dir.join(INTENT_FILE))
    }

    fn intent(&self) -> Result<Option<Intent>> {
        let file = self.intent_file();
        disk::exists(&file).then(|| disk::load(&file)).transpose()
    }

    fn intent_file(&self) -> PathBuf {
        self.state_dir.join(INTENT_FILE)
    }

    fn swapped_copy(&self, number: usize) -> PathBuf {
        self.state_dir.join("swapped").join(number.to_string())
    }
}

/// Replaces `file`, keeping its mode. It is a link, or executable, if it is so in the last commit.
fn write(file: &Path, content: &[u8], committed: Option<&Entry>) -> Result<()> {
    let mode = disk::metadata(file)
        .filter(fs::Metadata::is_file)
        .map_or(0o644, |meta| meta.mode());
    disk::make_room(file)?;
    if committed.is_some_and(Entry::is_link) {
        return symlink(OsStr::from_bytes(content), file).at(file);
    }
    fs::write(file, content).at(file)?;
    let executable = committed
        .filter(|_| mode & 0o100 == 0)
        .map_or(0, |entry| entry.mode & 0o111);
    fs::set_permissions(file, Permissions::from_mode(mode | executable)).at(file)
}
