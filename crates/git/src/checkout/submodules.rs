//! Keeping the commits that a run makes in submodules.

use std::os::unix::ffi::OsStrExt;

use ralph_model::Oid;

use super::Checkout;
use crate::disk;
use crate::error::{Error, Result};
use crate::path::GitPath;
use crate::repo::Repo;
use crate::repo::submodules::{Submodule, ref_for};

impl Checkout {
    /// Holds the commits that the snapshot `tree` names at the `changed` paths, and within those submodules.
    pub(crate) fn hold_submodule_commits(&mut self, tree: &Oid, changed: &[GitPath]) {
        let held = self
            .repo
            .submodules_within(tree, changed)
            .and_then(|submodules| {
                submodules
                    .iter()
                    .try_for_each(|submodule| self.hold(submodule, &submodule.commit))
            });
        // A damaged submodule must not keep the other work from being saved. Its worktree will not be removed.
        if let Err(error) = held {
            self.state
                .screened
                .notes
                .push(format!("Could not keep a submodule's commit: {error}"));
        }
    }

    /// Before a worktree is removed: keeps its submodules' edits, stashes and unpushed commits in the project.
    pub fn save_submodule_work(&mut self, message: &str) -> Result<()> {
        if !disk::exists(&self.repo.root.join(".gitmodules")) {
            return Ok(());
        }
        let stashed = self.stash_in_submodules(message)?;
        if !self.edits_in_submodules()?.is_empty() {
            return Err(Error::Submodule(format!(
                "cannot save the work in a submodule. {}",
                stashed.join(" ")
            )));
        }
        let tree = self.snapshot()?;
        for submodule in self.repo.submodules_within(&tree, &[GitPath::default()])? {
            if !disk::exists(&submodule.local) {
                continue;
            }
            let git = |words| self.repo.git_at(&submodule.local, words).text();
            let tips =
                git("rev-list --no-walk --ignore-missing --branches --glob=refs/ralph HEAD --")?;
            let stashes = git("rev-list --walk-reflogs --ignore-missing refs/stash --")?;
            for commit in tips.lines().chain(stashes.lines()).map(Oid::from) {
                if commit == submodule.commit || self.repo.is_unpushed(&submodule.local, &commit)? {
                    self.hold(&submodule, &commit)?;
                }
            }
        }
        Ok(())
    }

    /// Gives `commit` a ref in the project, and tells the operator if it is nowhere else.
    fn hold(&mut self, submodule: &Submodule, commit: &Oid) -> Result<()> {
        let repo = &self.repo;
        let Submodule {
            path,
            local,
            shared,
            ..
        } = submodule;
        let name = ref_for(commit);
        if repo.has_commit(shared, &name)? || !repo.has_commit(local, commit.as_str())? {
            return Ok(());
        }
        let is_unpushed = repo.is_unpushed(local, commit)?;
        if is_unpushed || local != shared {
            repo.transfer(local, shared, commit)?;
        }
        if is_unpushed {
            let subject = repo
                .git_at(local, "rev-list -1 --no-commit-header --format=%s")
                .oids([commit])
                .text()?;
            self.state.screened.notes.push(format!(
                "The submodule {path} has the commit {} ({}), which is not pushed. It is kept as {name}. Before you \
                 share work that needs it, push it: git --git-dir={} push origin {name}:refs/heads/ralph/{0}",
                commit.short(),
                ralph_model::text::line(&subject, 100),
                ralph_shell::quote(&shared.to_string_lossy()),
            ));
        }
        Ok(())
    }

    /// Takes the submodules from the snapshot `from` to `to`. One that stayed behind would look like work to the
    /// next snapshot, which would then undo the update; so that is an error.
    pub(crate) fn move_submodules(&mut self, from: &Oid, to: &Oid) -> Result<()> {
        let paths = self.repo.moved_submodules(from, to)?;
        let all_or_none = |repo: &Repo| {
            repo.update_submodules(to, &paths)
                .or_else(|error| repo.update_submodules(from, &paths).and(Err(error)))
        };
        if all_or_none(&self.repo).is_ok() {
            return Ok(());
        }
        let stashed =
            self.stash_in_submodules("Keep the edits that were in the way of an update")?;
        self.state.screened.notes.extend(stashed);
        all_or_none(&self.repo)
    }

    /// Takes back each inner submodule that the attempt has moved without a commit in the one around it, which no
    /// stash does. Returns a sentence if that fails.
    pub(crate) fn restore_inner_submodules(&mut self) -> Result<Option<String>> {
        let loose = self.edits_in_submodules()?;
        if loose.is_empty() {
            return Ok(None);
        }
        let tree = self.indexed_tree()?;
        let restored = self
            .repo
            .submodules_within(&tree, &[GitPath::default()])
            .and_then(|submodules| {
                submodules
                    .iter()
                    .filter(|it| loose.contains(&it.path.to_string()))
                    .try_for_each(|submodule| {
                        self.hold(
                            submodule,
                            &self
                                .repo
                                .git_within(&submodule.path, "rev-parse HEAD")
                                .oid()?,
                        )?;
                        self.repo.update(submodule)
                    })
            });
        Ok(restored.err().map(|error| {
            format!("The agent's changes to a submodule are still in the tree: {error}")
        }))
    }

    /// Puts the submodules back where the snapshot `tree` has them, after a command that may have moved them.
    pub fn restore_submodules(&mut self, tree: &Oid) -> Result<()> {
        let now = self.snapshot()?;
        self.move_submodules(&now, tree)?;
        self.snapshot().map(drop)
    }

    /// What `ls-files -o --directory` shows in each submodule. Git shows nothing of one that is not checked out.
    pub(crate) fn untracked_in_submodules(&self) -> Result<Vec<GitPath>> {
        let repo = &self.repo;
        let mut found = Vec::new();
        if !disk::exists(&repo.root.join(".gitmodules")) {
            return Ok(found);
        }
        for Submodule { path, .. } in
            repo.submodules_within(&self.index.write_tree()?, &[GitPath::default()])?
        {
            if repo.is_checked_out(&path) {
                let listed = self
                    .repo
                    .git_within(&path, "ls-files -z -o --directory --exclude-standard")
                    .paths()?;
                found.extend(listed.iter().map(|entry| path.join(entry.bytes())));
            } else {
                let entries = repo
                    .root
                    .join(&path)
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten();
                found.extend(entries.map(|entry| path.join(entry.file_name().as_bytes())));
            }
        }
        Ok(found)
    }
}
