//! The few things done to files without git.

pub(crate) mod change_time;

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::unistd::{AccessFlags, access, syncfs};
use ralph_files::atomic::AtomicFile;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{At, Result};
use crate::path::GitPath;

/// Enough of a file's metadata to tell that nobody has touched it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let meta = metadata(path)?;
        Some(Self {
            inode: meta.ino(),
            size: meta.len(),
            changed: (meta.ctime(), meta.ctime_nsec()),
        })
    }
}

/// Of the path itself, not of what it may link to.
pub(crate) fn metadata(path: &Path) -> Option<Metadata> {
    fs::symlink_metadata(path).ok()
}

pub(crate) fn exists(path: &Path) -> bool {
    metadata(path).is_some()
}

pub(crate) fn is_folder(path: &Path) -> bool {
    metadata(path).is_some_and(|meta| meta.is_dir())
}

/// The file or link that stands where `path` needs a folder.
pub(crate) fn obstacle_above(root: &Path, path: &GitPath) -> Option<GitPath> {
    let folders = path.folders().map(GitPath::new);
    folders
        .filter(|folder| metadata(&root.join(folder)).is_some_and(|meta| !meta.is_dir()))
        .last()
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Removes a file or link, if there is one.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        other => other.at(path),
    }
}

/// Removes a folder, if there is one, even if it holds read-only folders, as Go's module cache does.
pub(crate) fn remove_folder(path: &Path) -> Result<()> {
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

/// None if there is no regular file at `path`. One that cannot be read is an error.
pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        found => found
            .and_then(|meta| meta.is_file().then(|| fs::read(path)).transpose())
            .at(path),
    }
}

/// Removes a file, and the folders that this leaves empty.
pub(crate) fn remove_and_prune(root: &Path, path: &GitPath) -> Result<()> {
    remove(&root.join(path))?;
    for folder in path.folders() {
        if fs::remove_dir(root.join(GitPath::new(folder))).is_err() {
            break;
        }
    }
    Ok(())
}

/// Makes way for a new file at `path`.
pub(crate) fn make_room(path: &Path) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).at(folder)?;
    }
    remove(path)
}

/// Sees these files onto the disk. A power cut would leave them empty, and that would pass for an agent's work.
pub(crate) fn persist(files: &[PathBuf]) -> Result<()> {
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
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    copy_unsynced(from, to)?;
    persist(&[to.to_owned()])
}

pub(crate) fn copy_unsynced(from: &Path, to: &Path) -> Result<()> {
    make_room(to)?;
    match fs::read_link(from) {
        Ok(target) => symlink(target, to).at(to),
        Err(_) => fs::copy(from, to).map(drop).at(to),
    }
}

/// Renames a folder, or copies and removes it if `to` is on another file system.
pub(crate) fn move_folder(from: &Path, to: &Path) -> Result<()> {
    make_room(to)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            copy_folder(from, to)?;
            fs::remove_dir_all(from).at(from)
        }
        other => other.at(from),
    }
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to).at(to)?;
    fs::read_dir(from).at(from)?.try_for_each(|entry| {
        let name = entry.at(from)?.file_name();
        let from = from.join(&name);
        let to = to.join(&name);
        if is_folder(&from) {
            copy_folder(&from, &to)
        } else {
            copy(&from, &to)
        }
    })
}

/// Whether two files have the same kind, executable bit and content.
pub(crate) fn are_alike(one: &Path, other: &Path) -> bool {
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

/// Runs `write`, and leaves `path` dated in a later second than it was. Build tools go by the date, and
/// Python's bytecode cache by whole seconds.
pub(crate) fn rewrite(paths: &[PathBuf], write: impl FnOnce() -> Result<()>) -> Result<()> {
    let seconds = |path: &PathBuf| {
        metadata(path)
            .filter(Metadata::is_file)
            .map(|meta| meta.mtime())
    };
    let before: Vec<_> = paths.iter().map(seconds).collect();
    write()?;
    for (path, before) in paths.iter().zip(before) {
        // A date far ahead is a wrong clock's, and no reason to stay in the future.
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

/// Writes `value` whole or not at all.
pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    AtomicFile::at(path)
        .write(serde_json::to_vec(value).at(path)?)
        .at(path)
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).at(path)?).at(path)
}

pub(crate) fn is_executable(path: &Path) -> bool {
    access(path, AccessFlags::X_OK).is_ok() && path.is_file()
}

pub(crate) fn move_away(from: &Path, to: &Path) -> Result<()> {
    if is_folder(from) {
        return move_folder(from, to);
    }
    make_room(to)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            copy(from, to).and_then(|()| remove(from))
        }
        other => other.at(from),
    }
}

/// The files under `folder` that are open for writing, as far as this user may know.
pub(crate) fn files_being_written(folder: &Path) -> BTreeSet<PathBuf> {
    ralph_process::writers(folder)
        .into_iter()
        .map(|(file, _)| file)
        .collect()
}
