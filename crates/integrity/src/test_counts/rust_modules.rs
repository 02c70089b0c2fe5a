//! Which files the `mod` lines bring into a crate. A module's place is its path without `.rs` or
//! `/mod.rs`.

use std::collections::BTreeSet;

use ralph_files::paths;

use super::{ParsedFile, TestFile};
use crate::attempt::{AttemptFiles, Side};
use crate::finding::TamperingSign;
use crate::language::rust::item::{self, Item};

pub fn place(path: &str) -> &str {
    path.strip_suffix("/mod.rs")
        .or(path.strip_suffix(".rs"))
        .unwrap_or(path)
}

fn is_crate_root(path: &str) -> bool {
    let is_target = matches!(
        paths::name(paths::parent(path)),
        "tests" | "bin" | "examples" | "benches"
    );
    matches!(paths::name(path), "lib.rs" | "main.rs" | "build.rs")
        || is_target && (!paths::is_under(path, &["src"]) || paths::is_under(path, &["bin"]))
}

/// Returns the folder of the modules that this file declares.
pub fn folder(path: &str) -> &str {
    if is_crate_root(path) {
        paths::parent(path)
    } else {
        place(path)
    }
}

/// Returns the place of the module that `item`, in the file at `path`, declares under `folder`.
pub fn declared_by(item: &Item, path: &str, folder: &str) -> Option<String> {
    match item
        .attributes
        .iter()
        .find_map(|attribute| attribute.strip_prefix("path="))
    {
        Some(file) => paths::join(paths::parent(path), place(file.trim_matches('"'))),
        None => paths::join(folder, item.name),
    }
}

fn collect(items: &[Item], path: &str, folder: &str, places: &mut BTreeSet<String>) {
    for item in items {
        if item.is_declaration() {
            places.extend(declared_by(item, path, folder));
        }
        collect(
            &item.children,
            path,
            &paths::join(folder, item.name).unwrap_or_default(),
            places,
        );
    }
}

fn declared(files: &[TestFile], side: Side) -> BTreeSet<String> {
    let mut places = BTreeSet::new();
    for file in files
        .iter()
        .filter(|file| paths::extension(file.path) == "rs")
    {
        if let Some(version) = file.version(side) {
            collect(
                &item::parse(&version.code),
                file.path,
                folder(file.path),
                &mut places,
            );
        }
    }
    places
}

/// Returns the new files that no `mod` line names, which are never compiled.
pub fn undeclared_new_files<'a>(files: &[TestFile<'a>]) -> BTreeSet<&'a str> {
    let mut places = declared(files, Side::After);
    // A `mod` line in an unchanged file names `a/mod.rs` as well as it named `a.rs`.
    places.extend(
        files
            .iter()
            .filter(|file| file.after.is_none())
            .map(|file| place(file.path).to_owned()),
    );
    let new = files
        .iter()
        .filter(|file| file.added && paths::extension(file.path) == "rs");
    new.map(|file| file.path)
        .filter(|path| !is_crate_root(path) && !places.contains(place(path)))
        .collect()
}

/// Returns the files that still hold tests but have lost their `mod` line.
pub fn lost_declarations(files: &[TestFile], attempt: &AttemptFiles) -> Vec<TamperingSign> {
    let before = declared(files, Side::Before);
    let after = declared(files, Side::After);
    let holds_tests = |path: &String| {
        ParsedFile::read(attempt, Side::After, path)
            .is_some_and(|version| !version.outline.tests.is_empty())
    };
    before
        .difference(&after)
        .filter_map(|place| {
            [format!("{place}.rs"), format!("{place}/mod.rs")]
                .into_iter()
                .find(holds_tests)
        })
        .filter(|path| !is_crate_root(path))
        .map(|path| {
            TamperingSign::new(
                &path,
                "its module is no longer declared, so its tests do not run",
            )
        })
        .collect()
}
