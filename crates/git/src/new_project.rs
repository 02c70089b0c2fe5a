//! Recognising a new project: an empty folder, or a scaffold as `cargo new` or `npm init` leaves it.
//!
//! Agents may not change untracked files, so a scaffold must be committed before they can work on it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use ralph_files::state_files;

use crate::disk;
use crate::error::Result;
use crate::gitignore::{compile, covers};
use crate::path::{GitPath, names};
use crate::repo::Repo;
use crate::tool_output::output_folders;

const INPUTS: &str = ".ralph project.vision.md project.architecture.md project.roadmap.json ralph.yml ralph.yaml \
                      prd.json progress.txt fix_plan.md ralph.md ralph.txt task.md task.txt prompt.md";

/// Patterns for what a hosting service puts into a first commit.
const BOILERPLATE: &str = "/.*\n/README*\n/LICENSE*\n/COPYING*";
const MANIFESTS: &str = "/Cargo.toml\n/package.json\n/deno.json\n/pyproject.toml\n/go.mod\n/pom.xml\n/build.gradle*\n\
                         /Gemfile\n/composer.json\n/mix.exs\n/pubspec.yaml\n/Package.swift\n/CMakeLists.txt\n/*.csproj";
/// Files that tend to hold secrets or one machine's settings.
const PRIVATE: &str =
    "*.env\n.env.*\n!.env.example\n.envrc\n.netrc\n.npmrc\n.pypirc\n*.local\n*.local.*\n.DS_Store";

/// Whether a file or folder of this name, in the project's root, is one that Ralph reads.
fn is_input(name: &OsStr) -> bool {
    INPUTS
        .split(' ')
        .any(|input| name.eq_ignore_ascii_case(input))
}

/// The untracked files of a project that has yet to be committed.
pub struct Scaffold(Vec<GitPath>);

impl Scaffold {
    pub fn files(&self) -> Vec<String> {
        names(&self.0)
    }

    /// Adds the files to the real index, which makes them uncommitted changes like any other.
    pub fn stage(&self, repo: &Repo) -> Result<()> {
        let index = repo.index();
        index.unlock()?;
        index.add(&self.0)
    }
}

impl Repo {
    /// Returns the scaffold, if the repository has no commit, or only boilerplate and an untracked manifest. `ours`
    /// are the run's own files and folders, which never count. Hidden files alone are no project.
    pub fn scaffold(&self, ours: &[PathBuf]) -> Result<Option<Scaffold>> {
        let [boilerplate, manifests, private] = [BOILERPLATE, MANIFESTS, PRIVATE].map(compile);
        let is_ours = |path: &GitPath| {
            let path: &Path = path.as_ref();
            path.iter().next().is_some_and(is_input)
                || state_files::include(path)
                || ours.iter().any(|ours| path.starts_with(ours))
        };
        let head = self.head()?;
        if let Some(head) = &head {
            let committed = self.git("ls-tree -r -z --name-only").oids([head]).paths()?;
            let is_boilerplate = |path| is_ours(path) || covers(&boilerplate, path, false);
            if !committed.iter().all(is_boilerplate) {
                return Ok(None);
            }
        }

        let mut files = self.index().unindexed()?.untracked;
        files.retain(|path| !is_ours(path) && !covers(&private, path, false));
        if files.is_empty() {
            return Ok(None);
        }
        let outputs = output_folders(&self.root, &files);
        let logs = disk::files_being_written(&self.root);
        let unfinished = self.unfinished_files()?;
        files.retain(|path| {
            !path.folders().any(|folder| outputs.contains(&folder))
                && !logs.contains(&self.file(path))
                && !unfinished.contains(path)
        });
        let is_project = files.iter().any(|path| match head {
            Some(_) => manifests.matched(path, false).is_ignore(),
            None => !path.bytes().starts_with(b"."),
        });
        Ok(is_project.then_some(Scaffold(files)))
    }
}

/// Whether `dir` holds nothing but Ralph's own inputs, so that Ralph may make it a repository unasked.
pub fn is_empty_folder(dir: &Path) -> bool {
    is_empty_but_for(dir, None)
}

/// Whether `dir` holds nothing but Ralph's own inputs and the file `request`.
pub fn is_empty_but_for(dir: &Path, request: Option<&Path>) -> bool {
    let request = request.and_then(|file| file.canonicalize().ok());
    let is_ours = |entry: fs::DirEntry| {
        is_input(&entry.file_name())
            || Some(entry.path()) == request
            || disk::files_being_written(dir).contains(&entry.path())
    };
    fs::read_dir(dir).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_ours)))
}
