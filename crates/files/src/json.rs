//! Files that hold one JSON value.

use std::path::Path;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::atomic::AtomicFile;

/// Writes `value`, whole or not at all, to a file that only its owner can read.
pub fn save_private(path: &Path, value: &impl Serialize) -> io::Result<()> {
    AtomicFile::at(path)
        .with_mode(0o600)
        .write(serde_json::to_vec(value)?)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}
