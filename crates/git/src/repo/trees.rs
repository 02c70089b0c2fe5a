//! Reading trees and the differences between them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ralph_model::Oid;
use ralph_model::tree::{ChangeKind, FileChange};

use super::Repo;
use crate::error::Result;
use crate::path::{GitPath, fields, names};

/// What a tree holds at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    pub mode: u32,
    pub oid: Oid,
}

impl TreeEntry {
    fn parse(mode: &str, oid: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok()?;
        let oid = oid.into();
        (mode != 0).then_some(Self { mode, oid })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.mode, 0o100_644 | 0o100_755)
    }

    pub fn is_link(&self) -> bool {
        self.mode == 0o120_000
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }
}

/// How the entry at one path differs between two trees.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: GitPath,
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
}

impl Edit {
    pub fn was_submodule(&self) -> bool {
        self.old.as_ref().is_some_and(TreeEntry::is_submodule)
    }

    pub fn is_submodule(&self) -> bool {
        self.new.as_ref().is_some_and(TreeEntry::is_submodule)
    }
}

impl From<Edit> for FileChange {
    fn from(edit: Edit) -> Self {
        let kind = match (edit.old, edit.new) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let path = edit.path.to_string();
        Self { path, kind }
    }
}

impl Repo {
    pub(crate) fn empty_tree(&self) -> Result<Oid> {
        self.git("mktree").oid()
    }

    /// Returns the files that differ between two commits or trees.
    pub fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<FileChange>> {
        let edits = self.edits(from, to)?;
        Ok(edits.into_iter().map(FileChange::from).collect())
    }

    pub(crate) fn edited_paths(&self, from: &Oid, to: &Oid) -> Result<BTreeSet<GitPath>> {
        let edits = self.edits(from, to)?;
        Ok(edits.into_iter().map(|edit| edit.path).collect())
    }

    /// Returns what `to` holds at each path at which it differs from `from`.
    pub(crate) fn new_entries(
        &self,
        from: &Oid,
        to: &Oid,
    ) -> Result<BTreeMap<GitPath, Option<TreeEntry>>> {
        let edits = self.edits(from, to)?.into_iter();
        Ok(edits.map(|edit| (edit.path, edit.new)).collect())
    }

    pub(crate) fn edits(&self, from: &Oid, to: &Oid) -> Result<Vec<Edit>> {
        self.objects.edits(from, to, || self.compare(from, to))
    }

    fn compare(&self, from: &Oid, to: &Oid) -> Result<Vec<Edit>> {
        let git = self.git("diff-tree -r -z --raw --no-renames --ignore-submodules=none");
        let output = git.oids([from, to]).arg("--").bytes()?;
        let fields: Vec<_> = fields(&output).collect();
        let edits = fields.as_chunks().0.iter().filter_map(|[header, path]| {
            let header = str::from_utf8(header).ok()?.trim_start_matches(':');
            let words: Vec<_> = header.split(' ').collect();
            let [old_mode, new_mode, old, new, _] = words[..] else {
                return None;
            };
            Some(Edit {
                path: GitPath::new(path),
                old: TreeEntry::parse(old_mode, old),
                new: TreeEntry::parse(new_mode, new),
            })
        });
        Ok(edits.collect())
    }

    pub(crate) fn entry(&self, treeish: &Oid, path: &GitPath) -> Result<Option<TreeEntry>> {
        let git = self.git("ls-tree -z").oids([treeish]);
        let listed = git.arg("--").arg(path).text()?;
        let mut words = listed.split([' ', '\t']);
        let mode_and_oid = words.next().zip(words.nth(1));
        Ok(mode_and_oid.and_then(|(mode, oid)| TreeEntry::parse(mode, oid)))
    }

    /// Returns the files of `treeish` that are at or under `paths`.
    pub fn files_under(&self, treeish: &Oid, paths: &[PathBuf]) -> Result<Vec<String>> {
        let git = self.git("ls-tree -r -z --name-only").oids([treeish]);
        Ok(names(&git.arg("--").args(paths).paths()?))
    }

    /// Whether there is a file or a folder at `path`.
    pub fn holds(&self, treeish: &Oid, path: &str) -> Result<bool> {
        self.tree_path(path)
            .map_or(Ok(false), |path| Ok(self.entry(treeish, &path)?.is_some()))
    }

    /// Returns `path` as a tree would have it, if a tree could. `path` may be any word of a gate's script.
    pub(crate) fn tree_path(&self, path: &str) -> Option<GitPath> {
        const LONGEST: usize = 4096;
        self.path_of(GitPath::parse(path))
            .filter(|it| it.bytes().len() <= LONGEST && !it.bytes().contains(&0))
    }

    /// Whether `tree` exists still. `git gc` may remove a snapshot, since no ref leads to it.
    pub fn has_tree(&self, tree: &Oid) -> Result<bool> {
        Ok(self.git("cat-file -e").oids([tree]).answer()?.is_some())
    }

    /// Returns the tree of `treeish`, unless `git gc` has removed it.
    pub(crate) fn existing_tree(&self, treeish: &Oid) -> Result<Option<Oid>> {
        self.object(&format!("{treeish}^{{tree}}"))
    }
}
