//! Where things are in sled's one ordered tree. This is part of the stored format.

const CHUNKS: u8 = b'c';
const LOG: u8 = b'l';
const STREAMS: u8 = b's';
const TABLES: u8 = b't';

/// Keys that begin alike. Numbers are big-endian, so they sort as numbers.
#[derive(Clone)]
pub(crate) struct Space(Vec<u8>);

impl Space {
    /// The pieces of large values, by number.
    pub fn chunks() -> Self {
        Self(vec![CHUNKS])
    }

    /// The records, by sequence number.
    pub fn log() -> Self {
        Self(vec![LOG])
    }

    /// All the streams' indexes.
    pub fn streams() -> Self {
        Self(vec![STREAMS])
    }

    /// One stream's index.
    pub fn stream(name: &str) -> Self {
        Self::named(STREAMS, name)
    }

    pub fn table(name: &str) -> Self {
        Self::named(TABLES, name)
    }

    /// Ends the name with 0xFF, which UTF-8 never has, so that no name is a prefix of another.
    fn named(kind: u8, name: &str) -> Self {
        Self([&[kind], name.as_bytes(), &[0xff]].concat())
    }

    pub fn prefix(&self) -> &[u8] {
        &self.0
    }

    pub fn numbered(&self, number: u64) -> Vec<u8> {
        [self.prefix(), &number.to_be_bytes()].concat()
    }

    pub fn text(&self, key: &str) -> Vec<u8> {
        [self.prefix(), key.as_bytes()].concat()
    }

    pub fn text_of(&self, key: &[u8]) -> String {
        String::from_utf8_lossy(key.strip_prefix(self.prefix()).unwrap_or(key)).into_owned()
    }

    /// The numbered entries above `after`, in order.
    pub fn after(
        &self,
        tree: &sled::Tree,
        after: u64,
    ) -> impl DoubleEndedIterator<Item = sled::Result<(u64, sled::IVec)>> + use<> {
        let number = |key: &[u8]| key.last_chunk().copied().map_or(0, u64::from_be_bytes);
        tree.range(self.numbered(after.saturating_add(1))..self.numbered(u64::MAX))
            .map(move |entry| entry.map(|(key, value)| (number(&key), value)))
    }

    /// The highest number in use, or 0.
    pub fn last(&self, tree: &sled::Tree) -> sled::Result<u64> {
        Ok(self
            .after(tree, 0)
            .next_back()
            .transpose()?
            .map_or(0, |(number, _)| number))
    }
}
