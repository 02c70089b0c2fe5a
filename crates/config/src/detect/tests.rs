//! On real files.

mod ci;
mod monorepos;
mod node;
mod others;
mod python;

use std::fs;

use tempfile::TempDir;

use super::*;

/// Paths with their text.
type Files<'a> = &'a [(&'a str, &'a str)];

fn project(files: Files) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files.iter().chain(&[(".git/HEAD", "")]) {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

fn commands(files: Files) -> Vec<String> {
    detect_gates(project(files).path())
        .into_iter()
        .map(|gate| gate.command)
        .collect()
}

/// The setup command where every package manager is installed, or nothing.
fn setup(files: Files) -> String {
    in_sequence(Detected::in_project(project(files).path()).installs.iter()).unwrap_or_default()
}

#[track_caller]
fn check(cases: &[(Files, &[&str])]) {
    for (files, expected) in cases {
        assert_eq!(commands(files), *expected, "{files:?}");
    }
}
