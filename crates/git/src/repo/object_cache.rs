//! Recent answers about git's objects. Objects never change, so an answer saves a process and cannot go stale.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use ralph_model::Oid;

use super::trees::Edit;
use crate::error::Result;

/// How many answers are kept. A few stories side by side ask fewer questions than this.
const KEPT: usize = 48;
/// A longer list is not worth its memory.
const MAX_EDITS: usize = 500;

#[derive(Debug, Default)]
pub struct ObjectCache {
    trees: Mutex<Latest<Oid, Oid>>,
    edits: Mutex<Latest<[Oid; 2], Vec<Edit>>>,
}

type Latest<K, V> = VecDeque<(K, V)>;

impl ObjectCache {
    /// Returns the cache that is shared by all the open working trees of the repository in `common_dir`.
    pub fn of(common_dir: &Path) -> Arc<Self> {
        static OPEN: Mutex<BTreeMap<PathBuf, Weak<ObjectCache>>> = Mutex::new(BTreeMap::new());
        let mut open = lock(&OPEN);
        open.retain(|_, cache| cache.strong_count() > 0);
        let cache = open
            .get(common_dir)
            .and_then(Weak::upgrade)
            .unwrap_or_default();
        open.insert(common_dir.to_owned(), Arc::downgrade(&cache));
        cache
    }

    pub fn remember_tree(&self, commit: &Oid, tree: &Oid) {
        if self.known_tree(commit).is_none() {
            put(&self.trees, commit.clone(), tree.clone());
        }
    }

    pub fn known_tree(&self, commit: &Oid) -> Option<Oid> {
        get(&self.trees, commit)
    }

    pub fn edits(
        &self,
        from: &Oid,
        to: &Oid,
        ask: impl FnOnce() -> Result<Vec<Edit>>,
    ) -> Result<Vec<Edit>> {
        let trees =
            [from, to].map(|treeish| self.known_tree(treeish).unwrap_or_else(|| treeish.clone()));
        if trees[0] == trees[1] {
            return Ok(Vec::new());
        }
        if let Some(edits) = get(&self.edits, &trees) {
            return Ok(edits);
        }
        let edits = ask()?;
        if edits.len() <= MAX_EDITS {
            put(&self.edits, trees, edits.clone());
        }
        Ok(edits)
    }
}

fn get<K: PartialEq, V: Clone>(latest: &Mutex<Latest<K, V>>, sought: &K) -> Option<V> {
    let latest = lock(latest);
    let (_, value) = latest.iter().find(|(key, _)| key == sought)?;
    Some(value.clone())
}

fn put<K, V>(latest: &Mutex<Latest<K, V>>, key: K, value: V) {
    let mut latest = lock(latest);
    latest.truncate(KEPT - 1);
    latest.push_front((key, value));
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
