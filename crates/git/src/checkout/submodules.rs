//! Keeping the commits that a run makes in submodules.

use ralph_model::{Oid, text};

use super::Checkout;
use crate::disk;
use crate::error::{Error, Result};
use crate::path::GitPath;
use crate::repo::Repo;
use crate::repo::submodules::{Submodule, ref_for};

impl Checkout {
    /// Keeps the commits that the snapshot `tree` names at the `changed` paths, and within those submodules.
    pub(super) fn keep_submodule_commits(&mut self, tree: &Oid, changed: &[GitPath]) {
        let found = self.repo.submodules_within(tree, changed);
        let kept = found.and_then(|all| {
            all.iter()
                .try_for_each(|it| self.keep_commit(it, &it.commit))
        });
        // A damaged submodule must not keep the other work from being saved. Its worktree will not be removed.
        if let Err(error) = kept {
            let note = format!("Could not keep a submodule's commit: {error}");
            self.notes.push(note);
        }
    }

    /// Keeps the submodules' edits, stashes and unpushed commits in the project, before a worktree is removed.
    pub fn save_submodule_work(&mut self, message: &str) -> Result<()> {
        if !self.repo.has_submodules() {
            return Ok(());
        }
        let stashed = self.stash_in_submodules(message)?;
        if !self.edits_in_submodules()?.is_empty() {
            let problem = format!("cannot save the work in a submodule. {}", stashed.join(" "));
            return Err(Error::Submodule(problem));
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
                    self.keep_commit(&submodule, &commit)?;
                }
            }
        }
        Ok(())
    }

    /// Gives `commit` a ref in the project, and adds a note if the commit is not pushed.
    fn keep_commit(&mut self, submodule: &Submodule, commit: &Oid) -> Result<()> {
        let repo = &self.repo;
        let Submodule { local, shared, .. } = submodule;
        let name = ref_for(commit);
        if repo.has_commit(shared, &name)? || !repo.has_commit(local, commit.as_str())? {
            return Ok(());
        }
        let is_unpushed = repo.is_unpushed(local, commit)?;
        if is_unpushed || local != shared {
            repo.transfer(local, shared, commit)?;
        }
        if is_unpushed {
            let git = repo.git_at(local, "rev-list -1 --no-commit-header --format=%s");
            let subject = git.oids([commit]).text()?;
            let path = &submodule.path;
            self.notes.push(format!(
                "The submodule {path} has the commit {} ({}), which is not pushed. It is kept as {name}. Before you \
                 share work that needs it, push it: git --git-dir={} push origin {name}:refs/heads/ralph/{0}",
                commit.short(),
                text::line(&subject, 100),
                ralph_shell::quote(&shared.to_string_lossy()),
            ));
        }
        Ok(())
    }

    /// Moves the submodules from the snapshot `from` to `to`, or fails. One that stayed behind would look like work
    /// to the next snapshot, which would then undo the update.
    pub(super) fn move_submodules(&mut self, from: &Oid, to: &Oid) -> Result<()> {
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
        self.notes.extend(stashed);
        all_or_none(&self.repo)
    }

    /// Puts back each inner submodule that the attempt has moved without a commit in the one around it, which no
    /// stash does. Returns a note if that fails.
    pub(super) fn restore_inner_submodules(&mut self) -> Result<Option<String>> {
        let edited = self.edits_in_submodules()?;
        if edited.is_empty() {
            return Ok(None);
        }
        let tree = self.indexed_tree()?;
        let mut restore = || -> Result<()> {
            for submodule in self.repo.submodules_within(&tree, &[GitPath::default()])? {
                if edited.contains(&submodule.path.to_string()) {
                    let head = self.repo.git_within(&submodule.path, "rev-parse HEAD");
                    self.keep_commit(&submodule, &head.oid()?)?;
                    self.repo.update_submodule(&submodule)?;
                }
            }
            Ok(())
        };
        Ok(restore().err().map(|error| {
            format!("The agent's changes to a submodule are still in the tree: {error}")
        }))
    }

    /// Puts the submodules back where the snapshot `tree` has them, after a command that may have moved them.
    pub fn restore_submodules(&mut self, tree: &Oid) -> Result<()> {
        let now = self.snapshot()?;
        self.move_submodules(&now, tree)?;
        self.snapshot().map(drop)
    }

    /// Returns what `ls-files -o --directory` shows in each submodule, or every entry of one that is not checked out.
    pub(super) fn untracked_in_submodules(&self) -> Result<Vec<GitPath>> {
        let repo = &self.repo;
        let mut found = Vec::new();
        if !repo.has_submodules() {
            return Ok(found);
        }
        let tree = self.index.write_tree()?;
        for Submodule { path, .. } in repo.submodules_within(&tree, &[GitPath::default()])? {
            if repo.is_checked_out(&path) {
                let git = repo.git_within(&path, "ls-files -z -o --directory --exclude-standard");
                found.extend(git.paths()?.iter().map(|entry| path.join(entry.bytes())));
            } else if let Ok(entries) = repo.file(&path).read_dir() {
                let names = entries.flatten().map(|entry| entry.file_name());
                found.extend(names.map(|name| path.join(name.as_encoded_bytes())));
            }
        }
        Ok(found)
    }
}
