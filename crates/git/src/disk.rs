//! File operations that do not go through git.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::fcntl::AtFlags;
use nix::sys::stat::fstatat;
use nix::unistd::{AccessFlags, access, syncfs};
use ralph_files::atomic::AtomicFile;
use ralph_files::json;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{At, Result};

/// Enough of a file's metadata to tell that nobody has touched it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(meta: &Metadata) -> Self {
        Self {
            inode: meta.ino(),
            size: meta.len(),
            changed: (meta.ctime(), meta.ctime_nsec()),
        }
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        metadata(path).as_ref().map(Self::from)
    }

    /// Works like [`Self::of`] for a path from an open `folder`, which is quicker for many files.
    pub fn within(folder: &File, path: &Path) -> Option<Self> {
        let stat = fstatat(folder, path, AtFlags::AT_SYMLINK_NOFOLLOW).ok()?;
        Some(Self {
            inode: stat.st_ino,
            size: stat.st_size.cast_unsigned(),
            changed: (stat.st_ctime, stat.st_ctime_nsec),
        })
    }
}

/// Returns the metadata of `path` itself, without following a link.
pub fn metadata(path: &Path) -> Option<Metadata> {
    fs::symlink_metadata(path).ok()
}

pub fn exists(path: &Path) -> bool {
    metadata(path).is_some()
}

pub fn is_folder(path: &Path) -> bool {
    metadata(path).is_some_and(|meta| meta.is_dir())
}

/// Returns the full paths of what is directly in `folder`.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).at(folder)?;
    entries.map(|entry| Ok(entry.at(folder)?.path())).collect()
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at(path)
}

/// Makes a folder, and those above it, that only this user can enter.
pub fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .at(path)
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, content).at(path)
}

/// Removes a file or link, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if is_absent(&error) => Ok(()),
        other => other.at(path),
    }
}

/// Removes a folder, if there is one, even if it holds read-only folders, as Go's module cache does.
pub fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && is_folder(path) => {
            make_writable(path)
                .and_then(|()| fs::remove_dir_all(path))
                .at(path)
        }
        other => other.at(path),
    }
}

fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    fs::read_dir(folder)?.try_for_each(|entry| match entry?.path() {
        inner if is_folder(&inner) => make_writable(&inner),
        _ => Ok(()),
    })
}

/// Returns the content of the regular file at `path`, if there is one. One that cannot be read is an error.
pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if is_absent(&error) => Ok(None),
        found => found
            .and_then(|meta| meta.is_file().then(|| fs::read(path)).transpose())
            .at(path),
    }
}

/// Returns the text of one of git's own files, or nothing if it is absent.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_if_present(path)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Makes the folders above `path`, and removes any file that is there.
pub fn make_room(path: &Path) -> Result<()> {
    if let Some(folder) = path.parent() {
        create_folder(folder)?;
    }
    remove(path)
}

/// Syncs these files to the disk. A power cut would leave them empty, and that would pass for an agent's work.
pub fn persist(files: &[PathBuf]) -> Result<()> {
    /// Beyond this, it is quicker to sync their whole file system.
    const ONE_BY_ONE: usize = 64;
    let regular = files
        .iter()
        .filter(|file| metadata(file).is_some_and(|meta| meta.is_file()));
    let mut opened = regular.filter_map(|path| Some((path, File::open(path).ok()?)));
    if files.len() <= ONE_BY_ONE {
        opened.try_for_each(|(path, file)| file.sync_data().at(path))
    } else {
        opened.next().map_or(Ok(()), |(path, file)| {
            syncfs(file).map_err(io::Error::from).at(path)
        })
    }
}

/// Copies a file with its mode, or a link as a link.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    copy_unsynced(from, to)?;
    persist(&[to.to_owned()])
}

pub fn copy_unsynced(from: &Path, to: &Path) -> Result<()> {
    make_room(to)?;
    match fs::read_link(from) {
        Ok(target) => symlink(target, to).at(to),
        Err(_) => fs::copy(from, to).map(drop).at(to),
    }
}

/// Renames a file or folder, or copies and removes it if `to` is on another file system.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    make_room(to)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => copy_all(from, to)?,
        other => return other.at(from),
    }
    if is_folder(from) {
        fs::remove_dir_all(from).at(from)
    } else {
        remove(from)
    }
}

