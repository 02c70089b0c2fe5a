//! Changes to a run's checkout that neither Ralph nor a turn explains. They are a person's, and are left as they are.

use std::collections::BTreeSet;
use std::time::SystemTime;

use ralph_model::Oid;

use super::Checkout;
use super::run_branch::Refs;
use crate::disk;
use crate::disk::change_time::{changed_at, is_newer, was_moved_after};
use crate::error::Result;
use crate::path::{GitPath, names};
use crate::repo::index::Index;
use crate::repo::tree_editor::merge::Prefer;

#[derive(Debug)]
pub struct ForeignChanges {
    pub refs: Refs,
    /// The files that changed after the run was last at work, and are not as it left them.
    pub files: Vec<String>,
    /// Whether those files are all untracked, and nothing else has happened.
    pub are_only_untracked: bool,
    /// Whether live programs have them all open for writing, as with `> run.log`.
    pub are_all_open: bool,
    /// The snapshot, with those files as the run left them.
    pub tree: Oid,
    /// The commit that `tree` is on top of.
    pub(crate) parent: Oid,
}

impl Checkout {
    /// What others have done, given that the run last knew the files as `recorded`, on top of `base`, and changed
    /// none after `since`. It changes no file and no ref.
    pub fn foreign_changes(
        &mut self,
        base: &Oid,
        recorded: &Oid,
        since: SystemTime,
    ) -> Result<ForeignChanges> {
        let mut refs = self.whose_refs(base)?;
        let since = self
            .switched_at()?
            .map_or(since, |switched| since.min(switched));
        let mut parent = base.clone();
        let mut expected = if self.repo.has_tree(recorded)? {
            recorded.clone()
        } else {
            base.clone()
        };
        if refs != Refs::Own {
            parent = self.head()?.unwrap_or(parent);
            expected = self.merge(base, &parent, &expected, Prefer::Ours)?.tree;
            self.load(&parent)?;
        } else if let Some(operation) = self.repo.operation_begun_after(since)? {
            refs = Refs::Moved(format!("a {operation} was begun"));
            parent = self.head()?.unwrap_or(parent);
        }

        let now = self.snapshot()?;
        let root = self.repo.root.clone();
        let is_theirs = |path: &GitPath| {
            is_newer(&root.join(path), since)
                || path
                    .folders()
                    .any(|folder| was_moved_after(&root.join(GitPath::new(folder)), since))
        };
        let mut undoing = self.repo.edits(&now, &expected)?;
        undoing.retain(|edit| !self.is_guarded(&edit.path) && is_theirs(&edit.path));

        // What no snapshot holds.
        let withheld = self.state.screened.disown(is_theirs);
        if !withheld.is_empty() {
            self.save()?;
        }
        let apart = self.new_repositories().into_iter();
        let paths = undoing
            .iter()
            .map(|edit| edit.path.clone())
            .chain(withheld)
            .chain(apart.filter(is_theirs));
        let paths = Vec::from_iter(paths.collect::<BTreeSet<_>>());

        let are_only_untracked = refs == Refs::Own
            && undoing.iter().all(|edit| edit.new.is_none())
            && self.require_branch().is_ok_and(|head| head == *base)
            && Index::real(&self.repo)
                .list("ls-files -z", &paths)?
                .is_empty();
        let are_all_open = are_only_untracked && !paths.is_empty() && {
            let open = disk::files_being_written(&root);
            paths.iter().all(|path| open.contains(&root.join(path)))
        };
        let tree = self.edited_tree(&now, &undoing)?;
        Ok(ForeignChanges {
            refs,
            files: names(&paths),
            are_only_untracked,
            are_all_open,
            tree,
            parent,
        })
    }

    /// When someone else switched away. From then on a change may be theirs, even if a turn was still running.
    fn switched_at(&self) -> Result<Option<SystemTime>> {
        // With a reftable, `HEAD` is a file that never changes.
        let files = ["reftable/tables.list", "HEAD"].map(|file| self.repo.git_dir.join(file));
        Ok(self
            .was_switched_by_others()?
            .then(|| files.iter().find_map(|file| changed_at(file)))
            .flatten())
    }

    /// Gives the files the commits up to `theirs`, if only the branch was moved, as from another worktree.
    pub fn catch_up_with(&mut self, base: &Oid, theirs: &Oid) -> Result<()> {
        let staged = Index::real(&self.repo)
            .git("diff-index --cached -z --name-only")
            .oids([base])
            .arg("--");
        let applied: BTreeSet<_> = staged.paths()?.into_iter().collect();
        let mut edits = self.repo.edits(base, theirs)?;
        edits.retain(|edit| !applied.contains(&edit.path));
        if edits.is_empty() || self.head()?.as_ref() != Some(theirs) {
            return Ok(());
        }
        self.load(theirs)?;
        let now = self.snapshot()?;
        let merged = self.merge(base, &now, &self.edited_tree(base, &edits)?, Prefer::Theirs)?;
        if !merged.conflicts.is_empty() {
            self.rescue("moved", "Save the tree from before the branch was moved")?;
        }
        self.move_files(&now, &merged.tree)?;
        self.settle(theirs)
    }
}
