//! Building trees and commits in the object database, so that a change can be judged before any file is touched.

pub(crate) mod merge;

use std::collections::BTreeSet;
use std::path::Path;

use ralph_model::Oid;

use self::merge::Prefer;
use super::Repo;
use super::index::Index;
use super::trees::{Edit, Entry};
use crate::disk;
use crate::error::Result;
use crate::path::{GitPath, names};

/// Makes new trees from old ones. It changes no ref, no file of the project's, and no index but its own.
pub struct TreeEditor<'a> {
    pub(crate) repo: &'a Repo,
    /// A folder that exists, for temporary files.
    pub(crate) state_dir: &'a Path,
}

impl<'a> TreeEditor<'a> {
    pub fn new(repo: &'a Repo, scratch: &'a Path) -> Self {
        Self {
            repo,
            state_dir: scratch,
        }
    }

    /// Makes in `onto`, one after another, the changes from the first to the second tree of each pair. Also returns
    /// the files that were passed over because of a conflict.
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

    /// `treeish` with these contents, as they are on disk, for those of the files that it has.
    pub fn with_contents(&self, treeish: &Oid, files: &[(&Path, &[u8])]) -> Result<Oid> {
        let mut edits = Vec::new();
        for (path, content) in files {
            let Some(path) = GitPath::inside(&self.repo.root, path) else {
                continue;
            };
            let Some(old) = self.repo.entry(treeish, &path)?.filter(Entry::is_file) else {
                continue;
            };
            let oid = self
                .repo
                .git("hash-object -w --stdin --path")
                .arg(&path)
                .input(*content)
                .oid()?;
            if oid != old.oid {
                edits.push(Edit {
                    path,
                    new: Some(Entry {
                        mode: old.mode,
                        oid,
                    }),
                    old: Some(old),
                });
            }
        }
        self.edited_tree(treeish, &edits)
    }

    /// The tree of `head` with the working tree's edits to its files, but for those that `is_wanted` turns down
    /// and those that the snapshot `known` has already.
    pub fn with_edits_on_disk(
        &self,
        head: &Oid,
        known: Option<&Oid>,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Result<Oid> {
        let index = self.index();
        index.copy_from(&Index::real(self.repo))?;
        index.read(head)?;
        let mut edited = index.git("ls-files -z -m").paths()?;
        edited.retain(|path| {
            is_wanted(path.as_ref()) && disk::obstacle_above(&self.repo.root, path).is_none()
        });
        index.add(&edited)?;
        let now = index.write_tree()?;
        // No ref holds a snapshot, so `git gc` may have taken it.
        let known = known
            .map(|known| self.repo.object(&format!("{known}^{{tree}}")))
            .transpose()?
            .flatten();
        let Some(known) = known else { return Ok(now) };
        let new: BTreeSet<_> = self
            .repo
            .edits(&known, &now)?
            .into_iter()
            .map(|edit| edit.path)
            .collect();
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
        index.set(edits.iter().map(|edit| (&edit.path, edit.new.as_ref())))?;
        index.write_tree()
    }

    fn index(&self) -> Index {
        Index::new(self.repo, self.state_dir.join("editor-index"))
    }
}
