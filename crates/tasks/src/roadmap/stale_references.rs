//! Links and paths in a project's Markdown files that lead nowhere.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs};

use ignore::WalkBuilder;
use pulldown_cmark::{Event, Parser, Tag};
use ralph_files::encoding;
use ralph_model::text;

use crate::edit::line_number;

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

/// Returns relative links to nothing, and paths in code spans that begin in the project but lead to nothing.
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
        for (offset, target) in dead_references(&source, is_dead_link, is_dead_path) {
            found.push(Stale {
                file: file.clone(),
                line: line_number(&source, offset),
                target,
            });
            if found.len() >= MAX_FINDINGS {
                return found;
            }
        }
    }
    found
}

/// Returns whether a document describes the present. A plan names what is yet to come, and a changelog what has gone.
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

/// Returns the offset and target of each dead link, and of each dead path in a code span, in order.
fn dead_references(
    source: &str,
    is_dead_link: impl Fn(&String) -> bool,
    is_dead_path: impl Fn(&String) -> bool,
) -> Vec<(usize, String)> {
    let link = |url: &str| linked_file(url).filter(&is_dead_link);
    let mut events = Parser::new(source).into_offset_iter();
    let mut dead = Vec::new();
    for (event, span) in events.by_ref() {
        let target = match event {
            Event::Code(code) => named_path(code.trim()).filter(&is_dead_path),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                if source[span.clone()].ends_with(')') =>
            {
                link(&dest_url)
            }
            _ => None,
        };
        dead.extend(target.map(|target| (span.start, target)));
    }
    // A label such as `^1` begins a footnote.
    for (label, definition) in events.reference_definitions().iter() {
        let target = link(&definition.dest).filter(|_| !label.starts_with('^'));
        dead.extend(target.map(|target| (definition.span.start, target)));
    }
    dead.sort();
    dead
}

fn linked_file(url: &str) -> Option<String> {
    let file = url.split(['#', '?']).next()?.replace("%20", " ");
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
