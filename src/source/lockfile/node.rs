//! The lock files of npm, pnpm and Yarn. The last two are read by the line, since Yarn 1's is not YAML.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::{Pin, package_json};
use crate::source::package::split;

pub fn npm(text: &str) -> Result<Vec<Pin>, String> {
    let lock: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut pins = Vec::new();
    match lock["packages"].as_object() {
        Some(packages) => pins.extend(packages.iter().filter_map(|(path, entry)| {
            let (outer, name) = path.rsplit_once("node_modules/")?;
            Some(npm_pin(
                entry["name"].as_str().unwrap_or(name),
                entry,
                !outer.contains("node_modules/"),
            ))
        })),
        None => npm_tree(&lock, true, &mut pins),
    }
    Ok(pins)
}

/// The first version of the format nests its packages.
fn npm_tree(parent: &Value, is_direct: bool, pins: &mut Vec<Pin>) {
    for (name, entry) in parent["dependencies"].as_object().into_iter().flatten() {
        pins.push(npm_pin(name, entry, is_direct));
        npm_tree(entry, false, pins);
    }
}

fn npm_pin(name: &str, entry: &Value, is_direct: bool) -> Pin {
    let version = entry["version"].as_str().unwrap_or_default();
    let (name, version) = version
        .strip_prefix("npm:")
        .and_then(split)
        .unwrap_or((name, version));
    let is_tarball = entry["resolved"]
        .as_str()
        .is_none_or(|url| url.starts_with("http") && url.ends_with(".tgz"));
    Pin {
        name: name.to_owned(),
        version: version.to_owned(),
        is_direct,
        is_published: is_tarball && is_release(version),
    }
}

pub fn pnpm(text: &str) -> Result<Vec<Pin>, String> {
    let mut section = "";
    let mut dependency = "";
    let mut direct = HashSet::new();
    let mut packages = Vec::new();
    for (indent, key, value) in entries(text) {
        match (section, indent, key) {
            (_, 0, _) => section = key,
            ("packages", 2, _) => packages.extend(pnpm_package(key)),
            ("packages" | "snapshots", ..) => {}
            (.., "version") => drop(direct.insert((dependency, without_peers(value)))),
            _ if value.is_empty() => dependency = key,
            _ => drop(direct.insert((key, without_peers(value)))),
        }
    }
    let pin = |package @ (name, version): (&str, &str)| Pin {
        name: name.to_owned(),
        version: version.to_owned(),
        is_direct: direct.contains(&package),
        is_published: is_release(version),
    };
    Ok(packages.into_iter().map(pin).collect())
}

/// `name@1.0.0(peer@2.0.0)`, once with a leading slash, and before that `/name/1.0.0_peer@2.0.0`.
fn pnpm_package(key: &str) -> Option<(&str, &str)> {
    let key = key.trim_start_matches('/');
    let scope = if key.starts_with('@') {
        key.find('/')? + 1
    } else {
        0
    };
    let end = scope + key[scope..].find(['@', '/'])?;
    Some((&key[..end], without_peers(&key[end + 1..])))
}

fn without_peers(version: &str) -> &str {
    version.split(['(', '_']).next().unwrap_or(version)
}

/// Yarn 1's file does not list the project's own packages, so their manifests in `folder` are read too.
pub fn yarn(text: &str, folder: &Path) -> Result<Vec<Pin>, String> {
    let declared = package_json::dependencies(folder);
    let mut wanted = Vec::new();
    let mut range = "";
    let mut of_workspaces: HashSet<_> = declared
        .iter()
        .map(|(name, range)| (name.as_str(), bare(range)))
        .collect();
    let mut packages = Vec::new();
    for (indent, key, value) in entries(text) {
        match (indent, key) {
            (0, _) => {
                wanted = key
                    .split(',')
                    .filter_map(|one| split(unquoted(one)))
                    .collect();
                range = wanted.first().map_or("", |&(_, range)| range);
            }
            (2, "version") => packages.push((wanted.clone(), value)),
            (4, _) if range.starts_with("workspace:") => {
                of_workspaces.insert((key, bare(value)));
            }
            _ => {}
        }
    }
    let pin = |(wanted, version): (Vec<(&str, &str)>, &str)| {
        let &(name, range) = wanted.first()?;
        let (name, range) = range
            .strip_prefix("npm:")
            .and_then(split)
            .unwrap_or((name, bare(range)));
        Some(Pin {
            name: name.to_owned(),
            version: version.to_owned(),
            is_direct: wanted
                .iter()
                .any(|&(name, range)| of_workspaces.contains(&(name, bare(range)))),
            is_published: !range.contains([':', '/']),
        })
    };
    Ok(packages.into_iter().filter_map(pin).collect())
}

fn bare(range: &str) -> &str {
    range.strip_prefix("npm:").unwrap_or(range)
}

fn is_release(version: &str) -> bool {
    version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains([':', '/'])
}

/// The indentation, key and value of each `key:`, `key: value` or `key value`.
fn entries(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| {
            let entry = line.trim();
            let opening = entry.strip_suffix(':').map(|key| (key, ""));
            let (key, value) = opening
                .or_else(|| entry.split_once(": "))
                .or_else(|| entry.split_once(' '))?;
            Some((
                line.len() - line.trim_start().len(),
                unquoted(key),
                unquoted(value),
            ))
        })
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}
