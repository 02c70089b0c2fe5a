//! Lists every key that a `ralph.yml` or the user's file can have, by recording what the readers ask for, so that no
//! list can fall out of date.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::Config;
use crate::reader::{ANY, ConfigFile};

/// Returns each key's path, such as `["roles", "*", "agent"]`. The keys of an agent are listed only
/// under `agent`.
pub fn keys() -> BTreeSet<Vec<String>> {
    // By the prefix that the keys under each are asked for with.
    let mut found = BTreeMap::from([(String::new(), Vec::<String>::new())]);
    let mut unopened = vec![Vec::<String>::new()];
    while let Some(path) = unopened.pop() {
        for (prefix, key) in asked_under(&path) {
            let Some(parent) = found.get(&prefix) else {
                continue;
            };
            let own_prefix = format!("{prefix}{}.", written(&key));
            let path = [&parent[..], &[key]].concat();
            if found.insert(own_prefix, path.clone()).is_none() {
                unopened.push(path);
            }
        }
    }
    let is_an_agent = |path: &[String]| {
        let prefix = String::from_iter(path.iter().flat_map(|key| [written(key), "."]));
        found.contains_key(&format!("{prefix}protocol."))
    };
    let is_listed = |path: &&Vec<String>| {
        path.split_last()
            .is_some_and(|(_, parent)| parent == ["agent"] || !is_an_agent(parent))
    };
    found.values().filter(is_listed).cloned().collect()
}

fn written(key: &str) -> &str {
    if key == ANY { "x" } else { key }
}

/// Returns what the readers ask of a file that has only an empty table at `path`, whether or not
/// they then refuse it.
fn asked_under(path: &[String]) -> Vec<(String, String)> {
    let text = path.iter().rev().fold("{}".to_owned(), |inner, key| {
        format!("{{\"{}\": {inner}}}", written(key))
    });
    let source = ConfigFile::new("", Path::new(""));
    Config::default().read_user(&source, &text).ok();
    Config::default().read_project(&source, &text).ok();
    source.asked.take()
}
