//! What the gates can see in a working tree, although no checkpoint holds it.
//!
//! These *leftovers* are untracked files, empty folders, edits that git is told to skip, and new work that an
//! ignore rule hides. A fresh clone has none.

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
use crate::gitignore::{compile, covers};
use crate::path::{GitPath, names, tagged};
use crate::tool_output::is_tool_output;

#[derive(Default)]
pub struct Leftovers {
    /// Files, links and empty folders.
    untracked: BTreeSet<GitPath>,
    /// The outermost folders that hold some of `untracked`, and nothing that is tracked.
    folders: Vec<GitPath>,
    /// Tracked files that are not as the snapshot has them.
    edited: BTreeSet<GitPath>,
    /// None if the system would not watch all the leftovers.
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
    /// Returns what lies beside the last snapshot, and watches it from now on. The patterns in `copy` name files
    /// that every checkout is given, so those do not count. Starts two processes if there are no leftovers.
    pub fn leftovers(&mut self, copy: &[String]) -> Result<Leftovers> {
        let mut found = self.find_leftovers()?;
        if found.is_empty() {
            return Ok(found);
        }
        let setup_output = self.setup_output()?;
        let given = compile(&copy.join("\n"));
        let counts = |path: &GitPath| {
            !setup_output.contains(path) && !covers(&given, path, self.repo.is_folder(path))
        };
        found.untracked.retain(counts);
        found.edited.retain(counts);
        if !found.is_empty() {
            found.watch = Watch::start(&self.repo.root, found.paths()).ok();
        }
        Ok(found)
    }

    /// Records the leftovers of a new worktree as the output of `setup`, which a fresh clone can run too.
    pub fn record_setup_output(&self) -> Result<()> {
        let found = self.find_leftovers()?;
        disk::save(&self.setup_output_file(), &Vec::from_iter(found.paths()))
    }

    /// Records untracked files such as `.env` as part of the set-up, since every clone has its own. Returns those
    /// that are new.
    pub fn record_environment_files(&mut self, copy: &[String]) -> Result<Vec<String>> {
        let mut files = self.leftovers(copy)?.untracked;
        files.retain(is_environment_file);
        disk::save(&self.setup_output_file(), &(&self.setup_output()? | &files))?;
        Ok(names(&files))
    }

    fn setup_output(&self) -> Result<BTreeSet<GitPath>> {
        Ok(disk::load_if_present(&self.setup_output_file())?.unwrap_or_default())
    }

    fn setup_output_file(&self) -> PathBuf {
        self.state_dir.join("setup-output.json")
    }

    fn find_leftovers(&self) -> Result<Leftovers> {
        // Not `--exclude-standard`: an agent can add rules outside the tree. The user's were recorded.
        const LIST: &str = "ls-files -z -v -c -o --directory --exclude-per-directory=.gitignore";
        let listed = self.index.git(LIST).paths()?;
        let mut found = Leftovers {
            edited: self.hidden_edits(&self.flagged(&listed))?,
            ..Leftovers::default()
        };
        let others = tagged(&listed).filter_map(|(tag, path)| (tag == b'?').then_some(path));
        for entry in others.chain(self.untracked_in_submodules()?) {
            let folder = entry.as_folder();
            let within = self.leftovers_at(folder.clone().unwrap_or(entry));
            found.folders.extend(folder.filter(|_| !within.is_empty()));
            found.untracked.extend(within);
        }
        found.untracked.extend(self.hidden_work()?);
        Ok(found)
    }

    /// Returns the files and empty folders at or below the untracked `path`.
    fn leftovers_at(&self, path: GitPath) -> Vec<GitPath> {
        let mut found = Vec::new();
        let mut pending = vec![path];
        while let Some(path) = pending.pop() {
            let place = self.repo.file(&path);
            let is_folder = disk::is_folder(&place);
            if self.is_exempt(&path, is_folder) {
                continue;
            }
            if !is_folder {
                found.push(path);
            } else if !is_empty(&place) {
                pending.extend(self.repo.paths_of(&unignored_entries(&place)));
            } else if !self.ralphs_paths().iter().any(|ours| ours.is_within(&path)) {
                found.push(path);
            }
        }
        found
    }

    /// Whether `path` is Ralph's or git's, a tool's output, or ignored by a rule of the user's. A path that Ralph
    /// only leaves alone, such as a file that an undone attempt had hidden, is not exempt.
    fn is_exempt(&self, path: &GitPath, is_folder: bool) -> bool {
        self.is_guarded(path)
            || path.is_within(&GitPath::new(b".ralph/agent"))
            || path.file_name() == b".git"
            || is_tool_output(&self.repo.root, path)
            || self.state.ignored.is_under_pattern(path, is_folder)
    }
}

fn is_environment_file(path: &GitPath) -> bool {
    let name = path.file_name();
    name.ends_with(b".env") || name.starts_with(b".env.") || name == b".envrc"
}

fn is_empty(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut it| it.next().is_none())
}

/// Returns what is directly in `folder`, less what a `.gitignore` covers.
fn unignored_entries(folder: &Path) -> Vec<PathBuf> {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).parents(true).git_ignore(true);
    let entries = walk.max_depth(Some(1)).build().flatten();
    let inner = entries.filter(|entry| entry.depth() > 0);
    inner.map(ignore::DirEntry::into_path).collect()
}
