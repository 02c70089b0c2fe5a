//! When a working tree last changed, leaving out `.git`, untracked files that git ignores, and other programs'
//! logs. Everything here blocks.
//!
//! Files' own times decide. Watches only say whether a scan could find anything new, so a flood of events costs
//! one flag, and a tree too big to watch is scanned when it matters.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use jiff::Timestamp;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::lock;
use crate::other_writers::{FileVersion, OtherLogs, Writers};

/// Watches are the user's, shared with editors and with the agents' own tools.
const WATCHES_IN_ALL: usize = 4096;
const WATCHES_PER_TREE: usize = 1024;

/// Each watched tree's root, and its flag for "something has happened here".
type Flags = Mutex<Vec<(PathBuf, Weak<AtomicBool>)>>;

/// One inotify instance for all runs, made when it is first needed.
#[derive(Default)]
pub struct FileWatcher {
    /// Ralph's own state, which is no agent's work even if it lies in a project.
    home: PathBuf,
    inotify: OnceLock<Option<Mutex<RecommendedWatcher>>>,
    flags: Arc<Flags>,
    watches: AtomicUsize,
}

impl FileWatcher {
    pub fn new(home: &Path) -> Arc<Self> {
        Arc::new(Self {
            home: home.to_owned(),
            ..Self::default()
        })
    }

    pub fn tree(self: &Arc<Self>, root: &Path) -> WatchedTree {
        let is_dirty = Arc::new(AtomicBool::new(true));
        let mut flags = lock(&self.flags);
        flags.retain(|(_, flag)| flag.strong_count() > 0);
        flags.push((root.to_owned(), Arc::downgrade(&is_dirty)));
        WatchedTree {
            watcher: self.clone(),
            root: root.to_owned(),
            is_dirty,
            watched: Some(BTreeSet::new()),
            known: None,
            logs: OtherLogs::default(),
        }
    }

    fn inotify(&self) -> Option<&Mutex<RecommendedWatcher>> {
        let start = || {
            let flags = self.flags.clone();
            // These kinds leave out opening and reading.
            let config = Config::default().with_event_kinds(EventKindMask::CORE);
            RecommendedWatcher::new(move |event| raise_flags(&flags, event), config).inspect_err(
                |error| tracing::warn!("cannot watch files, so they will be scanned: {error}"),
            )
        };
        let inotify = self.inotify.get_or_init(|| start().ok().map(Mutex::new));
        inotify.as_ref()
    }

    /// Watches `dir`, and returns whether that worked. One in `watched` may have been made anew, so it is not
    /// skipped.
    fn watch(&self, dir: &Path, watched: &mut BTreeSet<PathBuf>) -> bool {
        if watched.insert(dir.to_owned()) {
            let in_all = self.watches.fetch_add(1, Ordering::Relaxed) + 1;
            if in_all > WATCHES_IN_ALL || watched.len() > WATCHES_PER_TREE {
                return false;
            }
        }
        let watch =
            |inotify| lock::<RecommendedWatcher>(inotify).watch(dir, RecursiveMode::NonRecursive);
        self.inotify()
            .is_some_and(|inotify| watch(inotify).is_ok() || !dir.exists())
    }

    fn unwatch(&self, dirs: impl IntoIterator<Item = PathBuf>) {
        for dir in dirs {
            self.watches.fetch_sub(1, Ordering::Relaxed);
            // The watch of a deleted folder has gone with it.
            self.inotify().map(|inotify| lock(inotify).unwatch(&dir));
        }
    }
}

fn raise_flags(flags: &Flags, event: notify::Result<notify::Event>) {
    // After an error or an overflow, anything may have happened anywhere.
    let event = event.ok().filter(|event| !event.need_rescan());
    for (root, flag) in lock(flags).iter() {
        let is_inside = |event: &notify::Event| event.paths.iter().any(|it| it.starts_with(root));
        if event.as_ref().is_none_or(is_inside)
            && let Some(flag) = flag.upgrade()
        {
            flag.store(true, Ordering::SeqCst);
        }
    }
}

/// One working tree.
pub struct WatchedTree {
    watcher: Arc<FileWatcher>,
    root: PathBuf,
    is_dirty: Arc<AtomicBool>,
    /// `None` once it has proved too big to watch.
    watched: Option<BTreeSet<PathBuf>>,
    known: Option<Scan>,
    logs: OtherLogs,
}

/// What a scan needs besides the tree itself.
#[derive(Default)]
pub struct ScanInput {
    pub tracked: BTreeSet<PathBuf>,
    pub writers: Writers,
}

