//! A file that has no name until it is whole, so that no signal can leave a part of it behind.

use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, linkat};
use tempfile::NamedTempFile;

/// Creates a nameless file that can become `path`. Only its owner can read it.
pub fn create_beside(path: &Path) -> io::Result<File> {
    let file = tempfile::tempfile_in(folder(path))?;
    // Some file systems have no modes.
    file.set_permissions(Permissions::from_mode(0o600)).ok();
    Ok(file)
}

/// Gives `file` its name. It fails if that is taken.
pub fn publish(file: &File, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    let open_file = format!("/proc/self/fd/{}", file.as_raw_fd());
    linkat(CWD, open_file, CWD, path, AtFlags::SYMLINK_FOLLOW).or_else(|_| copy(file, path))
}

/// Publishes by copying, for file systems that cannot name a nameless file, such as NFS and FAT.
fn copy(mut file: &File, path: &Path) -> io::Result<()> {
    let mut named = NamedTempFile::new_in(folder(path))?;
    file.rewind()?;
    io::copy(&mut file, &mut named)?;
    named.as_file().sync_all()?;
    named.persist_noclobber(path)?;
    Ok(())
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_is_unseen_until_it_is_published_and_replaces_nothing() {
        for publish in [publish, copy] {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("export");
            let files = || dir.path().read_dir().unwrap().count();
            let mut file = create_beside(&path).unwrap();
            file.write_all(b"whole").unwrap();
            assert_eq!(files(), 0);

            publish(&file, &path).unwrap();
            assert_eq!(
                publish(&create_beside(&path).unwrap(), &path)
                    .unwrap_err()
                    .kind(),
                io::ErrorKind::AlreadyExists
            );
            assert_eq!(files(), 1);
            assert_eq!(fs::read_to_string(&path).unwrap().as_str(), "whole");
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}
