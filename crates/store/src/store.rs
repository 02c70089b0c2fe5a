//! Opening a store, and its log.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sled::Tree;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::keys::Space;
use crate::migrations::{self, FORMAT, Place};
use crate::session::Session;
use crate::{digest, streams, values};

/// A read stops once it has this much.
const PAGE_BYTES: usize = 1 << 20;
/// Ends the stream's name at the head of a record. UTF-8 never has this byte.
const SEPARATOR: u8 = 0xff;

/// An open store. One process at a time has it, until its last clone and [`crate::Table`] are dropped.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    dir: PathBuf,
    engine: Mutex<Engine>,
    /// Changed only under the lock, but read without it.
    last_seq: AtomicU64,
}

impl Store {
    /// Opens the store in `dir` for writing, or creates it. Older releases refuse it from then on.
    pub fn open(dir: &Path) -> Result<Self> {
        let open = || {
            let folder = Folder::create(dir)?;
            let found = folder.format()?;
            let created = found.is_none().then(|| Session::create(&folder));
            let mut engine = Engine::new(folder, created.transpose()?);
            if found != Some(FORMAT) {
                engine.attempt(|_, folder| Ok(folder.set_format()?))?;
            }
            Self::new(engine)
        };
        open().map_err(|error| error.at(dir))
    }

    /// Opens the store in `dir` for reading, if there is one.
    pub fn open_existing(dir: &Path) -> Result<Option<Self>> {
        let open = || {
            if !dir.try_exists()? {
                return Ok(None);
            }
            let folder = Folder::lock(dir)?;
            let found = folder.format()?;
            found
                .map(|_| Self::new(Engine::new(folder, None)))
                .transpose()
        };
        open().map_err(|error| error.at(dir))
    }

    fn new(mut engine: Engine) -> Result<Self> {
        let last_seq = engine.read(|tree| Space::log().last(tree))?.into();
        Ok(Self(Arc::new(Shared {
            dir: engine.folder.path.clone(),
            engine: Mutex::new(engine),
            last_seq,
        })))
    }

    /// Adds the record that `make` builds from its sequence number. These count from 1, with no gaps,
    /// over all streams. The store is locked while `make` runs.
    pub fn append<T: Serialize>(&self, stream: &str, make: impl FnOnce(u64) -> T) -> Result<T> {
        self.with_engine(|engine| {
            let seq = self.last_seq() + 1;
            let record = make(seq);
            let json = migrations::encode(&record)?;
            let value = [stream.as_bytes(), &[SEPARATOR], &json].concat();
            // The index comes first: a reader can skip an entry too many, but not find a missing one.
            let mut changes = vec![engine.read(|tree| streams::add(tree, stream, seq))?];
            let key = Space::log().numbered(seq);
            changes.extend(engine.read(|tree| values::set(tree, &key, &value))?);
            engine.write(changes)?;
            self.0.last_seq.store(seq, Ordering::Release);
            Ok(record)
        })
    }

    /// Returns once every write so far is on the disk. After a failure, the next sync writes them again.
    pub fn sync(&self) -> Result<()> {
        self.with_engine(Engine::sync)
    }

    /// Returns the last record's number, or 0, without blocking.
    pub fn last_seq(&self) -> u64 {
        self.0.last_seq.load(Ordering::Acquire)
    }

    /// Returns the number of the first record of `stream`, or 0.
    pub fn first_seq(&self, stream: &str) -> Result<u64> {
        let first = |tree: &Tree| streams::after(tree, stream, 0).next().unwrap_or(Ok(0));
        self.with_engine(|engine| engine.read(first))
    }

    /// Returns up to `limit` records above `after`, of one stream or of all. It stops early at about
    /// 1 MiB, so only an empty page means the end.
    pub fn read<T: DeserializeOwned>(
        &self,
        stream: Option<&str>,
        after: u64,
        limit: usize,
    ) -> Result<Vec<T>> {
        let page = self.with_engine(|engine| {
            let page = engine.read(|tree| page(tree, stream, after, limit, self.last_seq()))?;
            engine.count_traffic(page.iter().map(|(_, json)| json.len()).sum());
            Ok(page)
        })?;
        page.iter()
            .map(|(seq, json)| self.decode(Place::Log, seq, json))
            .collect()
    }

    /// Saves `value` for [`crate::read_digest`]. Any further use of the store makes it invalid.
    pub fn leave_digest(&self, value: &impl Serialize) -> Result<()> {
        self.with_engine(|engine| {
            engine.close()?;
            Ok(digest::write(&self.0.dir, value)?)
        })
    }

    pub(crate) fn with_engine<T>(&self, work: impl FnOnce(&mut Engine) -> Result<T>) -> Result<T> {
        // A caller's code, which may panic, runs only before anything is changed.
        let mut engine = self.0.engine.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut engine).map_err(|error| error.at(&self.0.dir))
    }

    pub(crate) fn decode<T: DeserializeOwned>(
        &self,
        place: Place<'_>,
        key: impl Display,
        json: &[u8],
    ) -> Result<T> {
        migrations::decode(place, json).map_err(|cause| Error::Undecodable {
            dir: self.0.dir.clone(),
            what: match place {
                Place::Log => format!("record {key}"),
                Place::Table(name) => format!("`{key}` in the table `{name}`"),
            },
            cause,
        })
    }
}

/// Returns sequence numbers, each with its record's JSON.
fn page(
    tree: &Tree,
    stream: Option<&str>,
    after: u64,
    limit: usize,
    last_seq: u64,
) -> sled::Result<Vec<(u64, Vec<u8>)>> {
    let seqs: Box<dyn Iterator<Item = sled::Result<u64>>> = match stream {
        Some(name) => Box::new(streams::after(tree, name, after)),
        None => Box::new((after.saturating_add(1)..=last_seq).map(Ok)),
    };
    let mut page = Vec::new();
    let mut bytes = 0;
    for seq in seqs {
        let seq = seq?;
        if seq > last_seq || page.len() >= limit || bytes >= PAGE_BYTES {
            break;
        }
        let missing = || values::missing(&format!("record {seq}"));
        let entry = tree.get(Space::log().numbered(seq))?.ok_or_else(missing)?;
        let value = values::load(tree, &entry)?;
        let mut parts = value.splitn(2, |&byte| byte == SEPARATOR);
        let (name, json) = parts.next().zip(parts.next()).ok_or_else(missing)?;
        // A crash can leave an entry in an index for a number that another stream then takes.
        if stream.is_none_or(|stream| stream.as_bytes() == name) {
            bytes += json.len();
            page.push((seq, json.to_vec()));
        }
    }
    Ok(page)
}
