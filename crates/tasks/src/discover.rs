//! Finding a project's task file.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_model::text;

use crate::roadmap::{self, RoadmapFile};
use crate::task_file::{Format, TaskFile, holds_stories};

const PLACES: [(&str, &str); 13] = [
    ("", "project.roadmap.json"),
    ("", "prd.json"),
    ("scripts/ralph", "prd.json"),
    (".ralph", "prd.json"),
    ("plans", "prd.json"),
    ("", "ralph.md"),
    ("", "TASK.md"),
    ("", "ralph.txt"),
    ("", "TASK.txt"),
    ("", "PROMPT.md"),
    (".aha-loop", "project.roadmap.json"),
    (".aha-loop", "prd.json"),
    ("scripts/aha-loop", "prd.json"),
];

/// Where other tools keep their plans. A `*` stands for any part of one name.
const OTHER_PLACES: [&str; 19] = [
    ".ralph/fix_plan.md",
    ".ralph/@fix_plan.md",
    "fix_plan.md",
    "@fix_plan.md",
    "IMPLEMENTATION_PLAN.md",
    "PRD.md",
    "prd.md",
    "tasks.md",
    "tasks.yaml",
    "tasks.yml",
    ".ralphy/tasks.yaml",
    ".taskmaster/tasks/tasks.json",
    "tasks/tasks.json",
    ".beads/issues.jsonl",
    "specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    "openspec/changes/*/tasks.md",
    "docs/plans/*.md",
    "tasks/prd-*.md",
];
/// The most of those files that are read in one search.
const MAX_OTHERS: usize = 200;

/// Whether `file`, relative to a project's root, is where Ralph looks for a task file of its own.
pub fn is_usual_file(file: &Path) -> bool {
    usual_files().any(|usual| usual == file)
}

/// Returns those places, in the order in which they are tried.
pub fn usual_files() -> impl Iterator<Item = PathBuf> {
    PLACES
        .iter()
        .map(|(folder, name)| Path::new(folder).join(name))
}

/// Returns the file that a run takes when it is given none, relative to `root`: one of Ralph's own, or else the only
/// plan of another tool that has open stories.
pub fn discover(root: &Path) -> Option<PathBuf> {
    usual(root).or_else(|| {
        let files = other_files(root);
        let mut open = files.iter().filter(|file| has_open_stories(root, file));
        open.next()
            .filter(|_| files.len() < MAX_OTHERS && open.next().is_none())
            .cloned()
    })
}

/// Explains why [`discover`] finds nothing in `root`, and what to do.
pub fn why_no_task_file(root: &Path) -> String {
    let files = other_files(root);
    let mut open = files.clone();
    open.retain(|file| has_open_stories(root, file));
    let list = |files| names(files).join("\n  ");
    let root = root.display();
    if !open.is_empty() {
        return format!(
            "several plans in {root} have open stories; give one to `ralph run`:\n  {}",
            list(&open)
        );
    }
    let none = format!(
        "there is no prd.json, TASK.md or PROMPT.md in {root}; `ralph init` writes an example, and \
         `ralph run \"a task\"` needs none"
    );
    if files.is_empty() {
        return none;
    }
    format!(
        "{none}. No open story was found in these; `ralph run --dry-run FILE` says why:\n  {}",
        list(&files)
    )
}

/// Returns a warning of the other tools' plans in `root` that have open stories, when the file at `taken` is run.
pub fn other_plans_warning(root: &Path, taken: &Path) -> Option<String> {
    let mut others = other_files(root);
    others.retain(|file| root.join(file) != taken && has_open_stories(root, file));
    let names = names(&others);
    let warning = format!(
        "there are open stories in {} too; `ralph run FILE` runs those",
        text::first_few(&names)
    );
    (!names.is_empty()).then_some(warning)
}

/// Returns whether `file` has work left. A Markdown plan with a mistake counts, so that no other runs in its place.
fn has_open_stories(root: &Path, file: &Path) -> bool {
    holds_stories(&root.join(file)) == Ok(true)
        && match TaskFile::read(root, file) {
            Ok(file) => file.plan().stories.iter().any(|story| !story.done),
            Err(_) => Format::of(file) == Format::Markdown,
        }
}

fn names(files: &[PathBuf]) -> Vec<String> {
    files
        .iter()
        .map(|file| text::line(&file.to_string_lossy(), 400))
        .collect()
}

fn other_files(root: &Path) -> Vec<PathBuf> {
    let expand = |folders: Vec<PathBuf>, name| {
        let paths = folders.iter().flat_map(|it| matches(root, it, name));
        paths.collect::<Vec<_>>()
    };
    let files = OTHER_PLACES
        .iter()
        .flat_map(|place| place.split('/').fold(vec![PathBuf::new()], expand));
    files
        .filter(|file| root.join(file).is_file())
        .take(MAX_OTHERS)
        .collect()
}

/// Returns the paths in `folder` that `name` may mean, sorted.
fn matches(root: &Path, folder: &Path, name: &str) -> Vec<PathBuf> {
    let Some((start, end)) = name.split_once('*') else {
        return vec![folder.join(name)];
    };
    let names = fs::read_dir(root.join(folder))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let names = names.filter(|name| {
        name.to_str()
            .is_some_and(|name| name.starts_with(start) && name.ends_with(end))
    });
    let mut paths: Vec<_> = names.map(|name| folder.join(name)).collect();
    paths.sort();
    paths
}

fn usual(root: &Path) -> Option<PathBuf> {
    let exact = |&(folder, name): &(&str, &str)| {
        Some(Path::new(folder).join(name)).filter(|file| root.join(file).is_file())
    };
    // A project from a file system that ignores letter case may spell the name otherwise.
    let in_any_case = |&(folder, name): &(&str, &str)| {
        let entries = fs::read_dir(root.join(folder)).ok()?.flatten();
        entries
            .filter(|entry| entry.file_name().eq_ignore_ascii_case(name) && entry.path().is_file())
            .map(|entry| Path::new(folder).join(entry.file_name()))
            .min()
    };
    let mut found = PLACES
        .iter()
        .filter_map(exact)
        .chain(PLACES.iter().filter_map(in_any_case));
    // A finished roadmap stays in its project for good, and must not hide the work that comes after it.
    let is_finished = |file: &PathBuf| {
        roadmap::is_roadmap(file)
            && RoadmapFile::read(root, file).is_ok_and(|file| file.roadmap().done)
    };
    found
        .clone()
        .find(|file| !is_finished(file))
        .or_else(|| found.next())
}
