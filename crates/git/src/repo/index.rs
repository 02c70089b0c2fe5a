//! Index files of Ralph's own, which leave the user's index alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::Repo;
use super::locks::{self, PATIENCE};
use super::trees::Entry;
use crate::command::Git;
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, joined};

#[derive(Clone)]
pub(crate) struct Index {
    repo: Repo,
    pub file: PathBuf,
}

impl Index {
    pub fn new(repo: &Repo, file: PathBuf) -> Self {
        Self {
            repo: repo.clone(),
            file,
        }
    }

    /// The one that the user's own git commands see.
    pub fn real(repo: &Repo) -> Self {
        Self::new(repo, repo.git_dir.join("index"))
    }

    pub fn git(&self, words: &'static str) -> Git {
        self.repo.git(words).env("GIT_INDEX_FILE", &self.file)
    }

    pub fn lock_file(&self) -> PathBuf {
        disk::with_suffix(&self.file, ".lock")
    }

    /// Outwaits the git child of a killed daemon, and clears up after a killed one.
    pub fn unlock(&self) -> Result<()> {
        locks::require_free(&self.repo, &self.lock_file(), PATIENCE * 12)
    }

    /// Makes this a copy of `other`, with all that it knows of the files on disk.
    pub fn copy_from(&self, other: &Self) -> Result<()> {
        self.unlock()?;
        if !disk::exists(&other.file) {
            return disk::remove(&self.file);
        }
        let draft = disk::with_suffix(&self.file, ".new");
        disk::remove(&draft)?;
        // Git replaces an index and never writes into one, so a link is as good as a copy.
        if fs::hard_link(&other.file, &draft).is_err() {
            copy_dated(&other.file, File::create(&draft).at(&draft)?).at(&draft)?;
        }
        fs::rename(&draft, &self.file).at(&self.file)?;
        // Renaming a link onto another link to the same file does nothing.
        disk::remove(&draft)
    }

    /// Makes this the real index, under git's own lock. False if a live process holds that.
    pub fn publish(&self) -> Result<bool> {
        let real = Self::real(&self.repo);
        let lock = real.lock_file();
        locks::clear(&self.repo, &lock, PATIENCE)?;
        let file = match File::create_new(&lock) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            other => other.at(&lock)?,
        };
        let written = copy_dated(&self.file, file).and_then(|()| fs::rename(&lock, &real.file));
        if written.is_err() {
            disk::remove(&lock)?;
        }
        written.map(|()| true).at(&real.file)
    }

    /// Makes it hold `treeish`. The files on disk are not touched.
    pub fn read(&self, treeish: &Oid) -> Result<()> {
        // Without `-i`, git refuses to change the entry of a file that it was told to skip and that has edits.
        self.git("read-tree -i --reset").oids([treeish]).run()
    }

    /// Notes which files are as it has them, so that no later scan reads them again.
    pub fn refresh(&self) -> Result<()> {
        self.git("update-index -q --unmerged --refresh")
            .answer()
            .map(drop)
    }

    /// Enters these files afresh, so that git compares their content the next time that it looks.
    pub fn forget_sizes(&self, paths: &[GitPath]) -> Result<()> {
        let entries = self.list("ls-files -z --stage", paths)?;
        self.git("update-index -z --index-info")
            .input(joined(&entries))
            .run()
    }

    /// Takes in these files as they are on disk, or their absence.
    pub fn add(&self, paths: &[GitPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git("update-index --add --remove --replace -z --stdin")
            .input(joined(paths))
            .run()
    }

    /// Sets or removes entries, whatever is on disk.
    pub fn set<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a GitPath, Option<&'a Entry>)>,
    ) -> Result<()> {
        let mut removed = Vec::new();
        let mut added = Vec::new();
        for (path, entry) in entries {
            match entry {
                None => removed.push(path),
                Some(Entry { mode, oid }) => {
                    added.extend(
                        [format!("{mode:o} {oid}\t").as_bytes(), path.bytes(), b"\0"].concat(),
                    );
                }
            }
        }
        if !removed.is_empty() {
            self.git("update-index --force-remove -z --stdin")
                .input(joined(removed))
                .run()?;
        }
        if !added.is_empty() {
            self.git("update-index --add --replace -z --index-info")
                .input(added)
                .run()?;
        }
        Ok(())
    }

    /// Runs a command that lists paths, for these files and folders only.
    pub fn list(&self, words: &'static str, within: &[GitPath]) -> Result<Vec<GitPath>> {
        const AT_ONCE: usize = 500;
        let mut listed = Vec::new();
        for some in within.chunks(AT_ONCE) {
            listed.extend(self.git(words).arg("--").args(some).paths()?);
        }
        Ok(listed)
    }

    pub fn write_tree(&self) -> Result<Oid> {
        self.git("write-tree")
            .oid()
            .inspect(|tree| self.repo.memo.note_tree(tree, tree))
    }

    /// The files that are marked as not to be looked for on disk.
    pub fn skipped(&self) -> Result<BTreeSet<GitPath>> {
        Ok(self.entries()?.0)
    }

    /// Those, and the others.
    pub fn entries(&self) -> Result<(BTreeSet<GitPath>, BTreeSet<GitPath>)> {
        let mut skipped = BTreeSet::new();
        let mut watched = BTreeSet::new();
        // Without the setting, git leaves out the marks of files that it finds on disk, and yet keeps them.
        for entry in self
            .git("-c sparse.expectFilesOutsideOfPatterns=true ls-files -z -t")
            .paths()?
        {
            match entry.bytes() {
                [b'S', b' ', path @ ..] => skipped.insert(GitPath::new(path)),
                [_, b' ', path @ ..] => watched.insert(GitPath::new(path)),
                _ => continue,
            };
        }
        Ok((skipped, watched))
    }

    pub fn watch(&self, paths: &[GitPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git("update-index --no-skip-worktree -z --stdin")
            .input(joined(paths))
            .run()
    }
}

/// Git distrusts what an index says of files as new as the index itself, so a copy must keep the date.
fn copy_dated(from: &Path, mut to: File) -> io::Result<()> {
    let mut from = File::open(from)?;
    io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?)
}
