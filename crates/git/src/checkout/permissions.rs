//! Opening up folders that their owner may not read or write. Git records no folder's mode, so that is not work.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use nix::unistd::{AccessFlags, access};

use super::Checkout;
use crate::disk;
use crate::error::{At, Result};
use crate::path::GitPath;

impl Checkout {
    /// Makes the folders above Ralph's own files writable.
    pub fn unlock_guarded(&self) -> Result<()> {
        self.make_writable(&self.guarded)
    }

    /// Lets these files be written or removed.
    pub(super) fn make_writable(&self, files: &[GitPath]) -> Result<()> {
        let needed = AccessFlags::R_OK | AccessFlags::W_OK | AccessFlags::X_OK;
        self.grant(files, needed)
    }

    /// Lets git reach these files.
    pub(super) fn make_reachable(&self, files: &[GitPath]) -> Result<()> {
        self.grant(files, AccessFlags::R_OK | AccessFlags::X_OK)
    }

    fn grant(&self, files: &[GitPath], needed: AccessFlags) -> Result<()> {
        let root = &self.repo.root;
        let above = files.iter().flat_map(GitPath::folders);
        let above = above.map(|folder| root.join(folder));
        // In order, so that each folder comes before those in it.
        let folders: BTreeSet<PathBuf> = above.chain([root.clone()]).collect();
        let is_closed = |folder: &PathBuf| access(folder, needed).is_err();
        for folder in folders.into_iter().filter(is_closed) {
            // What lies behind a link is not the project's.
            let is_inside = folder.canonicalize().is_ok_and(|real| real == folder);
            if let Some(meta) = disk::metadata(&folder).filter(|meta| meta.is_dir() && is_inside) {
                let mode = meta.permissions().mode() | (needed.bits().cast_unsigned() << 6);
                fs::set_permissions(&folder, Permissions::from_mode(mode)).at(&folder)?;
            }
        }
        Ok(())
    }
}
