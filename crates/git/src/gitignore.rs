//! Patterns that are written as in `.gitignore`.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::path::GitPath;

/// Compiles the lines of a `.gitignore`.
pub fn compile(patterns: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in patterns.lines() {
        // To git, braces are plain characters, and a broken pattern matches nothing.
        builder
            .add_line(None, &line.replace('{', "[{]").replace('}', "[}]"))
            .ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Compiles Ralph's own `lists`, in which spaces separate the patterns.
pub fn compile_lists(lists: &[&str]) -> Gitignore {
    compile(&lists.join(" ").replace(' ', "\n"))
}

/// Returns the pattern that matches only `path`.
pub fn literal(path: &GitPath) -> String {
    format!("/{path}")
        .replace('\\', r"\\")
        .replace('*', r"\*")
        .replace('?', r"\?")
        .replace('[', r"\[")
}

/// Compiles patterns from Ralph's settings, and refuses a broken one.
pub fn compile_patterns(patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    for pattern in patterns {
        builder.add_line(None, pattern)?;
    }
    builder.build()
}

/// Whether `patterns` match `path` or a folder above it. The innermost match decides.
pub fn covers(patterns: &Gitignore, path: &GitPath, is_folder: bool) -> bool {
    let found = patterns.matched_path_or_any_parents(path, is_folder);
    found.is_ignore()
}