fn copy_all(from: &Path, to: &Path) -> Result<()> {
    if !is_folder(from) {
        return copy(from, to);
    }
    create_folder(to)?;
    for entry in entries(from)? {
        copy_all(&entry, &to.join(entry.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

/// Whether two files have the same kind, executable bit and content.
pub fn are_alike(one: &Path, other: &Path) -> bool {
    let (Some(a), Some(b)) = (metadata(one), metadata(other)) else {
        return false;
    };
    if a.is_symlink() && b.is_symlink() {
        return fs::read_link(one).ok() == fs::read_link(other).ok();
    }
    let shape = |meta: &Metadata| (meta.is_file(), meta.len(), meta.mode() & 0o100);
    shape(&a) == shape(&b) && have_same_bytes(one, other).unwrap_or(false)
}

fn have_same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    let mut one = BufReader::new(File::open(one)?);
    let mut other = BufReader::new(File::open(other)?);
    loop {
        let a = one.fill_buf()?;
        let b = other.fill_buf()?;
        let common = a.len().min(b.len());
        if common == 0 || a[..common] != b[..common] {
            return Ok(a.is_empty() && b.is_empty());
        }
        one.consume(common);
        other.consume(common);
    }
}

/// Runs `write`, and leaves each of `paths` dated in a later second than it was. Build tools go by the date, and
/// Python's bytecode cache by whole seconds.
pub fn rewrite(paths: &[PathBuf], write: impl FnOnce() -> Result<()>) -> Result<()> {
    let seconds = |path: &PathBuf| {
        let meta = metadata(path).filter(Metadata::is_file);
        meta.map(|meta| meta.mtime())
    };
    let before: Vec<_> = paths.iter().map(seconds).collect();
    write()?;
    for (path, before) in paths.iter().zip(before) {
        // A date far ahead comes from a wrong clock, and is not kept.
        if let (Some(before), Some(now)) = (before, seconds(path))
            && (now..now + 60).contains(&before)
        {
            let later = SystemTime::UNIX_EPOCH + Duration::from_secs(before.unsigned_abs() + 1);
            File::open(path)
                .and_then(|file| file.set_modified(later))
                .at(path)?;
        }
    }
    Ok(())
}

/// Writes `value` as JSON, whole or not at all.
pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(value).at(path)?;
    AtomicFile::at(path).write(json).at(path)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    json::load(path).at(path)
}

pub fn load_if_present<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    exists(path).then(|| load(path)).transpose()
}

/// Whether `path` is a link, or a file that this user may read.
pub fn is_readable(path: &Path) -> bool {
    access(path, AccessFlags::R_OK).is_ok() || path.is_symlink()
}

pub fn is_executable(path: &Path) -> bool {
    access(path, AccessFlags::X_OK).is_ok() && path.is_file()
}

/// Returns the files under `folder` that a running program has open for writing, such as a server's log.
pub fn files_being_written(folder: &Path) -> BTreeSet<PathBuf> {
    let writers = ralph_process::writers(folder).into_iter();
    writers.map(|(file, _)| file).collect()
}

/// Whether `path` has changed after `time`. For a missing file, the folder that it was in decides.
pub fn is_newer(path: &Path, time: SystemTime) -> bool {
    path.ancestors()
        .find_map(changed_at)
        .is_some_and(|changed| changed > time)
}

/// Whether `folder` was moved to its place after `time`, which changes the times of no file in it.
pub fn was_moved_after(folder: &Path, time: SystemTime) -> bool {
    let modified = metadata(folder).and_then(|meta| meta.modified().ok());
    changed_at(folder).is_some_and(|changed| changed > time)
        && modified.is_some_and(|modified| modified <= time)
}

/// Returns the inode's change time, which `mv`, `cp -p` and `touch -d` cannot set back.
pub fn changed_at(path: &Path) -> Option<SystemTime> {
    let meta = metadata(path)?;
    let seconds = meta.ctime().try_into().ok()?;
    let nanoseconds = meta.ctime_nsec().try_into().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(seconds, nanoseconds))
}
