//! The lock files of npm and Yarn. Yarn's is read by the line, since Yarn 1's is not YAML.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{LockedPackage, package_json};
use crate::source::package::split;

pub fn npm(text: &str, _: &Path) -> Result<Vec<LockedPackage>> {
    let lock: Value = serde_json::from_str(text)?;
    let mut pins = Vec::new();
    match lock["packages"].as_object() {
        Some(packages) => pins.extend(packages.iter().filter_map(|(path, entry)| {
            let (outer, name) = path.rsplit_once("node_modules/")?;
            let name = entry["name"].as_str().unwrap_or(name);
            Some(npm_pin(name, entry, !outer.contains("node_modules/")))
        })),
        None => npm_tree(&lock, true, &mut pins),
    }
    Ok(pins)
}

/// The first version of the format nests its packages.
fn npm_tree(parent: &Value, is_direct: bool, pins: &mut Vec<LockedPackage>) {
    for (name, entry) in parent["dependencies"].as_object().into_iter().flatten() {
        pins.push(npm_pin(name, entry, is_direct));
        npm_tree(entry, false, pins);
    }
}

fn npm_pin(name: &str, entry: &Value, is_direct: bool) -> LockedPackage {
    let version = entry["version"].as_str().unwrap_or_default();
    let (name, version) = alias_target(version).unwrap_or((name, version));
    let is_tarball = entry["resolved"]
        .as_str()
        .is_none_or(|url| url.starts_with("http") && url.ends_with(".tgz"));
    LockedPackage {
        name: name.to_owned(),
        version: version.to_owned(),
        is_direct,
        is_published: is_tarball && is_release(version),
    }
}

/// Yarn 1's file does not list the project's own packages, so their manifests in `folder` are read too.
pub fn yarn(text: &str, folder: &Path) -> Result<Vec<LockedPackage>> {
    let declared = package_json::dependencies(folder);
    let mut requested = Vec::new();
    let mut range = "";
    let mut of_workspaces: HashSet<_> = declared
        .iter()
        .map(|(name, range)| (name.as_str(), bare(range)))
        .collect();
    let mut packages = Vec::new();
    for (indent, key, value) in entries(text) {
        match (indent, key) {
            (0, _) => {
                requested = key.split(',').map(unquoted).filter_map(split).collect();
                range = requested.first().map_or("", |&(_, range)| range);
            }
            (2, "version") => packages.push((requested.clone(), value)),
            (4, _) if range.starts_with("workspace:") => {
                of_workspaces.insert((key, bare(value)));
            }
            _ => {}
        }
    }
    let pin = |(requested, version): (Vec<(&str, &str)>, &str)| {
        let &(name, range) = requested.first()?;
        let (name, range) = alias_target(range).unwrap_or((name, bare(range)));
        Some(LockedPackage {
            name: name.to_owned(),
            version: version.to_owned(),
            is_direct: requested
                .iter()
                .any(|&(name, range)| of_workspaces.contains(&(name, bare(range)))),
            is_published: !range.contains([':', '/']),
        })
    };
    Ok(packages.into_iter().filter_map(pin).collect())
}

/// Returns the name and version that `npm:NAME@VERSION` stands for.
fn alias_target(range: &str) -> Option<(&str, &str)> {
    split(range.strip_prefix("npm:")?)
}

fn bare(range: &str) -> &str {
    range.strip_prefix("npm:").unwrap_or(range)
}

pub fn is_release(version: &str) -> bool {
    version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains([':', '/'])
}

/// Yields the indentation, key and value of each `key:`, `key: value` or `key value`.
fn entries(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| {
        let entry = line.trim();
        let opening = entry.strip_suffix(':').map(|key| (key, ""));
        let (key, value) = opening
            .or(entry.split_once(": "))
            .or(entry.split_once(' '))?;
        let indent = line.len() - line.trim_start().len();
        Some((indent, unquoted(key), unquoted(value)))
    })
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}
