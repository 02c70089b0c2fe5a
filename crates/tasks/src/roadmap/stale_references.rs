//! Links and paths in a project's Markdown files that lead nowhere.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs};

use ignore::WalkBuilder;
use ralph_files::encoding;
use ralph_model::text;

use crate::edit::line_number;
use crate::syntax::markdown;

const MAX_ENTRIES: usize = 200_000;
const MAX_DOCUMENT_BYTES: u64 = 1 << 20;
const MAX_FINDINGS: usize = 100;
/// Folders of records, which describe the past or other people's code.
const RECORDS: [&str; 6] = [
    "archive",
    "research",
    "exploration",
    "node_modules",
    "vendor",
    "tasks",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stale {
    pub file: PathBuf,
    pub line: usize,
    pub target: String,
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = text::line(&self.target, 120);
        write!(
            f,
            "{}:{} names {target}, which is not there",
            self.file.display(),
            self.line
        )
    }
}

/// Relative links to nothing, and paths in code spans that begin in the project but lead to nothing.
pub fn stale_references(root: &Path) -> Vec<Stale> {
    let walk = WalkBuilder::new(root)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    let relative = |entry: ignore::DirEntry| Some(entry.path().strip_prefix(root).ok()?.to_owned());
    let paths: Vec<_> = walk
        .flatten()
        .take(MAX_ENTRIES)
        .filter_map(relative)
        .collect();
    let known: HashSet<_> = paths.iter().map(PathBuf::as_path).collect();
    let mut found = Vec::new();
    for file in paths.iter().filter(|path| is_current_document(path)) {
        let Some(source) = read(&root.join(file)) else {
            continue;
        };
        let folder = file.parent().unwrap_or(Path::new(""));
        let exists =
            |from: &Path, path: &str| root.join(from).join(path).symlink_metadata().is_ok();
        let is_dead_link = |link: &String| match link.strip_prefix('/') {
            Some(from_root) => !exists(Path::new(""), from_root),
            None => !exists(folder, link),
        };
        // What git ignores, such as build output, is not known, and so is never missed.
        let is_dead_path = |path: &String| {
            let first = path.split('/').next().unwrap_or_default();
            let starts = [Path::new(""), folder];
            starts
                .iter()
                .any(|from| known.contains(from.join(first).as_path()))
                && !starts.iter().any(|from| exists(from, path))
        };
        for (offset, line) in markdown::prose(&source) {
            let (links, paths) = references(line);
            let dead = links
                .into_iter()
                .filter(is_dead_link)
                .chain(paths.into_iter().filter(is_dead_path));
            found.extend(dead.map(|target| Stale {
                file: file.clone(),
                line: line_number(&source, offset),
                target,
            }));
            if found.len() >= MAX_FINDINGS {
                return found;
            }
        }
    }
    found
}

/// A plan names what is yet to come, and a changelog what has gone.
fn is_current_document(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let is_record = |part: Component| RECORDS.iter().any(|folder| part.as_os_str() == *folder);
    name.ends_with(".md")
        && !name.starts_with("project.")
        && !name.starts_with("changelog")
        && !path.components().any(is_record)
}

fn read(path: &Path) -> Option<String> {
    path.symlink_metadata()
        .ok()
        .filter(|file| file.is_file() && file.len() <= MAX_DOCUMENT_BYTES)?;
    Some(encoding::decode_lossy(&fs::read(path).ok()?).into_owned())
}

/// The files that a line links to, and those that its code spans name.
fn references(mut line: &str) -> (Vec<String>, Vec<String>) {
    let mut links = Vec::new();
    let mut paths = Vec::new();
    if let Some((label, target)) = line
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("]: "))
        && !label.starts_with('^')
    {
        links.extend(linked_file(target));
    }
    while let Some(at) = line.find(['`', ']']) {
        line = &line[at..];
        if let Some((code, rest)) = markdown::code_span(line) {
            paths.extend(named_path(code));
            line = rest;
        } else if let Some((target, rest)) = line
            .strip_prefix("](")
            .and_then(|rest| rest.split_once(')'))
        {
            links.extend(linked_file(target).filter(|file| !file.contains('(')));
            line = rest;
        } else {
            line = &line[1..];
        }
    }
    (links, paths)
}

fn linked_file(target: &str) -> Option<String> {
    let target = match target.trim().strip_prefix('<') {
        Some(bracketed) => bracketed.split('>').next()?,
        None => target.split_whitespace().next()?,
    };
    let file = target.split(['#', '?']).next()?.replace("%20", " ");
    (!file.is_empty() && !file.starts_with("//") && !file.contains([':', '%', '{'])).then_some(file)
}

fn named_path(code: &str) -> Option<String> {
    // A line number or a test's name may follow.
    let path = code.split(':').next()?.trim_start_matches("./");
    let is_plain = path
        .chars()
        .all(|c| c.is_alphanumeric() || matches!(c, '/' | '.' | '_' | '-'));
    (is_plain && path.contains('/') && !path.starts_with('/') && !path.contains(".."))
        .then(|| path.to_owned())
}
