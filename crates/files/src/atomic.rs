//! Writing a file whole or not at all, by renaming a temporary file onto it.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// The next version of a file. By default it is synced to the disk, and keeps the old version's permissions.
///
/// A symbolic link at the path is replaced, not followed. The temporary file has a fixed name, so a crash leaves
/// at most one behind and the next write removes it. A path must therefore have one writer at a time.
#[must_use]
pub struct AtomicFile<'a> {
    path: &'a Path,
    temporary: PathBuf,
    mode: Option<u32>,
    sync: bool,
}

impl<'a> AtomicFile<'a> {
    /// Prepares to write `path`, whose folder must exist.
    pub fn at(path: &'a Path) -> Self {
        Self {
            path,
            temporary: path.with_added_extension("ralph-new"),
            mode: None,
            sync: true,
        }
    }

    /// Gives the file exactly these permissions, before any byte is written.
    pub fn with_mode(mut self, mode: u32) -> Self {
        self.mode = Some(mode);
        self
    }

    /// Skips the wait for the disk, for a file that can be made again after a power cut.
    pub fn without_sync(mut self) -> Self {
        self.sync = false;
        self
    }

    pub(crate) fn with_temporary_name(mut self, name: &str) -> Self {
        self.temporary.set_file_name(name);
        self
    }

    pub fn write(self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.write_with(|file| file.write_all(bytes.as_ref()))
    }

    /// Lets `fill` write the contents. If anything fails, the old version stays.
    pub fn write_with<E: From<io::Error>>(
        self,
        fill: impl FnOnce(&mut File) -> Result<(), E>,
    ) -> Result<(), E> {
        let mode = self.mode.or_else(|| {
            let old = fs::symlink_metadata(self.path).ok()?;
            old.is_file().then(|| old.permissions().mode())
        });
        fs::remove_file(&self.temporary).ok();
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(mode.unwrap_or(0o666))
            .open(&self.temporary)?;
        let temporary = TempPath::try_from_path(self.temporary)?;
        if let Some(mode) = mode {
            // The umask may have taken some permissions away.
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        fill(&mut file)?;
        if self.sync {
            file.sync_data()?;
        }
        Ok(temporary.persist(self.path).map_err(io::Error::from)?)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn permissions_are_kept_unless_others_are_given() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let mode = || fs::metadata(&path).unwrap().permissions().mode() & 0o777;
        AtomicFile::at(&path).with_mode(0o777).write("1").unwrap();
        AtomicFile::at(&path).write("2").unwrap();
        assert_eq!(mode(), 0o777);
        AtomicFile::at(&path).with_mode(0o600).write("3").unwrap();
        assert_eq!(mode(), 0o600);
        assert_eq!(fs::read_to_string(&path).unwrap(), "3");
    }

    #[test]
    fn a_failed_write_leaves_only_the_old_version() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();
        fs::write(folder.path().join("file.ralph-new"), "left by a crash").unwrap();
        let written = AtomicFile::at(&path).write_with(|file| {
            file.write_all(b"half")?;
            Err(io::Error::other("full"))
        });
        assert_eq!(written.unwrap_err().to_string(), "full");
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn no_link_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let other = folder.path().join("other");
        fs::write(&other, "other").unwrap();
        symlink(&other, &path).unwrap();
        symlink(&other, folder.path().join("file.ralph-new")).unwrap();
        AtomicFile::at(&path).write("new").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(fs::read_to_string(&other).unwrap(), "other");
    }
}
