//! Building trees in the object database, so that a change can be judged before any file is touched.

pub mod merge;

use std::collections::BTreeSet;
use std::path::Path;

use ralph_model::Oid;

use self::merge::Prefer;
use super::Repo;
use super::index::Index;
use super::trees::{Edit, TreeEntry};
use crate::disk;
use crate::error::Result;
use crate::path::names;

/// Makes new trees from old ones. It changes no ref, no file of the project's, and no index but its own.
pub struct TreeEditor<'a> {
    repo: &'a Repo,
    /// A folder that exists, for temporary files.
    scratch: &'a Path,
}

impl<'a> TreeEditor<'a> {
    pub fn new(repo: &'a Repo, scratch: &'a Path) -> Self {
        Self { repo, scratch }
    }

    /// Applies to `onto`, in order, the changes from the first to the second tree of each pair. Returns the tree,
    /// and the files that were skipped because of a conflict.
    pub fn apply(&self, onto: &Oid, changes: &[(Oid, Oid)]) -> Result<(Oid, Vec<String>)> {
        let mut tree = self.repo.tree_of(onto)?;
        let mut conflicts = BTreeSet::new();
        for (from, to) in changes {
            let merged = self.merge(from, &tree, to, Prefer::Ours, |_| true)?;
            tree = merged.tree;
            conflicts.extend(merged.conflicts);
        }
        Ok((tree, names(&conflicts)))
    }

    /// Returns `treeish` with these contents, given as they are on disk, for those of the files that it has.
    pub fn with_contents(&self, treeish: &Oid, files: &[(&Path, &[u8])]) -> Result<Oid> {
        let mut edits = Vec::new();
        for (path, content) in files {
            let Some(path) = self.repo.path_of(path) else {
                continue;
            };
            let Some(old) = self.repo.entry(treeish, &path)?.filter(TreeEntry::is_file) else {
                continue;
            };
            let git = self.repo.git("hash-object -w --stdin --path");
            let oid = git.arg(&path).input(*content).oid()?;
            if oid != old.oid {
                let new = Some(TreeEntry { oid, ..old });
                let old = Some(old);
                edits.push(Edit { path, old, new });
            }
        }
        self.edited_tree(treeish, &edits)
    }

    /// Returns the tree of `head` with the working tree's edits to the files that `includes` picks, except for the
    /// edits that the snapshot `known` has already.
    pub fn with_edits_on_disk(
        &self,
        head: &Oid,
        known: Option<&Oid>,
        includes: impl Fn(&Path) -> bool,
    ) -> Result<Oid> {
        let index = self.index();
        index.copy_from(&self.repo.index())?;
        index.read(head)?;
        let mut edited = index.git("ls-files -z -m").paths()?;
        edited.retain(|path| includes(path.as_ref()) && self.repo.obstacle_above(path).is_none());
        index.add(&edited)?;
        let now = index.write_tree()?;
        let known = known.map(|known| self.repo.existing_tree(known));
        let Some(known) = known.transpose()?.flatten() else {
            return Ok(now);
        };
        let new = self.repo.edited_paths(&known, &now)?;
        let mut edits = self.repo.edits(head, &now)?;
        edits.retain(|edit| new.contains(&edit.path));
        self.edited_tree(head, &edits)
    }

    pub(crate) fn edited_tree(&self, treeish: &Oid, edits: &[Edit]) -> Result<Oid> {
        if edits.is_empty() {
            return self.repo.tree_of(treeish);
        }
        let index = self.index();
        index.unlock()?;
        disk::remove(&index.file)?;
        index.git("read-tree").oids([treeish]).run()?;
        index.apply(edits)?;
        index.write_tree()
    }

    fn index(&self) -> Index {
        Index::new(self.repo, self.scratch.join("editor-index"))
    }
}
