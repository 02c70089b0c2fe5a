//! Getting onto the run's branch from wherever a person has left the checkout.

use std::collections::BTreeSet;

use ralph_model::Oid;

use super::Checkout;
use crate::disk;
use crate::error::{Error, Result};
use crate::path::{GitPath, names};
use crate::repo::index::Index;
use crate::repo::trees::Edit;

impl Checkout {
    /// Switches to the run's branch and returns its commit. If it does not exist, it is made at `start`,
    /// or else at its start point. Uncommitted changes come along, or nothing happens.
    pub(crate) fn switch(&self, start: Option<&Oid>) -> Result<Oid> {
        let repo = &self.repo;
        let head = repo.head()?;
        let existing = repo.branches()?.remove(&self.branch);
        if let Some(place) = existing
            .as_ref()
            .and_then(|branch| branch.elsewhere.clone())
        {
            return Err(Error::BranchInUse {
                branch: self.branch.clone(),
                place,
            });
        }
        let existing = existing.map(|branch| branch.tip);
        let tip = match existing.as_ref().or(start) {
            Some(tip) => tip.clone(),
            None if let Some(start) = repo.start_point(&self.branch, &self.guarded)? => start,
            None => repo.commit_tree(&repo.empty_tree()?, &[], "chore: start the project")?,
        };
        if head.as_ref() != Some(&tip) {
            let from = head.map_or_else(|| repo.empty_tree(), Ok)?;
            self.carry_files(&from, &tip)?;
            repo.switch_submodules(&from, &tip)?;
        }
        repo.move_branch(&self.branch, existing.as_ref(), &tip)?;
        repo.attach_head(&self.branch)?;
        // Guarded files that came along are changes to this branch's versions now.
        Index::real(repo).list("reset -q HEAD", &self.kept_apart())?;
        Ok(tip)
    }

    /// What `git switch` does to the files, except that edited guarded files stay as they are, and that
    /// ignored ones are not overwritten.
    fn carry_files(&self, from: &Oid, to: &Oid) -> Result<()> {
        let real = Index::real(&self.repo);
        let edits = self.repo.edits(from, to)?;
        let mut unsaved: BTreeSet<_> = self.repo.dirty_paths()?.into_iter().collect();
        unsaved.retain(|path| self.is_guarded(path));
        unsaved.extend(real.list("ls-files -z -o", &self.kept_apart())?);
        let edits: Vec<Edit> = edits
            .into_iter()
            .filter(|edit| !unsaved.contains(&edit.path))
            .collect();

        let root = &self.repo.root;
        let occupant = |path: &GitPath| {
            disk::obstacle_above(root, path)
                .or_else(|| disk::exists(&root.join(path)).then(|| path.clone()))
        };
        let added = edits.iter().filter(|edit| {
            edit.old.is_none() && edit.new.as_ref().is_some_and(|new| !new.is_submodule())
        });
        let occupied: Vec<_> = added.filter_map(|edit| occupant(&edit.path)).collect();
        let in_the_way = real.list("ls-files -z -o", &occupied)?;
        if !in_the_way.is_empty() {
            return Err(Error::InTheWay {
                branch: self.branch.clone(),
                files: names(&in_the_way),
            });
        }

        let target = self.edited_tree(from, &edits)?;
        real.refresh()?;
        real.git("read-tree -m -u").oids([from, &target]).run()
    }
}
