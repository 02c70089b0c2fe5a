//! What the `package.json` of a project, and those of its workspaces, depend on.

use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use ralph_files::encoding;
use serde_json::Value;

use super::MAX_BYTES;

const NAME: &str = "package.json";
pub const SECTIONS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];
/// How far below the project a workspace's manifest is looked for.
const MAX_DEPTH: usize = 6;

/// Returns each name with its range. A manifest that cannot be read has none, and the lock file alone decides.
pub fn dependencies(folder: &Path) -> Vec<(String, String)> {
    let Some(root) = read(&folder.join(NAME)) else {
        return Vec::new();
    };
    let members = workspaces(&root, folder).unwrap_or_default();
    let mut found = Vec::new();
    for manifest in members.iter().filter_map(|file| read(file)).chain([root]) {
        let listed = SECTIONS
            .into_iter()
            .filter_map(|section| manifest[section].as_object())
            .flatten();
        found.extend(
            listed.filter_map(|(name, range)| Some((name.clone(), range.as_str()?.to_owned()))),
        );
    }
    found
}

/// Finds the manifests that `workspaces` names: a list of globs, or a table with that list under `packages`.
fn workspaces(root: &Value, folder: &Path) -> Option<Vec<PathBuf>> {
    let globs = root["workspaces"]
        .as_array()
        .or(root["workspaces"]["packages"].as_array())?;
    let mut matcher = OverrideBuilder::new(folder);
    for glob in globs.iter().filter_map(Value::as_str) {
        let glob = glob.trim_start_matches("./").trim_end_matches('/');
        matcher.add(&format!("/{glob}/{NAME}")).ok()?;
    }
    let matcher = matcher.build().ok()?;
    let mut walk = WalkBuilder::new(folder);
    walk.max_depth(Some(MAX_DEPTH))
        .filter_entry(|entry| entry.file_name() != "node_modules");
    let files = walk.build().flatten().map(ignore::DirEntry::into_path);
    let manifests = files.filter(|file| matcher.matched(file, false).is_whitelist());
    Some(manifests.collect())
}

fn read(file: &Path) -> Option<Value> {
    file.metadata()
        .ok()
        .filter(|found| found.is_file() && found.len() <= MAX_BYTES)?;
    serde_json::from_str(&encoding::decode(&fs::read(file).ok()?).ok()?).ok()
}
