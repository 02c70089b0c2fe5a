//! `Cargo.lock`.

use serde::Deserialize;

use super::{Pin, toml_packages};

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

pub fn lock(text: &str) -> Result<Vec<Pin>, String> {
    let crates: Vec<Crate> = toml_packages(text)?;
    let own = crates.iter().filter(|it| it.source.is_none());
    let direct: Vec<_> = own.flat_map(|it| &it.dependencies).collect();
    let pin = |it: &Crate| Pin {
        name: it.name.clone(),
        version: it.version.clone(),
        is_direct: direct.iter().any(|named| {
            named
                .split(' ')
                .zip([&it.name, &it.version])
                .all(|(a, b)| a == b)
        }),
        is_published: it
            .source
            .as_ref()
            .is_some_and(|source| source.ends_with("/crates.io-index")),
    };
    Ok(crates.iter().map(pin).collect())
}
