//! A file that has no name until it is whole, so that no signal can leave a part of it behind.

use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, linkat};
use tempfile::NamedTempFile;

/// A nameless file that can become `path`. Only its owner can read it.
pub fn beside(path: &Path) -> io::Result<File> {
    let draft = tempfile::tempfile_in(folder(path))?;
    // Some file systems have no modes.
    draft.set_permissions(Permissions::from_mode(0o600)).ok();
    Ok(draft)
}

/// Gives `draft` its name. It fails if that is taken.
pub fn publish(draft: &File, path: &Path) -> io::Result<()> {
    draft.sync_all()?;
    let open_file = format!("/proc/self/fd/{}", draft.as_raw_fd());
    linkat(CWD, open_file, CWD, path, AtFlags::SYMLINK_FOLLOW).or_else(|_| copy(draft, path))
}

/// For file systems that cannot name a nameless file, such as NFS and FAT.
fn copy(mut draft: &File, path: &Path) -> io::Result<()> {
    let mut named = NamedTempFile::new_in(folder(path))?;
    draft.rewind()?;
    io::copy(&mut draft, &mut named)?;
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
    fn a_draft_is_unseen_until_it_is_published_and_replaces_nothing() {
        for publish in [publish, copy] {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("export");
            let files = || dir.path().read_dir().unwrap().count();
            let mut draft = beside(&path).unwrap();
            draft.write_all(b"whole").unwrap();
            assert_eq!(files(), 0);

            publish(&draft, &path).unwrap();
            assert_eq!(
                publish(&beside(&path).unwrap(), &path).unwrap_err().kind(),
                io::ErrorKind::AlreadyExists
            );
            assert_eq!(files(), 1);
            assert_eq!(fs::read_to_string(&path).unwrap().as_str(), "whole");
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}