#[derive(Clone, Copy)]
struct Scan {
    /// A digest of every path but the logs', with each file's time.
    digest: u64,
    last_change: Timestamp,
}

impl WatchedTree {
    /// Returns when the tree last changed. For a tree that is too big to watch it is `None`, unless `thorough`
    /// is set.
    pub fn last_change(
        &mut self,
        thorough: bool,
        input: impl FnOnce() -> ScanInput,
    ) -> Option<Timestamp> {
        if self.watched.is_none() && !thorough {
            return None;
        }
        let is_watched = self.watched.as_ref().is_some_and(|dirs| !dirs.is_empty());
        if self.is_dirty.swap(false, Ordering::SeqCst) || !is_watched {
            self.known = Some(self.scan(thorough, input())?);
        }
        self.known.map(|scan| scan.last_change)
    }

    fn scan(&mut self, thorough: bool, input: ScanInput) -> Option<Scan> {
        let ScanInput {
            mut tracked,
            writers,
        } = input;
        let mut vanished = self.watched.clone().unwrap_or_default();
        let mut sum = 0_u64;
        let mut newest = Timestamp::UNIX_EPOCH;
        let mut logs = BTreeMap::new();
        let mut note = |tree: &mut Self, path: &Path, is_tracked: bool| {
            let Ok(metadata) = path.symlink_metadata() else {
                return;
            };
            let changed = changed(&metadata);
            if metadata.is_dir() {
                vanished.remove(path);
                tree.watch(path);
            } else if tree.logs.covers(path, is_tracked, &writers) {
                let bytes = metadata.len();
                logs.insert(path.to_owned(), FileVersion { changed, bytes });
                return;
            }
            // A folder's time also moves when an ignored file comes or goes.
            sum = sum.wrapping_add(digest((path, (!metadata.is_dir()).then_some(changed))));
            newest = newest.max(changed);
        };
        let mut walked = BTreeSet::new();
        for entry in self.walk() {
            if self.watched.is_none() && !thorough {
                return None;
            }
            note(self, entry.path(), tracked.remove(entry.path()));
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                walked.insert(entry.into_path());
            }
        }
        // The walk has skipped the tracked files that match an ignore pattern, and maybe their folders.
        for file in &tracked {
            for dir in file.ancestors().skip(1) {
                if !dir.starts_with(&self.root) || !walked.insert(dir.to_owned()) {
                    break;
                }
                note(self, dir, true);
            }
            note(self, file, true);
        }
        if let Some(watched) = &mut self.watched {
            self.watcher
                .unwatch(vanished.into_iter().filter(|dir| watched.remove(dir)));
        }
        let is_same = self.known.is_some_and(|known| known.digest == sum);
        let log_change = self.logs.update(logs, &writers);
        let change = log_change.max((!is_same).then_some(newest));
        let last_change = match (self.known, change) {
            // A file from before the clock went back looks newer than the change, which must show all the same.
            (Some(known), Some(change)) => {
                let later = known.last_change.saturating_add(Duration::from_nanos(1));
                change.max(later.unwrap_or(change))
            }
            (Some(known), None) => known.last_change,
            (None, change) => change?,
        };
        Some(Scan {
            digest: sum,
            last_change,
        })
    }

    /// Lists each folder before its contents are read, so that a watch that is set at once misses nothing.
    fn walk(&self) -> impl Iterator<Item = ignore::DirEntry> + use<> {
        let home = self.watcher.home.clone();
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.hidden(false).ignore(false);
        walk.filter_entry(move |entry| entry.file_name() != ".git" && entry.path() != home);
        walk.build().flatten()
    }

    fn watch(&mut self, dir: &Path) {
        let has_failed = |watched: &mut BTreeSet<_>| !self.watcher.watch(dir, watched);
        if let Some(watched) = self.watched.take_if(has_failed) {
            let root = self.root.display();
            tracing::info!("{root} cannot be watched whole, so it will be scanned");
            self.watcher.unwatch(watched);
        }
    }
}

impl Drop for WatchedTree {
    fn drop(&mut self) {
        self.watcher
            .unwatch(self.watched.take().unwrap_or_default());
    }
}

/// Returns the file's ctime. Unlike the modification time it cannot be set, and a rename moves it.
fn changed(metadata: &Metadata) -> Timestamp {
    let nanos = metadata.ctime_nsec().try_into().unwrap_or(0);
    Timestamp::new(metadata.ctime(), nanos).unwrap_or_default()
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
