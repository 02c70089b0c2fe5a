//! Values by key, beside the log.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::keys::Space;
use crate::migrations::{self, Place};
use crate::{Store, values};

/// Values by key. Writes are ordered with the log's, and the same [`Store::sync`] makes them safe.
#[derive(Clone)]
pub struct Table<V> {
    store: Store,
    name: &'static str,
    space: Space,
    values: PhantomData<fn() -> V>,
}

impl Store {
    pub fn table<V>(&self, name: &'static str) -> Table<V> {
        Table {
            store: self.clone(),
            name,
            space: Space::table(name),
            values: PhantomData,
        }
    }
}

impl<V: Serialize + DeserializeOwned> Table<V> {
    pub fn get(&self, key: &str) -> Result<Option<V>> {
        let json = self.read(|tree| {
            let entry = tree.get(self.space.text(key))?;
            entry.map(|entry| values::load(tree, &entry)).transpose()
        })?;
        json.map(|json| self.store.decode(Place::Table(self.name), key, &json))
            .transpose()
    }

    pub fn put(&self, key: &str, value: &V) -> Result<()> {
        let key = self.space.text(key);
        self.store.with_engine(|engine| {
            let json = migrations::encode(value)?;
            let mut changes = engine.read(|tree| values::set(tree, &key, &json))?;
            changes.extend(engine.read(|tree| values::release(tree, &key))?);
            engine.write(changes)
        })
    }

    pub fn remove(&self, key: &str) -> Result<()> {
        let key = self.space.text(key);
        self.store.with_engine(|engine| {
            let mut changes = vec![(key.as_slice().into(), None)];
            changes.extend(engine.read(|tree| values::release(tree, &key))?);
            engine.write(changes)
        })
    }

    /// Returns the keys that begin with `prefix`, in order.
    pub fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        self.read(|tree| {
            let keys = tree.scan_prefix(self.space.text(prefix)).keys();
            keys.map(|key| Ok(self.space.text_of(&key?))).collect()
        })
    }

    /// Returns the values whose keys begin with `prefix`, in the order of their keys.
    pub fn values(&self, prefix: &str) -> Result<Vec<V>> {
        let keys = self.keys(prefix)?;
        keys.iter()
            .filter_map(|key| self.get(key).transpose())
            .collect()
    }

    fn read<T>(&self, read: impl Fn(&sled::Tree) -> sled::Result<T>) -> Result<T> {
        self.store.with_engine(|engine| engine.read(read))
    }
}
