//! Saving the checkout's work under a ref before it leaves the tree.

use super::Checkout;
use crate::confined::Left;
use crate::error::Result;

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

        let at = match Left::load(&self.state_dir)? {
            Some(left) => left.position,
            None => self.position()?,
        };
        let mut parents = Vec::from_iter(at.head.into_iter().chain(at.tip));
        parents.dedup();
        let tree = scratch.write_tree()?;
        let saved = self.repo.save(name, &tree, &parents, message)?;
        self.save().map(|()| saved)
    }
}
