//! Taking a person's files out of a commit that a hook has added them to, as `git add -A` does.

use ralph_model::Oid;

use crate::checkout::Checkout;
use crate::error::Result;
use crate::repo::trees::Edit;

impl Checkout {
    /// Replaces `commit`, which is the branch's tip, with one that adds none of them. Returns the new tip.
    pub(crate) fn without_personal(&mut self, commit: Oid) -> Result<Oid> {
        let Some(parent) = self
            .has_hooks()
            .then(|| self.repo.parent_of(&commit))
            .transpose()?
            .flatten()
        else {
            return Ok(commit);
        };
        let mut removals = Vec::new();
        for Edit { path, new, .. } in self
            .repo
            .edits(&parent, &commit)?
            .into_iter()
            .filter(|it| it.old.is_none())
        {
            // Those that have no copy count as ignored. What git ignores too was added on purpose.
            if self.is_personal(&path)
                || (self.state.ignored.has_noted(&path) && !self.repo.ignores(path.as_ref())?)
            {
                removals.push(Edit {
                    path,
                    old: new,
                    new: None,
                });
            }
        }
        if removals.is_empty() {
            return Ok(commit);
        }
        let tree = self.edited_tree(&commit, &removals)?;
        let message = self
            .repo
            .git("rev-list -1 --no-commit-header --format=%B")
            .oids([&commit])
            .text()?;
        let signing = if self.repo.signs_commits()? {
            "--gpg-sign"
        } else {
            "--no-gpg-sign"
        };
        let git = self
            .repo
            .with_identity(self.repo.git("commit-tree"))?
            .args([signing, "-p"]);
        let replacement = git
            .oids([&parent, &tree])
            .input(format!("{}\n", message.trim_end()))
            .oid()?;
        self.repo
            .move_branch(&self.branch, Some(&commit), &replacement)?;
        Ok(replacement)
    }
}
