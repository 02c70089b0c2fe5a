//! What the gates can see in a working tree, although no checkpoint holds it.
//!
//! These *leftovers* are untracked files, empty folders, edits that git is told to skip, and new work that an ignore
//! rule hides. A fresh clone has none.

mod ignored_sources;
mod replica;
mod used_by_gates;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use self::used_by_gates::Watch;
use super::Checkout;
use crate::disk;
use crate::error::Result;
use crate::gitignore::compile;
use crate::path::{GitPath, names};
use crate::tool_output::{is_byproduct_folder, is_installed_packages};

#[derive(Default)]
pub struct Leftovers {
    /// Files, links and empty folders.
    untracked: BTreeSet<GitPath>,
    /// The outermost folders that hold some of those, and nothing that is tracked.
    folders: Vec<GitPath>,
    /// Tracked files that are not as the snapshot has them.
    edited: BTreeSet<GitPath>,
    /// None if the system would not watch them all.
    watch: Option<Watch>,
}

impl Leftovers {
    pub fn is_empty(&self) -> bool {
        self.untracked.is_empty() && self.edited.is_empty()
    }

    fn paths(&self) -> impl Iterator<Item = &GitPath> {
        self.edited.iter().chain(&self.untracked)
    }
}

impl Checkout {
    /// What lies beside the last snapshot, watched from now on. The patterns in `copy` name files that every
    /// checkout is meant to be given, so those do not count. Two processes if there are none.
    pub fn leftovers(&mut self, copy: &[String]) -> Result<Leftovers> {
        let mut found = self.find_leftovers()?;
        if found.is_empty() {
            return Ok(found);
        }
        let set_up = self.set_up()?;
        let given = compile(&copy.join("\n"));
        let counts = |path: &GitPath| {
            let is_folder = disk::is_folder(&self.repo.root.join(path));
            !set_up.contains(path)
                && !given
                    .matched_path_or_any_parents(path, is_folder)
                    .is_ignore()
        };
        found.untracked.retain(counts);
        found.edited.retain(counts);
        found.watch = (!found.is_empty())
            .then(|| Watch::start(&self.repo.root, found.paths()).ok())
            .flatten();
        Ok(found)
    }

    /// Takes the leftovers of a new worktree to be the output of `setup`, which a fresh clone can run too.
    pub fn note_setup_output(&self) -> Result<()> {
        disk::save(
            &self.setup_output_file(),
            &Vec::from_iter(self.find_leftovers()?.paths()),
        )
    }

    /// Takes the untracked files such as `.env` to be part of the set-up, which every clone has its own of, and
    /// names them. None is named twice.
    pub fn note_environment_files(&mut self, copy: &[String]) -> Result<Vec<String>> {
        let mut files = self.leftovers(copy)?.untracked;
        files.retain(is_environment_file);
        disk::save(
            &self.setup_output_file(),
            &Vec::from_iter(self.set_up()?.union(&files)),
        )?;
        Ok(names(&files))
    }

    fn set_up(&self) -> Result<BTreeSet<GitPath>> {
        let file = self.setup_output_file();
        if disk::exists(&file) {
            disk::load(&file)
        } else {
            Ok(BTreeSet::new())
        }
    }

    fn setup_output_file(&self) -> PathBuf {
        self.state_dir.join("setup-output.json")
    }

    fn find_leftovers(&self) -> Result<Leftovers> {
        // Not `--exclude-standard`: an agent can add rules outside the tree. A person's were noted.
        let git = self
            .index
            .git("ls-files -z -v -c -o --directory --exclude-per-directory=.gitignore");
        let listed = git.paths()?;
        let mut found = Leftovers {
            edited: self.hidden_edits(&self.flagged(&listed))?,
            ..Leftovers::default()
        };
        let others = listed
            .iter()
            .filter_map(|entry| entry.bytes().strip_prefix(b"? "))
            .map(GitPath::new);
        for entry in others.chain(self.untracked_in_submodules()?) {
            let path = GitPath::new(entry.bytes().strip_suffix(b"/").unwrap_or(entry.bytes()));
            let within = self.leftovers_at(&path);
            if !within.is_empty() && path != entry {
                found.folders.push(path);
            }
            found.untracked.extend(within);
        }
        found.untracked.extend(self.hidden_work()?);
        Ok(found)
    }

    /// The files and empty folders at or below the untracked `path`.
    fn leftovers_at(&self, path: &GitPath) -> Vec<GitPath> {
        let root = &self.repo.root;
        let mut found = Vec::new();
        let mut pending = vec![path.clone()];
        while let Some(path) = pending.pop() {
            let place = root.join(&path);
            let is_folder = disk::is_folder(&place);
            if self.is_exempt(&path, is_folder) {
                continue;
            }
            if !is_folder {
                found.push(path);
            } else if !is_empty(&place) {
                pending.extend(
                    unignored_entries(&place).filter_map(|entry| GitPath::inside(root, &entry)),
                );
            } else if !self.kept_apart().iter().any(|ours| ours.is_within(&path)) {
                found.push(path);
            }
        }
        found
    }

    /// Whether `path` is Ralph's or git's, a tool's byproduct, or ignored by a rule that a person had. What Ralph
    /// only leaves alone, such as a file that an undone attempt had hidden, is not exempt.
    fn is_exempt(&self, path: &GitPath, is_folder: bool) -> bool {
        let place = self.repo.root.join(path);
        let ignored = &self.state.ignored;
        self.is_guarded(path)
            || path.is_within(&GitPath::new(b".ralph/agent"))
            || place.ends_with(".git")
            || is_byproduct_folder(&place)
            || is_installed_packages(path)
            || ignored.matches(path, is_folder)
            || path
                .folders()
                .any(|folder| ignored.matches(&GitPath::new(folder), true))
    }
}

fn is_environment_file(path: &GitPath) -> bool {
    let name = path
        .bytes()
        .rsplit(|&byte| byte == b'/')
        .next()
        .unwrap_or_default();
    name.ends_with(b".env") || name.starts_with(b".env.") || name == b".envrc"
}

fn is_empty(folder: &Path) -> bool {
    folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_none())
}

/// What is directly in `folder`, less what a `.gitignore` covers.
fn unignored_entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false)
        .parents(true)
        .git_ignore(true)
        .max_depth(Some(1));
    walk.build()
        .flatten()
        .filter(|entry| entry.depth() > 0)
        .map(ignore::DirEntry::into_path)
}
