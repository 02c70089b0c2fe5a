//! Reads, writes and stores a small set of files, whatever an agent has put in their place.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ralph_files::atomic::AtomicFile;
use ralph_model::Oid;

use super::Files;

/// The largest file that is taken from the user. It is far beyond any real task file or notes.
const LARGEST: u64 = 64 << 20;
/// Notes grow during a run, so they have room beyond that. A larger file counts as garbled.
pub const LARGEST_KEPT: usize = 2 * LARGEST as usize;

/// Reads the regular files at `paths`, or directly in them.
pub fn read_all(root: &Path, paths: &[PathBuf]) -> Files {
    present(root, paths)
        .filter_map(|path| Some((path.clone(), read(&root.join(path))?)))
        .collect()
}

/// Does the same as [`read_all`], but fails on a file that cannot be read, which would else be removed as a stray.
pub fn read_every(root: &Path, paths: &[PathBuf]) -> Result<Files> {
    let read = |file: &Path| {
        ensure!(
            fs::metadata(file)?.len() <= LARGEST,
            "it must be at most {} MiB; move its older part to another file",
            LARGEST >> 20
        );
        Ok(fs::read(file)?)
    };
    let mut files = BTreeMap::new();
    for path in present(root, paths) {
        let file = root.join(&path);
        if file.is_file() {
            let bytes = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            files.insert(path, bytes);
        }
    }
    Ok(files)
}

fn present<'a>(root: &'a Path, paths: &'a [PathBuf]) -> impl Iterator<Item = PathBuf> + 'a {
    paths
        .iter()
        .flat_map(move |path| match fs::read_dir(root.join(path)) {
            Ok(entries) => entries
                .flatten()
                .map(|entry| path.join(entry.file_name()))
                .collect(),
            Err(_) => vec![path.clone()],
        })
}

fn read(path: &Path) -> Option<Vec<u8>> {
    // Opening a pipe would wait for ever.
    fs::metadata(path)
        .ok()
        .filter(|file| file.is_file() && file.len() <= LARGEST_KEPT as u64)?;
    fs::read(path).ok()
}

/// Makes `files` all that there is at `paths`. What is right already is not touched.
pub fn write_all(root: &Path, paths: &[PathBuf], files: &BTreeMap<PathBuf, &[u8]>) -> Result<()> {
    for stray in present(root, paths)
        .filter(|path| !files.contains_key(path))
        .map(|path| root.join(path))
    {
        if fs::symlink_metadata(&stray).is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&stray)
                .with_context(|| format!("cannot remove {}", stray.display()))?;
        }
    }
    for (path, bytes) in files {
        let path = root.join(path);
        if read(&path).as_deref() != Some(bytes) {
            replace(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

/// Writes a file, even where an agent has removed its folder or put a folder in its place.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    if fs::symlink_metadata(path).is_ok_and(|old| old.is_dir()) {
        fs::remove_dir_all(path)?;
    }
    AtomicFile::at(path).without_sync().write(bytes)
}

/// Stores `files` as one: a line of JSON with their names and sizes, and then their bytes. Removes the other
/// copies in `dir`, but for `previous`.
pub fn save(
    dir: &Path,
    name: &Oid,
    previous: Option<&Oid>,
    files: &BTreeMap<PathBuf, &[u8]>,
) -> io::Result<()> {
    let sizes = Vec::from_iter(files.iter().map(|(path, bytes)| (path, bytes.len())));
    let mut bundle = serde_json::to_vec(&sizes)?;
    bundle.push(b'\n');
    bundle.extend(files.values().copied().flatten());
    fs::create_dir_all(dir)?;
    AtomicFile::at(&dir.join(name.as_str())).write(bundle)?;
    let is_kept =
        |file: &OsStr| file == name.as_str() || previous.is_some_and(|it| file == it.as_str());
    fs::read_dir(dir)?
        .flatten()
        .filter(|old| !is_kept(&old.file_name()))
        .try_for_each(|old| fs::remove_file(old.path()))
}

pub fn load(dir: &Path, name: &Oid) -> io::Result<Files> {
    let mut bundle = io::BufReader::new(fs::File::open(dir.join(name.as_str()))?);
    let mut sizes = String::new();
    bundle.read_line(&mut sizes)?;
    let mut files = BTreeMap::new();
    for (path, size) in serde_json::from_str::<Vec<(PathBuf, usize)>>(&sizes)? {
        let mut bytes = vec![0; size];
        bundle.read_exact(&mut bytes)?;
        files.insert(path, bytes);
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_read_is_not_taken_for_absent() {
        let root = tempfile::tempdir().unwrap();
        let paths = [PathBuf::from("progress.txt")];
        assert!(read_every(root.path(), &paths).unwrap().is_empty());
        fs::File::create(root.path().join("progress.txt"))
            .unwrap()
            .set_len(LARGEST + 1)
            .unwrap();
        assert!(
            format!("{:#}", read_every(root.path(), &paths).unwrap_err())
                .contains("at most 64 MiB")
        );
    }
}
