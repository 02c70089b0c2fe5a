//! Copying files that git does not track, such as `.env`, from one working tree to another.

mod patterns;
mod search;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ralph_model::text;

use self::patterns::INCLUDE_FILE;
pub(crate) use self::patterns::Patterns;
use self::search::{MAX_BYTES, MAX_FILES, Match};
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::{GitPath, summary};
use crate::repo::Repo;

/// The untracked files of a working tree that other working trees need too.
pub struct Copies<'a> {
    from: &'a Repo,
    patterns: Patterns,
    items: Vec<Match>,
    /// The files and folders that would exceed the limits.
    too_large: Vec<GitPath>,
}

impl<'a> Copies<'a> {
    /// Finds what the patterns in `copy` and `.worktreeinclude` ask for. Starts no process if there are none.
    pub fn find(from: &'a Repo, copy: &[String]) -> Result<Self> {
        let included = patterns::read_include_file(&from.root)?;
        let mut copy = copy.to_vec();
        // A worktree passes the files on to its reviewers, so it needs the list too.
        copy.extend((!included.is_empty()).then(|| format!("/{INCLUDE_FILE}")));
        let patterns = Patterns::new(included.iter().chain(&copy));
        let mut found = Vec::new();
        if !copy.is_empty() {
            let unindexed = from.index().unindexed()?;
            // As in other tools, `.worktreeinclude` is about ignored files only.
            found = search::search(&from.root, &patterns, &unindexed.ignored)?;
            let unignored = [unindexed.untracked, unindexed.repositories].concat();
            found.extend(search::search(
                &from.root,
                &Patterns::new(&copy),
                &unignored,
            )?);
        }
        let (items, too_large) = search::within_limits(found);
        Ok(Self {
            from,
            patterns,
            items,
            too_large,
        })
    }

    /// Finds what [`Self::find`] does, and the files that the git hooks consist of.
    pub fn with_hooks(from: &'a Repo, copy: &[String]) -> Result<Self> {
        Self::find(from, &[copy, &from.hook_patterns()?].concat())
    }

    /// Refuses a pattern that leads out of the project. Returns a warning for each in `copy` that matches nothing.
    pub fn check(&self, copy: &[String]) -> Result<Vec<String>> {
        let root = &self.from.root;
        let included = patterns::read_include_file(root)?;
        let require_inside = |pattern: &str, place: String| {
            if !patterns::leads_outside(root, pattern) {
                return Ok(());
            }
            let pattern = text::line(pattern, 200);
            Err(Error::OutsideProject { place, pattern })
        };
        for pattern in copy {
            require_inside(pattern, "`copy`".to_owned())?;
        }
        for (pattern, line) in included.iter().zip(1..) {
            require_inside(pattern, format!("{INCLUDE_FILE}:{line}"))?;
        }
        let found = || self.paths().chain(&self.too_large);
        let is_unused = |pattern: &&String| {
            let alone = Patterns::new([*pattern]);
            !pattern.starts_with('!')
                && !found().any(|path| alone.matches(path, self.from.is_folder(path)))
        };
        let warning = |pattern: &String| {
            let pattern = text::line(pattern, 200);
            format!("`copy` has {pattern:?}, which matches no ignored or untracked file")
        };
        Ok(copy.iter().filter(is_unused).map(warning).collect())
    }

    /// Returns a sentence that names what is left out for its size, if anything is.
    pub fn over_limit(&self) -> Option<String> {
        (!self.too_large.is_empty()).then(|| {
            format!(
                "cannot copy {} to worktrees and reviewers: the limit is {MAX_FILES} files and {} GiB in all. Leave it \
                 out with a `!` pattern in `copy`, and have `setup` make it or link to it",
                summary(&self.too_large),
                MAX_BYTES >> 30
            )
        })
    }

    /// Returns every file, relative to the top of a working tree.
    pub fn files(&self) -> Vec<PathBuf> {
        self.paths().map(PathBuf::from).collect()
    }

    /// Returns the files that the patterns ask for, without the list of patterns itself.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let mut files = self.files();
        files.retain(|file| file != Path::new(INCLUDE_FILE));
        files
    }

    pub(crate) fn patterns(&self) -> &Patterns {
        &self.patterns
    }

    pub(crate) fn too_large(&self) -> impl Iterator<Item = &GitPath> {
        self.too_large.iter()
    }

    fn paths(&self) -> impl Iterator<Item = &GitPath> {
        self.items.iter().flat_map(|item| &item.files)
    }

    /// Copies to a worktree the files and folders that it lacks, so that they outlast a power cut.
    pub fn copy_to(&self, worktree: &Repo) -> Result<()> {
        let is_free = |item: &&Match| worktree.occupant(&item.path).is_none();
        let lacking = self.items.iter().filter(is_free);
        disk::persist(&self.write(lacking.flat_map(|item| &item.files).collect(), worktree)?)
    }

    /// Copies to a throwaway clone each file that it lacks, even in a folder that it has.
    pub(crate) fn complete(&self, clone: &Repo) -> Result<()> {
        let lacking = self.paths().filter(|file| clone.occupant(file).is_none());
        self.write(lacking.collect(), clone).map(drop)
    }

    /// Copies the `lacking` files, which nothing is in the way of, and returns those that it made. It skips tracked
    /// paths.
    fn write(&self, lacking: Vec<&GitPath>, to: &Repo) -> Result<Vec<PathBuf>> {
        if lacking.is_empty() {
            return Ok(Vec::new());
        }
        let tracked = BTreeSet::from_iter(to.git("ls-files -z").paths()?);
        let mut made = Vec::new();
        for file in lacking.into_iter().filter(|file| !tracked.contains(*file)) {
            let copy = to.file(file);
            match self.copy(file, &copy) {
                // A program that is running may remove its files at any time.
                Err(_) if !self.from.exists(file) => {}
                copied => made.push(copied.map(|()| copy)?),
            }
        }
        Ok(made)
    }

    fn copy(&self, file: &GitPath, to: &Path) -> Result<()> {
        let source = self.from.file(file);
        disk::make_room(to)?;
        let Ok(target) = fs::read_link(&source) else {
            return fs::copy(&source, to).map(drop).at(&source);
        };
        let beside = Path::new(file).with_file_name(&target);
        // From another folder, a relative link out of the project would lead nowhere.
        match self.from.path_of(&beside) {
            Some(_) => symlink(target, to),
            None => symlink(self.from.file(beside), to),
        }
        .at(to)
    }
}
