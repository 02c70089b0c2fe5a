//! Saving the checkout's work under a ref before it leaves the tree.

use std::collections::BTreeMap;

use ralph_model::Oid;

use super::Checkout;
use crate::disk;
use crate::error::Result;
use crate::repo::locks;

impl Checkout {
    /// Saves the tree as it is, guarded files included, on top of `HEAD`, and returns the full ref. If
    /// `HEAD` has left the run's branch, that is a second parent.
    pub fn rescue(&mut self, name: &str, message: &str) -> Result<String> {
        self.snapshot()?;
        let scratch = self.scratch_index()?;
        // Ralph may overwrite these even where git ignores them.
        let mut files = scratch.list("ls-files -z -m -o", &self.guarded)?;
        files.retain(|path| !path.bytes().ends_with(b"/") && !self.is_beyond_git(path));
        let (folders, mut files): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|path| disk::is_folder(&self.repo.root.join(path)));
        scratch.set(folders.iter().map(|path| (path, None)))?;
        self.withhold_from_rescue(&mut files)?;
        scratch.add(&files)?;

        let mut parents: Vec<_> = self
            .head()?
            .into_iter()
            .chain(self.repo.tip(&self.branch)?)
            .collect();
        parents.dedup();
        let saved = self
            .repo
            .save(name, &scratch.write_tree()?, &parents, message)?;
        self.state.saved.extend(
            self.repo
                .read_ref(&saved)?
                .map(|commit| (saved.clone(), commit)),
        );
        self.save().map(|()| saved)
    }

    /// Makes again the refs to saved work that an agent has deleted, and returns a sentence for each.
    pub(crate) fn restore_rescues(&mut self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for (name, commit) in self.deleted_rescues()? {
            if self.repo.resolve(commit.as_str())?.is_some() {
                locks::clear_for_ref(&self.repo, &name)?;
                self.repo
                    .git("update-ref --no-deref")
                    .arg(&name)
                    .oids([&commit])
                    .run()?;
                notes.push(format!("The saved work {name} was deleted. It is back."));
            } else {
                notes.push(format!(
                    "The saved work {name} was deleted, and {} is lost.",
                    commit.short()
                ));
                self.state.saved.remove(&name);
                self.save()?;
            }
        }
        Ok(notes)
    }

    pub(crate) fn deleted_rescues(&self) -> Result<BTreeMap<String, Oid>> {
        let mut deleted = BTreeMap::new();
        for (name, commit) in &self.state.saved {
            if !self.repo.has_ref(name)? {
                deleted.insert(name.clone(), commit.clone());
            }
        }
        Ok(deleted)
    }
}
