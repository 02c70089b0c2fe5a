//! The store, through its public API.
#![cfg(test)]
#![expect(
    clippy::disallowed_methods,
    reason = "these tests start programs as an outsider does"
)]

mod crashes;
mod damage;
mod usage;

use std::path::Path;

use ralph_store::Store;
use serde::de::DeserializeOwned;

fn open(dir: &Path) -> Store {
    Store::open(dir).unwrap()
}

/// Records are a sequence number and something else.
fn read_all<T: DeserializeOwned>(store: &Store, stream: Option<&str>) -> Vec<(u64, T)> {
    let mut all: Vec<(u64, T)> = Vec::new();
    loop {
        let page = store
            .read(stream, all.last().map_or(0, |(seq, _)| *seq), usize::MAX)
            .unwrap();
        if page.is_empty() {
            return all;
        }
        all.extend(page);
    }
}
