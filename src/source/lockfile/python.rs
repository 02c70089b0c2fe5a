//! The lock files of uv and Poetry, and pinned requirements.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::{LockedPackage, toml_packages};

#[derive(Deserialize)]
struct Distribution {
    name: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    source: BTreeMap<String, toml::Value>,
}

pub fn lock(text: &str, _: &Path) -> Result<Vec<LockedPackage>> {
    let pin = |package: Distribution| {
        let source = &package.source;
        // Poetry calls any index but the default one `legacy`.
        let is_indexed = source.get("type").and_then(toml::Value::as_str) == Some("legacy");
        let is_published = source.is_empty() || source.contains_key("registry") || is_indexed;
        LockedPackage {
            name: package.name,
            version: package.version,
            is_direct: false,
            is_published,
        }
    };
    Ok(toml_packages(text)?.into_iter().map(pin).collect())
}

/// Only `name[extras]==version` pins anything.
pub fn requirements(text: &str, _: &Path) -> Result<Vec<LockedPackage>> {
    let pin = |line: &str| {
        let (name, version) = line.split(['#', ';']).next()?.split_once("==")?;
        let version = version.trim_start_matches('=').trim_start();
        let version = version.split([' ', '\t', '\\', ',']).next()?;
        (!version.contains('*')).then_some(LockedPackage {
            name: name.split('[').next()?.trim().to_owned(),
            version: version.to_owned(),
            is_direct: false,
            is_published: true,
        })
    };
    Ok(text.lines().filter_map(pin).collect())
}
