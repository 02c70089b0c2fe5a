//! `pnpm-lock.yaml`, from version 5 of the format.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail};
use granit_parser::{Event, Parser, StrInput};
use serde_json::Value;

use super::LockedPackage;
use super::node::is_release;
use super::package_json::SECTIONS;

/// Far deeper than the format nests, and shallow enough for the stack.
const MAX_DEPTH: usize = 32;

pub fn lock(text: &str, _: &Path) -> Result<Vec<LockedPackage>> {
    let documents = nodes(&mut Parser::new_from_str(text), 0)?;
    Ok(documents.iter().flat_map(pins).collect())
}

fn pins(lock: &Value) -> Vec<LockedPackage> {
    let mut direct = HashSet::new();
    // Without `importers`, the project's dependencies are at the top.
    let importers = entries(&lock["importers"]).map(|(_, importer)| importer);
    for importer in importers.chain([lock]) {
        for (name, entry) in SECTIONS.iter().flat_map(|key| entries(&importer[key])) {
            let version = entry.as_str().or(entry["version"].as_str());
            direct.extend(version.map(|version| (name.as_str(), without_peers(version))));
        }
    }
    let packages = entries(&lock["packages"]).filter_map(|(key, _)| split_key(key));
    let pin = |(name, version): (&str, &str)| LockedPackage {
        name: name.to_owned(),
        version: version.to_owned(),
        is_direct: direct.contains(&(name, version)),
        is_published: is_release(version),
    };
    packages.map(pin).collect()
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// Splits `name@1.0.0(peer@2.0.0)`, once with a leading slash, and before that `/name/1.0.0_peer@2.0.0`.
fn split_key(key: &str) -> Option<(&str, &str)> {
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

/// Reads YAML nodes up to the end of what holds them. Scalars stay text, and aliases become null.
fn nodes<'a>(parser: &mut Parser<'a, StrInput<'a>>, depth: usize) -> Result<Vec<Value>> {
    if depth > MAX_DEPTH {
        bail!("it is nested over {MAX_DEPTH} levels deep");
    }
    let mut read = Vec::new();
    while let Some(event) = parser.next() {
        read.push(match event?.0 {
            Event::Scalar { value, .. } => value.into(),
            Event::Alias { .. } => Value::Null,
            Event::SequenceStart { .. } => nodes(parser, depth + 1)?.into(),
            Event::MappingStart { .. } => {
                let mut items = nodes(parser, depth + 1)?.into_iter();
                let entry = || Some((items.next()?.as_str()?.to_owned(), items.next()?));
                std::iter::from_fn(entry).collect()
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
            _ => continue,
        });
    }
    Ok(read)
}
