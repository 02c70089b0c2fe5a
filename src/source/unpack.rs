//! Unpacking an untrusted archive: plain files only, inside one folder, up to a size.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use flate2::read::{DeflateDecoder, MultiGzDecoder};
use ralph_model::text;
use rawzip::{CompressionMethod, ZipArchive};

/// What a file or folder takes on disk at the least, so that many empty ones count too.
const BLOCK: u64 = 4096;

/// Unpacks a wheel or a gzipped tarball. Returns how much of `room` it took.
pub fn unpack(archive: &Path, folder: &Path, room: u64) -> Result<u64> {
    let mut target = Destination {
        folder,
        room,
        used: 0,
    };
    if archive.extension() == Some("whl".as_ref()) {
        wheel(archive, &mut target)?;
    } else {
        tarball(archive, &mut target)?;
    }
    ensure!(target.used > 0, "it holds no files");
    Ok(target.used)
}

fn tarball(archive: &Path, target: &mut Destination) -> Result<()> {
    // The bound also covers what is skipped, and names, which are held in memory.
    let stream = MultiGzDecoder::new(File::open(archive)?).take(target.room.saturating_mul(2));
    for entry in tar::Archive::new(stream).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() {
            // All of a package is in one folder.
            let path: PathBuf = inside(&entry.path()?)?.components().skip(1).collect();
            target.write(&path, entry)?;
        }
    }
    Ok(())
}

fn wheel(archive: &Path, target: &mut Destination) -> Result<()> {
    target.ensure_room(archive.metadata()?.len())?;
    let archive = ZipArchive::from_slice(fs::read(archive)?)?;
    let mut headers = archive.entries();
    while let Some(header) = headers.next_entry()? {
        if header.is_dir() {
            continue;
        }
        let path = inside(Path::new(OsStr::from_bytes(header.file_path().as_ref())))?;
        let entry = archive.get_entry(header.wayfinder())?;
        let content: Box<dyn Read> = match header.compression_method() {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            _ => bail!("it is compressed by an unusual method"),
        };
        target.write(&path, entry.verifying_reader(content))?;
    }
    Ok(())
}

/// Returns `path` without its `.` parts, or fails if it could leave the folder.
fn inside(path: &Path) -> Result<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    ensure!(
        parts
            .clone()
            .all(|part| matches!(part, Component::Normal(_))),
        "`{}` reaches outside its folder; do not trust this package",
        text::line(&path.to_string_lossy(), 200)
    );
    Ok(parts.collect())
}

struct Destination<'a> {
    folder: &'a Path,
    room: u64,
    used: u64,
}

impl Destination<'_> {
    /// Writes a file read-only, since every project shares it. No link is ever made, so none can be followed.
    fn write(&mut self, name: &Path, content: impl Read) -> Result<()> {
        let Some(parent) = name.parent().map(|parent| self.folder.join(parent)) else {
            return Ok(());
        };
        let new_folders = parent.ancestors().take_while(|folder| !folder.exists());
        self.used += BLOCK * new_folders.count() as u64;
        fs::create_dir_all(parent)?;
        let path = self.folder.join(name);
        // Of two files of one name, the later counts.
        fs::remove_file(&path).ok();
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o444)
            .open(path)?;
        let mut content = content.take(self.room.saturating_sub(self.used) + 1);
        let written = io::copy(&mut content, &mut file)?;
        self.used += written.max(1).next_multiple_of(BLOCK);
        self.ensure_room(self.used)
    }

    fn ensure_room(&self, bytes: u64) -> Result<()> {
        ensure!(
            bytes <= self.room,
            "it is larger than the whole cache of {} MB",
            self.room / 1_000_000
        );
        Ok(())
    }
}
