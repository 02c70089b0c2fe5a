//! Taking the user's files out of a commit that a hook has added them to, as `git add -A` does.

use ralph_model::Oid;

use crate::checkout::Checkout;
use crate::error::Result;
use crate::repo::trees::Edit;

impl Checkout {
    /// Replaces `commit`, which is the branch's tip, with one that adds none of the user's files. Returns the new tip.
    pub(super) fn without_user_files(&mut self, commit: Oid) -> Result<Oid> {
        if !self.has_hooks() {
            return Ok(commit);
        }
        let repo = &self.repo;
        let Some(parent) = repo.parent_of(&commit)? else {
            return Ok(commit);
        };
        let mut removals = Vec::new();
        for Edit { path, old, new } in repo.edits(&parent, &commit)? {
            // A user's file that has no copy counts as ignored. One that git ignores too was added on purpose.
            if old.is_none()
                && (self.is_user_file(&path)
                    || self.state.ignored.has_recorded(&path) && !repo.ignores(path.as_ref())?)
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
        let git = repo.git("rev-list -1 --no-commit-header --format=%B");
        let message = format!("{}\n", git.oids([&commit]).text()?.trim_end());
        let git = repo.git_with_identity(match repo.signs_commits()? {
            true => "commit-tree --gpg-sign -p",
            false => "commit-tree --no-gpg-sign -p",
        })?;
        let replacement = git.oids([&parent, &tree]).input(message).oid()?;
        self.branch.move_to(Some(&commit), &replacement)?;
        Ok(replacement)
    }
}
