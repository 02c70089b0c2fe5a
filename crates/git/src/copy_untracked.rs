//! Bringing files that git does not track, such as `.env`, from one working tree to another.

mod patterns;
mod search;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ralph_model::text;

use self::patterns::{INCLUDE_FILE, Patterns};
use self::search::{Item, MOST_BYTES, MOST_FILES};
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::{GitPath, names};
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::status::Survey;

/// The untracked files of a working tree that others need too.
pub struct Copies<'a> {
    from: &'a Repo,
    items: Vec<Item>,
    /// The files and folders that would pass the limits.
    too_large: Vec<GitPath>,
}

impl<'a> Copies<'a> {
    /// What `copy`, which is a list of patterns, and `.worktreeinclude` ask for. Starts no process if that is nothing.
    pub fn find(from: &'a Repo, copy: &[String]) -> Result<Self> {
        let included = patterns::read_include_file(&from.root)?;
        let mut copy = copy.to_vec();
        // A worktree passes the files on to its reviewers, so it needs the list too.
        copy.extend((!included.is_empty()).then(|| format!("/{INCLUDE_FILE}")));
        if copy.is_empty() {
            return Ok(Self {
                from,
                items: Vec::new(),
                too_large: Vec::new(),
            });
        }
        let Survey {
            untracked,
            ignored,
            repositories,
        } = Survey::of(&Index::real(from))?;
        // As in other tools, `.worktreeinclude` is about ignored files only.
        let mut found = search::search(
            &from.root,
            &Patterns::new(included.iter().chain(&copy)),
            &ignored,
        )?;
        found.extend(search::search(
            &from.root,
            &Patterns::new(&copy),
            &[untracked, repositories].concat(),
        )?);
        let (items, too_large) = search::within_limits(found);
        Ok(Self {
            from,
            items,
            too_large,
        })
    }

    /// The same, and what the hooks consist of.
    pub fn with_hooks(from: &'a Repo, copy: &[String]) -> Result<Self> {
        Self::find(from, &[copy, &from.hook_patterns()?].concat())
    }

    /// Refuses a pattern that leads out of the project. Returns a warning for each in `copy` that matches nothing.
    pub fn check(&self, copy: &[String]) -> Result<Vec<String>> {
        let root = &self.from.root;
        let included = patterns::read_include_file(root)?;
        let included = included
            .iter()
            .zip(1..)
            .map(|(pattern, line)| (pattern, format!("{INCLUDE_FILE}:{line}")));
        let mut all = copy
            .iter()
            .map(|pattern| (pattern, "`copy`".to_owned()))
            .chain(included);
        if let Some((pattern, place)) =
            all.find(|(pattern, _)| patterns::leads_outside(root, pattern))
        {
            return Err(Error::OutsideProject {
                place,
                pattern: text::line(pattern, 200),
            });
        }
        let found = || {
            self.items
                .iter()
                .flat_map(|item| &item.files)
                .chain(&self.too_large)
        };
        let is_unused = |pattern: &&String| {
            let alone = Patterns::new([*pattern]);
            !pattern.starts_with('!')
                && !found().any(|path| alone.wants(path, disk::is_folder(&root.join(path))))
        };
        let warning = |pattern: &String| {
            format!(
                "`copy` has {:?}, which matches no ignored or untracked file",
                text::line(pattern, 200)
            )
        };
        Ok(copy.iter().filter(is_unused).map(warning).collect())
    }

    /// A sentence that names what is left out for its size, if anything is.
    pub fn over_limit(&self) -> Option<String> {
        (!self.too_large.is_empty()).then(|| {
            format!(
                "cannot copy {} to worktrees and reviewers: the limit is {MOST_FILES} files and {} GiB in all. Leave it \
                 out with a `!` pattern in `copy`, and have `setup` make it or link to it",
                text::some_of(&names(&self.too_large)),
                MOST_BYTES >> 30
            )
        })
    }

    /// Every file, relative to the top of a working tree.
    pub fn files(&self) -> Vec<PathBuf> {
        self.items
            .iter()
            .flat_map(|item| &item.files)
            .map(|file| Path::new(file).to_owned())
            .collect()
    }

    /// Copies to a worktree, where they must outlast a power cut, the files and folders that it lacks.
    pub fn bring_to(&self, worktree: &Repo) -> Result<()> {
        disk::persist(&self.write(worktree)?)
    }

    /// Returns the files that it made. It overwrites nothing, follows no link, and leaves tracked paths to git.
    pub(crate) fn write(&self, to: &Repo) -> Result<Vec<PathBuf>> {
        let is_free = |path: &GitPath| {
            !disk::exists(&to.root.join(path)) && disk::obstacle_above(&to.root, path).is_none()
        };
        let lacking: Vec<_> = self
            .items
            .iter()
            .filter(|item| is_free(&item.path))
            .collect();
        if lacking.is_empty() {
            return Ok(Vec::new());
        }
        let tracked: BTreeSet<_> = to.git("ls-files -z").paths()?.into_iter().collect();
        let mut made = Vec::new();
        for file in lacking
            .iter()
            .flat_map(|item| &item.files)
            .filter(|file| !tracked.contains(*file))
        {
            let source = self.from.root.join(file);
            let copy = to.root.join(file);
            match self.copy(file, &copy) {
                // A program that is running may remove its files at any time.
                Err(_) if !disk::exists(&source) => {}
                copied => made.push(copied.map(|()| copy)?),
            }
        }
        Ok(made)
    }

    fn copy(&self, file: &GitPath, to: &Path) -> Result<()> {
        let source = self.from.root.join(file);
        disk::make_room(to)?;
        let Ok(target) = fs::read_link(&source) else {
            return fs::copy(&source, to).map(drop).at(&source);
        };
        let beside = Path::new(file).with_file_name(&target);
        // From another folder, a relative link out of the project would lead nowhere.
        match GitPath::inside(&self.from.root, &beside) {
            Some(_) => symlink(target, to),
            None => symlink(self.from.root.join(beside), to),
        }
        .at(to)
    }
}
