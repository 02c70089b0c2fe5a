//! Checkpoints. They are staged in an index of their own, so one that is refused leaves no trace.

mod remove_user_files;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use ralph_model::Oid;

use super::Checkout;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::GitPath;
use crate::repo::index::Index;
use crate::repo::locks;
use crate::repo::reflog::OWN_ACTION;
use crate::repo::trees::commit_message;

impl Checkout {
    /// Readies the last snapshot, with these guarded files as they are on disk, and returns the tree.
    pub fn stage(&mut self, with: &[PathBuf]) -> Result<Oid> {
        self.known.staged = None;
        let parent = self.require_branch()?;
        locks::clear_stale(&self.repo, &self.branch)?;
        if self.known.tree.is_none() || self.known.commit.is_some() {
            self.snapshot()?;
        }
        let mut files = self.committable(with)?;
        self.withhold_undecodable(&mut files)?;
        let staging = self.staging_index();
        staging.copy_from(&self.index)?;
        staging.add(&files)?;
        let tree = if files.is_empty() {
            self.indexed_tree()?
        } else {
            staging.write_tree()?
        };
        self.known.staged = Some((parent, tree.clone()));
        Ok(tree)
    }

    /// The arguments and extra variables of the `git commit` that commits what is staged. The caller runs
    /// it in the working tree, contained, since it runs the user's hooks.
    pub fn commit_command(&self, message: &str) -> Result<CommitCommand> {
        self.git_commit(message, &[])
    }

    /// The same for one that runs every hook that can refuse, and then fails to sign, so it commits nothing.
    pub fn rehearsal_command(&self, message: &str) -> Result<CommitCommand> {
        self.git_commit(
            message,
            &[
                "commit.gpgSign=true",
                "gpg.format=openpgp",
                "gpg.program=false",
            ],
        )
    }

    fn git_commit(&self, message: &str, settings: &[&str]) -> Result<CommitCommand> {
        self.require_branch()?;
        let file = self.state_dir.join("message");
        fs::write(&file, commit_message(message)).at(&file)?;

        let program = &self.repo.program;
        let mut argv: Vec<OsString> = vec![program.path.clone().into()];
        argv.extend(
            program
                .settings()
                .flat_map(|setting| ["-c".into(), setting.into()]),
        );
        // The reflog must show that this commit is Ralph's, although it has the user's identity.
        argv.extend(["-c", "core.logAllRefUpdates=true"].map(OsString::from));
        argv.extend(
            settings
                .iter()
                .flat_map(|setting| ["-c".into(), setting.into()]),
        );
        if let Some(folder) = self.repo.borrowed_hooks()? {
            argv.extend([
                "-c".into(),
                OsString::from_iter(["core.hooksPath=".as_ref(), folder.as_os_str()]),
            ]);
        }
        let options = [
            "-q",
            "--allow-empty",
            "--allow-empty-message",
            "--cleanup=whitespace",
            "--no-status",
            "-F",
        ];
        argv.extend(
            ["commit"]
                .into_iter()
                .chain(options)
                .map(OsString::from)
                .chain([file.into()]),
        );

        let index = self.staging_index().file;
        let index = index
            .to_str()
            .ok_or(std::io::Error::other(
                "the path is not UTF-8; move RALPH_HOME",
            ))
            .at(&index)?;
        let mut env = self.repo.missing_identity()?;
        env.extend(
            [
                ("GIT_INDEX_FILE", index),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_REFLOG_ACTION", OWN_ACTION),
            ]
            .map(|(k, v)| (k.into(), v.into())),
        );
        Ok((argv, env))
    }

    /// Whether only `git commit` will do, because there are hooks to run or a signature to make.
    pub fn needs_git_commit(&self) -> bool {
        self.has_hooks() || self.repo.signs_commits().unwrap_or(true)
    }

    /// Commits the staged `tree` without that, which spares a shim and a look at every file.
    pub fn commit_staged(&mut self, tree: &Oid, message: &str) -> Result<()> {
        let parent = self.require_branch()?;
        self.recheck_refs()?;
        let commit = self
            .repo
            .commit_tree(tree, std::slice::from_ref(&parent), message)?;
        self.repo.move_branch(&self.branch, Some(&parent), &commit)
    }

