//! A folder of the project, and reading it within limits. A file that cannot be read counts as
//! empty.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::overrides::OverrideBuilder;
use ignore::{DirEntry, WalkBuilder};
use ralph_files::paths;
use regex::regex;
use serde_json::Value;

use crate::files;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// How far below the root a subproject may be.
const MAX_PROJECT_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 2_000;
/// How many entries one search for files looks at.
const MAX_ENTRIES: usize = 50_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Folder {
    root: Arc<Path>,
    /// The path from the root, with no slash at either end.
    path: String,
}

impl Folder {
    pub fn root(root: &Path) -> Self {
        Self {
            root: root.into(),
            path: String::new(),
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn name(&self) -> &str {
        paths::name(&self.path)
    }

    pub fn is_root(&self) -> bool {
        self.path.is_empty()
    }

    /// Returns the folder at `relative`, unless that is outside the project.
    pub fn join(&self, relative: &str) -> Option<Self> {
        let path = paths::join(&self.path, relative)?;
        Some(Self {
            root: self.root.clone(),
            path,
        })
    }

    /// Returns the folders that hold this one, the nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.join(".."), |folder| folder.join(".."))
    }

    /// Returns the way down to this folder from `ancestor`.
    pub fn path_from(&self, ancestor: &Self) -> Option<&str> {
        let rest = self.path.strip_prefix(&ancestor.path)?;
        if ancestor.is_root() {
            Some(rest).filter(|rest| !rest.is_empty())
        } else {
            rest.strip_prefix('/')
        }
    }

    pub fn is_below(&self, ancestor: &Self) -> bool {
        self.path_from(ancestor).is_some()
    }

    /// Whether `globs`, such as a workspace's members, select this folder from `ancestor`. A
    /// leading `!` excludes.
    pub fn matches<'a>(&self, ancestor: &Self, globs: impl IntoIterator<Item = &'a str>) -> bool {
        let mut builder = OverrideBuilder::new("");
        for glob in globs {
            let (negation, glob) = glob
                .strip_prefix('!')
                .map_or(("", glob), |glob| ("!", glob));
            // A glob that is not valid selects nothing.
            builder
                .add(&format!("{negation}/{}", glob.trim_start_matches("./")))
                .ok();
        }
        let selection = builder.build().ok().zip(self.path_from(ancestor));
        selection.is_some_and(|(globs, path)| globs.matched(path, true).is_whitelist())
    }

    /// Returns `command` as it is run from the root.
    pub fn command(&self, command: &str) -> String {
        if self.is_root() {
            return command.to_owned();
        }
        let guard = if self.path.starts_with('-') { "./" } else { "" };
        format!("cd {guard}{} && {command}", ralph_shell::quote(&self.path))
    }

    pub fn locate(&self, file: &str) -> PathBuf {
        self.root.join(&self.path).join(file)
    }

    pub fn has(&self, file: &str) -> bool {
        self.locate(file).exists()
    }

    pub fn first<'a>(&self, files: &[&'a str]) -> Option<&'a str> {
        files.iter().copied().find(|file| self.has(file))
    }

    pub fn has_any(&self, files: &[&str]) -> bool {
        self.first(files).is_some()
    }

    /// Whether the name of anything directly in this folder starts with one of `prefixes`.
    pub fn has_prefixed(&self, prefixes: &[&str]) -> bool {
        let matches = |name: &String| prefixes.iter().any(|prefix| name.starts_with(prefix));
        self.names().iter().any(matches)
    }

    /// Whether `file` is here and git does not ignore it, so that a worktree has it too.
    pub fn has_unignored(&self, file: &str) -> bool {
        self.has(file) && self.walk(Some(1), |_| true).any(|(path, _)| path == file)
    }

    pub fn read(&self, file: &str) -> Result<String, String> {
        files::read(&self.locate(file), MAX_FILE_BYTES)
    }

    pub fn text(&self, file: &str) -> String {
        self.read(file).unwrap_or_default()
    }

    /// Reads a JSON file, which may have comments.
    pub fn json(&self, file: &str) -> Value {
        jsonc_parser::parse_to_serde_value(&self.text(file), &Default::default())
            .unwrap_or_default()
    }

    pub fn toml(&self, file: &str) -> Value {
        toml::from_str(&self.text(file)).unwrap_or_default()
    }

    /// Returns the names of what is directly in this folder, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.locate(""))
            .into_iter()
            .flatten()
            .flatten()
            .take(MAX_ENTRIES);
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }

    /// Returns the paths of the project's own files in and below this folder.
    pub fn files(&self) -> impl Iterator<Item = String> + use<> {
        self.walk(None, |_| true)
            .take(MAX_ENTRIES)
            .filter(|(_, is_folder)| !is_folder)
            .map(|(path, _)| path)
    }

    /// Returns this folder and those below it that may be projects of their own, each after its
    /// ancestors.
    pub fn with_subprojects(&self) -> Vec<Self> {
        let depth = MAX_PROJECT_DEPTH.saturating_sub(self.ancestors().count());
        let below = self.walk(Some(depth), |entry| {
            is_folder(entry) && !is_support_folder(entry)
        });
        let below = below
            .take(MAX_FOLDERS)
            .filter_map(|(path, _)| self.join(&path));
        std::iter::once(self.clone()).chain(below).collect()
    }

    /// Returns each path that is neither hidden, ignored nor foreign, and whether it is a folder.
    fn walk(
        &self,
        depth: Option<usize>,
        keep: fn(&DirEntry) -> bool,
    ) -> impl Iterator<Item = (String, bool)> + use<> {
        let start = self.locate("");
        let walk = WalkBuilder::new(&start)
            .ignore(false)
            .max_depth(depth)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| keep(entry) && !(is_folder(entry) && is_third_party(entry)))
            .build();
        walk.flatten()
            .filter(|entry| entry.depth() > 0)
            .filter_map(move |entry| {
                let path = entry.path().strip_prefix(&start).ok()?.to_str()?;
                (!path.contains(char::is_control)).then(|| (path.to_owned(), is_folder(&entry)))
            })
    }
}

/// Returns the strings in a JSON list.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|it| it.is_dir())
}

/// Whether a folder holds examples, fixtures, other people's code or what tools install.
fn is_third_party(entry: &DirEntry) -> bool {
    let by_name = regex!(
        r"(?ix)^( (.*[-_.])?(example|sample|demo|fixture)s? | (example|sample|template)-.* | __fixtures__
        | test[-_]?data | node_modules | bower_components | vendor(ed)? | (third|3rd)[-_]?party | extern(al)?
        | deps | site-packages | Pods )$"
    );
    by_name.is_match(&entry.file_name().to_string_lossy())
        || [".git", "pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt"]
            .iter()
            .any(|it| entry.path().join(it).exists())
}

/// Whether a manifest in this folder would only serve the project around it, as in `docs` or
/// `tests`.
fn is_support_folder(entry: &DirEntry) -> bool {
    let by_name = regex!(
        r"(?ix)^( tests? | __tests__ | specs? | e2e | docs? | bench(es|marks?)? | fuzz | playgrounds? | templates?
        | build | dist | target | buildSrc | build-logic )$"
    );
    by_name.is_match(&entry.file_name().to_string_lossy())
}
