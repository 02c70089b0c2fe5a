//! Recognising what tools install, cache and report. That is never work, even where a project fails to ignore it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use crate::disk;
use crate::path::GitPath;

/// Output that is recognised by the end of its path, at any depth.
const NAMES: &str = "__pycache__ __pypackages__ _cacache .coverage .dart_tool .eggs .eslintcache .gradle .mypy_cache \
                     .next .nox .nuxt .nyc_output .parcel-cache .pnpm-store .pytest_cache .ruff_cache .stack-work \
                     .svelte-kit .terraform .tox .turbo .venv .zig-cache dist-newstyle elm-stuff \
                     .bun/install .cache .m2/repository .npm .nuget/packages .pub-cache .yarn/cache .yarn/unplugged \
                     vendor/bundle";
/// Below one of these, a `node_modules` may be written by hand.
const TEST_FOLDERS: [&str; 4] = ["test", "spec", "fixture", "mock"];
/// Any folder with one of these is a cache, such as Cargo's `target`, or a Python environment.
const TAGS: &str = "CACHEDIR.TAG .rustc_info.json pyvenv.cfg conda-meta";

/// Returns the files that show a folder called `name` to be a tool's output, and not a fixture or a module.
fn marker_files(name: &str) -> &'static str {
    match name {
        "build" | "cmake-build" => "CMakeCache.txt",
        "node_modules" => ".bin .package-lock.json .modules.yaml .yarn-integrity .yarn-state.yml",
        "coverage" => "lcov.info coverage-final.json clover.xml",
        "venv" => "bin/activate bin/python",
        "target" => "debug/deps release/deps maven-status",
        "obj" => "project.assets.json",
        "mod" => "cache/download",
        _ if name.ends_with(".egg-info") => "PKG-INFO",
        _ => "",
    }
}

pub fn is_output_folder(folder: &Path) -> bool {
    let mut markers = [TAGS, marker_files(name(folder))]
        .into_iter()
        .flat_map(str::split_whitespace);
    has_output_name(folder) || markers.any(|marker| disk::exists(&folder.join(marker)))
}

/// Whether the folder `path` under `root` is a tool's output, or holds installed packages.
pub fn is_tool_output(root: &Path, path: &GitPath) -> bool {
    is_installed_packages(path) || is_output_folder(&root.join(path))
}

/// Whether a build makes `folder` again. It may hold compiled leftovers, and paths of the working tree.
pub fn is_build_cache(folder: &Path) -> bool {
    let has = |name| disk::exists(&folder.join(name));
    let tags = ["CACHEDIR.TAG", ".rustc_info.json", "CMakeCache.txt"];
    folder.ends_with("__pycache__") || (!has("pyvenv.cfg") && tags.into_iter().any(has))
}

pub fn has_output_name(path: &Path) -> bool {
    NAMES.split_whitespace().any(|known| path.ends_with(known))
}

/// Whether `folder` is a `node_modules` that cannot be a fixture, whichever package manager made it.
fn is_installed_packages(folder: &GitPath) -> bool {
    let is_for_tests = |word: &&str| folder.to_string().contains(word);
    folder.file_name() == b"node_modules" && !TEST_FOLDERS.iter().any(is_for_tests)
}

/// Whether a package manager rewrites `file` whenever a dependency changes.
pub fn is_lock_file(file: &GitPath) -> bool {
    [".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum"]
        .iter()
        .any(|end| name(file.as_ref()).ends_with(end))
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Returns the folders above `files` that are a tool's output.
pub fn output_folders(root: &Path, files: &[GitPath]) -> BTreeSet<GitPath> {
    let mut folders: BTreeSet<_> = files.iter().flat_map(GitPath::folders).collect();
    folders.retain(|folder| is_tool_output(root, folder));
    folders
}
