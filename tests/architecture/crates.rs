//! Which crate may use which. The table in `docs/architecture.md` is the rule.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::source::Crate;

/// The first and last cell of each row that begins with a crate's folder.
fn documented() -> BTreeMap<String, BTreeSet<String>> {
    let page = fs::read_to_string("docs/architecture.md").expect("the architecture page");
    let rows = page.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("| `crates/")?.split_once('`')?;
        let uses = rest.rsplit('|').nth(1)?.split([',', ' ']);
        let uses = uses.filter(|word| !word.is_empty()).map(str::to_owned);
        Some((name.to_owned(), uses.collect()))
    });
    rows.collect()
}

fn dependencies(krate: &Crate) -> BTreeSet<String> {
    let manifest = fs::read_to_string(&krate.manifest).expect("a manifest");
    let manifest: toml::Table = toml::from_str(&manifest).expect("valid TOML");
    let table = manifest["dependencies"].as_table().expect("a table");
    let ours = table.keys().filter_map(|name| name.strip_prefix("ralph-"));
    ours.map(str::to_owned).collect()
}

#[test]
fn each_crate_uses_exactly_those_that_the_architecture_page_lists() {
    let crates = Crate::all();
    let libraries = crates.iter().filter(|it| it.name != "ralph");
    let actual = BTreeMap::from_iter(libraries.map(|it| (it.name.clone(), dependencies(it))));
    assert_eq!(actual, documented());
}
