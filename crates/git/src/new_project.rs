//! A project that has yet to be committed, as `cargo new` or `npm init` leaves it. Agents may not change untracked
//! files, so they could not work on it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use ralph_files::state_files;

use crate::disk;
use crate::error::Result;
use crate::gitignore::compile;
use crate::path::{GitPath, names};
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::status::Survey;
use crate::tool_output::{is_byproduct_folder, is_installed_packages};

const INPUTS: [&str; 14] = [
    ".ralph",
    "project.vision.md",
    "project.architecture.md",
    "project.roadmap.json",
    "ralph.yml",
    "ralph.yaml",
    "prd.json",
    "progress.txt",
    "fix_plan.md",
    "ralph.md",
    "ralph.txt",
    "task.md",
    "task.txt",
    "prompt.md",
];

/// What a hosting service puts into a first commit, as in `.gitignore`.
const BOILERPLATE: &str = "/.*\n/README*\n/LICENSE*\n/COPYING*";
const MANIFESTS: &str = "/Cargo.toml\n/package.json\n/deno.json\n/pyproject.toml\n/go.mod\n/pom.xml\n/build.gradle*\n\
                         /Gemfile\n/composer.json\n/mix.exs\n/pubspec.yaml\n/Package.swift\n/CMakeLists.txt\n/*.csproj";
/// Files that tend to hold secrets or one machine's settings.
const PRIVATE: &str =
    "*.env\n.env.*\n!.env.example\n.envrc\n.netrc\n.npmrc\n.pypirc\n*.local\n*.local.*\n.DS_Store";

/// Whether a file or folder of this name, in the project's root, is one that Ralph reads.
pub(crate) fn is_input(name: &OsStr) -> bool {
    INPUTS.iter().any(|input| name.eq_ignore_ascii_case(input))
}

/// The untracked files that make up such a project.
pub struct Scaffold(Vec<GitPath>);

impl Scaffold {
    pub fn files(&self) -> Vec<String> {
        names(&self.0)
    }

    /// Adds them to the user's index, which makes them uncommitted changes like any other.
    pub fn stage(&self, repo: &Repo) -> Result<()> {
        let index = Index::real(repo);
        index.unlock()?;
        index.add(&self.0)
    }
}

impl Repo {
    /// None unless the repository has no commit, or has only boilerplate and an untracked manifest. `ours` are the
    /// run's own files and folders, which never count. Hidden files alone are no project.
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
            let is_boilerplate = |path: &GitPath| {
                boilerplate
                    .matched_path_or_any_parents(path, false)
                    .is_ignore()
            };
            if !committed
                .iter()
                .all(|path| is_ours(path) || is_boilerplate(path))
            {
                return Ok(None);
            }
        }

        let mut files = Survey::of(&Index::real(self))?.untracked;
        files.retain(|path| {
            !is_ours(path) && !private.matched_path_or_any_parents(path, false).is_ignore()
        });
        if files.is_empty() {
            return Ok(None);
        }
        let folders: BTreeSet<_> = files
            .iter()
            .flat_map(GitPath::folders)
            .map(GitPath::new)
            .collect();
        let is_byproduct = |folder: &GitPath| {
            is_installed_packages(folder) || is_byproduct_folder(&self.root.join(folder))
        };
        let byproducts: BTreeSet<_> = folders.into_iter().filter(is_byproduct).collect();
        let logs = disk::files_being_written(&self.root);
        let unfinished = self.unfinished()?;
        files.retain(|path| {
            !path.folders().any(|folder| byproducts.contains(folder))
                && !logs.contains(&self.root.join(path))
                && !unfinished
                    .as_ref()
                    .is_some_and(|work| work.intact.contains(path))
        });
        let is_project = files.iter().any(|path| match head {
            Some(_) => manifests.matched(path, false).is_ignore(),
            None => !path.bytes().starts_with(b"."),
        });
        Ok(is_project.then_some(Scaffold(files)))
    }
}

/// Whether `dir` holds nothing but Ralph's own inputs, so that making it a repository surprises nobody.
pub fn is_empty_folder(dir: &Path) -> bool {
    is_empty_but_for(dir, None)
}

/// The same, with one more input: the file `request`.
pub fn is_empty_but_for(dir: &Path, request: Option<&Path>) -> bool {
    let request = request.and_then(|file| file.canonicalize().ok());
    let is_ours = |entry: fs::DirEntry| {
        is_input(&entry.file_name())
            || Some(entry.path()) == request
            || disk::files_being_written(dir).contains(&entry.path())
    };
    fs::read_dir(dir).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_ours)))
}
