//! The files and folders that `docs/architecture.md` names.

use std::fs;
use std::path::{Path, PathBuf};

/// The file that a span of code on the page stands for, if it is a path.
fn path_of(span: &str) -> Option<PathBuf> {
    let (first, rest) = span.split_once('/')?;
    Some(match first {
        "crates" | "src" => span.into(),
        _ => Path::new("crates").join(first).join("src").join(rest),
    })
}

#[test]
fn each_path_on_the_architecture_page_exists() {
    let page = fs::read_to_string("docs/architecture.md").expect("the architecture page");
    let spans = page
        .lines()
        .flat_map(|line| line.split('`').skip(1).step_by(2));
    let paths = Vec::from_iter(spans.filter_map(path_of));
    assert!(!paths.is_empty());
    let missing = Vec::from_iter(paths.iter().filter(|path| !path.exists()));
    assert!(missing.is_empty(), "{missing:?}");
}
