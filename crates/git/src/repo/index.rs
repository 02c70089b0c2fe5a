//! Index files: the real one, and Ralph's private ones that leave the real one alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::Repo;
use super::locks::{self, LOCK_TIMEOUT, Lock};
use super::trees::{Edit, TreeEntry};
use crate::command::Git;
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, joined, tagged};

pub const SKIP: &str = "update-index --skip-worktree -z --stdin";
pub const UNSKIP: &str = "update-index --no-skip-worktree -z --stdin";
pub const CHECK_OUT: &str = "checkout-index -f -u -z --stdin";

pub struct Index {
    repo: Repo,
    pub file: PathBuf,
}

impl Repo {
    /// Returns the real index, which the user's own git commands see.
    pub fn index(&self) -> Index {
        Index::new(self, self.git_dir.join("index"))
    }
}

impl Index {
    pub fn new(repo: &Repo, file: PathBuf) -> Self {
        let repo = repo.clone();
        Self { repo, file }
    }

    pub fn git(&self, words: &'static str) -> Git {
        self.repo.git(words).env("GIT_INDEX_FILE", &self.file)
    }

    fn lock_file(&self) -> PathBuf {
        self.file.with_added_extension("lock")
    }

    /// Waits for the git child of a killed daemon to finish, or removes the lock of one that was killed too.
    pub fn unlock(&self) -> Result<()> {
        locks::require_free(&self.repo, &self.lock_file(), LOCK_TIMEOUT * 12)
    }

    /// Makes this a copy of `other`, with all that it knows of the files on disk.
    pub fn copy_from(&self, other: &Self) -> Result<()> {
        self.unlock()?;
        if !disk::exists(&other.file) {
            return disk::remove(&self.file);
        }
        let draft = self.file.with_added_extension("new");
        disk::remove(&draft)?;
        // Git replaces an index and never writes into one, so a hard link serves as a copy.
        if fs::hard_link(&other.file, &draft).is_err() {
            copy_dated(&other.file, File::create(&draft).at(&draft)?).at(&draft)?;
        }
        fs::rename(&draft, &self.file).at(&self.file)?;
        // Renaming a link onto another link to the same file does nothing.
        disk::remove(&draft)
    }

    /// Makes this the real index, under git's own lock. Returns false if a live process holds that lock.
    pub fn publish(&self) -> Result<bool> {
        let real = self.repo.index();
        let lock = real.lock_file();
        locks::clear(&self.repo, &lock, LOCK_TIMEOUT)?;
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

    /// Makes the index hold `treeish`. The files on disk are not touched.
    pub fn read(&self, treeish: &Oid) -> Result<()> {
        // Without `-i`, git refuses to change the entry of a file that it was told to skip and that has edits.
        self.git("read-tree -i --reset").oids([treeish]).run()
    }

    /// Records which files match their entries, so that no later scan reads them again.
    pub fn refresh(&self) -> Result<()> {
        let git = self.git("update-index -q --unmerged --refresh");
        git.answer().map(drop)
    }

    /// Enters these files afresh, so that git compares their content the next time that it looks.
    pub fn forget_sizes(&self, paths: &[GitPath]) -> Result<()> {
        let entries = self.list("ls-files -z --stage", paths)?;
        self.run_on("update-index -z --index-info", &entries)
    }

    /// Records these files as they are on disk, or their absence.
    pub fn add(&self, paths: &[GitPath]) -> Result<()> {
        self.run_on("update-index --add --remove --replace -z --stdin", paths)
    }

    /// Runs a command that reads `paths` from its input, unless there are none.
    pub fn run_on(&self, words: &'static str, paths: &[GitPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git(words).input(joined(paths)).run()
    }

    /// Removes these entries, whatever is on disk.
    pub fn remove(&self, paths: &[GitPath]) -> Result<()> {
        self.run_on("update-index --force-remove -z --stdin", paths)
    }

    /// Gives each edit's path its new entry, or none, whatever is on disk.
    pub fn apply(&self, edits: &[Edit]) -> Result<()> {
        let mut removed = Vec::new();
        let mut added = Vec::new();
        for Edit { path, new, .. } in edits {
            match new {
                None => removed.push(path.clone()),
                Some(TreeEntry { mode, oid }) => {
                    let line = [format!("{mode:o} {oid}\t").as_bytes(), path.bytes()].concat();
                    added.push(GitPath::new(&line));
                }
            }
        }
        self.remove(&removed)?;
        self.run_on("update-index --add --replace -z --index-info", &added)
    }

    /// Returns the index's files at or under `paths`.
    pub fn tracked(&self, paths: &[GitPath]) -> Result<BTreeSet<GitPath>> {
        Ok(self.list("ls-files -z", paths)?.into_iter().collect())
    }

    /// Returns the index's files that differ on disk.
    pub fn modified(&self) -> Result<BTreeSet<GitPath>> {
        Ok(self.git("ls-files -z -m").paths()?.into_iter().collect())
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
        let tree = self.git("write-tree").oid()?;
        self.repo.objects.remember_tree(&tree, &tree);
        Ok(tree)
    }

    /// Returns the files that are marked `--skip-worktree`.
    pub fn skipped(&self) -> Result<BTreeSet<GitPath>> {
        Ok(self.skipped_and_watched()?.0)
    }

    /// Returns the files that are marked `--skip-worktree`, and the others.
    pub fn skipped_and_watched(&self) -> Result<(BTreeSet<GitPath>, BTreeSet<GitPath>)> {
        let mut skipped = BTreeSet::new();
        let mut watched = BTreeSet::new();
        // Without the setting, git leaves out the marks of files that it finds on disk, and yet keeps them.
        let git = self.git("-c sparse.expectFilesOutsideOfPatterns=true ls-files -z -t");
        for (tag, path) in tagged(&git.paths()?) {
            match tag {
                b'S' => skipped.insert(path),
                _ => watched.insert(path),
            };
        }
        Ok((skipped, watched))
    }

    /// Whether a live process holds the index's lock. A stale lock is removed.
    pub fn is_locked(&self) -> Result<bool> {
        Ok(locks::clear(&self.repo, &self.lock_file(), LOCK_TIMEOUT)? == Lock::Held)
    }

    /// Writes these files to disk as the index has them, so that they outlast a power cut and count as newer.
    pub fn check_out(&self, paths: &[GitPath]) -> Result<()> {
        let files = self.repo.files(paths);
        let write = || self.run_on(CHECK_OUT, paths);
        disk::rewrite(&files, write)?;
        disk::persist(&files)
    }
}

/// Copies an index with its date, since git distrusts the entries of files that are as new as the index.
pub fn copy_dated(from: &Path, mut to: File) -> io::Result<()> {
    let mut from = File::open(from)?;
    io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?)
}
