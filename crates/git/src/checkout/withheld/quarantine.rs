//! Moving withheld files to `.git/ralph/withheld` before the work leaves the tree, since no ref can save them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::checkout::Checkout;
use crate::disk;
use crate::error::Result;
use crate::path::{GitPath, summary};
use crate::repo::index::CHECK_OUT;
use crate::screening::reason::Reason;

impl Checkout {
    /// Moves what the last snapshot withheld out of the tree, which then is just that snapshot.
    pub fn quarantine(&mut self) -> Result<()> {
        self.quarantine_if(|_| true)
    }

    /// Takes what may not be committed out of the `files` of a rescue, and keeps a copy of it.
    pub(crate) fn withhold_from_rescue(&mut self, files: &mut Vec<GitPath>) -> Result<()> {
        files.retain(|path| !self.state.withheld.files.contains_key(path));
        let refused = self.inspect(files)?;
        files.retain(|path| !refused.contains_key(path));
        self.keep_in_quarantine(&Vec::from_iter(refused.into_keys()), disk::copy)
    }

    /// Moves the selected withheld files out of the tree. A tracked one goes back to its last version.
    pub(crate) fn quarantine_if(&mut self, is_selected: impl Fn(&GitPath) -> bool) -> Result<()> {
        let mut withheld = self.state.withheld.files.clone();
        withheld.retain(|path, _| is_selected(path) && self.repo.exists(path));
        if withheld.is_empty() {
            return Ok(());
        }
        self.keep_in_quarantine(&Vec::from_iter(withheld.keys().cloned()), disk::rename)?;
        for path in withheld.keys() {
            self.repo.remove_and_prune(path)?;
            self.state.withheld.files.remove(path);
        }
        withheld.retain(|_, file| file.is_tracked);
        let tracked = Vec::from_iter(withheld.into_keys());
        self.index.run_on(CHECK_OUT, &tracked)?;
        disk::persist(&self.repo.files(&tracked))?;
        self.save()
    }

    /// Moves out the withheld files that come from the user's files `sources`, and returns the sources that had any.
    pub(crate) fn quarantine_moved(&mut self, sources: &[GitPath]) -> Result<BTreeSet<GitPath>> {
        self.snapshot()?;
        let sources = BTreeSet::from_iter(sources);
        let mut moved = BTreeMap::new();
        for (path, file) in &self.state.withheld.files {
            if let Reason::UserFile(source) = &file.reason
                && sources.contains(source)
                && self.state.withheld.is_attempts(path)
            {
                moved.insert(path.clone(), source.clone());
            }
        }
        self.quarantine_if(|path| moved.contains_key(path))?;
        Ok(moved.into_values().collect())
    }

    fn keep_in_quarantine(
        &mut self,
        paths: &[GitPath],
        transfer: fn(&Path, &Path) -> Result<()>,
    ) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let folder = self.repo.new_quarantine_folder()?;
        for path in paths {
            transfer(&self.repo.file(path), &folder.join(path))?;
        }
        let files = summary(paths);
        let folder = folder.display();
        self.notes.push(format!(
            "No commit may hold {files}, so that is saved in {folder}."
        ));
        Ok(())
    }
}
