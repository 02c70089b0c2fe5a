//! Saving the checkout's work under a ref before it leaves the tree.

use std::collections::BTreeMap;

use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::error::Result;
use crate::repo::Repo;

/// The refs that this checkout's work is saved under, and their commits.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedRefs(BTreeMap<String, Oid>);

impl SavedRefs {
    /// Lets the refs that are gone stay so, since the user has deleted them.
    pub fn forget_deleted(&mut self, repo: &Repo) -> Result<()> {
        for name in self.deleted(repo)?.keys() {
            self.0.remove(name);
        }
        Ok(())
    }

    fn deleted(&self, repo: &Repo) -> Result<BTreeMap<String, Oid>> {
        let mut deleted = BTreeMap::new();
        for (name, commit) in &self.0 {
            if !repo.has_ref(name)? {
                deleted.insert(name.clone(), commit.clone());
            }
        }
        Ok(deleted)
    }
}

impl Checkout {
    /// Saves the tree as it is, guarded files included, on top of `HEAD`, and returns the full ref. If
    /// `HEAD` has left the run's branch, that is a second parent.
    pub fn rescue(&mut self, name: &str, message: &str) -> Result<String> {
        self.snapshot()?;
        let scratch = self.scratch_index()?;
        // Ralph may overwrite these even where git ignores them.
        let mut files = scratch.list("ls-files -z -m -o", &self.guarded)?;
        files.retain(|path| path.as_folder().is_none() && !self.is_unreachable(path));
        let folders = files.extract_if(.., |path| self.repo.is_folder(path));
        scratch.remove(&Vec::from_iter(folders))?;
        self.withhold_from_rescue(&mut files)?;
        scratch.add(&files)?;

        let mut parents = Vec::from_iter(self.head()?);
        parents.extend(self.branch.tip()?);
        parents.dedup();
        let tree = scratch.write_tree()?;
        let saved = self.repo.save(name, &tree, &parents, message)?;
        if let Some(commit) = self.repo.read_ref(&saved)? {
            self.state.saved.0.insert(saved.clone(), commit);
        }
        self.save().map(|()| saved)
    }

    /// Makes again the refs to saved work that an agent has deleted, and returns a note for each.
    pub(super) fn restore_rescues(&mut self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for (name, commit) in self.state.saved.deleted(&self.repo)? {
            if self.repo.resolve(commit.as_str())?.is_some() {
                self.repo.set_ref(&name, &commit)?;
                notes.push(format!("The saved work {name} was deleted. It is back."));
            } else {
                notes.push(format!(
                    "The saved work {name} was deleted, and {} is lost.",
                    commit.short()
                ));
                self.state.saved.0.remove(&name);
                self.save()?;
            }
        }
        Ok(notes)
    }
}
