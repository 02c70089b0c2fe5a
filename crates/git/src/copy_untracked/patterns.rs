//! The patterns of `copy` and `.worktreeinclude`, which are written as in `.gitignore`.

use std::path::Path;
use std::{fs, io};

use ignore::gitignore::Gitignore;
use ralph_files::encoding;

use crate::error::{At, Result};
use crate::gitignore::{compile, covers};
use crate::path::GitPath;

pub const INCLUDE_FILE: &str = ".worktreeinclude";
const LARGEST_INCLUDE_FILE: u64 = 64 << 10;

pub struct Patterns {
    targets: Gitignore,
    /// The folders that the patterns name above their targets.
    parents: Gitignore,
    /// Whether a pattern can match at a depth that it does not spell out.
    pub match_anywhere: bool,
}

impl Patterns {
    pub fn new<'a>(lines: impl IntoIterator<Item = &'a String>) -> Self {
        let mut targets = String::new();
        let mut parents = String::new();
        let mut match_anywhere = false;
        for line in lines {
            let line = line
                .strip_prefix("./")
                .map_or_else(|| line.clone(), |rest| format!("/{rest}"));
            targets.extend([&line, "\n"]);
            let path = line.trim_end().trim_end_matches('/');
            if path.is_empty() || path.starts_with(['#', '!']) {
                continue;
            }
            match_anywhere |= !path.contains('/') || path.contains("**");
            let path = path.trim_start_matches('/');
            let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            for folder in folders.filter(|folder| !folder.ends_with("**")) {
                parents.extend(["/", folder, "\n"]);
            }
        }
        Self {
            targets: compile(&targets),
            parents: compile(&parents),
            match_anywhere,
        }
    }

    /// Whether `path` is to be copied. The innermost match decides, so `!data/big` takes one file out of `data/`.
    pub fn matches(&self, path: &GitPath, is_folder: bool) -> bool {
        covers(&self.targets, path, is_folder)
    }

    /// Whether a `!` pattern takes `path` out.
    pub fn excludes(&self, path: &GitPath, is_folder: bool) -> bool {
        let found = || self.targets.matched_path_or_any_parents(path, is_folder);
        self.targets.num_whitelists() > 0 && found().is_whitelist()
    }

    pub fn lead_into(&self, folder: &GitPath) -> bool {
        self.parents.matched(folder, true).is_ignore()
    }
}

/// Returns the lines of the project's `.worktreeinclude`, if it has one.
pub fn read_include_file(root: &Path) -> Result<Vec<String>> {
    let file = root.join(INCLUDE_FILE);
    if !file.is_file() {
        return Ok(Vec::new());
    }
    if file.metadata().at(&file)?.len() > LARGEST_INCLUDE_FILE {
        let limit = format!(
            "it is over {} KiB; use fewer, wider patterns",
            LARGEST_INCLUDE_FILE >> 10
        );
        return Err(io::Error::other(limit)).at(&file);
    }
    let bytes = fs::read(&file).at(&file)?;
    let text = encoding::decode(&bytes)
        .map_err(io::Error::other)
        .at(&file)?;
    Ok(text.lines().map(str::to_owned).collect())
}

/// Whether a pattern is meant as a path outside the project. A leading `/` usually means the project's top.
pub fn leads_outside(root: &Path, pattern: &str) -> bool {
    let is_absolute = || {
        let below_top = pattern
            .strip_prefix('/')
            .filter(|rest| rest.trim_end_matches('/').contains('/'));
        below_top.is_some_and(|rest| Path::new(pattern).exists() && !root.join(rest).exists())
    };
    !pattern.starts_with('#')
        && (pattern.split('/').any(|part| part.trim() == "..")
            || pattern.starts_with("~/")
            || is_absolute())
}