    /// Brings the indexes along once the commit is made. Returns it and its tree, which a hook may have changed.
    pub fn finish_commit(&mut self) -> Result<(Oid, Oid)> {
        let commit = self.without_personal(self.require_branch()?)?;
        let staged = self
            .known
            .staged
            .take()
            .filter(|(parent, _)| *parent != commit && !self.has_hooks());
        self.accept(&commit, staged.map(|(_, tree)| tree))?;
        Ok((commit, self.indexed_tree()?))
    }

    /// Takes the branch and the indexes back to `base`. The files stay as they are.
    pub fn uncommit(&mut self, base: &Oid) -> Result<()> {
        self.known.staged = None;
        locks::clear_stale(&self.repo, &self.branch)?;
        match self.require_branch() {
            Ok(head) if head == *base || self.repo.parent_of(&head)?.as_ref() == Some(base) => {
                self.repo.move_branch(&self.branch, Some(&head), base)?;
                self.settle(base)
            }
            // More has happened than the one commit.
            _ => self.repair(base, "during-commit").map(drop),
        }
    }

    /// Whether a commit runs any of the user's code. True if that cannot be told.
    pub fn has_hooks(&self) -> bool {
        self.repo.has_hooks().unwrap_or(true)
    }

    /// Commits the work and these guarded files without hooks. With nothing to commit, returns `HEAD`.
    pub fn commit_all(&mut self, message: &str, with: &[PathBuf]) -> Result<Oid> {
        self.snapshot()?;
        let tree = self.stage(with)?;
        self.known.staged = None;
        let mut commit = self.require_branch()?;
        if tree != self.repo.tree_of(&commit)? {
            let parent = commit;
            commit = self
                .repo
                .commit_tree(&tree, std::slice::from_ref(&parent), message)?;
            self.repo
                .move_branch(&self.branch, Some(&parent), &commit)?;
        }
        self.accept(&commit, Some(tree))?;
        Ok(commit)
    }

    /// Settles on a new commit. `staged` is its tree, if the staging index is known to hold just that.
    fn accept(&mut self, commit: &Oid, staged: Option<Oid>) -> Result<()> {
        if let Some(tree) = staged {
            self.index.copy_from(&self.staging_index())?;
            self.repo.memo.note_tree(commit, &tree);
            self.known.tree = Some(tree);
            self.known.commit = Some(commit.clone());
        }
        self.settle(commit)
    }

    fn staging_index(&self) -> Index {
        Index::new(&self.repo, self.state_dir.join("staging-index"))
    }

    /// The branch's commit, if a plain commit can be made on it.
    pub(crate) fn require_branch(&self) -> Result<Oid> {
        self.repo.require_no_operation()?;
        let head = if self.is_on_branch()? {
            self.repo.tip(&self.branch)?
        } else {
            None
        };
        head.ok_or_else(|| Error::OffBranch(self.branch.clone()))
    }

    /// The files in `with` that are tracked or not ignored. Git is asked about each only once.
    fn committable(&mut self, with: &[PathBuf]) -> Result<Vec<GitPath>> {
        let root = &self.repo.root;
        let paths = with.iter().filter_map(|path| GitPath::inside(root, path));
        let (mut files, unknown): (Vec<_>, Vec<_>) =
            paths.partition(|path| self.known.committable.contains_key(path));
        files.retain(|path| self.known.committable.get(path) == Some(&true));

        for entry in self
            .index
            .list("ls-files -z -t -c -o --exclude-standard", &unknown)?
        {
            match entry.bytes() {
                [.., b'/'] => {}
                [b'?', b' ', path @ ..] if self.state.ignored.covers(&GitPath::new(path)) => {}
                // Outside a sparse checkout's cone, which is no deletion.
                [b'S', b' ', path @ ..] if !disk::exists(&root.join(GitPath::new(path))) => {}
                [_, b' ', path @ ..] => files.push(GitPath::new(path)),
                _ => {}
            }
        }
        for path in unknown {
            if disk::metadata(&root.join(&path)).is_some_and(|meta| !meta.is_dir()) {
                let is_committable = files.contains(&path);
                self.known.committable.insert(path, is_committable);
            }
        }
        files.retain(|path| !self.is_beyond_git(path));
        Ok(files)
    }
}

/// Arguments, and the variables to add to the operator's.
pub type CommitCommand = (Vec<OsString>, Vec<(String, String)>);
