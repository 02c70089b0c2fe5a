//! Values of any size, as entries that are all small.
//!
//! sled puts a large page in a *blob* file, which it does not sync, and it hangs for good if the disk
//! will not take one. So a large value is cut into chunks, which its own entry names.

use std::ops::Range;

use sled::{IVec, Tree};

use crate::keys::Space;

/// A page has some 20 entries at most, and becomes a blob at 128 KiB.
const CHUNK_BYTES: usize = 4 << 10;
const WHOLE: u8 = b'w';
const CHUNKED: u8 = b'c';

/// A key, and its new value or none.
pub(crate) type KeyWrite = (IVec, Option<IVec>);

/// Returns the changes that set `key`. Only the last makes the value visible.
pub(crate) fn set(tree: &Tree, key: &[u8], value: &[u8]) -> sled::Result<Vec<KeyWrite>> {
    if value.len() <= CHUNK_BYTES {
        return Ok(vec![(key.into(), Some([&[WHOLE], value].concat().into()))]);
    }
    let space = Space::chunks();
    let first = space.last(tree)? + 1;
    let mut changes: Vec<KeyWrite> = (value.chunks(CHUNK_BYTES).zip(first..))
        .map(|(chunk, number)| (space.numbered(number).into(), Some(chunk.into())))
        .collect();
    let end = first + changes.len() as u64;
    let entry = [&[CHUNKED][..], &first.to_be_bytes(), &end.to_be_bytes()].concat();
    changes.push((key.into(), Some(entry.into())));
    Ok(changes)
}

/// Returns the changes that remove the chunks of `key`'s present value, to be made after it is replaced.
pub(crate) fn release(tree: &Tree, key: &[u8]) -> sled::Result<Vec<KeyWrite>> {
    let numbers = tree
        .get(key)?
        .and_then(|entry| chunks_of(&entry))
        .unwrap_or_default();
    Ok(numbers
        .map(|number| (Space::chunks().numbered(number).into(), None))
        .collect())
}

/// Returns the value that an entry stands for.
pub(crate) fn load(tree: &Tree, entry: &[u8]) -> sled::Result<Vec<u8>> {
    if let [WHOLE, value @ ..] = entry {
        return Ok(value.to_vec());
    }
    let mut value = Vec::new();
    for number in chunks_of(entry).ok_or_else(|| missing("a value"))? {
        let chunk = tree.get(Space::chunks().numbered(number))?;
        value.extend_from_slice(&chunk.ok_or_else(|| missing("a part of a value"))?);
    }
    Ok(value)
}

/// Returns the error for damage that sled itself does not notice.
pub(crate) fn missing(what: &str) -> sled::Error {
    std::io::Error::new(std::io::ErrorKind::NotFound, format!("{what} is missing")).into()
}

fn chunks_of(entry: &[u8]) -> Option<Range<u64>> {
    let (&[first, end], []) = entry.strip_prefix(&[CHUNKED])?.as_chunks() else {
        return None;
    };
    Some(u64::from_be_bytes(first)..u64::from_be_bytes(end))
}
