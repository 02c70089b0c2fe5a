//! Patterns that are written as in `.gitignore`.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::Result;
use crate::path::GitPath;

pub(crate) fn compile(patterns: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in patterns.lines() {
        // To git, braces are plain characters, and a broken pattern matches nothing.
        builder
            .add_line(None, &line.replace('{', "[{]").replace('}', "[}]"))
            .ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// The pattern that matches just `path`.
pub(crate) fn literal(path: &GitPath) -> String {
    format!("/{path}")
        .replace('\\', r"\\")
        .replace('*', r"\*")
        .replace('?', r"\?")
        .replace('[', r"\[")
}

/// Compiles patterns that are written as in `.gitignore`.
pub fn compile_patterns(patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    patterns
        .iter()
        .try_for_each(|pattern| builder.add_line(None, pattern).map(drop))?;
    builder.build()
}
