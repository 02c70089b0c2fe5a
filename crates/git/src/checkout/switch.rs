//! Switching to the run's branch from wherever the user has left the checkout.

use std::collections::BTreeSet;

use ralph_model::Oid;

use super::Checkout;
use crate::error::{Error, Result};
use crate::path::names;
use crate::repo::trees::Edit;

impl Checkout {
    /// Switches to the run's branch and returns its commit. If it does not exist, it is made at `start`,
    /// or else at its start point. Uncommitted changes come along, or nothing happens.
    pub(super) fn switch(&self, start: Option<&Oid>) -> Result<Oid> {
        let repo = &self.repo;
        let branch = &self.branch.name;
        let head = repo.head()?;
        let existing = repo.branches()?.remove(branch);
        if let Some(place) = existing.as_ref().and_then(|it| it.elsewhere.clone()) {
            let branch = branch.clone();
            return Err(Error::BranchInUse { branch, place });
        }
        let existing = existing.map(|branch| branch.tip);
        let tip = match existing.as_ref().or(start) {
            Some(tip) => tip.clone(),
            None if let Some(start) = repo.start_point(branch, &self.guarded)? => start,
            None => repo.commit_tree(&repo.empty_tree()?, &[], "chore: start the project")?,
        };
        if head.as_ref() != Some(&tip) {
            let from = head.map_or_else(|| repo.empty_tree(), Ok)?;
            self.carry_files(&from, &tip)?;
            repo.switch_submodules(&from, &tip)?;
        }
        self.branch.move_to(existing.as_ref(), &tip)?;
        repo.attach_head(branch)?;
        // Guarded files that came along are changes to this branch's versions now.
        repo.index().list("reset -q HEAD", &self.ralphs_paths())?;
        Ok(tip)
    }

    /// Does to the files what `git switch` does, except that edited guarded files stay as they are, and that
    /// ignored ones are not overwritten.
    fn carry_files(&self, from: &Oid, to: &Oid) -> Result<()> {
        let real = self.repo.index();
        let mut edits = self.repo.edits(from, to)?;
        let mut unsaved = BTreeSet::from_iter(self.repo.dirty_paths()?);
        unsaved.retain(|path| self.is_guarded(path));
        unsaved.extend(real.list("ls-files -z -o", &self.ralphs_paths())?);
        edits.retain(|edit| !unsaved.contains(&edit.path));

        let is_added = |edit: &&Edit| edit.old.is_none() && !edit.is_submodule();
        let occupant = |edit: &Edit| self.repo.occupant(&edit.path);
        let occupied: Vec<_> = edits.iter().filter(is_added).filter_map(occupant).collect();
        let in_the_way = real.list("ls-files -z -o", &occupied)?;
        if !in_the_way.is_empty() {
            return Err(Error::InTheWay {
                branch: self.branch.name.clone(),
                files: names(&in_the_way),
            });
        }

        let target = self.edited_tree(from, &edits)?;
        real.refresh()?;
        real.git("read-tree -m -u").oids([from, &target]).run()
    }
}
