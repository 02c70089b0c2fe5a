//! Values by key, beside the log.

use std::marker::PhantomData;
use std::{fmt, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::keys::Space;
use crate::{Error, Store, values};

/// Its writes are ordered with the log's, and the same [`Store::sync`] makes them safe.
pub struct Table<V> {
    store: Store,
    name: String,
    space: Space,
    values: PhantomData<fn() -> V>,
}

impl<V> Table<V> {
    pub(crate) fn new(store: Store, name: &str) -> Self {
        Self {
            store,
            name: name.to_owned(),
            space: Space::table(name),
            values: PhantomData,
        }
    }
}

impl<V: Serialize + DeserializeOwned> Table<V> {
    pub fn get(&self, key: &str) -> Result<Option<V>, Error> {
        let json = self.read(|tree| {
            tree.get(self.space.text(key))?
                .map(|entry| values::load(tree, &entry))
                .transpose()
        })?;
        json.map(|json| self.decode(key, &json)).transpose()
    }

    pub fn put(&self, key: &str, value: &V) -> Result<(), Error> {
        let key = self.space.text(key);
        self.store.with_engine(|engine| {
            let json = serde_json::to_vec(value).map_err(io::Error::from)?;
            let mut changes = engine.read(|tree| values::set(tree, &key, &json))?;
            changes.extend(engine.read(|tree| values::release(tree, &key))?);
            engine.write(changes)
        })
    }

    pub fn remove(&self, key: &str) -> Result<(), Error> {
        let key = self.space.text(key);
        self.store.with_engine(|engine| {
            let mut changes = vec![(key.as_slice().into(), None)];
            changes.extend(engine.read(|tree| values::release(tree, &key))?);
            engine.write(changes)
        })
    }

    /// In order.
    pub fn keys(&self) -> Result<Vec<String>, Error> {
        self.read(|tree| {
            tree.scan_prefix(self.space.prefix())
                .keys()
                .map(|key| Ok(self.space.text_of(&key?)))
                .collect()
        })
    }

    /// In the order of their keys.
    pub fn entries(&self) -> Result<Vec<(String, V)>, Error> {
        self.with_prefix("")
    }

    /// The entries whose keys begin with `prefix`, in order.
    pub fn with_prefix(&self, prefix: &str) -> Result<Vec<(String, V)>, Error> {
        let found: Vec<_> = self.read(|tree| {
            let load = |entry: sled::Result<(sled::IVec, sled::IVec)>| {
                let (key, entry) = entry?;
                Ok((self.space.text_of(&key), values::load(tree, &entry)?))
            };
            tree.scan_prefix(self.space.text(prefix))
                .map(load)
                .collect()
        })?;
        found
            .into_iter()
            .map(|(key, json)| self.decode(&key, &json).map(|value| (key, value)))
            .collect()
    }

    fn read<T>(&self, read: impl Fn(&sled::Tree) -> sled::Result<T>) -> Result<T, Error> {
        self.store.with_engine(|engine| engine.read(read))
    }

    fn decode(&self, key: &str, json: &[u8]) -> Result<V, Error> {
        self.store
            .decode(json, || format!("`{key}` in the table `{}`", self.name))
    }
}

impl<V> Clone for Table<V> {
    fn clone(&self) -> Self {
        Self::new(self.store.clone(), &self.name)
    }
}

impl<V> fmt::Debug for Table<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table")
            .field(&self.store)
            .field(&self.name)
            .finish()
    }
}
