//! The index of which records belong to which stream.
//!
//! sled keeps some memory for every few entries it holds, so one entry here is a bitmap that covers
//! many sequence numbers.

use sled::Tree;

use crate::keys::Space;
use crate::values::KeyWrite;

const BITS: u64 = u128::BITS as u64;

/// Returns the change that adds `seq` to `stream`.
pub(crate) fn add(tree: &Tree, stream: &str, seq: u64) -> sled::Result<KeyWrite> {
    let key = Space::stream(stream).numbered(entry_of(seq));
    let bits = tree.get(&key)?.map_or(0, |value| bitmap(&value)) | 1 << (seq % BITS);
    Ok((key.into(), Some(bits.to_le_bytes().as_slice().into())))
}

/// Returns the stream's sequence numbers above `after`, in order.
pub(crate) fn after(
    tree: &Tree,
    stream: &str,
    after: u64,
) -> impl Iterator<Item = sled::Result<u64>> + use<> {
    Space::stream(stream)
        .after(tree, entry_of(after) - 1)
        .flat_map(move |entry| match entry {
            Ok((number, value)) => (0..BITS)
                .filter(|bit| bitmap(&value) >> bit & 1 == 1)
                .map(|bit| (number - 1) * BITS + bit)
                .filter(|&seq| seq > after)
                .map(Ok)
                .collect(),
            Err(error) => vec![Err(error)],
        })
}

/// Counts the sequence numbers in all the streams.
pub(crate) fn total(tree: &Tree) -> sled::Result<u64> {
    let bitmaps = tree.scan_prefix(Space::streams().prefix()).values();
    bitmaps
        .map(|value| Ok(u64::from(bitmap(&value?).count_ones())))
        .sum()
}

fn entry_of(seq: u64) -> u64 {
    seq / BITS + 1
}

fn bitmap(value: &[u8]) -> u128 {
    value.first_chunk().copied().map_or(0, u128::from_le_bytes)
}
