//! What tools install, cache and report. It is nobody's work, even in a project that forgot to ignore it.

use std::path::Path;

use crate::disk;
use crate::path::GitPath;

/// Known by the end of their path, at any depth.
const NAMES: &str = "__pycache__ __pypackages__ _cacache .coverage .dart_tool .eggs .eslintcache .gradle .mypy_cache \
                     .next .nox .nuxt .nyc_output .parcel-cache .pnpm-store .pytest_cache .ruff_cache .stack-work \
                     .svelte-kit .terraform .tox .turbo .venv .zig-cache dist-newstyle elm-stuff \
                     .bun/install .cache .m2/repository .npm .nuget/packages .pub-cache .yarn/cache .yarn/unplugged \
                     vendor/bundle";
/// Below one of these, a `node_modules` may be written by hand.
const TEST_FOLDERS: [&str; 4] = ["test", "spec", "fixture", "mock"];
/// Any folder with one of these is a cache, such as Cargo's `target`, or a Python environment.
const TAGS: [&str; 4] = [
    "CACHEDIR.TAG",
    ".rustc_info.json",
    "pyvenv.cfg",
    "conda-meta",
];

/// What a tool leaves in a folder whose name a fixture or a module may have too.
fn signs(name: &str) -> &'static [&'static str] {
    match name {
        "build" | "cmake-build" => &["CMakeCache.txt"],
        "node_modules" => &[
            ".bin",
            ".package-lock.json",
            ".modules.yaml",
            ".yarn-integrity",
            ".yarn-state.yml",
        ],
        "coverage" => &["lcov.info", "coverage-final.json", "clover.xml"],
        "venv" => &["bin/activate", "bin/python"],
        "target" => &["debug/deps", "release/deps", "maven-status"],
        "obj" => &["project.assets.json"],
        "mod" => &["cache/download"],
        _ if name.ends_with(".egg-info") => &["PKG-INFO"],
        _ => &[],
    }
}

pub(crate) fn is_byproduct_folder(folder: &Path) -> bool {
    is_known(folder)
        || TAGS
            .iter()
            .chain(signs(name(folder)))
            .any(|sign| disk::exists(&folder.join(sign)))
}

pub(crate) fn is_known(path: &Path) -> bool {
    NAMES.split_whitespace().any(|known| path.ends_with(known))
}

/// Whether `folder` is a `node_modules` that can be no fixture, whichever package manager made it.
pub(crate) fn is_installed_packages(folder: &GitPath) -> bool {
    name(folder.as_ref()) == "node_modules"
        && !TEST_FOLDERS
            .iter()
            .any(|word| folder.to_string().contains(word))
}

/// Whether a package manager rewrites `file` whenever a dependency changes.
pub(crate) fn is_lock_file(file: &GitPath) -> bool {
    [".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum"]
        .iter()
        .any(|end| name(file.as_ref()).ends_with(end))
}

fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}
