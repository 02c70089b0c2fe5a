//! `Cargo.lock`.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::{LockedPackage, toml_packages};

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    /// The project's own crates have none.
    source: Option<String>,
    /// `name`, or `name version` where there are several.
    #[serde(default)]
    dependencies: Vec<String>,
}

pub fn lock(text: &str, _: &Path) -> Result<Vec<LockedPackage>> {
    let crates: Vec<Crate> = toml_packages(text)?;
    let own = crates.iter().filter(|it| it.source.is_none());
    let direct: Vec<_> = own.flat_map(|it| &it.dependencies).collect();
    let pin = |it: &Crate| {
        let names_it = |entry: &&String| {
            let mut words = entry.split(' ').zip([&it.name, &it.version]);
            words.all(|(word, own)| word == own)
        };
        let source = it.source.as_deref().unwrap_or_default();
        LockedPackage {
            name: it.name.clone(),
            version: it.version.clone(),
            is_direct: direct.iter().any(names_it),
            is_published: source.ends_with("/crates.io-index"),
        }
    };
    Ok(crates.iter().map(pin).collect())
}
